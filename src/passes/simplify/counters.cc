#include "passes/simplify/counters.h"

#include "ir/comparison.h"
#include "passes/rewriting.h"

namespace rabbet::passes {
namespace {

// How many parts of a condition's conjunction are looked at.
constexpr size_t kMaxConjuncts = 32;

// Values that are all true whenever `condition` is.
Values conjuncts_of(Value condition) {
  Values conjuncts{condition};
  for (size_t i = 0; i < conjuncts.size() && conjuncts.size() < kMaxConjuncts; ++i) {
    const Value conjunct = conjuncts[i];
    if (conjunct.op() == Op::And)
      conjuncts.insert(conjuncts.end(), conjunct->operands.begin(), conjunct->operands.end());
  }
  return conjuncts;
}

size_t carry_of(Value parameter) { return parameter->attrs<ParameterAttrs>().number; }

}  // namespace

Wide counter_step(const Graph& body, size_t carry) {
  const Value next = body.results[carry];
  const Value counter = body.parameters[carry];
  if (!is(next.element(), kInteger) || !next.dims().empty() || (next.op() != Op::Add && next.op() != Op::Subtract))
    return 0;
  const bool is_second = next.op() == Op::Add && next->operand(1) == counter;
  const Literal* constant = splat_of(next->operand(is_second ? 0 : 1));
  if (!constant || next->operand(is_second ? 1 : 0) != counter) return 0;
  // Unsigned counters go down by adding a large number.
  const Wide step = constant->viewed_as({signed_type(bit_width(next.element())), {}}).integer(0);
  return next.op() == Op::Add ? step : -step;
}

Counters::Counters(const Node& loop, FunctionRef<Range(size_t)> initial_range) : counters_(loop.types.size()) {
  const Graph& body = *loop.regions[1];
  for (size_t i = 0; i < counters_.size(); ++i) {
    if (const Wide step = counter_step(body, i); step != 0)
      counters_[i] = {step, initial_range(i), limits_of(loop.types[i].element)};
  }
  const auto range_of = [&](Value x) -> Range {
    if (const Literal* constant = splat_of(x)) return {integer_at(*constant, 0), integer_at(*constant, 0)};
    return x.op() == Op::Parameter && passes_through(body, carry_of(x)) ? initial_range(carry_of(x))
                                                                        : limits_of(x.element());
  };
  const auto is_counter = [&](Value x) { return x.op() == Op::Parameter && counters_[carry_of(x)].step != 0; };

  const Value condition = loop.regions[0]->results[0];
  for (Value test : conjuncts_of(condition)) {
    if (test.op() != Op::Compare) continue;
    const Comparison direction = test->attrs<CompareAttrs>().direction;
    const Value x = test->operand(0), y = test->operand(1);
    if (is_counter(x)) apply_bound(carry_of(x), direction, range_of(y), test == condition);
    if (is_counter(y)) apply_bound(carry_of(y), mirrored(direction), range_of(x), test == condition);
  }
}

void Counters::apply_bound(size_t carry, Comparison direction, Range bound, bool is_whole_condition) {
  Counter& counter = counters_[carry];
  // Counting down is counting up in the negatives.
  const auto upwards = [&](Range range) { return counter.step > 0 ? range : -range; };
  const Wide step = counter.step > 0 ? counter.step : -counter.step;
  const Range start = upwards(counter.start);
  bound = upwards(bound);
  if (counter.step < 0) direction = mirrored(direction);
  if (direction == Comparison::Ne && step == 1 && bound.is_exact() && start.high <= bound.low)
    direction = Comparison::Lt;
  if (direction != Comparison::Lt && direction != Comparison::Le) return;

  const Wide last = direction == Comparison::Lt ? bound.high - 1 : bound.high;
  if (last + step > upwards(counter.limits).high) return;  // The counter may wrap round and go on.
  const Wide trips = start.low > last ? 0 : (last - start.low) / step + 1;
  if (trips > 0) counter.tested = upwards({start.low, last});
  most_trips_ = std::min(trips, most_trips_.value_or(trips));
  is_exact_ = is_exact_ || trips == 0 || (is_whole_condition && start.is_exact() && bound.is_exact());
}

std::optional<Range> Counters::after(size_t carry, Range steps) const {
  const Counter& counter = counters_[carry];
  if (counter.step == 0 || steps.high > limits_of(ElementType::S64).high) return std::nullopt;
  const Range moved = counter.step > 0 ? steps : -steps;
  const Wide size = counter.step > 0 ? counter.step : -counter.step;
  const Range range = counter.start + Range{moved.low * size, moved.high * size};
  return range.within(counter.limits) ? std::optional(range) : std::nullopt;
}

std::optional<Range> Counters::in_body(size_t carry) const {
  if (!most_trips_ || *most_trips_ == 0) return std::nullopt;
  const std::optional<Range> counted = after(carry, {0, *most_trips_ - 1});
  const std::optional<Range>& tested = counters_[carry].tested;
  if (!counted || !tested) return counted ? counted : tested;
  return Range{std::max(counted->low, tested->low), std::min(counted->high, tested->high)};
}

std::optional<Range> Counters::after_loop(size_t carry) const {
  return most_trips_ ? after(carry, {is_exact_ ? *most_trips_ : 0, *most_trips_}) : std::nullopt;
}

}  // namespace rabbet::passes
