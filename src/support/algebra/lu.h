#pragma once

#include "support/algebra/tile.h"

// LU with partial pivoting. A finished range of columns is applied to later ones in three steps: swap their rows, solve
// for the range's rows of U, and subtract the product from the rows beneath. That is done at two levels: right-looking
// from block to block, and left-looking from panel to panel within a block.

namespace rabbet::support::RABBET_LEVEL::algebra {

template <typename N>
class Lu {
  using Real = typename N::Real;
  using Index = typename N::Index;
  using Entry = typename N::Entry;
  using Chunk = typename N::Chunk;

 public:
  static void run(Group<N>& group) {
    const int64_t m = group.parameters.rows, n = group.parameters.columns;
    const auto a = group.array(0, m, n), factors = group.array(1, m, n);
    Lu work(group, a);
    const int64_t block = kHasLanes<N> ? n : kBlock;
    group.workers.split({0, n}, block, [&](int64_t, Range columns) { copy<Copy::In>(work.a_, a, {0, m}, columns); });
    if constexpr (kHasLanes<N>) {
      work.factor_block({0, n});
    } else {
      factor_in_blocks(
          group.workers, work.diagonal_, n, block, kColumnsPerJob, [&](Range columns) { work.factor_block(columns); },
          [&](Range done, Range columns) {
            work.swap(done, columns);
            work.apply(done, columns, Sum::Subtotal);
          });
    }
    if (group.workers.is_cancelled()) return;
    group.workers.split({0, n}, block, [&](int64_t, Range columns) {
      work.swap({columns.end, work.diagonal_}, columns);
      copy<Copy::Out>(work.a_, factors, {0, m}, columns);
    });
    work.write_pivots(group);
  }

 private:
  Lu(Group<N>& group, const Array<typename N::Stored>& a)
      : rows_(a.rows),
        diagonal_(min(a.rows, a.columns)),
        a_(group.take_panels(a)),
        pivots_(group.template take<Index>(diagonal_)) {}

  void swap(Range done, Range columns) const {
    const Panels<N> a = a_;
    for (int64_t j = columns.begin; j < columns.end; j += kTileColumns<N>) {
      const Range panel = {0, min<int64_t>(columns.end - j, kTileColumns<N>)};
      for (int64_t k = done.begin; k < done.end; ++k) swap_rows(a.from(0, j), k, pivots_[k], panel);
    }
  }

  void apply(Range done, Range columns, Sum sum) const {
    const Coefficients<N, false> lower = {a_};
    solve_tiles<false>(lower, nullptr, a_, done, columns);
    update_tiles(lower, a_, {done.end, rows_}, done, columns, sum);
  }

  [[gnu::noinline]] void factor_block(Range block) {
    for (int64_t first = block.begin; first < block.end; first += kTileColumns<N>) {
      const Range panel = block.piece(first, kTileColumns<N>);
      if (first > block.begin) apply({block.begin, min(first, diagonal_)}, panel, Sum::InOrder);
      for (int64_t j = first; j < min(panel.end, diagonal_); ++j) {
        pivots_[j] = find_pivot(j);
        swap_rows(a_, j, pivots_[j], block);
        const int64_t chunks = (panel.end + N::kWidth - 1) / N::kWidth - j / N::kWidth;
        with_constant<N::kTileChunks>(chunks, [&]<int Chunks>() { eliminate<Chunks>(j); });
      }
    }
  }

  // The first row, from the diagonal down, whose entry in column `j` has the largest magnitude.
  RABBET_INLINE Index find_pivot(int64_t j) const {
    const Entry* entry = a_.at(j, j);
    Real largest = magnitude(*entry);
    Index row = index_of<N>(j), pivot = row;
    for (int64_t i = j + 1; i < rows_; ++i) {
      entry += a_.row_step();
      row += 1;
      const Real size = magnitude(*entry);
      pivot = select(size > largest, row, pivot);
      largest = max(largest, size);
    }
    return pivot;
  }

  // Turns column j into multipliers, and updates the rest of its panel. A column of zeros stays as it is.
  template <int Chunks>
  RABBET_INLINE void eliminate(int64_t j) {
    const int64_t down = a_.row_step(), across = N::kWidth * a_.column_step(), place = j % N::kWidth;
    Entry* row = a_.at(j, j - place);
    const auto is_zero = magnitude(row[place]) == 0;
    info_ = select(is_zero && info_ == 0, index_of<N>(j + 1), info_);
    const auto divisor = Divisor<Entry>::of(select(is_zero, from_real<Entry>(all<Real>(1)), row[place]));
    Chunk top[Chunks];
    RABBET_UNROLL
    for (int c = 0; c < Chunks; ++c) top[c] = read<Chunk>(row + c * across);
    for (int64_t left = rows_ - j - 1; left > 0; --left) {
      row += down;
      const Entry multiplier = divisor.divide(row[place]);
      store(row, first_chunk(read<Chunk>(row), place, multiplier, top[0]));
      RABBET_UNROLL
      for (int c = 1; c < Chunks; ++c) {
        store(row + c * across, minus_product(read<Chunk>(row + c * across), multiplier, top[c]));
      }
    }
  }

  // Entries before `place` are earlier multipliers, and those after it are updated.
  RABBET_INLINE static Chunk first_chunk(Chunk old, int64_t place, Entry multiplier, Chunk top) {
    if constexpr (kHasLanes<N>) {
      return multiplier;
    } else {
      using V = Vector<Real>;
      const V updated = __builtin_bit_cast(V, minus_product(old, multiplier, top));
      V multipliers = all<V>(real_part(multiplier));
      if constexpr (N::kIsComplex) multipliers = shuffle<blend, 1>(multipliers, all<V>(multiplier.im));
      const V lanes = lane_numbers<Real>() - static_cast<Real>(place * N::kParts);
      return Chunk{select(lanes < 0, __builtin_bit_cast(V, old), select(lanes < N::kParts, multipliers, updated))};
    }
  }

  void write_pivots(const Group<N>& group) const {
    for (int64_t lane = 0; lane < group.count; ++lane) {
      int32_t* const pivots = group.template array<int32_t>(2, 1, diagonal_).data + lane * diagonal_;
      int32_t* const sources = group.template array<int32_t>(3, 1, rows_).data + lane * rows_;
      for (int32_t i = 0; i < rows_; ++i) sources[i] = i;
      for (int64_t k = 0; k < diagonal_; ++k) {
        pivots[k] = static_cast<int32_t>(lane_of(pivots_[k], lane));
        std::swap(sources[k], sources[pivots[k]]);
      }
    }
    group.write_info(4, info_);
  }

  int64_t rows_, diagonal_;
  Panels<N> a_;
  Index* pivots_;
  Index info_ = {};
};

template <typename N>
inline constexpr Routine lu = routine<N, Lu<N>::run>;

}  // namespace rabbet::support::RABBET_LEVEL::algebra
