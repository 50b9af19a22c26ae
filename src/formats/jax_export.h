#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "formats/open_shapes.h"
#include "ir/module.h"

// What `jax.export.Exported.serialize` writes: a FlatBuffer around StableHLO bytecode.

namespace rabbet::formats {

bool is_jax_export(std::string_view bytes);

// The exported function, as it is lowered for the CPU if there is a choice. It takes the arguments that it uses,
// flattened, and `argument_types` resolves their symbolic shapes.
Module read_jax_export(std::string_view bytes, const std::optional<std::vector<Type>>& argument_types = std::nullopt,
                       const ShapeChooser& choose_shapes = {});

}  // namespace rabbet::formats
