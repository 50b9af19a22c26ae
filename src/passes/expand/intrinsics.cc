// Lowers the random-number ops, and the custom calls that XLA treats as built in, such as TopK, to ordinary ops.

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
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

// XLA:CPU's optimised programs have this call when oneDNN is on. Its configuration is JSON, with epsilon as a float's
// bits.
Values layer_norm(Builder& builder, const Node& call) {
  if (call.operands.size() != 3 || call.types.size() != 1 || call.operand(0).type().rank() == 0)
    throw invalid(call.location, "{}: needs an array, a scale and a shift", target_of(call));
  const std::string_view json = call.attrs<CustomCallAttrs>().opaque;
  int32_t epsilon = 0;
  if (const size_t digits = json.find_first_of("-0123456789", json.find("epsilon_typecast")); digits != json.npos)
    std::from_chars(json.data() + digits, json.data() + json.size(), epsilon);

  const Value x = builder.convert(call.operand(0), ElementType::F32);
  const int64_t last = x.type().rank() - 1;
  const auto mean = [&](Value terms) {
    const Value sum = builder.reduce(Op::Add, terms, {last});
    const Value count = builder.splat(sum.type(), static_cast<double>(x.dims().back()));
    return builder.broadcast(builder.binary(Op::Divide, sum, count), x.dims(), all_axes(last));
  };
  const auto for_each_row = [&](size_t i) {
    return builder.broadcast(builder.convert(call.operand(i), ElementType::F32), x.dims(), {last});
  };
  const Value centred = builder.binary(Op::Subtract, x, mean(x));
  const Value variance = builder.binary(Op::Add, mean(builder.binary(Op::Multiply, centred, centred)),
                                        builder.splat(x.type(), std::bit_cast<float>(epsilon)));
  const Value normal = builder.binary(Op::Divide, centred, builder.unary(Op::Sqrt, variance));
  const Value result = builder.binary(Op::Add, builder.binary(Op::Multiply, normal, for_each_row(1)), for_each_row(2));
  return {builder.convert(result, call.type().element)};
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
    {"__onednn$layernorm", layer_norm},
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
