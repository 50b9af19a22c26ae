// Lowers a load to the cheapest form that the offsets of its lanes allow. With 8 lanes:
//
//   i                      one scalar load
//   i + {0, 1, ..., 7}     one vector load
//   i + {0, 2, ..., 14}    two vector loads and a shuffle, if both are in bounds
//   i + {7, 6, ..., 0}     one vector load and a shuffle
//   i + indices[lane]      a gather
//
// *Neighbours* are other loads in the same trip at adjacent offsets. They can share wide loads, as in a transpose.

#include <algorithm>
#include <bit>
#include <numeric>

#include "base/arithmetic.h"
#include "kernel/code/operators.h"
#include "kernel/lower/memory.h"

namespace rabbet::kernel {
namespace {

// With fewer neighbours, a transpose costs more than a gather.
constexpr int64_t kFewestNeighbours = 4;

// The step between the lanes of `pattern`, or 0 if it is not even.
int64_t stride_of(const Dims& pattern) {
  const int64_t stride = pattern[1] - pattern[0];
  for (size_t lane = 2; lane < pattern.size(); ++lane) {
    if (pattern[lane] - pattern[lane - 1] != stride) return 0;
  }
  return stride;
}

int64_t floor_remainder(int64_t a, int64_t b) { return a - floor_divide(a, b) * b; }

// Loads from an array of scalars.
class Loader {
 public:
  Loader(Procedure& procedure, const Array& array, int64_t parts, int64_t neighbours)
      : procedure_(procedure),
        builder_(procedure.builder),
        array_(array),
        scalar_(memory_scalar(array.type)),
        size_(array.size * parts),
        neighbours_(neighbours * parts) {}

  Val load(const Index& offset, Val mask) {
    if (offset.range().is_below(size_)) mask = {};
    plan::LaneSplit split = plan::split_by_lanes(offset);
    if (!split.varying.is_constant()) return gather(split.uniform, offset - split.uniform, mask);
    if (procedure_.target.card) return load_with_neighbours(offset);
    if (split.pattern.empty()) {
      return run_at(mask ? procedure_.indexer.space().clamp(split.uniform, size_ - 1) : split.uniform, 1);
    }
    if (stride_of(split.pattern) == 1) {
      const Index start = split.uniform + split.pattern[0];
      if (is_slow_to_mask(mask)) return load_and_rotate(start, offset.lanes());
      return run_at(mask ? kept_near(start, offset.lanes()) : start, offset.lanes(), mask);
    }
    if (mask && !repeat_live_lane(split.pattern, mask)) {
      const Val nearby = load_within_one_run(split.uniform, split.pattern);
      return nearby ? nearby : gather(split.uniform, offset - split.uniform, mask);
    }
    if (const Val strided = load_strided(split.uniform + split.pattern[0], split.pattern)) return strided;
    return load_scattered(split.uniform, split.pattern);
  }

 private:
  bool is_inside(const Index& start, int64_t count) const {
    return start.range().low >= 0 && start.range().high + count <= size_;
  }

  // On a GPU, neighbouring scalar loads each ask for the same wide load, which the builder's CSE makes just once.
  Val load_with_neighbours(const Index& offset) {
    int64_t lanes = aligned_lanes(procedure_, scalar_, offset - offset.constant());
    while (lanes > neighbours_ || size_ % lanes != 0) lanes /= 2;
    const int64_t lane = floor_remainder(offset.constant(), lanes);
    return builder_.extract(run_at(offset - lane, lanes), static_cast<int>(lane));
  }

  // Redirects a wholly masked load to the start of the array. A masked load from a page that is not mapped reads
  // nothing, but takes hundreds of cycles to find that out.
  Index kept_near(const Index& start, int64_t lanes) {
    if (start.range().low > -lanes && start.range().high < size_) return start;
    Indexer& indexer = procedure_.indexer;
    const Val touches = indexer.holds({start + (lanes - 1), size_ + lanes - 1});
    return indexer.index_of(select(touches, indexer.value_of(start), 0), {1 - lanes, size_ - 1});
  }

  // Only AVX-512 has masked loads of elements under 32 bits. Elsewhere a mask that varies costs a branch for each lane.
  bool is_slow_to_mask(Val mask) const {
    return mask && !procedure_.target.has_cheap_masks && bit_width(scalar_) < 32 && mask.lanes() > 1 &&
           mask.lanes() <= size_ && !builder_.extract(mask, 0).is_constant();
  }

