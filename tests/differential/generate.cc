#include <algorithm>

#include "differential/program.h"
#include "differential/steps.h"

namespace rabbet::differential {
namespace {

struct Step {
  int weight;
  void (*add)(Scope&);
};

void add_scatter(Scope& scope) {
  Values inputs = {scope.array()};
  if (scope.random().chance(0.15)) inputs.push_back(scope.of(inputs[0].type().with(scope.pick_element())));
  for (const Value result : scatter_into(scope, inputs)) scope.keep(result);
}

constexpr Step kExactSteps[] = {
    {8, add_unary},
    {24, add_binary},
    {8, add_selection},
    {2, add_piecewise},
    {6, add_conversion},
    {2, add_bitcast},
    {1, add_complex},
    {2, add_complex_arithmetic},
    {1, add_map},
    {6, add_broadcast},
    {6, add_reshape},
    {6, add_transpose},
    {2, add_reverse},
    {5, add_slice},
    {4, add_pad},
    {4, add_concatenate},
    {3, add_stencil},
    {2, add_bands},
    {3, add_chain},
    {3, [](Scope& scope) { scope.keep(read_slice(scope, scope.array())); }},
    {4, [](Scope& scope) { scope.keep(write_slice(scope, scope.array())); }},
    {4, [](Scope& scope) { scope.keep(gather_from(scope, scope.array())); }},
    {4, add_scatter},
    {1, [](Scope& scope) { scope.keep(add_scattered(scope, scope.array(kInteger | kFloat))); }},
    {6, add_reduce},
    {5, add_normalization},
    {1, add_variadic_reduce},
    {2, add_arg_extremum},
    {3, add_reduce_window},
    {3, add_scan},
    {1, add_select_and_scatter},
    {2, add_sort},
    {1, add_top_k},
    {1, add_search},
    {6, add_dot},
    {3, add_convolution},
    {6, add_while},
    {3, add_case},
    {1, add_call},
    {1, add_barrier},
    {2, add_custom_call},
};

constexpr Step kApproximateSteps[] = {
    {8, add_math_function}, {3, add_fft}, {3, add_linear_algebra}, {1, add_batch_norm}};

void take_step(Scope& scope, std::span<const Step> steps) {
  int total = 0;
  for (const Step& step : steps) total += step.weight;
  int64_t ticket = scope.random().between(0, total - 1);
  for (const Step& step : steps) {
    ticket -= step.weight;
    if (ticket < 0) return step.add(scope);
  }
}

// Lengths lie around the widths of vectors, the sizes of tiles, and 32 KB of four-byte elements. The largest arrays are
// worth sharing among threads.
Profile pick_profile(Random& random) {
  using enum ElementType;
  constexpr int64_t kLengths[] = {1,   1,   2,   2,   3,   3,   4,    4,    5,    6,    7,    8,    9,
                                  10,  12,  15,  16,  17,  24,  31,   32,   33,   48,   63,   64,   65,
                                  100, 127, 128, 129, 256, 257, 1000, 1024, 4099, 8191, 8192, 8193, 100'003};
  Profile profile;
  profile.size_limit = random.chance(0.05) ? 300'000 : random.one_of({6, 16, 32, 40, 200, 200, 1000, 9000, 30'000});
  profile.edges = random.one_of({0.0, 0.0, 0.002, 0.03, 0.3});
  while (profile.lengths.size() < 4) {
    const int64_t length = random.one_of(kLengths);
    // The first length lets arrays reach their limit.
    const bool too_short = profile.lengths.empty() && length * length * 4 < profile.size_limit;
    if (length <= profile.size_limit && !too_short) profile.lengths.push_back(length);
  }
  profile.elements.assign(2, random.one_of({F32, F32, F32, F32, F64, S32, S32, BF16}));
  profile.elements.push_back(random.one_of({Pred, S8, S32, S64, U8, U32, U64, F16, BF16, F32, F64, C64}));
  if (random.chance(0.4)) {
    profile.elements.insert(profile.elements.end(), 2,
                            static_cast<ElementType>(random.between(0, kElementTypeCount - 2)));
  }
  return profile;
}

// Besides the loose ends, results may be values in between, parameters, constants, or repeats.
Values pick_results(Scope& scope) {
  Random& random = scope.random();
  Values results = scope.loose_ends();
  while (results.empty() || random.chance(0.25)) results.push_back(scope.any());
  if (random.chance(0.1)) results.push_back(random.one_of(results));
  while (random.chance(0.15)) results.push_back(scope.of(random.one_of(results).type()));
  if (!scope.parameters().empty() && random.chance(0.1)) results.push_back(random.one_of(scope.parameters()));
  return results;
}

void donate(Random& random, Module& module) {
  const Graph& graph = *module.entry;
  for (const int64_t result : random.permutation(std::ssize(graph.results))) {
    for (const int64_t parameter : random.permutation(std::ssize(graph.parameters))) {
      if (module.parameters[parameter].donated) continue;
      if (graph.parameters[parameter].type() != graph.results[result].type() || random.chance(0.2)) continue;
      module.parameters[parameter].donated = true;
      module.aliases.push_back({result, parameter});
      break;
    }
  }
}

void finish(Scope& scope, Program& program) {
  program.module = module_of(scope.finish(pick_results(scope)));
  if (scope.random().chance(0.5)) donate(scope.random(), program.module);
}

}  // namespace

void grow(Scope& scope, int64_t count) {
  for (; count > 0; --count) take_step(scope, kExactSteps);
}

Program generate(uint64_t seed) {
  Random random(seed);
  const Profile profile = pick_profile(random);
  Program program;
  Scope scope(random, profile, program.arguments);
  const int64_t rank = random.one_of({0, 1, 1, 2, 2, 2, 2, 3, 3, 3, 4});
  scope.keep(scope.of({scope.pick_element(), scope.pick_dims(rank, profile.size_limit)}));
  grow(scope, random.between(1, profile.size_limit > 10'000 ? 8 : random.one_of({3, 10, 25})));
  while (random.chance(0.25)) take_step(scope, kApproximateSteps);
  finish(scope, program);
  return program;
}

Program generate_products(uint64_t seed) {
  using enum ElementType;
  Random random(seed);
  Profile profile = {.elements = {random.one_of({F32, F32, F32, F64, BF16, S8, S8, U8, S16, U16, S32, C64})},
                     .size_limit = random.one_of({4000, 20'000, 60'000})};
  while (profile.lengths.size() < 5)
    profile.lengths.push_back(random.one_of({3, 8, 12, 16, 17, 24, 32, 33, 48, 50, 64, 96, 101, 128, 257, 1024, 2051}));
  Program program;
  Scope scope(random, profile, program.arguments);
  if (random.chance(0.2)) add_attention(scope);
  if (random.chance(0.3)) add_quantised_layer(scope);
  for (int64_t count = random.between(1, 2); count > 0; --count) {
    random.chance(0.25) ? add_convolution(scope) : add_layers(scope);
    grow(scope, random.between(0, 2));
  }
  finish(scope, program);
  return program;
}

}  // namespace rabbet::differential
