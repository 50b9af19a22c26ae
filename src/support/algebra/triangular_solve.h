#pragma once

#include "support/algebra/tile.h"

// Columns of b are independent, so each thread takes a few at a time, and solves them from end to end in scratch of its
// own. A lone column would leave most of a register tile idle, and is solved in place by `solve_vector`.

namespace rabbet::support::RABBET_LEVEL::algebra {

// Solves for `Count` unknowns from `first`. It reads each entry of `a` once, along whichever axis is contiguous.
template <typename N, bool Backward, int Count>
RABBET_INLINE void solve_unknowns(const Array<typename N::Entry>& a, typename N::Entry* x, int64_t first, bool unit) {
  using Entry = typename N::Entry;
  using Chunk = typename N::Chunk;
  const Range before = {0, first}, after = {first + Count, a.rows};
  const auto for_each_piece = [](Range range, const auto& visit) {
    int64_t k = range.begin;
    for (; k + N::kWidth <= range.end; k += N::kWidth) visit(Chunk{}, k);
    for (; k < range.end; ++k) visit(Entry{}, k);
  };
  const Entry* const lines = a.data + first * a.rows;
  const int64_t step = a.rows;
  Entry unknowns[Count];
  RABBET_UNROLL
  for (int r = 0; r < Count; ++r) unknowns[r] = x[first + r];
  if (a.across == 1) {
    Chunk sums[Count] = {};
    for_each_piece(Backward ? after : before, [&]<typename Piece>(Piece, int64_t k) {
      RABBET_UNROLL
      for (int r = 0; r < Count; ++r) {
        const auto coefficients = read<Piece>(lines + r * step + k), known = read<Piece>(x + k);
        if constexpr (std::is_same_v<Piece, Chunk>) {
          sums[r] = minus_product(sums[r], known, coefficients);
        } else {
          unknowns[r] = minus_product(unknowns[r], known, coefficients);
        }
      }
    });
    RABBET_UNROLL
    for (int r = 0; r < Count; ++r) unknowns[r] = unknowns[r] + total<N>(sums[r]);
  }
  RABBET_UNROLL
  for (int turn = 0; turn < Count; ++turn) {
    const int r = Backward ? Count - 1 - turn : turn;
    if (!unit) unknowns[r] = Divisor<Entry>::of(*a.at(first + r, first + r)).divide(unknowns[r]);
    x[first + r] = unknowns[r];
    RABBET_UNROLL
    for (int later = turn + 1; later < Count; ++later) {
      const int q = Backward ? Count - 1 - later : later;
      unknowns[q] = minus_product(unknowns[q], *a.at(first + q, first + r), unknowns[r]);
    }
  }
  if (a.across == 1) return;
  for_each_piece(Backward ? before : after, [&]<typename Piece>(Piece, int64_t k) {
    Piece sum = {};
    RABBET_UNROLL
    for (int r = 0; r < Count; ++r) sum = minus_product(sum, unknowns[r], read<Piece>(lines + r * step + k));
    store(x + k, read<Piece>(x + k) + sum);
  });
}

// Solves four unknowns at a time. Those left over are solved singly, at the end where their sums are shortest.
template <typename N, bool Backward>
void solve_vector(const Array<typename N::Entry> a, typename N::Entry* x, bool unit) {
  constexpr int kCount = 4;
  const int64_t n = a.rows, singles = n % kCount;
  const bool starts_singly = a.across == 1;
  for (int64_t done = 0; done < n;) {
    if (starts_singly ? done < singles : done >= n - singles) {
      solve_unknowns<N, Backward, 1>(a, x, Backward ? n - done - 1 : done, unit);
      done += 1;
    } else {
      solve_unknowns<N, Backward, kCount>(a, x, Backward ? n - done - kCount : done, unit);
      done += kCount;
    }
  }
}

template <typename N>
void solve_one_column(Group<N>& group, const Array<typename N::Entry>& a) {
  const AlgebraParameters& p = group.parameters;
  const typename N::Entry* const b = group.array(1, p.rows, 1).data;
  typename N::Entry* const x = group.array(2, p.rows, 1).data;
  // To conjugate `a` is to conjugate both b and x.
  const bool conjugates = N::kIsComplex && p.conjugates_a != 0;
  if (x != b) std::memcpy(x, b, p.rows * sizeof(*x));
  for (int64_t i = 0; conjugates && i < p.rows; ++i) x[i] = conjugate(x[i]);
  (p.lower != 0 ? solve_vector<N, false> : solve_vector<N, true>)(a, x, p.unit_diagonal != 0);
  for (int64_t i = 0; conjugates && i < p.rows; ++i) x[i] = conjugate(x[i]);
}

template <typename N, bool Backward>
void solve_in_blocks(Coefficients<N, true> a, const Divisor<typename N::Entry>* divisors, Panels<N> x, int64_t n,
                     Range columns) {
  if constexpr (kHasLanes<N>) {
    solve_tiles<Backward>(a, divisors, x, {0, n}, columns);
  } else {
    const int64_t blocks = (n + kBlock - 1) / kBlock;
    for (int64_t step = 0; step < blocks; ++step) {
      const Range block = Range{0, n}.piece((Backward ? blocks - 1 - step : step) * kBlock, kBlock);
      solve_tiles<Backward>(a, divisors, x, block, columns);
      if (step + 1 == blocks) break;
      update_tiles(a, x, Backward ? Range{0, block.begin} : Range{block.end, n}, block, columns, Sum::Subtotal);
    }
  }
}

template <typename N>
void solve_triangular(Group<N>& group) {
  using Entry = typename N::Entry;
  const AlgebraParameters& p = group.parameters;
  const int64_t n = p.rows;
  const auto a = group.array(0, n, n, p.transposes_a);
  if constexpr (!kHasLanes<N>) {
    if (solves_in_place(p, kHasLanes<N>, Limits<typename N::Real>::kIsF32)) return solve_one_column(group, a);
  }
  const Coefficients<N, true> coefficients = {group.take_panels(a.transposed())};
  Divisor<Entry>* const divisors = p.unit_diagonal != 0 ? nullptr : group.template take<Divisor<Entry>>(n);
  group.workers.split({0, n}, kHasLanes<N> ? n : kColumnsPerJob, [&](int64_t, Range rows) {
    const Range depth = p.lower != 0 ? Range{0, rows.end} : Range{rows.begin, n};
    copy<Copy::In>(coefficients.panels, a.transposed(), depth, rows);
    if (p.conjugates_a == 0)
      conjugate_all(coefficients.panels.from(depth.begin, rows.begin), depth.size(), rows.size());
    for (int64_t i = rows.begin; divisors != nullptr && i < rows.end; ++i) {
      divisors[i] = Divisor<Entry>::of(coefficients.value(coefficients.at(i, i)));
    }
  });

  // Each thread should get several jobs.
  const int64_t tiles = p.columns / (4 * group.workers.size() * kTileColumns<N>);
  const int64_t width =
      group.workers.size() == 1 ? kColumnsPerJob : min(max<int64_t>(tiles, 1) * kTileColumns<N>, kColumnsPerJob);
  const auto b = group.array(1, n, p.columns, p.transposes_b), x = group.array(2, n, p.columns, p.transposes_x);
  const auto widest = b.part({0, n}, Range{0, p.columns}.piece(0, width));
  const Panels<N> first = group.take_panels(widest);
  const int64_t distance = group.template take<Entry>(0) - first.data;
  group.workers.split({0, p.columns}, width, [&](int64_t member, Range columns) {
    Panels<N> own = first;
    own.data += member * distance;
    copy<Copy::In>(own, b.part({0, n}, columns));
    (p.lower != 0 ? solve_in_blocks<N, false> : solve_in_blocks<N, true>)(coefficients, divisors, own, n,
                                                                          {0, columns.size()});
    copy<Copy::Out>(own, x.part({0, n}, columns));
  });
}

template <typename N>
inline constexpr Routine triangular_solve = routine<N, solve_triangular<N>>;

}  // namespace rabbet::support::RABBET_LEVEL::algebra
