#pragma once

#include "support/algebra/tile.h"

// Blocked Cholesky factorisation. It finds the upper factor U of A = U* U, whose rows come from substitution along
// chunks (numbers.h). The lower factor of a matrix is the transpose of the upper factor of its transpose.
//
//   for each block of rows:
//     factor its diagonal block
//     parallel for the columns to the right:  solve for the block's rows of U
//     parallel for the same columns:          subtract those rows' product from the triangle beneath

namespace rabbet::support::RABBET_LEVEL::algebra {

template <typename N>
class Cholesky {
  using Real = typename N::Real;
  using Entry = typename N::Entry;
  using Chunk = typename N::Chunk;
  using Stored = typename N::Stored;

 public:
  static void run(Group<N>& group) {
    const AlgebraParameters& p = group.parameters;
    const Array<Stored> a = group.array(0, p.rows, p.rows, p.lower != p.transposes_a);
    const Array<Stored> factor = group.array(1, p.rows, p.rows, p.lower);
    Cholesky work(group, a);
    // A small matrix is copied whole, which is quicker than finding its triangle.
    const int64_t width = kHasLanes<N> ? p.rows : kColumnsPerJob;
    group.workers.split({0, p.rows}, width, [&](int64_t, Range columns) { work.load(a, columns, p.symmetrizes); });
    work.factor(group.workers);
    group.workers.split({0, p.rows}, width, [&](int64_t, Range columns) { work.save(factor, columns, p.keeps_zeros); });
  }

 private:
  Cholesky(Group<N>& group, const Array<Stored>& a)
      : n_(a.rows), u_(group.take_panels(a)), divisors_(group.template take<Divisor<Entry>>(n_)) {}

  void load(const Array<Stored>& a, Range columns, bool symmetrizes) const {
    copy<Copy::In>(u_, a, {0, columns.end}, columns);
    if constexpr (!N::kIsComplex && kHasLanes<N>) {
      const Panels<N> u = u_;
      for (int64_t j = 0; symmetrizes && j < columns.end; ++j) {
        for (int64_t i = 0; i <= j; ++i) *u.at(i, j) = (*u.at(i, j) + *u.at(j, i)) / 2;
      }
    } else if constexpr (!N::kIsComplex) {
      if (symmetrizes) copy<Copy::Mean>(u_, a.transposed(), {0, columns.end}, columns);
    }
  }

  void factor(const Workers& workers) {
    const Range all = {0, n_};
    factor_block(all.piece(0, kHasLanes<N> ? n_ : kBlock));
    if constexpr (!kHasLanes<N>) {
      for (int64_t k = 0; k + kBlock < n_ && !fails_ && !workers.is_cancelled(); k += kBlock) {
        const Range block = {k, k + kBlock}, next = all.piece(block.end, kBlock);
        workers.split({block.end, n_}, kColumnsPerJob,
                      [&](int64_t, Range columns) { solve_tiles<false>(adjoint(), divisors_, u_, block, columns); });
        // Lookahead: the first job updates and factors the next diagonal block. The others start with the longest
        // columns, so that all end together.
        const int64_t jobs = 1 + (n_ - next.end + kColumnsPerJob - 1) / kColumnsPerJob;
        workers.share(jobs, [&](int64_t, int64_t job) {
          update(block, job == 0 ? next : all.piece(next.end + (jobs - 1 - job) * kColumnsPerJob, kColumnsPerJob));
          if (job == 0) factor_block(next);
        });
      }
    }
  }

  Coefficients<N, true> adjoint() const { return {u_}; }

  void update(Range block, Range columns) const {
    update_tiles(adjoint(), u_, {block.end, columns.begin}, block, columns, Sum::Subtotal);
    for (int64_t j = columns.begin; j < columns.end; j += kTileColumns<N>) {
      const Range panel = columns.piece(j, kTileColumns<N>);
      update_tiles(adjoint(), u_, {columns.begin, panel.end}, block, panel, Sum::Subtotal);
    }
  }

