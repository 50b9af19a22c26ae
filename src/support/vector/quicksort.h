#pragma once

#include "support/vector/network.h"

// A vectorised quicksort of signed words. Each partition moves them between two arrays, so it needs no branch on the
// data.

namespace rabbet::support::RABBET_LEVEL {

// For each mask of a vector's lanes, the shuffle that moves those lanes to the end: a nibble for each of eight parts.
template <int Lanes>
struct PartitionShuffles {
  uint32_t nibbles[1 << Lanes];
};

template <int Lanes>
constexpr PartitionShuffles<Lanes> make_partition_shuffles() {
  PartitionShuffles<Lanes> shuffles{};
  for (unsigned mask = 0; mask < 1U << Lanes; ++mask) {
    int filled = 0;
    for (unsigned side = 0; side < 2; ++side) {
      for (unsigned part = 0; part < 8; ++part) {
        if ((mask >> (part * Lanes / 8) & 1) == side) shuffles.nibbles[mask] |= part << 4 * filled++;
      }
    }
  }
  return shuffles;
}

template <int Lanes>
inline constexpr PartitionShuffles<Lanes> kPartitionShuffles = make_partition_shuffles<Lanes>();

// Fills a gap from both ends: words up to the pivot from below, and the others from above.
template <typename Word>
struct Gap {
  Word* low;
  Word* high;

  RABBET_INLINE void add(Word word, Word pivot) {
    const int64_t above = word > pivot ? 1 : 0;
    *low = high[-1] = word;
    low += 1 - above;
    high -= above;
  }

  // Stores whole vectors, so the gap must be a multiple of one.
  RABBET_INLINE void add_vector(const Word* words, Word pivot) {
#if RABBET_VECTOR_BYTES == 16 && !defined(__aarch64__)
    // SSE2 has no shuffle by a variable pattern.
    RABBET_UNROLL
    for (int lane = 0; lane < kLanes<Word>; ++lane) add(words[lane], pivot);
#else
    const Vector<Word> v = load(words);
    const unsigned above = lanes_less(splat(pivot), v);
    const int count = __builtin_popcount(above);
#if RABBET_VECTOR_BYTES == 64
    if constexpr (sizeof(Word) == 4) {
      store(low, _mm512_mask_compress_epi32(__m512i(v), ~above, __m512i(v)));
      _mm512_mask_storeu_epi32(high - count, _bzhi_u32(~0U, count),
                               _mm512_mask_compress_epi32(__m512i(v), above, __m512i(v)));
    } else {
      const auto sources = splat<uint64_t>(kPartitionShuffles<8>.nibbles[above]) >> 4 * lane_numbers<uint64_t>();
      store_at_both_ends(_mm512_permutex2var_epi64(__m512i(v), __m512i(sources), __m512i(v)));
    }
#elif defined(__aarch64__)
    // A part is two bytes here, and the lookup takes the number of each.
    const auto nibbles = splat(kPartitionShuffles<kLanes<Word>>.nibbles[above]) >> 4 * lane_numbers<uint32_t>();
    const uint16x8_t parts = vcombine_u16(vmovn_u32(nibbles), vshrn_n_u32(nibbles, 16)) & 7;
    store_at_both_ends(vqtbl1q_u8(uint8x16_t(v), uint8x16_t(parts * 0x0202 + 0x0100)));
#else
    const auto sources = splat(kPartitionShuffles<kLanes<Word>>.nibbles[above]) >> 4 * lane_numbers<uint32_t>();
    store_at_both_ends(_mm256_permutevar8x32_epi32(__m256i(v), __m256i(sources)));
#endif
    low += kLanes<Word> - count;
    high -= count;
#endif
  }

  template <typename V>
  RABBET_INLINE void store_at_both_ends(V v) const {
    store(low, v);
    store(high - kLanes<Word>, v);
  }
};

// Returns how many words are at most `pivot`.
template <typename Word>
int64_t partition(const Word* from, Word* to, int64_t count, Word pivot) {
  Gap<Word> gap{to, to + count};
  int64_t i = 0;
  for (; i < count % kLanes<Word>; ++i) gap.add(from[i], pivot);
  for (; i < count; i += kLanes<Word>) gap.add_vector(from + i, pivot);
  return gap.low - to;
}

template <typename Word>
struct Bounds {
  Word least, greatest;

