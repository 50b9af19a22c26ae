#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/function_ref.h"
#include "ir/attributes.h"
#include "ir/op.h"

// The IR that readers produce, passes rewrite and back ends compile. A graph is a list of nodes in SSA form. Each node
// applies an op (op.h) to arrays of static shape (type.h), and may hold other graphs as regions, such as a loop's body.
// builder.h makes graphs, infer/ holds each op's type rule, and module.h wraps a graph as a whole program.

namespace rabbet {

struct Graph;
// Graphs never change once built, so passes and nodes share them freely.
using GraphPtr = std::shared_ptr<const Graph>;

template <typename T, typename Variant>
inline constexpr bool kIsAlternative = false;
template <typename T, typename... Alternatives>
inline constexpr bool kIsAlternative<T, std::variant<Alternatives...>> = (std::is_same_v<T, Alternatives> || ...);

// A node's attributes, out of line: most nodes have none, and copies of a node share them.
class SharedAttributes {
 public:
  SharedAttributes() = default;
  // Defined, for each alternative of Attributes, in graph.cc.
  template <typename T>
    requires kIsAlternative<T, Attributes>
  SharedAttributes(T attributes);

  const Attributes& operator*() const;
  bool operator==(const SharedAttributes& other) const;

 private:
  std::shared_ptr<const Attributes> attributes_;
};

// One result of a node.
struct Value {
  const Node* node = nullptr;
  int index = 0;

  const Type& type() const;
  const Dims& dims() const { return type().dims; }
  ElementType element() const { return type().element; }
  Op op() const;
  // Its number within its graph, below Graph::value_count: the index for side tables.
  int id() const;
  const Node* operator->() const { return node; }
  explicit operator bool() const { return node != nullptr; }
  bool operator==(const Value&) const = default;
};
using Values = std::vector<Value>;

struct Node {
  Op op = Op::Parameter;
  Values operands;
  std::vector<Type> types;
  SharedAttributes attributes;
  // Closed: a region sees its own parameters and nothing of the graph around it.
  std::vector<GraphPtr> regions;
  Location location;
  int id = -1;           // Its place in Graph::nodes.
  int first_value = -1;  // The id of its first result.

  template <typename T>
  const T& attrs() const {
    if (const T* found = std::get_if<T>(&*attributes)) return *found;
    throw_wrong_attributes();
  }
  Value operand(size_t i) const { return operands[i]; }
  Value result(int i = 0) const { return {this, i}; }
  Values results() const;
  const Type& type() const { return types.front(); }
  // Whether the node, or anything in its regions, must run even if unused, and in order with other effects.
  bool has_effects() const;
  // Whether the node is an Rng or has one in its regions. It may be dropped or moved, but two runs of it differ.
  bool is_random() const;

 private:
  [[noreturn]] void throw_wrong_attributes() const;
};

// Builders refuse regions nested deeper than this, so code may recurse into regions.
inline constexpr int kMaxNesting = 500;

// A function in SSA form.
struct Graph {
  std::string name;
  // In topological order: each node comes after its operands.
  std::vector<std::unique_ptr<const Node>> nodes;
  Values parameters;
  Values results;
  int value_count = 0;
  bool has_effects = false;
  bool is_random = false;
  int nesting = 0;  // How many levels of regions lie below it.

  std::vector<Type> parameter_types() const;
  std::vector<Type> result_types() const;
};

inline const Type& Value::type() const { return node->types[index]; }
inline Op Value::op() const { return node->op; }
inline int Value::id() const { return node->first_value + index; }

// Whether the body of a ForAll gets one element of this operand's first axis, and not all of it.
inline bool is_mapped(const Node& for_all, size_t operand) {
  return for_all.operand(operand).type().rank() > for_all.regions[0]->parameters[operand + 1].type().rank();
}

std::vector<Type> types_of(const Values& values);
// Visits the nodes of `graph` and of all regions within it, a shared region once.
void for_each_node(const Graph& graph, FunctionRef<void(const Node&)> visit);
using NodeFilter = FunctionRef<bool(const Node&)>;
// Whether `filter` accepts a node of `graph` or of a region within it.
bool any_node(const Graph& graph, NodeFilter filter);
// For each value id, how many operands and results of the graph name it.
std::vector<int> count_uses(const Graph& graph);
// The scalar constant of which `value` is a broadcast or reshape, if it is one.
const Literal* splat_of(Value value);

// Whether a loop's body returns carry `i` unchanged.
inline bool passes_through(const Graph& body, size_t i) { return body.results[i] == body.parameters[i]; }

}  // namespace rabbet
