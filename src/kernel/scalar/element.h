#pragma once

#include <span>

#include "ir/graph.h"
#include "kernel/code/builder.h"

// The meaning of elementwise ops, in kernel IR. Everything here works on any number of lanes, and gives a lane the same
// bits whatever its neighbours hold and however many there are.

namespace rabbet::kernel {

// An array element in registers. A pred is an I1; an integer of under 8 bits is an I8, extended by its sign if it has
// one; a narrow float is its encoding, in an I8 or I16; and only a complex number has an imaginary part.
struct Element {
  Val real;
  Val imag;
  bool operator==(const Element&) const = default;
};

// The scalar type of each part of an element, in registers and in memory.
Scalar register_scalar(ElementType type);
Scalar memory_scalar(ElementType type);
Val from_memory(ElementType type, Val loaded);
Val to_memory(ElementType type, Val part);

Element constant_element(Builder& builder, const Literal& literal, int64_t index = 0);

// `node` is any elementwise op.
Element lower_elementwise(const Node& node, std::span<const Element> operands);
// `op` is any binary op without attributes.
Element lower_binary(Op op, ElementType type, Element a, Element b);
Element lower_convert(Element x, ElementType from, ElementType to);
Val lower_compare(CompareAttrs attrs, ElementType type, Element a, Element b);
Element select(Val condition, Element on_true, Element on_false);
// sum + a * b as a matrix product may compute it: fused where the type allows.
Element multiply_add(ElementType type, Element a, Element b, Element sum, bool may_take_assists = false);

}  // namespace rabbet::kernel
