#include "passes/partition/digits.h"

#include <algorithm>
#include <set>

namespace rabbet::passes {
namespace {

// The sharding's devices as a grid: its tiles, its manual and unreduced axes, and last an axis of replicas.
Dims shape_of(const Sharding& sharding) {
  Dims shape = concatenated(sharding.tiles, Dims{sharding.manual, sharding.unreduced});
  shape.push_back(std::ssize(sharding.devices) / product(shape));
  return shape;
}

// The strides at which a digit must begin, if digits are to describe `sharding`.
Dims strides_in(const Sharding& sharding) {
  Dims strides = strides_of(sharding.mesh);
  const Dims shape = shape_of(sharding), steps = strides_of(shape);
  for (size_t axis = 0; axis + 1 < shape.size(); ++axis) {
    const auto device = [&](int64_t place) { return sharding.devices[place * steps[axis]]; };
    for (int64_t place = 1, run = 0; place < shape[axis]; place *= run) {
      for (run = 2; place * run < shape[axis] && device(place * run) == device(place) * run;) ++run;
      strides.insert(strides.end(), {device(place), device(place) * run});
    }
  }
  return strides;
}

}  // namespace

DigitSet set_of(std::span<const int64_t> digits) {
  DigitSet set = 0;
  for (const int64_t digit : digits) set |= DigitSet{1} << digit;
  return set;
}

DigitSet Split::digits() const {
  DigitSet set = unreduced;
  for (const Dims& axis : axes) set |= set_of(axis);
  return set;
}

Digits::Digits(int64_t partitions, std::span<const Sharding* const> shardings) {
  std::set<int64_t, std::greater<>> chain = {partitions, 1};
  for (const Sharding* sharding : shardings) {
    for (const int64_t stride : strides_in(*sharding)) {
      const auto nests = [&](int64_t other) { return std::max(stride, other) % std::min(stride, other) == 0; };
      if (0 < stride && stride < partitions && std::ranges::all_of(chain, nests)) chain.insert(stride);
    }
  }
  int64_t rest = partitions;
  for (const int64_t stride : chain) {
    for (int64_t prime = 2; rest > stride; ++prime) {
      for (; rest / stride % prime == 0; rest /= prime) {
        sizes_.push_back(prime);
        mesh_axes_.push_back(stride);
      }
    }
  }
}

Dims Digits::list(DigitSet set) const {
  Dims digits = all_axes(std::ssize(sizes_));
  std::erase_if(digits, [&](int64_t digit) { return (set >> digit & 1) == 0; });
  return digits;
}

DigitSet Digits::differing(int64_t a, int64_t b) const {
  DigitSet set = 0;
  for (int64_t digit = 0; digit < std::ssize(sizes_); ++digit) {
    if (a / stride(digit) % size(digit) != b / stride(digit) % size(digit)) set |= DigitSet{1} << digit;
  }
  return set;
}

Dims Digits::partitions(const Dims& major, const Dims& minor) const {
  return transposed_iota(sizes_, concatenated(concatenated(major, list(~set_of(major) & ~set_of(minor))), minor));
}

std::optional<Digits::Reading> Digits::read(const Sharding& sharding, int64_t rank) const {
  if (sharding.devices.empty()) return Reading{Split::whole(rank)};
  // The partition that has a 1 in one digit, and 0 in the others, shows where that digit belongs.
  const Dims shape = shape_of(sharding), places = inverse_permutation(sharding.devices);
  const auto tile_of = [&](int64_t partition) { return places[partition] / shape.back(); };
  Dims order = list(all());
  std::erase_if(order, [&](int64_t digit) { return tile_of(stride(digit)) == 0; });
  std::ranges::sort(order, std::greater(), [&](int64_t digit) { return tile_of(stride(digit)); });
  const Dims regular = partitions(order);
  for (int64_t place = 0; place < std::ssize(regular); ++place) {
    if (tile_of(regular[place]) != place / shape.back()) return std::nullopt;
  }

  std::vector<Dims> axes(shape.size() - 1);
  auto next = order.begin();
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    while (next != order.end() && count(axes[axis]) < shape[axis]) axes[axis].push_back(*next++);
    if (count(axes[axis]) != shape[axis]) return std::nullopt;
  }
  const DigitSet manual = set_of(axes[rank]), unreduced = set_of(axes[rank + 1]);
  axes.resize(rank);
  return Reading{{std::move(axes), unreduced}, manual};
}

Sharding Digits::sharding_of(const Split& split) const {
  Sharding sharding = replicated(std::ssize(split.axes));
  if (split.digits() == 0) return sharding;
  Dims order;
  for (const Dims& axis : split.axes) {
    sharding.tiles.push_back(count(axis));
    order.insert(order.end(), axis.begin(), axis.end());
  }
  sharding.unreduced = count(list(split.unreduced));
  sharding.devices = partitions(concatenated(order, list(split.unreduced)));
  return sharding;
}

Type Digits::piece_of(Type whole, const Split& split) const {
  for (size_t axis = 0; axis < split.axes.size(); ++axis) whole.dims[axis] /= count(split.axes[axis]);
  return whole;
}

Split Digits::fitted(Split split, const Dims& dims) const {
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    while (dims[axis] % count(split.axes[axis]) != 0) split.axes[axis].pop_back();
  }
  return split;
}

Split Digits::along_mesh(Split split) const {
  for (Dims& digits : split.axes) {
    auto kept = digits.begin();
    while (kept != digits.end()) {
      const auto [first, end] = std::ranges::equal_range(mesh_axes_, mesh_axes_[*kept], std::greater());
      Dims run = all_axes(end - mesh_axes_.begin());
      run.erase(run.begin(), run.begin() + (first - mesh_axes_.begin()));
      if (digits.end() - kept < std::ssize(run) || !std::equal(run.begin(), run.end(), kept)) break;
      kept += std::ssize(run);
    }
    digits.erase(kept, digits.end());
  }
  return split;
}

}  // namespace rabbet::passes
