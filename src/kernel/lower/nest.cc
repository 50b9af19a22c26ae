#include <algorithm>
#include <cstddef>
#include <utility>

#include "kernel/code/operators.h"
#include "kernel/lower/graph.h"
#include "kernel/lower/stage.h"
#include "kernel/lower/tree.h"
#include "support/context.h"

namespace rabbet::kernel {
namespace {

using plan::Nest;
using plan::TiledStage;

// A longer nest is a function of its own, which can be shared with its equals and compiled beside its caller.
constexpr double kMostInlineCycles = 300;
constexpr double kMostUnpolledCycles = 1e5;
// The host polls between tiles. Slow paths, as for subnormal numbers, take a hundred times what the model says.
constexpr double kMostUnpolledTileCycles = 1e7;

bool has_long_tiles(const Nest& nest) {
  return nest.cycles > kMostUnpolledTileCycles * static_cast<double>(nest.tiles);
}

void call_nest(Frame& outer, const plan::Step& step, const Nest& nest, KeptPack kept) {
  Procedure& caller = outer.procedure;
  Procedure task(caller, text("nest_{}", step.node->op));
  const Val worker = task.builder.parameter({Scalar::I64});
  const Val begin = task.builder.parameter({Scalar::I64});
  const Val end = task.builder.parameter({Scalar::I64});
  task.is_in_long_tile = has_long_tiles(nest);
  Frame frame(task, outer);
  // These are imported here, where all that follows can see them.
  for (const Values& values : {step.reads, step.writes}) {
    for (const Value value : values) {
      if (plan::is_tiny(value.type())) frame.tiny(value);
    }
  }
  lower_tiles(frame, nest, kept.data ? KeptPack{task.capture(kept.data), task.capture(kept.state)} : kept, worker,
              begin, end);

  std::unique_ptr<Function> function = task.builder.finish();
  function->cold = caller.loop_depth == 0 && is_negligible(caller.plan, nest.cycles);
  const int number = caller.lowered.program.add_function(std::move(function));
  Builder& builder = caller.builder;
  const Val closure = task.closure();
  if (nest.is_parallel) {
    builder.call_external(kParallelForName, {},
                          {caller.context(), builder.function_address(number), closure, builder.index(nest.tiles)});
  } else {
    builder.call(number, {closure, builder.index(0), builder.index(0), builder.index(nest.tiles)});
  }
}

// A pack counts as filled only once no tile can have been left undone.
void call_nest_with_kept_pack(Frame& frame, const plan::Step& step, const Nest& nest) {
  using Slot = support::KeptPack;
  Builder& builder = frame.procedure.builder;
  const Val slots = builder.load({Scalar::Ptr}, frame.procedure.context(), offsetof(support::Context, kept_packs), {});
  const Val slot = builder.offset(slots, builder.index(nest.kept_pack * int64_t{sizeof(Slot)}));
  const Val state = builder.load({Scalar::I64}, slot, offsetof(Slot, state), builder.epoch());
  call_nest(frame, step, nest, {builder.load({Scalar::Ptr}, slot, offsetof(Slot, data), {}), state});
  frame.procedure.return_if_cancelled();
  builder.store(select(eq(state, Slot::kEmpty), Slot::kFilled, state), slot, offsetof(Slot, state));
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
  const bool is_inline = region || (!nest.is_parallel && !has_gemm &&
                                    (nest.cycles <= kMostInlineCycles || is_only_nest(procedure.plan.entry, step)));
  const bool in_registers = is_inline && nest.stages.size() == 1 && stays_in_registers(nest.stages.front());
  if (!in_registers) allocate_tiny_results(frame, *step.node, step.writes);
  if (is_inline) {
    const bool was_in_long_tile = std::exchange(procedure.is_in_long_tile, nest.cycles > kMostUnpolledTileCycles);
    for (const TiledStage& stage : nest.stages) lower_stage(frame, stage, stage.full, {}, in_registers, region);
    procedure.is_in_long_tile = was_in_long_tile;
    procedure.cycles += nest.cycles;
  } else if (nest.kept_pack >= 0) {
    call_nest_with_kept_pack(frame, step, nest);
  } else {
    call_nest(frame, step, nest, {});
  }
  if (nest.is_parallel || nest.cycles > kMostUnpolledCycles) procedure.return_if_cancelled();
  if (!in_registers) publish_tiny_results(frame, step.writes);
}

}  // namespace rabbet::kernel
