#include "formats/sharding.h"

#include <algorithm>

#include "formats/hlo/proto_devices.h"

namespace rabbet::formats {
namespace {

using Kind = WrittenSharding::Kind;

int64_t count_devices(const Dims& sizes, const Location& where) {
  int64_t count = 1;
  for (const int64_t size : sizes) {
    if (size < 1 || size > kMostDevices / count) throw invalid(where, "there cannot be [{}] devices", join(sizes));
    count *= size;
  }
  return count;
}

// For each device, its row-major index over the first `axes` axes of the shape [tiles..., manual, unreduced].
Dims places_of(const Sharding& sharding, int64_t partitions, int64_t axes) {
  const Dims shape = concatenated(sharding.tiles, Dims{sharding.manual, sharding.unreduced});
  const int64_t run = partitions / product(std::span(shape).first(std::min(axes, std::ssize(shape))));
  Dims places(partitions, 0);
  for (int64_t i = 0; i < std::ssize(sharding.devices); ++i) places[sharding.devices[i]] = i / run;
  return places;
}

// Merges the shardings on the two sides of a manual region's boundary into the attribute of a ToLocal or a ToGlobal.
// `global` says which shard each device has, and `local` says which devices may hold different values.
Sharding boundary_of(const Sharding& global, const Sharding& local, int64_t rank, const Location& where) {
  const int64_t partitions = std::max(std::ssize(global.devices), std::ssize(local.devices));
  if (partitions == 0) return {};
  const int64_t pieces = product(global.tiles) * global.unreduced;
  if (local.manual % pieces != 0 || (!global.devices.empty() && global.devices.size() != local.devices.size())) {
    throw unimplemented(where, "no support for an array that is cut along more than the manual axes of its region");
  }
  const Dims term = places_of(global, partitions, rank + 2), group = places_of(local, partitions, rank + 1);
  Sharding boundary = {.tiles = global.devices.empty() ? Dims(rank, 1) : global.tiles,
                       .manual = local.manual / pieces,
                       .unreduced = global.unreduced,
                       .devices = all_axes(partitions),
                       .mesh = global.mesh};
  std::ranges::sort(boundary.devices, {},
                    [&](int64_t id) { return std::tuple(term[id], group[id] % local.manual, id); });
  const Dims shape = {product(boundary.tiles), boundary.unreduced, boundary.manual, partitions / local.manual};
  boundary.devices = pick(boundary.devices, transposed_iota(shape, {0, 2, 1, 3}));
  return boundary;
}

}  // namespace

void PartitionCount::note(const WrittenSharding& sharding) {
  most = std::max(most, std::ssize(sharding.devices));
  has_manual |= sharding.kind == Kind::Manual;
}

std::optional<Sharding> sharding_of(const WrittenSharding& written, int64_t rank, int64_t partitions) {
  if (written.kind == Kind::Unknown) return Sharding();
  Sharding sharding = replicated(rank);
  if (written.kind == Kind::Manual || written.kind == Kind::Unreduced) {
    (written.kind == Kind::Manual ? sharding.manual : sharding.unreduced) = partitions;
    sharding.tiles = Dims(rank, 1);
    sharding.devices = all_axes(partitions);
  }
  if (written.kind != Kind::Tiled) return sharding;
  if (std::ssize(written.tiles) != rank + std::ssize(written.last_axes)) return std::nullopt;
  Dims order = all_axes(rank);
  for (const Kind kind : {Kind::Manual, Kind::Unreduced, Kind::Replicated}) {
    for (int64_t axis = rank; axis < std::ssize(written.tiles); ++axis) {
      if (written.last_axes[axis - rank] == kind) order.push_back(axis);
    }
  }
  if (order.size() != written.tiles.size()) return std::nullopt;
  const Dims places = checked_iota(written.tiles, order, {});
  if (places.size() != written.devices.size()) return std::nullopt;
  for (int64_t axis = rank; axis < std::ssize(written.tiles); ++axis) {
    if (written.last_axes[axis - rank] == Kind::Manual) sharding.manual *= written.tiles[axis];
    if (written.last_axes[axis - rank] == Kind::Unreduced) sharding.unreduced *= written.tiles[axis];
  }
  sharding.tiles.assign(written.tiles.begin(), written.tiles.begin() + rank);
  sharding.devices = pick(written.devices, places);
  sharding.mesh = written.mesh;
  return fault_in(sharding, rank).empty() ? std::optional(sharding) : std::nullopt;
}

int64_t only_partition(const WrittenSharding& written) {
  return written.kind == Kind::Maximal && !written.devices.empty() ? written.devices.front() : -1;
}

WrittenSharding as_written(const Sharding& sharding) {
  const int64_t count = std::ssize(sharding.devices);
  const int64_t distinct = product(sharding.tiles) * sharding.manual * sharding.unreduced;
  if (distinct == 1) return {.kind = Kind::Replicated};
  if (sharding.manual == count) return {.kind = Kind::Manual};
  if (sharding.unreduced == count) return {.kind = Kind::Unreduced};
  WrittenSharding written = {.kind = Kind::Tiled, .tiles = sharding.tiles, .devices = sharding.devices};
  for (const auto& [kind, size] :
       {std::pair(Kind::Manual, sharding.manual), std::pair(Kind::Unreduced, sharding.unreduced),
        std::pair(Kind::Replicated, count / distinct)}) {
    if (size == 1) continue;
    written.last_axes.push_back(kind);
    written.tiles.push_back(size);
  }
  return written;
}

std::string encode_sharding(const Sharding& sharding) { return hlo::encode_sharding(as_written(sharding)).finish(); }

Dims checked_iota(const Dims& sizes, Dims order, const Location& where) {
  count_devices(sizes, where);
  if (order.empty()) order = all_axes(std::ssize(sizes));
  if (std::ranges::is_permutation(order, all_axes(std::ssize(sizes)))) return transposed_iota(sizes, order);
  throw invalid(where, "({}) must name each axis of [{}] once", join(order), join(sizes));
}

std::vector<Dims> in_groups(const Dims& devices, int64_t size, const Location& where) {
  if (size < 1 || std::ssize(devices) % size != 0) {
    throw invalid(where, "{} devices cannot form groups of {}", devices.size(), size);
  }
  std::vector<Dims> groups;
  for (auto first = devices.begin(); first != devices.end(); first += size) groups.emplace_back(first, first + size);
  return groups;
}

Mesh::Part Mesh::whole_axis(int64_t axis, const Location& where) const {
  if (axis < 0 || axis >= std::ssize(sizes)) throw invalid(where, "the mesh has no axis {}", axis);
  return {.axis = axis, .size = sizes[axis]};
}

Mesh::Part Mesh::axis_named(std::string_view name, const Location& where) const {
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) throw invalid(where, "the mesh has no axis named \"{}\"", name);
  return whole_axis(found - names.begin(), where);
}

