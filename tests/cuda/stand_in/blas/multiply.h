#pragma once

#include "backends/cuda/blas/abi.h"
#include "cuda/stand_in/driver/libraries.h"

namespace stand_in {

using rabbet::cuda::abi::DataType;

// A batch of column-major matrices.
struct Matrices {
  DataType type;
  int64_t rows, columns, leading;
  int64_t batch = 1, stride = 0;
  uint64_t address = 0;
  bool is_transposed = false;  // As it is used.

  int64_t height() const { return is_transposed ? columns : rows; }
  int64_t width() const { return is_transposed ? rows : columns; }
};

size_t bytes_of(DataType type);

struct Recipe {
  DataType sum;
  bool uses_tf32 = false;
  uint64_t addend = 0, bias = 0;  // The addresses of an array like d and of a column, if they are added.
};

// d = a b, with each sum taken in order within each of `splits` parts.
void multiply(const Matrices& a, const Matrices& b, const Matrices& d, const Recipe& recipe, int64_t splits,
              const Locate& locate);

}  // namespace stand_in
