#pragma once

#include "support/algebra/matrix.h"

// Copies between operands and scratch. A transposing copy moves square blocks, which are transposed in registers.

namespace rabbet::support::RABBET_LEVEL::algebra {

// The direction of a copy: In to scratch, or Out of it. Mean is like In, but stores the mean of the old and new
// entries.
enum class Copy : uint8_t { In, Mean, Out };

// Transposes a square of entries that take `Parts` lanes each.
template <int Parts, typename V, int Bit = kLanesOf<V> / Parts / 2>
RABBET_INLINE void transpose_entries(V* rows) {
  if constexpr (Bit > 0) {
    RABBET_UNROLL
    for (int i = 0; i < kLanesOf<V> / Parts; ++i) {
      if ((i & Bit) != 0) continue;
      const V a = rows[i], b = rows[i + Bit];
      rows[i] = shuffle<even_groups, Bit * Parts>(a, b);
      rows[i + Bit] = shuffle<odd_groups, Bit * Parts>(a, b);
    }
    transpose_entries<Parts, V, Bit / 2>(rows);
  }
}

// Copies `height` by `width` entries of one matrix, at most a chunk's width of each. The array's rows are `step`
// scalars apart, and if `Turns` they are the matrix's columns. Copying in fills the rest of each chunk with zeros.
template <Copy Way, bool Turns, typename N>
RABBET_INLINE void copy_square(typename N::Entry* entries, int64_t row_step, typename N::Scalar* scalars, int64_t step,
                               int64_t height, int64_t width) {
  using V = Vector<typename N::Scalar>;
  const int64_t lines = Turns ? width : height, length = (Turns ? height : width) * N::kParts;
  V square[N::kWidth] = {};
  RABBET_UNROLL
  for (int r = 0; r < N::kWidth; ++r) {
    if (Way == Copy::Out && r < height) square[r] = read<V>(entries + r * row_step);
    if (Way != Copy::Out && r < lines) square[r] = load_first(scalars + r * step, length);
  }
  if constexpr (Turns) transpose_entries<N::kParts>(square);
  RABBET_UNROLL
  for (int r = 0; r < N::kWidth; ++r) {
    if (Way == Copy::Out && r < lines) store_first(scalars + r * step, square[r], length);
    if (Way == Copy::Mean && r < height) square[r] = (square[r] + read<V>(entries + r * row_step)) / 2;
    if (Way != Copy::Out && r < height) store(entries + r * row_step, square[r]);
  }
}

template <Copy Way, bool Turns, typename Matrix>
[[gnu::noinline]] void copy_squares(Matrix matrix, const Array<typename Matrix::Kind::Stored> array) {
  using N = typename Matrix::Kind;
  // On one side of the copy the rows are far apart. A strip of this many stays in the cache until its lines are used
  // up.
  constexpr int64_t kStrip = Turns ? 64 : 16, kWidth = N::kWidth;
  const int64_t step = (Turns ? array.across : array.down) * N::kParts;
  for (int64_t top = 0; top < array.rows; top += kStrip) {
    const int64_t bottom = min(top + kStrip, array.rows);
    for (int64_t j = 0; j < array.columns; j += kWidth) {
      typename N::Entry* entries = matrix.at(top, j);
      auto* scalars = reinterpret_cast<typename N::Scalar*>(array.at(top, j));
      const int64_t width = min(array.columns - j, kWidth);
      int64_t left = bottom - top;
      const auto advance = [&] {
        entries += kWidth * matrix.row_step();
        scalars += kWidth * (Turns ? N::kParts : step);
      };
      for (; width == kWidth && left >= kWidth; left -= kWidth) {
        copy_square<Way, Turns, N>(entries, matrix.row_step(), scalars, step, kWidth, kWidth);
        advance();
      }
      for (; left > 0; left -= kWidth) {
        copy_square<Way, Turns, N>(entries, matrix.row_step(), scalars, step, min(left, kWidth), width);
        advance();
      }
    }
  }
}

// Copies `length` consecutive scalars, at most a vector of them, of each lane's matrix.
template <Copy Way, typename N>
RABBET_INLINE void copy_across_lanes(typename N::Entry* entries, int64_t step, typename N::Scalar* scalars,
                                     const int64_t* offsets, int64_t length) {
  typename N::Real square[N::kMatrices] = {};
  const auto part = [&](int k) {
    return reinterpret_cast<decltype(+square)>(entries + k / N::kParts * step) + k % N::kParts;
  };
  RABBET_UNROLL
  for (int k = 0; k < N::kMatrices; ++k) {
    if (Way == Copy::In) square[k] = load_first(scalars + offsets[k], length);
    if (Way == Copy::Out && k < length) square[k] = *part(k);
  }
  transpose(square);
  RABBET_UNROLL
  for (int k = 0; k < N::kMatrices; ++k) {
    if (Way == Copy::In && k < length) *part(k) = square[k];
    if (Way == Copy::Out) store_first(scalars + offsets[k], square[k], length);
  }
}

// Lanes without a matrix of their own repeat the last, so they store the same bits in the same place.
template <Copy Way, typename N>
[[gnu::noinline]] void copy_lanes(Rows<N> matrix, Array<typename N::Stored> array) {
  if (array.across != 1 || (array.columns == 1 && array.down == 1)) {
    matrix = matrix.transposed();
    array = array.transposed();
  }
  const bool is_one_run = array.down == array.columns && matrix.down == array.columns * matrix.across;
  const int64_t runs = is_one_run ? 1 : array.rows, length = array.columns * (is_one_run ? array.rows : 1);
  int64_t offsets[N::kMatrices];
  for (int64_t lane = 0; lane < N::kMatrices; ++lane)
    offsets[lane] = min(lane, array.count - 1) * array.next * N::kParts;
  constexpr int64_t kEntries = N::kMatrices / N::kParts;
  for (int64_t i = 0; i < runs; ++i) {
    auto* const scalars = reinterpret_cast<typename N::Scalar*>(array.at(i, 0));
    if (length < kEntries) {
      copy_across_lanes<Way, N>(matrix.at(i, 0), matrix.across, scalars, offsets, length * N::kParts);
      continue;
    }
    for (int64_t next = 0; next < length; next += kEntries) {
      const int64_t j = min(next, length - kEntries);
      copy_across_lanes<Way, N>(matrix.at(i, j), matrix.across, scalars + j * N::kParts, offsets, N::kMatrices);
    }
  }
}

// Copies the whole of `array` to or from the top left of `matrix`.
template <Copy Way, typename Matrix>
RABBET_INLINE void copy(Matrix matrix, const Array<typename Matrix::Kind::Stored>& array) {
  if constexpr (kHasLanes<typename Matrix::Kind>) {
    copy_lanes<Way>(matrix, array);
  } else if (array.across == 1) {
    copy_squares<Way, false>(matrix, array);
  } else {
    copy_squares<Way, true>(matrix, array);
  }
}

// Copies the same rows and columns between the two. The columns must start at a panel.
template <Copy Way, typename Matrix>
RABBET_INLINE void copy(Matrix matrix, const Array<typename Matrix::Kind::Stored>& array, Range rows, Range columns) {
  copy<Way>(matrix.from(rows.begin, columns.begin), array.part(rows, columns));
}

}  // namespace rabbet::support::RABBET_LEVEL::algebra
