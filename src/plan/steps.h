#pragma once

#include <vector>

#include "plan/plan.h"

namespace rabbet::plan {

// Makes a step for each nest and for each other node that is not fused. Stages share a nest where a row of one needs
// only the same row of another. The steps are in no particular order, and their nests are not yet cut into tiles.
std::vector<Step> make_steps(const Graph& graph, Fusion& fusion, const Target& target, IndexSpace& space);

// Puts `steps` in the order that they run. This is the graph's own order, except that a step that frees memory runs at
// once, one that only takes memory runs late, and one that overwrites an array waits, if it can, for all the array's
// readers. `reuses` names the parameters whose memory results are to take over.
void order_steps(const Graph& graph, std::vector<Step>& steps, const std::vector<Alias>& reuses);

// The node's *ties*: each pairs a result that is not tiny with the operand in whose memory it would best be made.
std::vector<Alias> ties_of(const Node& node);
// Whether the node's regions can just as well write tied results elsewhere, so that an operand that is needed later
// need not be copied.
inline bool has_optional_ties(const Node& node) { return node.op == Op::Case || node.op == Op::ForAll; }

}  // namespace rabbet::plan
