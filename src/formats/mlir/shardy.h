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

// What follows "#sdy.mesh", "#sdy.sharding", and "manual_axes".
Attribute parse_mesh(AttributeParser& parser);
Attribute parse_sharding(AttributeParser& parser);
Attribute parse_manual_axes(AttributeParser& parser);
// "[<...>, <...>]".
Attribute parse_shardings(AttributeParser& parser);
// What follows "#" and `name`. It is Foreign, and skipped, unless it is one of the above.
Attribute parse_shardy_attribute(AttributeParser& parser, std::string_view name);

}  // namespace rabbet::formats::mlir
