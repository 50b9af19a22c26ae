// Factorisations and solves in simpler ops: on their entries when tiny, and as loops over blocks for a back end without
// routines. Static shapes make each trip of those multiply the whole width.

#include <algorithm>
#include <limits>

#include "base/arithmetic.h"
#include "passes/algebra/matrices.h"
#include "passes/algebra/tiny.h"
#include "passes/expand/entries.h"
#include "passes/rewriting.h"
#include "passes/stages.h"

namespace rabbet::passes {
namespace {

constexpr int64_t kLargeBlock = 64;

// Two levels of blocks make the products wide enough to be quick, with two loops' worth of code.
int64_t block_size(int64_t n) { return n > 2 * kLargeBlock ? kLargeBlock : kSmallMatrix; }

Dims resized(Term x, int64_t rows, int64_t columns) { return concatenated(batch_of(x), Dims{rows, columns}); }

Term reversed(Term x, Dims axes) { return x.with(x.builder().reverse(x, std::move(axes))); }

Term matrix_product(Term x, Term y) {
  const Dims batch = all_axes(row_axis(x));
  return x.with(x.builder().dot(x, y, {batch, batch, {column_axis(x)}, {row_axis(y)}}));
}

// `x`, but zero unless the index along `axis` compares so with the scalar `bound`.
Term masked(Term x, int64_t axis, Comparison direction, Term bound) {
  return positions(x, axis).is(direction, bound.broadcast(x.dims())).select(x, x.filled(0));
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

// Solves a x = b, reading only the one triangle of `a`.
Term solve_left(Term a, Term b, bool lower, bool unit_diagonal) {
  if (rows(a) <= kSmallMatrix) return solve_by_entries(a, b, lower, unit_diagonal);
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
  if (rows(a) <= kSmallMatrix) return cholesky_of_entries(a);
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

Term expand_triangular_solve(Term a, Term b, const TriangularSolveAttrs& attrs) {
  if (attrs.transposition == Transposition::Adjoint) a = a.conjugate();
  // x a = b is the transpose of a' x' = b'.
  const bool flips = (attrs.transposition != Transposition::None) == attrs.left_side;
  const Term x = solve_left(flips ? transposed(a) : a, attrs.left_side ? b : transposed(b), attrs.lower != flips,
                            attrs.unit_diagonal);
  return attrs.left_side ? x : transposed(x);
}

Term expand_cholesky(Term a, const CholeskyAttrs& attrs) {
  const Term factor = cholesky(attrs.lower ? a : transposed(a));
  const Term last = entry_at(factor, concatenated(Dims(row_axis(a), kWhole), Dims(2, rows(a) - 1)));
  const Term is_definite = real_part(last).is(Comparison::Gt, 0).broadcast(a.dims(), all_axes(row_axis(a)));
  Term checked = is_definite.select(factor, factor.filled(std::numeric_limits<double>::quiet_NaN()));
  if (attrs.keeps_zeros) checked = triangle_mask(a, /*lower=*/true).select(checked, checked.filled(0));
  return attrs.lower ? checked : transposed(checked);
}

bool suits_entries(const Node& node) {
  return (node.op == Op::Cholesky || node.op == Op::TriangularSolve || node.op == Op::Lu) &&
         is_tiny_matrix(node.operand(0).type());
}

// Roughly how many ops it takes on entries, if a routine could serve instead. Up to 4 rows, a call costs too much.
int64_t avoidable_code(const Node& node) {
  if (!suits_entries(node) || rows(node.operand(0)) <= 4) return 0;
  const int64_t size = rows(node.operand(0));
  return size * size * std::min(size, rows(node.result()) * columns(node.result()) / size);
}

Values expand(Builder& builder, const Node& node) {
  const Term a(builder, node.operand(0));
  if (node.op == Op::Lu) return lu_of_entries(a);
  if (node.op == Op::Cholesky) return {expand_cholesky(a, node.attrs<CholeskyAttrs>())};
  return {expand_triangular_solve(a, a.with(node.operand(1)), node.attrs<TriangularSolveAttrs>())};
}

}  // namespace

bool is_tiny_matrix(const Type& matrices) {
  return is(matrices.element, kFloat) && std::max(matrices.dims.end()[-2], matrices.dims.back()) <= kSmallMatrix;
}

GraphPtr expand_matrices(const GraphPtr& graph, Matrices matrices) {
  // Code on entries grows as the cube of the rows, and saves a few hundred nanoseconds on a call of a routine. That is
  // worth compiling for a few inverses of 8 by 8, or for a dozen if a loop runs them.
  constexpr int64_t kBudget = 5000, kLoopsAllowance = 4;
  int64_t code = 0;
  bool has_loop = false;
  for_each_node(*graph, [&](const Node& node) {
    code += avoidable_code(node);
    has_loop |= node.op == Op::While;
  });
  const bool is_over_budget = matrices != Matrices::Expanded && code > kBudget * (has_loop ? kLoopsAllowance : 1);
  const auto is_expanded = [&](const Node& node) {
    const bool has_loops = node.op == Op::Cholesky || node.op == Op::TriangularSolve;
    return (has_loops && matrices == Matrices::Expanded) ||
           (suits_entries(node) && !(is_over_budget && avoidable_code(node) > 0));
  };
  return expand_where(graph, is_expanded, &expand);
}

}  // namespace rabbet::passes
