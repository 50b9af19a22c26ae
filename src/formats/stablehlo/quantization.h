#pragma once

#include "formats/stablehlo/site.h"

// Quantized types. In the IR such an array is its integers, and only the document knows what they stand for. An op that
// moves elements works on the integers. One that computes is, as the specification says,
//
//   quantize(op(dequantize(x), dequantize(y)))
//
// except that a product of narrow integers is summed as integers, which is exact, and scaled afterwards.

namespace rabbet::formats::stablehlo {

bool has_quantized_types(const Site& site);
// `rule` need know nothing of quantized types.
Values import_quantized(Site& site, Rule rule);
// Operand `i` with the element type of `to`. Either may be quantized.
Value convert_operand(const Site& site, size_t i, const mlir::DeclaredType& to);

// The Dot or Convolution `product`, of the real numbers that the quantized `lhs` and `rhs` stand for, computed from
// their integers. Null if their types do not allow that.
Value multiply_as_integers(Builder& builder, const Node& product, Value lhs, const mlir::Quantization& lhs_scheme,
                           Value rhs, const mlir::Quantization& rhs_scheme);

// The scale or the zero point of each element of an array of `type`. They differ along `axis`, if there is one.
template <typename Number>
Value spread(Builder& builder, const std::vector<Number>& numbers, std::optional<int64_t> axis, const Type& type) {
  constexpr ElementType kStored = std::is_same_v<Number, double> ? ElementType::F64 : ElementType::S64;
  const Literal stored = Literal::of<Number>({kStored, axis ? Dims{std::ssize(numbers)} : Dims()}, numbers);
  return builder.broadcast(builder.convert(builder.constant(stored), type.element), type.dims,
                           axis ? Dims{*axis} : Dims());
}

}  // namespace rabbet::formats::stablehlo
