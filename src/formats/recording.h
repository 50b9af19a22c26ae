#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "ir/module.h"

// The options and the result type that all readers of programs share.

namespace rabbet::formats {

// Supplies the elements of a constant that the file elides. Without this callback, an elided constant is an error.
using ConstantMaker = std::function<Literal(const Type&)>;

// Chooses the parameter types to specialise a program for. In `declared`, each symbolic size is negative. It is not
// called if all sizes are known. The sizes that it chooses are marked where they are used (ir/open_size.h).
using ShapeChooser = std::function<std::vector<Type>(std::vector<Type> declared)>;

struct ReadOptions {
  // The types of the actual arguments, which resolve dynamic shapes.
  std::optional<std::vector<Type>> argument_types;
  ConstantMaker make_up_constant;
  ShapeChooser choose_shapes;  // Used if `argument_types` is not given.
  // The number of partitions to assume for a program that has manual regions and does not state that number.
  int64_t partitions = 1;
  // Whether the caller can take results whose sizes depend on the data: see Recording::bounded_results.
  bool takes_bounded_results = false;
};

// An axis of a parameter or a result whose size is dynamic. The size in the array's type is its upper bound.
struct BoundedAxis {
  int64_t array = 0, axis = 0;
};

// A program and, if it came from a snapshot, the arguments and results of one run.
struct Recording {
  Module module;
  std::optional<std::vector<Literal>> arguments, results;
  // The axes of results whose sizes depend on the data. Those results are padded with zeros to their bounds. The module
  // returns each axis's size as an extra s32 after the program's own results, whose tree becomes the first child of
  // `result_tree`.
  std::vector<BoundedAxis> bounded_results;
};

}  // namespace rabbet::formats
