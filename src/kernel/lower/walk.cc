// Emits a schedule's loops, with their vectors, unrolling and remainders. A loop over 37 points with 8 lanes, unrolled
// twice, has a block of 16. It ends in one of two ways:
//
//   with a remainder   2 trips from 0 and 16, and then separate code for the last 5 points
//   with an overlap    3 trips from 0, 16 and 21, the last of which repeats 11 points

#include "kernel/lower/walk.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "kernel/code/operators.h"

namespace rabbet::kernel {
namespace {

class Walker {
 public:
  using Visit = FunctionRef<Vals(const Places&, const Vals&)>;

  Walker(Procedure& procedure, const plan::Loops& loops, const Box& box, Overlap overlap, Visit visit, Cascade* cascade)
      : procedure_(procedure),
        space_(procedure.indexer.space()),
        loops_(loops),
        box_(box),
        overlap_(overlap),
        visit_(visit),
        cascade_(cascade),
        copies_(loops.loops.size()),
        strips_(loops.loops.size()) {
    if (cascade) choose_strips();
  }

  Vals run(size_t level, Vals carried) {
    if (level == loops_.order.size()) return visit_(places(), carried);
    int64_t begin = 0;
    for (const int64_t end : concatenated(loop_at(level).splits, Dims{loop_at(level).extent})) {
      if (box_.share.kind == plan::Share::Kind::Trips && loops_.order[level] == box_.share.loop) {
        run_share_between(level, begin, end);
      } else {
        carried = apart(level, carried, [&](const Vals& now) { return run_between(level, begin, end, now); });
      }
      begin = end;
    }
    return carried;
  }

 private:
  const plan::Loop& loop_at(size_t level) const { return loops_.loops[loops_.order[level]]; }

  // Works outwards, counting the terms that one trip of each loop puts into the totals.
  void choose_strips() {
    int64_t terms = 1;
    for (const plan::Loop& loop : loops_.loops) terms *= loop.unroll;
    for (size_t level = loops_.order.size(); level-- > 0;) {
      const plan::Loop& loop = loop_at(level);
      const int64_t segments = std::ssize(loop.splits) + 1, strip = cascade_->longest_strip(terms);
      const int64_t trips = ceil_divide(loop.extent, loop.block()) + segments - 1;
      if (trips > strip) strips_[level] = strip;
      terms = trips > strip ? segments * cascade_->terms_in_subtotal() : terms * trips;
    }
  }

  // Gives `part` of a loop subtotals of its own, if the loop is strip-mined.
  Vals apart(size_t level, const Vals& carried, FunctionRef<Vals(const Vals&)> part) {
    return strips_[level] == 0 ? part(carried) : cascade_->subtotal(carried, part);
  }

  // Whether the loop at `level` polls for cancellation. If it has few trips, counting its inner loops, it leaves that
  // to the loop around it.
  bool polls_at(size_t level) const {
    constexpr int64_t kMostUnpolledTrips = 256;
    int64_t trips = 1;
    for (; level < loops_.order.size(); ++level) trips *= ceil_divide(loop_at(level).extent, loop_at(level).block());
    return procedure_.is_in_long_tile && trips > kMostUnpolledTrips;
  }

  Vals run_between(size_t level, int64_t begin, int64_t end, Vals carried) {
    const plan::Loop& loop = loop_at(level);
    const int64_t block = loop.block();
    const int64_t rest = (end - begin) % block;
    const bool may_overlap = overlap_ == Overlap::All || (overlap_ == Overlap::ScalarLoops && loop.lanes == 1);
    const bool overlaps = may_overlap && rest > 0 && end - begin > block;
    const int64_t trips = (end - begin) / block + (overlaps ? 1 : 0);
    Builder& builder = procedure_.builder;
    const auto run_trip = [&](Val trip, const Vals& now) {
      if (polls_at(level)) procedure_.return_if_cancelled();
      const Index start = procedure_.indexer.index_of(trip, {0, trips - 1}) * block;
      return run_block(level, space_.clamp(start, end - begin - block) + begin, block, now);
    };
    if (trips > 0) {
      carried = strips_[level] == 0 ? builder.counted_loop(builder.index(0), builder.index(trips), 1, carried, run_trip)
                                    : cascade_->loop(trips, strips_[level], carried, run_trip);
    }
    if (rest == 0 || overlaps) return carried;
    return apart(level, carried, [&](const Vals& now) { return run_block(level, end - rest, rest, now); });
  }

