#include "ir/infer/checks.h"

namespace rabbet::infer {

Types parameter(const Node& node) {
  require_count(node, "", "declared results", node.types.size(), 1);
  return node.types;
}

Types constant(const Node& node) { return one(node.attrs<Literal>().type()); }

Types iota(const Node& node) {
  require_axis(node, "C1", "iota_dimension", node.attrs<AxisAttrs>().axis, declared(node).rank());
  return node.types;
}

Types rng(const Node& node) {
  const Type scalar = {declared(node).element, {}};
  for (const Value bound : node.operands) require_type(node, "C1", "each operand", bound.type(), scalar);
  require(!node.attrs<RngAttrs>().normal || is(scalar.element, kFloat), node, "C2",
          "a normal distribution needs floats, got {}", node.type());
  return node.types;
}

Types rng_bit_generator(const Node& node) {
  const Type& state = node.operand(0).type();
  require_count(node, "", "declared results", node.types.size(), 2);
  require_type(node, "C1", "the new state", node.types[0], state);
  require_family(node, "the output", node.types[1], kInteger | kFloat);
  const bool may_be_long = node.attrs<RngBitsAttrs>().algorithm != RngAlgorithm::ThreeFry;
  require(state.rank() == 1 && (state.bytes() == 16 || (may_be_long && state.bytes() == 24)), node, "C2",
          "the state must be u64[2]{}, got {}", may_be_long ? " or u64[3]" : "", state);
  return node.types;
}

}  // namespace rabbet::infer
