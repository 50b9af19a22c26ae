#pragma once

#include "support/algebra/numbers.h"

// A routine copies its operands into scratch, and works there. The copy costs less than it saves: chunks are aligned
// and need no masks, transposed operands look like any other, and no product has to pack anything.

namespace rabbet::support::RABBET_LEVEL::algebra {

// `count` matrices of an operand or result, `next` elements apart. Either `down` or `across` is 1.
template <typename T>
struct Array {
  T* data;
  int64_t rows, columns;
  int64_t down, across;
  int64_t count, next;

  T* at(int64_t i, int64_t j) const { return data + i * down + j * across; }
  Array transposed(bool condition = true) const {
    return condition ? Array{data, columns, rows, across, down, count, next} : *this;
  }
  Array part(Range of_rows, Range of_columns) const {
    return {at(of_rows.begin, of_columns.begin), of_rows.size(), of_columns.size(), down, across, count, next};
  }
};

// A matrix with rows of whole chunks, `down` entries apart. With lanes, entries are `across` apart, so that to
// transpose it is to swap the two.
template <typename N>
struct Rows {
  using Kind = N;

  typename N::Entry* data;
  int64_t down, across = 1;

  int64_t row_step() const { return down; }
  int64_t column_step() const { return kHasLanes<N> ? across : 1; }
  typename N::Entry* at(int64_t i, int64_t j) const { return data + i * down + j * column_step(); }
  Rows from(int64_t i, int64_t j) const { return {at(i, j), down, across}; }
  Rows transposed() const
    requires kHasLanes<N>
  {
    return {data, across, down};
  }
};

// One matrix in panels as wide as a register tile, each row-major, so that a tile's loads run straight through memory.
// With tiles of three columns:
//
//   0 1 2 | 9  10 11
//   3 4 5 | 12 13 14
//   6 7 8 | 15 16 17
template <typename N>
struct SinglePanels {
  using Kind = N;

  typename N::Entry* data;
  int64_t panel_step;

  static int64_t row_step() { return kTileColumns<N>; }
  static int64_t column_step() { return 1; }  // Within a panel.
  typename N::Entry* at(int64_t i, uint64_t j) const {
    return data + j / kTileColumns<N> * panel_step + i * row_step() + j % kTileColumns<N>;
  }
  // `j` starts a panel.
  SinglePanels from(int64_t i, int64_t j) const { return {at(i, j), panel_step}; }
};

// What the register tiles work on. Matrices with lanes are small, and gain nothing from panels.
template <typename N>
using Panels = std::conditional_t<kHasLanes<N>, Rows<N>, SinglePanels<N>>;

// Replaces each chunk of the first rows and columns with what `change` makes of it.
template <typename Matrix, typename Change>
void change_chunks(Matrix matrix, int64_t rows, int64_t columns, const Change& change) {
  using N = typename Matrix::Kind;
  for (int64_t j = 0; j < columns; j += N::kWidth) {
    typename N::Entry* chunk = matrix.at(0, j);
    for (int64_t i = 0; i < rows; ++i, chunk += matrix.row_step()) store(chunk, change(read<typename N::Chunk>(chunk)));
  }
}

template <typename Matrix>
void conjugate_all(Matrix matrix, int64_t rows, int64_t columns) {
  if constexpr (Matrix::Kind::kIsComplex) change_chunks(matrix, rows, columns, [](auto x) { return conjugate(x); });
}

template <typename N>
void set_to_identity(Rows<N> matrix, Range rows, int64_t columns) {
  for (int64_t i = rows.begin; i < rows.end; ++i) {
    for (int64_t j = 0; j < columns; j += N::kWidth) store(matrix.at(i, j), typename N::Chunk{});
    *matrix.at(i, i) = from_real<typename N::Entry>(all<typename N::Real>(1));
  }
}

// Swaps row `i` with row `other`, which may differ from lane to lane. `columns` must start at a chunk.
template <typename Matrix>
RABBET_INLINE void swap_rows(Matrix matrix, int64_t i, typename Matrix::Kind::Index other, Range columns) {
  using N = typename Matrix::Kind;
  for (int lane = 0; lane < N::kMatrices; ++lane) {
    const int64_t row = lane_of(other, lane);
    if (row == i) continue;
    const auto swaps = other == index_of<N>(row);
    other = select(swaps, index_of<N>(i), other);
    const int64_t distance = (row - i) * matrix.row_step();
    for (int64_t j = columns.begin; j < columns.end; j += N::kWidth) {
      typename N::Entry* const here = matrix.at(i, j);
      const auto a = read<typename N::Chunk>(here), b = read<typename N::Chunk>(here + distance);
      store(here, select(swaps, b, a));
      store(here + distance, select(swaps, a, b));
    }
  }
}

}  // namespace rabbet::support::RABBET_LEVEL::algebra
