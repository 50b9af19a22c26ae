// Keys are ranked within a tile as Merrill and Grimshaw do. Each thread has a few neighbouring keys, and a counter of
// its own for each digit in shared memory. A scan of all those counters, digit by digit and thread by thread, then says
// where in the sorted tile each thread's keys of each digit begin.

#include "kernel/gpu/radix.h"

#include <bit>

#include "base/arithmetic.h"
#include "kernel/code/operators.h"

namespace rabbet::kernel::gpu {
namespace {

using plan::kBlock;
using plan::kWarp;

constexpr int64_t kDigits = 1 << kDigitBits, kKeysInThread = kRadixTile / kBlock;
// A thread scans kDigits neighbouring counters. With a gap after each such run, a warp's threads use different banks.
constexpr int64_t kPitch = kDigits + 1;

class Tile {
 public:
  Tile(Kernel& kernel, Frame& frame, const Node& pass)
      : kernel_(kernel),
        builder_(kernel.builder),
        indexer_(kernel.indexer),
        frame_(frame),
        pass_(pass),
        length_(pass.operand(0).dims()[1]),
        tiles_(ceil_divide(length_, kRadixTile)),
        row_and_tile_(plan::unflatten(indexer_.space(), kernel.block(), Dims{pass.operand(0).dims()[0], tiles_})),
        thread_(builder_.thread_number()),
        size_(min(word(length_) - word(row_and_tile_[1] * kRadixTile), kRadixTile)),
        counters_(kernel.shared_array(ElementType::S32, kBlock * kPitch)) {
    frame.refresh();
  }

  void count() {
    rank(own_elements(pass_.operand(0)));
    for_own_digit([&](const Index& digit) {
      store(kernel_, frame_.array(pass_.result()), count_offset(digit), {end_of(word(digit)) - start_of(word(digit))});
    });
  }

  // The tile is sorted in shared memory first, so that the writes to global memory coalesce.
  void move() {
    const Vals keys = own_elements(pass_.operand(0)), positions = own_elements(pass_.operand(1));
    const Vals ranks = rank(keys);
    const Array sorted_keys = kernel_.shared_array(pass_.types[0].element, kRadixTile);
    const Array sorted_positions = kernel_.shared_array(pass_.types[1].element, kRadixTile);
    // By digit: row position minus tile position.
    const Array distances = kernel_.shared_array(ElementType::S32, kDigits);
    for (int64_t i = 0; i < kKeysInThread; ++i) {
      put(sorted_keys, ranks[i], keys[i]);
      put(sorted_positions, ranks[i], positions[i]);
    }
    for_own_digit([&](const Index& digit) {
      put(distances, word(digit), frame_.read(pass_.operand(2), count_offset(digit)).real - end_of(word(digit)));
    });
    kernel_.synchronize();
    for (int64_t i = 0; i < kKeysInThread; ++i) {
      const Val slot = thread_ + i * kBlock;
      builder_.when(slot < size_, [&] {
        const Val key = get(sorted_keys, slot);
        const Index place =
            row_and_tile_[0] * length_ + indexer_.index_of(slot + get(distances, digit_of(key)), {0, length_ - 1});
        store(kernel_, frame_.array(pass_.result(0)), place, {key});
        store(kernel_, frame_.array(pass_.result(1)), place, {get(sorted_positions, slot)});
      });
    }
  }

 private:
  Val word(const Index& index) { return builder_.resize(indexer_.value_of(index), Scalar::I32, true); }

  Val get(Array array, Val slot) {
    array.epoch = builder_.epoch();
    return load(kernel_, array, indexer_.index_of(slot, {0, array.size - 1})).real;
  }
  void put(const Array& array, Val slot, Val value) {
    store(kernel_, array, indexer_.index_of(slot, {0, array.size - 1}), {value});
  }

  // Loads this thread's elements. Reads past the end of the row are clamped to its last element.
  Vals own_elements(Value array) {
    Vals elements;
    for (int64_t i = 0; i < kKeysInThread; ++i) {
      const Index place = row_and_tile_[1] * kRadixTile + kernel_.thread() * kKeysInThread + i;
      elements.push_back(
          frame_.read(array, row_and_tile_[0] * length_ + indexer_.space().clamp(place, length_ - 1)).real);
    }
    return elements;
  }

