// Tridiagonal solves, as LAPACK's gtsv does them: Gaussian elimination with partial pivoting, one row in each trip of a
// loop, and then back substitution in a second loop. Each right-hand side of each system is a lane with its own copy of
// the diagonals, so both loops are elementwise across the lanes.

#include <array>
#include <limits>
#include <utility>

#include "ir/counted_loop.h"
#include "passes/algebra/blocks.h"

namespace rabbet::passes {
namespace {

using enum Comparison;

// A row of the system has three entries, from the column that is being eliminated on, and a right-hand side.
constexpr size_t kRowParts = 4;

Term row_at(Value x, Term row) { return block(row.with(x), row, row.filled(0), 1, columns(x)); }

// Takes the parts of all rows, as matrices with a column for each lane, and gives those of the pivot rows.
Values eliminate(Builder& builder, const Values& parts) {
  const Term first_row(builder, builder.splat(Type{ElementType::S32, {}}, 0));
  const int64_t n = rows(parts[0]);
  // The state is the row that is left over, the pivot rows so far, and the system with a last row of zeros.
  Values state = {row_at(parts[1], first_row), row_at(parts[2], first_row), row_at(parts[0], first_row).filled(0),
                  row_at(parts[3], first_row)};
  state.resize(2 * kRowParts, builder.splat(parts[0].type(), 0));
  for (const Value part : parts) state.push_back(zero_padded(first_row.with(part), n + 1, 0));
  const auto step = [&](Builder& body, Value counter, Values state) {
    const Term i(body, counter);
    std::array<Term, kRowParts> pivot, other;
    const Term swaps = pivot_size(i.with(state[0])).is(Lt, pivot_size(row_at(state[2 * kRowParts], i + 1)));
    for (size_t j = 0; j < kRowParts; ++j) {
      const Term current = i.with(state[j]), next = row_at(state[2 * kRowParts + j], i + 1);
      pivot[j] = swaps.select(next, current);
      other[j] = swaps.select(current, next);
      state[kRowParts + j] = with_block(i.with(state[kRowParts + j]), i, i.filled(0), pivot[j]);
    }
    const Term factor = other[0] / pivot[0];
    state[0] = other[1] - factor * pivot[1];
    state[1] = other[2] - factor * pivot[2];
    state[3] = other[3] - factor * pivot[3];
    return state;
  };
  state = counted_loop(builder, n, state, step);
  return {state.begin() + kRowParts, state.begin() + 2 * kRowParts};
}

Term substitute(Builder& builder, Values pivots) {
  const Term zeros = Term(builder, pivots[0]).filled(0), zero_row = top_left(zeros, 1, columns(zeros));
  // The state is the pivot rows, the solution, and its last two rows.
  const auto step = [&](Builder& body, Value counter, Values state) {
    const Term i = static_cast<double>(rows(zeros) - 1) - Term(body, counter);
    const Term x =
        (row_at(state[3], i) - row_at(state[1], i) * i.with(state[5]) - row_at(state[2], i) * i.with(state[6])) /
        row_at(state[0], i);
    state[4] = with_block(i.with(state[4]), i, i.filled(0), x);
    state[6] = std::exchange(state[5], x);
    return state;
  };
  pivots.insert(pivots.end(), {zeros, zero_row, zero_row});
  return zeros.with(counted_loop(builder, rows(zeros), pivots, step)[4]);
}

}  // namespace

Values solve_tridiagonal_by_rows(Builder& builder, const Node& node) {
  const Term b(builder, node.operand(3));
  const int64_t n = rows(b);
  const Dims rows_first = concatenated(concatenated(Dims{row_axis(b)}, all_axes(row_axis(b))), Dims{column_axis(b)});
  Values parts;
  for (const Value operand : node.operands) {
    const Term whole = b.with(operand).broadcast(b.dims(), all_axes(operand.type().rank()));
    parts.push_back(builder.reshape(builder.transpose(whole, rows_first), {n, b.type().size() / n}));
  }
  // The last entry of the upper diagonal lies outside the matrix, and may be anything.
  const Term upper = b.with(parts[2]);
  parts[2] = (positions(upper, 0) < static_cast<double>(n - 1)).select(upper, upper.filled(0));

  const auto as_b = [&](Value lanes) {
    return b.with(
        builder.transpose(builder.reshape(lanes, pick(b.dims(), rows_first)), inverse_permutation(rows_first)));
  };
  const Values pivots = eliminate(builder, parts);
  const Term info = first_zero_pivot(top_left(as_b(pivots[0]), n, 1).is(Eq, 0));
  const Term is_solved = info.is(Eq, 0).broadcast(b.dims(), all_axes(row_axis(b)));
  return {is_solved.select(as_b(substitute(builder, pivots)), b.filled(std::numeric_limits<double>::quiet_NaN())),
          info};
}

}  // namespace rabbet::passes
