#pragma once

#include "support/algebra/entries.h"

// The two ways to fill a vector. Each algorithm of this folder is written once, on entries and on chunks, which are
// what one register holds of a row. With four lanes:
//
//            Entry                       Chunk
//   Single   a[i][j]                     a[i][j], ..., a[i][j + 3]
//   Lanes    a0[i][j], ..., a3[i][j]     the same as an entry

namespace rabbet::support::RABBET_LEVEL::algebra {

#if RABBET_VECTOR_BYTES == 64 || defined(__aarch64__)
inline constexpr int kRegisters = 32;
#else
inline constexpr int kRegisters = 16;
#endif

template <typename Real, bool IsComplex>
using Over = std::conditional_t<IsComplex, Cartesian<Real>, Real>;

template <typename T, bool IsComplex>
struct Kind {
  using Scalar = T;
  using Stored = Over<T, IsComplex>;  // An element of an operand.
  static constexpr bool kIsComplex = IsComplex;
  static constexpr int kParts = IsComplex ? 2 : 1;
};

template <typename T, bool IsComplex>
struct Single : Kind<T, IsComplex> {
  using Real = T;
  using Index = int64_t;
  using Entry = Over<T, IsComplex>;
  using Chunk = std::conditional_t<IsComplex, Interleaved<Vector<T>>, Vector<T>>;
  static constexpr int kMatrices = 1, kWidth = kLanes<T> / Single::kParts;
  // Four rows of three chunks would fill sixteen registers exactly, and compilers then spill.
  static constexpr int kTileChunks = IsComplex || kRegisters == 16 ? 2 : 3;
};

template <typename T, bool IsComplex>
struct Lanes : Kind<T, IsComplex> {
  using Real = Vector<T>;
  using Index = MaskOf<Real>;
  using Entry = Over<Real, IsComplex>;
  using Chunk = Entry;
  static constexpr int kMatrices = kLanes<T>, kWidth = 1;
  static constexpr int kTileChunks = IsComplex ? 2 : 3;
};

using F32 = Single<float, false>;
using F64 = Single<double, false>;
using C64 = Single<float, true>;
using C128 = Single<double, true>;
using F32Lanes = Lanes<float, false>;
using F64Lanes = Lanes<double, false>;
using C64Lanes = Lanes<float, true>;
using C128Lanes = Lanes<double, true>;

template <typename N>
inline constexpr bool kHasLanes = N::kMatrices > 1;
// The columns of a register tile, and its rows, which divide them.
template <typename N>
inline constexpr int kTileColumns = N::kTileChunks * N::kWidth;
template <typename N>
inline constexpr int kTileRows = kTileColumns<N> % 4 == 0 ? 4 : N::kTileChunks;

template <typename N>
RABBET_INLINE typename N::Index index_of(int64_t i) {
  return all<typename N::Index>(static_cast<ScalarOf<typename N::Index>>(i));
}

// Reads a chunk, or an entry.
template <typename Piece, typename Entry>
RABBET_INLINE Piece read(const Entry* from) {
  Piece piece;
  std::memcpy(&piece, from, sizeof(piece));
  return piece;
}

// The sum of a chunk's entries.
template <typename N>
RABBET_INLINE typename N::Entry total(typename N::Chunk chunk) {
  if constexpr (kHasLanes<N>) {
    return chunk;
  } else {
    using V = Vector<typename N::Scalar>;
    V sums = __builtin_bit_cast(V, chunk);
    if constexpr (N::kWidth >= 16) sums += shuffle<partner, 8 * N::kParts>(sums);
    if constexpr (N::kWidth >= 8) sums += shuffle<partner, 4 * N::kParts>(sums);
    if constexpr (N::kWidth >= 4) sums += shuffle<partner, 2 * N::kParts>(sums);
    if constexpr (N::kWidth >= 2) sums += shuffle<partner, N::kParts>(sums);
    return read<typename N::Entry>(&sums);
  }
}

struct Range {
  int64_t begin, end;

  int64_t size() const { return end - begin; }
  // The `length` places from `first`, as far as they lie in this range.
  Range piece(int64_t first, int64_t length) const { return {first, min(first + length, end)}; }
};

// Calls `visit.operator()<count>()`, where `count` is from 1 to `Most`.
template <int Most, typename Visit>
RABBET_INLINE void with_constant(int64_t count, const Visit& visit) {
  if constexpr (Most > 1) {
    if (count < Most) return with_constant<Most - 1>(count, visit);
  }
  visit.template operator()<Most>();
}

}  // namespace rabbet::support::RABBET_LEVEL::algebra
