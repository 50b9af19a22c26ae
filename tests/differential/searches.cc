// Binary searches as JAX writes them, in tables that are even, uneven or not even sorted.

#include <bit>
#include <cmath>

#include "differential/steps.h"
#include "ir/counted_loop.h"
#include "ir/term.h"

namespace rabbet::differential {
namespace {

Term pick_table(Scope& scope, const Type& type) {
  Random& random = scope.random();
  const Term any(scope, scope.of(type)), places(scope, scope.iota(type, 0));
  if (random.chance(0.2)) return any;
  const double step = is(type.element, kFloat) ? random.one_of({0.25, 0.1, 1.0, -4.0, -1.0}) : 4;
  Term table = places * step - random.one_of({0, 1, 8});
  // The first moves a key by up to a quarter of a step, and the second by up to three quarters.
  if (random.chance(0.4)) table = table + table.with(scope.small(type)) * (step / random.one_of({12, 4}));
  if (random.chance(0.2)) table = places.is(Comparison::Eq, random.between(0, type.size() - 1)).select(any, table);
  return table;
}

Value gathered(Builder& builder, Value table, Value indices) {
  const GatherAttrs attrs = {{.collapsed = {0}, .indexed = {0}, .index_vector = indices.type().rank()}, {1}};
  return builder.add({.op = Op::Gather, .operands = {table, indices}, .attributes = attrs}).result();
}

}  // namespace

void add_search(Scope& scope) {
  using enum ElementType;
  Random& random = scope.random();
  const ElementType element = random.chance(0.7) ? random.one_of({F32, F64}) : scope.pick_element(kInteger | kFloat);
  if (bit_width(element) < 8) return;
  const int64_t length = random.one_of({1, 2, 3, 8, 15, 16, 65, 200});
  const Type type = {element, random.chance(0.8) ? Dims{random.between(250, 400)} : Dims{7, 41}};
  const Value table = scope.settle_nans(pick_table(scope, {element, {length}}));
  // Many queries are equal to a key, or just beside one.
  const Term keys(scope, gathered(scope, table, scope.indices(S32, type.dims, length)));
  const Term is_near = keys.with(scope.small(type.with(S32))) > 1;
  Term queries = is_near.select(keys + random.one_of({0.0, 0.0, 0.05, 1.0}), keys.with(scope.of(type)));
  if (is(element, kFloat)) queries = queries.is(Comparison::Eq, 0).select(queries.filled(NAN), queries);
  queries = queries.with(scope.settle_nans(queries));

  const Comparison direction = random.one_of({Comparison::Lt, Comparison::Le, Comparison::Lt, Comparison::Gt});
  const bool total_order = is(element, kFloat) && random.chance(0.9), merges_zeros = random.chance(0.5);
  const Type index = type.with(random.one_of({U32, U32, S32, U64}));
  const auto halve = [&](Builder& body, Value /*counter*/, Values state) {
    const Term low(body, state[0]), high(body, state[1]), middle = low + ((high - low) >> 1);
    Term key(body, gathered(body, state[2], middle));
    if (merges_zeros) key = key.is(Comparison::Eq, 0).select(key.filled(0), key);
    const Term goes_left(body, body.compare(direction, state[3], key, total_order));
    return Values{goes_left.select(low, middle), goes_left.select(middle, high), state[2], state[3]};
  };
  // A few searches stop early, or take only a part of the table.
  const int64_t trips = std::bit_width(static_cast<uint64_t>(length)) + random.one_of({0, 0, 0, 0, 0, 1, -1});
  const Values bounds = counted_loop(scope, trips,
                                     {scope.splat(index, random.chance(0.1) ? 1 : 0),
                                      scope.splat(index, length - (random.chance(0.1) ? 1 : 0)), table, queries},
                                     halve);
  scope.keep_as_result(bounds[1]);
  if (random.chance(0.2)) scope.keep(bounds[0]);
}

}  // namespace rabbet::differential
