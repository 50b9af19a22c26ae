// Custom calls and composites, some of which stand for ops that StableHLO lacks.

#include <algorithm>

#include "formats/formulas.h"
#include "formats/stablehlo/rules.h"

namespace rabbet::formats::stablehlo {
namespace {

using Kind = mlir::Attribute::Kind;

constexpr int64_t kTypedFfiVersion = 4;

std::optional<Values> import_known_op(const Site& site, std::string_view name, const AttributeReader& parameters) {
  if (name == "chlo.erf" || name == "mhlo.erf") return site.add({.op = Op::Erf, .operands = site.operands});
  if (name == "mhlo.tan") return site.add({.op = Op::Tan, .operands = site.operands});
  if (name != "chlo.top_k" && name != "mhlo.topk") return {};
  return site.add({.op = Op::TopK,
                   .operands = site.operands,
                   .attributes = TopKAttrs{parameters.integer("k"), parameters.flag("largest", true)}});
}

Values import_composite(Site& site) {
  if (const std::string_view formula = formula_for_composite(site.string("name"), site.operands); !formula.empty())
    return {add_formula(site.builder, formula, site.operands, site.location())};
  std::optional<Values> known = import_known_op(site, site.string("name"), site.dictionary("composite_attributes"));
  return known ? std::move(*known) : add_call(site, site.string("decomposition"));
}

Literal vector_of_scalars(const Site& site, const mlir::NamedAttribute& entry) {
  const mlir::NamedAttributes& members = entry.value->members;
  const Type scalar = members.empty() ? Type{ElementType::S64, {}} : members.front().value->literal.type();
  Literal vector({scalar.element, {std::ssize(members)}});
  for (size_t i = 0; i < members.size(); ++i) {
    const mlir::Attribute& member = *members[i].value;
    if (member.kind != Kind::Elements || !member.dims.empty() || member.literal.type() != scalar) {
      throw site.unimplemented("the array {} must hold numbers of one type", entry.name);
    }
    std::memcpy(vector.data() + i * scalar.bytes(), member.literal.data(), scalar.bytes());
  }
  return vector;
}

Config config_of(const Site& site, const mlir::Attribute& dictionary) {
  Config config;
  for (const mlir::NamedAttribute& entry : dictionary.members) {
    const mlir::Attribute& attribute = *entry.value;
    auto& value = config.emplace_back(ConfigEntry{.name = std::string(entry.name)}).value;
    switch (attribute.kind) {
      case Kind::Elements:
        value = attribute.dims.empty() ? attribute.literal : site.vector_in(attribute, entry.name);
        break;
      case Kind::String: value = std::string(attribute.string); break;
      case Kind::Array: value = vector_of_scalars(site, entry); break;
      case Kind::Dictionary: value = config_of(site, attribute); break;
      case Kind::Resource:
      case Kind::Foreign: throw site.unimplemented("attribute {} is of a kind that handlers cannot take", entry.name);
    }
  }
  std::ranges::sort(config, {}, &ConfigEntry::name);
  return config;
}

// JAX marks a typed FFI call only by the attribute that holds its configuration, not by `api_version`.
void read_configuration(const Site& site, CustomCallAttrs& call) {
  const mlir::Attribute* dictionary = site.find(kFfiConfig, Kind::Dictionary);
  if (dictionary == nullptr) dictionary = site.find("backend_config", Kind::Dictionary);
  call.typed_ffi = dictionary != nullptr || site.integer("api_version", 1) == kTypedFfiVersion;
  const std::string_view opaque = site.string("backend_config", "");
  if (dictionary != nullptr) {
    call.config = config_of(site, *dictionary);
  } else if (!call.typed_ffi) {
    call.opaque = opaque;
  } else if (!opaque.empty() && opaque != "{}") {
    throw site.invalid("the backend_config of a typed call must be a dictionary");
  }
}

std::vector<Dims> layouts_of(const Site& site, std::string_view name, size_t count) {
  std::vector<Dims> layouts;
  for (const mlir::NamedAttribute& layout : site.array(name)) layouts.push_back(site.integers_in(*layout.value, name));
  if (layouts.size() > count) layouts.resize(count);  // The rest belonged to the shape operands, which were dropped.
  const auto is_row_major = [](const Dims& layout) { return std::is_sorted(layout.rbegin(), layout.rend()); };
  if (std::ranges::all_of(layouts, is_row_major)) layouts.clear();
  return layouts;
}

// Finds the array that a path of tuple indices leads to, among some flattened types, in time linear in the path.
class Leaves {
 public:
  using Types = std::span<const mlir::DeclaredType* const>;

  int64_t at(const Site& site, Types types, const Dims& path) {
    int64_t leaf = 0;
    for (const int64_t index : path) {
      if (index < 0 || index >= std::ssize(types)) throw site.invalid("an alias names no array at [{}]", join(path));
      Dims& firsts = firsts_.try_emplace(types.data(), Dims{0}).first->second;
      while (std::ssize(firsts) <= index) firsts.push_back(firsts.back() + types[firsts.size() - 1]->leaf_count);
      leaf += firsts[index];
      types = types[index]->members;
    }
    return leaf;
  }

