#pragma once

#include <map>
#include <unordered_map>

#include "ir/builder.h"
#include "passes/simplify/range.h"

namespace rabbet::passes {

// Rebuilds `graph` through a Simplifier, with every call inlined. Each node of the inlined program is visited once.
GraphPtr sweep(const GraphPtr& graph, bool has_rules = true);

// What the graphs of one sweep share.
struct Sweep {
  // If false, a sweep only inlines, folds constants, drops empty arrays and tidies control flow.
  bool has_rules = true;
  // Elements that constant folding may still read and write.
  int64_t folding_budget = int64_t{1} << 20;
  // The simplified form of each region of scalars, and the one shared region for each plain combiner.
  std::unordered_map<GraphPtr, GraphPtr> regions;
  std::map<std::pair<Op, ElementType>, GraphPtr> combiners;

  struct Function {
    int calls = 0;
    GraphPtr simplified;
  };
  std::unordered_map<const Graph*, Function> functions;
};

// What holds of every element of a value.
struct Facts {
  Range range;  // Known only for integers and preds.
  bool has_no_minus_zero = false;
  // The program wrote the value as a scatter-add, although it may have become a plain update.
  bool is_scatter_add = false;

  // What the type alone says.
  static Facts of(ElementType element) { return has_range(element) ? Facts{limits_of(element), true} : Facts{}; }
};

// A Builder that applies the rules (see rules.h) to each node as it is added, and returns the simplified value. So a
// rule always finds its node's operands simplified, and what it builds is simplified in turn.
class Simplifier {
 public:
  Simplifier(Sweep& sweep, std::string name) : sweep_(sweep), builder_(std::move(name)) {}

  Sweep& sweep() { return sweep_; }

  Value parameter(Type type, Facts facts);
  // Builds the nodes of `graph` on `arguments`, and returns its results.
  Values inline_graph(const Graph& graph, const Values& arguments);
  GraphPtr finish(Values results) { return builder_.finish(std::move(results)); }

  Facts facts_of(Value x) const { return values_[x.id()].facts; }
  Range range_of(Value x) const { return facts_of(x).range; }
  bool has_no_minus_zero(Value x) const { return facts_of(x).has_no_minus_zero; }
  // Says that the elements of `x` lie in `range`, which cannot be seen from its operands.
  void narrow(Value x, Range range) { values_[x.id()].facts.range = range; }
  // From here on, `x` is taken to have `truth` in every element.
  void assume(Value x, bool truth);
  // The simplified form of a value of this graph.
  Value best(Value x);
  void note_scatter_add(Value x) { values_[x.id()].facts.is_scatter_add = true; }
  // Whether the program as written has just one use for `x`. It guides rules, but their correctness may not rest on it.
  bool has_one_use(Value x) const { return values_[x.id()].uses == 1; }
  // The offset at which each part of a concatenation starts, and that at which the last ends. It is cached, as each of
  // many parts may be sliced out.
  const Dims& seams_of(Value concatenation);

  Values add(Node node) { return best(builder_.add(std::move(node))); }
  // The op of `node`, which has one result, on other operands and with a result of `dims`.
  Value like(const Node& node, Values operands, Dims dims);
  Value like(const Node& node, Values operands, Dims dims, SharedAttributes attributes);

  // As in Builder.
  Value constant(Literal literal) { return best(builder_.constant(std::move(literal))); }
  Value splat(const Dims& dims, Literal scalar) { return broadcast(constant(std::move(scalar)), dims); }
  Value splat(const Type& type, double value) { return splat(type.dims, Literal::scalar(type.element, value)); }
  Value integer(const Type& type, Wide value) { return splat(type.dims, integer_scalar(type.element, value)); }
  Value iota(Type type, int64_t axis) { return best(builder_.iota(std::move(type), axis)); }
  Value unary(Op op, Value x) { return best(builder_.unary(op, x)); }
  Value binary(Op op, Value x, Value y) { return best(builder_.binary(op, x, y)); }
  Value compare(Comparison direction, Value x, Value y, bool total_order = false) {
    return best(builder_.compare(direction, x, y, total_order));
  }
  Value select(Value predicate, Value x, Value y) { return best(builder_.select(predicate, x, y)); }
  Value convert(Value x, ElementType element) { return best(builder_.convert(x, element)); }
  Value bitcast(Value x, ElementType element) { return best(builder_.bitcast(x, element)); }
  Value broadcast(Value x, Dims dims, Dims axes = {}) {
    return best(builder_.broadcast(x, std::move(dims), std::move(axes)));
  }
  Value reshape(Value x, Dims dims) { return best(builder_.reshape(x, std::move(dims))); }
  Value transpose(Value x, Dims permutation) { return best(builder_.transpose(x, std::move(permutation))); }
  Value reverse(Value x, Dims axes) { return best(builder_.reverse(x, std::move(axes))); }
  Value slice(Value x, SliceAttrs at) {
    return best(builder_.slice(x, std::move(at.starts), std::move(at.limits), std::move(at.strides)));
  }
  Value pad(Value x, Value padding, PadAttrs attrs) { return best(builder_.pad(x, padding, std::move(attrs))); }
  Value concatenate(Values parts, int64_t axis) { return best(builder_.concatenate(std::move(parts), axis)); }
  Value dynamic_slice(Value x, const Values& starts, Dims sizes) {
    return best(builder_.dynamic_slice(x, starts, std::move(sizes)));
  }
  Value dynamic_update_slice(Value x, Value update, const Values& starts) {
    return best(builder_.dynamic_update_slice(x, update, starts));
  }

 private:
  struct Entry {
    Value best;  // Null until the rules have seen the value.
    Facts facts;
    int uses = 0;
  };

  Values best(const Node& node);
  void settle(const Node& node);
  void visit(const Node& node, Values operands, Value* results);
  const Graph& callee_of(const Node& call);
  GraphPtr simplified_region(const GraphPtr& region);

  Sweep& sweep_;
  Builder builder_;
  std::vector<Entry> values_;            // By value id.
  std::unordered_map<int, Dims> seams_;  // By value id.
  int depth_ = 0;                        // How deeply the rules being applied are nested.
};

}  // namespace rabbet::passes
