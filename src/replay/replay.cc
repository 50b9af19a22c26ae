#include "replay/replay.h"

#include <algorithm>
#include <cmath>

#include "eval/evaluate.h"
#include "ir/builder.h"
#include "ir/difference.h"
#include "replay/callbacks.h"
#include "replay/fake_data.h"
#include "replay/opaque_constants.h"

namespace rabbet::replay {
namespace {

bool is_token(const Type& type) { return type.element == ElementType::Token; }

// Checks the `given` arrays against the parameters' `types`. Tokens may be omitted, as only snapshots hold them (JAX's
// first token is stored as an empty array).
Literals fit(const Inputs& given, const std::vector<Type>& types) {
  const size_t count = types.size() - std::ranges::count_if(types, is_token);
  if (given.size() != count && given.size() != types.size()) {
    throw invalid({}, "it takes {} arguments, but was given {}{}", count, given.size(),
                  given.empty() ? "; use --input or --use_fake_data" : "");
  }
  Literals arguments;
  auto next = given.begin();
  for (const Type& type : types) {
    const std::string name = text("argument {}", arguments.size());
    arguments.push_back(is_token(type) ? Literal(type) : formats::restore_element(*next, type.element, name));
    if (!is_token(type) || given.size() == types.size()) ++next;
    if (arguments.back().type() == type) continue;
    throw invalid({}, "{} must be {}, but is {}", name, type, arguments.back().type());
  }
  return arguments;
}

}  // namespace

formats::ReadOptions read_options(const Settings& settings) {
  formats::ReadOptions options = {.takes_bounded_results = true};
  if (settings.use_fake_data) {
    options.make_up_constant = [seed = settings.seed](const Type& type) { return fake_array(type, seed); };
  }
  if (settings.inputs) {
    options.argument_types.emplace();
    for (const auto& input : *settings.inputs) options.argument_types->push_back(input.literal.type());
  }
  return options;
}

Replay::Replay(formats::Recording recording, const Settings& settings)
    : recording_(std::move(recording)), settings_(settings), parameter_types_(module().entry->parameter_types()) {
  stand_in_for_host_callbacks();
  recording_.module.entry = connect_feeds(module().entry, settings.infeed, settings.outfeed, settings.seed);
  if (settings.opaque_constants) constants_ = make_constants_opaque(recording_.module);
}

Literals Replay::with_constants(Literals arguments) const {
  arguments.insert(arguments.end(), constants_.begin(), constants_.end());
  return arguments;
}

Literals Replay::arguments() const {
  if (settings_.inputs) return with_constants(fit(*settings_.inputs, parameter_types_));
  if (!settings_.use_fake_data) {
    Inputs recorded;
    for (const Literal& argument : recording_.arguments.value_or(Literals())) recorded.push_back({argument});
    return with_constants(fit(recorded, parameter_types_));
  }
  Literals arguments = fake_arguments(*module().entry, settings_.seed);
  arguments.resize(parameter_types_.size());
  return with_constants(std::move(arguments));
}

std::vector<Literals> Replay::arguments(int64_t copies) const {
  const int64_t count = std::ssize(parameter_types_) - std::ranges::count_if(parameter_types_, is_token);
  if (!settings_.inputs || count == 0 || std::ssize(*settings_.inputs) != copies * count) return {arguments()};
  std::vector<Literals> lists;
  for (auto first = settings_.inputs->begin(); first != settings_.inputs->end(); first += count) {
    lists.push_back(with_constants(fit({first, first + count}, parameter_types_)));
  }
  return lists;
}

const Literals* Replay::recorded_results() const {
  return recording_.results && !settings_.inputs && !settings_.use_fake_data ? &*recording_.results : nullptr;
}

Literals Replay::trimmed(Literals results) const {
  const size_t count = results.size() - recording_.bounded_results.size();
  auto size = results.begin() + static_cast<int64_t>(count);
  for (const auto& [array, axis] : recording_.bounded_results) {
    Builder builder;
    const Value cut = builder.slice_axis(builder.parameter(results[array].type()), axis, 0, size++->integer(0));
    results[array] = eval::evaluate(*builder.finish({cut}), Literals{results[array]}).front();
  }
  results.resize(count);
  return results;
}

const TupleTree& Replay::tree_of_trimmed() const {
  return recording_.bounded_results.empty() ? module().result_tree : module().result_tree.children.front();
}

std::string difference(std::span<const Literal> expected, std::span<const Literal> actual,
                       std::optional<double> tolerance) {
  if (expected.size() != actual.size()) return text("expected {} results, got {}", expected.size(), actual.size());
  for (size_t i = 0; i < expected.size(); ++i) {
    if (is_token(actual[i].type()) || expected[i] == actual[i]) continue;
    const double half_the_digits = std::exp2(-0.5 * info(actual[i].type().element).format.mantissa_bits);
    const double allowed = tolerance.value_or(half_the_digits) * largest_magnitude(expected[i]);
    const std::string found = difference_by(expected[i], actual[i], [&](const FloatPair& pair) {
      return std::abs(pair.expected - pair.actual) <= allowed;
    });
    if (!found.empty()) return expected.size() == 1 ? found : text("result {}: {}", i, found);
  }
  return {};
}

}  // namespace rabbet::replay
