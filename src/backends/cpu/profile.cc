#include "backends/cpu/profile.h"

#include <algorithm>
#include <map>
#include <set>

namespace rabbet::cpu {
namespace {

bool runs_regions(const plan::Step& step) {
  return !step.nest && (step.node->op == Op::While || step.node->op == Op::Case);
}

// Reading a clock would take far longer than an op on a tiny array. Those count towards the loop around them.
bool is_timed(const plan::Step& step) {
  const Op op = step.node->op;
  return step.nest || runs_regions(step) || op == Op::ForAll || op == Op::CustomCall || op == Op::Routine ||
         op == Op::Sort;
}

// Each array counts once, and for no more elements than the stage has points and terms.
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
  const Node* chief = step.node;
  std::set<int> fused;
  if (step.nest) {
    for (const plan::Stage& stage : step.nest->stages) {
      if (stage.anchor != nullptr && (chief == step.node || stage.anchor->op != Op::Reduce)) chief = stage.anchor;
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
  for (const int id : fused) kernel.ops.push_back(to_string(plan.graph->nodes[id]->op));
  return kernel;
}

class Lister {
 public:
  Lister(const plan::ProgramPlan& program, kernel::Lowered& lowered)
      : program_(program), lowered_(lowered), spans_(program.buffers.size()) {}

  std::vector<runtime::Kernel> run() && {
    list(program_.entry, -1);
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
  // The kernels that need a buffer.
  struct Span {
    int64_t first = INT64_MAX, last = -1;
  };

  void list(const plan::Plan& plan, int64_t parent) {
    std::vector<const Node*> makers;  // By value.
    for (const auto& node : plan.graph->nodes) makers.insert(makers.end(), node->types.size(), node.get());
    std::vector<std::set<int64_t>> sources(makers.size());
    for (const plan::Step& step : plan.steps) {
      std::set<int64_t> inputs;
      for (const Value read : step.reads) inputs.insert(sources[read.id()].begin(), sources[read.id()].end());
      if (is_timed(step)) {
        runtime::Kernel kernel = describe(plan, step, makers);
        kernel.parent = parent;
        kernel.inputs.assign(inputs.begin(), inputs.end());
        inputs = {add(plan, step, std::move(kernel))};
      }
      for (const Value written : step.writes) sources[written.id()] = inputs;
    }
  }

  int64_t add(const plan::Plan& plan, const plan::Step& step, runtime::Kernel kernel) {
    const int64_t number = lowered_.timed_steps[&step] = std::ssize(kernels_);
    kernels_.push_back(std::move(kernel));
    if (runs_regions(step)) {
      for (const plan::Plan& region : step.regions) list(region, number);
    }
    for (const Values* values : {&step.reads, &step.writes}) {
      for (const Value value : *values) {
        const plan::BufferId buffer = plan.buffer_of(value);
        if (buffer != plan::kNoBuffer)
          spans_[buffer] = {std::min(spans_[buffer].first, number), std::ssize(kernels_) - 1};
      }
    }
    return number;
  }

  const plan::ProgramPlan& program_;
  kernel::Lowered& lowered_;
  std::vector<Span> spans_;  // By buffer.
  std::vector<runtime::Kernel> kernels_;
};

}  // namespace

std::vector<runtime::Kernel> list_kernels(const plan::ProgramPlan& plan, kernel::Lowered& lowered) {
  return Lister(plan, lowered).run();
}

}  // namespace rabbet::cpu
