#include <numeric>

#include "eval/matrix.h"
#include "eval/ops.h"

namespace rabbet::eval {
namespace {

// Replaces `a`, of which only the lower triangle is read, with its factor. Returns false if it has none.
bool factor_lower(Matrix a) {
  for (int64_t j = 0; j < a.rows; ++j) {
    for (int64_t i = j; i < a.rows; ++i) {
      for (int64_t k = 0; k < j; ++k) a(i, j) -= times(a(i, k), std::conj(a(j, k)));
    }
    if (!(a(j, j).real() > 0)) return false;
    a(j, j) = std::sqrt(a(j, j).real());
    for (int64_t i = j + 1; i < a.rows; ++i) a(i, j) /= a(j, j).real();
  }
  return true;
}

// Replaces `b` with the x for which a x = b.
void substitute(Matrix a, Matrix b, bool lower, bool unit_diagonal) {
  const auto row = [&](int64_t step) { return lower ? step : b.rows - 1 - step; };
  for (int64_t column = 0; column < b.columns; ++column) {
    for (int64_t step = 0; step < b.rows; ++step) {
      const int64_t i = row(step);
      for (int64_t solved = 0; solved < step; ++solved)
        b(i, column) -= times(a(i, row(solved)), b(row(solved), column));
      if (!unit_diagonal) b(i, column) = over(b(i, column), a(i, i));
    }
  }
}

// The size by which LAPACK chooses pivots.
WideReal magnitude(WideComplex x) { return std::abs(x.real()) + std::abs(x.imag()); }

void swap_rows(Matrix a, int64_t i, int64_t k) {
  for (int64_t j = 0; j < a.columns; ++j) std::swap(a(i, j), a(k, j));
}

// Subtracts `multiple` times row `k` from row `i`, from column `first` on.
void subtract_row(Matrix a, int64_t i, WideComplex multiple, int64_t k, int64_t first) {
  for (int64_t j = first; j < a.columns; ++j) a(i, j) -= times(multiple, a(k, j));
}

// Multiplies the columns of `a` from `first` by I - tau v v*, for the reflector v in column `k`.
void reflect(Matrix reflectors, int64_t k, WideComplex tau, Matrix a, int64_t first) {
  const auto v = [&](int64_t i) { return i == k ? 1 : reflectors(i, k); };
  for (int64_t j = first; j < a.columns && tau != 0.0L; ++j) {
    WideComplex overlap = 0;
    for (int64_t i = k; i < a.rows; ++i) overlap += times(std::conj(v(i)), a(i, j));
    for (int64_t i = k; i < a.rows; ++i) a(i, j) -= times(v(i), times(tau, overlap));
  }
}

// Solves a tridiagonal system in place, with partial pivoting, and returns LAPACK's `info`. Each row of `band` has one
// equation's coefficients, starting from its first unknown that is not yet eliminated.
int32_t solve_band(Matrix band, Matrix b) {
  for (int64_t i = 0; i < b.rows; ++i) {
    const bool is_last = i + 1 == b.rows;
    if (!is_last && magnitude(band(i + 1, 0)) > magnitude(band(i, 0))) {
      swap_rows(band, i, i + 1);
      swap_rows(b, i, i + 1);
    }
    if (band(i, 0) == 0.0L) return static_cast<int32_t>(i + 1);
    if (is_last) break;
    const WideComplex multiple = over(band(i + 1, 0), band(i, 0));
    subtract_row(band, i + 1, multiple, i, 1);
    subtract_row(b, i + 1, multiple, i, 0);
    for (int64_t j = 0; j < 3; ++j) band(i + 1, j) = j < 2 ? band(i + 1, j + 1) : 0;
  }
  for (int64_t i = b.rows; i-- > 0;) {
    for (int64_t j = 1; j < 3 && i + j < b.rows; ++j) subtract_row(b, i, band(i, j), i + j, 0);
    for (int64_t j = 0; j < b.columns; ++j) b(i, j) = over(b(i, j), band(i, 0));
  }
  return 0;
}

}  // namespace

WideReal column_norm(Matrix a, int64_t column, int64_t first_row) {
  WideReal norm = 0;
  for (int64_t i = first_row; i < a.rows; ++i) norm = std::hypot(norm, std::abs(a(i, column)));
  return norm;
}

std::vector<WideComplex> factor_qr(Matrix a) {
  std::vector<WideComplex> taus(std::min(a.rows, a.columns));
  for (int64_t k = 0; k < std::ssize(taus); ++k) {
    const WideComplex alpha = a(k, k);
    if (column_norm(a, k, k + 1) == 0 && alpha.imag() == 0) continue;
    const WideReal beta = -std::copysign(column_norm(a, k, k), alpha.real());
    taus[k] = (beta - alpha) / beta;
    for (int64_t i = k + 1; i < a.rows; ++i) a(i, k) = over(a(i, k), alpha - beta);
    a(k, k) = beta;
    reflect(a, k, std::conj(taus[k]), a, k + 1);
  }
  return taus;
}

void multiply_reflectors(Matrix reflectors, std::span<const WideComplex> taus, Matrix q) {
  for (int64_t i = 0; i < q.rows; ++i) {
    for (int64_t j = 0; j < q.columns; ++j) q(i, j) = i == j ? 1 : 0;
  }
  for (int64_t k = std::ssize(taus); k-- > 0;) reflect(reflectors, k, taus[k], q, k);
}

Literal cholesky(const Node& node, const Literal& a) {
  const auto& attrs = node.attrs<CholeskyAttrs>();
  Matrices matrices(a);
  for (int64_t batch = 0; batch < matrices.count(); ++batch) {
    const Matrix matrix = matrices[batch].transposed_if(!attrs.lower);
    if (!factor_lower(matrix)) {
      fill_with_nan(matrix);
      if (!attrs.keeps_zeros) continue;
    }
    for (int64_t j = 0; j < matrix.columns; ++j) {
      for (int64_t i = 0; i < j; ++i) matrix(i, j) = 0;
    }
  }
  return matrices.literal();
}

// A solve from the right is the transpose of one from the left.
Literal triangular_solve(const Node& node, const Literal& a, const Literal& b) {
  const auto& attrs = node.attrs<TriangularSolveAttrs>();
  const bool transposes_a = (attrs.transposition != Transposition::None) == attrs.left_side;
  Matrices coefficients(a), x(b);
  for (int64_t batch = 0; batch < x.count(); ++batch) {
    const Matrix matrix = coefficients[batch];
    if (attrs.transposition == Transposition::Adjoint) {
      for (WideComplex& value : std::span(matrix.values, matrix.rows * matrix.rows)) value = std::conj(value);
    }
    substitute(matrix.transposed_if(transposes_a), x[batch].transposed_if(!attrs.left_side),
               attrs.lower != transposes_a, attrs.unit_diagonal);
  }
  return x.literal();
}

Literals lu(const Node& node, const Literal& operand) {
  Matrices matrices(operand);
  std::vector<int32_t> pivots, sources, infos(node.types[3].size());
  for (int64_t batch = 0; batch < std::ssize(infos); ++batch) {
    const Matrix a = matrices[batch];
    std::vector<int32_t> source(a.rows);
    std::iota(source.begin(), source.end(), 0);
    for (int32_t k = 0; k < std::min(a.rows, a.columns); ++k) {
      int32_t pivot = k;
      for (int32_t i = k + 1; i < a.rows; ++i) pivot = magnitude(a(i, k)) > magnitude(a(pivot, k)) ? i : pivot;
      pivots.push_back(pivot);
      swap_rows(a, k, pivot);
      std::swap(source[k], source[pivot]);
      if (a(k, k) == 0.0L && infos[batch] == 0) infos[batch] = k + 1;
      for (int64_t i = k + 1; i < a.rows; ++i) {
        if (a(k, k) != 0.0L) a(i, k) = over(a(i, k), a(k, k));
        subtract_row(a, i, a(i, k), k, k + 1);
      }
    }
    sources.insert(sources.end(), source.begin(), source.end());
  }
  return {matrices.literal(), Literal::of<int32_t>(node.types[1], pivots), Literal::of<int32_t>(node.types[2], sources),
          Literal::of<int32_t>(node.types[3], infos)};
}

Literals qr(const Node& node, const Literal& a) {
  Matrices matrices(a), taus(node.types[1], 1);
  for (int64_t i = 0; i < matrices.count(); ++i) std::ranges::copy(factor_qr(matrices[i]), taus[i].values);
  return {matrices.literal(), taus.literal()};
}

Literal householder_product(const Node& node, Operands operands) {
  Matrices reflectors(operands[0]), taus(operands[1], 1);
  const int64_t count = operands[1].type().dims.back();
  if (operands.size() == 2) {
    Matrices q(node.type());
    for (int64_t i = 0; i < q.count(); ++i) multiply_reflectors(reflectors[i], std::span(taus[i].values, count), q[i]);
    return q.literal();
  }
  Matrices c(operands[2]);
  const bool is_adjoint = node.attrs<AxisAttrs>().axis == 0;
  for (int64_t i = 0; i < c.count(); ++i) {
    for (int64_t step = 0; step < count; ++step) {
      const int64_t k = is_adjoint ? step : count - 1 - step;
      reflect(reflectors[i], k, is_adjoint ? std::conj(taus[i](0, k)) : taus[i](0, k), c[i], 0);
    }
  }
  return c.literal();
}

Literals tridiagonal_solve(const Node& node, Operands operands) {
  Matrices below(operands[0], 1), diagonal(operands[1], 1), above(operands[2], 1), x(operands[3]);
  std::vector<int32_t> infos(node.types[1].size());
  for (int64_t batch = 0; batch < x.count(); ++batch) {
    const int64_t n = x[batch].rows;
    std::vector<WideComplex> band;
    for (int64_t i = 0; i < n; ++i) {
      if (i > 0) band.push_back(below[batch](0, i));
      band.insert(band.end(), {diagonal[batch](0, i), i + 1 < n ? above[batch](0, i) : 0});
      band.resize(3 * (i + 1));
    }
    infos[batch] = solve_band({band.data(), n, 3}, x[batch]);
    if (infos[batch] != 0) fill_with_nan(x[batch]);
  }
  return {x.literal(), Literal::of<int32_t>(node.types[1], infos)};
}

}  // namespace rabbet::eval
