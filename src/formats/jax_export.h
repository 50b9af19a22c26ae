#pragma once

#include <string_view>

#include "formats/recording.h"

// Whether `bytes` is the output of `jax.export.Exported.serialize`: a FlatBuffer that holds StableHLO bytecode.

namespace rabbet::formats {

bool is_jax_export(std::string_view bytes);

// Reads the exported function, choosing its CPU lowering if it has several. The module's parameters are the flattened
// arguments that the function uses, and `options` resolves their symbolic shapes.
Module read_jax_export(std::string_view bytes, const ReadOptions& options = {});

}  // namespace rabbet::formats
