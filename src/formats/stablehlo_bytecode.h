#pragma once

#include <array>
#include <optional>
#include <string_view>
#include <vector>

#include "ir/module.h"

namespace rabbet::formats {

// The newest version of StableHLO that can be read. Producers target this version, or their own if that is older.
inline constexpr std::array<int64_t, 3> kStablehloVersion = {1, 25, 0};

// Reads a StableHLO portable artifact, or plain MLIR bytecode. `argument_types` resolves dynamic shapes. The module
// keeps no reference to `bytes`.
Module read_stablehlo_bytecode(std::string_view bytes,
                               const std::optional<std::vector<Type>>& argument_types = std::nullopt);

}  // namespace rabbet::formats
