#include "plan/multiply_units.h"

namespace rabbet::plan {
namespace {

using enum ElementType;

// The fastest come first.
constexpr MultiplyUnit kDotUnits[] = {
    {.name = "vpdpbusd",
     .instruction = DotInstruction::QuadsOfS8ByU8,
     .lhs = S8,
     .rhs = U8,
     .accumulator = S32,
     .group = 4},
    {.name = "sdot", .instruction = DotInstruction::QuadsOfS8, .lhs = S8, .rhs = S8, .accumulator = S32, .group = 4},
    {.name = "vpmaddwd",
     .instruction = DotInstruction::PairsOfS16,
     .lhs = S16,
     .rhs = S16,
     .accumulator = S32,
     .group = 2,
     .spare_registers = 1},
};

MultiplyUnit multiply_add(ElementType type) {
  if (is(type, kFloat)) return {.name = "fma", .lhs = type, .rhs = type, .accumulator = type};
  return {.name = "mul", .lhs = type, .rhs = type, .accumulator = type, .spare_registers = 1, .per_cycle = 1};
}

}  // namespace

MultiplyUnit fastest_unit(const Target& target, ElementType lhs, ElementType rhs, ElementType accumulator) {
  const auto fits = [](ElementType given, ElementType taken) {
    return is(given, kInteger) && bit_width(given) <= bit_width(taken);
  };
  for (const MultiplyUnit& unit : kDotUnits) {
    const bool is_present = (target.dot_instructions & static_cast<unsigned>(unit.instruction)) != 0;
    if (is_present && accumulator == unit.accumulator && fits(lhs, unit.lhs) && fits(rhs, unit.rhs)) return unit;
  }
  return multiply_add(accumulator);
}

MultiplyUnit unit_taking(ElementType lhs, ElementType rhs, ElementType accumulator) {
  for (const MultiplyUnit& unit : kDotUnits) {
    if (unit.lhs == lhs && unit.rhs == rhs && unit.accumulator == accumulator) return unit;
  }
  return multiply_add(accumulator);
}

}  // namespace rabbet::plan
