#include "plan/gemm.h"
#include "plan/plan.h"

namespace rabbet::plan {
namespace {

std::string describe(const Loops& loops) {
  std::vector<std::string> parts;
  for (const int64_t number : loops.order) {
    const Loop& loop = loops.loops[number];
    std::string& part = parts.emplace_back(text("{}:{}", number, loop.extent));
    if (loop.lanes > 1) part += text(" lanes {}", loop.lanes);
    if (loop.unroll > 1) part += text(" unroll {}", loop.unroll);
    if (!loop.splits.empty()) part += text(" split at {}", join(loop.splits));
  }
  return text("({})", join(parts, ", "));
}

std::string in_tree(const Index& index) { return to_string(index, 't'); }

class Printer {
 public:
  explicit Printer(const ProgramPlan& program) : program_(program) {}

  std::string run() {
    line("workspace {} bytes", program_.workspace_bytes);
    print(program_.entry);
    line("// The estimates take {}", program_.costs);
    return std::move(listing_);
  }

 private:
  template <typename... Args>
  void line(std::string_view pattern, const Args&... arguments) {
    listing_ += std::string(2 * depth_, ' ') + text(pattern, arguments...) + '\n';
  }

  std::string name_of(BufferId id) const {
    const Buffer& buffer = program_.buffers[id];
    if (buffer.stack != kNoBuffer) return text("the trip's element of {}", name_of(buffer.stack));
    if (buffer.argument >= 0) return text("argument {}", buffer.argument);
    return text("{}workspace+{}", buffer.depth > 0 ? "the trip's " : "", buffer.offset);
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

  // `where` describes the box of points that the stage runs over.
  void print(const Plan& plan, const TiledStage& stage, const Schedule& schedule, const std::string& where) {
    line("compute {} over {}", describe_outputs(plan, stage.outputs), where);
    line("  {}, stored because {}", stage.root->op, stage.reason);
    line("  loops {}", describe(schedule.points));
    if (stage.anchor) line("  {} over {}, {} partials", stage.anchor->op, describe(schedule.terms), schedule.partials);
    if (stage.flush != Flush::None)
      line("  flushes subnormals {}", stage.flush == Flush::Stage ? "throughout" : "over the terms");
    if (schedule.streamed)
      line("  prefetches %{}, {} elements ahead", schedule.streamed.id(), schedule.prefetch_distance);
    for (const Value output : stage.sparse_outputs) line("  first fills %{} where the updates land", output.id());
    for (const auto& [source, offset] : stage.reads) {
      if (source.type().size() > 1) line("  reads %{} {} at {}", source.id(), source.type(), offset);
    }
  }

  void print(const Plan& plan, const Nest& nest, const For& loop) {
    if (loop.count == 1) return print(plan, nest, loop.body, 0);
    if (loop.limit > 0) {
      line("for t{} from {} to {}:", loop.variable, in_tree(loop.first), in_tree(loop.first + loop.count - 1));
    } else {
      line("for t{} < {}:", loop.variable, in_tree(loop.count));
    }
    print(plan, nest, loop.body);
  }

  void print(const Plan& plan, const Nest& nest, const If& branch) {
    line("if t{} < {}:", branch.variable, branch.limit);
    print(plan, nest, branch.below);
    line("else:");
    print(plan, nest, branch.rest);
  }

  void print(const Plan&, const Nest&, const Allocate& scratch) {
    line("allocate {} elements of %{} from {}{}", scratch.size, scratch.value.id(), in_tree(scratch.origin),
         scratch.pitch == 0 ? "" : text(", in rows of {}", scratch.pitch));
  }

  void print(const Plan& plan, const Nest& nest, const Pack& pack) {
    print(plan, nest, pack.block);
    if (nest.kept_pack >= 0) line("unless an earlier run has kept %{}:", pack.block.value.id());
    print(plan, nest, pack.body, nest.kept_pack >= 0 ? 1 : 0);
  }

  void print(const Plan& plan, const Nest& nest, const Compute& compute) {
    const TiledStage& stage = nest.stages[compute.stage];
    const TileSchedule& tile = compute.is_ragged ? stage.ragged : stage.full;
    std::vector<std::string> origin;
    for (const Index& index : compute.origin) origin.push_back(in_tree(index));
    std::string box = text("[{}] at [{}]", join(tile.extents), join(origin, ", "));
    const Share& share = compute.share;
    if (share.kind == Share::Kind::Trips)
      box += text(", for {} points of loop {} from {}", in_tree(share.count), share.loop, in_tree(share.first));
    if (share.kind == Share::Kind::Destinations)
      box += text(", for each update that lands in {} cells from {}", in_tree(share.count), in_tree(share.first));
    if (share.kind == Share::Kind::Parts || share.kind == Share::Kind::Subtotals)
      box += text(", for {}{} parts of {} terms from {}", share.kind == Share::Kind::Parts ? "" : "the subtotals of ",
                  in_tree(share.count), tile.schedule.part, in_tree(share.first));
    print(plan, stage, tile.schedule, box);
  }

  void print(const Plan&, const Nest&, const Prefetch& run) {
    line("prefetch {} elements of %{} from {}", run.count, run.value.id(), in_tree(run.offset));
  }

  void print(const Plan& plan, const Nest& nest, const Multiply& call) {
    const TiledStage& stage = nest.stages[call.stage];
    const Gemm gemm(*stage.root);
    line("multiply into {} at {}", describe_outputs(plan, stage.outputs), in_tree(call.result));
    line("  {} register tiles of {} by {}, {} terms deep, with {}", in_tree(call.panels), call.rows, call.columns,
         in_tree(call.depth * gemm.unit.group), gemm.unit.name);
    if (stage.flush != Flush::None) line("  flushes subnormals throughout");
    line("  reads %{} at {}", stage.reads[0].source.id(), in_tree(call.lhs.front()));
    line("  reads %{} at {}", stage.reads[1].source.id(), in_tree(call.rhs));
  }

  void print(const Plan& plan, const Nest& nest, const Block& block, size_t indent = 1) {
    depth_ += indent;
    for (const Statement& statement : block) visit(statement, [&](const auto& node) { print(plan, nest, node); });
    depth_ -= indent;
  }

  void print(const Grid& grid) {
    std::vector<std::string> sizes, variables;
    for (const Grid::Size& size : std::span(grid.sizes).subspan(1))
      sizes.push_back(text("{} from {} threads", grid.count_tiles(size), size.least_threads));
    for (int axis = 0; axis < Grid::kAxes; ++axis) {
      if (grid.extent(axis) == 1) continue;
      const bool has_more = grid.sizes.front().cells[axis] > 1;
      variables.push_back(
          text("t{}{}", Grid::first_variable(axis), has_more ? text(" and t{} more", Grid::more_variable(axis)) : ""));
    }
    line("  // There are {}. Each has the cells {}.", join(sizes, ", "), join(variables, ", by "));
  }

  void print(const Plan& plan, const Nest& nest) {
    if (nest.threads == 0) {
      if (!nest.prologue.empty()) {
        line("if the next nest has more than {} tiles, parallel for each of them:", nest.tiles);
        print(plan, nest, nest.prologue);
      }
      line("{}for t0 < {}:  // about {:.0f} cycles", nest.is_parallel ? "parallel " : "", nest.tiles, nest.cycles);
      if (nest.grid) print(*nest.grid);
      print(plan, nest, nest.body);
      return;
    }
    line("nest of {} blocks of {} threads", nest.tiles, nest.threads);
    ++depth_;
    for (const TiledStage& stage : nest.stages)
      print(plan, stage, stage.full.schedule, text("[{}], {}", join(stage.full.extents), stage.map));
    --depth_;
  }

  void print(const Plan& plan) {
    for (const Step& step : plan.steps) {
      print(step.copies);
      if (step.nest) {
        if (step.branching == Branching::Forks) line("fork, to run beside the next nest:");
        print(plan, *step.nest);
        if (step.branching == Branching::Joins) line("join");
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
