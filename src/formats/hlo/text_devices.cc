#include "formats/hlo/text_devices.h"

#include <algorithm>

#include "formats/hlo/parse_arrays.h"

namespace rabbet::formats::hlo {
namespace {

using Kind = WrittenSharding::Kind;

constexpr std::string_view kKinds[] = {"replicated", "maximal", "", "devices", "manual", "unknown", "unreduced"};

Dims parse_list(Lexer& lexer, std::string_view open, std::string_view close) {
  Dims numbers;
  lexer.list(open, close, [&] { numbers.push_back(lexer.integer()); });
  return numbers;
}

// Parses an iota such as "[2,4]T(1,0)", whose shape is stored in `mesh`, or a list such as "0,2,1,3".
Dims parse_devices(Lexer& lexer, Dims& mesh) {
  if (lexer.sees("[")) {
    const Lexer start = lexer;
    mesh = parse_list(lexer, "[", "]");
    return checked_iota(mesh, lexer.accept_word("T") ? parse_list(lexer, "(", ")") : Dims(), start.location());
  }
  Dims devices = {lexer.integer()};
  while (lexer.accept(",")) devices.push_back(lexer.integer());
  return devices;
}

Kind parse_kind(Lexer& lexer) {
  const auto* found = std::ranges::find(kKinds, lexer.peek_word());
  if (found == std::end(kKinds) || found->empty()) throw lexer.unexpected("a kind of sharding");
  lexer.accept(*found);
  return static_cast<Kind>(found - kKinds);
}

WrittenSharding parse_sharding(Lexer& lexer) {
  WrittenSharding sharding;
  if (Lexer ahead = lexer; ahead.accept("{") && ahead.peek_word().ends_with("mesh")) {
    lexer.raw_value();  // A sharding by named axes is skipped, as Shardy's own attribute says it more exactly.
    return sharding;
  }
  lexer.expect("{");
  while (!lexer.accept("}")) {
    if (lexer.accept("device=")) {
      sharding.devices = {lexer.integer()};
    } else if (lexer.accept_word("last_tile_dim_replicate")) {
      sharding.last_axes = {Kind::Replicated};
    } else if (lexer.accept("last_tile_dims=")) {
      lexer.list("{", "}", [&] { sharding.last_axes.push_back(parse_kind(lexer)); });
    } else if (lexer.accept("metadata=") || lexer.accept_word("shard_as") || lexer.accept_word("shard_like")) {
      lexer.raw_value();
    } else if ((sharding.kind = parse_kind(lexer)) == Kind::Tiled) {
      lexer.expect("=");
      sharding.tiles = parse_list(lexer, "[", "]");
      lexer.accept("<=");
      sharding.devices = parse_devices(lexer, sharding.mesh);
    }
  }
  return sharding;
}

std::string parse_axis_name(Lexer& lexer) {
  lexer.expect("'");
  std::string name(lexer.word("the name of an axis"));
  lexer.expect("'");
  return name;
}

std::vector<Dims> parse_mesh_groups(Lexer& lexer) {
  const Location where = lexer.location();
  Mesh mesh;
  lexer.list("[", "]", [&] {
    mesh.names.push_back(parse_axis_name(lexer));
    lexer.expect("=");
    mesh.sizes.push_back(lexer.integer());
  });
  if (Dims shape; lexer.accept(",")) {
    lexer.expect("device_ids=(");
    mesh.ids = parse_devices(lexer, shape);
    lexer.expect(")");
  }
  std::vector<Mesh::Part> parts;
  lexer.list("{", "}", [&] {
    Mesh::Part& part = parts.emplace_back(mesh.axis_named(parse_axis_name(lexer), where));
    if (!lexer.accept(":(")) return;
    part.outer = lexer.integer();
    lexer.expect(")");
    part.size = lexer.integer();
  });
  return mesh.groups_along(parts, where);
}

}  // namespace

std::vector<WrittenSharding> parse_shardings(Lexer& lexer) {
  if (Lexer ahead = lexer; ahead.accept("{") && !ahead.sees("{")) return {parse_sharding(lexer)};
  std::vector<WrittenSharding> members;
  lexer.list("{", "}", [&] { members.push_back(parse_sharding(lexer)); });
  return members;
}

std::string to_string(const WrittenSharding& sharding) {
  const auto name = [](Kind kind) { return kKinds[static_cast<size_t>(kind)]; };
  std::string words(name(sharding.kind));
  if (sharding.kind == Kind::Maximal) words += text(" device={}", sharding.devices.front());
  if (sharding.kind == Kind::Tiled) words += text("=[{}]{}", join(sharding.tiles), join(sharding.devices));
  std::vector<std::string_view> last_axes;
  for (const Kind kind : sharding.last_axes) last_axes.push_back(name(kind));
  if (sharding.last_axes == std::vector{Kind::Replicated}) return "{" + words + " last_tile_dim_replicate}";
  return "{" + words + (last_axes.empty() ? "}" : " last_tile_dims={" + join(last_axes, ", ") + "}}");
}

std::vector<Dims> parse_groups(Lexer& lexer) {
  if (lexer.accept_word("mesh")) return parse_mesh_groups(lexer);
  if (lexer.sees("[")) {
    const Lexer start = lexer;
    Dims shape = parse_list(lexer, "[", "]"), mesh;
    if (shape.size() != 2 || !lexer.accept("<=") || !lexer.sees("[")) throw start.unexpected("groups like [2,4]<=[8]");
    return in_groups(parse_devices(lexer, mesh), shape[1], start.location());
  }
  std::vector<Dims> groups;
  lexer.list("{", "}", [&] { groups.push_back(parse_integers(lexer)); });
  return groups;
}

std::string groups_text(const std::vector<Dims>& groups) {
  std::vector<std::string> lists;
  for (const Dims& group : groups) lists.push_back("{" + join(group) + "}");
  return "{" + join(lists) + "}";
}

}  // namespace rabbet::formats::hlo
