#pragma once

#include "support/algebra/group.h"

// Gaussian elimination with partial pivoting. Step i chooses between the row that it carries and row i + 1. The chosen
// one becomes a row of U, which has two diagonals above its own, and the other, less a multiple of it, is carried on.

namespace rabbet::support::RABBET_LEVEL::algebra {

template <typename N>
class TridiagonalSolve {
  using Real = typename N::Real;
  using Entry = typename N::Entry;
  using Chunk = typename N::Chunk;

 public:
  static void run(Group<N>& group) {
    const int64_t n = group.parameters.rows, columns = group.parameters.columns;
    TridiagonalSolve work(n, group.template take<Step>(n));
    const Entry* const below = view(group, 0, 1, n).data;
    const Entry* const diagonal = view(group, 1, 1, n).data;
    const typename N::Index info = work.factor(below, diagonal, view(group, 2, 1, n).data);

    const auto result = group.array(4, n, columns);
    const Rows<N> b = view(group, 3, n, columns);
    Rows<N> x = b;
    if constexpr (!kHasLanes<N>) x.data = result.data;
    // Each column is a chain of dependent operations, so several go at once.
    constexpr int kChunks = 4;
    int64_t j = 0;
    for (; j + kChunks * N::kWidth <= columns; j += kChunks * N::kWidth) work.template solve<Chunk, kChunks>(b, x, j);
    for (; j + N::kWidth <= columns; j += N::kWidth) work.template solve<Chunk, 1>(b, x, j);
    for (; j < columns; ++j) work.template solve<Entry, 1>(b, x, j);

    for (int64_t k = 0; any(info != 0) && k < n * columns; ++k)
      x.data[k] = select(info != 0, not_a_number<Entry>(), x.data[k]);
    if constexpr (kHasLanes<N>) copy<Copy::Out>(x, result);
    group.write_info(5, info);
  }

 private:
  struct Step {
    MaskOf<Real> swaps;
    Entry multiplier;
    Divisor<Entry> pivot;
    Entry next, after_next;
  };

  TridiagonalSolve(int64_t n, Step* steps) : n_(n), steps_(steps) {}

  // The matrix of `buffer`. With lanes it is copied to scratch, and a lone system is read in place.
  static Rows<N> view(Group<N>& group, int64_t buffer, int64_t rows, int64_t columns) {
    const auto array = group.array(buffer, rows, columns);
    if constexpr (kHasLanes<N>) {
      const Rows<N> matrix = group.take_rows(rows, columns);
      copy<Copy::In>(matrix, array);
      return matrix;
    } else {
      return {array.data, columns};
    }
  }

  typename N::Index factor(const Entry* below, const Entry* diagonal, const Entry* above) const {
    typename N::Index info = {};
    Entry carried = diagonal[0], carried_next = n_ > 1 ? above[0] : Entry{};
    for (int64_t i = 0; i < n_; ++i) {
      const auto of_next_row = [&](const Entry* entries, int64_t reach) {
        return i + reach < n_ ? entries[i + 1] : Entry{};
      };
      const Entry first = of_next_row(below, 1), second = of_next_row(diagonal, 1), third = of_next_row(above, 2);
      const MaskOf<Real> swaps = magnitude(carried) < magnitude(first);
      const Entry pivot = select(swaps, first, carried), other = select(swaps, carried, first);
      info = select(magnitude(pivot) == 0 && info == 0, index_of<N>(i + 1), info);
      Step step = {
          swaps, {}, Divisor<Entry>::of(pivot), select(swaps, second, carried_next), select(swaps, third, Entry{})};
      if constexpr (N::kIsComplex) {
        step.multiplier = step.pivot.divide(other);
      } else {
        step.multiplier = other / pivot;
      }
      carried = minus_product(select(swaps, carried_next, second), step.multiplier, step.next);
      carried_next = select(swaps, -times(step.multiplier, third), third);
      steps_[i] = step;
    }
    return info;
  }

  // Solves for `Count` chunks or entries of each row, from column `j`.
  template <typename Piece, int Count>
  void solve(const Rows<N> b, const Rows<N> x, int64_t j) const {
    const int64_t n = n_;
    const Step* const steps = steps_;
    Piece near[Count], far[Count] = {};
    RABBET_UNROLL
    for (int c = 0; c < Count; ++c) near[c] = read<Piece>(b.at(0, j + c * N::kWidth));
    for (int64_t i = 0; i + 1 < n; ++i) {
      RABBET_UNROLL
      for (int c = 0; c < Count; ++c) {
        const auto next = read<Piece>(b.at(i + 1, j + c * N::kWidth)), chosen = select(steps[i].swaps, next, near[c]);
        near[c] = minus_product(select(steps[i].swaps, near[c], next), steps[i].multiplier, chosen);
        store(x.at(i, j + c * N::kWidth), chosen);
      }
    }
    RABBET_UNROLL
    for (int c = 0; c < Count; ++c) store(x.at(n - 1, j + c * N::kWidth), exchange(near[c], Piece{}));
    for (int64_t i = n - 1; i >= 0; --i) {
      RABBET_UNROLL
      for (int c = 0; c < Count; ++c) {
        Entry* const at = x.at(i, j + c * N::kWidth);
        const Piece rest = minus_product(read<Piece>(at), steps[i].after_next, far[c]);
        far[c] = exchange(near[c], steps[i].pivot.divide(minus_product(rest, steps[i].next, near[c])));
        store(at, near[c]);
      }
    }
  }

  int64_t n_;
  Step* steps_;
};

template <typename N>
inline constexpr Routine tridiagonal_solve = routine<N, TridiagonalSolve<N>::run>;

}  // namespace rabbet::support::RABBET_LEVEL::algebra
