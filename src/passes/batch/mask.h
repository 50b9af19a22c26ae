#pragma once

#include <map>
#include <optional>
#include <span>

#include "ir/graph.h"

// `vmap` turns a loop whose lanes take different numbers of trips into a *masked* one:
//
//   while any(p(state)):
//     state = select(p(state), step(state), state)
//
// The simplifier moves those selects about, so they are not matched. The body is simplified once more instead, on the
// assumption that the mask p is false, and has to come out as the identity.
//
// Equinox's loops, on which Optimistix is built, select by a copy of the mask that they carry:
//
//   copy = p(state)
//   while any(p(state)):
//     state, copy = select(copy, step(state), state), copy & p(step(state))
//
// The copy is proved equal to the mask by induction, and is then assumed false too.

namespace rabbet::passes {

// The reduction of the mask, if the loop's condition is one, or is the `and` of one with something else.
const Node* any_of_mask(const Node& loop);

// By a loop's regions, the carry that starts equal to its mask.
using MaskCopies = std::map<std::vector<GraphPtr>, std::optional<size_t>>;
MaskCopies find_mask_copies(const Graph& graph);

// Whether a lane whose mask is false keeps it false, and leaves unchanged each of the loop's results that has `uses`.
bool lanes_hold_when_done(const Node& loop, std::span<const int> uses, const MaskCopies& copies);

// The body of a masked loop with one lane, for which the mask is true whenever the body runs.
GraphPtr unmasked_body(const Node& loop);

}  // namespace rabbet::passes
