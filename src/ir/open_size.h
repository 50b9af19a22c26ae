#pragma once

#include <algorithm>

#include "ir/builder.h"

// A program whose sizes are left open is still read with numbers for them. Each constant that comes from such a size is
// marked, by a barrier. A reader can see through that to work out a shape, but no pass can. So if a mark outlives the
// simplifier, the program uses a size as data.
//
// The barrier's second operand has the *slope* of each element: how much it grows with the size. For the shape [b, 5]
// that is [1, 0]. It lets a reader see that b - b needs no mark. Any slope but 0 stands for a more tangled dependence.

namespace rabbet {

inline Value with_slopes(Builder& builder, Value constant, const Dims& slopes) {
  if (std::ranges::count(slopes, 0) == std::ssize(slopes)) return constant;
  const Value listed = builder.constant(Literal::of<int64_t>(constant.type().with(ElementType::S64), slopes));
  return builder.add({.op = Op::Barrier, .operands = {constant, listed}}).result();
}

inline bool is_open_size(Value x) {
  return x.op() == Op::Barrier && x.index == 0 && x->operands.size() == 2 && x->operand(0).op() == Op::Constant &&
         x->operand(1).op() == Op::Constant && x->operand(1).type() == x.type().with(ElementType::S64);
}

// The slopes that `x` is marked with, or zeros if it has no mark.
inline Dims slopes_of(Value x) {
  Dims slopes(x.type().size());
  for (int64_t i = 0; i < std::ssize(slopes) && is_open_size(x); ++i)
    slopes[i] = x->operand(1)->attrs<Literal>().integer(i);
  return slopes;
}

}  // namespace rabbet
