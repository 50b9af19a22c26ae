#include "kernel/scalar/outline.h"

#include <algorithm>
#include <numeric>
#include <string>
#include <utility>

#include "base/text.h"
#include "kernel/code/operators.h"

namespace rabbet::kernel {
namespace {

// The lanes of the widest vector: 512 bits of bytes.
constexpr int kMostLanes = 64;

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

// The first `lanes` lanes of each part.
Vals split(Val joined, int count, int lanes) {
  Builder& builder = joined.builder();
  Vals parts;
  for (int first = 0; first < joined.lanes(); first += joined.lanes() / count) {
    parts.push_back(lanes == 1 ? builder.extract(joined, first)
                               : builder.shuffle(joined, {}, lane_range(first, lanes)));
  }
  return parts;
}

// `x`, repeated to fill `lanes`.
Val repeated(Val x, int lanes) {
  if (x.lanes() == 1) return x.builder().splat(x, lanes);
  std::vector<int> pattern(lanes);
  for (int lane = 0; lane < lanes; ++lane) pattern[lane] = lane % x.lanes();
  return x.builder().shuffle(x, {}, std::move(pattern));
}

}  // namespace

Vals call_outlined(std::string_view name, Heat heat, Vals arguments, int result_count,
                   FunctionRef<Vals(const Vals&)> body) {
  // On constants the body folds away.
  if (std::all_of(arguments.begin(), arguments.end(), [](Val x) { return x.is_constant(); })) return body(arguments);

  Builder& caller = arguments[0].builder();
  int lanes = 1;
  for (const Val argument : arguments) lanes = std::max(lanes, argument.lanes());
  const auto symbol_for = [&](int count) { return text("{}_{}x{}", name, bit_width(arguments[0].scalar()), count); };
  // Code that seldom runs is not worth compiling again for the few lanes at the end of a loop.
  int width = lanes;
  for (int wider = kMostLanes; heat != Heat::Hot && wider > lanes; wider /= 2) {
    if (caller.program().find_function(symbol_for(wider)) >= 0) width = wider;
  }
  for (Val& argument : arguments) argument = repeated(argument, width);

  const std::string symbol = symbol_for(width);
  int number = caller.program().find_function(symbol);
  if (number < 0) {
    Builder callee(caller.program(), symbol);
    Vals parameters;
    for (const Val argument : arguments) parameters.push_back(callee.parameter(argument.kind()));
    std::unique_ptr<Function> function = callee.finish(end_to_end(callee, body(parameters), lanes));
    function->cold = heat == Heat::Cold;
    number = caller.program().add_function(std::move(function));
  }
  return split(caller.call_pure(number, arguments), result_count, lanes);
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
  return builder.branch(builder.any(rare), patched, [&] { return usual; }, /*is_unlikely=*/true);
}

}  // namespace rabbet::kernel
