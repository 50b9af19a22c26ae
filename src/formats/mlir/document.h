#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/error.h"
#include "ir/literal.h"

// A StableHLO program in MLIR's terms, whatever its encoding was. Readers build it and the importer consumes it.
//
// Ops and attributes have the names that the specification gives them: "stablehlo.gather" has "offset_dims", not a
// structure of dimension numbers. An enumerator is a string such as "EQ", a symbol is its name, and an element type
// is its name in HLO. An attribute that has its default value may be missing.

namespace rabbet::formats::mlir {

inline constexpr int64_t kDynamic = INT64_MIN;

// How a quantized array's integers stand for real numbers: real = (integer - zero point) * scale.
struct Quantization {
  ElementType expressed = ElementType::F32;
  int64_t min = 0, max = 0;     // Of the integers.
  std::optional<int64_t> axis;  // Each index along it has its own scale and zero point. Without it, there is one.
  std::vector<double> scales;
  Dims zero_points;
  bool operator==(const Quantization&) const = default;
};

inline constexpr std::string_view kOtherQuantizedTypes = "quantized types other than uniform ones, per tensor or axis";

struct DeclaredType {
  enum class Kind : uint8_t {
    Foreign,      // Of a dialect that only passes arrays through. It stands for any one array.
    Array,        // Or a token. A size may be kDynamic.
    Unranked,     // Only the element type is known.
    Tuple,        // Or a future.
    Unsupported,  // See `description`.
  };

  Kind kind = Kind::Foreign;
  Type array;
  std::vector<const DeclaredType*> members;
  std::string_view description;
  int64_t leaf_count = 1;
  Dims bounds;                                       // Empty, or for each axis its largest size or kDynamic.
  std::shared_ptr<const Quantization> quantization;  // If there is one, `array` has the type of its integers.

  static DeclaredType tuple(std::vector<const DeclaredType*> members);
  bool is_static() const;
  // Whether it, or a member, has a size or a rank that is not known.
  bool is_dynamic() const;
  Dims bounded_axes() const;
};

// As HLO spells types, with "?" for a dynamic size.
std::string to_string(const DeclaredType& type);

struct Attribute;
struct NamedAttribute {
  std::string_view name;
  const Attribute* value = nullptr;
};
using NamedAttributes = std::vector<NamedAttribute>;

struct Attribute {
  enum class Kind : uint8_t { Foreign, Elements, Resource, String, Array, Dictionary };

  Kind kind = Kind::Foreign;
  // Of Elements: a tensor, a number or a boolean. `literal` is a scalar if every element is the same.
  // A Resource is a tensor whose bytes Document::resources has under `string`. `literal` only tells the element type.
  Dims dims;
  Literal literal;
  std::string_view string;
  NamedAttributes members;  // Those of an array have no names.
};

const Attribute* find(const NamedAttributes& attributes, std::string_view name);

// Gives an op one of its attributes. A structure of dimension numbers gives it its fields instead.
void add_attribute(NamedAttributes& attributes, const NamedAttribute& attribute);

Attribute dictionary_of(NamedAttributes members);
Attribute string_attribute(std::string_view string);
Attribute elements_attribute(Literal literal);
Attribute splat_attribute(Dims dims, Literal scalar);
Attribute integer_attribute(int64_t value);
Attribute integers_attribute(const Dims& values);
Attribute flag_attribute(bool value);
Attribute resource_attribute(const Type& type, std::string_view key);
// `bytes` holds each element, and a narrow one in a byte of its own.
Literal copy_elements(const Type& type, std::string_view bytes);
// From MLIR's raw storage, which holds a single element if all are the same. Nothing if its size does not suit `type`.
std::optional<Attribute> dense_attribute(const Type& type, std::string_view bytes);

DeclaredType scalar_type(ElementType element);
DeclaredType complex_type_of(const DeclaredType& part);
// `encoding` may be a dictionary of "bounds". Any other kind only says how the elements are stored.
DeclaredType tensor_type(DeclaredType element, Dims dims, const Attribute& encoding = {});
DeclaredType quantized_type(const DeclaredType& storage, bool is_signed, const DeclaredType& expressed,
                            Quantization quantization);
DeclaredType unranked_type(DeclaredType element);
DeclaredType unsupported_type(std::string_view description);

// Values are numbered as they come into scope: a region's arguments, then for each op its regions and its results.
// Readers see to it that every operand is in scope.
using ValueId = uint32_t;

struct ValueRange {
  ValueId first = 0;
  uint32_t count = 0;
};

struct Operation;

// "stablehlo.add" is "add". The name of an op of another dialect stays whole.
inline std::string_view without_own_dialect(std::string_view name) {
  constexpr std::string_view kOwnDialect = "stablehlo.";
  return name.substr(name.starts_with(kOwnDialect) ? kOwnDialect.size() : 0);
}

// One block, as StableHLO has no branches.
struct Region {
  ValueRange arguments;
  std::vector<Operation> operations;
  std::vector<std::string> argument_labels;  // The names in their locations. Any may be empty or missing.
};

struct Operation {
  uint32_t name = 0;  // An index of Document::op_names.
  std::vector<ValueId> operands;
  ValueRange results;
  NamedAttributes attributes;
  std::vector<Region> regions;
  Location location;
};

// Strings may point into the input, which must outlive it.
struct Document {
  Operation module;
  std::vector<std::string> op_names;
  std::vector<const DeclaredType*> value_types;
  // The bytes of the constants that are kept apart from their ops. Those that were elided are missing.
  std::unordered_map<std::string_view, std::string_view> resources;
  // What the pointers above point to.
  std::deque<Attribute> attributes;
  std::deque<DeclaredType> types;
  std::deque<std::string> strings;
};

}  // namespace rabbet::formats::mlir
