// Custom calls, including the IR's own ops and routines that the printer writes as custom calls.

#include <algorithm>

#include "formats/formulas.h"
#include "formats/hlo/ffi_config.h"
#include "formats/hlo/lexer.h"
#include "formats/hlo/rules.h"
#include "formats/hlo/spelling.h"

namespace rabbet::formats::hlo {
namespace {

std::vector<Dims> layouts_of(std::span<const Shape> shapes) {
  std::vector<Dims> layouts;
  for (const Shape* array : arrays_of(shapes)) layouts.push_back(array->layout);
  const auto is_row_major = [](const Dims& layout) { return std::ranges::is_sorted(layout, std::greater()); };
  return std::ranges::all_of(layouts, is_row_major) ? std::vector<Dims>() : layouts;
}

std::vector<Alias> aliases_of(const Site& site) {
  const LeafNumbers results(tree_of(site.shape())), operands(site.operand_tuple().tree());
  std::vector<Alias> aliases;
  for (const auto& [result, operand] : site.get_or<std::vector<AliasPaths>>("output_to_operand_aliasing")) {
    aliases.push_back({results.at(result, site.source.location), operands.at(operand, site.source.location)});
  }
  return aliases;
}

CustomCallAttrs call_of(const Site& site) {
  CustomCallAttrs call = {.target = site.get<std::string>("custom_call_target"),
                          .typed_ffi = site.get_or<std::string>("api_version") == kTypedFfi,
                          .has_side_effect = site.flag("custom_call_has_side_effect"),
                          .laid_out = site.frontend_attribute(kLaidOutKey) != nullptr,
                          .aliases = aliases_of(site),
                          .partition = only_partition(site)};
  const bool has_callee = !site.get_or<Dims>("called_computations").empty() || site.find<Dims>("to_apply") != nullptr;
  // XLA gives TopK a comparator, but always the same one, so it can be ignored.
  if ((has_callee && call.target != "TopK") || site.find<std::string>("literal") != nullptr) {
    throw site.unimplemented("no support for called computations or a literal, which {} has", call.target);
  }
  std::string configuration = site.get_or<std::string>("backend_config");
  if (call.typed_ffi) {
    call.config = parse_ffi_config(configuration, site.source.location);
  } else {
    call.opaque = std::move(configuration);
  }
  // Without layout constraints, XLA passes row-major arrays to a handler, whatever layouts the shapes have.
  if (const auto* constraints = site.find<std::vector<Shape>>("operand_layout_constraints")) {
    call.operand_layouts = layouts_of(*constraints);
    call.result_layouts = layouts_of({&site.shape(), 1});
  }
  return call;
}

std::optional<Op> own_op_of(std::string_view target) {
  const std::optional<Op> op =
      target.starts_with(kOwnOpPrefix) ? op_from_hlo(target.substr(kOwnOpPrefix.size())) : std::nullopt;
  return op && is_printed_as_call(*op) ? op : std::nullopt;
}

Item import_custom_call(const Site& site) {
  if (std::optional<Item> annotated = import_annotation(site)) return *std::move(annotated);
  if (std::optional<Item> windowed = import_dynamic_window(site)) return *std::move(windowed);
  const std::string target = site.get_or<std::string>("custom_call_target");
  if (target == "__onednn$layernorm") return import_onednn_layer_norm(site);
  const std::string_view formula = formula_for_target(target);
  if (!formula.empty()) return add_formula(site.builder, formula, site.arrays(), site.source.location);
  Node node = {.op = Op::CustomCall, .operands = site.leaves(), .types = site.leaf_types()};
  // Nothing checks a routine's parameters against its buffers, so only a back end may make one.
  if (site.frontend_attribute(kRoutineKey) != nullptr)
    throw site.invalid("{} marks a back end's own call, which cannot be read back", kRoutineKey);
  if (const std::optional<Op> op = own_op_of(target)) {
    node.op = *op;
    const auto has_flag = [&](std::string_view key) { return site.frontend_attribute(key) != nullptr; };
    if (op == Op::Eigh || op == Op::Svd) node.attributes = SpectrumAttrs{has_flag(kVectorsKey), has_flag(kFullKey)};
    if (op == Op::HouseholderProduct && node.operands.size() == 3)
      node.attributes = AxisAttrs{has_flag(kAdjointKey) ? 0 : 1};
  } else {
    node.attributes = call_of(site);
  }
  return site.shaped(tree_of(site.shape()), site.builder.add(std::move(node)).results());
}

constexpr NamedRule kRules[] = {{"custom-call", import_custom_call}};

}  // namespace

std::span<const NamedRule> custom_call_rules() { return kRules; }

}  // namespace rabbet::formats::hlo
