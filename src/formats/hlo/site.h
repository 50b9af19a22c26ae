#pragma once

#include <span>

#include "formats/hlo/item.h"
#include "ir/builder.h"

namespace rabbet::formats::hlo {

// A computation that has been imported, and the tuples that were flattened.
struct Callee {
  GraphPtr graph;
  std::vector<TupleTree> parameter_trees;
  TupleTree result_tree;
};

// What a module says of its devices.
struct Devices {
  Grid grid;
  bool is_partitioned = false;  // XLA has compiled it, so its shardings only tell where its arrays came from.
  std::string_view meshes;      // As Shardy writes them.
};

// One instruction that is being imported, and all that its rule may ask. What is missing or malformed throws.
struct Site {
  const Instruction& source;
  const Computation& computation;
  std::span<const Callee> callees;  // For each computation.
  Builder& builder;
  const Devices& devices;
  std::span<const Item> operands;
  Op op = Op::Parameter;  // The one with this opcode, for the rules that serve several.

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
  // The arrays in the operands, tuples or not.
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
  // Null if there is none.
  const std::string* frontend_attribute(std::string_view key) const;
  bool flag(std::string_view name, bool fallback = false) const { return get_or<int64_t>(name, fallback) != 0; }
  // The one axis in `dimensions`.
  int64_t axis() const;
  template <typename Enum>
  Enum choice(std::string_view name, std::span<const std::string_view> words) const {
    return static_cast<Enum>(index_of_choice(name, words));
  }
  const Callee& callee(std::string_view name) const { return callees[get<Dims>(name).front()]; }

  // Several results are a tuple.
  Item add(Node node) const;
  Item tuple(std::vector<Item> members) const { return Item::tuple(std::move(members), source.location); }
  Item operand_tuple() const { return tuple({operands.begin(), operands.end()}); }
  Item shaped(const TupleTree& tree, const Values& leaves) const { return Item::of(tree, leaves, source.location); }

 private:
  Error missing(std::string_view name) const;
  size_t index_of_choice(std::string_view name, std::span<const std::string_view> words) const;
};

}  // namespace rabbet::formats::hlo
