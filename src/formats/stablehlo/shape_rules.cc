// Imports MLIR's shape and tensor dialects, with which exporters compute shapes. A shape becomes a vector of s64, and a
// size an s64. Constraints are checked during import, so a witness is a pred that is always true.

#include <algorithm>

#include "formats/known_integers.h"
#include "formats/stablehlo/rules.h"
#include "ir/term.h"

namespace rabbet::formats::stablehlo {
namespace {

using enum ElementType;

Value number(const Site& site, ElementType element, int64_t value) {
  return site.builder.constant(Literal::scalar_bits(element, value));
}

Value constant_shape(const Site& site, const Dims& sizes) {
  return site.builder.constant(Literal::of<int64_t>({S64, {std::ssize(sizes)}}, sizes));
}

Value vector_of(const Site& site, Values scalars) {
  if (scalars.empty()) return site.builder.splat({site.result_element(), {0}}, 0);
  for (Value& scalar : scalars) scalar = site.builder.reshape(scalar, {1});
  return site.builder.concatenate(std::move(scalars), 0);
}

// Shapes.

Values import_shape_of(Site& site) {
  Values sizes;
  for (const int64_t axis : all_axes(site.operand(0).type().rank()))
    sizes.push_back(site.size_of_operand(0, axis, S64));
  return {vector_of(site, std::move(sizes))};
}

Values import_dim(Site& site) { return {site.size_of_operand(0, site.known_scalar(1), S64)}; }

Values import_rank_of_tensor(Site& site) { return {number(site, S64, site.operand(0).type().rank())}; }

Values import_rank_of_shape(Site& site) { return {number(site, S64, site.operand(0).type().size())}; }

Values import_const_shape(Site& site) { return {constant_shape(site, site.integers("shape"))}; }

Values import_from_extents(Site& site) { return {vector_of(site, site.operands)}; }

Values import_first(Site& site) { return {site.operand(0)}; }

template <Op op>
Values import_binary(Site& site) {
  return {site.builder.binary(op, site.operand(0), site.operand(1))};
}

Values import_num_elements(Site& site) {
  Value count = number(site, S64, 1);
  for (const Value size : site.split_operand(0)) count = site.builder.binary(Op::Multiply, count, size);
  return {count};
}

Values import_concatenation(Site& site) { return {site.builder.concatenate(site.operands, site.integer("dim", 0))}; }

// Broadcasts the operand shapes, aligned at their last axes. Returns the sizes, and a pred for whether they are
// compatible.
std::pair<Values, Term> broadcast_shapes(const Site& site) {
  Builder& builder = site.builder;
  Values sizes;
  Term agree(builder, number(site, Pred, 1));
  for (size_t i = 0; i < site.operands.size(); ++i) {
    const Values shape = site.split_operand(i);
    if (shape.size() > sizes.size()) sizes.insert(sizes.begin(), shape.size() - sizes.size(), number(site, S64, 1));
    for (size_t k = 0; k < shape.size(); ++k) {
      Value& size = sizes[sizes.size() - shape.size() + k];
      const Term known(builder, size), next(builder, shape[k]);
      size = known.is(Comparison::Eq, 1).select(next, known);
      agree = agree & (next.is(Comparison::Eq, 1) | next.is(Comparison::Eq, next.with(size)));
    }
  }
  return {sizes, agree};
}

Values import_broadcast(Site& site) { return {vector_of(site, broadcast_shapes(site).first)}; }

Values import_is_broadcastable(Site& site) { return {broadcast_shapes(site).second}; }

Values import_shape_eq(Site& site) {
  const Values first = site.split_operand(0);
  Term agree(site.builder, number(site, Pred, 1));
  for (size_t i = 1; i < site.operands.size(); ++i) {
    const Values other = site.split_operand(i);
    if (other.size() != first.size()) return {number(site, Pred, 0)};
    for (size_t k = 0; k < first.size(); ++k)
      agree = agree & agree.with(first[k]).is(Comparison::Eq, agree.with(other[k]));
  }
  return {agree};
}

// Constraints.

Values witness_of(const Site& site, Value holds, std::string_view failure) {
  const std::optional<Dims> known = known_integers(holds);
  if (!known) throw site.unimplemented("no support for a condition that is not known at compile time");
  if (contains(*known, 0)) throw site.invalid("{}", failure);
  return Values(site.source.results.count, holds);
}

template <Rule test>
Values import_constraint(Site& site) {
  std::vector<std::string> shapes;
  for (const Value shape : site.operands) shapes.push_back(text("[{}]", join(known_integers(shape).value_or(Dims()))));
  return witness_of(site, test(site).front(), text("the shapes {} do not agree", join(shapes, " and ")));
}

Values import_assertion(Site& site) { return witness_of(site, site.operand(0), site.string("msg", "it fails")); }

Values import_const_witness(Site& site) {
  return witness_of(site, number(site, Pred, site.flag("passing")), "it fails");
}

Values import_assuming(Site& site) {
  return site.importer.inline_region(site.region(0), {}, site.builder, site.location());
}

// Tensors.

Values import_from_elements(Site& site) {
  return {site.builder.reshape(vector_of(site, site.operands), site.result_type().dims)};
}

Values import_extract(Site& site) {
  Builder& builder = site.builder;
  const Value x = site.operand(0);
  const Values indices(site.operands.begin() + 1, site.operands.end());
  // A constant index becomes a static slice, as known_integers() cannot fold a dynamic slice.
  if (x.type().rank() == 1 && indices.size() == 1 && known_integers(indices.front())) {
    const int64_t index = site.known_scalar(1);
    if (index < 0 || index >= x.dims()[0]) throw site.invalid("{} has no element {}", x.type(), index);
    return {builder.reshape(builder.slice_axis(x, 0, index, index + 1), {})};
  }
  return {builder.reshape(builder.dynamic_slice(x, indices, Dims(indices.size(), 1)), {})};
}

// Returns `dims` with each dynamic size replaced by the value of an operand, starting at operand `next`.
Dims filled_in(const Site& site, Dims dims, size_t next) {
  if (site.has_padded_result()) throw site.unimplemented("no support for bounded sizes");
  for (int64_t& size : dims) {
    if (size == mlir::kDynamic) size = site.known_scalar(next++);
  }
  return dims;
}

Values import_empty(Site& site) {
  return {site.builder.splat({site.result_element(), filled_in(site, site.declared_result().array.dims, 0)}, 0)};
}

Values import_splat(Site& site) {
  return {site.builder.broadcast(site.operand(0), filled_in(site, site.declared_result().array.dims, 1))};
}

Values import_expand_shape(Site& site) {
  const Dims listed = site.integers("static_output_shape");
  return {site.builder.reshape(site.operand(0), listed.empty() ? site.result_type().dims : filled_in(site, listed, 1))};
}

Values import_collapse_shape(Site& site) {
  const Value x = site.operand(0);
  Dims dims;
  int64_t next = 0;
  for (const mlir::NamedAttribute& group : site.array("reassociation")) {
    const int64_t count = std::ssize(site.integers_in(*group.value, "reassociation"));
    if (count > x.type().rank() - next) throw site.invalid("the groups have more axes than {}", x.type());
    dims.push_back(product(std::span(x.dims()).subspan(next, count)));
    next += count;
  }
  return {site.builder.reshape(x, std::move(dims))};
}

constexpr NamedRule kRules[] = {
    {"cf.assert", import_assertion},
    {"shape.add", import_binary<Op::Add>},
    {"shape.any", import_first},
    {"shape.assuming", import_assuming},
    {"shape.assuming_all", import_first},
    {"shape.broadcast", import_broadcast},
    {"shape.concat", import_concatenation},
    {"shape.const_shape", import_const_shape},
    {"shape.const_size", import_constant},
    {"shape.const_witness", import_const_witness},
    {"shape.cstr_broadcastable", import_constraint<import_is_broadcastable>},
    {"shape.cstr_eq", import_constraint<import_shape_eq>},
    {"shape.cstr_require", import_assertion},
    {"shape.dim", import_dim},
    {"shape.from_extent_tensor", import_identity},
    {"shape.from_extents", import_from_extents},
    {"shape.get_extent", import_extract},
    {"shape.index_to_size", import_identity},
    {"shape.is_broadcastable", import_is_broadcastable},
    {"shape.max", import_binary<Op::Maximum>},
    {"shape.min", import_binary<Op::Minimum>},
    {"shape.mul", import_binary<Op::Multiply>},
    {"shape.num_elements", import_num_elements},
    {"shape.rank", import_rank_of_shape},
    {"shape.shape_eq", import_shape_eq},
    {"shape.shape_of", import_shape_of},
    {"shape.size_to_index", import_identity},
    {"shape.to_extent_tensor", import_identity},
    {"tensor.cast", import_identity},
    {"tensor.collapse_shape", import_collapse_shape},
    {"tensor.concat", import_concatenation},
    {"tensor.dim", import_dim},
    {"tensor.empty", import_empty},
    {"tensor.expand_shape", import_expand_shape},
    {"tensor.extract", import_extract},
    {"tensor.from_elements", import_from_elements},
    {"tensor.rank", import_rank_of_tensor},
    {"tensor.splat", import_splat},
};

}  // namespace

std::span<const NamedRule> shape_rules() { return kRules; }

}  // namespace rabbet::formats::stablehlo
