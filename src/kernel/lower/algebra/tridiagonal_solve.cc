// Gaussian elimination with partial pivoting. Step i chooses between the row that it carries and row i + 1. The chosen
// one becomes a row of U, which has two diagonals above its own, and the other, less a multiple of it, is carried on.

#include <utility>

#include "base/arithmetic.h"
#include "kernel/lower/algebra/algorithm.h"
#include "kernel/lower/algebra/copy.h"
#include "kernel/lower/algebra/tile.h"

namespace rabbet::kernel::algebra {
namespace {

// Each column is a chain of dependent operations, so this many chunks go at once.
constexpr int64_t kChunks = 4;

class TridiagonalSolve final : public Algorithm {
 public:
  explicit TridiagonalSolve(Group& group)
      : group_(group),
        n_(group.parameters.rows),
        columns_(group.parameters.columns),
        below_(view(0, 1, n_)),
        diagonal_(view(1, 1, n_)),
        above_(view(2, 1, n_)),
        b_(view(3, n_, columns_)),
        x_(group.format.has_lanes() ? b_ : group.operand(4, n_, columns_)),
        swaps_(group.take_array(group.format.index_kind(), n_)),
        multipliers_(group.take_rows(1, n_)),
        upper_(group.take_rows(2, n_)),
        pivots_(Divisors::take(group, n_, /*has_scales=*/true)) {}

  void emit() override {
    const bool has_lanes = group_.format.has_lanes();
    int64_t buffer = 0;
    for (const Matrix& matrix : {below_, diagonal_, above_, b_}) {
      if (has_lanes) copy(group_, matrix, group_.operand(buffer++, matrix.rows, matrix.columns));
    }
    const Val info = factor(), fails = ne(info, 0);
    group_.for_each_piece(group_.range(0, columns_), kChunks * group_.format.width,
                          [&](Val j, int64_t count) { solve(j, count); });
    group_.when_any(fails, {}, [&] {
      group_.loop(0, n_ * columns_, [&](Val k) { x_.set(0, k, select(fails, group_.not_a_number(), x_.entry(0, k))); });
    });
    if (has_lanes) copy(group_, group_.operand(4, n_, columns_), x_);
    group_.write_info(5, info);
  }

 private:
  // With lanes an operand is copied to scratch, and a lone system is read in place.
  Matrix view(int64_t buffer, int64_t rows, int64_t columns) {
    return group_.format.has_lanes() ? group_.take_rows(rows, columns) : group_.operand(buffer, rows, columns);
  }

  Val factor() {
    const Number zero = group_.entry(0);
    Val info = group_.index_in_lanes(0);
    Number carried = diagonal_.entry(0, 0), carried_next = n_ > 1 ? above_.entry(0, 0) : zero;
    group_.loop(0, n_, {info, carried, carried_next}, [&](Val i) {
      const auto of_next_row = [&](const Matrix& entries, int64_t reach) {
        return select(i < n_ - reach, entries.entry(0, min(i + 1, n_ - 1)), zero);
      };
      const Number first = of_next_row(below_, 1), second = of_next_row(diagonal_, 1), third = of_next_row(above_, 2);
      const Val swaps = magnitude(carried) < magnitude(first);
      const Number pivot = select(swaps, first, carried), other = select(swaps, carried, first);
      info = select(eq(magnitude(pivot), 0) & eq(info, 0), group_.index_in_lanes(i + 1), info);
      const Divisor divisor = Divisor::of(pivot);
      const Number multiplier = pivot.im ? divisor.divide(other) : other.re / pivot.re;
      const Number next = select(swaps, second, carried_next);
      carried = minus_product(select(swaps, carried_next, second), multiplier, next);
      carried_next = select(swaps, -times(multiplier, third), third);
      swaps_.set(i, group_.builder().resize(swaps, swaps_.kind.scalar, true));
      multipliers_.set(0, i, multiplier);
      pivots_.set(i, divisor);
      upper_.set(0, i, next);
      upper_.set(1, i, select(swaps, third, zero));
    });
    return info;
  }

  // Solves for `count` columns from `j`.
  void solve(Val j, int64_t count) {
    const int64_t width = group_.format.width, chunks = ceil_divide(count, width);
    const auto read = [&](const Matrix& matrix, Int i, int64_t c) {
      return matrix.chunk(i, j + c * width, std::min(width, count - c * width));
    };
    Numbers near;
    for (int64_t c = 0; c < chunks; ++c) near.push_back(read(b_, 0, c));
    group_.loop(0, n_ - 1, {near}, [&](Val i) {
      const Val swaps = swaps_[i] < 0;
      const Number multiplier = multipliers_.entry(0, i);
      for (int64_t c = 0; c < chunks; ++c) {
        const Number next = read(b_, i + 1, c), chosen = select(swaps, next, near[c]);
        near[c] = minus_product(select(swaps, near[c], next), multiplier, chosen);
        x_.set(i, j + c * width, chosen);
      }
    });
    for (int64_t c = 0; c < chunks; ++c) {
      x_.set(n_ - 1, j + c * width, near[c]);
      const Val zero = group_.builder().splat(like(near[c].re, 0), near[c].re.lanes());
      near[c] = {zero, near[c].im ? zero : Val(), near[c].is_interleaved};
    }
    Numbers far = near;
    group_.loop(0, n_, {near, far}, [&](Val turn) {
      const Val i = n_ - 1 - turn;
      const Number next = upper_.entry(0, i), after_next = upper_.entry(1, i);
      const Divisor pivot = pivots_[i];
      for (int64_t c = 0; c < chunks; ++c) {
        const Number rest = minus_product(read(x_, i, c), after_next, far[c]);
        far[c] = std::exchange(near[c], pivot.divide(minus_product(rest, next, near[c])));
        x_.set(i, j + c * width, near[c]);
      }
    });
  }

  Group& group_;
  int64_t n_, columns_;
  Matrix below_, diagonal_, above_, b_, x_;
  // For each step: -1 if it swaps, its multiplier, the two entries of U beside the pivot, and the pivot.
  Array swaps_;
  Matrix multipliers_, upper_;
  Divisors pivots_;
};

}  // namespace

std::unique_ptr<Algorithm> tridiagonal_solve(Group& group) { return std::make_unique<TridiagonalSolve>(group); }

}  // namespace rabbet::kernel::algebra
