#pragma once

#include "kernel/lower/frame.h"
#include "plan/multiply_units.h"

// A GEMM's microkernel: a function that multiplies a few rows by a run of panels, a register tile at a time. All the
// GEMMs of a program that have the same register tile share one.

namespace rabbet::kernel {

// The indices of `call` must already be in the procedure's index space. `is_whole` says that the whole right operand is
// packed, and then its next block is prefetched.
void call_microkernel(Frame& frame, const plan::TiledStage& gemm, const plan::Multiply& call, Val is_whole);

// All that a microkernel's code depends on.
struct RegisterTile {
  plan::MultiplyUnit unit;
  ElementType rhs = ElementType::F32;  // The right operand's element type in memory.
  int64_t rows = 0, columns = 0, panel = 0;
  int lanes = 1;           // The columns of one instruction.
  int64_t unroll = 1;      // Instructions along the terms, in each trip.
  int64_t prefetches = 0;  // Cache lines of the right operand's next block to prefetch in each trip.
  bool flushes = false;

  // The bytes of the right operand that one trip reads.
  int64_t bytes_in_trip() const { return unroll * unit.terms * panel * byte_width(rhs); }
};

// A microkernel's parameters, which are as in plan::Multiply. Strides are in bytes.
struct MicrokernelArguments {
  Vals lhs_rows;
  Val rhs, rhs_ahead, result;
  Val lhs_stride, panel_stride, result_stride;
  Val ahead_step;  // How far `rhs_ahead` moves in each trip.
  Val last_row, panels, depth, block;
};

// Emits a call of the microkernel for `tile`, and returns that function's number.
int call_microkernel(const RegisterTile& tile, MicrokernelArguments arguments);

// These build a microkernel's body: the first for a unit that works on vectors, and the second for AMX.
void multiply_in_vectors(const RegisterTile& tile, const MicrokernelArguments& arguments);
void multiply_in_tiles(const RegisterTile& tile, const MicrokernelArguments& arguments);

// Prefetches this trip's cache lines from `ahead`, and returns the address of the next trip's.
Val prefetch_share(const RegisterTile& tile, Val ahead, Val step);

}  // namespace rabbet::kernel