  // Loads a run that may overhang the array, with no mask. It loads the nearest run that is inside, and rotates the
  // lanes into place as a barrel shifter does, with one step for each bit of the overhang.
  Val load_and_rotate(const Index& start, int64_t lanes) {
    Indexer& indexer = procedure_.indexer;
    const Index inside = indexer.space().clamp(start, size_ - lanes);
    const int64_t least = std::clamp<int64_t>(start.range().low, 1 - lanes, 0);
    const int64_t most = std::clamp(start.range().high, size_ - lanes, size_ - 1) - (size_ - lanes);
    const auto rotated = [&](Val run, int64_t by) {
      std::vector<int> pattern = lane_run(0, static_cast<int>(lanes));
      std::ranges::rotate(pattern, pattern.begin() + floor_remainder(by, lanes));
      return builder_.shuffle(run, {}, std::move(pattern));
    };
    const Val rest = indexer.value_of(start - inside - least);
    Val run = rotated(run_at(inside, lanes), least);
    for (int64_t bit = 1; bit <= most - least; bit *= 2) run = select(ne(rest & bit, 0), rotated(run, bit), run);
    return run;
  }

  Val run_at(const Index& start, int64_t count, Val mask = {}) {
    const Val address = address_at(procedure_, array_.address, scalar_, start);
    return builder_.load({scalar_, static_cast<int>(count)}, address, 0, array_.epoch, mask);
  }

  Val gather(const Index& base, const Index& elements, Val mask) {
    const Val address = address_at(procedure_, array_.address, scalar_, base);
    return builder_.gather(scalar_, address, procedure_.indexer.value_of(elements), array_.epoch, mask);
  }

  // Makes a constant mask needless, by pointing its clear lanes at the element of a set one. False if it cannot.
  bool repeat_live_lane(Dims& pattern, Val mask) {
    std::vector<bool> is_live;
    for (int lane = 0; lane < std::ssize(pattern); ++lane) {
      const Val bit = builder_.extract(mask, lane);
      if (!bit.is_constant()) return false;
      is_live.push_back(bit->immediate != 0);
    }
    const int64_t live = std::find(is_live.begin(), is_live.end(), true) - is_live.begin();
    if (live == std::ssize(pattern)) return false;
    for (size_t lane = 0; lane < pattern.size(); ++lane) pattern[lane] = pattern[is_live[lane] ? lane : live];
    return true;
  }

  // Loads lanes that may be out of bounds, if one vector covers them all, as in a dilated or reversed array. It masks
  // just what is outside the array. Otherwise it returns null.
  Val load_within_one_run(const Index& base, const Dims& pattern) {
    const auto [low, high] = std::ranges::minmax(pattern);
    if (high - low >= std::ssize(pattern)) return {};
    const Index run = base + low + procedure_.indexer.space().lane_numbers(std::ssize(pattern));
    std::vector<int> lanes;
    for (const int64_t position : pattern) lanes.push_back(static_cast<int>(position - low));
    return builder_.shuffle(load(run, procedure_.indexer.holds({run, size_})), {}, std::move(lanes));
  }

  // Loads evenly spaced lanes as whole vectors and shuffles, or returns null. Neighbours start from the same loads and
  // share most of their shuffles, which the builder's CSE makes just once.
  Val load_strided(const Index& first, const Dims& pattern) {
    const int64_t stride = stride_of(pattern);
    const int64_t lanes = std::ssize(pattern);
    if (stride < 2) return {};
    const int64_t column = floor_remainder(first.constant(), stride);
    const bool has_neighbours = neighbours_ >= kFewestNeighbours;
    if (stride <= (has_neighbours ? lanes : std::max<int64_t>(lanes / 2, 2))) {
      if (!is_inside(first - column, stride * lanes)) return {};
      Vals vectors;
      for (int64_t i = 0; i < stride; ++i) vectors.push_back(run_at(first - column + i * lanes, lanes));
      if (std::has_single_bit(vectors.size())) return deinterleave(std::move(vectors), column);
      std::vector<Lane> picked;
      for (int64_t at = column; at < stride * lanes; at += stride) {
        picked.push_back({vectors[at / lanes], static_cast<int>(at % lanes)});
      }
      return assemble(picked);
    }
    if (!has_neighbours || lanes < kFewestNeighbours || !std::has_single_bit(pattern.size())) return {};
    const auto width = static_cast<int64_t>(std::bit_floor<uint64_t>(std::min(neighbours_, lanes)));
    const int64_t within = column - std::min(column / width * width, stride - width);
    if (!is_inside(first - within, (lanes - 1) * stride + width)) return {};
    Vals rows;
    for (int64_t lane = 0; lane < lanes; ++lane) rows.push_back(run_at(first - within + lane * stride, width));
    while (std::ssize(rows) > width) {
      const std::vector<int> both = lane_run(0, 2 * rows.front().lanes());
      for (size_t i = 0; i < rows.size() / 2; ++i) rows[i] = builder_.shuffle(rows[2 * i], rows[2 * i + 1], both);
      rows.resize(rows.size() / 2);
    }
    return deinterleave(std::move(rows), within);
  }

