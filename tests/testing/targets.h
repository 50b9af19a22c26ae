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

using enum plan::DotInstruction;

constexpr plan::Target avx512_with(plan::DotInstructions instructions) {
  return {.vector_bytes = 64,
          .vector_registers = 32,
          .has_cheap_masks = true,
          .dot_instructions = instructions,
          .l1_bytes = 48 << 10,
          .l2_bytes = 2 << 20,
          .costs = plan::kAvx512Costs};
}

constexpr plan::Target neon_with(plan::DotInstructions instructions) {
  return {.vector_bytes = 16,
          .vector_registers = 32,
          .dot_instructions = instructions,
          .l1_bytes = 64 << 10,
          .l2_bytes = 1 << 20,
          .costs = plan::kNeonCosts};
}

inline constexpr NamedTarget kTargets[] = {
    {"Avx2", {.dot_instructions = {PairsOfS16}}},
    {"Avx512", avx512_with({PairsOfS16, QuadsOfS8ByU8, PairsOfBf16})},
    {"Neon", neon_with({QuadsOfS8})},
    {"NeonWithMatrices", neon_with({QuadsOfS8, MatricesOfS8, MatricesOfBf16})},
#ifdef __x86_64__
    {"Amx", avx512_with({PairsOfS16, QuadsOfS8ByU8, TilesOfS8, TilesOfBf16})},
#endif
};

}  // namespace rabbet::testing
