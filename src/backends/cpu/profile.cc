#include "backends/cpu/profile.h"

#include <algorithm>
#include <map>
#include <set>

#include "ir/cost.h"
#include "kernel/lower/sites.h"

namespace rabbet::cpu {
namespace {

bool runs_regions(const plan::Step& step) {
  return !step.nest && (step.node->op == Op::While || step.node->op == Op::Case);
}

// A step counts as long from this many cycles. Timing one costs about a twentieth of that.
constexpr double kLongCycles = 5000;

// Whether some part of a step is known to be long enough to be worth timing on every iteration of a loop.
bool is_long(const plan::Step& step) {
  if (step.nest) return step.nest->is_parallel || step.nest->cycles >= kLongCycles;
  if (runs_regions(step)) {
    return std::ranges::any_of(step.regions,
                               [](const plan::Plan& region) { return std::ranges::any_of(region.steps, is_long); });
  }
  if (step.node->op == Op::ForAll) return true;
  const bool is_routine = step.node->op == Op::Routine || step.node->op == Op::Sort;
  return is_routine && cost_of(*step.node).bytes_accessed >= kLongCycles;
}

// Ops on tiny arrays are never timed. Within a loop, what is not timed is sampled.
bool is_timed(const plan::Step& step, bool must_be_long) {
  const Op op = step.node->op;
  if (!step.nest && op == Op::CustomCall) return true;
  if (must_be_long) return is_long(step);
  return step.nest || runs_regions(step) || op == Op::ForAll || op == Op::Routine || op == Op::Sort;
}

// A tiny array is in registers, so rearranging it is free.
bool takes_time(const plan::Step& step) {
  return step.nest || (!step.node->operands.empty() && !has(step.node->op, kRearranges));
}

// The op after which a step is named: a product if it has one, or else a reduction, or else its last.
const Node& chief_of(const plan::Step& step) {
  const Node* chief = step.node;
  if (!step.nest) return *chief;
  for (const plan::Stage& stage : step.nest->stages) {
    if (stage.root->op == Op::Gemm) return *stage.root;
    if (stage.anchor != nullptr && (chief == step.node || stage.anchor->op != Op::Reduce)) chief = stage.anchor;
  }
  return *chief;
}

// Estimates a step's memory traffic. Each array counts once, for at most as many elements as the stage has iterations.
int64_t bytes_moved(const plan::Step& step) {
  std::map<int, int64_t> by_value;
  const auto touch = [&](Value value, int64_t most_elements) {
    int64_t& bytes = by_value[value.id()];
    bytes = std::max(bytes, std::min(value.type().size(), most_elements) * byte_width(value.element()));
  };
  if (step.nest) {
    for (const plan::Stage& stage : step.nest->stages) {
      for (const plan::Read& read : stage.reads) touch(read.source, product(stage.extents));
      for (const Value output : stage.outputs) touch(output, product(stage.extents));
    }
    for (const Value value : step.nest->scratch) by_value.erase(value.id());
  } else if (!runs_regions(step)) {
    for (const Values* values : {&step.reads, &step.writes}) {
      for (const Value value : *values) touch(value, INT64_MAX);
    }
  }
  int64_t total = 0;
  for (const auto& [id, bytes] : by_value) total += bytes;
  return total;
}

runtime::Kernel describe(const plan::Plan& plan, const plan::Step& step, const std::vector<const Node*>& makers) {
  const Node* const chief = &chief_of(step);
  std::set<int> fused;
  if (step.nest) {
    for (const plan::Stage& stage : step.nest->stages) {
      fused.insert(stage.root->id);
      for (const int value : stage.used) {
        if (plan.placements[makers[value]->id] == plan::Placement::Fused) fused.insert(makers[value]->id);
      }
    }
  }
  runtime::Kernel kernel = {.name = to_string(chief->op),
                            .results = types_of(step.writes),
                            .location = chief->location,
                            .bytes = bytes_moved(step)};
  if (chief->op == Op::CustomCall) kernel.name = chief->attrs<CustomCallAttrs>().target;
  if (chief->op == Op::Routine) kernel.name = chief->attrs<RoutineAttrs>().symbol;
  for (const int id : fused) {
    kernel.ops.push_back(to_string(plan.graph->nodes[id]->op));
    if (plan.graph->nodes[id].get() != chief) kernel.flops += cost_of(*plan.graph->nodes[id]).flops;
  }
  if (!runs_regions(step)) kernel.flops += cost_of(*chief).flops;
  return kernel;
}

class Lister {
 public:
  Lister(const plan::ProgramPlan& program, kernel::Lowered& lowered, bool samples_brief_steps)
      : program_(program),
        lowered_(lowered),
        samples_brief_steps_(samples_brief_steps),
        spans_(program.buffers.size()) {}

