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
        operands(std::move(operands)) {}

  Importer& importer;
  Builder& builder;
  const mlir::Operation& source;
  const Op op;  // The one of the same name, if there is one.
  Values operands;

  Value operand(size_t i) const;
  // The elements of an operand that gives a shape, which must follow from constants.
  Dims known_operand(size_t i) const;
  int64_t known_scalar(size_t i) const;

  const mlir::DeclaredType& declared_result(size_t i = 0) const;
  ElementType result_element() const;
  // These must be static.
  const Type& result_type(size_t i = 0) const;
  std::vector<Type> result_types() const;

  const mlir::Region& region(size_t i) const;
  // A region that computes on elements. It may capture constants only.
  GraphPtr scalar_region(size_t i, const std::vector<Type>& arguments) const;

  Values add(Node node) const { return builder.add(std::move(node)).results(); }
};

// Appends the types of the arrays in `declared`, which must be static.
void append_static_types(const mlir::DeclaredType& declared, const AttributeReader& owner, std::vector<Type>& types);

}  // namespace rabbet::formats::stablehlo
