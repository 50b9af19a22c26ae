#pragma once

#include <functional>
#include <vector>

#include "ir/module.h"

// A program whose batch size is left open. The compiler has no symbolic shapes, so the program is read at two sizes,
// and the arguments that differ are those with rows. One size is a large prime, so that an axis is the batch's exactly
// if it is a multiple of that. The readings have to mark where they use the size as a number (ir/open_size.h).

namespace rabbet::passes {

using ModuleForRows = std::function<Module(int64_t rows)>;

// Proves that running any rows of a batch alone gives their part of the results. Says for each parameter whether it has
// the batch as its first axis, as every result must. Throws, with the op's line, if the rows depend on each other.
std::vector<bool> prove_rows_independent(const ModuleForRows& with_rows);

// A reading that is ready to compile.
Module without_size_marks(Module module);

}  // namespace rabbet::passes