  // The last trip never overlaps, as the points before it may be another thread's. Nothing is carried.
  void run_share_between(size_t level, int64_t begin, int64_t end) {
    Builder& builder = procedure_.builder;
    const int64_t block = loop_at(level).block(), trips = (end - begin) / block, rest = (end - begin) % block;
    const Val low = procedure_.indexer.value_of(box_.share.first),
              high = low + procedure_.indexer.value_of(box_.share.count);
    const auto trips_before = [&](Val point) {
      return min(apply(Opcode::UDiv, max(point - begin, 0) + (block - 1), block), trips);
    };
    if (trips > 0) {
      const Val first = trips_before(low), last = trips_before(high);
      builder.when(first < last, [&] {
        builder.counted_loop(first, last, 1, {}, [&](Val trip, const Vals&) {
          if (polls_at(level)) procedure_.return_if_cancelled();
          return run_block(level, procedure_.indexer.index_of(trip, {0, trips - 1}) * block + begin, block, {});
        });
      });
    }
    if (rest > 0)
      builder.when((low <= end - rest) & (high > end - rest), [&] { run_block(level, end - rest, rest, {}); });
  }

  Vals run_block(size_t level, const Index& start, int64_t size, const Vals& carried) {
    const int64_t lanes = loop_at(level).lanes;
    std::vector<Index>& copies = copies_[loops_.order[level]];
    copies.clear();
    for (int64_t i = 0; i < size; i += lanes) {
      copies.push_back(start + space_.lane_numbers(static_cast<int>(std::min(lanes, size - i))) + i);
    }
    return run(level + 1, carried);
  }

  Places places() const {
    if (copies_.empty()) return {Place{}};
    Dims counts;
    for (const std::vector<Index>& copies : copies_) counts.push_back(std::ssize(copies));
    const size_t last = counts.size() - 1;
    Places places;
    Dims copy(counts.size());
    do {
      Place& place = places.emplace_back();
      for (size_t loop = 0; loop <= last; ++loop)
        place.lanes = std::max(place.lanes, copies_[loop][copy[loop]].lanes());
      for (size_t loop = 0; loop < last; ++loop) place.point.push_back(copies_[loop][copy[loop]]);
      for (Index& index : plan::unflatten(space_, copies_[last][copy[last]], std::span(box_.extents).subspan(last))) {
        place.point.push_back(std::move(index));
      }
      for (size_t axis = 0; axis < box_.origin.size(); ++axis)
        place.point[axis] = place.point[axis] + box_.origin[axis];
    } while (advance(copy, counts));
    return places;
  }

  Procedure& procedure_;
  plan::IndexSpace& space_;
  const plan::Loops& loops_;
  const Box& box_;
  Overlap overlap_;
  Visit visit_;
  Cascade* cascade_;
  std::vector<std::vector<Index>> copies_;  // For each open loop, the index of each unrolled copy in the current trip.
  Dims strips_;                             // By level: the trips in a strip, or 0 if the loop is not strip-mined.
};

}  // namespace

Vals walk(Procedure& procedure, const plan::Loops& loops, const Box& box, Overlap overlap, const Vals& carried,
          FunctionRef<Vals(const Places& places, const Vals& carried)> visit, Cascade* cascade) {
  return Walker(procedure, loops, box, overlap, visit, cascade).run(0, carried);
}

}  // namespace rabbet::kernel
