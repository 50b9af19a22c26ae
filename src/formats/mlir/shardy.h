#pragma once

#include "formats/mlir/entries.h"
#include "formats/mlir/text_parser.h"

// Shardy's attributes, from bytecode and from text, as these dictionaries and arrays:
//   a mesh              {axes: [{name, size}], device_ids}
//   an axis             {name}, and for a part of one also {pre_size, size}
//   a sharding          {mesh: a mesh or its name, dimensions: [{axes, is_closed}], unreduced: axes}
//   shardings by value  an array of shardings
//   manual axes         an array of names

namespace rabbet::formats::mlir {

Attribute read_shardy_attribute(Entries& entries, ByteReader& in);

// These parse the text that follows "#sdy.mesh", "#sdy.sharding" and "manual_axes", respectively.
Attribute parse_mesh(AttributeParser& parser);
Attribute parse_sharding(AttributeParser& parser);
Attribute parse_manual_axes(AttributeParser& parser);
// Parses a list of shardings, "[<...>, <...>]".
Attribute parse_shardings(AttributeParser& parser);
// Parses the text that follows "#" and `name`. An attribute other than those above is skipped, and becomes Foreign.
Attribute parse_shardy_attribute(AttributeParser& parser, std::string_view name);

}  // namespace rabbet::formats::mlir
