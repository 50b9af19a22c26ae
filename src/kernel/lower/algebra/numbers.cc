#include "kernel/lower/algebra/numbers.h"

#include <limits>

#include "kernel/lower/lanes.h"

namespace rabbet::kernel::algebra {
namespace {

// The shuffle of `x` whose lane k is lane `source(k)`.
Val permuted(Val x, FunctionRef<int(int)> source) {
  std::vector<int> pattern(x.lanes());
  for (int k = 0; k < x.lanes(); ++k) pattern[k] = source(k);
  return x.builder().shuffle(x, {}, pattern);
}

// Negates the lanes whose number has this parity.
Val negate_lanes(Val x, int parity) {
  const int bits = bit_width(x.scalar());
  Vals signs;
  for (int k = 0; k < x.lanes(); ++k)
    signs.push_back(x.builder().bits(integer_scalar(bits), k % 2 == parity ? uint64_t{1} << (bits - 1) : 0));
  return bitcast(bitcast(x, integer_scalar(bits)) ^ x.builder().pack(signs), x.scalar());
}

// The real and the imaginary parts of `x`, each in both lanes of its pair.
Number parts_of(Number x) {
  if (!x.is_interleaved) return x;
  return {permuted(x.re, [](int k) { return k & ~1; }), permuted(x.re, [](int k) { return k | 1; })};
}

Number each_part(Number x, FunctionRef<Val(Val)> change) {
  return {change(x.re), x.im ? change(x.im) : Val(), x.is_interleaved};
}

}  // namespace

Format::Format(ElementType element, bool has_lanes, const plan::Target& target)
    : scalar(memory_scalar(real_type(element))), parts(is(element, kComplex) ? 2 : 1) {
  const int lanes = target.vector_bytes / byte_width(real_type(element));
  matrices = has_lanes ? lanes : 1;
  width = has_lanes ? 1 : lanes / parts;
  // Four rows of three chunks, with their operands, would not fit in sixteen registers.
  tile_chunks = parts == 2 || (!has_lanes && target.vector_registers <= 16) ? 2 : 3;
}

Format Format::real() const {
  Format real = *this;
  real.parts = 1;
  real.width = has_lanes() ? 1 : width * parts;
  return real;
}

Limits::Limits(Scalar scalar) {
  const bool is_f32 = scalar == Scalar::F32;
  roundoff = is_f32 ? 0x1p-24 : 0x1p-53;
  least_normal = is_f32 ? 0x1p-126 : 0x1p-1022;
  largest = is_f32 ? std::numeric_limits<float>::max() : std::numeric_limits<double>::max();
  squarable = is_f32 ? 0x1p40 : 0x1p400;
  rescale = is_f32 ? 0x1p90 : 0x1p600;
}

Val fused(Val a, Val b, Val c) { return a.builder().apply(Opcode::Fma, a, b, c, kInProduct); }

Val scale_for_squares(Val largest) {
  const Limits limits(largest.scalar());
  const Val down = select(largest > limits.squarable, 1 / limits.rescale, like(largest, 1));
  return select(largest < 1 / limits.squarable, limits.rescale, down);
}

Val imaginary_part(Number x) { return x.im ? x.im : like(x.re, 0); }

Number conjugate(Number x, bool condition) {
  if (!condition) return x;
  return x.is_interleaved ? Number(negate_lanes(x.re, 1), {}, true) : Number(x.re, x.im ? -x.im : Val());
}

Val magnitude(Number x) { return x.im ? abs(x.re) + abs(x.im) : abs(x.re); }

Number select(Val mask, Number a, Number b) {
  return {select(mask, a.re, b.re), a.im ? select(mask, a.im, b.im) : Val(), a.is_interleaved};
}

Number operator+(Number a, Number b) { return {a.re + b.re, a.im ? a.im + b.im : Val(), a.is_interleaved}; }

Number operator-(Number x) {
  return each_part(x, [](Val part) { return -part; });
}

Number operator*(Number x, Val real) {
  return each_part(x, [&](Val part) { return part * real; });
}

Number times_i(Number x) {
  return {negate_lanes(permuted(x.re, [](int k) { return k ^ 1; }), 0), {}, true};
}

Number times(Number a, Number b) {
  a = parts_of(a);
  if (!a.im) return b * a.re;
  if (b.is_interleaved) return {fused(a.im, times_i(b).re, a.re * b.re), {}, true};
  return {fused(a.im, -b.im, a.re * b.re), fused(a.im, b.re, a.re * b.im)};
}

// The negations are of `b`, where instruction selection folds them into the multiply-add. It would not look through the
// broadcast of `a`.
Number minus_product(Number c, Number a, Number b) {
  a = parts_of(a);
  if (!a.im) return fused(a.re, -b.re, c.re);
  if (b.is_interleaved) return {fused(a.im, -times_i(b).re, fused(a.re, -b.re, c.re)), {}, true};
  return {fused(a.im, b.im, fused(a.re, -b.re, c.re)), fused(a.im, -b.re, fused(a.re, -b.im, c.im))};
}

Number total(Number chunk) {
  Val sums = chunk.re;
  Builder& builder = sums.builder();
  for (int half = sums.lanes() / 2; half >= (chunk.is_interleaved ? 2 : 1); half /= 2)
    sums = builder.shuffle(sums, {}, lane_run(0, half)) + builder.shuffle(sums, {}, lane_run(half, half));
  return chunk.is_interleaved ? Number(builder.extract(sums, 0), builder.extract(sums, 1)) : Number(sums);
}

Divisor Divisor::of(Number x) {
  const Limits limits(x.re.scalar());
  const double margin = 16 / limits.roundoff;
  const Val size = magnitude(x), down = select(size > limits.largest / margin, 1 / margin, like(size, 1));
  const Val scale = select(size < limits.least_normal * margin, margin, down);
  const Number scaled = x * scale;
  if (!x.im) return {scale, 1 / scaled.re};
  const Val larger = max(abs(scaled.re), abs(scaled.im)), re = scaled.re / larger, im = scaled.im / larger;
  return {scale, Number(re, -im) * (1 / fused(re, scaled.re, im * scaled.im))};
}

}  // namespace rabbet::kernel::algebra
