#pragma once

#include <span>

#include "formats/hlo/item.h"
#include "ir/builder.h"

namespace rabbet::formats::hlo {

// An imported computation, with the tuple structure that its parameters and result had before they were flattened.
struct Callee {
  GraphPtr graph;
  std::vector<TupleTree> parameter_trees;
  TupleTree result_tree;
};

// The device configuration that a module declares.
struct Devices {
  Grid grid;
  bool is_partitioned = false;  // XLA has already partitioned the module, so its shardings are ignored.
  std::string_view meshes;      // Shardy's dictionary of meshes, as MLIR text.
};

// The instruction being imported, with the context that its rule needs. Accessors throw if what they ask for is missing
// or malformed.
struct Site {
  const Instruction& source;
  const Computation& computation;
  std::span<const Callee> callees;  // Indexed like Syntax::computations.
  Builder& builder;
  const Devices& devices;
  std::span<const Item> operands;
  Op op = Op::Parameter;  // The IR op with this opcode, for rules that serve several opcodes.

  template <typename... Args>
  [[nodiscard]] Error invalid(std::string_view pattern, const Args&... arguments) const {
    return rabbet::invalid(source.location, "{}: {}", source.opcode, text(pattern, arguments...));
  }
  template <typename... Args>
  [[nodiscard]] Error unimplemented(std::string_view pattern, const Args&... arguments) const {
    return rabbet::unimplemented(source.location, "{}: {}", source.opcode, text(pattern, arguments...));
  }

  // The operands, which must be arrays.
  Values arrays() const;
  Values arrays(size_t count) const;
  Value array() const { return arrays(1).front(); }
  const Item& only_operand() const;
  // All arrays in the operands, with tuples flattened.
  Values leaves() const;

  const Shape& shape() const;
  const Type& type() const;
  std::vector<Type> leaf_types() const;

  template <typename T>
  const T* find(std::string_view name) const {
    return find_attribute<T>(source.attributes, name);
  }
  template <typename T>
  const T& get(std::string_view name) const {
    if (const T* found = find<T>(name)) return *found;
    throw missing(name);
  }
  template <typename T>
  T get_or(std::string_view name, T fallback = {}) const {
    const T* found = find<T>(name);
    return found != nullptr ? *found : fallback;
  }
  // Returns null if the key is absent.
  const std::string* frontend_attribute(std::string_view key) const;
  bool flag(std::string_view name, bool fallback = false) const { return get_or<int64_t>(name, fallback) != 0; }
  // The one axis in `dimensions`.
  int64_t axis() const;
  template <typename Enum>
  Enum choice(std::string_view name, std::span<const std::string_view> words) const {
    return static_cast<Enum>(index_of_choice(name, words));
  }
  const Callee& callee(std::string_view name) const { return callees[get<Dims>(name).front()]; }

  // Adds `node` to the graph. Several results are returned as a tuple.
  Item add(Node node) const;
  Item tuple(std::vector<Item> members) const { return Item::tuple(std::move(members), source.location); }
  Item operand_tuple() const { return tuple({operands.begin(), operands.end()}); }
  Item shaped(const TupleTree& tree, const Values& leaves) const { return Item::of(tree, leaves, source.location); }

 private:
  Error missing(std::string_view name) const;
  size_t index_of_choice(std::string_view name, std::span<const std::string_view> words) const;
};

}  // namespace rabbet::formats::hlo
