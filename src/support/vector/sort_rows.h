#pragma once

#include "support/vector/argsort.h"

namespace rabbet::support::RABBET_LEVEL {

// Consecutive rows of one length, counted in elements.
struct Block {
  int64_t start, size, length;
  Wanted wanted = {};
};

// Sorts keys that have no other payload. Equal elements cannot be told apart, so no positions are needed.
template <typename Key>
void sort_keys(const Team& team, const Block& block, Coding<Key> coding, const Key* keys, Key* sorted, Key* words) {
  team.split(block.size, [=](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; i += kLanes<Key>) {
      store_first(words + i, coding.encode(load_first(keys + i, end - i)), end - i);
    }
  });
  for (int64_t row = 0; row < block.size; row += block.length) {
    quicksort(team, Piece<Key>{words + row, sorted + row, block.length, /*ends_in_spare=*/true}, block.wanted);
  }
  if (coding.magnitude == 0 && coding.flip == 0) return;
  // Runs may overlap, and no word may be decoded twice, so this decodes from the start of the first to the end of the
  // last.
  const auto [first, limit] = block.size == block.length ? block.wanted.hull(block.size) : Wanted{}.hull(block.size);
  team.split(limit - first, [=, from = sorted + first](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; i += kLanes<Key>) {
      store_first(from + i, coding.decode(load_first(from + i, end - i)), end - i);
    }
  });
}

template <int Bytes>
void permute(const Team& team, const Block& block, const int32_t* order, const void* payload, void* sorted) {
  const char* from = static_cast<const char*>(payload) + block.start * Bytes;
  char* to = static_cast<char*>(sorted) + block.start * Bytes;
  const auto move = [=](int64_t row, int64_t first, int64_t limit) {
    block.wanted.for_each(first, limit, [=](int64_t begin, int64_t end) {
      for (int64_t i = row + begin; i < row + end; ++i)
        std::memcpy(to + i * Bytes, from + (row + order[i]) * Bytes, Bytes);
    });
  };
  if (block.size == block.length)
    return team.split(block.size, [&](int64_t first, int64_t limit) { move(0, first, limit); });
  for (int64_t row = 0; row < block.size; row += block.length) move(row, 0, block.length);
}

inline void permute(const Team& team, const Block& block, const int32_t* order, int64_t width, const void* payload,
                    void* sorted) {
  switch (width) {
    case 1: return permute<1>(team, block, order, payload, sorted);
    case 2: return permute<2>(team, block, order, payload, sorted);
    case 4: return permute<4>(team, block, order, payload, sorted);
    case 8: return permute<8>(team, block, order, payload, sorted);
    default: return permute<16>(team, block, order, payload, sorted);
  }
}

template <typename Key>
void sort_block(const SortParameters& sort, void* const* buffers, const Team& team, int64_t worker,
                const Block& block) {
  const auto* orders = reinterpret_cast<const KeyOrder*>(&sort + 1);
  const auto* widths = reinterpret_cast<const int64_t*>(orders + sort.keys);
  void* const* payloads = buffers + sort.keys;
  void* const* results = payloads + sort.payloads;
  const int64_t capacity = scratch_elements(sort.rows);
  Scratch scratch(results[sort.payloads + sort.wants_positions], worker, capacity * kSortScratchPerElement);
  void* room = scratch.take<int64_t>(2 * capacity);

  // A key made from the payload usually has the same bits: JAX's differs only for -0 and unusual NaNs.
  if (sort.keys == 1 && sort.payloads == 1 && sort.wants_positions == 0 && widths[0] == sizeof(Key)) {
    const Key* keys = static_cast<const Key*>(buffers[0]) + block.start;
    const Key* payload = static_cast<const Key*>(payloads[0]) + block.start;
    if (keys == payload || std::memcmp(keys, payload, block.size * sizeof(Key)) == 0) {
      Key* sorted = static_cast<Key*>(results[0]) + block.start;
      return sort_keys(team, block, coding_of<Key>(orders[0]), keys, sorted, static_cast<Key*>(room));
    }
  }

  int32_t* order = sort.wants_positions != 0 ? static_cast<int32_t*>(results[sort.payloads]) + block.start
                                             : scratch.take<int32_t>(capacity);
  for (int64_t row = 0; row < block.size; row += block.length) {
    argsort(team, KeyRows<Key>{buffers, orders, sort.keys, block.start + row}, block.length, order + row, room,
            block.wanted);
  }
  for (int64_t i = 0; i < sort.payloads; ++i) permute(team, block, order, widths[i], payloads[i], results[i]);
}

// Calls `work(team, worker, block)` on blocks that cover the rows.
template <typename Work>
void for_each_block(const Rows& rows, Context* context, const Work& work) {
  const int64_t step = rows_per_block(rows), blocks = (rows.count + step - 1) / step;
  const Team team = {context, rows.workers}, for_row = team.within(blocks, rows.threads_per_row);
  team.share(blocks, [&](int64_t worker, int64_t job) {
    const int64_t first = job * step, count = min(step, rows.count - first);
    work(for_row, worker, Block{first * rows.length, count * rows.length, rows.length});
  });
}

inline void sort(const int64_t* parameters, void* const* buffers, Context* context) {
  const auto& sort = *reinterpret_cast<const SortParameters*>(parameters);
  const Wanted wanted = sort.runs > 0 ? Wanted{static_cast<const int32_t*>(*buffers++), sort.runs} : Wanted{};
  for_each_block(sort.rows, context, [&](const Team& team, int64_t worker, Block block) {
    block.wanted = wanted;
    (sort.rows.key_bytes == 4 ? sort_block<int32_t> : sort_block<int64_t>)(sort, buffers, team, worker, block);
  });
}

}  // namespace rabbet::support::RABBET_LEVEL
