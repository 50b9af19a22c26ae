#pragma once

#include <span>

#include "ir/graph.h"

// `vmap` turns a loop whose lanes take different numbers of trips into a *masked* one:
//
//   while any(p(state)):
//     state = select(p(state), step(state), state)
//
// The simplifier moves those selects about, so they are not matched. The body is simplified once more instead, on the
// assumption that the mask p is false, and has to come out as the identity.

namespace rabbet::passes {

// The reduction of the mask, if the loop's condition is one, or is the `and` of one with something else.
const Node* any_of_mask(const Node& loop);

// Whether a lane whose mask is false keeps it false, and leaves unchanged each of the loop's results that has `uses`.
bool lanes_hold_when_done(const Node& loop, std::span<const int> uses);

// The body of a masked loop with one lane, for which the mask is true whenever the body runs.
GraphPtr unmasked_body(const Node& loop);

}  // namespace rabbet::passes
