#include "differential/steps.h"

namespace rabbet::differential {
namespace {

constexpr int kDeepest = 3;
// Loops of this many trips may do the work of several at once.
constexpr int64_t kManyTrips = 128;

// Some have one type, so that they can trade places, and some are even one value.
Values pick_state(Scope& scope) {
  Values state = {scope.any()};
  for (int64_t more = scope.random().between(0, 3); more > 0; --more) {
    state.push_back(scope.random().chance(0.5) ? scope.of(state.back().type()) : scope.any());
  }
  return state;
}

// What a region makes of `x`, one of its parameters.
Value next_value(Scope& body, Value x, Value counter) {
  Random& random = body.random();
  if (random.chance(0.15)) return x;
  if (random.chance(0.2)) return body.of(x.type());
  if (x.type().rank() == 0 || random.chance(0.4)) {
    const Value source = random.chance(0.2) ? body.reverse(x, body.pick_axes(x.type().rank(), 0.7)) : x;
    return combine(body, source, body.of(x.type()));
  }
  if (random.chance(0.5)) body.keep(read_slice(body, x, counter));
  const Value updated = random.chance(0.7) ? write_slice(body, x, counter) : scatter_into(body, {x})[0];
  // Later values may read the array as it was, or as it has become.
  if (random.chance(0.6)) body.keep(read_slice(body, random.chance(0.5) ? x : updated, counter));
  if (random.chance(0.2)) return body.select(body.broadcast(body.of({ElementType::Pred, {}}), x.dims()), updated, x);
  return updated;
}

Values next_state(Scope& body, Values state, Value counter = {}) {
  Random& random = body.random();
  grow(body, random.between(0, 4));
  for (const int64_t i : random.permutation(std::ssize(state))) {
    state[i] = next_value(body, state[i], counter);
    body.keep(state[i]);
  }
  for (size_t i = 1; i < state.size(); ++i) {
    if (state[i].type() == state[i - 1].type() && random.chance(0.4)) std::swap(state[i], state[i - 1]);
  }
  return state;
}

GraphPtr transition(const Scope& outer, const Values& state) {
  Scope body(outer, types_of(state));
  return body.finish(next_state(body, body.parameters()));
}

// A loop's state ends with its counter and the counter's limit.
GraphPtr loop_condition(const Scope& outer, const Values& state, int64_t step) {
  Scope scope(outer, types_of(state));
  const Values& parameters = scope.parameters();
  const Value limit = state.back().op() == Op::Constant && scope.random().chance(0.8)
                          ? scope.constant(state.back()->attrs<Literal>())
                          : parameters.back();
  const Value goes_on = scope.compare(step > 0 ? Comparison::Lt : Comparison::Gt, parameters.end()[-2], limit);
  if (scope.random().chance(0.8)) return scope.finish({goes_on});
  const Value data = scope.cast(scope.any(), ElementType::Pred);
  return scope.finish({scope.binary(Op::And, goes_on, scope.reduce(Op::Or, data, all_axes(data.type().rank())))});
}

// Costly work on the counter alone.
Value scramble(Scope& body, Value counter) {
  const Type type{counter.element(), body.pick_dims(body.random().between(0, 2), 8)};
  Value x = body.broadcast(counter, type.dims);
  for (const double prime : {1009, 101, 13}) {
    if (type.rank() > 0) x = body.binary(Op::Add, x, body.iota(type, body.random().between(0, type.rank() - 1)));
    x = body.binary(Op::Remainder, body.binary(Op::Multiply, x, x), body.splat(type, prime));
  }
  return x;
}

GraphPtr loop_body(const Scope& outer, const Values& state, int64_t step, bool is_long) {
  Scope body(outer, types_of(state));
  const Values& parameters = body.parameters();
  const Value counter = parameters.end()[-2];
  if (is_long) body.keep(scramble(body, counter));
  Values results = next_state(body, {parameters.begin(), parameters.end() - 2}, counter);
  results.push_back(body.binary(Op::Add, counter, body.splat(counter.type(), static_cast<double>(step))));
  results.push_back(parameters.back());
  return body.finish(results);
}

}  // namespace

void add_while(Scope& scope) {
  if (scope.depth() >= kDeepest) return;
  Random& random = scope.random();
  const bool is_cheap = scope.depth() == 0 && scope.profile().size_limit < 1000;
  int64_t trips = random.one_of<int64_t>({0, 1, 2, 2, 3, 3, is_cheap ? 7 : 2, is_cheap ? 20 : 3});
  if (trips > 3 && scope.profile().size_limit <= 40 && random.chance(0.6)) trips = kManyTrips + random.between(0, 3);
  const int64_t step = random.one_of({1, 1, 1, 2, -1});
  const Type count{random.chance(0.8) ? ElementType::S32 : ElementType::S64, {}};
  const Value zero = scope.splat(count, 0);
  const Value distance = random.chance(0.7) ? scope.splat(count, static_cast<double>(trips)) : scope.small(count);

  Values state = pick_state(scope);
  state.push_back(step > 0 ? zero : distance);
  state.push_back(step > 0 ? distance : zero);
  const Node& loop =
      scope.add({.op = Op::While,
                 .operands = state,
                 .regions = {loop_condition(scope, state, step), loop_body(scope, state, step, trips >= kManyTrips)}});
  for (int i = static_cast<int>(state.size()) - (random.chance(0.2) ? 2 : 3); i >= 0; --i) {
    if (i == 0 || random.chance(0.85)) scope.keep(loop.result(i));
  }
}

void add_case(Scope& scope) {
  if (scope.depth() >= kDeepest) return;
  Random& random = scope.random();
  const Values state = pick_state(scope);
  const bool is_binary = random.chance(0.4);
  const int64_t branches = is_binary ? 2 : random.between(1, 4);
  Node node{.op = Op::Case, .operands = state};
  const Value index = scope.indices(ElementType::S32, {}, branches - 1);
  node.operands.insert(node.operands.begin(),
                       is_binary ? scope.compare(Comparison::Gt, index, scope.splat(index.type(), 0)) : index);
  for (int64_t i = 0; i < branches; ++i) node.regions.push_back(transition(scope, state));
  scope.keep(scope.add(std::move(node)));
}

// Calls one function a few times, which may be enough for it to be simplified before it is inlined.
void add_call(Scope& scope) {
  if (scope.depth() >= kDeepest) return;
  Values state = pick_state(scope);
  const GraphPtr function = transition(scope, state);
  for (int64_t calls = scope.random().one_of({1, 1, 2, 4}); calls > 0; --calls) {
    state = scope.add({.op = Op::Call, .operands = state, .regions = {function}}).results();
  }
  for (const Value value : state) scope.keep(value);
}

void add_barrier(Scope& scope) { scope.keep(scope.add({.op = Op::Barrier, .operands = pick_state(scope)})); }

}  // namespace rabbet::differential
