#pragma once

#include "kernel/lower/algebra/numbers.h"

// Views of operands and of scratch, whose methods emit loads and stores.
//
// An algorithm copies its operands into scratch, and works there. The copy costs less than it saves: chunks are aligned
// and need no masks, and transposed operands look like any other. One matrix is often held in *panels* as wide as a
// register tile, each row-major, so that a tile's loads run straight through memory. With tiles of three columns:
//
//   0 1 2 | 9  10 11
//   3 4 5 | 12 13 14
//   6 7 8 | 15 16 17

namespace rabbet::kernel::algebra {

struct Matrix {
  static constexpr int64_t kScratch = -1;

  explicit operator bool() const { return emitter != nullptr; }
  friend void collect(Variables& all, Matrix& matrix) { all.add(matrix.shift); }

  bool is_operand() const { return buffer != kScratch; }
  // In an operand, the matrices of the lanes lie apart. In scratch an entry has a vector for each part.
  int64_t entry_bytes() const { return format.parts * format.scalar_bytes() * (is_operand() ? 1 : format.matrices); }
  bool has_contiguous_rows() const { return across == entry_bytes(); }

  // The view whose corner is at (i, j). In panels, that must start one.
  Matrix from(Int i, Int j) const;
  // The same for any (i, j), but it reaches only to the end of that panel.
  Matrix panel_at(Int i, Int j) const;
  Matrix transposed(bool condition = true) const;

  Val address(Int i, Int j) const;
  Number entry(Int i, Int j) const;
  // A chunk, or its first `count` entries in a shorter vector.
  Number chunk(Int i, Int j, int64_t count) const;
  Number chunk(Int i, Int j) const { return chunk(i, j, format.width); }
  // Stores an entry or a chunk.
  void set(Int i, Int j, Number x) const;

  // Replaces each chunk of these rows and columns with what `change` makes of it.
  void change_chunks(Range of_rows, Range of_columns, FunctionRef<Number(Number)> change) const;

  Emitter* emitter = nullptr;
  Format format;
  int64_t rows = 0, columns = 0;
  // Distances are in bytes.
  int64_t down = 0, across = 0;
  int64_t panel_columns = 0, panel_step = 0;  // Zero if there are no panels.
  int64_t buffer = kScratch;
  int64_t start = 0;  // In scratch.
  int64_t next = 0;   // From one matrix of an operand to the next.
  Val shift;          // From the whole matrix's corner to this view's, or null.
};

// A real number or an index for each row, in scratch.
struct Array {
  Val address(Int i) const;
  Val operator[](Int i) const { return emitter->load(kind, address(i)); }
  void set(Int i, Val x) const { emitter->store(emitter->builder().splat(x, kind.lanes), address(i)); }
  // Changes only the lanes `where`.
  void set(Int i, Val where, Val x) const { set(i, select(where, x, (*this)[i])); }

  Emitter* emitter = nullptr;
  Kind kind;
  int64_t start = 0;
};

}  // namespace rabbet::kernel::algebra
