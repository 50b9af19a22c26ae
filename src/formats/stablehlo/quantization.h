#pragma once

#include "formats/stablehlo/site.h"

// Lowers quantized types. In the IR a quantized array is just its integers, and only the document has its scales and
// zero points. In !quant.uniform<i8:f32, 0.5:-3>, the integer 7 stands for (7 + 3) * 0.5 = 5. An op that moves elements
// works on the integers, unless it changes the scales. An op that computes becomes, as the specification says,
//
//   quantize(op(dequantize(x), dequantize(y)))
//
// except that a contraction of narrow integers is summed as integers, which is exact, and scaled afterwards.

namespace rabbet::formats::stablehlo {

bool has_quantized_types(const Site& site);
// Runs `rule`, which need know nothing of quantized types, and dequantizes and quantizes around it where needed.
Values import_quantized(Site& site, Rule rule);
// Converts operand `i` to the element type of `to`. Either type may be quantized.
Value convert_operand(const Site& site, size_t i, const mlir::DeclaredType& to);

// Computes `product`, a Dot or a Convolution of dequantized operands, from their stored integers `lhs` and `rhs`.
// Returns null if their types do not allow that, or the sum could overflow.
Value multiply_as_integers(Builder& builder, const Node& product, Value lhs, const mlir::Quantization& lhs_scheme,
                           Value rhs, const mlir::Quantization& rhs_scheme);

// Broadcasts scales or zero points to an array of `type`. They vary along `axis`, if there is one.
template <typename Number>
Value spread(Builder& builder, const std::vector<Number>& numbers, std::optional<int64_t> axis, const Type& type) {
  constexpr ElementType kStored = std::is_same_v<Number, double> ? ElementType::F64 : ElementType::S64;
  const Literal stored = Literal::of<Number>({kStored, axis ? Dims{std::ssize(numbers)} : Dims()}, numbers);
  return builder.broadcast(builder.convert(builder.constant(stored), type.element), type.dims,
                           axis ? Dims{*axis} : Dims());
}

}  // namespace rabbet::formats::stablehlo
