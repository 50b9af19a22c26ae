#pragma once

#include <optional>
#include <vector>

#include "ir/builder.h"
#include "ir/counted_loop.h"

// Helpers for finding and rewriting nodes, which all the passes share.

namespace rabbet::passes {

inline bool is_control_flow(const Node& node) { return node.op == Op::While || node.op == Op::Case; }

// Builds the replacement for `node`, whose operands and regions are already those of the new graph, or returns
// nothing to keep it.
using Expander = FunctionRef<std::optional<Values>(Builder& builder, const Node& node)>;

// Expands the nodes that `filter` accepts. A graph that has none costs one scan and is returned as it is.
GraphPtr expand_where(const GraphPtr& graph, NodeFilter filter, Expander expand);

// A node's context, for a rule that looks at more than the node.
struct Surroundings {
  const Graph& graph;
  const std::vector<int>& uses;           // By value id, as are the next two.
  const std::vector<bool>& is_invariant;  // Whether the value is invariant in the loop whose body is `graph`.
  const Values& table;                    // The new graph's value for each earlier value of the old one.
};

// Calls `expand` on the nodes of the old graph that `filter` accepts, outermost first. If it returns nothing for a loop
// or a branch, the search goes on inside that node's regions.
GraphPtr expand_outermost(const GraphPtr& graph, NodeFilter filter,
                          FunctionRef<std::optional<Values>(Builder&, const Node&, const Surroundings&)> expand);

// `node` on other operands and regions, not yet part of any graph.
Node respecified(const Node& node, Values operands, std::vector<GraphPtr> regions);
// `node` on slices of its operands, taken along axes that it treats element by element. Its results have `types`.
Node shrunk(const Node& node, Values operands, std::vector<Type> types);

// Maps `values` through `table`, which is indexed by value id.
Values looked_up(const Values& table, const Values& values);
// Copies `node` with its operands mapped through `table`, and records its results in `table`.
void copy_node(Builder& builder, const Node& node, Values& table);

// A region of scalars as a graph that does the same to each element of arrays of `dims`. Null unless it is elementwise.
GraphPtr vectorized(const Graph& region, const Dims& dims);

// `items` with `first` put before them.
template <typename T>
std::vector<T> prepended(T first, std::vector<T> items) {
  items.insert(items.begin(), std::move(first));
  return items;
}

// `dims` with `size` at `axis`.
inline Dims replaced(Dims dims, int64_t axis, int64_t size) {
  dims[axis] = size;
  return dims;
}

// The position of each of `axes` in `among`.
Dims positions_in(const Dims& among, const Dims& axes);

}  // namespace rabbet::passes
