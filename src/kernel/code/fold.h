#pragma once

#include <cstdint>

#include "kernel/code/program.h"

// Constant folding: what instructions compute, on the bits of one lane. Bits above the scalar's width are zero.

namespace rabbet::kernel {

inline uint64_t all_ones(Scalar scalar) { return ~uint64_t{0} >> (64 - bit_width(scalar)); }
inline uint64_t sign_bit(Scalar scalar) { return uint64_t{1} << (bit_width(scalar) - 1); }
inline int64_t sign_extend(Scalar scalar, uint64_t bits) {
  return static_cast<int64_t>((bits ^ sign_bit(scalar)) - sign_bit(scalar));
}

double decode_float(Scalar scalar, uint64_t bits);
// Rounds to nearest. F16 goes by way of F32.
uint64_t encode_float(Scalar scalar, double value);

// Any opcode from Add to RoundEven, on operands of type `scalar`. An undefined operation gives zero.
uint64_t fold_arithmetic(Opcode opcode, Scalar scalar, uint64_t a, uint64_t b = 0, uint64_t c = 0);
uint64_t fold_conversion(Opcode opcode, Scalar from, Scalar to, uint64_t bits);

}  // namespace rabbet::kernel
