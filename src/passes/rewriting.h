#pragma once

#include <optional>
#include <vector>

#include "ir/builder.h"
#include "ir/counted_loop.h"

// What the passes share.

namespace rabbet::passes {

// Arrays of up to this many elements are taken to live in registers.
inline constexpr int64_t kTinyArray = 32;

inline bool is_control_flow(const Node& node) { return node.op == Op::While || node.op == Op::Case; }

// Whether a loop's body returns carry `i` as it got it.
inline bool passes_through(const Graph& body, size_t i) { return body.results[i] == body.parameters[i]; }

using NodeFilter = FunctionRef<bool(const Node&)>;

// Whether `filter` accepts a node of `graph` or of a region within it.
bool any_node(const Graph& graph, NodeFilter filter);

// Builds what stands for `node`, whose operands and regions are already those of the new graph.
using Expander = FunctionRef<Values(Builder& builder, const Node& node)>;

// Expands the nodes that `filter` accepts. A graph that has none costs one scan and is returned as it is.
GraphPtr expand_where(const GraphPtr& graph, NodeFilter filter, Expander expand);

// Where a node stands, for a rule that looks at more than the node.
struct Surroundings {
  const Graph& graph;
  const std::vector<int>& uses;           // By value id, as are the next two.
  const std::vector<bool>& is_invariant;  // In the loop whose body the graph is. Such a value can be hoisted.
  const Values& table;                    // What stands for each earlier value in the new graph.
};

// Offers `expand` the nodes of the old graph that `filter` accepts, outermost first. If it declines one that has
// regions, it is offered what is in those.
GraphPtr expand_outermost(const GraphPtr& graph, NodeFilter filter,
                          FunctionRef<std::optional<Values>(Builder&, const Node&, const Surroundings&)> expand);

// `node` on other operands and regions, not yet part of any graph.
Node respecified(const Node& node, Values operands, std::vector<GraphPtr> regions);
// The same on parts of its operands, cut along axes that it treats element by element. Its results have `types`.
Node shrunk(const Node& node, Values operands, std::vector<Type> types);

// What stands for each of `values` in `table`, which is indexed by value id.
Values looked_up(const Values& table, const Values& values);
// Copies `node` onto what `table` has for its operands, and enters its results there.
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
