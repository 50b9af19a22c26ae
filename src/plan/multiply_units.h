#pragma once

#include <string_view>

#include "ir/element_type.h"
#include "plan/target.h"

namespace rabbet::plan {

// An instruction on which a GEMM microkernel can be built. It updates a block of sums, of `rows` rows by columns()
// columns, and adds `terms` products to each sum. For vpdpbusd that is 1 row by a vector of columns by 4 terms, and for
// AMX's tdpbf16ps it is 16 by 16 by 32.
struct MultiplyUnit {
  // Whether it works on AMX's tile registers, and not on vectors.
  bool has_tiles() const { return terms > group; }
  // The columns of one instruction.
  int columns(const Target& target) const;
  // The scalar multiply-adds that one core does in a cycle.
  double products_per_cycle(const Target& target) const { return rows * columns(target) * terms * per_cycle; }

  std::string_view name;
  DotInstruction instruction = DotInstruction::None;  // None is a multiply-add, which every target has for any type.
  ElementType lhs = ElementType::F32, rhs = ElementType::F32, accumulator = ElementType::F32;
  int rows = 1;
  int terms = 1;
  int group = 1;            // This many terms of one column of the right operand are neighbours in memory.
  int spare_registers = 0;  // Registers reserved for products that are not yet added.
  double per_cycle = 2;     // How many of these instructions a core issues in a cycle.
};

// The fastest unit of `target` that sums in `accumulator` and loses no bit of operands of these types. An integer may
// differ in signedness from the unit's, and is then shifted into its range. Only a multiply-add keeps subnormals.
MultiplyUnit fastest_unit(const Target& target, ElementType lhs, ElementType rhs, ElementType accumulator,
                          bool keeps_subnormals);

MultiplyUnit unit_of(DotInstruction instruction, ElementType accumulator);

}  // namespace rabbet::plan
