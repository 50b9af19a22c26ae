#pragma once

#include "kernel/lower/algebra/algebra.h"
#include "kernel/lower/algebra/matrix.h"

namespace rabbet::kernel::algebra {

// Large factorisations take this many columns at a time, and sum each block's products apart, to bound rounding error.
// Two panels of this height fit a first-level cache.
inline constexpr int64_t kBlock = 96;

// A thread takes up to this many columns at a time. It is a multiple of every register tile's width.
inline constexpr int64_t kColumnsPerJob = 48;

// A tall matrix has few jobs of columns, so they are cut into pieces of this many rows.
inline constexpr int64_t kTallPiece = 84 * kBlock;

// The fewest and the most columns in a job. The first divides the second.
struct JobWidths {
  int64_t least, most;
};

// The matrices that are worked on at once: one, or one for each lane. An algorithm gets its operands, its scratch and
// its threads from here. A job's result never depends on which thread runs it.
class Group : public Emitter {
 public:
  Group(const Parameters& parameters, const plan::Target& target);

  // Builds the function that runs `work` on each group of the batch.
  Spending emit_for_each(Program& program, Body work);

  // An operand or result, which is stored as its transpose if `transposes`.
  Matrix operand(int64_t buffer, int64_t rows, int64_t columns, bool transposes = false);
  Matrix operand(const Format& of, int64_t buffer, int64_t rows, int64_t columns);
  // The address of the s32 number `i` of `size`, in the result for the matrix of `lane`.
  Val integer_result(int64_t buffer, int64_t size, Val lane, Int i);
  void write_info(int64_t buffer, Val info);

  // These allocate scratch. Rows are padded to whole register tiles.
  Matrix take_rows(int64_t rows, int64_t columns) { return take_rows(format, rows, columns); }
  Matrix take_rows(const Format& of, int64_t rows, int64_t columns);
  Matrix take_panels(int64_t rows, int64_t columns, int64_t panel_columns);
  // For the register tiles' copy of `source`. Matrices with lanes are small and gain nothing from panels, so they are
  // laid out as `source` is, which makes the copy quick.
  Matrix take_panels(const Matrix& source);
  Array take_array(Kind kind, int64_t size);
  int64_t scratch_bytes() const { return scratch_bytes_; }

  // How many of `columns` make a job. Wide jobs are more efficient, but each thread of the team should get several.
  Val job_width(Int columns, JobWidths widths) const;
  JobWidths whole_panels() const { return {format.tile_columns(), kColumnsPerJob}; }
  // As parallel_for, on the threads of this group's team.
  void share(std::string name, Int jobs, const Variables& arguments, Job body);
  // Shares out pieces of `range` that are `length` long. With lanes there is one piece.
  void split(std::string name, Range range, Int length, Variables arguments, FunctionRef<void(Range)> body);
  // The same within a job, for work that is usually too short to share. It is a plain call of `body` unless the matrix
  // has several such pieces.
  void split_if_long(std::string name, Range range, int64_t length, const Variables& arguments,
                     FunctionRef<void(Range)> body);
  bool is_long(int64_t size, int64_t piece) const { return !format.has_lanes() && size >= 4 * piece; }
  // A right-looking factorisation of the first `pivots` columns, with lookahead. `factor(block)` finishes a block of
  // columns, and `apply(block, columns)` brings later ones up to date with it. The first job factors the next block
  // while the other threads go on updating.
  void factor_in_blocks(int64_t pivots, int64_t columns, int64_t block_width, JobWidths widths,
                        FunctionRef<void(Range)> factor, FunctionRef<void(Range, Range)> apply);

  Val real(double x) const { return builder().splat(builder().real(format.scalar, x), format.matrices); }
  Number from_real(Val x) const { return {x, format.parts == 2 ? real(0) : Val()}; }
  Number entry(double x) const { return from_real(real(x)); }
  Number not_a_number() const;
  // A chunk with `entry` in each place.
  Number chunk_of(Number entry) const;
  // The sum of a chunk's entries.
  Number total(Number chunk) const { return format.has_lanes() ? chunk : algebra::total(chunk); }
  // The mask of a chunk's first `count` entries.
  Val first_entries(Val count) const;
  // The row number `i` in each lane.
  Val index_in_lanes(Int i) const;
  Val no_lanes() const { return builder().splat(builder().boolean(false), format.matrices); }

  const Parameters parameters;
  const plan::Target& target;
  const Format format;

 private:
  int64_t take(int64_t bytes);

  int64_t scratch_bytes_ = 0;
};

}  // namespace rabbet::kernel::algebra
