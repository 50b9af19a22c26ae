// Lowers the random-number ops, and the custom calls that XLA treats as built in, such as TopK, to ordinary ops.

#include <algorithm>
#include <array>
#include <string_view>

#include "passes/expand/factorisations.h"
#include "passes/expand/random.h"
#include "passes/passes.h"
#include "passes/rewriting.h"

namespace rabbet::passes {
namespace {

const std::string& target_of(const Node& call) { return call.attrs<CustomCallAttrs>().target; }

int64_t integer_option(const Node& call, std::string_view name) {
  for (const ConfigEntry& entry : call.attrs<CustomCallAttrs>().config) {
    const auto* literal = std::get_if<Literal>(&entry.value);
    if (entry.name == name && literal && literal->type().size() == 1 && is(literal->type().element, kInteger)) {
      return literal->integer(0);
    }
  }
  throw invalid(call.location, "{}: the integer attribute {} is missing", target_of(call), name);
}

// Drops an annotation of placement, layout or order, or an empty one of sharding.
Values pass_through(Builder&, const Node& call) {
  if (call.types.empty()) return {};
  if (types_of(call.operands) != call.types) {
    throw unimplemented(call.location, "{}: ({}) becomes ({}), but no sharding says how", target_of(call),
                        join(types_of(call.operands)), join(call.types));
  }
  return call.operands;
}

Values allocate(Builder& builder, const Node& call) {
  Values zeros;
  for (const Type& type : call.types) zeros.push_back(builder.splat(type, 0));
  return zeros;
}

Values top_k(Builder& builder, const Node& call) {
  if (call.types.size() != 2 || call.type().rank() == 0)
    throw invalid(call.location, "TopK: needs two arrays as results");
  const TopKAttrs attrs{.k = call.type().dims.back()};
  return builder.add({.op = Op::TopK, .operands = call.operands, .types = call.types, .attributes = attrs}).results();
}

// The exact answer meets every recall target. The operands are the arrays, then an initial value for each.
Values approximate_top_k(Builder& builder, const Node& call) {
  const size_t count = call.types.size();
  const int64_t axis = integer_option(call, "reduction_dim");
  if (count == 0 || call.operands.size() != 2 * count || axis < 0 || axis >= call.type().rank()) {
    throw invalid(call.location, "ApproxTopK: cannot make ({}) of ({}) along axis {}", join(call.types),
                  join(types_of(call.operands)), axis);
  }
  Values results = builder
                       .add({.op = Op::Sort,
                             .operands = Values(call.operands.begin(), call.operands.begin() + std::ssize(call.types)),
                             .attributes = SortAttrs{axis},
                             .regions = call.regions})
                       .results();
  for (Value& result : results) result = builder.slice_axis(result, axis, 0, call.type().dims[axis]);
  return results;
}

struct Intrinsic {
  std::string_view target;
  Values (*expand)(Builder&, const Node&);
};

constexpr auto kIntrinsics = std::to_array<Intrinsic>({
    {"AllocateBuffer", allocate},
    {"ApproxTopK", approximate_top_k},
    {"Eigh", expand_eigh_call},
    {"InspectSharding", pass_through},
    {"LayoutConstraint", pass_through},
    {"LuDecomposition", expand_lu_call},
    {"MoveToDevice", pass_through},
    {"MoveToHost", pass_through},
    {"ProductOfElementaryHouseholderReflectors", expand_householder_call},
    {"Qr", expand_qr_call},
    {"SPMDFullToShardShape", pass_through},
    {"SPMDShardToFullShape", pass_through},
    {"Sharding", pass_through},
    {"TopK", top_k},
    {"annotate_device_placement", pass_through},
    {"control_dep", pass_through},
    {"xla.sdy.FuncResultSharding", pass_through},
    {"xla.sdy.PropagationBarrier", pass_through},
    {"xla.sdy.ShardingGroup", pass_through},
});

const Intrinsic* intrinsic_called_by(const Node& node) {
  if (node.op != Op::CustomCall) return nullptr;
  const auto found = std::ranges::find(kIntrinsics, target_of(node), &Intrinsic::target);
  return found == kIntrinsics.end() ? nullptr : &*found;
}

bool is_intrinsic(const Node& node) {
  return node.op == Op::Rng || node.op == Op::RngBitGenerator || intrinsic_called_by(node) != nullptr;
}

}  // namespace

GraphPtr expand_intrinsics(const GraphPtr& graph) {
  int64_t streams = 0;
  return expand_where(graph, &is_intrinsic, [&](Builder& builder, const Node& node) -> Values {
    if (node.op == Op::Rng) return {expand_rng(builder, node, streams++)};
    if (node.op == Op::RngBitGenerator) return expand_rng_bits(builder, node);
    Values results = intrinsic_called_by(node)->expand(builder, node);
    if (types_of(results) != node.types) {
      throw invalid(node.location, "{}: gives ({}), not ({})", target_of(node), join(types_of(results)),
                    join(node.types));
    }
    return results;
  });
}

}  // namespace rabbet::passes
