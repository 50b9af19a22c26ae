#include "plan/multiply_units.h"

#include <algorithm>

namespace rabbet::plan {
namespace {

using enum DotInstruction;
using enum ElementType;

// The fastest come first.
// clang-format off
constexpr MultiplyUnit kDotUnits[] = {
    // name       instruction     lhs   rhs   sum  rows terms group spare per cycle
    {"tdpbssd",   TilesOfS8,      S8,   S8,   S32, 16,  64,   4,    0,    1.0 / 16},
    {"tdpbf16ps", TilesOfBf16,    BF16, BF16, F32, 16,  32,   2,    0,    1.0 / 16},
    {"smmla",     MatricesOfS8,   S8,   S8,   S32, 2,   8,    8,    0,    2},
    {"bfmmla",    MatricesOfBf16, BF16, BF16, F32, 2,   4,    4,    0,    2},
    {"vpdpbusd",  QuadsOfS8ByU8,  S8,   U8,   S32, 1,   4,    4,    0,    2},
    {"sdot",      QuadsOfS8,      S8,   S8,   S32, 1,   4,    4,    0,    2},
    {"vdpbf16ps", PairsOfBf16,    BF16, BF16, F32, 1,   2,    2,    0,    2},
    {"vpmaddwd",  PairsOfS16,     S16,  S16,  S32, 1,   2,    2,    1,    2},
};
// clang-format on

MultiplyUnit multiply_add(ElementType type) {
  if (is(type, kFloat)) return {.name = "fma", .lhs = type, .rhs = type, .accumulator = type};
  return {.name = "mul", .lhs = type, .rhs = type, .accumulator = type, .spare_registers = 1, .per_cycle = 1};
}

bool fits(ElementType given, ElementType taken) {
  return is(taken, kInteger) ? is(given, kInteger) && bit_width(given) <= bit_width(taken) : holds_all(taken, given);
}

}  // namespace

// An AMX tile of sums is square. For other units, one vector holds the sums of all the unit's rows.
int MultiplyUnit::columns(const Target& target) const {
  return has_tiles() ? rows : target.vector_bytes / byte_width(accumulator) / rows;
}

MultiplyUnit fastest_unit(const Target& target, ElementType lhs, ElementType rhs, ElementType accumulator,
                          bool keeps_subnormals) {
  if (keeps_subnormals && is(accumulator, kFloat)) return multiply_add(accumulator);
  for (const MultiplyUnit& unit : kDotUnits) {
    const bool is_present = target.dot_instructions.has(unit.instruction);
    if (is_present && accumulator == unit.accumulator && fits(lhs, unit.lhs) && fits(rhs, unit.rhs)) return unit;
  }
  return multiply_add(accumulator);
}

MultiplyUnit unit_of(DotInstruction instruction, ElementType accumulator) {
  if (instruction == None) return multiply_add(accumulator);
  return *std::ranges::find(kDotUnits, instruction, &MultiplyUnit::instruction);
}

}  // namespace rabbet::plan
