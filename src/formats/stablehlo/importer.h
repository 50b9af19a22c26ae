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

// A rule adds the IR for one op, and returns its results with tuples flattened.
using Rule = Values (*)(Site&);

// The values that an op's regions capture from the enclosing graph.
struct Captures {
  std::vector<mlir::ValueId> ids;
  // The captured arrays in order, except for constants, which are copied into each region.
  Values carried;
};

// How dynamic sizes that have bounds are imported. A size without a bound must always follow from the arguments'
// shapes.
enum class Sizes : uint8_t {
  Resolved,  // Bounded sizes must also follow from the arguments' shapes.
  Padded,    // Arrays are padded to their bounds. See bounded/sizes.h.
};

// Turns a document's functions and regions into closed graphs, which capture nothing. rules.h has the rule for each op.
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

  // Imports a function once, and caches it. With dynamic shapes, it is specialised for each list of argument types and
  // of small integer constants among the call's `operands`, as those may be sizes.
  GraphPtr import_function(std::string_view name, const std::vector<Type>& arguments, const Location& caller,
                           const Values& operands = {});

  Captures find_captures(const mlir::Operation& op) const;
  // The graph takes `arguments` and then `captures.carried`. With Carry::Through, as for a loop's body, it also returns
  // the captures after its own results.
  enum class Carry : uint8_t { In, Through };
  GraphPtr import_region(const mlir::Region& region, const std::vector<Type>& arguments, const Captures& captures,
                         const Location& where, Carry carry = Carry::In);
  // Adds the region's ops to the graph that is being built.
  Values inline_region(const mlir::Region& region, const Values& arguments, Builder& builder, const Location& where);

  const ReadOptions& options;
  Grid grid;
  bool is_in_parallel_run = false;
  bool marks_sizes = false;  // Whether to mark the constants that come from symbolic sizes: see ir/open_size.h.

 private:
  struct Meaning {
    Rule rule = nullptr;
    Op op = Op::Parameter;  // The IR op of the same name, for rules that serve several ops.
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

  // The IR values of one MLIR value, as a range of `leaves_`. A tuple has one for each of its arrays.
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
  std::vector<Meaning> meanings_;  // Indexed like Document::op_names.
  std::unordered_map<std::string_view, Function> functions_;
  std::vector<Binding> bindings_;  // Indexed by ValueId.
  Values leaves_;
  int depth_ = 0;
};

// Whether the location names a file, and not only an op.
inline bool has_file(const Location& location) { return location && !location->file.empty(); }

}  // namespace rabbet::formats::stablehlo
