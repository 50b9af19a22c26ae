#pragma once

#include <string_view>

#include "formats/recording.h"

// What `jax.export.Exported.serialize` writes: a FlatBuffer around StableHLO bytecode.

namespace rabbet::formats {

bool is_jax_export(std::string_view bytes);

// The exported function, as it is lowered for the CPU if there is a choice. It takes the arguments that it uses,
// flattened, and `options` resolves their symbolic shapes.
Module read_jax_export(std::string_view bytes, const ReadOptions& options = {});

}  // namespace rabbet::formats
