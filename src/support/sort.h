#pragma once

#include <cstdint>

#include "support/context.h"

// Sorting and selection along the rows of dense arrays. Each struct is the start of a routine's parameters.

namespace rabbet::support {

// Keys are words of 4 or 8 bytes. They sort as the signed integers `(key < 0 ? key ^ magnitude : key) ^ flip` do.
struct KeyOrder {
  int64_t magnitude = 0;  // The bits below a float's sign, which count downwards when it is set.
  int64_t flip = 0;       // The sign bit for an unsigned key; inverted to descend.
};

struct Rows {
  int64_t count = 0;
  int64_t length = 0;  // At most kLongestRow.
  int64_t key_bytes = 4;
  int64_t workers = 1;          // The most threads that take rows of their own.
  int64_t threads_per_row = 1;  // The most that share a row.
};

inline constexpr int64_t kLongestRow = INT32_MAX;

// rabbet_sort: a stable sort by one key after another. A KeyOrder for each key follows, and then each payload's width
// in bytes. Buffers: the keys, the payloads; the sorted payloads, the positions if wanted, scratch. If there are
// `runs`, their bounds come before the keys.
struct SortParameters {
  Rows rows;
  int64_t keys = 1;
  int64_t payloads = 0;
  int64_t wants_positions = 0;  // Where in its row each element came from, as s32.
  // If not 0, the results need be right only in this many runs of ranks. Their bounds are s32: the first rank of each,
  // and then the limit of each.
  int64_t runs = 0;
};

// rabbet_top_k: the first `k` of a stable sort. Buffers: the keys; the chosen keys, their positions, scratch.
struct TopKParameters {
  Rows rows;
  KeyOrder order;
  int64_t k = 1;
};

// Short rows are sorted a block at a time.
constexpr int64_t rows_per_block(const Rows& rows) {
  const int64_t fitting = rows.length < 1024 ? 1024 / rows.length : 1;
  return fitting < rows.count ? fitting : rows.count;
}

// Each worker has a few arrays in the scratch memory, which have room for this many elements.
constexpr int64_t scratch_elements(const Rows& rows) { return (rows_per_block(rows) * rows.length + 15) / 16 * 16; }

inline constexpr int64_t kSortScratchPerElement = 20, kTopKScratchPerElement = 32;

constexpr int64_t scratch_bytes(const SortParameters& sort) {
  return sort.rows.workers * scratch_elements(sort.rows) * kSortScratchPerElement + kScratchAlignment;
}

constexpr int64_t scratch_bytes(const TopKParameters& top) {
  return top.rows.workers * scratch_elements(top.rows) * kTopKScratchPerElement + kScratchAlignment;
}

}  // namespace rabbet::support

extern "C" {
void rabbet_sort(const int64_t* parameters, void* const* buffers, rabbet::support::Context* context);
void rabbet_top_k(const int64_t* parameters, void* const* buffers, rabbet::support::Context* context);
}
