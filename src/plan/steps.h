#pragma once

#include <vector>

#include "plan/plan.h"

namespace rabbet::plan {

// A step for each nest and for each other node that is not fused. Stages share a nest where a row of one needs only
// the same row of another. The steps are in no particular order, and their nests are not yet cut into tiles.
std::vector<Step> make_steps(const Graph& graph, Fusion& fusion, const Target& target, IndexSpace& space);

// Puts `steps` in the order that they run: the graph's own, except that what frees memory runs at once, what only takes
// memory runs late, and what overwrites an array waits, if it can, for all that reads it. `reuses` names the parameters
// whose memory results are to take over.
void order_steps(const Graph& graph, std::vector<Step>& steps, const std::vector<Alias>& reuses);

// The results of `node` that are not tiny and would best be made in the memory of an operand.
std::vector<Alias> ties_of(const Node& node);
// Whether its regions can as well write those results elsewhere, so that an operand that is needed later is not copied.
inline bool has_optional_ties(const Node& node) { return node.op == Op::Case || node.op == Op::ForAll; }

}  // namespace rabbet::plan