  Val digit_of(Val key) {
    return builder_.resize(lshr(key, pass_.attrs<RoutineAttrs>().parameters[0]), Scalar::I32, false) & (kDigits - 1);
  }

  static Val counter_of(Val digit, Val thread) {
    return digit * (kBlock / kDigits * kPitch) + thread + lshr(thread, kDigitBits);
  }

  // The place of each key in the sorted tile. Those past the end of the row get the last digit, and so the last places.
  Vals rank(const Vals& keys) {
    for (int64_t digit = 0; digit < kDigits; ++digit) put(counters_, counter_of(word(digit), thread_), word(0));
    Vals counters, ranks;
    for (int64_t i = 0; i < kKeysInThread; ++i) {
      const Val digit = select(thread_ * kKeysInThread + i < size_, digit_of(keys[i]), kDigits - 1);
      ranks.push_back(get(counters_, counters.emplace_back(counter_of(digit, thread_))));
      put(counters_, counters.back(), ranks.back() + 1);
    }
    kernel_.synchronize();
    scan_counters();
    kernel_.synchronize();
    for (int64_t i = 0; i < kKeysInThread; ++i) ranks[i] = ranks[i] + get(counters_, counters[i]);
    return ranks;
  }

  // Replaces the counters with their exclusive prefix sums.
  void scan_counters() {
    Vals sums = {word(0)};
    for (int64_t i = 0; i < kDigits; ++i) sums.push_back(sums.back() + get(counters_, thread_ * kPitch + i));
    const Val lane = thread_ & (kWarp - 1), warp = lshr(thread_, std::countr_zero<uint64_t>(kWarp));
    Val running = sums.back();
    for (int64_t distance = 1; distance < kWarp; distance *= 2)
      running = running + select(lane >= distance, builder_.exchange(running, (lane - distance) & (kWarp - 1)), 0);
    const Array totals = kernel_.shared_array(ElementType::S32, kBlock / kWarp);
    builder_.when(eq(lane, kWarp - 1), [&] { put(totals, warp, running); });
    kernel_.synchronize();
    Val before = running - sums.back();
    for (int64_t other = 0; other + 1 < totals.size; ++other)
      before = before + select(warp > other, get(totals, word(other)), 0);
    for (int64_t i = 0; i < kDigits; ++i) put(counters_, thread_ * kPitch + i, before + sums[i]);
  }

  // Where a digit's keys start and end in the sorted tile.
  Val start_of(Val digit) { return get(counters_, counter_of(digit, word(0))); }
  Val end_of(Val digit) { return select(eq(digit, kDigits - 1), size_, start_of(min(digit + 1, kDigits - 1))); }

  Index count_offset(const Index& digit) const {
    return (row_and_tile_[0] * kDigits + digit) * tiles_ + row_and_tile_[1];
  }

  void for_own_digit(FunctionRef<void(const Index&)> visit) {
    builder_.when(thread_ < kDigits, [&] { visit(indexer_.space().clamp(kernel_.thread(), kDigits - 1)); });
  }

  Kernel& kernel_;
  Builder& builder_;
  Indexer& indexer_;
  Frame& frame_;
  const Node& pass_;
  const int64_t length_, tiles_;  // A row's length, and its number of tiles.
  const Point row_and_tile_;
  const Val thread_;
  const Val size_;  // The number of keys in this tile.
  const Array counters_;
};

}  // namespace

bool is_radix_pass(const Node& node) {
  if (node.op != Op::Routine) return false;
  const std::string& symbol = node.attrs<RoutineAttrs>().symbol;
  return symbol == kCountDigits || symbol == kMoveByDigits;
}

Grid grid_of_radix_pass(const Node& pass) {
  const Dims& dims = pass.operand(0).dims();
  return {dims[0] * ceil_divide(dims[1], kRadixTile), kBlock};
}

void lower_radix_pass(Kernel& kernel, Frame& frame, const Node& pass) {
  kernel.note_work(kKeysInThread);
  kernel.piece([&] {
    Tile tile(kernel, frame, pass);
    pass.attrs<RoutineAttrs>().symbol == kCountDigits ? tile.count() : tile.move();
  });
}

}  // namespace rabbet::kernel::gpu
