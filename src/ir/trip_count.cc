#include <limits>

#include "ir/comparison.h"
#include "ir/cost.h"

namespace rabbet {
namespace {

// Holds any s64 or u64, and their differences.
using Wide = __int128;

std::optional<Wide> constant_of(Value value) {
  const Literal* literal = splat_of(value);
  if (literal == nullptr) return std::nullopt;
  return is(value.element(), kSigned) ? Wide{literal->integer(0)} : Wide{literal->bits(0)};
}

// The constant that `value`, of the loop's condition or body, equals in every iteration, if there is one.
std::optional<Wide> invariant_of(const Node& loop, Value value) {
  if (value.op() != Op::Parameter) return constant_of(value);
  const Graph& body = *loop.regions[1];
  const int64_t place = value->attrs<ParameterAttrs>().number;
  const std::optional<Wide> initial = constant_of(loop.operand(place));
  const bool unchanged = body.results[place] == body.parameters[place] || constant_of(body.results[place]) == initial;
  return unchanged ? initial : std::nullopt;
}

// What the body adds to the carried value at `place`.
std::optional<Wide> step_of(const Node& loop, int64_t place) {
  const Value counter = loop.regions[1]->parameters[place];
  const Value next = loop.regions[1]->results[place];
  if (next.op() != Op::Add && next.op() != Op::Subtract) return std::nullopt;
  if (next.op() == Op::Add && next->operand(1) == counter) return invariant_of(loop, next->operand(0));
  if (next->operand(0) != counter) return std::nullopt;
  const std::optional<Wide> amount = invariant_of(loop, next->operand(1));
  return amount && next.op() == Op::Subtract ? -*amount : amount;
}

// How many steps a counter takes while `counter <direction> bound` holds, if the bound is `distance` above its start.
std::optional<Wide> steps_while(Comparison direction, Wide distance, Wide step) {
  switch (direction) {
    case Comparison::Lt:
      if (distance <= 0) return 0;
      return step > 0 ? std::optional((distance + step - 1) / step) : std::nullopt;
    case Comparison::Le: return steps_while(Comparison::Lt, distance + 1, step);
    case Comparison::Gt: return steps_while(Comparison::Lt, -distance, -step);
    case Comparison::Ge: return steps_while(Comparison::Le, -distance, -step);
    case Comparison::Eq:
      if (distance != 0) return 0;
      return step != 0 ? std::optional<Wide>(1) : std::nullopt;
    case Comparison::Ne:
      if (distance == 0) return 0;
      if (step == 0 || distance % step != 0 || distance / step < 0) return std::nullopt;
      return distance / step;
  }
  return std::nullopt;
}

bool holds(ElementType element, Wide value) {
  const Wide span = Wide{1} << bit_width(element);
  const Wide lowest = is(element, kSigned) ? -span / 2 : 0;
  return lowest <= value && value < lowest + span;
}

std::optional<int64_t> count_with(const Node& loop, Value test, Value counter) {
  if (counter.op() != Op::Parameter || !is(counter.element(), kInteger)) return std::nullopt;
  const std::optional<Relation> relation = relation_of(test, counter);
  if (!relation) return std::nullopt;
  const int64_t place = counter->attrs<ParameterAttrs>().number;
  const std::optional<Wide> start = constant_of(loop.operand(place));
  const std::optional<Wide> bound = invariant_of(loop, relation->right);
  const std::optional<Wide> step = step_of(loop, place);
  if (!start || !bound || !step) return std::nullopt;
  const std::optional<Wide> steps = steps_while(relation->direction, *bound - *start, *step);
  if (!steps || *steps > std::numeric_limits<int64_t>::max()) return std::nullopt;
  // A counter that wraps around does not stop where the arithmetic says.
  if (!holds(counter.element(), *start + *steps * *step)) return std::nullopt;
  return static_cast<int64_t>(*steps);
}

}  // namespace

std::optional<int64_t> trip_count(const Node& loop) {
  const Value test = loop.regions[0]->results[0];
  if (constant_of(test) == 0) return 0;
  if (test.op() != Op::Compare) return std::nullopt;
  const std::optional<int64_t> count = count_with(loop, test, test->operand(0));
  return count ? count : count_with(loop, test, test->operand(1));
}

}  // namespace rabbet
