#include <algorithm>
#include <cmath>

#include "eval/elements.h"
#include "eval/ops.h"

namespace rabbet::eval {
namespace {

// One matrix of a batch, or its transpose.
struct Matrix {
  WideComplex* values;
  int64_t row_stride, column_stride;

  WideComplex& operator()(int64_t row, int64_t column) const {
    return values[row * row_stride + column * column_stride];
  }
  Matrix transposed_if(bool condition) const { return condition ? Matrix{values, column_stride, row_stride} : *this; }
};

// Real numbers stay real: complex arithmetic would make a NaN of an infinity times their zero imaginary parts.
bool are_real(WideComplex a, WideComplex b) { return a.imag() == 0 && b.imag() == 0; }
WideComplex times(WideComplex a, WideComplex b) { return are_real(a, b) ? a.real() * b.real() : a * b; }
WideComplex over(WideComplex a, WideComplex b) { return are_real(a, b) ? a.real() / b.real() : a / b; }

// Replaces `a`, of which only the lower triangle is read, with its factor. Returns false if it has none.
bool factor_lower(Matrix a, int64_t n) {
  for (int64_t j = 0; j < n; ++j) {
    for (int64_t i = j; i < n; ++i) {
      for (int64_t k = 0; k < j; ++k) a(i, j) -= times(a(i, k), std::conj(a(j, k)));
    }
    if (!(a(j, j).real() > 0)) return false;
    a(j, j) = std::sqrt(a(j, j).real());
    for (int64_t i = j + 1; i < n; ++i) {
      a(i, j) /= a(j, j).real();
      a(j, i) = 0;
    }
  }
  return true;
}

// Replaces `b`, which has `n` rows, with the x for which a x = b.
void substitute(Matrix a, Matrix b, int64_t n, int64_t columns, bool lower, bool unit_diagonal) {
  const auto row = [&](int64_t step) { return lower ? step : n - 1 - step; };
  for (int64_t column = 0; column < columns; ++column) {
    for (int64_t step = 0; step < n; ++step) {
      const int64_t i = row(step);
      for (int64_t solved = 0; solved < step; ++solved)
        b(i, column) -= times(a(i, row(solved)), b(row(solved), column));
      if (!unit_diagonal) b(i, column) = over(b(i, column), a(i, i));
    }
  }
}

}  // namespace

Literal cholesky(const Node& node, const Literal& a) {
  const int64_t n = a.type().dims.back();
  std::vector<WideComplex> values = widen(a);
  for (size_t start = 0; start < values.size(); start += n * n) {
    const Matrix matrix = Matrix{&values[start], n, 1}.transposed_if(!node.attrs<CholeskyAttrs>().lower);
    if (!factor_lower(matrix, n)) std::fill_n(&values[start], n * n, WideComplex(NAN, NAN));
  }
  return narrow(node.type(), values);
}

// A solve from the right is the transpose of one from the left.
Literal triangular_solve(const Node& node, const Literal& a, const Literal& b) {
  const auto& attrs = node.attrs<TriangularSolveAttrs>();
  const int64_t n = a.type().dims.back();
  const int64_t b_columns = b.type().dims.back();
  const int64_t b_size = b.type().dims.end()[-2] * b_columns;
  const bool transposes_a = (attrs.transposition != Transposition::None) == attrs.left_side;

  std::vector<WideComplex> coefficients = widen(a);
  if (attrs.transposition == Transposition::Adjoint) {
    for (WideComplex& value : coefficients) value = std::conj(value);
  }
  std::vector<WideComplex> values = widen(b);
  for (int64_t batch = 0; batch < b.type().size() / b_size; ++batch) {
    substitute(Matrix{&coefficients[batch * n * n], n, 1}.transposed_if(transposes_a),
               Matrix{&values[batch * b_size], b_columns, 1}.transposed_if(!attrs.left_side), n, b_size / n,
               attrs.lower != transposes_a, attrs.unit_diagonal);
  }
  return narrow(node.type(), values);
}

}  // namespace rabbet::eval
