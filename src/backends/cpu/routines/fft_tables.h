#pragma once

#include <complex>
#include <vector>

#include "ir/literal.h"

// The constants that support/fft.h describes. `real` is f32 or f64.

namespace rabbet::cpu::routines {

// The powers of exp(-2 pi i / n), or of its conjugate, each a product from two tables of about sqrt(n) entries.
class LongRoots {
 public:
  LongRoots(int64_t n, bool inverse);

  // Returns the root raised to `power`, which must be below n.
  std::complex<double> operator()(int64_t power) const;

  int fine_bits() const { return fine_bits_; }
  Literal far_table() const;
  Literal near_table(int64_t rows, ElementType real) const;

 private:
  int64_t n_;
  int fine_bits_;
  std::vector<std::complex<double>> factors_;
};

// All powers of exp(-2 pi i / n), as pairs of reals.
Literal root_table(int64_t n, ElementType real);

// The digit-reversal permutation: where each point goes before stages of `radices`.
Literal place_table(const Dims& radices, bool inverse);

// `values`, rounded to the type `complex`.
Literal complex_table(const std::vector<std::complex<double>>& values, ElementType complex);

}  // namespace rabbet::cpu::routines
