#pragma once

#include <cstdint>

#include "support/context.h"

// Factorisations and solves of batches of row-major matrices, which mean what the ops of ir/op.h do. The buffers of
// each are the op's operands, its results, and scratch. The first result of a factorisation may be its operand, and
// that of a solve may be b.

namespace rabbet::support {

enum class Algebra : uint8_t { Cholesky, TriangularSolve, Lu, Qr, HouseholderProduct, TridiagonalSolve, Eigh, Svd };
inline constexpr const char* kAlgebraNames[] = {
    "cholesky", "triangular_solve", "lu", "qr", "householder_product", "tridiagonal_solve", "eigh", "svd"};

// Each routine is built for each kind of number. With lanes, a vector holds the same entry of several matrices, and
// otherwise neighbouring entries of one. Eigh and Svd always have lanes.
enum class Numbers : uint8_t { F32, F64, C64, C128, F32Lanes, F64Lanes, C64Lanes, C128Lanes };
inline constexpr const char* kNumbersNames[] = {"F32",      "F64",      "C64",      "C128",
                                                "F32Lanes", "F64Lanes", "C64Lanes", "C128Lanes"};

// Generated code names a routine by this prefix and the two names: rabbet_algebra_cholesky_F64Lanes.
inline constexpr char kAlgebraPrefix[] = "rabbet_algebra_";

struct AlgebraRoutines {
  struct Row {
    Routine of[sizeof(kAlgebraNames) / sizeof(char*)];
  } of[sizeof(kNumbersNames) / sizeof(char*)];
};

struct AlgebraParameters {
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

  int64_t vectors = 0, full = 0;  // As in SpectrumAttrs.

  int64_t flushes_subnormals = 0;
  // The most threads that share out the batch, and the work on each matrix.
  int64_t batch_workers = 1, matrix_workers = 1;
  int64_t scratch_buffer = 0;  // The index of the scratch among the buffers.
  int64_t scratch_per_worker = 0;
};

// A thread takes this many columns at a time. It is a multiple of every register tile's width.
inline constexpr int64_t kColumnsPerJob = 48;

// A solve for one column needs no scratch, unless it has lanes, or is so long that its f32 sums would lose accuracy.
constexpr bool solves_in_place(const AlgebraParameters& solve, bool has_lanes, bool is_f32) {
  return solve.columns == 1 && !has_lanes && (solve.rows <= 4096 || !is_f32);
}

// The bytes of scratch for each of the batch's workers. It is enough for vectors of any width.
int64_t scratch_per_worker(Algebra routine, Numbers numbers, const AlgebraParameters& parameters);

}  // namespace rabbet::support
