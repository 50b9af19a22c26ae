#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ir/builder.h"

// Converts between the IR's shardings and XLA's forms of shardings, meshes and device lists. For example,
//
//   {devices=[2,1,2]<=[4] last_tile_dim_replicate}
//
// has tiles {2, 1, 2}, last_axes {Replicated} and devices {0, 1, 2, 3}. It splits a matrix's rows into two shards, the
// first on devices 0 and 1, and the second on devices 2 and 3.

namespace rabbet::formats {

// XLA's OpSharding. Unlike the IR's Sharding, it need not state the number of devices or the array's rank.
struct WrittenSharding {
  // Numbered as in the proto.
  enum class Kind : uint8_t { Replicated, Maximal, Tuple, Tiled, Manual, Unknown, Unreduced };

  Kind kind = Kind::Unknown;
  Dims tiles;
  std::vector<Kind> last_axes;  // The meaning of each axis of `tiles` beyond the array's rank.
  Dims devices;                 // For Maximal, the single device.
  Dims mesh;                    // The shape of the iota, if `devices` was written as one.
};

// Converts to the IR's form. Returns nothing if `written` is not valid for an array of this rank.
std::optional<Sharding> sharding_of(const WrittenSharding& written, int64_t rank, int64_t partitions);
// The partition that holds a value with a Maximal sharding, or -1 for any other sharding.
int64_t only_partition(const WrittenSharding& written);
WrittenSharding as_written(const Sharding& sharding);
// Serialises `sharding` as an OpSharding proto.
std::string encode_sharding(const Sharding& sharding);

// Infers the number of partitions from a program's shardings. A manual region needs that number, and many producers do
// not state it.
struct PartitionCount {
  int64_t most = 1;  // The number of devices in the largest sharding or mesh.
  bool has_manual = false;

  void note(const WrittenSharding& sharding);
  // Returns `fallback` if there is a manual region but no sharding or mesh has more than one device.
  int64_t implied(int64_t fallback) const { return !has_manual ? 1 : most > 1 ? most : fallback; }
};

// transposed_iota(), with its arguments validated because they come from a file. Throws InvalidArgument at `where`.
Dims checked_iota(const Dims& sizes, Dims order, const Location& where);
// Splits `devices` into consecutive groups of `size`.
std::vector<Dims> in_groups(const Dims& devices, int64_t size, const Location& where);

struct Mesh {
  // An axis or a sub-axis: the middle factor when the axis is reshaped to [outer, size, rest].
  struct Part {
    int64_t axis = 0, outer = 1, size = 0;
  };

  std::vector<std::string> names;
  Dims sizes;
  Dims ids;  // The device ids in row-major order. Empty means 0, 1, 2 and so on.

  // These methods throw InvalidArgument at `where`.
  Part whole_axis(int64_t axis, const Location& where) const;
  Part axis_named(std::string_view name, const Location& where) const;
  // Lists the devices in row-major order of `parts`, with the rest of the mesh varying fastest.
  Dims devices_by(std::span<const Part> parts, const Location& where) const;
  // Groups the devices so that the members of a group differ only in their coordinates along `parts`.
  std::vector<Dims> groups_along(std::span<const Part> parts, const Location& where) const;
};

// Imports one of GSPMD's sharding custom calls on `x`, whose own sharding is `written`. Returns nothing if `target` is
// not such a call.
std::optional<Value> add_gspmd_call(Builder& builder, std::string_view target, Value x, const WrittenSharding& written,
                                    int64_t partitions, const Location& where);
// For printing: the shardings that such calls put on the global and the local side of a ToLocal or a ToGlobal.
WrittenSharding global_side_of(const Sharding& boundary);
WrittenSharding local_side_of(const Sharding& boundary);

}  // namespace rabbet::formats
