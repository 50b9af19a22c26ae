#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ir/module.h"

// Reads StableHLO as MLIR text, in its pretty and generic forms.

namespace rabbet::formats {

// A part of a file between `// -----` lines.
struct Chunk {
  std::string_view text;
  int first_line = 1;
};
// Splits `text` into chunks, and drops any that hold only comments and white space.
std::vector<Chunk> split_chunks(std::string_view text);

// Reads the programs of a chunk: its `main`, or else each function that no other calls. `argument_types` resolves
// dynamic shapes. Each `check` op of StableHLO's test suites becomes a custom call with side effects and no results.
// Its target is the op's name without `_const`, its operands are (actual, expected), and its configuration holds the
// tolerances.
std::vector<Module> read_stablehlo_text(const Chunk& chunk, const std::string& file,
                                        const std::optional<std::vector<Type>>& argument_types = std::nullopt);

}  // namespace rabbet::formats
