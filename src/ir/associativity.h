#pragma once

#include "ir/graph.h"

namespace rabbet {

// Whether `region`, a combiner of integers and preds, is proved to be associative. False may mean that it is unknown.
bool is_proved_associative(const Graph& region);

// Whether a long reduction or scan with `region` may be cut into parts that keep their order. StableHLO always allows
// that, and floats are regrouped anyway to limit their drift. But a fold of integers is exact, and may be a hash such
// as 31 a + b that relies on running from left to right. So that is cut only if no result could change.
bool may_regroup(const Graph& region);

}  // namespace rabbet
