// Reductions, sorts and scans.

#include <algorithm>

#include "formats/hlo/rules.h"
#include "formats/scans.h"

namespace rabbet::formats::hlo {
namespace {

Item import_applying(const Site& site, SharedAttributes attributes) {
  return import_with(site, std::move(attributes), {site.callee("to_apply").graph});
}

Item import_map(const Site& site) { return import_applying(site, {}); }

Item import_reduce(const Site& site) {
  Dims axes = site.get<Dims>("dimensions");
  std::ranges::sort(axes);
  return import_applying(site, AxesAttrs{std::move(axes)});
}

Item import_reduce_window(const Site& site) { return import_applying(site, site.get_or<Window>("window")); }

Item import_select_and_scatter(const Site& site) {
  return import_with(site, site.get_or<Window>("window"), {site.callee("select").graph, site.callee("scatter").graph});
}

Item import_sort(const Site& site) { return import_applying(site, SortAttrs{site.axis()}); }

Item import_top_k(const Site& site) {
  return import_with(site, TopKAttrs{site.get<int64_t>("k"), site.flag("largest", true)});
}

Values import_stepped_scan(const Site& site) {
  const Values operands = site.arrays();
  const int64_t axis = site.axis(), carry_count = site.get<int64_t>("num_carries");
  if (carry_count < 0 || carry_count >= std::ssize(operands))
    throw site.invalid("there must be an input, and an operand for each of {} carries", carry_count);
  for (const int64_t operand : std::span(site.source.operands).first(operands.size() - carry_count)) {
    const ShapePtr& shape = site.computation.instructions[operand].shape;
    if (shape && contains(shape->bounded_axes, axis))
      throw site.unimplemented("no support for a dynamic size along axis {}", axis);
  }
  const SteppedScan scan = {.inputs = Values(operands.begin(), operands.end() - carry_count),
                            .carries = Values(operands.end() - carry_count, operands.end()),
                            .step = site.callee("to_apply").graph,
                            .attrs = {axis, site.flag("is_reverse")},
                            // A proto stores this flag as a TriState, in which 2 means false.
                            .is_associative = site.get_or<int64_t>("is_associative") == 1};
  return add_scan(site.builder, scan, site.source.location);
}

// A scan without num_carries is Rabbet's own short form, which XLA lacks: an Op::Scan with a combiner on scalars.
Item import_scan(const Site& site) {
  if (site.find<int64_t>("num_carries") == nullptr) {
    return import_applying(site, ScanAttrs{site.axis(), site.flag("is_reverse")});
  }
  return site.shaped(site.callee("to_apply").result_tree, import_stepped_scan(site));
}

constexpr NamedRule kRules[] = {
    {"map", import_map},
    {"reduce", import_reduce},
    {"reduce-window", import_reduce_window},
    {"scan", import_scan},
    {"select-and-scatter", import_select_and_scatter},
    {"sort", import_sort},
    {"topk", import_top_k},
};

}  // namespace

std::span<const NamedRule> reduction_rules() { return kRules; }

}  // namespace rabbet::formats::hlo
