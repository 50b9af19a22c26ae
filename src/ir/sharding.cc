#include "ir/sharding.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "base/error.h"

namespace rabbet {

Grid checked_grid(int64_t replicas, int64_t partitions) {
  if (replicas > 0 && partitions > 0 && replicas <= kMostDevices / partitions) return {replicas, partitions};
  throw invalid({}, "a program cannot have {} replicas of {} partitions: it runs on 1 to {} devices", replicas,
                partitions, kMostDevices);
}

std::string fault_in(const Sharding& sharding, int64_t rank) {
  const auto is_axis = [&](int64_t axis) { return 0 <= axis && axis < rank; };
  if (!std::ranges::all_of(sharding.closed, is_axis) ||
      std::ssize(sharding.tiles) != (sharding.devices.empty() ? 0 : rank)) {
    return text("the sharding does not suit an array of rank {}", rank);
  }
  int64_t copies = std::max<int64_t>(std::ssize(sharding.devices), 1);
  for (const int64_t count : concatenated(sharding.tiles, Dims{sharding.manual, sharding.unreduced})) {
    if (count < 1 || copies % count != 0) {
      return text("{} devices cannot hold [{}] tiles", sharding.devices.size(), join(sharding.tiles));
    }
    copies /= count;
  }
  Dims sorted = sharding.devices;
  std::ranges::sort(sorted);
  if (sorted == all_axes(std::ssize(sorted))) return {};
  return text("a sharding must name each partition once, got {}", join(sharding.devices));
}

Type piece_of(Type whole, const Sharding& sharding) {
  for (size_t axis = 0; axis < sharding.tiles.size(); ++axis) {
    whole.dims[axis] = ceil_divide(whole.dims[axis], sharding.tiles[axis]);
  }
  return whole;
}

std::vector<Shard> holdings_of(const Sharding& sharding, const Dims& piece, int64_t partitions) {
  std::vector<Shard> holdings(partitions, {.origin = Dims(piece.size(), 0)});
  if (sharding.devices.empty()) return holdings;
  Dims shape = concatenated(sharding.tiles, Dims{sharding.manual, sharding.unreduced});
  shape.push_back(partitions / product(shape));
  Dims index(shape.size(), 0);
  for (const int64_t device : sharding.devices) {
    for (size_t axis = 0; axis < piece.size(); ++axis) holdings[device].origin[axis] = index[axis] * piece[axis];
    holdings[device].term = index[piece.size() + 1];
    advance(index, shape);
  }
  return holdings;
}

Dims transposed_iota(const Dims& sizes, const Dims& order) {
  const Dims shape = pick(sizes, order), strides = pick(strides_of(sizes), order);
  Dims numbers, index(shape.size(), 0);
  do {
    int64_t& number = numbers.emplace_back(0);
    for (size_t axis = 0; axis < shape.size(); ++axis) number += index[axis] * strides[axis];
  } while (advance(index, shape));
  return numbers;
}

}  // namespace rabbet
