// Turns a loop over a batch inside out. `vmap` of a loop is one loop whose every op is on the whole batch:
//
//   while any(p): state[0:B] = step(state[0:B])
//
// Each of those ops then goes through memory, hands work to the threads and waits for them, and runs until the slowest
// lane is done. Once the loop is proved separable, it becomes
//
//   parallel for each slice s:
//     while any(p[s]): state[s] = step(state[s])
//
// in which a slice's state stays in its core's cache or registers, and the slice stops when its own lanes do.

#include "passes/batch/loops.h"

#include <algorithm>
#include <unordered_map>

#include "passes/batch/for_all.h"
#include "passes/batch/mask.h"
#include "passes/rewriting.h"

namespace rabbet::passes {
namespace {

// A graph that runs `loop` and returns the results that are used. It starts from constants where the loop does.
GraphPtr holder_of_loop(const Node& loop, const Dims& used) {
  Builder builder("loop");
  Values operands;
  std::unordered_map<int, Value> captures;
  for (size_t i = 0; i < loop.operands.size(); ++i) {
    const Value operand = loop.operand(i);
    Value parameter = builder.parameter(operand.type());
    if (passes_through(*loop.regions[1], i)) parameter = captures.try_emplace(operand.id(), parameter).first->second;
    operands.push_back(splat_of(operand) ? builder.splat(operand.dims(), *splat_of(operand)) : parameter);
  }
  const Node& copy = builder.copy(loop, std::move(operands));
  Values results;
  for (const int64_t i : used) results.push_back(copy.result(static_cast<int>(i)));
  return builder.finish(std::move(results));
}

// The value in which to look for the batch axis: the mask, or else the largest loop-carried value that changes.
Value seed_of(const Node& loop) {
  if (const Node* any = any_of_mask(loop)) return any->operand(0);
  const Graph& body = *loop.regions[1];
  Value largest;
  for (size_t i = 0; i < body.parameters.size(); ++i) {
    const Value carry = body.parameters[i];
    if (!passes_through(body, i) && (!largest || carry.type().size() > largest.type().size())) largest = carry;
  }
  return largest;
}

std::optional<Values> slice_along(Builder& builder, const Node& loop, const Values& operands, const Dims& used,
                                  const Separation& separation, int64_t lanes, SlicingRule choose) {
  // A carry whose batch axis comes first is updated in place. Any other is copied into a workspace, and out again.
  const Dims& axes = separation.nodes.back().axes;
  Dims carry_axes(loop.operands.size(), kWhole);
  int64_t bytes = 0, copied = 0;
  for (size_t i = 0; i < carry_axes.size(); ++i) {
    if (passes_through(*loop.regions[1], i)) continue;
    carry_axes[i] = axes[i];
    bytes += loop.types[i].bytes();
    if (axes[i] != 0) copied += loop.types[i].size() * (axes[i] == kWhole ? lanes : 1);
  }
  const std::optional<Slicing> slicing = choose({separation, lanes, bytes / lanes, copied});
  if (!slicing) return std::nullopt;

  const Dims result_axes = pick(carry_axes, used);
  const Values joined = for_all_slices(builder, *slicing, operands, carry_axes, result_axes,
                                       [&](Builder& trip, Value start, const Values& arguments) {
                                         return build_slice(trip, separation, *slicing, start, arguments, result_axes);
                                       });
  Values results = operands;
  for (size_t i = 0; i < used.size(); ++i) results[used[i]] = joined[i];
  return results;
}

std::optional<Values> slice_loop(Builder& builder, const Node& loop, const Surroundings& around,
                                 const MaskCopies& copies, SlicingRule choose) {
  const Value seed = seed_of(loop);
  Dims used;
  for (const Value result : loop.results()) {
    if (around.uses[result.id()] > 0 && !passes_through(*loop.regions[1], result.index)) used.push_back(result.index);
  }
  if (!seed || seed.type().size() < 2 || used.empty() || loop.has_effects()) return std::nullopt;
  const GraphPtr holder = holder_of_loop(loop, used);
  for (int64_t axis = 0; axis < seed.type().rank(); ++axis) {
    const int64_t lanes = seed.dims()[axis];
    const std::optional<Separation> separation =
        lanes > 1 ? separate(*holder, seed, axis, lanes, /*parameters_vary=*/false, copies) : std::nullopt;
    if (!separation) continue;
    if (auto results =
            slice_along(builder, loop, looked_up(around.table, loop.operands), used, *separation, lanes, choose))
      return results;
  }
  return std::nullopt;
}

}  // namespace

GraphPtr slice_batched_loops(const GraphPtr& graph, const Core& core) {
  return slice_batched_loops(graph, [&](const BatchedLoop& loop) -> std::optional<Slicing> {
    const Census census = census_of(loop.separation, loop.lanes, core);
    if (8 * static_cast<double>(loop.copied) > census.work) return std::nullopt;
    return choose_slicing(census, loop.lanes, loop.lane_bytes, core);
  });
}

GraphPtr slice_batched_loops(const GraphPtr& graph, SlicingRule choose) {
  const MaskCopies copies = find_mask_copies(*graph);
  return expand_outermost(
      graph, [](const Node& node) { return node.op == Op::While; },
      [&](Builder& builder, const Node& loop, const Surroundings& around) {
        return slice_loop(builder, loop, around, copies, choose);
      });
}

}  // namespace rabbet::passes
