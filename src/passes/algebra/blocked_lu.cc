// LU with partial pivoting, as LAPACK's getrf does it. Each panel of columns is factored one column at a time. Its row
// swaps are then made in the whole matrix, the rows beside it are solved for, and one product updates the rest.

#include "base/arithmetic.h"
#include "ir/counted_loop.h"
#include "passes/algebra/blocks.h"

namespace rabbet::passes {
namespace {

using enum Comparison;

// The rows of each matrix, in the order that the column `order` gives.
Term permuted(Term x, Term order) {
  const Dims batch = all_axes(row_axis(x));
  const GatherAttrs attrs = {{.window = {column_axis(x)},
                              .collapsed = {row_axis(x)},
                              .operand_batching = batch,
                              .indices_batching = batch,
                              .indexed = {row_axis(x)},
                              .index_vector = column_axis(x)},
                             concatenated(Dims(column_axis(x), 1), Dims{columns(x)})};
  return x.with(x.builder().add({.op = Op::Gather, .operands = {x, order}, .attributes = attrs}).result());
}

// The first row from `diagonal` on that has the largest magnitude. A NaN loses to any number.
Term pivot_of(Term column, Term diagonal) {
  Term size = pivot_size(column);
  size = size.is(Eq, size).select(size, size.filled(-1));
  size = where(size, row_axis(size), Ge, diagonal).select(size, size.filled(-2));
  const Term row = positions(size, row_axis(size));
  const Term is_largest = size.is(Eq, stretched(down_columns(Op::Maximum, size), size));
  return down_columns(Op::Minimum, is_largest.select(row, row.filled(static_cast<double>(rows(row)))));
}

Term row_numbers(Term x) { return x.with(x.builder().iota({ElementType::S32, resized(x, rows(x), 1)}, row_axis(x))); }

// Eliminates `count` columns of `panel`, whose diagonal begins at row `start`. Returns the factored panel, the column
// of all pivots so far, and the original row number of each row of the panel.
Values factor_panel(Term panel, Term pivots, Term start, int64_t count) {
  const auto step = [&](Builder& body, Value counter, const Values& state) -> Values {
    const Term j(body, counter), zero = j.filled(0), diagonal = j + j.with(state[3]),
                                 numbers = row_numbers(j.with(state[0]));
    const auto column_of = [&](Term x) { return block(x, zero, j, rows(x), 1); };
    const Term pivot = pivot_of(column_of(j.with(state[0])), diagonal), everywhere = stretched(pivot, numbers);
    const Term swap =
        where(numbers, row_axis(numbers), Eq, diagonal)
            .select(everywhere, numbers.is(Eq, everywhere).select(diagonal.broadcast(numbers.dims()), numbers));
    const Term a = permuted(j.with(state[0]), swap), head = block(a, diagonal, j, 1, 1), column = column_of(a);
    // A column of zeros stays as it is.
    const Term factors = stretched(column / stretched(head.is(Eq, 0).select(head.filled(1), head), column), a);
    const Term updated = a - factors * stretched(block(a, diagonal, zero, 1, columns(a)), a);
    const Term below =
        where(a, column_axis(a), Gt, j).select(updated, where(a, column_axis(a), Eq, j).select(factors, a));
    return {where(a, row_axis(a), Gt, diagonal).select(below, a), with_block(j.with(state[1]), diagonal, zero, pivot),
            permuted(j.with(state[2]), swap), state[3]};
  };
  return counted_loop(panel.builder(), count, {panel, pivots, row_numbers(panel), start}, step);
}

// Returns what factor_panel does, for a whole matrix whose diagonal is `panels` blocks long.
Values factor_by_panels(Term matrix, int64_t panels) {
  const auto step = [&](Builder& body, Value counter, const Values& state) -> Values {
    const Term start = Term(body, counter) * kLargeBlock, end = start + kLargeBlock, zero = start.filled(0);
    const Values factored = factor_panel(block(start.with(state[0]), zero, start, rows(matrix), kLargeBlock),
                                         start.with(state[1]), start, kLargeBlock);
    const Term panel = start.with(factored[0]), order = start.with(factored[2]);
    const Term a = permuted(start.with(state[0]), order), beside = block(a, start, zero, kLargeBlock, columns(a));
    const Term solved =
        solve_left(block(panel, start, zero, kLargeBlock, kLargeBlock), beside, /*lower=*/true, /*unit_diagonal=*/true);
    const Term is_trailing = where(a, row_axis(a), Ge, end) & where(a, column_axis(a), Ge, end);
    const Term updated = with_block(is_trailing.select(a - matrix_product(panel, solved), a), start, zero,
                                    where(beside, column_axis(a), Ge, end).select(solved, beside));
    return {with_block(updated, zero, start, panel), factored[1], permuted(start.with(state[2]), order)};
  };
  return counted_loop(matrix.builder(), panels, {matrix, row_numbers(matrix), row_numbers(matrix)}, step);
}

}  // namespace

// The last panel is padded with zeros, which are never chosen as pivots for the matrix's own columns.
Values lu_by_blocks(Term a) {
  const int64_t count = std::min(rows(a), columns(a)), padded = round_up(count, kLargeBlock);
  const Values state =
      count <= kLargeBlock
          ? factor_panel(a, row_numbers(a), a.with(a.builder().splat(Type{ElementType::S32, {}}, 0)), count)
          : factor_by_panels(zero_padded(a, padded, padded), padded / kLargeBlock);
  const auto as_vectors = [&](Value column, int64_t length) {
    return top_left(a.with(column), length, 1).reshaped(concatenated(batch_of(a), Dims{length}));
  };
  const Term factors = top_left(a.with(state[0]), rows(a), columns(a)), row = positions(factors, row_axis(a));
  const Term is_zero_pivot = row.is(Eq, positions(factors, column_axis(a))) & factors.is(Eq, 0);
  return {factors, as_vectors(state[1], count), as_vectors(state[2], rows(a)), first_zero_pivot(is_zero_pivot)};
}

}  // namespace rabbet::passes
