#pragma once

#include <cstdint>
#include <string_view>

#include "ir/op.h"
#include "kernel/lower/lower.h"

// Generates kernel IR for factorisations and solves of batches of row-major matrices, which mean what the ops of
// ir/op.h do. Sizes, strides and options are constants in the code, but it is made of loops, and so does not grow with
// the matrix. Each algorithm is written once, and takes one of three forms:
//
//   a batch of small matrices   one matrix in each vector lane (numbers.h)
//   up to a block of columns    register tiles (tile.h)
//   larger                      blocks that threads share, with the GEMM microkernel for updates (product.h)
//
// emitter.h has the loops and calls that they are written with.

namespace rabbet::kernel::algebra {

// How the symbol of such an Op::Routine starts. Its parameters are these, as words.
inline constexpr std::string_view kPrefix = "algebra_";

struct Parameters {
  int64_t op = 0, element = 0;  // An Op and an ElementType.
  // Whether a vector holds the same entry of several matrices, and not neighbouring entries of one. Eigh and Svd need
  // lanes.
  int64_t has_lanes = 0;

  int64_t batch = 1;
  int64_t rows = 1, columns = 1;  // Of the operand, or of the result of a solve or a product.
  int64_t lower = 0;              // Which triangle a Cholesky reads, or which a solve's matrix has once transposed.

  int64_t keeps_zeros = 0;  // As in CholeskyAttrs.
  int64_t symmetrizes = 0;  // Whether a Cholesky factors the mean of a real matrix and its transpose.

  // A triangular solve is a x = b, where each of the three may be stored as its transpose. So may a Cholesky's a.
  int64_t transposes_a = 0, transposes_b = 0, transposes_x = 0;
  int64_t conjugates_a = 0, unit_diagonal = 0;

  int64_t kept_rows = 0;  // How many rows the first result of a Qr has.

  // A HouseholderProduct's reflectors are the first of its packed columns. Its multiplicand counts as b.
  int64_t reflectors = 0, packed_columns = 0;
  int64_t has_multiplicand = 0, by_adjoint = 0;
  // Whether it, or a Qr, applies whole blocks of reflectors as products. That needs one matrix in a vector.
  int64_t packs_reflectors = 0;

  int64_t vectors = 0, full = 0;  // As in SpectrumAttrs.

  // The most threads that share out the batch, and the work on each matrix. No bit of a result depends on them.
  int64_t batch_workers = 1, matrix_workers = 1;
  int64_t scratch_buffer = 0;  // The index of the scratch among the buffers.
};

// Whether a triangular solve has one column, and takes neither scratch nor threads for it.
bool solves_in_place(const Parameters& solve);

// The bytes of scratch for each of the batch's workers.
int64_t scratch_per_worker(const Parameters& parameters, const plan::Target& target);

// Adds a function of (buffers, context) to `program`, and returns an estimate of the cycles that one call spends in it
// and in each of its callees. It is the last of them.
//
// The buffers are the op's operands, its results, and scratch, with support::kScratchAlignment to spare. The first
// result of a factorisation may be its operand, and that of a solve may be b.
Spending generate(const Parameters& parameters, const plan::Target& target, Program& program);

}  // namespace rabbet::kernel::algebra
