#pragma once

#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "formats/hlo_text.h"

// The entry point for reading programs. It tells a file's format from its contents, and calls the reader for it:
//
//   MLIR text or bytecode, JAX exports   mlir/ parses them, and stablehlo/ imports the ops into the IR
//   HLO text, protos or snapshots        hlo/ parses and imports them, and also writes them
//
// Both importers use formulas/ for the elementwise ops that the IR lacks, and bounded/ to lower dynamic sizes. The rest
// of this folder holds their other shared helpers, and the file formats for arrays and archives.

namespace rabbet::formats {

// One program of a file, or the reason that it cannot be read. A file may hold several, each of which fails alone.
using Reading = std::variant<Recording, Error>;

// Returns at least one reading, and never throws. `file` is the name used in source locations. The result keeps no
// reference to `bytes`.
std::vector<Reading> read_program_file(std::string_view bytes, const std::string& file,
                                       const ReadOptions& options = {});

}  // namespace rabbet::formats
