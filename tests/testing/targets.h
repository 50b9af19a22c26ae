#pragma once

#include <ostream>

#include "plan/target.h"

// The kinds of processor that plans are made for, on whichever one runs the tests.

namespace rabbet::testing {

struct NamedTarget {
  const char* name;
  plan::Target target;
};

inline std::ostream& operator<<(std::ostream& out, const NamedTarget& named) { return out << named.name; }

inline constexpr auto kPairs = static_cast<unsigned>(plan::DotInstruction::PairsOfS16);
inline constexpr auto kVnni = static_cast<unsigned>(plan::DotInstruction::QuadsOfS8ByU8);
inline constexpr auto kSdot = static_cast<unsigned>(plan::DotInstruction::QuadsOfS8);

inline constexpr NamedTarget kTargets[] = {
    {"Avx2", {.dot_instructions = kPairs}},
    {"Avx512",
     {.vector_bytes = 64,
      .vector_registers = 32,
      .has_cheap_masks = true,
      .dot_instructions = kPairs | kVnni,
      .l1_bytes = 48 << 10,
      .l2_bytes = 2 << 20}},
    {"Neon",
     {.vector_bytes = 16,
      .vector_registers = 32,
      .dot_instructions = kSdot,
      .l1_bytes = 64 << 10,
      .l2_bytes = 1 << 20}},
};

}  // namespace rabbet::testing