  std::vector<runtime::Kernel> run() && {
    list(program_.entry, -1, /*is_in_loop=*/false);
    Dims changes(kernels_.size() + 1, 0);
    for (size_t id = 0; id < spans_.size(); ++id) {
      if (program_.buffers[id].argument >= 0 || spans_[id].last < 0) continue;
      changes[spans_[id].first] += program_.buffers[id].bytes;
      changes[spans_[id].last + 1] -= program_.buffers[id].bytes;
    }
    int64_t live = 0;
    for (size_t i = 0; i < kernels_.size(); ++i) kernels_[i].live_bytes = live += changes[i];
    return std::move(kernels_);
  }

 private:
  // The range of kernels over which a buffer is live.
  struct Span {
    int64_t first = INT64_MAX, last = -1;
  };

  void list(const plan::Plan& plan, int64_t parent, bool is_in_loop) {
    std::vector<const Node*> makers;  // By value.
    for (const auto& node : plan.graph->nodes) makers.insert(makers.end(), node->types.size(), node.get());
    std::vector<std::set<int64_t>> sources(makers.size());
    int64_t site = kernel::kNoSite;  // The last site that the generated code stored for the sampler.
    for (const plan::Step& step : plan.steps) {
      std::set<int64_t> inputs;
      for (const Value read : step.reads) inputs.insert(sources[read.id()].begin(), sources[read.id()].end());
      if (is_timed(step, is_in_loop && samples_brief_steps_)) {
        runtime::Kernel kernel = describe(plan, step, makers);
        kernel.parent = parent;
        // A rewrite may turn one op into a loop or a branch, whose inner kernels have no source line of their own.
        if (!kernel.location && parent >= 0) kernel.location = kernels_[parent].location;
        kernel.inputs.assign(inputs.begin(), inputs.end());
        inputs = {add(plan, step, std::move(kernel), is_in_loop)};
        site = kernel::kNoSite;
      } else if (is_in_loop && takes_time(step)) {
        const int64_t next = site_of(chief_of(step), parent), last_kernel = std::ssize(kernels_) - 1;
        if (next != std::exchange(site, next)) lowered_.sites_of_steps[&step] = site;
        if (runs_regions(step)) {
          for (const plan::Plan& region : step.regions) list(region, parent, is_in_loop);
          site = kernel::kNoSite;
        }
        note_buffers(plan, step, last_kernel);
      }
      for (const Value written : step.writes) sources[written.id()] = inputs;
    }
    if (is_in_loop && !plan.copies.empty()) lowered_.sites_of_copies[&plan] = kernel::site_of(parent);
  }

  int64_t site_of(const Node& node, int64_t parent) {
    const Location& where = node.location;
    if (!where || where->file.empty()) return kernel::site_of(parent);
    std::vector<runtime::Line>& lines = kernels_[parent].lines;
    const auto [entry, is_new] = lines_.try_emplace({parent, where->file, where->line}, std::ssize(lines));
    if (is_new) lines.emplace_back();
    if (is_new || has(node.op, kCostly)) lines[entry->second] = {to_string(node.op), where};
    return kernel::site_of(parent, entry->second);
  }

  int64_t add(const plan::Plan& plan, const plan::Step& step, runtime::Kernel kernel, bool is_in_loop) {
    const int64_t number = lowered_.timed_steps[&step] = std::ssize(kernels_);
    kernels_.push_back(std::move(kernel));
    if (runs_regions(step)) {
      for (const plan::Plan& region : step.regions) list(region, number, is_in_loop || step.node->op == Op::While);
    }
    note_buffers(plan, step, number);
    return number;
  }

  // Extends the live ranges of the step's buffers to cover kernel `number` through the latest kernel.
  void note_buffers(const plan::Plan& plan, const plan::Step& step, int64_t number) {
    for (const Values* values : {&step.reads, &step.writes}) {
      for (const Value value : *values) {
        const plan::BufferId buffer = plan.buffer_of(value);
        if (buffer != plan::kNoBuffer)
          spans_[buffer] = {std::min(spans_[buffer].first, number), std::ssize(kernels_) - 1};
      }
    }
  }

  const plan::ProgramPlan& program_;
  kernel::Lowered& lowered_;
  const bool samples_brief_steps_;
  std::vector<Span> spans_;  // By buffer.
  std::vector<runtime::Kernel> kernels_;
  std::map<std::tuple<int64_t, std::string_view, int>, int64_t> lines_;  // By kernel, file and line.
};

}  // namespace

std::vector<runtime::Kernel> list_kernels(const plan::ProgramPlan& plan, kernel::Lowered& lowered,
                                          bool samples_brief_steps) {
  return Lister(plan, lowered, samples_brief_steps).run();
}

}  // namespace rabbet::cpu
