#pragma once

#include "kernel/lower/frame.h"
#include "plan/multiply_units.h"

// A GEMM's microkernel: a function that multiplies a few rows by a run of panels, a register tile at a time. All the
// GEMMs of a program that have the same register tile share one.

namespace rabbet::kernel {

// The indices of `call` are already the procedure's. The next block of the right operand is prefetched if that
// `is_whole`.
void call_microkernel(Frame& frame, const plan::TiledStage& gemm, const plan::Multiply& call, Val is_whole);

// All that a microkernel's code depends on.
struct RegisterTile {
  plan::MultiplyUnit unit;
  ElementType rhs = ElementType::F32;  // In memory.
  int64_t rows = 0, columns = 0, panel = 0;
  int lanes = 1;           // The columns of one instruction.
  int64_t unroll = 1;      // Instructions along the terms, in each trip.
  int64_t prefetches = 0;  // Lines of the right operand's next block, in each trip.
  bool flushes = false;

  // Of the right operand.
  int64_t bytes_in_trip() const { return unroll * unit.terms * panel * byte_width(rhs); }
};

// Its parameters, which are as in plan::Multiply. Strides are in bytes.
struct MicrokernelArguments {
  Vals lhs_rows;
  Val rhs, rhs_ahead, result;
  Val lhs_stride, panel_stride, result_stride;
  Val ahead_step;  // How far `rhs_ahead` moves in each trip.
  Val last_row, panels, depth, block;
};

// These build the body, for a unit that works on vectors and for AMX.
void multiply_in_vectors(const RegisterTile& tile, const MicrokernelArguments& arguments);
void multiply_in_tiles(const RegisterTile& tile, const MicrokernelArguments& arguments);

// Asks for this trip's lines from `ahead`, and gives where the next trip's are.
Val prefetch_share(const RegisterTile& tile, Val ahead, Val step);

}  // namespace rabbet::kernel
