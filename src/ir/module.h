#pragma once

#include <string>
#include <vector>

#include "ir/graph.h"

namespace rabbet {

// The tuples that a reader flattened. Leaves stand for the arrays in order.
struct TupleTree {
  bool is_leaf = true;
  std::vector<TupleTree> children;
  bool operator==(const TupleTree&) const = default;
};

size_t count_leaves(const TupleTree& tree);

// What a program says of one of its parameters or results, besides its type.
struct Port {
  std::string memory_kind;  // Empty for the device's own memory.
  bool donated = false;     // For a parameter, whether the caller may give its memory away.
  std::string name;         // As the program's author knows it, such as "state['p']". It may be empty.
  Sharding sharding;
  bool operator==(const Port&) const = default;
};

// A whole program.
struct Module {
  std::string name;
  GraphPtr entry;
  // One for each parameter and result of `entry`.
  std::vector<Port> parameters, results;
  // Results that take over a donated parameter's memory. Readers pair up the donors that name no result.
  std::vector<Alias> aliases;
  // One tree for each parameter as written, and one for the result.
  std::vector<TupleTree> parameter_trees;
  TupleTree result_tree;
  Grid grid;
  // Whether the module is already partitioned, and so is what each device runs. It then has no sharding annotations,
  // and the ports' shardings only tell which pieces the parameters and results are.
  bool is_local = false;
};

// A module with default ports, no donation, and a tuple for its results unless there is just one.
Module module_of(GraphPtr entry, std::string name = "main");

// Throws InvalidArgument, at the node's location, for the first constraint that does not hold.
void verify(const Graph& graph);
void verify(const Module& module);

}  // namespace rabbet
