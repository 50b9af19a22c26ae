#pragma once

#include "plan/multiply_units.h"
#include "plan/nest.h"

// Blocks a GEMM for the caches, as GotoBLAS and BLIS do. For C[m,n] = f(A[m,k] * B[k,n]) the plan is:
//
//   parallel for each block of n, block of m:
//     allocate c                                     // Only if nothing but f reads the product.
//     for each block of k:
//       allocate b = pack(B[k block, n block])       // It stays in L2.
//       for each panel of 6 rows:                    // A[6 rows, k block] stays in L1.
//         c[6 rows, n block] += microkernel(A, b)    // Register tiles of 6 by 16, from left to right.
//     for each row: C[row, n block] = f(c[row])
//
// The back end has already expressed the packing as ordinary ops, in the layouts below. So a pack is a stage like any
// other, and fuses with whatever converts or moves its operand. The planner only decides where it runs: inside the
// tiles as above, or once for all of them.
//
//   lhs     [batch, blocks, rows, depth], or [batch, 1, rows, terms] if the rows are not cut into blocks
//   rhs     [batch, blocks, panels, depth / group, panel, group], padded with zeros
//   result  [batch, rows, columns]
//
// The rhs may be narrower than the multiply unit's operand. The microkernel then converts it in registers.
//
// A GEMM's stage has the variables batch, row, column, block of lhs and term in it, and reads lhs first and rhs second.
// Only the blocking of k affects the order of a sum, so every tiling gives the same bits.

namespace rabbet::plan {

// The sizes of an Op::Gemm.
struct Gemm {
  explicit Gemm(const Node& node);

  MultiplyUnit unit;
  ElementType rhs_element;
  int64_t batch, rows, columns, terms;
  int64_t blocks, depth;  // How many blocks k has, and the terms in each.
  int64_t panels, panel;  // How many panels n has, and the columns in each.
  int64_t lhs_stride;     // The elements from one row of the left operand to the next.
};

// The columns of a register tile, which are those of a panel.
int64_t panel_columns(const MultiplyUnit& unit, int64_t columns, const Target& target);
// The most rows that a register tile can have without spilling.
int64_t register_rows(const Gemm& gemm, const Target& target);

// Whether the result is so much larger than the operands, as attention's scores are, that it should be made a few rows
// at a time, in the nest of its readers.
bool spreads_rows(const Gemm& gemm, const Target& target);
// Whether the left operand is so much larger than the right and the result that the GEMM should consume it a few rows
// at a time, in the nest that writes it.
bool gathers_rows(const Gemm& gemm, const Target& target);

// Whether a pack takes so few instructions that it may be repeated.
bool is_cheap_pack(const Stage& pack);
// Whether `pack`, which makes `operand` of the GEMM and nothing else, should run inside its tiles.
bool packs_in_tiles(const Node& gemm, int operand, const Stage& pack, const Target& target);
// `stage` re-indexed over the points of `gemm`, so that it can be the GEMM's epilogue. It must read each element of the
// GEMM's result only to compute the element at the same offset of its own.
std::optional<Stage> as_epilogue(const Stage& stage, const Node& gemm, IndexSpace& space);

// The cycles that the microkernel takes for this many rows of the result.
double multiply_cycles(const Gemm& gemm, int64_t rows, const Target& target);

// Tiles a nest of a GEMM with its packs and its epilogue, and writes its tree.
void tile_gemm(Nest& nest, double price, const Target& target, IndexSpace& space);
// The candidates for autotuning: `nest` itself, and then copies with the other tile sizes that are worth timing.
std::vector<Nest> other_gemm_tilings(const Nest& nest, const Target& target, IndexSpace& space);

// These two serve a GEMM in a nest that is tiled by rows, whose operands are packed elsewhere. The first gives its
// loops as the tiler's cost model sees them. The second gives its part of the tree, for a box that spans all columns.
Schedule gemm_schedule(const Stage& stage, const Dims& extents, const Target& target);
Block multiply_rows(const Nest& nest, size_t stage, const Point& origin, int64_t matrices, const Index& rows,
                    const Target& target, IndexSpace& space);

}  // namespace rabbet::plan