  // Covers the lanes with a few vectors if they are close together.
  Val load_scattered(const Index& base, const Dims& pattern) {
    Dims positions = pattern;
    std::ranges::sort(positions);
    positions.erase(std::unique(positions.begin(), positions.end()), positions.end());
    const int64_t span = positions.back() - positions.front() + 1;
    int64_t width = std::min<int64_t>(span, procedure_.lanes_of(array_.type));
    Dims starts;
    for (const int64_t position : positions) {
      if (starts.empty() || position >= starts.back() + width)
        starts.push_back(std::min(position, positions.back() + 1 - width));
    }
    if (2 * starts.size() > positions.size()) {
      if (positions.size() > 4 && pattern.size() >= 8 && bit_width(scalar_) >= 32) {
        return gather(base, procedure_.indexer.space().lanes(pattern), {});
      }
      starts = positions;
      width = 1;
    } else {
      align(base, positions, starts, width);
    }
    std::vector<Lane> lanes;
    for (const int64_t position : pattern) {
      const int64_t start = *(std::ranges::upper_bound(starts, position) - 1);
      lanes.push_back({run_at(base + start, width), static_cast<int>(position - start)});
    }
    return assemble(lanes);
  }

  // Whole, aligned vectors are quicker to load, and are likely to serve other loads too.
  void align(const Index& base, const Dims& positions, Dims& starts, int64_t& width) const {
    const auto whole = static_cast<int64_t>(std::bit_ceil<uint64_t>(width));
    Dims aligned;
    for (const int64_t position : positions) {
      const int64_t start = position - floor_remainder(base.constant() + position, whole);
      if (aligned.empty() || start != aligned.back()) aligned.push_back(start);
    }
    if (aligned.size() > starts.size()) aligned = starts;
    if (!is_inside(base + aligned.front(), aligned.back() - aligned.front() + whole)) return;
    starts = std::move(aligned);
    width = whole;
  }

  Procedure& procedure_;
  Builder& builder_;
  const Array& array_;
  Scalar scalar_;
  int64_t size_;
  int64_t neighbours_;
};

}  // namespace

Index position_in(Procedure& procedure, const Array& array, const Index& offset) {
  const Index local = offset - array.origin;
  if (array.pitch == 0) return local;
  const auto row_of = [&](const Index& index) { return procedure.indexer.space().quotient(index, array.row_length); };
  return local + (row_of(offset) - row_of(array.origin)) * (array.pitch - array.row_length);
}

std::optional<Index> parts_of_run(Procedure& procedure, const Index& offset) {
  const plan::LaneSplit split = plan::split_by_lanes(offset);
  if (procedure.target.card || !split.varying.is_constant() || split.pattern.size() < 2) return std::nullopt;
  if (stride_of(split.pattern) != 1) return std::nullopt;
  return (split.uniform + split.pattern[0]) * 2 + procedure.indexer.space().lane_numbers(2 * offset.lanes());
}

Val address_at(Procedure& procedure, Val array, Scalar scalar, const Index& offset) {
  Builder& builder = procedure.builder;
  const int64_t bytes = bit_width(scalar) / 8;
  if (!procedure.target.card) return builder.offset(array, procedure.indexer.value_of(offset * bytes));
  // One instruction widens a narrow offset and scales it.
  const Val moving = builder.resize(procedure.indexer.value_of(offset - offset.constant()), Scalar::I64, true);
  return builder.offset(array, (moving + offset.constant()) * bytes);
}

int64_t aligned_lanes(const Procedure& procedure, Scalar scalar, const Index& offset) {
  int64_t lanes = std::clamp<int64_t>(procedure.alignment * 8 / bit_width(scalar), 1, plan::kWidestAccess);
  for (const plan::Term& term : offset.terms()) lanes = std::gcd(lanes, term.coefficient);
  return std::gcd(lanes, offset.constant());
}

Element load(Procedure& procedure, const Array& array, const Index& offset, Val mask, int64_t neighbours) {
  const Index local = position_in(procedure, array, offset);
  if (!is(array.type, kComplex)) {
    return {from_memory(array.type, Loader(procedure, array, 1, neighbours).load(local, mask))};
  }
  Loader loader(procedure, array, 2, neighbours);
  if (const std::optional<Index> parts = parts_of_run(procedure, local)) {
    const int lanes = local.lanes();
    std::vector<int> twice = lane_run(0, 2 * lanes), evens = lane_run(0, lanes), odds = evens;
    for (int& lane : twice) lane /= 2;
    for (int& lane : evens) lane = 2 * lane;
    for (int& lane : odds) lane = 2 * lane + 1;
    Builder& builder = procedure.builder;
    const Val pairs = loader.load(*parts, mask ? builder.shuffle(mask, {}, std::move(twice)) : mask);
    return {builder.shuffle(pairs, {}, std::move(evens)), builder.shuffle(pairs, {}, std::move(odds))};
  }
  return {loader.load(local * 2, mask), loader.load(local * 2 + 1, mask)};
}

}  // namespace rabbet::kernel
