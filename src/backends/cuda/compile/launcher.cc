#include "backends/cuda/compile/launcher.h"

#include <set>

#include "kernel/gpu/for_all.h"
#include "kernel/gpu/radix.h"
#include "kernel/gpu/sort.h"
#include "kernel/lower/graph.h"

namespace rabbet::cuda {
namespace {

using kernel::Frame;
using kernel::gpu::Kernel;
using plan::BufferId;
using plan::kNoBuffer;

// Each thread of a grid recomputes up to this many instructions, rather than wait for another kernel to run them.
constexpr double kMostRepeated = 64;
// The most heavy steps in one kernel, as the driver takes more than linear time to compile a kernel.
constexpr int kMostHeavy = 24;

// Whether `value` is tiny and has elements. Tokens and empty arrays have none.
bool has_tiny_elements(Value value) { return is_tiny(value.type()) && value.type().bytes() > 0; }

std::string name_of(const plan::Step& step) {
  if (step.node->op == Op::Routine) return step.node->attrs<RoutineAttrs>().symbol;
  const Node* anchor = step.nest ? step.nest->stages.back().anchor : nullptr;
  return to_string(anchor ? anchor->op : step.node->op);
}

}  // namespace

bool is_light(const plan::Plan& plan, const plan::Step& step) {
  const Op op = step.node->op;
  return plan.placements[step.node->id] == plan::Placement::Registers || op == Op::Parameter || op == Op::Constant ||
         op == Op::Barrier || op == Op::AfterAll;
}

Launcher::Launcher(Compilation& compilation, const plan::Plan& plan, Steps& steps)
    : compilation_(compilation),
      memory_(compilation.memory),
      plan_(plan),
      steps_(steps),
      last_reads_(plan.graph->value_count, -1),
      homes_(plan.graph->value_count, kNoBuffer),
      offers_(homes_),
      writers_(plan.graph->value_count) {
  for (int i = 0; i < std::ssize(plan.steps); ++i) {
    for (const Value read : plan.steps[i].reads) last_reads_[read.id()] = i;
    for (const Value written : plan.steps[i].writes) writers_[written.id()] = &plan.steps[i];
  }
  for (const Value result : plan.graph->results) last_reads_[result.id()] = static_cast<int>(plan.steps.size());
}

void Launcher::add(const plan::Copy& copy) {
  const Span to = memory_[copy.to];
  const kernel::gpu::Grid grid = kernel::gpu::grid_for_bytes(to.bytes);
  if (grid.blocks == 1) return hold(copy, grid.threads, /*is_heavy=*/true);
  settle();
  if (copy.fill) return launch("fill", grid, {}, [&](Kernel&, Frame& frame) { lower(frame, copy); });
  const Span from = memory_[copy.from];
  steps_.push_back({Copy{from, to}, {from}, {to}, text("copy, as {}", copy.reason)});
}

bool Launcher::add(const plan::Step& step) {
  // Each kernel has the constants that it reads as part of its code.
  if (step.node->op == Op::Parameter || step.node->op == Op::Constant) return true;
  if (const std::optional<int64_t> threads = kernel::gpu::threads_for(memory_.plan(), step)) {
    if (heavy_ >= kMostHeavy) flush();
    hold(&step, *threads, !is_light(plan_, step));
    return true;
  }
  const Node& node = *step.node;
  if (!step.nest && node.op != Op::Sort && node.op != Op::ForAll && !kernel::gpu::is_radix_pass(node)) return false;
  launch_grids(step);
  return true;
}

BufferId Launcher::make_home(Value value) {
  const BufferId offered = offers_[value.id()];
  return homes_[value.id()] = offered == kNoBuffer ? memory_.add(value.type()) : offered;
}

BufferId Launcher::buffer_of(Value value) {
  if (!is_tiny(value.type())) return plan_.buffer_of(value);
  if (homes_[value.id()] == kNoBuffer) {
    const BufferId home = make_home(value);
    if (has_tiny_elements(value)) moves_.emplace_back(value, home);
  }
  return homes_[value.id()];
}

void Launcher::move(Value value, BufferId to) {
  if (has_tiny_elements(value) && homes_[value.id()] != to) moves_.emplace_back(value, to);
}

void Launcher::settle() {
  if (heavy_ > 0 || !moves_.empty() || test_) flush();
}

void Launcher::hold(Work work, int64_t threads, bool is_heavy) {
  held_.push_back(work);
  threads_ = std::max(threads_, threads);
  heavy_ += is_heavy ? 1 : 0;
}

void Launcher::flush() {
  const plan::Step* main = nullptr;
  for (const Work& work : held_) {
    const auto* step = std::get_if<const plan::Step*>(&work);
    if (!step) continue;
    if (!main || is_light(plan_, *main) || (*step)->node->op == Op::While) main = *step;
    for (const Value written : (*step)->writes) {
      if (has_tiny_elements(written) && last_reads_[written.id()] >= position_) buffer_of(written);
    }
  }
  const std::string name = main ? name_of(*main) : "copy";
  launch(name, {1, threads_}, main ? main->node->location : Location(), [&](Kernel& kernel, Frame& frame) {
    for (const Work& work : held_) lower(frame, work);
    finish_held(kernel, frame);
  });
  if (held_.size() > 1) steps_.back().name = text("{} and {} more", name, held_.size() - 1);
  held_.clear();
  moves_.clear();
  test_.reset();
  heavy_ = 0;
  threads_ = 1;
}

void Launcher::finish_held(Kernel& kernel, Frame& frame) {
  struct Pending {
    Type type;
    kernel::Elements elements;
    BufferId to;
  };
  std::vector<Pending> stores;
  for (const auto& [value, to] : moves_) {
    import(frame, value);
    stores.push_back({value.type(), frame.elements(value), to});
  }
  if (test_) {
    std::vector<kernel::Tiny> arguments;
    for (const Value argument : test_->arguments) {
      import(frame, argument);
      arguments.push_back(frame.tiny(argument));
    }
    const Type& type = test_->condition->graph->results.front().type();
    const kernel::Tiny verdict = lower_graph(kernel, *test_->condition, std::move(arguments)).front();
    stores.push_back({type, load_tiny(kernel, type, verdict), test_->verdict});
  }
  // A slower thread may still be reading a home that is about to be written.
  kernel.synchronize();
  kernel.alone([&] {
    for (const auto& [type, elements, to] : stores) {
      store_tiny(kernel, type, elements, kernel.address_of(to));
      written_.push_back(to);
    }
  });
}

// The held steps that make `reads`, in their order, if each thread can afford to repeat them.
std::optional<std::vector<const plan::Step*>> Launcher::few_steps_for(const Values& reads) const {
  std::set<const plan::Step*> steps;
  double instructions = 0;
  for (Values wanted = reads; !wanted.empty() && instructions <= kMostRepeated;) {
    const Value value = wanted.back();
    wanted.pop_back();
    if (!has_tiny_elements(value) || homes_[value.id()] != kNoBuffer || value.op() == Op::Constant) continue;
    const plan::Step* step = writers_[value.id()];
    if (!steps.insert(step).second) continue;
    instructions += 1 + static_cast<double>(value.type().size()) * plan::instructions_of(*step->node);
    wanted.insert(wanted.end(), step->reads.begin(), step->reads.end());
  }
  if (instructions > kMostRepeated) return std::nullopt;
  return std::vector(steps.begin(), steps.end());
}

void Launcher::launch_grids(const plan::Step& step) {
  const Node& node = *step.node;
  for (const Value written : step.writes) {
    if (is_tiny(written.type())) make_home(written);
  }
  for (const Alias alias : plan::updated_operands(node))
    move(node.operand(alias.operand), homes_[node.result(static_cast<int>(alias.result)).id()]);
  settle();
  const auto repeated = few_steps_for(step.reads);
  if (!repeated) flush();

  const auto launch_one = [&](kernel::gpu::Grid grid, Build build) {
    launch(name_of(step), grid, node.location, [&](Kernel& kernel, Frame& frame) {
      for (const plan::Step* earlier : repeated.value_or(std::vector<const plan::Step*>())) lower(frame, earlier);
      for (const Value read : step.reads) import(frame, read);
      for (const Value written : step.writes) {
        if (!is_tiny(written.type())) continue;
        import(frame, written);
        written_.push_back(homes_[written.id()]);
      }
      note_writes(plan_, step);
      build(kernel, frame);
    });
  };
  if (step.nest)
    return launch_one({step.nest->tiles, step.nest->threads},
                      [&](Kernel& kernel, Frame& frame) { kernel.run_nest(frame, step); });
  if (node.op == Op::Routine) {
    return launch_one(kernel::gpu::grid_of_radix_pass(node),
                      [&](Kernel& kernel, Frame& frame) { lower_radix_pass(kernel, frame, node); });
  }
  if (node.op == Op::ForAll) {
    const BufferId workspaces = memory_.add(node.type().dims[0] * step.trip_bytes);
    return launch_one(kernel::gpu::grid_of_for_all(memory_.plan(), step), [&](Kernel& kernel, Frame& frame) {
      written_.push_back(workspaces);
      lower_for_all(kernel, frame, step, workspaces);
    });
  }
  for (const kernel::gpu::SortPass& pass : kernel::gpu::passes_of_sort(node))
    launch_one(pass.grid, [&](Kernel& kernel, Frame& frame) { lower_sort_pass(kernel, frame, step, pass); });
}

void Launcher::launch(const std::string& name, kernel::gpu::Grid grid, Location location, Build build) {
  // The prefix keeps clear of the words that PTX reserves.
  std::string symbol = "rabbet_" + name;
  std::ranges::replace(symbol, '-', '_');
  Kernel kernel(memory_.plan(), compilation_.target, compilation_.lowered, std::move(symbol), grid);
  Frame frame(kernel, plan_);
  written_.clear();
  build(kernel, frame);

  Launch launch = {.kernel = kernel.finish(),
                   .grid = {grid.blocks, 1, 1},
                   .block = {grid.threads, 1, 1},
                   .elements_per_thread = kernel.elements_per_thread()};
  Step step = {.name = name, .location = std::move(location)};
  std::ranges::sort(written_);
  for (const BufferId buffer : kernel.arguments()) {
    launch.arguments.push_back(memory_[buffer]);
    if (std::ranges::binary_search(written_, buffer)) step.writes.push_back(memory_[buffer]);
  }
  step.reads = launch.arguments;
  step.action = std::move(launch);
  steps_.push_back(std::move(step));
}

void Launcher::import(Frame& frame, Value value) {
  if (!has_tiny_elements(value) || frame.tiny(value).address || !frame.tiny(value).elements.empty()) return;
  if (value.op() == Op::Constant) return lower_step(frame, *writers_[value.id()]);
  frame.define(value, {.address = frame.procedure.address_of(homes_[value.id()])});
}

void Launcher::lower(Frame& frame, const Work& work) {
  if (const auto* copy = std::get_if<plan::Copy>(&work)) {
    written_.push_back(copy->to);
    return kernel::lower_copy(frame.procedure, *copy);
  }
  const plan::Step& step = *std::get<const plan::Step*>(work);
  for (const Value read : step.reads) import(frame, read);
  note_writes(plan_, step);
  lower_step(frame, step);
}

void Launcher::note_writes(const plan::Plan& plan, const plan::Step& step) {
  if (is_light(plan, step)) return;
  for (const Value written : step.writes) written_.push_back(plan.buffer_of(written));
  for (const plan::Plan& region : step.regions) {
    for (const plan::Step& inner : region.steps) {
      for (const plan::Copy& copy : inner.copies) written_.push_back(copy.to);
      note_writes(region, inner);
    }
    for (const plan::Copy& copy : region.copies) written_.push_back(copy.to);
  }
}

}  // namespace rabbet::cuda
