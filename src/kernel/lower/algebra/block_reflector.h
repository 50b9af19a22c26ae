#pragma once

#include "kernel/lower/algebra/reflectors.h"

// Applies a whole block of reflectors to a large matrix. The three steps are those of reflectors.h, but the first and
// the last are products on the GEMM microkernel, so V is packed for each of them.

namespace rabbet::kernel::algebra {

class BlockReflector {
 public:
  // A multiple of every register tile's width. The vectors must have zeros back to the start of their block.
  static constexpr int64_t kSize = kColumnsPerJob;

  BlockReflector(const Reflectors& reflectors, int64_t columns);

  // Packs the block that starts at `first`. The block before it may still be in use.
  void prepare(Val first) const;
  // As Reflectors::apply.
  void apply(Val first, Order order, const Matrix& c, Range rows) const;

 private:
  // The copy of `both` that belongs to the block at `first`.
  static Matrix own(const Matrix& both, Val first) { return both.from((first / kSize & 1) * (both.rows / 2), 0); }
  void find_dots(const Matrix& dots, Val first, const Matrix& c, Range rows) const;

  const Reflectors& q_;
  Group& group_;
  Matrix conjugates_, vectors_, gram_;  // V*, V and V* V, each transposed, for two blocks.
  Matrix w_, minus_y_;                  // With a row for each column.
};

}  // namespace rabbet::kernel::algebra
