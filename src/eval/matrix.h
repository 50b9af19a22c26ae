#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "eval/elements.h"

namespace rabbet::eval {

// One matrix of a batch, or its transpose.
struct Matrix {
  WideComplex* values;
  int64_t rows, columns;
  int64_t row_stride = columns, column_stride = 1;

  WideComplex& operator()(int64_t row, int64_t column) const {
    return values[row * row_stride + column * column_stride];
  }
  Matrix transposed_if(bool condition) const {
    return condition ? Matrix{values, columns, rows, column_stride, row_stride} : *this;
  }
};

// An array's elements in the widest type, as matrices over its last `axes` axes. With one axis they are rows.
class Matrices {
 public:
  explicit Matrices(const Literal& literal, int64_t axes = 2)
      : type_(literal.type()), values_(widen(literal)), rows_(axes == 2 ? type_.dims.end()[-2] : 1) {}
  // Matrices of zeros.
  explicit Matrices(const Type& type, int64_t axes = 2) : Matrices(Literal(type), axes) {}

  // The number of matrices, or zero if they have no elements.
  int64_t count() const { return values_.empty() ? 0 : type_.size() / (rows_ * type_.dims.back()); }
  Matrix operator[](int64_t i) { return {values_.data() + i * rows_ * type_.dims.back(), rows_, type_.dims.back()}; }
  Literal literal() const { return narrow(type_, values_); }

 private:
  Type type_;
  std::vector<WideComplex> values_;
  int64_t rows_;
};

// Real numbers stay real: complex arithmetic would make a NaN of an infinity times their zero imaginary parts.
inline bool are_real(WideComplex a, WideComplex b) { return a.imag() == 0 && b.imag() == 0; }
inline WideComplex times(WideComplex a, WideComplex b) { return are_real(a, b) ? a.real() * b.real() : a * b; }
inline WideComplex over(WideComplex a, WideComplex b) { return are_real(a, b) ? a.real() / b.real() : a / b; }

inline void fill_with_nan(Matrix a) { std::fill_n(a.values, a.rows * a.columns, WideComplex(NAN, NAN)); }
// The Euclidean norm of a column, from `first_row` down.
WideReal column_norm(Matrix a, int64_t column, int64_t first_row = 0);
// Overwrites `a` with R and the reflectors, and returns their taus.
std::vector<WideComplex> factor_qr(Matrix a);
// Overwrites `q` with the first columns of the product of the reflectors.
void multiply_reflectors(Matrix reflectors, std::span<const WideComplex> taus, Matrix q);

}  // namespace rabbet::eval
