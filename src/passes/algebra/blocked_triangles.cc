// Blocked triangular solves and Cholesky factorisation. Each recurses on its diagonal blocks, until they are small
// enough to unroll (tiny.h).

#include "base/arithmetic.h"
#include "ir/counted_loop.h"
#include "passes/algebra/blocks.h"
#include "passes/algebra/tiny.h"
#include "passes/expand/entries.h"

namespace rabbet::passes {
namespace {

// Two levels of blocks make the products wide enough to be quick, with two loops' worth of code.
int64_t block_size(int64_t n) { return n > 2 * kLargeBlock ? kLargeBlock : kSmallMatrix; }

Term reversed(Term x, Dims axes) { return x.with(x.builder().reverse(x, std::move(axes))); }

// Extends a square matrix to `n` rows with the identity.
Term identity_padded(Term a, int64_t n) {
  if (n == rows(a)) return a;
  const Term padded = zero_padded(a, n, n);
  const Term row = positions(padded, row_axis(a));
  const Term on_diagonal = row.is(Comparison::Eq, positions(padded, column_axis(a)));
  return (on_diagonal & row.is(Comparison::Ge, static_cast<double>(rows(a)))).select(padded.filled(1), padded);
}

}  // namespace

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

Term cholesky_by_blocks(Term a) {
  if (rows(a) <= kSmallMatrix) return cholesky_of_entries(a);
  const int64_t size = block_size(rows(a));
  const int64_t n = round_up(rows(a), size);
  const auto step = [&](Builder& body, Value counter, const Values& state) -> Values {
    const Term factor(body, state[0]), matrix(body, state[1]);
    const Term start = Term(body, counter) * static_cast<double>(size);
    const Term zero = start.filled(0);
    const Term panel =
        block(matrix, zero, start, n, size) - matrix_product(factor, adjoint(block(factor, start, zero, size, n)));
    const Term diagonal = cholesky_by_blocks(block(panel, start, zero, size, size));
    const Term below =
        masked(adjoint(solve_left(diagonal, adjoint(panel), true, false)), row_axis(a), Comparison::Ge, start);
    return {with_block(factor, zero, start, with_block(below, start, zero, diagonal)), matrix};
  };
  const Term matrix = identity_padded(a, n);
  return top_left(a.with(counted_loop(a.builder(), n / size, {matrix.filled(0), matrix}, step)[0]), rows(a), rows(a));
}

}  // namespace rabbet::passes
