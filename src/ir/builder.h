#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/function_ref.h"
#include "ir/graph.h"

namespace rabbet {

// Builds one graph. Nodes are checked as they are added, and equal nodes without effects are built once (CSE).
class Builder {
 public:
  explicit Builder(std::string name = {});
  ~Builder();
  Builder(Builder&&) noexcept;
  Builder& operator=(Builder&&) noexcept;

  // Sets the location for the nodes added from now on that have none.
  void set_location(Location location);

  // Infers the types that `node` leaves out, and checks those it declares.
  const Node& add(Node node);
  // Copies `node`, of any graph, onto new operands of the same types. Nothing is checked again.
  const Node& copy(const Node& node, Values operands);
  const Node& copy(const Node& node, Values operands, std::vector<GraphPtr> regions);
  // Copies the nodes of `graph` onto `arguments`, and returns its results.
  Values splice(const Graph& graph, const Values& arguments);
  // Ends the graph and eliminates dead code: the nodes, parameters apart, that neither `results` nor an effect needs.
  // Ids change.
  GraphPtr finish(Values results);

  Value parameter(Type type);
  Value constant(Literal literal);
  // `value` in every element.
  Value splat(const Type& type, double value);
  Value splat(const Dims& dims, Literal scalar);
  Value iota(Type type, int64_t axis);

  Value unary(Op op, Value x);
  Value binary(Op op, Value x, Value y);
  Value compare(Comparison direction, Value x, Value y, bool total_order = false);
  Value select(Value predicate, Value on_true, Value on_false);

  // These return `x` itself when they would change nothing.
  Value convert(Value x, ElementType element);
  Value bitcast(Value x, ElementType element);  // Bitcast or BitcastResize, by the widths.
  Value broadcast(Value x, Dims dims, Dims axes = {});
  Value reshape(Value x, Dims dims);
  Value transpose(Value x, Dims permutation);
  Value reverse(Value x, Dims axes);
  Value slice(Value x, Dims starts, Dims limits, Dims strides = {});
  Value slice_axis(Value x, int64_t axis, int64_t start, int64_t limit);
  Value pad(Value x, Value padding, PadAttrs attrs);
  Value concatenate(Values parts, int64_t axis);

  Value dynamic_slice(Value x, const Values& starts, Dims sizes);
  Value dynamic_update_slice(Value x, Value update, const Values& starts);
  // Reduces `x` with `combiner`, starting from that op's identity. The op must have one: see reducer.h.
  Value reduce(Op combiner, Value x, Dims axes);
  // The result has the element type `sum`, or else that of `lhs`.
  Value dot(Value lhs, Value rhs, DotAttrs attrs, std::optional<ElementType> sum = {});

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// Chooses the replacement for `node` in a new graph, given the replacements for its operands and regions. It either
// builds the replacement and returns its values, or returns nothing to have the node copied.
using NodeRewriter = FunctionRef<std::optional<Values>(Builder& builder, const Node& node, const Values& operands,
                                                       const std::vector<GraphPtr>& regions)>;

// Rebuilds `graph` node by node. A node's regions are rebuilt before it, and a shared region only once. Parameters are
// kept. If nothing is replaced, the same graph is returned.
GraphPtr rewrite(const GraphPtr& graph, NodeRewriter rewriter);

}  // namespace rabbet
