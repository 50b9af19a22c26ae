#include "eval/evaluate.h"

#include <algorithm>

#include "base/cancellation.h"
#include "eval/ops.h"

namespace rabbet::eval {
namespace {

Literals zeros(const Node& node) { return Literals(node.types.begin(), node.types.end()); }

Literals loop(const Node& node, Operands operands, const Hooks& hooks) {
  Literals state(operands.begin(), operands.end());
  while (evaluate(*node.regions[0], state, hooks)[0].integer(0) != 0) {
    throw_if_cancelled(hooks.cancelled, node.location);
    state = evaluate(*node.regions[1], state, hooks);
  }
  return state;
}

// An index out of range picks the last branch.
Literals branch(const Node& node, Operands operands, const Hooks& hooks) {
  const uint64_t index = std::min<uint64_t>(operands[0].integer(0), node.regions.size() - 1);
  return evaluate(*node.regions[index], operands.subspan(1), hooks);
}

Literals call_out(const Node& node, Operands operands, const std::string& target, const std::vector<Alias>& aliases,
                  const Hooks& hooks) {
  if (!hooks.custom_call) throw unimplemented(node.location, "there is no handler for the call of {}", target);
  Literals arrays(operands.begin(), operands.end());
  for (const Type& type : node.types) arrays.emplace_back(type);
  for (const Alias& alias : aliases) {
    Literal& result = arrays[operands.size() + alias.result];
    const Literal& operand = operands[alias.operand];
    std::copy_n(operand.data(), std::min(operand.type().bytes(), result.type().bytes()), result.data());
    arrays[alias.operand] = result;
  }
  std::vector<void*> buffers;
  for (Literal& array : arrays) buffers.push_back(array.data());
  hooks.custom_call(node, buffers);
  return {arrays.begin() + std::ssize(operands), arrays.end()};
}

Literal static_slice(const Node& node, const Literal& x) {
  const auto& attrs = node.attrs<SliceAttrs>();
  return slice(x, attrs.starts, attrs.strides, node.type().dims);
}

Literals compute(const Node& node, Operands x, const Hooks& hooks) {
  switch (node.op) {
    case Op::Constant: return {node.attrs<Literal>()};
    case Op::Iota: return {iota(node.type(), node.attrs<AxisAttrs>().axis)};
    case Op::BitcastResize: return {bitcast_resize(x[0], node.type())};
    case Op::Broadcast: return {broadcast(x[0], node.type().dims, node.attrs<AxesAttrs>().axes)};
    case Op::Reshape: return {x[0].viewed_as(node.type())};
    case Op::Transpose: return {transpose(x[0], node.attrs<AxesAttrs>().axes)};
    case Op::Reverse: return {reverse(x[0], node.attrs<AxesAttrs>().axes)};
    case Op::Slice: return {static_slice(node, x[0])};
    case Op::Pad: return {pad(x[0], x[1], node.attrs<PadAttrs>())};
    case Op::Concatenate: return {concatenate(x, node.type(), node.attrs<AxisAttrs>().axis)};
    case Op::DynamicSlice: return {dynamic_slice(x[0], x.subspan(1), node.type().dims)};
    case Op::DynamicUpdateSlice: return {dynamic_update_slice(x[0], x[1], x.subspan(2))};
    case Op::Gather: return {gather(node, x[0], x[1])};
    case Op::Scatter: return scatter(node, x, hooks);
    case Op::Reduce: return reduce(node, x, hooks);
    case Op::ReduceWindow: return reduce_window(node, x, hooks);
    case Op::SelectAndScatter: return {select_and_scatter(node, x, hooks)};
    case Op::Scan: return scan(node, x, hooks);
    case Op::Sort: return sort(node, x, hooks);
    case Op::TopK: return top_k(node, x[0]);
    case Op::Map: return {map(node, x, hooks)};
    case Op::Dot: return {dot(node, x[0], x[1])};
    case Op::Convolution: return {convolution(node, x[0], x[1])};
    case Op::Fft: return {fft(node, x[0])};
    case Op::Cholesky: return {cholesky(node, x[0])};
    case Op::TriangularSolve: return {triangular_solve(node, x[0], x[1])};
    case Op::Lu: return lu(node, x[0]);
    case Op::Qr: return qr(node, x[0]);
    case Op::HouseholderProduct: return {householder_product(node, x)};
    case Op::TridiagonalSolve: return tridiagonal_solve(node, x);
    case Op::Eigh: return eigh(node, x[0]);
    case Op::Svd: return svd(node, x[0]);
    case Op::BatchNormInference: return {batch_norm_inference(node, x)};
    case Op::BatchNormTraining: return batch_norm_training(node, x);
    case Op::BatchNormGrad: return batch_norm_grad(node, x);
    case Op::Parameter:
    case Op::Patches:
    case Op::SegmentReduce:
    case Op::Gemm:
    case Op::ForAll:
    case Op::Rng:
    case Op::RngBitGenerator: throw unimplemented(node.location, "{} cannot be evaluated by itself", node.op);
    default: return {elementwise(node, x)};
  }
}

void check_arguments(const Graph& graph, Operands arguments) {
  if (arguments.size() != graph.parameters.size()) {
    throw invalid({}, "the function takes {} arguments, got {}", graph.parameters.size(), arguments.size());
  }
  for (size_t i = 0; i < arguments.size(); ++i) {
    const Value parameter = graph.parameters[i];
    if (arguments[i].type() == parameter.type()) continue;
    throw invalid(parameter->location, "argument {} must be {}, got {}", i, parameter.type(), arguments[i].type());
  }
}

}  // namespace

std::vector<Literal> evaluate(const Node& node, std::span<const Literal> operands, const Hooks& hooks) {
  switch (node.op) {
    case Op::While: return loop(node, operands, hooks);
    case Op::Case: return branch(node, operands, hooks);
    case Op::Call: return evaluate(*node.regions[0], operands, hooks);
    case Op::Barrier: return {operands.begin(), operands.end()};
    case Op::AfterAll: return zeros(node);
    case Op::CustomCall: {
      const auto& attrs = node.attrs<CustomCallAttrs>();
      return call_out(node, operands, attrs.target, attrs.aliases, hooks);
    }
    case Op::Routine: {
      const auto& attrs = node.attrs<RoutineAttrs>();
      return call_out(node, operands, attrs.symbol, attrs.aliases, hooks);
    }
    default:
      if (has(node.op, kCollective | kAnnotation)) {
        throw unimplemented(node.location, "{} cannot be evaluated apart from its devices", node.op);
      }
      if (std::ranges::all_of(node.types, [](const Type& type) { return type.bytes() == 0; })) return zeros(node);
      return compute(node, operands, hooks);
  }
}

std::vector<Literal> evaluate(const Graph& graph, std::span<const Literal> arguments, const Hooks& hooks) {
  check_arguments(graph, arguments);
  Literals values(graph.value_count);
  std::vector<int> uses_left = count_uses(graph);
  const auto take = [&](const Values& wanted) {
    Literals taken;
    taken.reserve(wanted.size());
    for (const Value value : wanted) {
      taken.push_back(values[value.id()]);
      if (--uses_left[value.id()] == 0) values[value.id()] = {};
    }
    return taken;
  };

  for (size_t i = 0; i < arguments.size(); ++i) values[graph.parameters[i].id()] = arguments[i];
  for (const auto& node : graph.nodes) {
    if (node->op == Op::Parameter) continue;
    int id = node->first_value;
    for (Literal& result : evaluate(*node, take(node->operands), hooks)) {
      if (uses_left[id] > 0) values[id] = std::move(result);
      ++id;
    }
  }
  return take(graph.results);
}

}  // namespace rabbet::eval
