#pragma once

#include <compare>
#include <optional>

#include "base/error.h"
#include "ir/graph.h"

namespace rabbet {

// Whether a comparison is true of two operands that stand in this `order`.
inline bool holds(Comparison direction, std::partial_ordering order) {
  switch (direction) {
    case Comparison::Eq: return std::is_eq(order);
    case Comparison::Ne: return std::is_neq(order);
    case Comparison::Ge: return std::is_gteq(order);
    case Comparison::Gt: return std::is_gt(order);
    case Comparison::Le: return std::is_lteq(order);
    case Comparison::Lt: return std::is_lt(order);
  }
  throw bug("unknown comparison");
}

// The direction that gives the same answer with the operands exchanged.
inline Comparison mirrored(Comparison direction) {
  using enum Comparison;
  constexpr Comparison kMirrored[] = {Eq, Ne, Le, Lt, Ge, Gt};
  return kMirrored[static_cast<int>(direction)];
}

// A comparison, turned if need be so that a chosen value is on its left.
struct Relation {
  Comparison direction;
  Value right;
};

// What `predicate` says of `left`, if it is a comparison, not in total order, that has `left` on either side.
inline std::optional<Relation> relation_of(Value predicate, Value left) {
  if (predicate.op() != Op::Compare || predicate->attrs<CompareAttrs>().total_order) return std::nullopt;
  const Comparison direction = predicate->attrs<CompareAttrs>().direction;
  if (predicate->operand(0) == left) return Relation{direction, predicate->operand(1)};
  if (predicate->operand(1) != left) return std::nullopt;
  return Relation{mirrored(direction), predicate->operand(0)};
}

}  // namespace rabbet
