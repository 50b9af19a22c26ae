#include <algorithm>

#include "ir/infer/checks.h"

namespace rabbet::infer {
namespace {

void require_both_or_neither_complex(const Node& node, const Type& from, const Type& to) {
  require(is(from.element, kComplex) == is(to.element, kComplex), node, "C2",
          "complex numbers convert only to complex numbers, got {} to {}", from, to);
}

}  // namespace

Types same_as_operands(const Node& node) {
  const Type& first = node.operand(0).type();
  for (const Value operand : node.operands) {
    require(operand.type() == first, node, "C1", "operands must have one type, got {} and {}", first, operand.type());
  }
  return one(first);
}

Types real_part(const Node& node) {
  const Type& operand = node.operand(0).type();
  return one(operand.with(real_type(operand.element)));
}

Types is_finite(const Node& node) { return one(node.operand(0).type().with(ElementType::Pred)); }

Types complex(const Node& node) {
  Types types = same_as_operands(node);
  Type& type = types.front();
  require(!is_narrow_float(type.element), node, "", "the parts must be f32 or f64, got {}", type);
  type.element = complex_type(type.element);
  return types;
}

Types compare(const Node& node) {
  const Type& lhs = node.operand(0).type();
  require_same_element(node, "C1", lhs, node.operand(1).type());
  require_same_dims(node, "C2", lhs, node.operand(1).type());
  require(!node.attrs<CompareAttrs>().total_order || is(lhs.element, kFloat), node, "C3",
          "only floats have a total order to ask for, got {}", lhs);
  return one(lhs.with(ElementType::Pred));
}

Types select(const Node& node) {
  const Type& on_true = node.operand(1).type();
  require_family(node, "the predicate", node.operand(0).type(), kPred);
  require_same_dims(node, "C1", node.operand(0).type(), on_true);
  require_type(node, "C2", "on_false", node.operand(2).type(), on_true);
  return one(on_true);
}

Types convert(const Node& node) {
  require_same_dims(node, "C1", node.operand(0).type(), declared(node));
  return node.types;
}

Types bitcast(const Node& node) {
  const Type& from = node.operand(0).type();
  const Type& to = declared(node);
  require_both_or_neither_complex(node, from, to);
  require(bit_width(from.element) == bit_width(to.element), node, "C1",
          "elements must have one width unless an axis is added or dropped, got {} to {}", from, to);
  require_same_dims(node, "C1", from, to);
  return node.types;
}

Types bitcast_resize(const Node& node) {
  const Type& from = node.operand(0).type();
  const Type& to = declared(node);
  require_both_or_neither_complex(node, from, to);
  const bool narrows = bit_width(to.element) < bit_width(from.element);
  const Type& narrow = narrows ? to : from;
  const Type& wide = narrows ? from : to;
  const bool splits = narrow.rank() == wide.rank() + 1 &&
                      std::equal(wide.dims.begin(), wide.dims.end(), narrow.dims.begin()) && narrow.dims.back() > 1 &&
                      narrow.dims.back() <= bit_width(wide.element) &&
                      narrow.dims.back() * bit_width(narrow.element) == bit_width(wide.element);
  require(splits, node, "C1", "the narrower type needs one more axis, which holds one wide element, got {} to {}", from,
          to);
  return node.types;
}

Types reduce_precision(const Node& node) {
  const auto& [exponent_bits, mantissa_bits] = node.attrs<PrecisionAttrs>();
  require(exponent_bits >= 1, node, "C2", "exponent_bits must be positive, got {}", exponent_bits);
  require(mantissa_bits >= 0, node, "C3", "mantissa_bits must not be negative, got {}", mantissa_bits);
  return one(node.operand(0).type());
}

}  // namespace rabbet::infer
