#pragma once

#include <unordered_map>

#include "kernel/code/builder.h"
#include "plan/access.h"

namespace rabbet::kernel {

using plan::Index;
using plan::Point;

// Converts between indices and the values of one function. Indices stay symbolic, so that their lanes and ranges are
// known.
class Indexer {
 public:
  Indexer(Builder& builder, bool narrows_scalars) : builder_(builder), narrows_scalars_(narrows_scalars) {}

  plan::IndexSpace& space() { return space_; }

  // `value` is an I32 or I64 that lies in `range`.
  Index index_of(Val value, plan::Range range);
  // The start of a slice: an integer of any `type`, clamped to [0, high].
  Index start_of(Val value, ElementType type, int64_t high);

  // Emits `index` as an I64, or as an I32 if it fits and either has lanes or `narrows_scalars` was set.
  Val value_of(const Index& index);
  Val holds(const plan::Bound& bound);

 private:
  Val value_of(const Index& index, Scalar scalar);
  Val value_of(const plan::Atom& atom);

  Builder& builder_;
  bool narrows_scalars_;
  plan::IndexSpace space_;
  std::unordered_map<int64_t, Val> unknowns_;
};

}  // namespace rabbet::kernel
