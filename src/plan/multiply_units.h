#pragma once

#include <string_view>

#include "ir/element_type.h"
#include "plan/target.h"

namespace rabbet::plan {

// An instruction on which a GEMM microkernel can be built. In each lane it multiplies `group` elements of the left
// operand by as many of the right, and adds the products to an accumulator.
struct MultiplyUnit {
  std::string_view name;
  DotInstruction instruction = DotInstruction::None;  // None is a multiply-add, which every target has for any type.
  ElementType lhs = ElementType::F32, rhs = ElementType::F32, accumulator = ElementType::F32;
  int group = 1;
  int spare_registers = 0;  // For products that are not yet added.
  double per_cycle = 2;     // Instructions that a core starts.
};

// The fastest unit of `target` that gives the exact `accumulator` for operands of these types. An operand may differ in
// signedness from the unit's, and is then shifted into its range.
MultiplyUnit fastest_unit(const Target& target, ElementType lhs, ElementType rhs, ElementType accumulator);

// The unit whose operands have these very types.
MultiplyUnit unit_taking(ElementType lhs, ElementType rhs, ElementType accumulator);

}  // namespace rabbet::plan
