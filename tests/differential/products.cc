#include <algorithm>
#include <cmath>

#include "differential/steps.h"

namespace rabbet::differential {
namespace {

// In multiply-adds, for each element that an array may have.
constexpr int64_t kWorkFactor = 48;

// These spread alike in any order, and show a product with zero that was added or left out. There are only a few, so
// that most of a result stays finite.
Value with_infinities(Scope& scope, Value x) {
  Random& random = scope.random();
  const int64_t size = x.type().size();
  const Value places = scope.reshape(scope.iota({ElementType::S32, {size}}, 0), x.dims());
  for (int64_t count = random.between(1, 2); count > 0; --count) {
    const Value place = scope.splat(places.type(), static_cast<double>(random.between(0, size)));
    x = scope.select(scope.compare(Comparison::Eq, places, place), scope.splat(x.type(), INFINITY), x);
  }
  return x;
}

// Integers wrap alike in any order. Other sums are exact because their terms are small.
Value factor(Scope& scope, const Type& type) {
  if (is(type.element, kInteger)) return scope.of(type);
  const Value x = scope.small(type);
  return is(type.element, kFloat) && scope.random().chance(0.15) ? with_infinities(scope, x) : x;
}

ElementType pick_result_element(Random& random, ElementType element) {
  if (is_narrow_float(element) && (bit_width(element) < 16 || random.chance(0.5))) return ElementType::F32;
  if (is(element, kInteger) && bit_width(element) < 32 && random.chance(0.5)) return ElementType::S32;
  return element;
}

void keep_product(Scope& scope, Value product) {
  // Real factors are not negative, so only a complex product can make a -0.
  scope.keep(is(product.element(), kComplex) ? scope.settle_zeros(product) : product);
}

// Where each of `rank` axes goes: mostly in place.
Dims pick_places(Random& random, int64_t rank) {
  return random.chance(0.4) ? all_axes(rank) : random.permutation(rank);
}

Dims placed(const Dims& dims, const Dims& places) { return pick(dims, inverse_permutation(places)); }

Dims part(const Dims& items, size_t start, size_t count) {
  return {items.begin() + start, items.begin() + start + count};
}

// Under a band of keys that may hide whole rows. The scores are so far apart that each exponential is 0 or 1, and the
// weights are not divided by their sum, so all is exact.
void add_masked_softmax(Scope& scope, Value scores, Value q, Value k) {
  Random& random = scope.random();
  const Type& type = scores.type();
  const Type places = {ElementType::S32, {type.dims[1], type.dims[2]}};
  const Value lag = scope.binary(Op::Subtract, scope.iota(places, 0), scope.iota(places, 1));
  const auto against = [&](Comparison direction, int64_t limit) {
    return scope.broadcast(scope.compare(direction, lag, scope.splat(places, static_cast<double>(limit))), type.dims,
                           {1, 2});
  };
  const Value is_seen = scope.binary(Op::And, against(Comparison::Ge, random.one_of({0, 0, 3, -70})),
                                     against(Comparison::Lt, random.one_of({20, 64, 1000})));
  const Value scaled = scope.binary(Op::Multiply, scores, scope.splat(type, 256)), low = scope.splat(type, -0x1p100);
  const Value logits = random.chance(0.5)
                           ? scope.select(is_seen, scaled, low)
                           : scope.binary(Op::Add, scaled, scope.select(is_seen, scope.splat(type, 0), low));
  const Value top = scope.broadcast(scope.reduce(Op::Maximum, logits, {2}), type.dims, {0, 1});
  const Value weights = scope.unary(Op::Exp, scope.binary(Op::Subtract, logits, top));
  scope.keep_as_result(scope.dot(weights, factor(scope, k.type()), {{0}, {0}, {2}, {1}}));
  if (random.chance(0.5)) scope.keep_as_result(scope.dot(weights, q, {{0}, {0}, {1}, {1}}));
}

}  // namespace

void add_dot(Scope& scope) {
  Random& random = scope.random();
  Value lhs = scope.array(kNumber);
  if (!is(lhs.element(), kInteger)) lhs = random.chance(0.5) ? scope.make_small(lhs) : factor(scope, lhs.type());
  const int64_t rank = lhs.type().rank();
  const Dims roles = pick_places(random, rank);
  const size_t contracted = std::min<int64_t>(rank, random.one_of({0, 1, 1, 1, 1, 1, 1, 2}));
  const size_t batched = std::min<int64_t>(rank - contracted, random.one_of({0, 0, 0, 1, 1, 2}));

  DotAttrs attrs;
  attrs.lhs_batch = part(roles, 0, batched);
  attrs.lhs_contracting = part(roles, rank - contracted, contracted);
  const Dims shared_axes = concatenated(attrs.lhs_batch, attrs.lhs_contracting);
  const Dims shared = pick(lhs.dims(), shared_axes);
  const Dims outer = concatenated(part(shared, 0, batched), pick(lhs.dims(), other_axes(rank, shared_axes)));
  const int64_t room = std::min({scope.room(shared), scope.room(outer), kWorkFactor * scope.room(lhs.dims())});
  const Dims rhs_dims = concatenated(shared, scope.pick_dims(random.one_of({0, 1, 1, 1, 1, 2}), room));
  const Dims places = pick_places(random, std::ssize(rhs_dims));
  attrs.rhs_batch = part(places, 0, batched);
  attrs.rhs_contracting = part(places, batched, contracted);
  const Value rhs = factor(scope, {lhs.element(), placed(rhs_dims, places)});

  const Dims rhs_free = pick(rhs.dims(), other_axes(rhs.type().rank(), part(places, 0, shared.size())));
  const Type type{pick_result_element(random, lhs.element()), concatenated(outer, rhs_free)};
  keep_product(scope, scope.make(Op::Dot, {lhs, rhs}, attrs, {type}));
}

void add_layers(Scope& scope) {
  Random& random = scope.random();
  using enum ElementType;
  const ElementType element = random.chance(0.4) ? random.one_of({BF16, BF16, S8, U8}) : scope.pick_element(kNumber);
  const int64_t batch = random.one_of({1, 1, 2, 3}), rows = scope.pick_length(300);
  const auto pick_width = [&] { return scope.pick_length(scope.room(batch * rows)); };
  // Either operand may be transposed, or come from a stack of them, as in a loop over layers.
  const auto stored = [&](const Type& type) {
    if (random.chance(0.7)) return factor(scope, type);
    const Value stack = factor(scope, {type.element, {2 * batch, type.dims[1], type.dims[2]}});
    const Value index = scope.indices(ElementType::S32, random.chance(0.7) ? Dims{} : Dims{batch}, batch);
    if (index.dims().empty())
      return scope.dynamic_slice(stack, {index, scope.splat(index.type(), 0), scope.splat(index.type(), 0)}, type.dims);
    const IndexingAxes axes = {.window = {1, 2}, .collapsed = {0}, .indexed = {0}, .index_vector = 1};
    return scope.make(Op::Gather, {stack, index}, GatherAttrs{axes, {1, type.dims[1], type.dims[2]}});
  };
  const auto matrix = [&](ElementType type, int64_t height, int64_t width) {
    if (random.chance(0.6)) return stored({type, {batch, height, width}});
    return scope.transpose(stored({type, {batch, width, height}}), {0, 2, 1});
  };
  Value x = matrix(element, rows, pick_width());
  for (int64_t layers = random.between(1, 3); layers > 0; --layers) {
    const int64_t terms = x.dims()[2], columns = std::min(pick_width(), scope.room(batch * terms));
    const bool mixes_signs = bit_width(element) == 8 && is(element, kInteger) && random.chance(0.4);
    ElementType other = !mixes_signs ? element : element == S8 ? U8 : S8;
    if ((element == F32 || element == BF16) && random.chance(0.3)) other = random.one_of({BF16, F16, S4, U4, S8});
    const Type type = {is(element, kInteger) ? ElementType::S32 : pick_result_element(random, element),
                       {batch, rows, columns}};
    DotAttrs attrs = {{0}, {0}, {2}, {1}};
    if (element == F32) attrs.bf16_passes = random.one_of({0, 3, 6});
    Value y = scope.make(Op::Dot, {x, matrix(other, terms, columns)}, attrs, {type});
    if (is(element, kComplex)) y = scope.settle_zeros(y);
    if (random.chance(0.2)) scope.keep(y);
    if (random.chance(0.6)) y = combine(scope, y, scope.of(y.type()));
    if (!is(element, kComplex) && random.chance(0.4)) {
      y = combine(scope, y, scope.broadcast(scope.reduce(Op::Maximum, y, {2}), y.dims(), {0, 1}));
    }
    if (layers == 1) scope.keep(y);
    x = is(element, kInteger) ? scope.cast(y, element) : scope.make_small(scope.cast(y, element));
  }
}

// Two weights come from each byte, side by side or half a group apart, or else each is a 4-bit integer.
void add_quantised_layer(Scope& scope) {
  using enum ElementType;
  Random& random = scope.random();
  const int64_t rows = random.one_of({1, 1, 2, 4, 8, 20}), columns = random.one_of({7, 32, 50});
  const int64_t groups = random.one_of({1, 3, 4}), group = random.one_of({32, 64, 128});
  const Type type = {random.one_of({F32, BF16, BF16, F16}), {columns, groups, group}};
  Value levels;
  if (random.chance(0.7)) {
    const Value bytes = scope.of({U8, {columns, groups, group / 2, 1}});
    const Value low = scope.binary(Op::And, bytes, scope.splat(bytes.type(), 15));
    const Value high = scope.binary(Op::ShiftRightLogical, bytes, scope.splat(bytes.type(), 4));
    levels = scope.reshape(scope.concatenate({low, high}, random.between(2, 3)), type.dims);
  } else {
    levels = scope.of(type.with(random.one_of({S4, U4, S8})));
  }
  // Scales of up to 111 make products that a bf16 has to round.
  const Value scales = scope.broadcast(scope.small({type.element, {columns, groups}}), type.dims, {0, 1});
  const Value weights =
      scope.binary(Op::Multiply, scope.binary(Op::Subtract, scope.convert(levels, type.element), scope.splat(type, 8)),
                   scope.binary(Op::Multiply, scales, scope.splat(type, levels.element() == S8 ? 3 : 37)));
  const Values operands = {scope.small({type.element, {rows, groups * group}}),
                           scope.reshape(weights, {columns, groups * group})};
  const Value y = scope.make(Op::Dot, operands, DotAttrs{{}, {}, {1}, {1}}, {Type{F32, {rows, columns}}});
  scope.keep_as_result(scope.binary(Op::Add, y, scope.splat(y.type(), 1)));
}

void add_attention(Scope& scope) {
  using enum ElementType;
  Random& random = scope.random();
  const int64_t heads = random.between(1, 2), queries = random.one_of({384, 389, 512}),
                keys = random.one_of({350, 384});
  const int64_t features = random.one_of({8, 16});
  const Value q = scope.small({F32, {heads, queries, features}}), k = scope.small({F32, {heads, keys, features}});
  Value scores = scope.dot(q, k, {{0}, {0}, {2}, {2}});
  const Type type = scores.type();
  if (random.chance(0.5)) return add_masked_softmax(scope, scores, q, k);
  if (random.chance(0.6)) {
    const Type places = {S32, {queries, keys}};
    const Value is_seen = scope.compare(Comparison::Ge, scope.iota(places, 0), scope.iota(places, 1));
    scores = scope.select(scope.broadcast(is_seen, type.dims, {1, 2}), scores, scope.splat(type, 0));
  }
  if (random.chance(0.4))
    scores = scope.binary(Op::Add, scores, scope.broadcast(scope.small({F32, {queries}}), type.dims, {1}));
  const Value weights =
      scope.binary(Op::Subtract, scope.broadcast(scope.reduce(Op::Maximum, scores, {2}), type.dims, {0, 1}), scores);
  for (const int64_t axis : random.permutation(3)) {
    if (axis > 0) scope.keep_as_result(scope.dot(weights, axis == 1 ? q : k, {{0}, {0}, {axis}, {1}}));
    if (axis == 0) scope.keep_as_result(scope.dot(scope.small(q.type()), weights, {{0}, {0}, {1}, {1}}));
  }
}

// Sizes are listed as (batch, spatial..., feature), and for the kernel as (input, spatial..., output).
void add_convolution(Scope& scope) {
  Random& random = scope.random();
  const ElementType element = scope.pick_element(kNumber);
  const int64_t spatial = random.one_of({0, 1, 1, 2, 2, 2, 2, 3});
  ConvolutionAttrs attrs;
  if (random.chance(0.4)) {
    int64_t& grouped = random.chance(0.7) ? attrs.feature_groups : attrs.batch_groups;
    grouped = random.one_of({2, 3, 8, 17});
  }
  const int64_t groups = attrs.feature_groups * attrs.batch_groups;
  const int64_t feature_limit = std::clamp<int64_t>(scope.room(groups * 16), 2, 40);
  const int64_t features_in = groups > 1 && random.chance(0.5) ? 1 : scope.pick_length(feature_limit);
  const int64_t features_out = groups * (groups > 1 && random.chance(0.5) ? 1 : scope.pick_length(feature_limit));

  Dims input = scope.pick_dims(spatial + 1, scope.room(std::max(features_in * groups, features_out) * (spatial + 1)));
  Dims kernel = {features_in};
  Dims output = {input[0]};
  for (int64_t axis = 1; axis <= spatial; ++axis) {
    attrs.window.push_back(pick_window_axis(random, input[axis], /*may_dilate=*/true));
    attrs.window.back().reversed = random.chance(0.2);
    kernel.push_back(attrs.window.back().size);
    output.push_back(window_count(attrs.window.back(), input[axis]));
  }
  input[0] *= attrs.batch_groups;
  input.push_back(features_in * attrs.feature_groups);
  output.push_back(features_out);
  if (product(output) * product(kernel) > kWorkFactor * scope.profile().size_limit + 10'000) return;
  kernel.push_back(features_out);

  const auto place = [&](Dims& dims, int64_t& first, Dims& middle, int64_t& last) {
    const Dims places = pick_places(random, spatial + 2);
    first = places.front();
    middle = part(places, 1, spatial);
    last = places.back();
    dims = placed(dims, places);
  };
  place(input, attrs.input_batch, attrs.input_spatial, attrs.input_feature);
  place(kernel, attrs.kernel_input, attrs.kernel_spatial, attrs.kernel_output);
  place(output, attrs.output_batch, attrs.output_spatial, attrs.output_feature);
  keep_product(scope, scope.make(Op::Convolution, {factor(scope, {element, input}), factor(scope, {element, kernel})},
                                 attrs, {Type{pick_result_element(random, element), output}}));
}

}  // namespace rabbet::differential