  RABBET_INLINE std::make_unsigned_t<Word> width() const {
    return static_cast<std::make_unsigned_t<Word>>(greatest) - static_cast<std::make_unsigned_t<Word>>(least);
  }
};

// The least and the greatest word, after `map` of each vector. There must be at least one whole vector.
template <typename Word, typename Map>
RABBET_INLINE Bounds<Word> bounds_of(const Word* words, int64_t count, const Map& map) {
  Vector<Word> least = map(load(words)), greatest = least;
  for_each_vector<kLanes<Word>>(0, count, [&](int64_t i) {
    const Vector<Word> v = map(load(words + i));
    least = min(least, v);
    greatest = max(greatest, v);
  });
  Bounds<Word> bounds{least[0], greatest[0]};
  RABBET_UNROLL
  for (int lane = 1; lane < kLanes<Word>; ++lane) {
    bounds = {min<Word>(bounds.least, least[lane]), max<Word>(bounds.greatest, greatest[lane])};
  }
  return bounds;
}

// The median of the lanes' medians of three.
template <typename Word>
Word sample_pivot(const Word* words, int64_t count) {
  const Vector<Word> a = load(words + count / 8), b = load(words + count / 2), c = load(words + count - count / 8);
  Vector<Word> medians = max(min(a, b), min(max(a, b), c));
  sort_groups<1, kLanes<Word>>(&medians);
  return medians[kLanes<Word> / 2 - 1];
}

// Words still to be sorted, and as much room beside them.
template <typename Word>
struct Piece {
  Word* words;
  Word* spare;
  int64_t count;
  bool ends_in_spare;
  // After a poor pivot, the next halves the range of values. That can happen once for each bit of a word, so no input
  // takes quadratic time, and it finds runs of equal words.
  bool bisect;
  int64_t rank;  // The rank in the row of the piece's least word.
};

// The runs of ranks that must be sorted, as in SortParameters. With no runs, all ranks must.
struct Wanted {
  const int32_t* bounds = nullptr;
  int64_t runs = 0;

  template <typename Word>
  RABBET_INLINE bool has_any_of(const Piece<Word>& piece) const {
    for (int64_t i = 0; i < runs; ++i) {
      if (bounds[i] < piece.rank + piece.count && piece.rank < bounds[runs + i]) return true;
    }
    return runs == 0;
  }

  // The first rank that is wanted of a row, and the limit of the last.
  RABBET_INLINE Bounds<int64_t> hull(int64_t length) const {
    Bounds<int64_t> hull = runs == 0 ? Bounds<int64_t>{0, length} : Bounds<int64_t>{bounds[0], bounds[runs]};
    for (int64_t i = 1; i < runs; ++i)
      hull = {min<int64_t>(hull.least, bounds[i]), max<int64_t>(hull.greatest, bounds[runs + i])};
    return hull;
  }

