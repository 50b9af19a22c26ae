#pragma once

#include <cstdint>
#include <cstring>
#include <vector>

#include "kernel/code/program.h"

namespace rabbet::kernel::bytecode {

// Where a value is in its frame, in bytes. Lanes lie as they do in memory, and an I1 is a byte that is 0 or 1.
using Place = int32_t;

// Arithmetic does this many lanes at a time, so each value has room for a multiple of them.
inline constexpr int kLaneGroup = 4;

inline int lane_bytes(Scalar scalar) { return (bit_width(scalar) + 7) / 8; }

struct Step;
// Returns the next step, or null to leave the function.
using Handler = const Step* (*)(const Step* step, char* frame);

struct Step {
  Handler run = nullptr;
  Place to = 0;
  Place from[4] = {};
  int32_t lanes = 1;
  int64_t immediate = 0;
};

template <typename T>
T read(const char* address) {
  T value;
  std::memcpy(&value, address, sizeof(T));
  return value;
}

template <typename T>
void write(char* address, const T& value) {
  std::memcpy(address, &value, sizeof(T));
}

// The handler for an instruction that computes each lane from the same lane of its operands. Null for any other.
Handler lanewise_handler(const Instruction& instruction);

// The handler for a memory access or a move between lanes, whose step is laid out as in moves.cc. Null for any other.
Handler move_handler(const Instruction& instruction);

}  // namespace rabbet::kernel::bytecode
