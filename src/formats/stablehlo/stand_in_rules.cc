// Custom calls that stand for ops that StableHLO lacks. Most come from exports with symbolic shapes, and take as
// operands the sizes that would otherwise be attributes.

#include <charconv>

#include "formats/stablehlo/rules.h"

namespace rabbet::formats::stablehlo {
namespace {

GraphPtr called_computation(const Site& site, const std::vector<Type>& arguments) {
  const std::span<const mlir::NamedAttribute> called = site.array("called_computations");
  if (called.size() != 1) throw site.invalid("{} needs one called computation", site.string("call_target_name"));
  return site.importer.import_function(called.front().value->string, arguments, site.location());
}

// The input arrays: the first half of the operands, not counting the last `extra`. The second half are initial values.
Values leading_arrays(const Site& site, size_t extra) {
  site.operand(extra + 1);
  return {site.operands.begin(), site.operands.begin() + static_cast<int64_t>(site.operands.size() - extra) / 2};
}

// Computes the exact top k, by a sort and a slice. The operands are the arrays, an initial value for each, and perhaps
// k.
Values import_approximate_top_k(Site& site) {
  const std::vector<Type> types = take_result_types(site);
  if (types.empty()) throw site.invalid("expected results");
  const Dims& dims = types.front().dims;
  const Values arrays = leading_arrays(site, 0);
  Values sorted = site.add({.op = Op::Sort,
                            .operands = arrays,
                            .attributes = SortAttrs{site.dictionary(kFfiConfig).integer("reduction_dim")},
                            .regions = {called_computation(site, scalar_types(arrays, 2))}});
  for (Value& array : sorted) array = site.builder.slice(array, Dims(dims.size(), 0), dims);
  return sorted;
}

Values import_dynamic_top_k(Site& site) {
  return site.add({.op = Op::TopK, .operands = {site.operand(0)}, .attributes = TopKAttrs{site.known_scalar(1), true}});
}

// The operands are the arrays and their initial values, followed by the five lists that define the window.
Values import_dynamic_reduce_window(Site& site) {
  const Values arrays = leading_arrays(site, 5);
  const size_t first = 2 * arrays.size();
  const Values operands(site.operands.begin(), site.operands.begin() + static_cast<int64_t>(first));
  const Window window =
      window_of(site, site.known_operand(first), site.known_operand(first + 1), site.known_operand(first + 2),
                site.known_operand(first + 3), site.known_operand(first + 4));
  return site.add({.op = Op::ReduceWindow,
                   .operands = operands,
                   .attributes = window,
                   .regions = {called_computation(site, scalar_types(operands, 1))}});
}

Values import_dynamic_rng_bit_generator(Site& site) { return add_rng_bit_generator(site, site.known_operand(1)); }

// The assertion is checked during import. In its message, "{0}" and so on stand for the operands after the condition.
Values import_shape_assertion(Site& site) {
  if (site.known_scalar(0) != 0) return {};
  std::string message;
  for (std::string_view rest = site.string("error_message", "a shape assertion failed"); !rest.empty();) {
    const bool is_field = rest.size() > 2 && rest[0] == '{' && rest[1] >= '0' && rest[1] <= '9';
    size_t length = 1, index = 0;
    if (is_field) length = std::from_chars(rest.data() + 1, rest.data() + rest.size(), index).ptr - rest.data() + 1;
    message += is_field ? std::to_string(site.known_scalar(index + 1)) : std::string(1, rest[0]);
    rest.remove_prefix(std::min(length, rest.size()));
  }
  throw invalid(site.location(), "{}", message);
}

constexpr NamedRule kRules[] = {
    {"ApproxTopK", import_approximate_top_k},
    {"shape_assertion", import_shape_assertion},
    {"stablehlo.dynamic_approx_top_k", import_approximate_top_k},
    {"stablehlo.dynamic_reduce_window", import_dynamic_reduce_window},
    {"stablehlo.dynamic_rng_bit_generator", import_dynamic_rng_bit_generator},
    {"stablehlo.dynamic_top_k", import_dynamic_top_k},
};

}  // namespace

std::span<const NamedRule> stand_in_rules() { return kRules; }

}  // namespace rabbet::formats::stablehlo
