#pragma once

#include <string_view>

#include "formats/mlir/entries.h"

// The bytecode of VHLO, the versioned dialect that portable artifacts spell StableHLO in.

namespace rabbet::formats::mlir {

Attribute read_vhlo_attribute(Entries& entries, ByteReader& in);
DeclaredType read_vhlo_type(Entries& entries, ByteReader& in);

// These have the same encoding in StableHLO's own dialect.
enum class Enumeration : uint8_t {
  ComparisonDirection,
  ComparisonType,
  FftType,
  Precision,
  RngAlgorithm,
  RngDistribution,
  Transpose
};
Attribute read_enumerator(Enumeration enumeration, ByteReader& in);
Attribute read_alias(Entries& entries, ByteReader& in);

// "gather_v2" is "stablehlo.gather". A version that is not known keeps its own name, which nothing imports.
OpSchema vhlo_op_schema(std::string_view versioned_name);

}  // namespace rabbet::formats::mlir
