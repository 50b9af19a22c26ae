#pragma once

#include "formats/stablehlo/attribute_reader.h"
#include "formats/stablehlo/importer.h"

namespace rabbet::formats::stablehlo {

// One op as a rule sees it: its attributes, its operands with tuples flattened, and the graph to add to.
class Site : public AttributeReader {
 public:
  Site(Importer& importer, Builder& builder, const mlir::Operation& source, std::string_view name, Op op,
       const Location& location, Values operands)
      : AttributeReader(source.attributes, name, location),
        importer(importer),
        builder(builder),
        source(source),
        op(op),
        operands(std::move(operands)),
        declared_results(importer.types_of(source.results)) {}

  Importer& importer;
  Builder& builder;
  const mlir::Operation& source;
  const Op op;  // The IR op of the same name, if there is one.
  Values operands;
  std::span<const mlir::DeclaredType* const> declared_results;

  Value operand(size_t i) const;
  // The elements of an operand that gives a shape. Throws unless it folds to a constant.
  Dims known_operand(size_t i) const;
  int64_t known_scalar(size_t i) const;

  // The size of an axis of operand `i`, which is a constant unless the operand is padded along that axis.
  Value size_of_operand(size_t i, int64_t axis, ElementType element) const;
  // Operand `i`, ready to be broadcast. If a padded axis has size 1 at run time, its one element fills the axis.
  Value operand_to_broadcast(size_t i) const;
  // Splits an operand that gives a shape into its scalars.
  Values split_operand(size_t i) const;

  // Throws if the op has tuples among its operands.
  const mlir::DeclaredType& declared_operand(size_t i) const;
  // Whether the first result has an axis that is padded.
  bool has_padded_result() const { return importer.pads() && !declared_result().bounded_axes().empty(); }
  const mlir::DeclaredType& declared_result(size_t i = 0) const;
  ElementType result_element() const;
  // These throw unless the types are static.
  const Type& result_type(size_t i = 0) const;
  std::vector<Type> result_types() const;

  const mlir::Region& region(size_t i) const;
  // Imports a region that computes on scalars. It may capture only constants.
  GraphPtr scalar_region(size_t i, const std::vector<Type>& arguments) const;

  Values add(Node node) const { return builder.add(std::move(node)).results(); }
};

// Appends the types of the arrays in `declared`, which must be static.
void append_static_types(const mlir::DeclaredType& declared, const AttributeReader& owner, std::vector<Type>& types);

}  // namespace rabbet::formats::stablehlo
