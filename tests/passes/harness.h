#pragma once

#include <source_location>
#include <string>
#include <string_view>

#include "ir/graph.h"
#include "passes/passes.h"
#include "testing/compare.h"

// Programs here are HLO instructions, of which the last is the root, after a list such as "f32[8] x, s32[] i" that
// declares the parameters. They may call the regions `add_f32`, `add_s32`, `add_bf16`, `max_f32` and `assign_f32`.

namespace rabbet::passes {

using Pass = GraphPtr (*)(const GraphPtr&);
using Caller = std::source_location;

GraphPtr program(std::string_view parameters, std::string_view instructions);

// The text of a region, and of one whose parameters come in a tuple.
std::string region(std::string_view parameters, std::string_view instructions);
std::string tuple_region(std::string_view members, std::string_view instructions);
// The text of a while instruction. `initial` lists its operands.
std::string loop(std::string_view state, std::string_view initial, std::string_view condition, std::string_view body);
// The condition that `i`, an s32, is below `limit`.
std::string below(int64_t limit);

// How many nodes have this op, those in regions too.
int count(const Graph& graph, Op op);
// The first of them. Throws if there is none.
const Node& find(const Graph& graph, Op op);

// `after` is valid, and the interpreter gives the same for both on random arguments, edge values among them.
void expect_same_meaning(const GraphPtr& before, const GraphPtr& after, Caller caller = Caller::current());
// The same on small whole numbers, for passes that may reassociate sums.
void expect_same_sums(const GraphPtr& before, const GraphPtr& after, Caller caller = Caller::current());

// The pass keeps the meaning and gives `after`, up to the order of nodes and of commuting operands.
void expect_rewrite(Pass pass, std::string_view parameters, std::string_view before, std::string_view after,
                    Caller caller = Caller::current());

inline void expect_simplified(std::string_view parameters, std::string_view before, std::string_view after,
                              Caller caller = Caller::current()) {
  expect_rewrite(simplify, parameters, before, after, caller);
}

inline void expect_kept(std::string_view parameters, std::string_view instructions, Caller caller = Caller::current()) {
  expect_rewrite(simplify, parameters, instructions, instructions, caller);
}

}  // namespace rabbet::passes
