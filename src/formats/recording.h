#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "ir/module.h"

// What every reader is told, and what it gives.

namespace rabbet::formats {

// Gives the elements of a constant that the file leaves out, which is otherwise an error.
using ConstantMaker = std::function<Literal(const Type&)>;

// Is given a program's parameters, in which each symbolic size is negative, and gives the types to read it with. It is
// not called if all sizes are known. The sizes that it chooses are marked where they are used (ir/open_size.h).
using ShapeChooser = std::function<std::vector<Type>(std::vector<Type> declared)>;

struct ReadOptions {
  // Resolves dynamic shapes.
  std::optional<std::vector<Type>> argument_types;
  ConstantMaker make_up_constant;
  ShapeChooser choose_shapes;  // For want of `argument_types`.
  // For a program with manual regions that does not say how many partitions it has.
  int64_t partitions = 1;
  // Whether the caller can take results whose sizes depend on the data: see Recording::bounded_results.
  bool takes_bounded_results = false;
};

// An axis, of a parameter or a result, whose size may be anything up to that in its type.
struct BoundedAxis {
  int64_t array = 0, axis = 0;
};

// A program, and whatever a snapshot remembers of one run of it.
struct Recording {
  Module module;
  std::optional<std::vector<Literal>> arguments, results;
  // These are padded with zeros, and the module returns the size of each as one more s32, after the program's own
  // results. The tree of those is then the first child of its `result_tree`.
  std::vector<BoundedAxis> bounded_results;
};

}  // namespace rabbet::formats
