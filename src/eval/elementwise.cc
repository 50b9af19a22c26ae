#include "eval/elements.h"
#include "eval/ops.h"
#include "eval/region.h"

namespace rabbet::eval {

Literal elementwise(const Node& node, Operands operands) {
  const ScalarOp op(node);
  const std::vector<Elements> inputs = elements_of(operands);
  Elements result(node.type());
  for (int64_t i = 0, size = node.type().size(); i < size; ++i) {
    const auto operand = [&](size_t k) { return k < inputs.size() ? inputs[k].get(i) : Scalar{}; };
    result.set(i, op(operand(0), operand(1), operand(2)));
  }
  return result.literal();
}

Literal convert(const Literal& x, ElementType element) {
  if (x.type().element == element) return x;
  const ElementInfo& from = info(x.type().element);
  const ElementInfo& to = info(element);
  const Elements input(x);
  Elements result(x.type().with(element));
  for (int64_t i = 0, size = x.type().size(); i < size; ++i) result.set(i, convert(from, to, input.get(i)));
  return result.literal();
}

Literal iota(const Type& type, int64_t axis) {
  const int64_t length = type.dims[axis];
  Elements counts(Type{ElementType::U64, {length}});
  for (int64_t i = 0; i < length; ++i) counts.set(i, {static_cast<uint64_t>(i)});
  return broadcast(convert(counts.literal(), type.element), type.dims, {axis});
}

// The first of the narrow elements is the lowest part of the wide one.
Literal bitcast_resize(const Literal& x, const Type& type) {
  const int from = bit_width(x.type().element);
  const int to = bit_width(type.element);
  if (from % 8 == 0 && to % 8 == 0) return x.viewed_as(type);

  const auto is_set = [&](int64_t bit) {
    const int64_t place = bit / from * byte_width(x.type().element) * 8 + bit % from;
    return (x.data()[place / 8] >> (place % 8) & std::byte{1}) != std::byte{0};
  };
  Literal result(type);
  for (int64_t bit = 0, bits = type.size() * to; bit < bits; ++bit) {
    const int64_t place = bit / to * byte_width(type.element) * 8 + bit % to;
    if (is_set(bit)) result.data()[place / 8] |= std::byte{1} << (place % 8);
  }
  return result;
}

Literal map(const Node& node, Operands operands, const Hooks& hooks) {
  Region body(*node.regions[0], hooks);
  const std::vector<Elements> inputs = elements_of(operands);
  Elements result(node.type());
  for (int64_t i = 0, size = node.type().size(); i < size; ++i) {
    for (size_t k = 0; k < inputs.size(); ++k) body.set_argument(k, inputs[k].get(i));
    body.run();
    result.set(i, body.result());
  }
  return result.literal();
}

}  // namespace rabbet::eval
