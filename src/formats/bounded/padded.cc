#include "formats/bounded/padded.h"

namespace rabbet::formats::bounded {

Dims Padded::dynamic_axes() const {
  Dims axes;
  for (int64_t axis = 0; axis < std::ssize(sizes); ++axis) {
    if (sizes[axis]) axes.push_back(axis);
  }
  return axes;
}

Term number(Builder& builder, int64_t value) {
  return {builder, builder.constant(Literal::scalar_bits(ElementType::S64, value))};
}

Term size_of(Builder& builder, const Padded& x, int64_t axis) {
  return x.sizes[axis] ? Term(builder, x.sizes[axis]) : number(builder, x.array.dims()[axis]);
}

// In a valid program the sizes are equal, unless one is 1 and the producer has already broadcast that array, as
// TensorFlow does.
Value common_size(Builder& builder, Value a, Value b) {
  if (!a || !b || a == b) return a ? a : b;
  const Term smaller(builder, builder.binary(Op::Minimum, a, b));
  return smaller.is(Comparison::Eq, 1).select(smaller.with(builder.binary(Op::Maximum, a, b)), smaller);
}

Value masked(Builder& builder, const Padded& x, const Dims& axes, Value filler) {
  const Dims& dims = x.array.dims();
  Value result = x.array;
  for (const int64_t axis : axes) {
    if (!x.sizes[axis]) continue;
    const ElementType index = dims[axis] <= INT32_MAX ? ElementType::S32 : ElementType::S64;
    const Value size = builder.broadcast(builder.convert(x.sizes[axis], index), dims);
    const Value is_inside = builder.compare(Comparison::Lt, builder.iota({index, dims}, axis), size);
    result = builder.select(is_inside, result, builder.broadcast(filler, dims));
  }
  return result;
}

Value masked_with_zeros(Builder& builder, const Padded& x, const Dims& axes) {
  return masked(builder, x, axes, builder.splat({x.array.element(), {}}, 0));
}

Values Site::arrays() const {
  Values arrays;
  for (const Padded& operand : operands) arrays.push_back(operand.array);
  return arrays;
}

PaddedList Site::copy(const Values& sizes) const {
  PaddedList results;
  for (const Value result : builder.copy(node, arrays(), regions).results()) results.push_back({result, sizes});
  return results;
}

Values Site::common_sizes(size_t count) const {
  Values sizes = operands.front().sizes;
  for (size_t i = 1; i < count; ++i) {
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
      sizes[axis] = common_size(builder, sizes[axis], operands[i].sizes[axis]);
    }
  }
  return sizes;
}

Error Site::unsupported(size_t operand, int64_t axis) const {
  const std::string name = node.op == Op::CustomCall ? node.attrs<CustomCallAttrs>().target : to_string(node.op);
  return unimplemented(node.location, "{}: no support for a dynamic size along axis {} of operand {}", name, axis,
                       operand);
}

void Site::require_full(size_t operand, const Dims& axes) const {
  for (const int64_t axis : axes) {
    if (operands[operand].sizes[axis]) throw unsupported(operand, axis);
  }
}

}  // namespace rabbet::formats::bounded
