#pragma once

#include "kernel/lower/algebra/group.h"

// The products in which a blocked algorithm does nearly all its flops. They run on the same microkernel as a GEMM.
// A matrix in panels is already packed as its right operand, so an algorithm only has to pack the left one.

namespace rabbet::kernel::algebra {

struct Product {
  Matrix result;
  Matrix left;   // With contiguous rows.
  Matrix right;  // In panels.
  Range rows, columns;
  // The terms are the first columns of `left`, and the first rows of `right`. There are at most kBlock.
  Range depth;
  bool is_upper = false;  // Whether only the result's upper triangle is wanted.
};

// result[rows, columns] += left[rows, depth] right[depth, columns]. It may write to the end of a panel.
void add_product(Group& group, Product product);

// Copies the negation of `from` to `left`, perhaps conjugated, so that adding its product subtracts.
void pack_negated(Group& group, const Matrix& left, const Matrix& from, Range rows, Range depth, bool conjugates);

}  // namespace rabbet::kernel::algebra
