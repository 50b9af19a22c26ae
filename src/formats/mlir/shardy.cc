#include "formats/mlir/shardy.h"

namespace rabbet::formats::mlir {
namespace {

enum class AttributeCode : uint64_t {
  ManualAxes = 0,
  MeshAxis = 1,
  Mesh = 2,
  SubAxis = 3,
  Axis = 4,
  Dimension = 5,
  Sharding = 6,
  Shardings = 7,
  UnreducedSharding = 15,
  UnreducedShardings = 16,
};

Attribute parse_array(AttributeParser& parser, std::string_view open, std::string_view close,
                      Attribute (*parse)(AttributeParser&)) {
  Attribute array{.kind = Attribute::Kind::Array};
  parser.lexer.list(open, close, [&] { array.members.push_back({.value = parser.keep(parse(parser))}); });
  return array;
}

Attribute parse_name(AttributeParser& parser) { return string_attribute(parser.name()); }

// Parses an axis of a mesh, such as "x"=2.
Attribute parse_mesh_axis(AttributeParser& parser) {
  const Attribute* name = parser.keep(parse_name(parser));
  parser.lexer.expect("=");
  return dictionary_of({{"name", name}, {"size", parser.keep(integer_attribute(parser.lexer.integer()))}});
}

// Parses an axis such as "x", or a sub-axis such as "x":(2)4.
Attribute parse_axis(AttributeParser& parser) {
  Lexer& lexer = parser.lexer;
  NamedAttributes fields = {{"name", parser.keep(parse_name(parser))}};
  if (lexer.accept(":(")) {
    fields.push_back({"pre_size", parser.keep(integer_attribute(lexer.integer()))});
    lexer.expect(")");
    fields.push_back({"size", parser.keep(integer_attribute(lexer.integer()))});
  }
  return dictionary_of(std::move(fields));
}

// Parses the sharding of one dimension, such as {"x", ?}p1. "?" makes it open, and the priority p1 is ignored.
Attribute parse_dimension(AttributeParser& parser) {
  Lexer& lexer = parser.lexer;
  Attribute axes{.kind = Attribute::Kind::Array};
  bool is_closed = true;
  lexer.list("{", "}", [&] {
    if (lexer.accept("?")) {
      is_closed = false;
    } else {
      axes.members.push_back({.value = parser.keep(parse_axis(parser))});
    }
  });
  if (lexer.sees("p")) lexer.word("a priority");
  return dictionary_of(
      {{"axes", parser.keep(std::move(axes))}, {"is_closed", parser.keep(integer_attribute(is_closed))}});
}

}  // namespace

// This relies on braced initialisers being evaluated left to right, so that the fields are read in their stored order.
Attribute read_shardy_attribute(Entries& entries, ByteReader& in) {
  const auto array = [&] { return &entries.keep(entries.read_array(in)); };
  const auto string = [&] { return &entries.keep(entries.read_string(in)); };
  const auto integer = [&] { return &entries.keep(integer_attribute(in.signed_varint())); };
  switch (const auto code = static_cast<AttributeCode>(in.varint())) {
    case AttributeCode::ManualAxes:
    case AttributeCode::Shardings:
    case AttributeCode::UnreducedShardings: return entries.read_array(in);
    case AttributeCode::MeshAxis: return dictionary_of({{"name", string()}, {"size", integer()}});
    case AttributeCode::Mesh:
      return dictionary_of({{"axes", array()}, {"device_ids", &entries.keep(read_integers(in))}});
    case AttributeCode::SubAxis: return dictionary_of({{"pre_size", integer()}, {"size", integer()}});
    case AttributeCode::Axis: {
      const NamedAttribute name = {"name", string()};
      const auto [index, is_part] = in.flagged();
      NamedAttributes fields = is_part ? entries.attribute(index).members : NamedAttributes();
      fields.push_back(name);
      return dictionary_of(std::move(fields));
    }
    case AttributeCode::Dimension:
      return dictionary_of({{"axes", array()}, {"is_closed", &entries.keep(integer_attribute(in.byte()))}});
    case AttributeCode::Sharding:
    case AttributeCode::UnreducedSharding: {
      NamedAttributes fields = {
          {"mesh", &entries.read_attribute(in)}, {"dimensions", array()}, {"replicated", array()}};
      if (code == AttributeCode::UnreducedSharding) fields.push_back({"unreduced", array()});
      return dictionary_of(std::move(fields));
    }
    default: return {};
  }
}

Attribute parse_mesh(AttributeParser& parser) {
  Lexer& lexer = parser.lexer;
  lexer.expect("<");
  const Attribute* axes = parser.keep(parse_array(parser, "[", "]", parse_mesh_axis));
  Dims ids;
  if (lexer.accept(",")) {
    lexer.expect("device_ids");
    lexer.expect("=");
    lexer.list("[", "]", [&] { ids.push_back(lexer.integer()); });
  }
  lexer.expect(">");
  return dictionary_of({{"axes", axes}, {"device_ids", parser.keep(integers_attribute(ids))}});
}

Attribute parse_sharding(AttributeParser& parser) {
  Lexer& lexer = parser.lexer;
  lexer.expect("<");
  const bool is_named = lexer.accept("@");
  if (!is_named) lexer.expect("mesh");
  NamedAttributes fields = {{"mesh", parser.keep(is_named ? parse_name(parser) : parse_mesh(parser))}};
  lexer.expect(",");
  fields.push_back({"dimensions", parser.keep(parse_array(parser, "[", "]", parse_dimension))});
  while (lexer.accept(",")) {
    const std::string_view name = lexer.word("'replicated' or 'unreduced'");
    lexer.expect("=");
    fields.push_back({name, parser.keep(parse_array(parser, "{", "}", parse_axis))});
  }
  lexer.expect(">");
  return dictionary_of(std::move(fields));
}

Attribute parse_manual_axes(AttributeParser& parser) { return parse_array(parser, "{", "}", parse_name); }

Attribute parse_shardings(AttributeParser& parser) { return parse_array(parser, "[", "]", parse_sharding); }

Attribute parse_shardy_attribute(AttributeParser& parser, std::string_view name) {
  Lexer& lexer = parser.lexer;
  if (name == "sdy.mesh") return parse_mesh(parser);
  if (name == "sdy.sharding") return parse_sharding(parser);
  Attribute parsed;
  if (name == "sdy.sharding_per_value") {
    lexer.expect("<");
    parsed = parse_shardings(parser);
  } else if (name == "sdy" && lexer.accept("<manual_axes")) {
    parsed = parse_manual_axes(parser);
  } else {
    skip(lexer);
    return {};
  }
  lexer.expect(">");
  return parsed;
}

}  // namespace rabbet::formats::mlir
