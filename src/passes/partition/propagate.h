#pragma once

#include <map>
#include <vector>

#include "ir/module.h"
#include "passes/partition/digits.h"

namespace rabbet::passes {

// The preferred sharding of one value, as propagation finds it.
struct Preference {
  Split split;
  Dims closed;  // As in Sharding.
  // Within a manual region, the digits along which its devices may hold different values. Nothing splits along those.
  DigitSet varying = 0;
  // The value is cheap to compute from nothing, as an iota is. Each user computes the shard that it needs, so the value
  // has no preference of its own.
  bool is_free = false;
  bool is_given = false;  // An annotation fixes whether the value is unreduced.
};

// The preferences for one use of a graph.
struct Preferences {
  std::vector<Preference> values;                   // By id.
  std::map<int, std::vector<Preferences>> regions;  // For the regions of each loop or branch, by its node.
};

struct Propagation {
  Preferences entry;
  std::vector<Preference> results;
};

// Spreads the annotations of `module`, which has no Call, to all its values, forwards and backwards.
Propagation propagate(const Module& module, const Digits& digits);

// Whether `node` hands each operand on to the result in the same place.
inline bool hands_on(const Node& node) { return node.op == Op::Barrier || has(node.op, kAnnotation); }

}  // namespace rabbet::passes
