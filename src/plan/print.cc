#include "plan/plan.h"

namespace rabbet::plan {
namespace {

std::string describe(const Loops& loops) {
  std::vector<std::string> parts;
  for (const int64_t number : loops.order) {
    const Loop& loop = loops.loops[number];
    std::string& part = parts.emplace_back(text("{}:{}", number, loop.extent));
    if (loop.lanes > 1) part += text(" lanes {}", loop.lanes);
    if (loop.copies > 1) part += text(" copies {}", loop.copies);
    if (!loop.splits.empty()) part += text(" split at {}", join(loop.splits));
  }
  return text("({})", join(parts, ", "));
}

class Printer {
 public:
  explicit Printer(const ProgramPlan& program) : program_(program) {}

  std::string run() {
    line("workspace {} bytes", program_.workspace_bytes);
    print(program_.entry);
    return std::move(listing_);
  }

 private:
  template <typename... Args>
  void line(std::string_view pattern, const Args&... arguments) {
    listing_ += std::string(2 * depth_, ' ') + text(pattern, arguments...) + '\n';
  }

  std::string name_of(BufferId id) const {
    const Buffer& buffer = program_.buffers[id];
    return buffer.argument >= 0 ? text("argument {}", buffer.argument) : text("workspace+{}", buffer.offset);
  }

  std::string describe_outputs(const Plan& plan, const Values& values) const {
    std::vector<std::string> parts;
    for (const Value value : values) {
      const BufferId buffer = plan.buffer_of(value);
      parts.push_back(text("%{} {}{}", value.id(), value.type(), buffer == kNoBuffer ? "" : " in " + name_of(buffer)));
    }
    return join(parts, ", ");
  }

  void print(const std::vector<Copy>& copies) {
    for (const Copy& copy : copies) {
      line("{} {} bytes to {}: {}", copy.fill ? "fill" : "copy", program_.buffers[copy.to].bytes, name_of(copy.to),
           copy.reason);
    }
  }

  void print(const Plan& plan, const Nest& nest) {
    if (nest.threads > 0) {
      line("nest of {} blocks of {} threads", nest.tiles, nest.threads);
    } else {
      line("nest of {} tiles, about {:.0f} cycles", nest.tiles, nest.cycles);
    }
    for (const TiledStage& stage : nest.stages) {
      const Schedule& schedule = stage.full.schedule;
      line("  {} -> {}", stage.root->op, describe_outputs(plan, stage.outputs));
      line("    tile [{}], loops {}", join(stage.full.extents), describe(schedule.points));
      if (nest.threads > 0) line("    {}", stage.map);
      if (stage.anchor)
        line("    {} over {}, {} partials", stage.anchor->op, describe(schedule.terms), schedule.partials);
      if (stage.flush != Flush::None)
        line("    flushes subnormals {}", stage.flush == Flush::Stage ? "throughout" : "over the terms");
      for (const auto& [source, offset] : stage.reads) {
        if (source.type().size() > 1) line("    reads %{} {} at {}", source.id(), source.type(), offset);
      }
    }
  }

  void print(const Plan& plan) {
    for (const Step& step : plan.steps) {
      print(step.copies);
      if (step.nest) {
        print(plan, *step.nest);
      } else if (step.node->op != Op::Constant || !is_tiny(step.node->type())) {
        line("{} -> {}", step.node->op, describe_outputs(plan, step.writes));
      }
      for (const Plan& region : step.regions) {
        line("region {}", region.graph->name);
        ++depth_;
        print(region);
        --depth_;
      }
    }
    print(plan.copies);
    for (const Swap swap : plan.swaps) line("swap {} with {}", name_of(swap.current), name_of(swap.next));
  }

  const ProgramPlan& program_;
  std::string listing_;
  size_t depth_ = 0;
};

}  // namespace

std::string to_string(const ProgramPlan& program) { return Printer(program).run(); }

}  // namespace rabbet::plan