  // Left-looking, a panel at a time.
  [[gnu::noinline]] void factor_block(Range block) {
    for_each_panel<N>(block, [&]<int Chunks>(int64_t j) {
      const Range panel = block.piece(j, kTileColumns<N>);
      if (j > block.begin) solve_tiles<false>(adjoint(), divisors_, u_, {block.begin, j}, panel);
      for (int64_t i = j; i < panel.end; i += kTileRows<N>) {
        factor_tile<Chunks>(panel.piece(i, kTileRows<N>), {block.begin, i}, j);
      }
    });
  }

  // The diagonal crosses this tile. What lies to its left is computed too, and never used.
  template <int Chunks>
  RABBET_INLINE void factor_tile(Range rows, Range depth, int64_t j) {
    const Panels<N> u = u_;
    Entry* const top = u.at(0, j);
    Entry* const corner = top + rows.begin * u.row_step();
    Tile<N, Chunks> tile;
    tile.load(u, corner);
    tile.subtract(adjoint(), rows.begin, depth, u, top);
    tile.save(u, corner, rows.size());

    // The square on the diagonal is a chain of roots and divisions, which is shortest on entries in registers.
    constexpr int kRows = kTileRows<N>;
    Entry* const diagonal = corner + (rows.begin - j) * u.column_step();
    const auto at = [&](int r, int c) { return diagonal + r * u.row_step() + c * u.column_step(); };
    Entry square[kRows][kRows];
    Real roots[kRows] = {};
    RABBET_UNROLL
    for (int r = 0; r < kRows; ++r) {
      if (r >= rows.size()) break;
      RABBET_UNROLL
      for (int c = r; c < kRows; ++c) {
        square[r][c] = *at(r, c);
        RABBET_UNROLL
        for (int k = 0; k < r; ++k) square[r][c] = minus_product(square[r][c], conjugate(square[k][r]), square[k][c]);
      }
      const Real pivot = real_part(square[r][r]);
      fails_ = fails_ || !(pivot > 0);
      roots[r] = sqrt(pivot);
      const Real reciprocal = 1 / roots[r];
      divisors_[rows.begin + r] = {all<Real>(1), from_real<Entry>(reciprocal)};
      RABBET_UNROLL
      for (int c = 0; c < Chunks; ++c) tile.chunks[r][c] = tile.chunks[r][c] * reciprocal;
      RABBET_UNROLL
      for (int c = r + 1; c < kRows; ++c) {
        square[r][c] = square[r][c] * reciprocal;
        tile.subtract_from_row(c, conjugate(square[r][c]), tile.chunks[r]);
      }
    }
    tile.save(u, corner, rows.size());
    RABBET_UNROLL
    for (int r = 0; r < kRows; ++r) {
      if (r < rows.size()) *at(r, r) = from_real<Entry>(roots[r]);
    }
  }

  void save(const Array<Stored>& factor, Range columns, bool keeps_zeros) const {
    const Entry failure = not_a_number<Entry>();
    const Entry outside = select(fails_, keeps_zeros ? Entry{} : failure, Entry{});
    if (any(fails_)) {
      for (int64_t j = columns.begin; j < columns.end; ++j) {
        for (int64_t i = 0; i <= j; ++i) *u_.at(i, j) = select(fails_, failure, *u_.at(i, j));
      }
    }
    const int64_t step = u_.row_step();
    for (int64_t j = columns.begin; j < columns.end; ++j) {
      Entry* const column = u_.at(0, j);
      for (int64_t i = j + 1; i < columns.end; ++i) column[i * step] = outside;
    }
    copy<Copy::Out>(u_, factor, {0, columns.end}, columns);
    if constexpr (!kHasLanes<N>) {
      const Array<Stored> rest = factor.part({columns.end, n_}, columns).transposed(factor.across != 1);
      for (int64_t i = 0; i < rest.rows && columns.end < n_; ++i) {
        Entry* const row = rest.at(i, 0);
        if (fails_) {
          for (int64_t j = 0; j < rest.columns; ++j) row[j] = outside;
        } else {
          std::memset(row, 0, rest.columns * sizeof(Entry));
        }
      }
    }
  }

  int64_t n_;
  Panels<N> u_;
  Divisor<Entry>* divisors_;
  MaskOf<Real> fails_ = {};
};

template <typename N>
inline constexpr Routine cholesky = routine<N, Cholesky<N>::run>;

}  // namespace rabbet::support::RABBET_LEVEL::algebra
