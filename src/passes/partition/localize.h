#pragma once

#include "passes/distribute.h"
#include "passes/partition/propagate.h"

namespace rabbet::passes {

// The call by which JAX asks how its operand is split, under a name that expand_intrinsics() leaves alone.
inline constexpr std::string_view kInspection = "rabbet.inspect_sharding";

// Rewrites `module` as the program that each partition runs, with collectives wherever a value must be resharded.
Module localize(Module module, const Propagation& propagation, const Digits& digits, const Observers& observers);

}  // namespace rabbet::passes
