#pragma once

#include "support/vector/quicksort.h"

// The stable order of a row. Each element becomes one word, its key's leading bits above its position, and the words
// are sorted. Those that tie in the leading bits are then packed again with what comes next.

namespace rabbet::support::RABBET_LEVEL {

// Maps keys, singly or in vectors, to signed words that ascend, and back.
template <typename Key>
struct Coding {
  Key magnitude, flip;

  template <typename V>
  RABBET_INLINE V fold_negatives(V x) const {
    return x ^ ((x >> (8 * sizeof(Key) - 1)) & magnitude);
  }
  template <typename V>
  RABBET_INLINE V encode(V key) const {
    return fold_negatives(key) ^ flip;
  }
  template <typename V>
  RABBET_INLINE V decode(V word) const {
    return fold_negatives(word ^ flip);
  }
};

template <typename Key>
RABBET_INLINE Coding<Key> coding_of(const KeyOrder& order) {
  return {static_cast<Key>(order.magnitude), static_cast<Key>(order.flip)};
}

// One row of each key, the most significant first.
template <typename Key>
struct KeyRows {
  void* const* arrays;
  const KeyOrder* orders;
  int64_t count;
  int64_t start;

  RABBET_INLINE const Key* row(int64_t key) const { return static_cast<const Key*>(arrays[key]) + start; }
  RABBET_INLINE Coding<Key> coding(int64_t key) const { return coding_of<Key>(orders[key]); }
  RABBET_INLINE Key at(int64_t key, int64_t position) const { return coding(key).encode(row(key)[position]); }

  // Whether element `i` sorts before element `j`, by the keys from `key` on.
  RABBET_INLINE bool before(int64_t key, int64_t i, int64_t j) const {
    while (key + 1 < count && at(key, i) == at(key, j)) ++key;
    return at(key, i) < at(key, j);
  }
};

// Up to here, comparing every pair is quickest.
inline constexpr int64_t kShortRow = 16;
// Up to here, a 4-byte word leaves enough bits of a key for ties to be rare.
inline constexpr int64_t kLongestRowOfNarrowWords = 1024;

// Sorts `items`, each of which has a position in the bits `mask`, by the keys from `key` on.
template <typename Key, typename Item>
void insertion_sort(const KeyRows<Key>& keys, int64_t key, Item* items, int64_t count, Item mask) {
  for (int64_t i = 1; i < count; ++i) {
    const Item item = items[i];
    int64_t j = i;
    for (; j > 0 && keys.before(key, item & mask, items[j - 1] & mask); --j) items[j] = items[j - 1];
    items[j] = item;
  }
}

// Counts, for each element, those that go before it.
template <typename Key>
RABBET_INLINE void argsort_by_rank(const Key* row, Coding<Key> coding, int64_t length, int32_t* order) {
  for (int64_t first = 0; first < length; first += kLanes<Key>) {
    const Vector<Key> words = coding.encode(load_first(row + first, length - first));
    const Vector<Key> positions = lane_numbers<Key>() + static_cast<Key>(first);
    Vector<Key> ranks{};
    for (Key j = 0; j < length; ++j) {
      const Vector<Key> other = coding.encode(splat(row[j]));
      ranks = (other < words) | ((other == words) & (j < positions)) ? ranks + 1 : ranks;
    }
    Key rank_of[kLanes<Key>];
    store(rank_of, ranks);
    for (int64_t i = first; i < min(length, first + kLanes<Key>); ++i)
      order[rank_of[i - first]] = static_cast<int32_t>(i);
  }
}

RABBET_INLINE int bit_length(uint64_t x) { return x == 0 ? 0 : 64 - __builtin_clzll(x); }

template <typename Key, typename Word>
class PackedSort {
 public:
  PackedSort(const KeyRows<Key>& keys, int64_t length, Word* words, Word* spare)
      : keys_(keys), length_(length), position_bits_(bit_length(length - 1)), words_(words), spare_(spare) {}

  void run(const Team& team, int32_t* order, Wanted wanted) const {
    Bounds<Key> bounds{std::numeric_limits<Key>::min(), std::numeric_limits<Key>::max()};
    if constexpr (sizeof(Key) == sizeof(Word)) {
      const Coding<Key> coding = keys_.coding(0);
      bounds = bounds_of(keys_.row(0), length_, [&](Vector<Key> v) { return coding.encode(v); });
    }
    const int dropped = dropped_bits(bounds);
    team.split(length_, [&](int64_t begin, int64_t end) { pack(begin, end, bounds.least, dropped); });
    const int64_t next_key = dropped > 0 ? 0 : 1;
    // A run of ties may reach beyond the ranks that are wanted.
    const bool may_tie = next_key < keys_.count;
    quicksort(team, Piece<Word>{words_, spare_, length_}, may_tie ? Wanted{} : wanted);
    if (may_tie) break_ties_together(team, next_key);
    team.split(length_, [&](int64_t begin, int64_t end) { unpack(begin, end, order); });
  }

 private:
  using UnsignedKey = std::make_unsigned_t<Key>;
  using Bits = std::make_unsigned_t<Word>;
  static constexpr int kStep = kLanes<Word>;
  static constexpr Bits kSign = Bits{1} << (8 * sizeof(Word) - 1);

