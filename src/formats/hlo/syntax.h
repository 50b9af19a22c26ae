#pragma once

#include <memory>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "base/error.h"
#include "formats/sharding.h"

// An HLO module as it is written, in text or in a proto: tuples, layouts and all. Nothing here has been type-checked.
// Its views are of the text or the proto, which must outlive it.

namespace rabbet::formats::hlo {

// Readers refuse deeper tuples, so code may recurse into them.
inline constexpr int kMaxTupleDepth = 64;

struct Shape {
  bool is_tuple = false;
  std::vector<Shape> members;
  Type array;
  Dims layout;  // A permutation of the axes, from minor to major.
  bool is_tiled = false;
  Dims bounded_axes;          // Along these, `array` has the largest size that there may be.
  bool is_unbounded = false;  // Whether a size is not known at all.
};
using ShapePtr = std::shared_ptr<const Shape>;

// The array at `result_path` shares memory with that at `operand_path`, whose first index chooses the operand.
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

// Named as in HLO text, and the name settles the value's type. A flag is an integer, an enumerator is a string, and
// computations are a list of places in Syntax::computations.
struct Attribute {
  std::string_view name;  // Of static storage.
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
  std::string_view name;  // Only from text.
  std::string_view opcode;
  ShapePtr shape;  // Text may leave out a shape that can be inferred.
  Dims operands;   // Earlier instructions of its computation.
  int64_t parameter_number = 0;
  std::vector<Literal> literals;  // Of a constant: one for each array of its shape.
  AttributeList attributes;
  Location location;
};

struct Computation {
  std::string name;
  std::vector<Instruction> instructions;
  int64_t root = 0;
  Dims callees;  // The earlier computations that its attributes name.
};

struct Syntax {
  std::string name;
  AttributeList attributes;
  std::vector<Computation> computations;
  int64_t entry = 0;
  Location location;
};

}  // namespace rabbet::formats::hlo
