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
