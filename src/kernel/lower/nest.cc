#include <algorithm>
#include <cstddef>
#include <utility>

#include "kernel/code/operators.h"
#include "kernel/lower/graph.h"
#include "kernel/lower/stage.h"
#include "kernel/lower/tree.h"
#include "plan/gemm.h"
#include "support/fork.h"

namespace rabbet::kernel {
namespace {

using plan::Nest;
using plan::TiledStage;

// A longer nest becomes a function, which equal nests can share and which compiles in parallel with its caller.
constexpr double kMostInlineCycles = 300;
constexpr double kMostUnpolledCycles = 1e5;
// The host polls for cancellation between tiles, and a longer tile also polls inside its loops. Slow paths, as for
// subnormal numbers, take a hundred times what the cost model says.
constexpr double kMostUnpolledTileCycles = 1e7;

bool has_long_tiles(const Nest& nest) {
  return nest.cycles > kMostUnpolledTileCycles * static_cast<double>(nest.tiles);
}

double cycles_outside_microkernels(const Nest& nest, const plan::Target& target) {
  double cycles = nest.cycles;
  for (const TiledStage& stage : nest.stages) {
    if (stage.root->op != Op::Gemm) continue;
    const plan::Gemm gemm(*stage.root);
    cycles -= plan::multiply_cycles(gemm, gemm.batch * gemm.rows, target);
  }
  return std::max(cycles, 0.0);
}

// Captures all that the nest needs in its function's closure, at the function's entry, so that it is visible
// throughout. Returns a key that holds everything that the function's code depends on.
Dims import_values(Frame& frame, const plan::Step& step, const Nest& nest) {
  Procedure& task = frame.procedure;
  Values needed = step.reads;
  needed.insert(needed.end(), step.writes.begin(), step.writes.end());
  Dims key = {nest.form};
  for (const TiledStage& stage : nest.stages)
    key.insert(key.end(), {stage.overwrites_input, static_cast<int64_t>(stage.flush)});
  task.context();
  for (const Value value : nest.form < 0 ? needed : nest.values) {
    key.push_back(std::ssize(task.captures()));
    if (std::ranges::count(needed, value) == 0) continue;
    if (is_tiny(value.type())) {
      frame.tiny(value);
    } else if (const plan::BufferId buffer = frame.plan.buffer_of(value); buffer != plan::kNoBuffer) {
      task.address_of(buffer);
    }
  }
  return concatenated(key, task.captures());
}

// Runs the tiles of `step`, whose function is `number`, or leaves them to the join.
void launch(Procedure& caller, const plan::Step& step, Procedure& task, int number) {
  Builder& builder = caller.builder;
  const Val tiles = count_tiles(caller, *step.nest);
  if (step.branching != plan::Branching::None) {
    if (!caller.fork) {
      caller.fork = builder.stack(sizeof(support::Fork));
      builder.store(builder.index(0), caller.fork, offsetof(support::Fork, count));
    }
    const auto timed = caller.lowered.timed_steps.find(&step);
    builder.call_external("rabbet_fork", {},
                          {caller.fork, builder.function_address(number), task.lasting_closure(), tiles,
                           builder.index(timed == caller.lowered.timed_steps.end() ? -1 : timed->second)});
    if (step.branching == plan::Branching::Joins)
      builder.call_external(kJoinName, {}, {caller.context(), std::exchange(caller.fork, {})});
  } else if (step.nest->is_parallel) {
    builder.call_external(kParallelForName, {},
                          {caller.context(), builder.function_address(number), task.closure(), tiles});
  } else {
    builder.call(number, {task.closure(), builder.index(0), builder.index(0), tiles});
  }
}

// Makes `task` the function that runs `block` for a range of the nest's tiles, or finds an equal one. Returns its
// number.
int lower_task(Procedure& task, Frame& outer, const plan::Step& step, const plan::Block& block, KeptPack kept,
               Val subtotals) {
  const Nest& nest = *step.nest;
  Procedure& caller = outer.procedure;
  const Val worker = task.builder.parameter({Scalar::I64});
  const Val begin = task.builder.parameter({Scalar::I64});
  const Val end = task.builder.parameter({Scalar::I64});
  task.is_in_long_tile = has_long_tiles(nest);
  Frame frame(task, outer);
  if (kept.data) kept = {task.capture(kept.data), task.capture(kept.state)};
  if (subtotals) task.subtotals = task.capture(subtotals);
  const Dims key = concatenated(import_values(frame, step, nest), Dims{&block == &nest.prologue ? 1 : 0});

  // The same key means the same code, and the same closure but for its contents.
  Lowered& lowered = caller.lowered;
  const auto known = nest.form < 0 ? lowered.nests.end() : lowered.nests.find(key);
  Spending spending = known != lowered.nests.end() ? known->second : Spending();
  if (spending.empty()) {
    const size_t imported = task.closure_size();
    lower_tiles(frame, nest, block, kept, worker, begin, end);
    std::unique_ptr<Function> function = task.finish();
    function->cold = true;  // Until a caller says otherwise.
    spending = {{lowered.program.add_function(std::move(function)), cycles_outside_microkernels(nest, caller.target)}};
    spending.insert(spending.end(), task.in_microkernels.begin(), task.in_microkernels.end());
    if (nest.form >= 0 && task.closure_size() == imported) lowered.nests.emplace(key, spending);
  }
  caller.spend_in_callees(spending, nest.cycles);
  return spending.front().first;
}

// Runs the prologue of a scan in parts, if its tiles are less than whole rows. Returns the array of subtotals.
Val run_prologue(Frame& outer, const plan::Step& step) {
  const Nest& nest = *step.nest;
  const TiledStage& scan = nest.stages.front();
  Procedure& caller = outer.procedure;
  Builder& builder = caller.builder;
  const Val subtotals = caller.reserve(scan.root->type().bytes() / scan.full.schedule.part);
  Procedure task(caller, "nest_subtotals");
  const int number = lower_task(task, outer, step, nest.prologue, {}, subtotals);
  const Val tiles = count_tiles(caller, nest);
  builder.when(tiles > nest.tiles, [&] {
    builder.call_external(kParallelForName, {},
                          {caller.context(), builder.function_address(number), task.closure(), tiles});
  });
  return subtotals;
}

void call_nest(Frame& outer, const plan::Step& step, KeptPack kept) {
  const Val subtotals = step.nest->prologue.empty() ? Val() : run_prologue(outer, step);
  Procedure task(outer.procedure, text("nest_{}", step.node->op));
  launch(outer.procedure, step, task, lower_task(task, outer, step, step.nest->body, kept, subtotals));
}

KeptPack open_kept_pack(Procedure& procedure, const Nest& nest) {
  using Slot = support::KeptPack;
  if (nest.kept_pack < 0) return {};
  Builder& builder = procedure.builder;
  const Val slots = builder.load({Scalar::Ptr}, procedure.context(), offsetof(support::Context, kept_packs), {});
  const Val slot = builder.offset(slots, builder.index(nest.kept_pack * int64_t{sizeof(Slot)}));
  const Val state = builder.load({Scalar::I64}, slot, offsetof(Slot, state), builder.epoch());
  procedure.packs.emplace_back(slot, state);
  return {builder.load({Scalar::Ptr}, slot, offsetof(Slot, data), {}), state};
}

// Marks the kept packs as filled. This must follow the poll, as a cancelled run may leave tiles undone.
void close_kept_packs(Procedure& procedure) {
  using Slot = support::KeptPack;
  for (const auto& [slot, state] : std::exchange(procedure.packs, {}))
    procedure.builder.store(select(eq(state, Slot::kEmpty), Slot::kFilled, state), slot, offsetof(Slot, state));
}

bool is_only_nest(const plan::Plan& entry, const plan::Step& step) {
  return std::ranges::all_of(
      entry.steps, [&](const plan::Step& other) { return &other == &step || (!other.nest && other.regions.empty()); });
}

}  // namespace

void lower_nest(Frame& frame, const plan::Step& step) {
  if (!step.nest) throw bug("{} has no nest", step.node->op);
  const Nest& nest = *step.nest;
  Procedure& procedure = frame.procedure;
  const plan::Plan* region = step.regions.empty() ? nullptr : &step.regions.front();
  const bool has_gemm = std::ranges::count(nest.stages, Op::Gemm, [](const auto& stage) { return stage.root->op; }) > 0;
  const bool is_inline = region || (!nest.is_parallel && !has_gemm && step.branching == plan::Branching::None &&
                                    (nest.cycles <= kMostInlineCycles || is_only_nest(procedure.plan.entry, step)));
  const bool in_registers = is_inline && nest.stages.size() == 1 && stays_in_registers(nest.stages.front());
  if (!in_registers) allocate_tiny_results(frame, *step.node, step.writes);
  if (is_inline) {
    const bool was_in_long_tile = std::exchange(procedure.is_in_long_tile, nest.cycles > kMostUnpolledTileCycles);
    // A region runs about once for each of the nest's cycles.
    const double runs = std::exchange(procedure.runs, procedure.runs * nest.cycles);
    for (const TiledStage& stage : nest.stages) lower_stage(frame, stage, stage.full, {}, in_registers, region);
    procedure.runs = runs;
    procedure.is_in_long_tile = was_in_long_tile;
    procedure.spend(nest.cycles);
  } else {
    call_nest(frame, step, open_kept_pack(procedure, nest));
  }
  if (step.branching == plan::Branching::Forks) return;
  if (nest.is_parallel || nest.cycles > kMostUnpolledCycles || nest.kept_pack >= 0) procedure.return_if_cancelled();
  close_kept_packs(procedure);
  if (!in_registers) publish_tiny_results(frame, step.writes);
}

}  // namespace rabbet::kernel
