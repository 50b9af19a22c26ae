#include <algorithm>

#include "differential/steps.h"
#include "ir/reducer.h"

namespace rabbet::differential {
namespace {

// An operand, and how to combine its elements so that no reassociation changes the result.
struct Terms {
  Op op;
  Value x;
  Value init;
};

Op pick_combiner(Random& random, ElementType element) {
  using enum Op;
  if (is(element, kPred)) return random.one_of({And, Or, Xor});
  if (is(element, kComplex)) return Add;
  if (is(element, kFloat)) return random.one_of({Add, Add, Add, Add, Maximum, Maximum, Minimum, Multiply});
  return random.one_of({Add, Add, Add, Maximum, Minimum, Multiply, And, Or, Xor});
}

// Mostly the op's identity. For a sum that is +0, as JAX has it.
Value pick_init(Scope& scope, Op op, ElementType element) {
  const Type scalar{element, {}};
  const std::optional<Literal> identity = identity_of(op, element);
  if (op == Op::Multiply) return scope.splat(scalar, 1);
  if (scope.random().chance(0.15) || !identity) return op == Op::Add ? scope.small(scalar) : scope.of(scalar);
  return op == Op::Add ? scope.splat(scalar, 0) : scope.constant(*identity);
}

// `in_order` says that a sum will be short enough to have just one right answer.
Terms pick_terms(Scope& scope, Value x, bool in_order = false) {
  const Op op = pick_combiner(scope.random(), x.element());
  const bool rounds = is(x.element(), kFloat | kComplex) && (op == Op::Multiply || (op == Op::Add && !in_order));
  if (rounds && bit_width(x.element()) < 16) x = scope.convert(x, ElementType::F32);
  if (rounds && op == Op::Add) x = scope.make_small(x);
  if (rounds && op == Op::Multiply) {
    const Value is_negative = scope.compare(Comparison::Lt, x, scope.splat(x.type(), 0));
    x = scope.select(is_negative, scope.splat(x.type(), -1), scope.splat(x.type(), 1));
  }
  // One even factor in a few dozen would leave nothing of a product.
  if (op == Op::Multiply && is(x.element(), kInteger)) x = scope.binary(Op::Or, x, scope.splat(x.type(), 1));
  return {op, x, pick_init(scope, op, x.element())};
}

const Node& apply(Scope& scope, Op op, const std::vector<Terms>& all_terms, SharedAttributes attributes) {
  Values operands;
  std::vector<Op> ops;
  for (const Terms& terms : all_terms) {
    operands.push_back(terms.x);
    ops.push_back(terms.op);
  }
  const GraphPtr region = pairwise_region(ops, operands);
  for (const Terms& terms : all_terms) operands.push_back(terms.init);
  return scope.add({.op = op, .operands = operands, .attributes = std::move(attributes), .regions = {region}});
}

Dims pick_reduced_axes(Scope& scope, Value x) {
  Random& random = scope.random();
  const int64_t rank = x.type().rank();
  if (random.chance(0.4)) return scope.pick_axes(rank, 0.6);
  return {random.chance(0.5) ? rank - 1 : random.between(0, rank - 1)};
}

Value reduce_over(Scope& scope, Value x, const Dims& axes) {
  const Terms terms = pick_terms(scope, x, product(pick(x.dims(), axes)) <= kShortSum);
  return apply(scope, Op::Reduce, {terms}, AxesAttrs{axes}).result();
}

// Several operands of one shape. Only a sum that is alone may be taken in more digits, so none is a narrow float.
std::vector<Terms> pick_several_terms(Scope& scope, Value x) {
  std::vector<Terms> all_terms;
  for (const Value operand : {x, scope.of(x.type().with(scope.pick_element()))}) {
    const bool is_narrow = is_narrow_float(operand.element());
    all_terms.push_back(pick_terms(scope, is_narrow ? scope.convert(operand, ElementType::F32) : operand));
  }
  return all_terms;
}

// As JAX writes it.
GraphPtr arg_extremum_region(Comparison better, ElementType element, ElementType index_element) {
  Builder b;
  const Value value = b.parameter({element, {}});
  const Value index = b.parameter({index_element, {}});
  const Value other_value = b.parameter({element, {}});
  const Value other_index = b.parameter({index_element, {}});
  const Value is_better = b.compare(better, value, other_value);
  const Value keeps_value = b.binary(Op::Or, is_better, b.compare(Comparison::Ne, value, value));
  const Value is_equal = b.compare(Comparison::Eq, value, other_value);
  const Value wins_tie = b.binary(Op::And, is_equal, b.compare(Comparison::Lt, index, other_index));
  const Value keeps_index = b.binary(Op::Or, keeps_value, wins_tie);
  return b.finish({b.select(keeps_value, value, other_value), b.select(keeps_index, index, other_index)});
}

Window pick_window(Scope& scope, const Dims& dims, bool may_dilate) {
  Window window(dims.size());
  Dims axes = scope.random().permutation(std::ssize(dims));
  axes.resize(std::min<size_t>(axes.size(), scope.random().between(1, 2)));
  for (const int64_t axis : axes) window[axis] = pick_window_axis(scope.random(), dims[axis], may_dilate);
  return window;
}

}  // namespace

GraphPtr pairwise_region(const std::vector<Op>& ops, const Values& operands) {
  Builder builder;
  Values values;
  for (const Value operand : operands) values.push_back(builder.parameter({operand.element(), {}}));
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = builder.binary(ops[i], values[i], builder.parameter(values[i].type()));
  }
  return builder.finish(values);
}

