#pragma once

#include "formats/mlir/entries.h"

// The bytecode of MLIR's builtin dialect. A portable artifact uses it only for locations, the module's attributes, and
// the types that Shardy's ops pass through.

namespace rabbet::formats::mlir {

Attribute read_builtin_attribute(Entries& entries, ByteReader& in);
DeclaredType read_builtin_type(Entries& entries, ByteReader& in);

// One level of a location.
struct LocationPart {
  std::string_view name;
  std::string_view file;
  int line = 0;
  int column = 0;
  std::vector<uint64_t> children;  // Attribute indices, innermost first.
};
LocationPart read_builtin_location(Entries& entries, ByteReader& in);

}  // namespace rabbet::formats::mlir
