#pragma once

#include "kernel/lower/algebra/group.h"

// Moves matrices between operands and scratch, and rows within scratch.

namespace rabbet::kernel::algebra {

// Gives what to store at the corner of `place`, in place of the chunk `x`.
using Change = FunctionRef<Number(Number x, const Matrix& place)>;

// Copies the same rows and columns of one matrix from `from` to `to`. Either may be transposed or in panels. In
// scratch, the rest of a row's last chunk gets zeros.
void copy(Group& group, Matrix to, Matrix from, Range rows, Range columns, Change change);
// The same without a change. With lanes, the ranges are constants that start at 0.
void copy(Group& group, const Matrix& to, const Matrix& from, Range rows, Range columns);
// Copies as many rows and columns as the operand or result has.
void copy(Group& group, const Matrix& to, const Matrix& from);

// Stores `chunk` throughout these rows and columns of one matrix of a result.
void fill(Group& group, const Matrix& result, Range rows, Range columns, Number chunk);
void set_to_identity(Group& group, const Matrix& matrix, Range rows, int64_t columns);

// Swaps row `i` with row `other`, which is not above it, and may differ from lane to lane. Without lanes, it
// swaps the whole of each panel that starts within `columns`.
void swap_rows(Group& group, const Matrix& matrix, Val i, Val other, Range columns);

}  // namespace rabbet::kernel::algebra
