#pragma once

#include "formats/mlir/entries.h"

// Decodes the unversioned bytecode of StableHLO, CHLO and the quant dialect, as `stablehlo-opt --emit-bytecode` and
// TensorFlow write it. Unlike VHLO, these encodings may change from one release to the next.

namespace rabbet::formats::mlir {

Attribute read_stablehlo_attribute(Entries& entries, ByteReader& in);
DeclaredType read_stablehlo_type(Entries& entries, ByteReader& in);
Attribute read_chlo_attribute(ByteReader& in);
DeclaredType read_quant_type(Entries& entries, ByteReader& in);

// `name` includes the dialect. The schema lists no properties if the importer needs none of them.
OpSchema unversioned_op_schema(std::string name);

}  // namespace rabbet::formats::mlir
