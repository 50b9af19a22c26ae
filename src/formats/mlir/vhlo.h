#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "formats/mlir/entries.h"

// The bytecode of VHLO, the versioned dialect that portable artifacts spell StableHLO in.

namespace rabbet::formats::mlir {

Attribute read_vhlo_attribute(Entries& entries, ByteReader& in);
DeclaredType read_vhlo_type(Entries& entries, ByteReader& in);

struct OpSchema {
  std::string name;
  // The attributes that the op stores without their names, in order.
  std::vector<std::string_view> properties;
};

// "gather_v2" is "stablehlo.gather". A version that is not known keeps its own name, which nothing imports.
OpSchema vhlo_op_schema(std::string_view versioned_name);

}  // namespace rabbet::formats::mlir
