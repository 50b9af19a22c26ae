#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ir/builder.h"

// Shardings and lists of devices, as XLA writes them.

namespace rabbet::formats {

// An OpSharding. Unlike a Sharding, it need not say how many devices or axes there are.
struct WrittenSharding {
  // Numbered as in the proto.
  enum class Kind : uint8_t { Replicated, Maximal, Tuple, Tiled, Manual, Unknown, Unreduced };

  Kind kind = Kind::Unknown;
  Dims tiles;
  std::vector<Kind> last_axes;  // What those of `tiles` mean that are not the array's.
  Dims devices;                 // Of Maximal, just the one.
  Dims mesh;                    // The shape of the iota that `devices` was written as, if it was.
};

// Nothing if it does not suit such an array.
std::optional<Sharding> sharding_of(const WrittenSharding& written, int64_t rank, int64_t partitions);
// The one partition that has the value, or -1.
int64_t only_partition(const WrittenSharding& written);
WrittenSharding as_written(const Sharding& sharding);
// The bytes of an OpSharding.
std::string encode_sharding(const Sharding& sharding);

// Many producers state no number of partitions, without which a manual region means nothing. Its shardings show it.
struct PartitionCount {
  int64_t most = 1;  // The devices of the largest sharding or mesh.
  bool has_manual = false;

  void note(const WrittenSharding& sharding);
  // `fallback` serves if there is a manual region and nothing names its devices.
  int64_t implied(int64_t fallback) const { return !has_manual ? 1 : most > 1 ? most : fallback; }
};

// transposed_iota(), for numbers from a file. Throws InvalidArgument at `where`.
Dims checked_iota(const Dims& sizes, Dims order, const Location& where);
// `devices` in runs of `size`.
std::vector<Dims> in_groups(const Dims& devices, int64_t size, const Location& where);

struct Mesh {
  // All or some of an axis: `size` places of it, within each of the `outer` parts that it is first cut into.
  struct Part {
    int64_t axis = 0, outer = 1, size = 0;
  };

  std::vector<std::string> names;
  Dims sizes;
  Dims ids;  // Row-major. Empty if they count up.

  // These throw InvalidArgument, at `where`.
  Part whole_axis(int64_t axis, const Location& where) const;
  Part axis_named(std::string_view name, const Location& where) const;
  // Row-major over `parts`, and then the rest of the mesh.
  Dims devices_by(std::span<const Part> parts, const Location& where) const;
  // Those of a group differ only in `parts`.
  std::vector<Dims> groups_along(std::span<const Part> parts, const Location& where) const;
};

// What one of GSPMD's custom calls on `x` means, if `target` names one. `written` is the call's own sharding.
std::optional<Value> add_gspmd_call(Builder& builder, std::string_view target, Value x, const WrittenSharding& written,
                                    int64_t partitions, const Location& where);
// The inverse: how such calls write the two sides of a ToLocal or a ToGlobal.
WrittenSharding global_side_of(const Sharding& boundary);
WrittenSharding local_side_of(const Sharding& boundary);

}  // namespace rabbet::formats
