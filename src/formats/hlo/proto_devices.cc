#include "formats/hlo/proto_devices.h"

namespace rabbet::formats::hlo {
namespace {

using Kind = WrittenSharding::Kind;

constexpr int kKind = 1, kTiles = 3, kDevices = 4, kMembers = 5, kReplicatesLastTileAxis = 6, kLastAxes = 8,
              kIotaSizes = 9, kIotaOrder = 10, kNamed = 14;

Kind kind_of(const Message& in, uint64_t number) {
  if (number > static_cast<uint64_t>(Kind::Unreduced)) throw in.invalid("no kind of sharding is numbered {}", number);
  return static_cast<Kind>(number);
}

WrittenSharding decode_sharding(const Message& in) {
  if (in.has(kNamed)) return {};
  WrittenSharding sharding = {.kind = kind_of(in, in.integer(kKind)),
                              .tiles = in.integers(kTiles),
                              .devices = in.integers(kDevices),
                              .mesh = in.integers(kIotaSizes)};
  for (const int64_t number : in.integers(kLastAxes)) sharding.last_axes.push_back(kind_of(in, number));
  if (in.integer(kReplicatesLastTileAxis) != 0) sharding.last_axes = {Kind::Replicated};
  if (!sharding.mesh.empty()) sharding.devices = checked_iota(sharding.mesh, in.integers(kIotaOrder), {});
  return sharding;
}

}  // namespace

std::vector<WrittenSharding> decode_shardings(const Message& in) {
  if (kind_of(in, in.integer(kKind)) != Kind::Tuple) return {decode_sharding(in)};
  std::vector<WrittenSharding> members;
  for (const Message& member : in.messages(kMembers)) members.push_back(decode_sharding(member));
  return members;
}

MessageWriter encode_sharding(const WrittenSharding& sharding) {
  MessageWriter out;
  out.integer(kKind, static_cast<int64_t>(sharding.kind));
  out.integers(kTiles, sharding.tiles).integers(kDevices, sharding.devices);
  if (sharding.last_axes == std::vector{Kind::Replicated}) return out.integer(kReplicatesLastTileAxis, 1);
  for (const Kind kind : sharding.last_axes) out.integer(kLastAxes, static_cast<int64_t>(kind));
  return out;
}

std::vector<Dims> decode_iota_groups(const Message& in) {
  return in_groups(checked_iota(in.integers(3), in.integers(4), {}), in.integer(2), {});
}

std::vector<Dims> decode_mesh_groups(const Message& in) {
  const Message described = in.message(1), iota = described.message(3);
  Mesh mesh = {.ids = described.has(3) ? checked_iota(iota.integers(1), iota.integers(2), {}) : described.integers(2)};
  for (const Message& axis : described.messages(1)) mesh.sizes.push_back(axis.integer(2));
  std::vector<Mesh::Part> parts;
  for (const Message& axis : in.messages(2)) {
    Mesh::Part& part = parts.emplace_back(mesh.whole_axis(axis.integer(1), {}));
    if (axis.has(2)) part = {part.axis, axis.message(2).integer(1), axis.message(2).integer(2)};
  }
  return mesh.groups_along(parts, {});
}

}  // namespace rabbet::formats::hlo
