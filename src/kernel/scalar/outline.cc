#include "kernel/scalar/outline.h"

#include <algorithm>
#include <numeric>
#include <string>
#include <utility>

#include "base/text.h"
#include "kernel/code/operators.h"

namespace rabbet::kernel {
namespace {

std::vector<int> lane_range(int first, int count) {
  std::vector<int> lanes(count);
  std::iota(lanes.begin(), lanes.end(), first);
  return lanes;
}

// A function has one result, so two travel end to end in one vector.
Val end_to_end(Builder& builder, Vals parts, int lanes) {
  for (Val& part : parts) part = builder.splat(part, lanes);
  if (parts.size() == 1) return parts[0];
  return lanes == 1 ? builder.pack(parts) : builder.shuffle(parts[0], parts[1], lane_range(0, 2 * lanes));
}

Vals split(Val joined, int count) {
  if (count == 1) return {joined};
  Builder& builder = joined.builder();
  const int lanes = joined.lanes() / 2;
  if (lanes == 1) return {builder.extract(joined, 0), builder.extract(joined, 1)};
  return {builder.shuffle(joined, {}, lane_range(0, lanes)), builder.shuffle(joined, {}, lane_range(lanes, lanes))};
}

}  // namespace

Vals call_outlined(std::string_view name, Heat heat, Vals arguments, int result_count,
                   FunctionRef<Vals(const Vals&)> body) {
  // On constants the body folds away.
  if (std::all_of(arguments.begin(), arguments.end(), [](Val x) { return x.is_constant(); })) return body(arguments);

  Builder& caller = arguments[0].builder();
  int lanes = 1;
  for (const Val argument : arguments) lanes = std::max(lanes, argument.lanes());
  for (Val& argument : arguments) argument = caller.splat(argument, lanes);

  const std::string symbol = text("{}_{}x{}", name, bit_width(arguments[0].scalar()), lanes);
  int number = caller.program().find_function(symbol);
  if (number < 0) {
    Builder callee(caller.program(), symbol);
    Vals parameters;
    for (const Val argument : arguments) parameters.push_back(callee.parameter(argument.kind()));
    std::unique_ptr<Function> function = callee.finish(end_to_end(callee, body(parameters), lanes));
    function->cold = heat == Heat::Cold;
    number = caller.program().add_function(std::move(function));
  }
  return split(caller.call_pure(number, arguments), result_count);
}

Val call_outlined(std::string_view name, Heat heat, Val (*body)(Val), Val x) {
  return call_outlined(name, heat, {x}, 1, [&](const Vals& in) { return Vals{body(in[0])}; })[0];
}

Val call_outlined(std::string_view name, Heat heat, Val (*body)(Val, Val), Val x, Val y) {
  return call_outlined(name, heat, {x, y}, 1, [&](const Vals& in) { return Vals{body(in[0], in[1])}; })[0];
}

Vals patch_rare(Val rare, const Vals& usual, FunctionRef<Vals()> fallback) {
  Builder& builder = rare.builder();
  const auto patched = [&] {
    Vals results = fallback();
    if (rare.lanes() == 1) return results;
    for (size_t i = 0; i < results.size(); ++i) results[i] = select(rare, results[i], usual[i]);
    return results;
  };
  return builder.branch(builder.any(rare), patched, [&] { return usual; });
}

}  // namespace rabbet::kernel