  Word position_mask() const { return (Word{1} << position_bits_) - 1; }
  bool tied(int64_t i, int64_t j) const { return (words_[i] ^ words_[j]) >> position_bits_ == 0; }
  int dropped_bits(const Bounds<Key>& bounds) const {
    return max<int>(0, bit_length(bounds.width()) + position_bits_ - 8 * static_cast<int>(sizeof(Word)));
  }

  void pack(int64_t begin, int64_t end, UnsignedKey least, int dropped) const {
    const Key* row = keys_.row(0);
    const Coding<Key> coding = keys_.coding(0);
    for_each_vector<kStep>(begin, end, [=, words = words_, shift = position_bits_](int64_t i) {
      const auto leading = (Vector<UnsignedKey, kStep>(coding.encode(load<Key, kStep>(row + i))) - least) >> dropped;
      const Vector<Bits> positions = lane_numbers<Bits>() + static_cast<Bits>(i);
      store(words + i, (__builtin_convertvector(leading, Vector<Bits>) << shift | positions) ^ kSign);
    });
  }

  void unpack(int64_t begin, int64_t end, int32_t* order) const {
    using Positions = Vector<int32_t, kStep>;
    for_each_vector<kStep>(begin, end, [order, words = words_, mask = position_mask()](int64_t i) {
      store(order + i, __builtin_convertvector(load(words + i) & mask, Positions));
    });
  }

  // The first word that ties with the next, or else the last.
  int64_t next_tie(int64_t i, int64_t end) const {
    for (; i + kStep < end; i += kStep) {
      const auto difference = Vector<Bits>(load(words_ + i) ^ load(words_ + i + 1)) >> position_bits_;
      if (const unsigned ties = lanes_less(Vector<Word>(difference), splat<Word>(1))) return i + __builtin_ctz(ties);
    }
    while (i + 1 < end && !tied(i, i + 1)) ++i;
    return i;
  }

  void break_ties(int64_t begin, int64_t end, int64_t key) const {
    for (int64_t first = next_tie(begin, end); first + 1 < end;) {
      int64_t limit = first + 2;
      while (limit < end && tied(first, limit)) ++limit;
      sort_tied(first, limit, key);
      first = next_tie(limit, end);
    }
  }

  void break_ties_together(const Team& team, int64_t key) const {
    if (team.size == 1) return break_ties(0, length_, key);
    constexpr int64_t kParts = 256;
    int64_t cuts[kParts + 1] = {};
    for (int64_t part = 1; part <= kParts; ++part) {
      int64_t cut = max(cuts[part - 1], length_ * part / kParts);
      while (cut > 0 && cut < length_ && tied(cut - 1, cut)) ++cut;
      cuts[part] = cut;
    }
    team.share(kParts, [&](int64_t /*member*/, int64_t part) { break_ties(cuts[part], cuts[part + 1], key); });
  }

  Bounds<Key> bounds_at(int64_t begin, int64_t end, int64_t key) const {
    Bounds<Key> bounds{std::numeric_limits<Key>::max(), std::numeric_limits<Key>::min()};
    for (int64_t i = begin; i < end; ++i) {
      const Key value = keys_.at(key, words_[i] & position_mask());
      bounds = {min(bounds.least, value), max(bounds.greatest, value)};
    }
    return bounds;
  }

  // Sorts a run of words that are in the order of their positions, and equal in the keys before `key`.
  void sort_tied(int64_t begin, int64_t end, int64_t key) const {
    if (end - begin <= kShortRow / 2) return insertion_sort(keys_, key, words_ + begin, end - begin, position_mask());
    Bounds<Key> bounds = bounds_at(begin, end, key);
    while (bounds.width() == 0) {
      if (++key == keys_.count) return;
      bounds = bounds_at(begin, end, key);
    }
    const int dropped = dropped_bits(bounds);
    for (int64_t i = begin; i < end; ++i) {
      const Word position = words_[i] & position_mask();
      const Bits leading = Bounds<Key>{bounds.least, keys_.at(key, position)}.width() >> dropped;
      words_[i] = static_cast<Word>((leading << position_bits_ | position) ^ kSign);
    }
    quicksort(Piece<Word>{words_ + begin, spare_ + begin, end - begin});
    const int64_t next_key = dropped > 0 ? key : key + 1;
    if (next_key < keys_.count) break_ties(begin, end, next_key);
  }

  const KeyRows<Key>& keys_;
  int64_t length_;
  int position_bits_;
  Word* words_;
  Word* spare_;
};

// Writes the row's positions in sorted order. `room` has space for 16 bytes an element.
template <typename Key>
RABBET_INLINE void argsort(const Team& team, const KeyRows<Key>& keys, int64_t length, int32_t* order, void* room,
                           Wanted wanted = {}) {
  if (length <= kShortRow) {
    if (keys.count == 1) return argsort_by_rank(keys.row(0), keys.coding(0), length, order);
    for (int32_t i = 0; i < length; ++i) order[i] = i;
    return insertion_sort(keys, 0, order, length, ~0);
  }
  if constexpr (sizeof(Key) == 4) {
    auto* words = static_cast<int32_t*>(room);
    if (length <= kLongestRowOfNarrowWords) {
      return PackedSort<Key, int32_t>(keys, length, words, words + length).run(team, order, wanted);
    }
  }
  auto* words = static_cast<int64_t*>(room);
  PackedSort<Key, int64_t>(keys, length, words, words + length).run(team, order, wanted);
}

}  // namespace rabbet::support::RABBET_LEVEL
