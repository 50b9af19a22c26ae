#pragma once

#include <vector>

#include "kernel/lower/algebra/emitter.h"

// The two ways to fill a vector, and the arithmetic of real and complex numbers in either. Each algorithm is written on
// entries and on *chunks*, which are what one register holds of a row. With four lanes:
//
//                   Entry                       Chunk
//   one matrix      a[i][j]                     a[i][j], ..., a[i][j + 3]
//   with lanes      a0[i][j], ..., a3[i][j]     the same as an entry
//
// Each form rounds alike, so an entry's bits do not depend on whether it is in a vector.

namespace rabbet::kernel::algebra {

// The overloads below would otherwise hide those for a Val.
using kernel::select, kernel::operator+, kernel::operator-, kernel::operator*;

// An entry or a chunk. Only a complex one has an imaginary part, and a chunk of one complex matrix has both parts in
// `re`, interleaved as they are in memory.
struct Number {
  Number(Val re = {}, Val im = {}, bool is_interleaved = false) : re(re), im(im), is_interleaved(is_interleaved) {}

  friend void collect(Variables& all, Number& x) { all.add(x.re, x.im); }

  Val re, im;
  bool is_interleaved;
};
using Numbers = std::vector<Number>;

// How the numbers of a routine lie in vectors.
struct Format {
  Format() = default;
  Format(ElementType element, bool has_lanes, const plan::Target& target);

  bool has_lanes() const { return matrices > 1; }
  int64_t scalar_bytes() const { return bit_width(scalar) / 8; }
  Kind real_kind() const { return {scalar, matrices}; }
  // The type of a row's number, such as a pivot's, with a lane for each matrix.
  Kind index_kind() const { return {has_lanes() ? integer_scalar(bit_width(scalar)) : Scalar::I64, matrices}; }
  // The format of real numbers that fill the same vectors.
  Format real() const;

  // The columns of a register tile, and its rows, which divide them.
  int64_t tile_columns() const { return tile_chunks * width; }
  int64_t tile_rows() const { return tile_columns() % 4 == 0 ? 4 : tile_chunks; }

  Scalar scalar = Scalar::F32;
  int parts = 1;      // 2 for complex numbers.
  int matrices = 1;   // In one vector.
  int64_t width = 1;  // The entries in a chunk.
  int64_t tile_chunks = 1;
};

struct Limits {
  explicit Limits(Scalar scalar);

  double roundoff, least_normal, largest;
  // Between this and its reciprocal, long sums of squares neither overflow nor lose digits to underflow.
  double squarable;
  // Multiplying by this or its reciprocal brings any other number near enough to that range.
  double rescale;
};

// a * b + c, rounded once where the target can.
Val fused(Val a, Val b, Val c);
// The power of two by which to multiply numbers of up to `largest` before they are squared. It is nearly always 1.
Val scale_for_squares(Val largest);

Val imaginary_part(Number x);
Number conjugate(Number x, bool condition = true);
// The size by which LAPACK chooses pivots.
Val magnitude(Number x);
Number select(Val mask, Number a, Number b);
Number operator+(Number a, Number b);
Number operator-(Number x);
Number operator*(Number x, Val real);
// In these two, `a` is an entry or has the form of `b`.
Number times(Number a, Number b);
Number minus_product(Number c, Number a, Number b);  // c - a b
// An interleaved chunk, times the imaginary unit.
Number times_i(Number x);
// The sum of the entries of one matrix's chunk.
Number total(Number chunk);

// Division as a multiplication, which is several times quicker. A tiny or huge divisor is first scaled by a power of
// two. Its reciprocal then neither overflows nor underflows, and if the lesser part of a complex one is flushed to
// zero, that is less than a rounding of the greater.
struct Divisor {
  static Divisor of(Number x);
  Number divide(Number x) const { return times(reciprocal, scale ? x * scale : x); }

  Val scale;  // Null if it is known to be 1.
  Number reciprocal;
};

}  // namespace rabbet::kernel::algebra
