#include <algorithm>

#include "differential/program.h"

// What passes::optimize promises of its result, which back ends rely on.

namespace rabbet::differential {
namespace {

bool is_one_of(Op op, std::initializer_list<Op> ops) { return std::ranges::find(ops, op) != ops.end(); }
bool is_empty(Value value) { return value.type().size() == 0; }

// Null if `node` keeps them all.
const char* broken_promise(const Node& node) {
  using enum Op;
  if (is_one_of(node.op, {Call, Map, BitcastResize, BatchNormInference, BatchNormTraining, BatchNormGrad, Rng,
                          RngBitGenerator})) {
    return "is not expanded";
  }
  if (!is_one_of(node.op, {Parameter, Constant, While, Case, CustomCall, Barrier})) {
    if (std::ranges::any_of(node.operands, is_empty)) return "has an empty operand";
    if (std::ranges::all_of(node.results(), is_empty)) return "has only empty results";
  }
  if (is_linear_algebra(node.op) && is_narrow_float(node.type().element)) return "works in narrow floats";
  if (node.op == Dot || node.op == Convolution) {
    const ElementType element = node.type().element;
    if (is_narrow_float(element)) return "sums narrow floats";
    const auto fits = [&](Value operand) { return holds_all(element, operand.element()); };
    if (!std::ranges::all_of(node.operands, fits)) return "has an operand that its sums cannot hold";
  }
  const auto is_padded = [](const WindowAxis& axis) {
    return axis.pad_low != 0 || axis.pad_high != 0 || axis.base_dilation != 1;
  };
  if (node.op == ReduceWindow && std::ranges::any_of(node.attrs<Window>(), is_padded)) return "pads its operand";
  if (node.op == Constant && node.type().size() > 1 && node.attrs<Literal>().is_splat()) return "is not a broadcast";
  if (node.op == CustomCall && !node.attrs<CustomCallAttrs>().laid_out) return "is not laid out";
  return nullptr;
}

}  // namespace

std::string check_promises(const Graph& optimized) {
  std::string fault;
  for_each_node(optimized, [&](const Node& node) {
    if (const char* broken = broken_promise(node)) fault = text("after the passes, a {} {}", node.op, broken);
  });
  return fault;
}

}  // namespace rabbet::differential