 private:
  std::unordered_map<const void*, Dims> firsts_;  // For each list of types, the first leaf of each member.
};

std::vector<Alias> aliases_of(const Site& site) {
  const auto results = site.declared_results;
  std::vector<const mlir::DeclaredType*> operands;
  for (mlir::ValueId id : site.source.operands) operands.push_back(&site.importer.type_of(id));

  Leaves leaves;
  std::vector<Alias> aliases;
  for (const mlir::NamedAttribute& member : site.array("output_operand_aliases")) {
    const AttributeReader alias = site.dictionary_in(*member.value);
    Dims result_path = alias.integers("output_tuple_indices");
    if (results.size() == 1) result_path.insert(result_path.begin(), 0);
    Dims operand_path = alias.integers("operand_tuple_indices");
    operand_path.insert(operand_path.begin(), alias.integer("operand_index"));
    aliases.push_back({leaves.at(site, results, result_path), leaves.at(site, operands, operand_path)});
  }
  return aliases;
}

// Imports a `check` op, with which StableHLO's test suites state their expected values, as a custom call.
Values add_check(Site& site, std::string_view target, Config bounds) {
  if (mlir::find(site.source.attributes, "value") != nullptr) site.operands.push_back(import_constant(site).front());
  if (site.operands.size() != 2 || site.operands[0].type() != site.operands[1].type()) {
    throw site.invalid("expected two arrays of one type, got ({})", join(types_of(site.operands), ", "));
  }
  return site.add({.op = Op::CustomCall,
                   .operands = site.operands,
                   .attributes = CustomCallAttrs{
                       .target = std::string(target), .config = std::move(bounds), .has_side_effect = true}});
}

Values import_expect_eq(Site& site) { return add_check(site, "check.expect_eq", {}); }

Values import_expect_almost_eq(Site& site) {
  const double tolerance = site.find("tolerance", Kind::Elements) != nullptr ? site.real("tolerance") : 1e-4;
  return add_check(site, "check.expect_almost_eq", {{"tolerance", Literal::scalar(ElementType::F64, tolerance)}});
}

Values import_expect_close(Site& site) {
  const auto bound = [&](const char* name, int64_t fallback) {
    return ConfigEntry{name, Literal::scalar_bits(ElementType::U64, site.integer(name, fallback))};
  };
  return add_check(site, "check.expect_close", {bound("max_ulp_difference", 1), bound("min_ulp_difference", 0)});
}

Values import_custom_call(Site& site) {
  const std::string_view target = site.string("call_target_name");
  if (target == "check.eq") {
    is(site.operand(0).element(), kFloat | kComplex) ? import_expect_almost_eq(site) : import_expect_eq(site);
    return {site.builder.splat({ElementType::Pred, {}}, 1)};
  }
  const std::span<const NamedRule> stand_ins = stand_in_rules();
  if (const auto row = std::ranges::find(stand_ins, target, &NamedRule::name); row != stand_ins.end())
    return row->rule(site);
  if (auto known = import_known_op(site, target, site.dictionary("mhlo.attributes"))) return std::move(*known);
  if (const std::optional<Value> annotated = import_gspmd_call(site, target)) return {*annotated};
  if (!site.array("called_computations").empty()) {
    throw site.unimplemented("no support for called computations, which {} has", target);
  }
  std::vector<Type> types = take_result_types(site);
  if (const std::string_view formula = formula_for_target(target); !formula.empty()) {
    return {add_formula(site.builder, formula, site.operands, site.location())};
  }
  CustomCallAttrs call{.target = std::string(target),
                       .has_side_effect = site.flag("has_side_effect"),
                       .operand_layouts = layouts_of(site, "operand_layouts", site.operands.size()),
                       .result_layouts = layouts_of(site, "result_layouts", types.size()),
                       .aliases = aliases_of(site),
                       .partition = site.importer.grid.partitions > 1 ? only_partition(site) : -1};
  read_configuration(site, call);
  return site.add(
      {.op = Op::CustomCall, .operands = site.operands, .types = std::move(types), .attributes = std::move(call)});
}

constexpr NamedRule kRules[] = {
    {"check.expect_almost_eq", import_expect_almost_eq},
    {"check.expect_almost_eq_const", import_expect_almost_eq},
    {"check.expect_close", import_expect_close},
    {"check.expect_eq", import_expect_eq},
    {"check.expect_eq_const", import_expect_eq},
    {"composite", import_composite},
    {"custom_call", import_custom_call},
};

}  // namespace

std::vector<Type> take_result_types(Site& site) {
  const Dims shapes = site.integers("indices_of_shape_operands");
  if (shapes.empty()) return site.result_types();
  std::vector<Type> types;
  for (size_t i = 0; i < shapes.size(); ++i) {
    if (shapes[i] != std::ssize(site.operands) - std::ssize(shapes) + static_cast<int64_t>(i)) {
      throw site.unimplemented("no support for shapes that are not the last operands");
    }
    types.push_back({site.declared_result(i).array.element, site.known_operand(shapes[i])});
  }
  site.operands.resize(shapes.front());
  return types;
}

std::span<const NamedRule> custom_call_rules() { return kRules; }

}  // namespace rabbet::formats::stablehlo
