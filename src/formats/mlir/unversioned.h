#pragma once

#include "formats/mlir/entries.h"

// The bytecode that MLIR writes for a module as it stands, as `stablehlo-opt --emit-bytecode` and TensorFlow do. Unlike
// VHLO, its dialects promise nothing from one release to the next.

namespace rabbet::formats::mlir {

Attribute read_stablehlo_attribute(Entries& entries, ByteReader& in);
DeclaredType read_stablehlo_type(Entries& entries, ByteReader& in);
Attribute read_chlo_attribute(ByteReader& in);
DeclaredType read_quant_type(Entries& entries, ByteReader& in);

// `name` includes the dialect. The schema lists no properties if none of the op's matter.
OpSchema unversioned_op_schema(std::string name);

}  // namespace rabbet::formats::mlir