  // Calls `visit(begin, end)` on the parts of each run that are in [first, limit).
  template <typename Visit>
  RABBET_INLINE void for_each(int64_t first, int64_t limit, const Visit& visit) const {
    if (runs == 0) visit(first, limit);
    for (int64_t i = 0; i < runs; ++i) visit(max<int64_t>(first, bounds[i]), min<int64_t>(limit, bounds[runs + i]));
  }
};

// Partitions `piece`. Leaves the larger part in `piece`, and returns the smaller.
template <typename Word>
Piece<Word> divide(Piece<Word>& piece) {
  const auto [words, spare, count, ends_in_spare, bisect, rank] = piece;
  Word pivot;
  if (bisect) {
    const Bounds<Word> bounds = bounds_of(words, count, [](auto v) { return v; });
    if (bounds.width() == 0) {
      if (ends_in_spare) std::memcpy(spare, words, count * sizeof(Word));
      piece.count = 0;
      return piece;
    }
    pivot = bounds.least + static_cast<Word>(bounds.width() / 2);
  } else {
    pivot = sample_pivot(words, count);
  }
  const int64_t low = partition(words, spare, count, pivot), high = count - low;
  const Piece<Word> lower{spare, words, low, !ends_in_spare, !bisect && high < count / 16, rank};
  const Piece<Word> upper{spare + low, words + low, high, !ends_in_spare, !bisect && low < count / 16, rank + low};
  piece = low < high ? upper : lower;
  return low < high ? lower : upper;
}

template <typename Word>
void quicksort(Piece<Word> piece, Wanted wanted = {}) {
  while (piece.count > kLargestNetwork<Word> && wanted.has_any_of(piece)) quicksort(divide(piece), wanted);
  if (piece.count > 0 && wanted.has_any_of(piece))
    sort_by_network(piece.words, piece.ends_in_spare ? piece.spare : piece.words, piece.count);
}

// The same as divide(), by several threads. Each partitions a chunk of its own, and then copies the two sides back to
// where they belong, so the words stay in their array.
template <typename Word>
Piece<Word> divide_together(const Team& team, Piece<Word>& piece) {
  constexpr int64_t kMostChunks = 128;
  const int64_t count = piece.count, chunks = min(min(team.size, kMostChunks), count / Team::kShortestPart);
  // With fewer chunks, copying back costs all that the threads gain.
  if (piece.bisect || chunks < 4) return divide(piece);
  Word *const words = piece.words, *const spare = piece.spare;
  const Word pivot = sample_pivot(words, count);
  const auto start = [&](int64_t chunk) { return count * chunk / chunks; };
  int64_t lows_before[kMostChunks + 1] = {};
  team.share(chunks, [&](int64_t /*member*/, int64_t i) {
    lows_before[i + 1] = partition(words + start(i), spare + start(i), start(i + 1) - start(i), pivot);
  });
  for (int64_t i = 0; i < chunks; ++i) lows_before[i + 1] += lows_before[i];
  const int64_t low = lows_before[chunks], high = count - low;
  team.share(chunks, [&](int64_t /*member*/, int64_t i) {
    const int64_t lows = lows_before[i + 1] - lows_before[i], highs = start(i + 1) - start(i) - lows;
    std::memcpy(words + lows_before[i], spare + start(i), lows * sizeof(Word));
    std::memcpy(words + low + start(i) - lows_before[i], spare + start(i) + lows, highs * sizeof(Word));
  });
  const Piece<Word> upper{words + low, spare + low, high, piece.ends_in_spare, low < count / 16, piece.rank + low};
  piece = {words, spare, low, piece.ends_in_spare, high < count / 16, piece.rank};
  return upper;
}

// Divides all pieces at once, round after round, until there are a few for each thread.
template <typename Word>
[[gnu::noinline]] void quicksort_together(const Team& team, const Piece<Word>& whole, Wanted wanted) {
  constexpr int64_t kMostPieces = 256;
  Piece<Word> pieces[kMostPieces];
  pieces[0] = whole;
  int64_t count = 1;
  for (; count < min(4 * team.size, kMostPieces); count *= 2) {
    team.share(count, [&](int64_t /*member*/, int64_t i) {
      const bool divides = pieces[i].count > kLargestNetwork<Word> && wanted.has_any_of(pieces[i]);
      pieces[count + i] = divides ? divide_together(Team(team.context, team.size / count), pieces[i]) : Piece<Word>{};
    });
  }
  team.share(count, [&](int64_t /*member*/, int64_t i) { quicksort(pieces[i], wanted); });
}

template <typename Word>
RABBET_INLINE void quicksort(const Team& team, const Piece<Word>& piece, Wanted wanted) {
  if (team.size > 1 && piece.count >= 2 * Team::kShortestPart) return quicksort_together(team, piece, wanted);
  quicksort(piece, wanted);
}

}  // namespace rabbet::support::RABBET_LEVEL
