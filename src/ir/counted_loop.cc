#include "ir/counted_loop.h"

#include <limits>

namespace rabbet {
namespace {

Values with_counter(Value counter, Values state) {
  state.insert(state.begin(), counter);
  return state;
}

}  // namespace

Values counted_loop(Builder& builder, int64_t trips, const Values& state,
                    FunctionRef<Values(Builder&, Value, const Values&)> step, const Graph* test) {
  const Type counter_type{trips <= std::numeric_limits<int32_t>::max() ? ElementType::S32 : ElementType::S64, {}};
  const auto state_parameters = [&](Builder& region) {
    Values parameters;
    for (Value value : state) parameters.push_back(region.parameter(value.type()));
    return parameters;
  };

  Builder condition("condition");
  const Value tested = condition.parameter(counter_type);
  Values tested_state = state_parameters(condition);
  const Value bound = condition.constant(Literal::scalar_bits(counter_type.element, trips));
  Value goes_on = condition.compare(Comparison::Lt, tested, bound);
  if (test) {
    tested_state.resize(test->parameters.size());
    goes_on = condition.binary(Op::And, goes_on, condition.splice(*test, tested_state)[0]);
  }

  Builder body("body");
  const Value counter = body.parameter(counter_type);
  const Values next = step(body, counter, state_parameters(body));
  const Value next_counter = body.binary(Op::Add, counter, body.splat(counter_type, 1));

  Values results = builder
                       .add({.op = Op::While,
                             .operands = with_counter(builder.splat(counter_type, 0), state),
                             .regions = {condition.finish({goes_on}), body.finish(with_counter(next_counter, next))}})
                       .results();
  results.erase(results.begin());
  return results;
}

}  // namespace rabbet
