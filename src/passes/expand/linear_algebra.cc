#include "passes/expand/linear_algebra.h"

#include <limits>

#include "base/arithmetic.h"
#include "passes/rewriting.h"

// Every array here is a batch of matrices, whose last two axes are the rows and columns.

namespace rabbet::passes {
namespace {

constexpr int64_t kLargeBlock = 64;

// Two levels of blocks make the products wide enough to be quick, with two loops' worth of code.
int64_t block_size(int64_t n) { return n > 2 * kLargeBlock ? kLargeBlock : kSmallMatrix; }

int64_t row_axis(Term x) { return x.type().rank() - 2; }
int64_t column_axis(Term x) { return x.type().rank() - 1; }
int64_t rows(Term x) { return x.dims()[row_axis(x)]; }
int64_t columns(Term x) { return x.dims().back(); }
Dims batch_of(Term x) { return {x.dims().begin(), x.dims().end() - 2}; }
Dims resized(Term x, int64_t rows, int64_t columns) { return concatenated(batch_of(x), Dims{rows, columns}); }

Term transposed(Term x) {
  return x.with(x.builder().transpose(x, concatenated(all_axes(row_axis(x)), Dims{column_axis(x), row_axis(x)})));
}
Term adjoint(Term x) { return transposed(x).conjugate(); }
Term reversed(Term x, Dims axes) { return x.with(x.builder().reverse(x, std::move(axes))); }

Term matrix_product(Term x, Term y) {
  const Dims batch = all_axes(row_axis(x));
  return x.with(x.builder().dot(x, y, {batch, batch, {column_axis(x)}, {row_axis(y)}}));
}

// The index of each element along `axis`.
Term positions(Term x, int64_t axis) { return x.with(x.builder().iota(x.type().with(ElementType::S32), axis)); }

// `x`, but zero unless the index along `axis` compares so with the scalar `bound`.
Term masked(Term x, int64_t axis, Comparison direction, Term bound) {
  return positions(x, axis).is(direction, bound.broadcast(x.dims())).select(x, x.filled(0));
}

Term lower_triangle(Term x) {
  return positions(x, row_axis(x)).is(Comparison::Ge, positions(x, column_axis(x))).select(x, x.filled(0));
}

Values corner(Term x, Term row, Term column) {
  Values starts(row_axis(x), row.filled(0));
  starts.insert(starts.end(), {row, column});
  return starts;
}
Term block(Term x, Term row, Term column, int64_t rows, int64_t columns) {
  return x.with(x.builder().dynamic_slice(x, corner(x, row, column), resized(x, rows, columns)));
}
Term with_block(Term x, Term row, Term column, Term update) {
  return x.with(x.builder().dynamic_update_slice(x, update, corner(x, row, column)));
}

Term zero_padded(Term x, int64_t to_rows, int64_t to_columns) {
  const Dims none(x.dims().size(), 0);
  const Dims high = concatenated(Dims(row_axis(x), 0), Dims{to_rows - rows(x), to_columns - columns(x)});
  return x.with(x.builder().pad(x, x.builder().splat(Type{x.element(), {}}, 0), {none, high, none}));
}

// A square matrix continued by the identity.
Term identity_padded(Term a, int64_t n) {
  if (n == rows(a)) return a;
  const Term padded = zero_padded(a, n, n);
  const Term row = positions(padded, row_axis(a));
  const Term on_diagonal = row.is(Comparison::Eq, positions(padded, column_axis(a)));
  return (on_diagonal & row.is(Comparison::Ge, static_cast<double>(rows(a)))).select(padded.filled(1), padded);
}

Term top_left(Term x, int64_t rows, int64_t columns) {
  return x.with(x.builder().slice(x, Dims(x.dims().size(), 0), resized(x, rows, columns)));
}

// Substitution, for a small `a`.
Term solve_unrolled(Term a, Term b, bool lower, bool unit_diagonal) {
  const int64_t n = rows(a);
  const Entries coefficients = take_apart(a);
  // The right-hand sides are solved together, as rows, unless they are few and there is a batch to vectorise across.
  const bool by_entry = columns(b) == 1 || (columns(b) <= kSmallMatrix && product(batch_of(b)) > 1);
  Entries x = by_entry ? take_apart(b) : Entries(n);
  if (!by_entry) {
    for (int64_t i = 0; i < n; ++i) x[i] = {entry_at(b, replaced(Dims(b.dims().size(), kWhole), row_axis(b), i))};
  }
  const auto coefficient = [&](int64_t i, int64_t j) {
    return coefficients[i][j].broadcast(x[0][0].dims(), all_axes(row_axis(a)));
  };
  const auto nth = [&](int64_t step) { return lower ? step : n - 1 - step; };
  for (int64_t step = 0; step < n; ++step) {
    const int64_t i = nth(step);
    for (size_t column = 0; column < x[i].size(); ++column) {
      Term& unknown = x[i][column];
      for (int64_t k = 0; k < step; ++k) unknown = unknown - coefficient(i, nth(k)) * x[nth(k)][column];
      if (!unit_diagonal) unknown = unknown / coefficient(i, i);
    }
  }
  return by_entry ? put_together(x) : stack(passes::transposed(x)[0], row_axis(b));
}

// Solves a x = b, reading only the one triangle of `a`.
Term solve_left(Term a, Term b, bool lower, bool unit_diagonal) {
  if (rows(a) <= kSmallMatrix) return solve_unrolled(a, b, lower, unit_diagonal);
  if (!lower) {
    const Dims down{row_axis(b)};
    return reversed(solve_left(reversed(a, {row_axis(a), column_axis(a)}), reversed(b, down), true, unit_diagonal),
                    down);
  }
  const int64_t size = block_size(rows(a));
  const int64_t n = round_up(rows(a), size);
  const auto step = [&](Builder& body, Value counter, const Values& state) -> Values {
    const Term x(body, state[0]), matrix(body, state[1]), sides(body, state[2]);
    const Term start = Term(body, counter) * static_cast<double>(size);
    const Term zero = start.filled(0);
    const Term panel = masked(block(matrix, start, zero, size, n), column_axis(a), Comparison::Lt, start);
    const Term remainder = block(sides, start, zero, size, columns(b)) - matrix_product(panel, x);
    const Term solved = solve_left(block(matrix, start, start, size, size), remainder, true, unit_diagonal);
    return {with_block(x, start, zero, solved), matrix, sides};
  };
  const Term sides = zero_padded(b, n, columns(b));
  const Value x = counted_loop(a.builder(), n / size, {sides.filled(0), identity_padded(a, n), sides}, step)[0];
  return top_left(b.with(x), rows(b), columns(b));
}

// The lower factor, from the lower triangle. Its last entry is NaN, or zero, unless `a` is positive definite.
Term cholesky(Term a) {
  if (rows(a) <= kSmallMatrix) {
    Entries entries = take_apart(a);
    factor_cholesky(entries);
    return lower_triangle(put_together(entries));
  }
  const int64_t size = block_size(rows(a));
  const int64_t n = round_up(rows(a), size);
  const auto step = [&](Builder& body, Value counter, const Values& state) -> Values {
    const Term factor(body, state[0]), matrix(body, state[1]);
    const Term start = Term(body, counter) * static_cast<double>(size);
    const Term zero = start.filled(0);
    const Term panel =
        block(matrix, zero, start, n, size) - matrix_product(factor, adjoint(block(factor, start, zero, size, n)));
    const Term diagonal = cholesky(block(panel, start, zero, size, size));
    const Term below =
        masked(adjoint(solve_left(diagonal, adjoint(panel), true, false)), row_axis(a), Comparison::Ge, start);
    return {with_block(factor, zero, start, with_block(below, start, zero, diagonal)), matrix};
  };
  const Term matrix = identity_padded(a, n);
  return top_left(a.with(counted_loop(a.builder(), n / size, {matrix.filled(0), matrix}, step)[0]), rows(a), rows(a));
}

Term widened(Builder& builder, Value x) {
  return Term(builder, x).to(is_narrow_float(x.element()) ? ElementType::F32 : x.element());
}

Term real_part(Term x) { return is(x.element(), kComplex) ? x.apply(Op::Real) : x; }

}  // namespace

std::vector<Term> factor_cholesky(Entries& a) {
  std::vector<Term> pivots;
  for (size_t j = 0; j < a.size(); ++j) {
    for (size_t i = j; i < a.size(); ++i) {
      Term entry = a[i][j];
      for (size_t k = 0; k < j; ++k) entry = entry - a[i][k] * a[j][k].conjugate();
      if (i == j) pivots.push_back(real_part(entry));
      a[i][j] = i == j ? pivots.back().apply(Op::Sqrt).to(entry.element()) : entry / a[j][j];
    }
  }
  return pivots;
}

Term triangular_solve(Term a, Term b, TriangularSolveAttrs attrs) {
  if (attrs.transposition == Transposition::Adjoint) a = a.conjugate();
  // x a = b is the transpose of a' x' = b'.
  const bool flips = (attrs.transposition != Transposition::None) == attrs.left_side;
  const Term x = solve_left(flips ? transposed(a) : a, attrs.left_side ? b : transposed(b), attrs.lower != flips,
                            attrs.unit_diagonal);
  return attrs.left_side ? x : transposed(x);
}

Value expand_triangular_solve(Builder& builder, const Node& node) {
  if (node.type().size() == 0) return node.operand(1);
  const Term a = widened(builder, node.operand(0));
  const Term b = widened(builder, node.operand(1));
  return triangular_solve(a, b, node.attrs<TriangularSolveAttrs>()).to(node.type().element);
}

Value expand_cholesky(Builder& builder, const Node& node) {
  if (node.type().size() == 0) return node.operand(0);
  const bool lower = node.attrs<CholeskyAttrs>().lower;
  const Term a = widened(builder, node.operand(0));
  const Term factor = cholesky(lower ? a : transposed(a));
  const Term last = entry_at(factor, concatenated(Dims(row_axis(a), kWhole), Dims(2, rows(a) - 1)));
  const Term is_definite = real_part(last).is(Comparison::Gt, 0).broadcast(a.dims(), all_axes(row_axis(a)));
  const Term nan = factor.filled(std::numeric_limits<double>::quiet_NaN());
  return is_definite.select(lower ? factor : transposed(factor), nan).to(node.type().element);
}

}  // namespace rabbet::passes
