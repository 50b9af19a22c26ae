#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "formats/mlir/document.h"
#include "formats/recording.h"
#include "formats/stablehlo/meshes.h"
#include "ir/builder.h"

namespace rabbet::formats::stablehlo {

class Site;

// Builds what an op means and returns its results, with tuples flattened.
using Rule = Values (*)(Site&);

// What an op's regions use of the graph around them.
struct Captures {
  std::vector<mlir::ValueId> ids;
  // Their arrays, in order, less the constants: each region has its own copy of those.
  Values carried;
};

// What becomes of a dynamic size that has a bound. One without must always follow from the shapes of the arguments.
enum class Sizes : uint8_t {
  Resolved,  // It must too.
  Padded,    // Its type is static, and has the bound. See bounded/sizes.h.
};

// Turns a document's functions and regions into closed graphs. What each op means is in rules.h.
class Importer {
 public:
  Importer(const mlir::Document& document, const ReadOptions& options, Sizes sizes);

  const mlir::Document& document() const { return document_; }
  const mlir::DeclaredType& type_of(mlir::ValueId id) const { return *value_types_[id]; }
  std::span<const mlir::DeclaredType* const> types_of(mlir::ValueRange range) const {
    return std::span(value_types_).subspan(range.first, range.count);
  }
  bool pads() const { return sizes_ == Sizes::Padded; }
  const Meshes& meshes() const { return meshes_; }
  const mlir::Operation& function_named(std::string_view name, const Location& caller) const;

  // A function is imported once. With dynamic shapes, that is once for each list of types and of the integers that are
  // known among the `operands` of a call, as those may be sizes.
  GraphPtr import_function(std::string_view name, const std::vector<Type>& arguments, const Location& caller,
                           const Values& operands = {});

  Captures find_captures(const mlir::Operation& op) const;
  // The graph takes `arguments` and then `captures.carried`. That of a loop's body returns the latter too.
  enum class Carry : uint8_t { In, Through };
  GraphPtr import_region(const mlir::Region& region, const std::vector<Type>& arguments, const Captures& captures,
                         const Location& where, Carry carry = Carry::In);
  // Adds the region's ops to the graph that is being built.
  Values inline_region(const mlir::Region& region, const Values& arguments, Builder& builder, const Location& where);

  const ReadOptions& options;
  Grid grid;
  bool is_in_parallel_run = false;
  bool marks_sizes = false;  // As ir/open_size.h says.

 private:
  struct Meaning {
    Rule rule = nullptr;
    Op op = Op::Parameter;  // For the rules that serve several ops.
    bool is_return = false;
  };

  struct Instance {
    std::vector<Type> types;
    std::vector<std::optional<Literal>> constants;
    std::vector<Dims> slopes;
    GraphPtr graph;
  };

  struct Function {
    const mlir::Operation* op = nullptr;
    std::vector<Instance> instances;
    bool in_progress = false;
  };

  // A range of `leaves_`.
  struct Binding {
    uint32_t first = 0;
    uint32_t count = 0;
    bool is_bound = false;
  };

  static Meaning meaning_of(std::string_view name);
  const mlir::DeclaredType* at_bounds(const mlir::DeclaredType* type);
  void import_operation(const mlir::Operation& op, Builder& builder, const Location& where);
  void check_supported(mlir::ValueRange range, std::string_view name, const Location& where) const;
  void bind(mlir::ValueRange range, std::span<const Value> values, std::string_view name, const Location& where);
  std::span<const Value> leaves_of(mlir::ValueId id, const Location& where) const;
  Values operands_of(const mlir::Operation& op, const Location& where) const;

  const mlir::Document& document_;
  const Sizes sizes_;
  std::vector<const mlir::DeclaredType*> value_types_;
  std::unordered_map<const mlir::DeclaredType*, mlir::DeclaredType> padded_types_;
  bool has_dynamic_shapes_ = false;
  Meshes meshes_;
  std::vector<Meaning> meanings_;  // For each op name.
  std::unordered_map<std::string_view, Function> functions_;
  std::vector<Binding> bindings_;  // For each value.
  Values leaves_;
  int depth_ = 0;
};

// Whether the location names a file, and not only an op.
inline bool has_file(const Location& location) { return location && !location->file.empty(); }

}  // namespace rabbet::formats::stablehlo
