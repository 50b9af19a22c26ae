#pragma once

#include <vector>

#include "ir/term.h"

// Scalarises small matrices, so that each entry is a value of the batch's shape. All work on them is then elementwise:
// a back end keeps a lone matrix in registers, and vectorises a batch across its matrices.

namespace rabbet::passes {

// The most rows or columns that a matrix taken apart may have.
inline constexpr int64_t kSmallMatrix = 8;

// By row, then column.
using Entries = std::vector<std::vector<Term>>;

// In an index, stands for every position along an axis.
inline constexpr int64_t kWhole = -1;

// x[index], without the axes that `index` fixes. Where `x` is cheaply made from other values, such as the entries of
// an earlier matrix, this reads those instead, so that `x` need not exist.
Term entry_at(Term x, const Dims& index);

// Convert between entries and an array whose last two axes are rows and columns.
Entries take_apart(Term matrices);
Term put_together(const Entries& entries);
// Stacks arrays of one shape along a new axis at `axis`.
Term stack(const std::vector<Term>& parts, int64_t axis);

Entries transposed(const Entries& entries);

}  // namespace rabbet::passes
