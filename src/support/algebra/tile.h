#pragma once

#include "support/algebra/group.h"

// The register tile in which Cholesky, LU and the triangular solve do nearly all their flops. With AVX2 and f64:
//
//   tile[4, 8] = x[i : i + 4, j : j + 8]
//   for each k of the depth:  tile -= a[i : i + 4, k] * x[k, j : j + 8]     // 4 broadcasts, 2 loads, 8 FMAs
//   to solve, substitute with the triangle a[i : i + 4, i : i + 4]          // still in registers
//
// So a solve runs about as fast as a product, and needs no inverted blocks, which would cost it its backward error.

namespace rabbet::support::RABBET_LEVEL::algebra {

// The left operand of a product, which the panels hold either as it is or as its adjoint.
template <typename N, bool IsAdjoint>
struct Coefficients {
  Panels<N> panels;

  const typename N::Entry* at(int64_t i, int64_t k) const { return IsAdjoint ? panels.at(k, i) : panels.at(i, k); }
  int64_t row_step() const { return IsAdjoint ? panels.column_step() : panels.row_step(); }
  int64_t depth_step() const { return IsAdjoint ? panels.row_step() : panels.column_step(); }
  // How many entries can be reached by steps of depth_step before a panel ends.
  int64_t run(Range depth) const { return IsAdjoint || kHasLanes<N> ? depth.size() : kTileColumns<N>; }
  RABBET_INLINE static typename N::Entry value(const typename N::Entry* at) { return IsAdjoint ? conjugate(*at) : *at; }
};

// Rows beyond a matrix's last are read, and never stored.
template <typename N, int Chunks>
struct Tile {
  using Entry = typename N::Entry;
  using Chunk = typename N::Chunk;
  static constexpr int kRows = kTileRows<N>;

  Chunk chunks[kRows][Chunks];

  // Calls `visit(chunk, address)` for the first `rows` of the tile at `corner`.
  template <typename Visit>
  RABBET_INLINE void for_each(Panels<N> x, Entry* corner, int64_t rows, const Visit& visit) {
    RABBET_UNROLL
    for (int r = 0; r < kRows; ++r) {
      if (r >= rows) break;
      RABBET_UNROLL
      for (int c = 0; c < Chunks; ++c) visit(chunks[r][c], corner + r * x.row_step() + c * N::kWidth * x.column_step());
    }
  }
  RABBET_INLINE void load(Panels<N> x, Entry* corner) {
    for_each(x, corner, kRows, [](Chunk& chunk, Entry* at) { chunk = read<Chunk>(at); });
  }
  RABBET_INLINE void save(Panels<N> x, Entry* corner, int64_t rows) {
    for_each(x, corner, rows, [](Chunk& chunk, Entry* at) { store(at, chunk); });
  }
  RABBET_INLINE void add_to(Panels<N> x, Entry* corner, int64_t rows) {
    for_each(x, corner, rows, [](Chunk& chunk, Entry* at) { store(at, read<Chunk>(at) + chunk); });
  }

  // Subtracts a[i..., depth] times x[depth, ...], whose first row is at `top`.
  template <bool IsAdjoint>
  RABBET_INLINE void subtract(Coefficients<N, IsAdjoint> a, int64_t i, Range depth, Panels<N> x, const Entry* top) {
    const Entry* right = top + depth.begin * x.row_step();
    for (int64_t k = depth.begin; k < depth.end; k += a.run(depth)) {
      const Entry* left = a.at(i, k);
      for (int64_t n = min(a.run(depth), depth.end - k); n > 0; --n, left += a.depth_step(), right += x.row_step()) {
        Chunk row[Chunks];
        RABBET_UNROLL
        for (int c = 0; c < Chunks; ++c) row[c] = read<Chunk>(right + c * N::kWidth * x.column_step());
        RABBET_UNROLL
        for (int r = 0; r < kRows; ++r) subtract_from_row(r, a.value(left + r * a.row_step()), row);
      }
    }
  }

