#pragma once

#include "formats/mlir/entries.h"

// Decodes the bytecode of MLIR's builtin dialect. A portable artifact uses it only for locations, the module's
// attributes, and the types of the values that pass through Shardy's ops.

namespace rabbet::formats::mlir {

Attribute read_builtin_attribute(Entries& entries, ByteReader& in);
DeclaredType read_builtin_type(Entries& entries, ByteReader& in);

// One node of a location, which in MLIR is a tree of names, call sites and file positions.
struct LocationPart {
  std::string_view name;
  std::string_view file;
  int line = 0;
  int column = 0;
  std::vector<uint64_t> children;  // Attribute indices, innermost first.
};
LocationPart read_builtin_location(Entries& entries, ByteReader& in);

}  // namespace rabbet::formats::mlir
