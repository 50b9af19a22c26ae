#include "formats/stablehlo/site.h"

#include "formats/bounded/sizes.h"
#include "formats/known_integers.h"
#include "ir/term.h"

namespace rabbet::formats::stablehlo {
namespace {

using Kind = mlir::DeclaredType::Kind;

constexpr std::string_view kNotStatic = "no support for shapes that are not known at compile time";

const Type& static_type(const mlir::DeclaredType& declared, const AttributeReader& owner) {
  if (declared.is_static()) return declared.array;
  if (declared.kind == Kind::Unsupported) throw owner.unimplemented("no support for {}", declared.description);
  if (declared.kind == Kind::Array || declared.kind == Kind::Unranked) throw owner.unimplemented(kNotStatic);
  throw owner.invalid("expected a tensor type");
}

}  // namespace

void append_static_types(const mlir::DeclaredType& declared, const AttributeReader& owner, std::vector<Type>& types) {
  if (declared.kind != Kind::Tuple) return types.push_back(static_type(declared, owner));
  for (const mlir::DeclaredType* member : declared.members) append_static_types(*member, owner, types);
}

Value Site::operand(size_t i) const {
  if (i >= operands.size()) throw invalid("expected at least {} operands, got {}", i + 1, operands.size());
  return operands[i];
}

Dims Site::known_operand(size_t i) const {
  if (std::optional<Dims> known = known_integers(operand(i))) return std::move(*known);
  throw unimplemented("{}: operand {} does not follow from constants", kNotStatic, i);
}

int64_t Site::known_scalar(size_t i) const {
  if (!operand(i).dims().empty()) throw invalid("operand {} must be a scalar, got {}", i, operand(i).type());
  return known_operand(i).front();
}

Value Site::size_of_operand(size_t i, int64_t axis, ElementType element) const {
  const Value x = operand(i);
  if (axis < 0 || axis >= x.type().rank()) throw invalid("{} is not an axis of {}", axis, x.type());
  const mlir::DeclaredType& declared = declared_operand(i);
  if (importer.pads() && (!declared.is_static() || contains(declared.bounded_axes(), axis))) {
    return builder.convert(bounded::get_size(builder, x, axis), element);
  }
  return builder.constant(Literal::scalar_bits(element, x.dims()[axis]));
}

Value Site::operand_to_broadcast(size_t i) const {
  Value x = operand(i);
  for (int64_t axis = 0; importer.pads() && axis < x.type().rank(); ++axis) {
    const Term size(builder, size_of_operand(i, axis, ElementType::S32));
    if (Value(size).op() == Op::Constant || x.dims()[axis] == 0) continue;
    const Value first = builder.broadcast(builder.slice_axis(x, axis, 0, 1), x.dims(), all_axes(x.type().rank()));
    x = builder.select(size.is(Comparison::Eq, 1).broadcast(x.dims()), first, x);
  }
  return x;
}

Values Site::split_operand(size_t i) const {
  constexpr int64_t kLongestShape = 256;
  const Value shape = operand(i);
  if (shape.type().rank() != 1 || shape.type().size() > kLongestShape || !is(shape.element(), kInteger)) {
    throw invalid("operand {} must list an integer for each axis, got {}", i, shape.type());
  }
  Values scalars;
  for (int64_t axis = 0; axis < shape.dims()[0]; ++axis) {
    scalars.push_back(builder.reshape(builder.slice(shape, {axis}, {axis + 1}), {}));
  }
  return scalars;
}

const mlir::DeclaredType& Site::declared_operand(size_t i) const {
  if (i >= source.operands.size() || source.operands.size() != operands.size()) {
    throw invalid("expected at least {} operands, and no tuples", i + 1);
  }
  return importer.type_of(source.operands[i]);
}

const mlir::DeclaredType& Site::declared_result(size_t i) const {
  if (i >= source.results.count) throw invalid("expected at least {} results, got {}", i + 1, source.results.count);
  return *declared_results[i];
}

ElementType Site::result_element() const { return declared_result().array.element; }

const Type& Site::result_type(size_t i) const { return static_type(declared_result(i), *this); }

std::vector<Type> Site::result_types() const {
  std::vector<Type> types;
  for (uint32_t i = 0; i < source.results.count; ++i) append_static_types(declared_result(i), *this, types);
  return types;
}

const mlir::Region& Site::region(size_t i) const {
  if (i >= source.regions.size()) throw invalid("expected at least {} regions, got {}", i + 1, source.regions.size());
  return source.regions[i];
}

GraphPtr Site::scalar_region(size_t i, const std::vector<Type>& arguments) const {
  const Captures captures = importer.find_captures(source);
  if (!captures.carried.empty()) throw unimplemented("its region uses a value from outside that is not a constant");
  return importer.import_region(region(i), arguments, captures, location());
}

}  // namespace rabbet::formats::stablehlo
