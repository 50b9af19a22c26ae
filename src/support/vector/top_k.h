#pragma once

#include "support/vector/sort_rows.h"

// Top-k. One scan finds a bound that at least k elements meet and few more do. A second collects those, which are then
// sorted.

namespace rabbet::support::RABBET_LEVEL {

// Deals the row into `groups`, whole vectors of them, and returns the k-th least of their minima. With twice k groups,
// about 1.4 k elements of a random row are within it, and k of a sorted one.
template <typename Key>
Key find_bound(const Key* row, Coding<Key> coding, int64_t length, int64_t k, int64_t groups, Key* minima) {
  const int64_t whole = length - length % kLanes<Key>, panel = 8 * groups;
  for (int64_t start = 0; start < whole; start += panel) {
    for (int64_t group = 0; group < groups; group += kLanes<Key>) {
      Vector<Key> least = start == 0 ? splat(std::numeric_limits<Key>::max()) : load(minima + group);
      for (int64_t i = start + group; i < min(whole, start + panel); i += groups) {
        least = min(least, coding.encode(load(row + i)));
      }
      store(minima + group, least);
    }
  }
  quicksort(Piece<Key>{minima, minima + groups, groups});
  return minima[k - 1];
}

// Collects the elements within `bound`, and returns how many. Once it has k, it skips those that only equal the bound,
// as they would lose the tie.
template <typename Key>
int64_t collect(const Key* row, Coding<Key> coding, int64_t length, int64_t k, Key bound, Key* keys,
                int32_t* positions) {
  constexpr int kStretch = 64;
  constexpr unsigned kAllLanes = (1U << kLanes<Key>)-1;
  const Vector<Key> bounds = splat(bound);
  int64_t count = 0;
  for (int64_t start = 0; start < length; start += kStretch) {
    const int64_t size = min<int64_t>(kStretch, length - start);
    uint64_t taken = 0;
    for (int64_t i = 0; i < size; i += kLanes<Key>) {
      const Vector<Key> v = coding.encode(load_first(row + start + i, size - i));
      taken |= uint64_t{count < k ? lanes_less(bounds, v) ^ kAllLanes : lanes_less(v, bounds)} << i;
    }
    for (taken &= ~uint64_t{0} >> (kStretch - size); taken != 0; taken &= taken - 1) {
      const int64_t position = start + __builtin_ctzll(taken);
      keys[count] = row[position];
      positions[count++] = static_cast<int32_t>(position);
    }
  }
  return count;
}

template <typename Key>
void top_k_block(const TopKParameters& top, void* const* buffers, const Team& team, int64_t worker,
                 const Block& block) {
  const int64_t capacity = scratch_elements(top.rows), k = top.k, length = block.length;
  Scratch scratch(buffers[3], worker, capacity * kTopKScratchPerElement);
  void* room = scratch.take<int64_t>(2 * capacity);
  auto* order = scratch.take<int32_t>(capacity);
  auto* candidate_positions = scratch.take<int32_t>(capacity);
  void* candidates = scratch.take<Key>(capacity);

  const Coding<Key> coding = coding_of<Key>(top.order);
  const int64_t groups = (2 * k + kLanes<Key> - 1) / kLanes<Key> * kLanes<Key>;
  const bool narrows = 2 * groups <= length;
  Key* chosen = static_cast<Key*>(buffers[1]) + block.start / length * k;
  int32_t* positions = static_cast<int32_t*>(buffers[2]) + block.start / length * k;
  for (int64_t start = block.start; start < block.start + block.size; start += length) {
    const Key* row = static_cast<const Key*>(buffers[0]) + start;
    KeyRows<Key> keys{buffers, &top.order, 1, start};
    int64_t count = length;
    if (narrows) {
      const Key bound = find_bound(row, coding, length, k, groups, static_cast<Key*>(room));
      count = collect(row, coding, length, k, bound, static_cast<Key*>(candidates), candidate_positions);
      keys = {&candidates, &top.order, 1, 0};
    }
    argsort(team, keys, count, order, room);
    for (int64_t i = 0; i < k; ++i) {
      const int32_t position = narrows ? candidate_positions[order[i]] : order[i];
      *positions++ = position;
      *chosen++ = row[position];
    }
  }
}

inline void top_k(const int64_t* parameters, void* const* buffers, Context* context) {
  const auto& top = *reinterpret_cast<const TopKParameters*>(parameters);
  for_each_block(top.rows, context, [&](const Team& team, int64_t worker, const Block& block) {
    (top.rows.key_bytes == 4 ? top_k_block<int32_t> : top_k_block<int64_t>)(top, buffers, team, worker, block);
  });
}

}  // namespace rabbet::support::RABBET_LEVEL
