// Lowers ops that no back end implements to simpler ones: Map, bitcasts that change the element's width, batch
// normalisation, Cholesky and triangular solves of narrow floats, and the gradient of pooling.

#include "ir/term.h"
#include "passes/expand/pooling.h"
#include "passes/rewriting.h"
#include "passes/stages.h"

namespace rabbet::passes {
namespace {

Value expand_map(Builder& builder, const Node& map) {
  const Graph& region = *map.regions[0];
  const Type& type = map.type();
  if (const GraphPtr whole = vectorized(region, type.dims)) return builder.splice(*whole, map.operands)[0];
  if (type.size() == 0) return builder.constant(Literal(type));
  Values state{builder.splat(Type{type.element, {type.size()}}, 0)};
  for (Value operand : map.operands) state.push_back(builder.reshape(operand, {type.size()}));
  const auto step = [&](Builder& body, Value i, Values arrays) {
    Values elements;
    for (size_t k = 1; k < arrays.size(); ++k) {
      elements.push_back(body.reshape(body.dynamic_slice(arrays[k], {i}, {1}), {}));
    }
    arrays[0] = body.dynamic_update_slice(arrays[0], body.reshape(body.splice(region, elements)[0], {1}), {i});
    return arrays;
  };
  return builder.reshape(counted_loop(builder, type.size(), state, step)[0], type.dims);
}

// The unsigned integers that hold the bits of `x`: one for each element, or two along a new axis if it is complex.
Term to_bits(Term x) {
  Builder& builder = x.builder();
  if (x.element() == ElementType::Pred) return x;
  if (!is(x.element(), kComplex)) return x.with(builder.bitcast(x, unsigned_type(bit_width(x.element()))));
  const Dims column = concatenated(x.dims(), Dims{1});
  const Values parts{x.apply(Op::Real).reshaped(column), x.apply(Op::Imag).reshaped(column)};
  return to_bits(x.with(builder.concatenate(parts, x.type().rank())));
}

Term column_of(Term matrix, int64_t column) {
  return matrix.with(matrix.builder().slice_axis(matrix, 1, column, column + 1));
}

// The same bits as a flat array of `piece`, low bits first.
Term resize_words(Term bits, ElementType piece) {
  Builder& builder = bits.builder();
  const int from = bit_width(bits.element());
  const int to = bit_width(piece);
  const int64_t size = bits.type().size();
  if (from == to) return bits.reshaped({size});
  if (from > to) {
    const Dims dims{size, from / to};
    const Term shifts = bits.with(builder.iota({bits.element(), dims}, 1)) * to;
    const Term shifted = bits.reshaped({size}).broadcast(dims, {0}).apply(Op::ShiftRightLogical, shifts);
    return (piece == ElementType::Pred ? shifted & shifted.filled(1) : shifted).to(piece).reshaped({product(dims)});
  }
  const int ratio = to / from;
  const Term groups = bits.reshaped({size / ratio, ratio});
  Term joined = column_of(groups, 0).to(piece);
  for (int i = 1; i < ratio; ++i) joined = joined | (column_of(groups, i).to(piece) << (i * from));
  return joined.reshaped({size / ratio});
}

Value expand_bitcast(Builder& builder, const Node& bitcast) {
  const Type& type = bitcast.type();
  const ElementType part = real_type(type.element);
  const ElementType piece = part == ElementType::Pred ? part : unsigned_type(bit_width(part));
  const Term parts(builder, builder.bitcast(resize_words(to_bits({builder, bitcast.operand(0)}), piece), part));
  if (part == type.element) return parts.reshaped(type.dims);
  const Term pairs = parts.reshaped({type.size(), 2});
  return column_of(pairs, 0).apply(Op::Complex, column_of(pairs, 1)).reshaped(type.dims);
}

Values expand_batch_norm(Builder& builder, const Node& node) {
  const auto& attrs = node.attrs<BatchNormAttrs>();
  const auto operand = [&](size_t i) { return Term(builder, node.operand(i)); };
  const Term x = operand(0);
  const Term scale = operand(1);
  const Dims batch_axes = other_axes(x.type().rank(), Dims{attrs.feature_axis});
  const auto count = static_cast<double>(product(pick(x.dims(), batch_axes)));
  const auto spread = [&](Term per_feature) { return per_feature.broadcast(x.dims(), {attrs.feature_axis}); };
  const auto sum = [&](Term y) { return y.with(builder.reduce(Op::Add, y, batch_axes)); };
  const auto deviation = [&](Term variance) { return spread((variance + attrs.epsilon).apply(Op::Sqrt)); };
  const auto normalize = [&](Term mean, Term variance) {
    return spread(scale) * ((x - spread(mean)) / deviation(variance)) + spread(operand(2));
  };

  if (node.op == Op::BatchNormInference) return {normalize(operand(3), operand(4))};
  if (node.op == Op::BatchNormTraining) {
    const Term mean = sum(x) / count;
    const Term centered = x - spread(mean);
    const Term variance = sum(centered * centered) / count;
    return {normalize(mean, variance), mean, variance};
  }
  const Term centered = x - spread(operand(2));
  const Term variance = operand(3);
  const Term gradient = operand(4);
  const Term along_variance = spread(sum(gradient * centered)) * centered / spread(variance + attrs.epsilon);
  const Term projected = gradient * count - spread(sum(gradient)) - along_variance;
  return {spread(scale) / deviation(variance) / count * projected, sum(gradient * (centered / deviation(variance))),
          sum(gradient)};
}

Value in_f32(Builder& builder, const Node& node) {
  Node wide = {.op = node.op, .attributes = node.attributes};
  for (const Value operand : node.operands) wide.operands.push_back(builder.convert(operand, ElementType::F32));
  return builder.convert(builder.add(std::move(wide)).result(), node.type().element);
}

bool is_composite(const Node& node) {
  switch (node.op) {
    case Op::Map:
    case Op::BitcastResize:
    case Op::BatchNormInference:
    case Op::BatchNormTraining:
    case Op::BatchNormGrad: return true;
    case Op::Cholesky:
    case Op::TriangularSolve: return is_narrow_float(node.type().element);
    default: return scatters_to_tiles(node);
  }
}

Values expand_composite(Builder& builder, const Node& node) {
  switch (node.op) {
    case Op::Map: return {expand_map(builder, node)};
    case Op::BitcastResize: return {expand_bitcast(builder, node)};
    case Op::Cholesky:
    case Op::TriangularSolve: return {in_f32(builder, node)};
    case Op::SelectAndScatter: return {expand_scatter_to_tiles(builder, node)};
    default: return expand_batch_norm(builder, node);
  }
}

}  // namespace

GraphPtr expand_composites(const GraphPtr& graph) { return expand_where(graph, &is_composite, &expand_composite); }

}  // namespace rabbet::passes
