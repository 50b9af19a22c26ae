#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ir/module.h"

// StableHLO as MLIR text, in its pretty and generic forms.

namespace rabbet::formats {

// A part of a file between `// -----` lines.
struct Chunk {
  std::string_view text;
  int first_line = 1;
};
// Those that hold more than comments.
std::vector<Chunk> split_chunks(std::string_view text);

// The programs of a chunk: its `main`, or else each function that no other calls. `argument_types` resolves dynamic
// shapes. The `check` ops of StableHLO's test suites become custom calls with side effects and no results, whose
// targets are their names without `_const`, whose operands are (actual, expected), and whose configuration holds their
// bounds.
std::vector<Module> read_stablehlo_text(const Chunk& chunk, const std::string& file,
                                        const std::optional<std::vector<Type>>& argument_types = std::nullopt);

}  // namespace rabbet::formats