  // Solves for the first `rows`, with the triangle of `a` at row and column `i`. Without divisors, its diagonal is 1.
  template <bool Backward, bool IsAdjoint>
  RABBET_INLINE void substitute(Coefficients<N, IsAdjoint> a, int64_t i, int64_t rows, const Divisor<Entry>* divisors) {
    const Entry* const corner = a.at(i, i);
    RABBET_UNROLL
    for (int step = 0; step < kRows; ++step) {
      const int r = Backward ? kRows - 1 - step : step;
      if (r >= rows) continue;
      if (divisors != nullptr) {
        RABBET_UNROLL
        for (int c = 0; c < Chunks; ++c) chunks[r][c] = divisors[i + r].divide(chunks[r][c]);
      }
      RABBET_UNROLL
      for (int later = step + 1; later < kRows; ++later) {
        const int q = Backward ? kRows - 1 - later : later;
        subtract_from_row(q, a.value(corner + q * a.row_step() + r * a.depth_step()), chunks[r]);
      }
    }
  }

  RABBET_INLINE void subtract_from_row(int r, Entry factor, const Chunk* row) {
    RABBET_UNROLL
    for (int c = 0; c < Chunks; ++c) chunks[r][c] = minus_product(chunks[r][c], factor, row[c]);
  }
};

// Calls `visit.operator()<chunks>(j)` for the panel at each column j.
template <typename N, typename Visit>
RABBET_INLINE void for_each_panel(Range columns, const Visit& visit) {
  for (int64_t j = columns.begin; j < columns.end; j += kTileColumns<N>) {
    with_constant<N::kTileChunks>((columns.end - j + N::kWidth - 1) / N::kWidth,
                                  [&]<int Chunks>() { visit.template operator()<Chunks>(j); });
  }
}

// Replaces x[rows, columns] with its solution for the triangle a[rows, rows]: the lower one, or backward the upper.
template <bool Backward, typename N, bool IsAdjoint>
[[gnu::noinline]] void solve_tiles(Coefficients<N, IsAdjoint> a, const Divisor<typename N::Entry>* divisors,
                                   Panels<N> x, Range rows, Range columns) {
  for_each_panel<N>(columns, [=]<int Chunks>(int64_t j) {
    const int64_t tiles = (rows.size() + kTileRows<N> - 1) / kTileRows<N>;
    typename N::Entry* const top = x.at(0, j);
    for (int64_t step = 0; step < tiles; ++step) {
      const Range own = rows.piece(rows.begin + (Backward ? tiles - 1 - step : step) * kTileRows<N>, kTileRows<N>);
      Tile<N, Chunks> tile;
      tile.load(x, top + own.begin * x.row_step());
      tile.subtract(a, own.begin, Backward ? Range{own.end, rows.end} : Range{rows.begin, own.begin}, x, top);
      tile.template substitute<Backward>(a, own.begin, own.size(), divisors);
      tile.save(x, top + own.begin * x.row_step(), own.size());
    }
  });
}

// How an update is summed. InOrder rounds as an unblocked algorithm would, so equal rows cancel exactly. Subtotal sums
// each block apart, which bounds the rounding error over many blocks.
enum class Sum : uint8_t { InOrder, Subtotal };

// x[rows, columns] -= a[rows, depth] x[depth, columns].
template <typename N, bool IsAdjoint>
[[gnu::noinline]] void update_tiles(Coefficients<N, IsAdjoint> a, Panels<N> x, Range rows, Range depth, Range columns,
                                    Sum sum) {
  // This many rows of `a` stay in the second-level cache from one panel to the next.
  constexpr int64_t kStrip = 2 * kBlock;
  for (int64_t first = rows.begin; first < rows.end; first += kStrip) {
    for_each_panel<N>(columns, [=]<int Chunks>(int64_t j) {
      typename N::Entry* const top = x.at(0, j);
      for (int64_t i = first; i < min(first + kStrip, rows.end); i += kTileRows<N>) {
        typename N::Entry* const corner = top + i * x.row_step();
        Tile<N, Chunks> tile = {};
        if (sum == Sum::InOrder) tile.load(x, corner);
        tile.subtract(a, i, depth, x, top);
        sum == Sum::InOrder ? tile.save(x, corner, rows.end - i) : tile.add_to(x, corner, rows.end - i);
      }
    });
  }
}

}  // namespace rabbet::support::RABBET_LEVEL::algebra
