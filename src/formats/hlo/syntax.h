#pragma once

#include <memory>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "base/error.h"
#include "formats/sharding.h"

// The syntax tree of an HLO module, with its tuples and layouts. Nothing in it has been type-checked. Its string views
// point into the text or the proto, which must outlive it. It is the hub of this folder:
//
//   text  -- parse.h --------> Syntax -- import.h, rules.h --> IR
//   proto <- proto_module.h -> Syntax
//
// print.cc writes the IR as text, and a proto is written by parsing that text.

namespace rabbet::formats::hlo {

// Readers refuse deeper tuples, so code may recurse into them.
inline constexpr int kMaxTupleDepth = 64;

struct Shape {
  bool is_tuple = false;
  std::vector<Shape> members;
  Type array;
  Dims layout;  // A permutation of the axes, from minor to major.
  bool is_tiled = false;
  Dims bounded_axes;          // The dynamic axes, whose sizes in `array` are upper bounds.
  bool is_unbounded = false;  // Whether any axis is dynamic and has no bound.
};
using ShapePtr = std::shared_ptr<const Shape>;

// The array at `result_path` shares memory with the one at `operand_path`, whose first index chooses the operand.
struct AliasPaths {
  Dims result_path, operand_path;
};

using Dictionary = std::vector<std::pair<std::string, std::string>>;

inline const std::string* look_up(const Dictionary& dictionary, std::string_view key) {
  for (const auto& entry : dictionary) {
    if (entry.first == key) return &entry.second;
  }
  return nullptr;
}

// An attribute has its name from HLO text, and the name determines the value's type. A flag is an integer, an
// enumerator is a string, and called computations are a list of indices into Syntax::computations.
struct Attribute {
  std::string_view name;  // Points to static storage.
  std::variant<int64_t, double, std::string, Dims, Window, SliceAttrs, PadAttrs, std::vector<Dims>, std::vector<Shape>,
               std::vector<AliasPaths>, Dictionary, std::vector<WrittenSharding>>
      value;
};
using AttributeList = std::vector<Attribute>;

template <typename T>
const T* find_attribute(const AttributeList& attributes, std::string_view name) {
  for (const Attribute& attribute : attributes) {
    if (attribute.name == name) return std::get_if<T>(&attribute.value);
  }
  return nullptr;
}

struct Instruction {
  std::string_view name;  // Empty if the module came from a proto.
  std::string_view opcode;
  ShapePtr shape;  // Null if the text omits a shape that can be inferred.
  Dims operands;   // Indices of earlier instructions in the same computation.
  int64_t parameter_number = 0;
  std::vector<Literal> literals;  // For a constant, one literal for each array of its shape.
  AttributeList attributes;
  Location location;
};

struct Computation {
  std::string name;
  std::vector<Instruction> instructions;
  int64_t root = 0;
  Dims callees;  // Indices of the earlier computations that its instructions call.
};

struct Syntax {
  std::string name;
  AttributeList attributes;
  std::vector<Computation> computations;
  int64_t entry = 0;
  Location location;
};

}  // namespace rabbet::formats::hlo