WindowAxis pick_window_axis(Random& random, int64_t length, bool may_dilate) {
  WindowAxis window;
  window.size = random.one_of({1, 2, 2, 3, 3, 3, 4, 7});
  if (random.chance(0.95)) window.size = std::clamp<int64_t>(length, 1, window.size);
  window.stride = random.one_of({1, 1, 1, 2, 2, 3});
  if (random.chance(0.6)) {
    const int64_t most_cut = length > 4 && random.chance(0.3) ? 2 : 0;
    window.pad_low = random.between(-most_cut, window.size);
    window.pad_high = random.between(-most_cut, window.size);
  }
  if (may_dilate && random.chance(0.2)) window.base_dilation = random.between(2, 3);
  if (may_dilate && length > 2 * window.size && random.chance(0.25)) window.window_dilation = random.between(2, 3);
  return window;
}

int64_t window_count(const WindowAxis& window, int64_t length) {
  const int64_t padded = window.pad_low + (length == 0 ? 0 : (length - 1) * window.base_dilation + 1) + window.pad_high;
  const int64_t extent = (window.size - 1) * window.window_dilation + 1;
  return padded < extent ? 0 : (padded - extent) / window.stride + 1;
}

void add_reduce(Scope& scope) {
  const Value x = scope.array();
  scope.keep(reduce_over(scope, x, pick_reduced_axes(scope, x)));
}

// Reduces, broadcasts back and combines, several times over, as a softmax or a layer norm does.
void add_normalization(Scope& scope) {
  Value x = scope.array();
  Dims axes = pick_reduced_axes(scope, x);
  for (int64_t rounds = scope.random().between(1, 3); rounds > 0; --rounds) {
    if (scope.random().chance(0.2)) axes = pick_reduced_axes(scope, x);
    Value reduced = scope.cast(reduce_over(scope, x, axes), x.element());
    if (scope.random().chance(0.3)) reduced = combine(scope, reduced, scope.of(reduced.type()));
    if (scope.random().chance(0.3)) scope.keep(reduced);
    x = combine(scope, x, scope.broadcast(reduced, x.dims(), other_axes(x.type().rank(), axes)));
  }
  scope.keep(scope.random().chance(0.3) ? reduce_over(scope, x, axes) : x);
}

void add_variadic_reduce(Scope& scope) {
  const Value x = scope.array();
  scope.keep(apply(scope, Op::Reduce, pick_several_terms(scope, x), AxesAttrs{pick_reduced_axes(scope, x)}));
}

void add_arg_extremum(Scope& scope) {
  Random& random = scope.random();
  const Value x = scope.array(kPred | kInteger | kFloat);
  const bool is_maximum = random.chance(0.5);
  const std::optional<Literal> init = identity_of(is_maximum ? Op::Maximum : Op::Minimum, x.element());
  if (!init) return;
  const int64_t axis = random.between(0, x.type().rank() - 1);
  const ElementType index = random.one_of({ElementType::S32, ElementType::S32, ElementType::S64});
  const Node& node = scope.add(
      {.op = Op::Reduce,
       .operands = {x, scope.iota(x.type().with(index), axis), scope.constant(*init), scope.splat(Type{index, {}}, 0)},
       .attributes = AxesAttrs{{axis}},
       .regions = {arg_extremum_region(is_maximum ? Comparison::Gt : Comparison::Lt, x.element(), index)}});
  if (random.chance(0.4)) scope.keep(scope.settle_zeros(node.result(0)));
  scope.keep(node.result(1));
}

void add_reduce_window(Scope& scope) {
  const Value x = scope.array();
  const std::vector<Terms> all_terms =
      scope.random().chance(0.15) ? pick_several_terms(scope, x) : std::vector{pick_terms(scope, x)};
  scope.keep(apply(scope, Op::ReduceWindow, all_terms, pick_window(scope, x.dims(), /*may_dilate=*/true)));
}

void add_scan(Scope& scope) {
  constexpr int64_t kQuadraticWork = 2'000'000;
  Random& random = scope.random();
  const Terms terms = pick_terms(scope, scope.array());
  const Type& type = terms.x.type();
  const ScanAttrs attrs{random.between(0, type.rank() - 1), random.chance(0.3)};
  const int64_t length = type.dims[attrs.axis];
  if (length == 0 || length * type.size() > kQuadraticWork || random.chance(0.4)) {
    return scope.keep(apply(scope, Op::Scan, {terms}, attrs));
  }
  // As JAX writes it.
  Window window(type.rank());
  window[attrs.axis].size = length;
  (attrs.reverse ? window[attrs.axis].pad_high : window[attrs.axis].pad_low) = length - 1;
  scope.keep(apply(scope, Op::ReduceWindow, {terms}, window));
}

void add_select_and_scatter(Scope& scope) {
  Value x = scope.replace_nans(scope.array(kInteger | kFloat), 1);
  if (bit_width(x.element()) < 16) x = scope.convert(x, ElementType::F32);
  const Window window = pick_window(scope, x.dims(), /*may_dilate=*/false);
  Type source = x.type();
  for (size_t axis = 0; axis < window.size(); ++axis) source.dims[axis] = window_count(window[axis], x.dims()[axis]);

  const Type scalar{x.element(), {}};
  Builder select;
  const Value held = select.parameter(scalar);
  const Value next = select.parameter(scalar);
  const Comparison direction = scope.random().one_of({Comparison::Ge, Comparison::Ge, Comparison::Le, Comparison::Gt});
  scope.keep(scope.add(
      {.op = Op::SelectAndScatter,
       .operands = {x, scope.small(source), scope.splat(scalar, 0)},
       .attributes = window,
       .regions = {select.finish({select.compare(direction, held, next)}), combining_region(Op::Add, x.element())}}));
}

}  // namespace rabbet::differential
