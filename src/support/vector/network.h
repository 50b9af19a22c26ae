#pragma once

#include "support/vector/vector.h"

// A bitonic sorting network on `Count` vectors in registers. While it runs, element i is in lane i / Count of vector
// i % Count, so that the most frequent steps, those between near elements, need no shuffle.

namespace rabbet::support::RABBET_LEVEL {

// Orders each element with the one whose number differs in the bits `Mask`, of which `Top` is the highest.
template <int Count, int Mask, int Top, typename V>
RABBET_INLINE void exchange(V* v) {
  constexpr int kLaneMask = Mask / Count, kLaneTop = Top / Count;
  RABBET_UNROLL
  for (int i = 0; i < Count; ++i) {
    const int j = i ^ (Mask % Count);
    if (j < i) continue;
    const V other = shuffle<partner, kLaneMask>(v[j]);
    const V low = min(v[i], other), high = max(v[i], other);
    v[i] = shuffle<blend, kLaneTop>(low, high);
    if (j != i) v[j] = shuffle<partner, kLaneMask>(shuffle<blend, kLaneTop>(high, low));
  }
}

template <int Count, int Distance, typename V>
RABBET_INLINE void finish_merge(V* v) {
  if constexpr (Distance > 0) {
    exchange<Count, Distance, Distance>(v);
    finish_merge<Count, Distance / 2>(v);
  }
}

// Sorts each group of `Size` elements.
template <int Count, int Size, typename V>
RABBET_INLINE void sort_groups(V* v) {
  if constexpr (Size > 2) sort_groups<Count, Size / 2>(v);
  exchange<Count, Size - 1, Size / 2>(v);
  finish_merge<Count, Size / 4>(v);
}

// Brings the elements into the order of memory, with one perfect shuffle for each bit of a vector's number.
template <int Count, int Remaining = Count, typename V>
RABBET_INLINE void interleave(V* v) {
  if constexpr (Remaining > 1) {
    V zipped[Count];
    RABBET_UNROLL
    for (int i = 0; i < Count / 2; ++i) {
      zipped[2 * i] = shuffle<zip, 0>(v[i], v[i + Count / 2]);
      zipped[2 * i + 1] = shuffle<zip, 1>(v[i], v[i + Count / 2]);
    }
    RABBET_UNROLL
    for (int i = 0; i < Count; ++i) v[i] = zipped[i];
    interleave<Count, Remaining / 2>(v);
  }
}

// Sorts `count` words, which must fill more than half of the `Count` vectors.
template <int Count, typename Word>
void sort_in_registers(const Word* from, Word* to, int64_t count) {
  constexpr int kStep = kLanes<Word>;
  const Vector<Word> last = splat(std::numeric_limits<Word>::max());
  Vector<Word> v[Count];
  RABBET_UNROLL
  for (int i = 0; i < Count; ++i) {
    v[i] = i < Count / 2 ? load(from + i * kStep) : load_first(from + i * kStep, count - i * kStep, last);
  }
  sort_groups<Count, Count * kStep>(v);
  interleave<Count>(v);
  RABBET_UNROLL
  for (int i = 0; i < Count / 2; ++i) store(to + i * kStep, v[i]);
  RABBET_UNROLL
  for (int i = Count / 2; i < Count; ++i) store_first(to + i * kStep, v[i], count - i * kStep);
}

template <typename Word>
inline constexpr int64_t kLargestNetwork = 16 * kLanes<Word>;

// `to` may be `from`.
template <typename Word>
void sort_by_network(const Word* from, Word* to, int64_t count) {
  if (count <= kLanes<Word>) return sort_in_registers<1>(from, to, count);
  if (count <= 2 * kLanes<Word>) return sort_in_registers<2>(from, to, count);
  if (count <= 4 * kLanes<Word>) return sort_in_registers<4>(from, to, count);
  if (count <= 8 * kLanes<Word>) return sort_in_registers<8>(from, to, count);
  sort_in_registers<16>(from, to, count);
}

}  // namespace rabbet::support::RABBET_LEVEL
