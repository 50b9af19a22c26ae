#include <algorithm>

#include "differential/steps.h"

namespace rabbet::differential {
namespace {

// How a comparator treats a key. Each is a strict weak order on the values that it is given.
enum class KeyOrder : uint8_t {
  Plain,      // Of keys without NaNs.
  Total,      // Of floats.
  Canonical,  // Of floats, as JAX sorts them: the zeros are equal, and so are the NaNs, which come last.
  LowBits,    // Of integers: an order that no back end can recognise.
};

KeyOrder pick_order(Random& random, ElementType element) {
  using enum KeyOrder;
  if (is(element, kFloat)) return random.one_of({Plain, Total, Canonical, Canonical});
  return is(element, kInteger) && random.chance(0.25) ? LowBits : Plain;
}

Value compared_value(Builder& b, KeyOrder order, Value x) {
  if (order == KeyOrder::LowBits) return b.binary(Op::And, x, b.splat(x.type(), 5));
  if (order != KeyOrder::Canonical) return x;
  const Value zero = b.splat(x.type(), 0);
  const Value one_zero = b.select(b.compare(Comparison::Eq, x, zero), zero, x);
  return b.select(b.compare(Comparison::Ne, x, x), b.splat(x.type(), NAN), one_zero);
}

// Lexicographic, over the first operands.
GraphPtr comparator(const Values& operands, const std::vector<KeyOrder>& orders, Comparison direction) {
  Builder b;
  Values parameters;
  for (size_t i = 0; i < 2 * operands.size(); ++i) parameters.push_back(b.parameter({operands[i / 2].element(), {}}));
  Value precedes;
  for (size_t key = orders.size(); key-- > 0;) {
    const bool total = orders[key] == KeyOrder::Total || orders[key] == KeyOrder::Canonical;
    const Value x = compared_value(b, orders[key], parameters[2 * key]);
    const Value y = compared_value(b, orders[key], parameters[2 * key + 1]);
    const Value decides = b.compare(direction, x, y, total);
    precedes = precedes ? b.binary(Op::Or, decides, b.binary(Op::And, b.compare(Comparison::Eq, x, y, total), precedes))
                        : decides;
  }
  return b.finish({precedes});
}

// A row that is long enough for a selection to skip some of it.
Value pick_rows(Scope& scope, Families families) {
  Random& random = scope.random();
  if (random.chance(0.6)) return scope.array(families);
  return scope.of({scope.pick_element(families), {random.one_of({1, 1, 3}), random.one_of({128, 700, 1500, 9000})}});
}

// Later ops get the results whole, or else only a few of their ranks.
void keep_sorted(Scope& scope, const Node& sort, int64_t axis) {
  Random& random = scope.random();
  if (random.chance(0.5) || sort.type().size() == 0) return scope.keep(sort);
  const Values results = sort.results();
  for (int64_t reads = random.between(1, 3); reads > 0; --reads) {
    Value x = random.one_of(results);
    if (random.chance(0.2)) x = combine(scope, x, scope.of(x.type()));
    const int64_t length = x.dims()[axis], first = random.between(0, length - 1);
    Dims sizes = x.dims();
    sizes[axis] = std::min<int64_t>(length - first, random.one_of({1, 1, 2, 40}));
    if (random.chance(0.5)) {
      scope.keep(scope.slice_axis(x, axis, first, first + sizes[axis]));
    } else if (random.chance(0.5)) {
      Values starts(sizes.size(), scope.indices(scope.pick_index_element(), {}, length));
      scope.keep(scope.dynamic_slice(x, starts, sizes));
    } else {
      const Value starts = scope.indices(scope.pick_index_element(), {random.between(1, 4)}, length);
      const IndexingAxes axes = {.window = all_axes(x.type().rank()), .indexed = {axis}, .index_vector = 1};
      scope.keep(scope.make(Op::Gather, {x, starts}, GatherAttrs{axes, sizes}));
    }
  }
}

}  // namespace

void add_sort(Scope& scope) {
  constexpr Families kOrdered = kPred | kInteger | kFloat;
  Random& random = scope.random();
  Values operands = {pick_rows(scope, kOrdered)};
  const Type type = operands[0].type();
  const int64_t axis = random.chance(0.6) ? type.rank() - 1 : random.between(0, type.rank() - 1);
  if (random.chance(0.2)) operands.push_back(scope.of(type.with(scope.pick_element(kOrdered))));

  std::vector<KeyOrder> orders;
  for (Value& key : operands) {
    orders.push_back(pick_order(random, key.element()));
    if (orders.back() == KeyOrder::Plain) key = scope.replace_nans(key, 1);
    if (orders.back() == KeyOrder::Total) key = scope.settle_nans(key);
  }
  if (random.chance(0.4)) operands.push_back(scope.iota(type.with(ElementType::S32), axis));
  if (random.chance(0.2)) operands.push_back(scope.of(type.with(scope.pick_element())));
  const GraphPtr region = comparator(operands, orders, random.chance(0.7) ? Comparison::Lt : Comparison::Gt);
  keep_sorted(scope,
              scope.add({.op = Op::Sort, .operands = operands, .attributes = SortAttrs{axis}, .regions = {region}}),
              axis);
}

void add_top_k(Scope& scope) {
  const Value x = scope.settle_nans(pick_rows(scope, kInteger | kFloat));
  const int64_t length = x.dims().back();
  const int64_t k = scope.random().chance(0.5) ? scope.pick_length(length) : scope.random().between(0, length);
  const TopKAttrs attrs{std::min(length, k), scope.random().chance(0.8)};
  keep_sorted(scope, scope.add({.op = Op::TopK, .operands = {x}, .attributes = attrs}), x.type().rank() - 1);
}

}  // namespace rabbet::differential