Dims Mesh::devices_by(std::span<const Part> parts, const Location& where) const {
  const int64_t count = count_devices(sizes, where);
  if (!ids.empty() && std::ssize(ids) != count) {
    throw invalid(where, "a mesh of [{}] cannot have {} devices", join(sizes), ids.size());
  }
  const Dims strides = strides_of(sizes);
  Dims keys(count, 0), shape;
  for (const auto& [axis, outer, size] : parts) {
    if (sizes[axis] % count_devices({outer, size}, where) != 0) {
      throw invalid(where, "an axis of {} has no part ({}){}", sizes[axis], outer, size);
    }
    shape.push_back(size);
    count_devices(shape, where);
    const int64_t stride = strides[axis] * sizes[axis] / outer / size;
    for (int64_t i = 0; i < count; ++i) keys[i] = keys[i] * size + i / stride % size;
  }
  Dims places = all_axes(count);
  std::ranges::sort(places, {}, [&](int64_t i) { return std::pair(keys[i], i); });
  for (int64_t i = 0; i < count; ++i) {
    if (keys[places[i]] != i * product(shape) / count) throw invalid(where, "an axis of the mesh is used twice");
  }
  return ids.empty() ? places : pick(ids, places);
}

std::vector<Dims> Mesh::groups_along(std::span<const Part> parts, const Location& where) const {
  const Dims devices = devices_by(parts, where);
  int64_t size = 1;
  for (const Part& part : parts) size *= part.size;
  return in_groups(pick(devices, transposed_iota({size, std::ssize(devices) / size}, {1, 0})), size, where);
}

std::optional<Value> add_gspmd_call(Builder& builder, std::string_view target, Value x, const WrittenSharding& written,
                                    int64_t partitions, const Location& where) {
  const std::optional<Op> op = op_from_hlo(target);
  if (!op || !has(*op, kAnnotation)) return std::nullopt;
  const int64_t rank = x.type().rank();
  std::optional<Sharding> sharding = sharding_of(written, rank, partitions);
  if (!sharding) throw invalid(where, "{}: the sharding does not suit {}", target, x.type());
  if (op != Op::Constrain) {
    const Sharding before = x.op() == Op::Constrain ? x->attrs<Sharding>() : Sharding();
    sharding =
        op == Op::ToLocal ? boundary_of(before, *sharding, rank, where) : boundary_of(*sharding, before, rank, where);
  }
  return builder.add({.op = *op, .operands = {x}, .attributes = *std::move(sharding)}).result();
}

WrittenSharding global_side_of(const Sharding& boundary) {
  if (boundary.devices.empty()) return as_written(boundary);
  const int64_t tiles = product(boundary.tiles), count = std::ssize(boundary.devices);
  const Dims shape = {tiles, boundary.manual, boundary.unreduced, count / tiles / boundary.manual / boundary.unreduced};
  return as_written({.tiles = boundary.tiles,
                     .unreduced = boundary.unreduced,
                     .devices = pick(boundary.devices, transposed_iota(shape, {0, 2, 1, 3}))});
}

WrittenSharding local_side_of(const Sharding& boundary) {
  return as_written({.tiles = Dims(boundary.tiles.size(), 1),
                     .manual = product(boundary.tiles) * boundary.manual * boundary.unreduced,
                     .devices = boundary.devices});
}

}  // namespace rabbet::formats
