#pragma once

#include <string_view>

#include "formats/mlir/entries.h"

// Decodes the bytecode of VHLO, the versioned dialect in which portable artifacts store StableHLO.

namespace rabbet::formats::mlir {

Attribute read_vhlo_attribute(Entries& entries, ByteReader& in);
DeclaredType read_vhlo_type(Entries& entries, ByteReader& in);

// Enumerators and aliases have the same encoding in the unversioned StableHLO dialect, whose decoder shares these.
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

// Maps a name such as "gather_v2" to "stablehlo.gather" and its properties. An unknown version keeps its VHLO name,
// which the importer refuses.
OpSchema vhlo_op_schema(std::string_view versioned_name);

}  // namespace rabbet::formats::mlir
