#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ir/type.h"

// How a program and its arrays are spread over devices.

namespace rabbet {

inline constexpr int64_t kMostDevices = 1 << 14;

// Each replica runs the whole program, and its partitions share that work. A device's *rank* is its row-major place.
struct Grid {
  int64_t replicas = 1, partitions = 1;

  int64_t size() const { return replicas * partitions; }
  bool operator==(const Grid&) const = default;
};

// Throws InvalidArgument unless both counts are positive and there are at most kMostDevices.
Grid checked_grid(int64_t replicas, int64_t partitions);

// Which partition holds which piece of an array. The default says nothing, which leaves the choice to the partitioner.
struct Sharding {
  Dims tiles;  // Into how many pieces each axis is cut. Empty if `devices` is.
  // The devices of one tile form three more axes. Along the first, their values are unrelated; along the second, they
  // add up to the tile; and along the last, which takes what is left, they are copies.
  int64_t manual = 1, unreduced = 1;
  Dims devices;  // All the partitions, row-major over those axes. Empty if each has the whole array.
  Dims closed;   // The axes that may not be cut further.
  Dims mesh;     // The sizes of the author's mesh, if there is one. Results are cut only along its axes.

  bool operator==(const Sharding&) const = default;
};

inline Sharding replicated(int64_t rank) { return {.closed = all_axes(rank)}; }

// Why `sharding` does not suit an array of that rank. Empty if it does.
std::string fault_in(const Sharding& sharding, int64_t rank);

// The type of one partition's shard. Where an axis does not divide evenly, the last shards are padded.
Type piece_of(Type whole, const Sharding& sharding);

// The shard of an array that one partition holds.
struct Shard {
  Dims origin;       // Where its piece starts in the whole array.
  int64_t term = 0;  // Its place along the unreduced axis.
};
// The Shard of each partition, for shards of the shape `piece`.
std::vector<Shard> holdings_of(const Sharding& sharding, const Dims& piece, int64_t partitions);

// The numbers below the product of `sizes`, laid out in that shape, and then read with the axes in `order`.
Dims transposed_iota(const Dims& sizes, const Dims& order);

}  // namespace rabbet
