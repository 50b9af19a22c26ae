#include "formats/stablehlo/import.h"

#include <algorithm>
#include <unordered_set>

#include "formats/bounded/sizes.h"
#include "formats/donation.h"
#include "formats/stablehlo/rules.h"

namespace rabbet::formats::stablehlo {
namespace {

constexpr std::string_view kEntry = "main";

TupleTree tree_of(const mlir::DeclaredType& type) {
  TupleTree tree{.is_leaf = type.kind != mlir::DeclaredType::Kind::Tuple};
  for (const mlir::DeclaredType* member : type.members) tree.children.push_back(tree_of(*member));
  return tree;
}

// The attributes of the entry's parameter or result `i`.
AttributeReader port_attributes(const AttributeReader& entry, std::string_view list, size_t i) {
  static const mlir::Attribute kNone;
  const std::span<const mlir::NamedAttribute> ports = entry.array(list);
  return entry.dictionary_in(i < ports.size() ? *ports[i].value : kNone);
}

Port port_of(const AttributeReader& attributes, std::string_view label = {}) {
  const std::string_view memory_kind = attributes.string("mhlo.memory_kind", "device");
  return {.memory_kind = std::string(memory_kind == "device" ? "" : memory_kind),
          .donated = attributes.flag("jax.buffer_donor") || attributes.integer("tf.aliasing_output", -1) >= 0,
          .name = std::string(attributes.string("jax.result_info", label))};
}

void describe_parameters(const Importer& importer, const AttributeReader& entry, const mlir::Region& body,
                         uint32_t hidden, Module& module) {
  for (uint32_t i = hidden; i < body.arguments.count; ++i) {
    const mlir::DeclaredType& type = importer.type_of(body.arguments.first + i);
    const AttributeReader attributes = port_attributes(entry, "arg_attrs", i);
    if (const int64_t result = attributes.integer("tf.aliasing_output", -1); result >= 0) {
      module.aliases.push_back({result, std::ssize(module.parameters)});
    }
    const Port port = port_of(attributes, i < body.argument_labels.size() ? body.argument_labels[i] : "");
    module.parameters.insert(module.parameters.end(), type.leaf_count, port);
    if (module.parameter_trees.emplace_back(tree_of(type)).is_leaf) {
      const int64_t rank = module.entry->parameters[module.parameters.size() - 1].type().rank();
      module.parameters.back().sharding = sharding_of_port(importer, attributes, rank);
    }
  }
}

void describe_results(const Importer& importer, const AttributeReader& entry, const mlir::Operation& terminator,
                      Module& module) {
  std::vector<TupleTree> trees;
  for (mlir::ValueId id : terminator.operands) {
    const mlir::DeclaredType& type = importer.type_of(id);
    const AttributeReader attributes = port_attributes(entry, "res_attrs", trees.size());
    module.results.insert(module.results.end(), type.leaf_count, port_of(attributes));
    if (trees.emplace_back(tree_of(type)).is_leaf) {
      const int64_t rank = module.entry->results[module.results.size() - 1].type().rank();
      module.results.back().sharding = sharding_of_port(importer, attributes, rank);
    }
  }
  module.result_tree = trees.size() == 1 ? trees.front() : TupleTree{.is_leaf = false, .children = trees};
}

// JAX gives a function no source file of its own, so this falls back to the first op in it that has one.
const Location& first_location(const mlir::Operation& function) {
  const std::vector<mlir::Operation>& body = function.regions.front().operations;
  const auto found = std::ranges::find_if(body, has_file, &mlir::Operation::location);
  return has_file(function.location) || found == body.end() ? function.location : found->location;
}

std::vector<Type> parameter_types(Importer& importer, const AttributeReader& entry, mlir::ValueRange arguments) {
  const auto declared = importer.types_of(arguments);
  const auto is_array = [](const mlir::DeclaredType* type) { return type->kind == mlir::DeclaredType::Kind::Array; };
  if (const auto open = std::ranges::find_if(declared, &mlir::DeclaredType::is_dynamic); open != declared.end()) {
    if (importer.options.argument_types) return *importer.options.argument_types;
    if (importer.options.choose_shapes && std::ranges::all_of(declared, is_array)) {
      std::vector<Type> types;
      for (const mlir::DeclaredType* type : declared) types.push_back(type->array);
      importer.marks_sizes = true;
      return importer.options.choose_shapes(std::move(types));
    }
    throw entry.unimplemented("parameter {} is a {}, whose shape is not known at compile time without an argument",
                              open - declared.begin(), **open);
  }
  std::vector<Type> types;
  for (const mlir::DeclaredType* type : declared) append_static_types(*type, entry, types);
  return types;
}

// `next` is the index of the next array among the flattened parameters, and is advanced past `types`.
void append_bounded_axes(std::span<const mlir::DeclaredType* const> types, int64_t& next,
                         std::vector<BoundedAxis>& bounded) {
  for (const mlir::DeclaredType* type : types) {
    append_bounded_axes(type->members, next, bounded);
    if (type->kind == mlir::DeclaredType::Kind::Tuple) continue;
    for (const int64_t axis : type->bounded_axes()) bounded.push_back({next, axis});
    ++next;
  }
}

GraphPtr import_for_platform(Importer& importer, const mlir::Operation& function, const std::vector<Type>& types,
                             int64_t platform_index) {
  const mlir::Region& body = function.regions.front();
  Builder builder{std::string(kEntry)};
  builder.set_location(function.location);
  Values arguments = {builder.splat(importer.type_of(body.arguments.first).array, static_cast<double>(platform_index))};
  for (const Type& type : types) arguments.push_back(builder.parameter(type));
  return builder.finish(importer.inline_region(body, arguments, builder, function.location));
}

Recording import_entry(Importer& importer, std::string_view name, std::optional<int64_t> platform_index) {
  const mlir::Operation& root = importer.document().module;
  const mlir::Operation& function = importer.function_named(name, root.location);
  const mlir::Region& body = function.regions.front();
  const AttributeReader entry(function.attributes, name, first_location(function));
  const uint32_t hidden = platform_index ? 1 : 0;
  if (hidden > 0 && (body.arguments.count == 0 || !importer.type_of(body.arguments.first).is_static())) {
    throw entry.invalid("there is no parameter for the platform");
  }
  const mlir::ValueRange arguments{body.arguments.first + hidden, body.arguments.count - hidden};
  const std::vector<Type> types = parameter_types(importer, entry, arguments);

  const AttributeReader header(root.attributes, "module", root.location);
  Module module{.name = std::string(name == kEntry ? header.string("sym_name", name) : name),
                .entry = hidden > 0 ? import_for_platform(importer, function, types, *platform_index)
                                    : importer.import_function(name, types, function.location)};
  module.grid = importer.grid;
  describe_parameters(importer, entry, body, hidden, module);
  describe_results(importer, entry, body.operations.back(), module);
  pair_donors(module);
  std::vector<BoundedAxis> bounded;
  int64_t next = 0;
  if (importer.pads()) append_bounded_axes(importer.types_of(arguments), next, bounded);
  return bounded::remove_dynamic_sizes(std::move(module), bounded, importer.options);
}

// First tries to specialise the program for its arguments' shapes, which works if all sizes follow from those. If that
// fails and any type has bounds, imports it again with arrays padded to their bounds.
class EntryImporter {
 public:
  EntryImporter(const mlir::Document& document, const ReadOptions& options)
      : document_(document), options_(options), importer_(std::in_place, document, options, Sizes::Resolved) {}

  Recording import(std::string_view name, std::optional<int64_t> platform_index = std::nullopt) {
    try {
      return import_entry(*importer_, name, platform_index);
    } catch (const Error&) {
      const auto has_bounds = [](const mlir::DeclaredType& type) { return !type.bounded_axes().empty(); };
      if (importer_->pads() || std::ranges::none_of(document_.types, has_bounds)) throw;
    }
    return import_entry(importer_.emplace(document_, options_, Sizes::Padded), name, platform_index);
  }

 private:
  const mlir::Document& document_;
  const ReadOptions& options_;
  std::optional<Importer> importer_;
};

void collect_callees(const mlir::Operation& op, std::unordered_set<std::string_view>& callees) {
  for (const auto& [name, value] : op.attributes) {
    if (name != "callee" && name != "decomposition" && name != "called_computations") continue;
    callees.insert(value->string);
    for (const mlir::NamedAttribute& member : value->members) callees.insert(member.value->string);
  }
  for (const mlir::Region& region : op.regions) {
    for (const mlir::Operation& inner : region.operations) collect_callees(inner, callees);
  }
}

std::vector<std::string_view> entry_names(const mlir::Document& document) {
  std::unordered_set<std::string_view> callees;
  collect_callees(document.module, callees);
  std::vector<std::string_view> names;
  for (const mlir::Operation& op : document.module.regions.front().operations) {
    if (document.op_names[op.name] != "func.func") continue;
    const std::string_view name = mlir::find(op.attributes, "sym_name")->string;
    if (name == kEntry) return {kEntry};
    const bool has_body = !op.regions.empty() && !op.regions.front().operations.empty();
    if (has_body && !callees.contains(name)) names.push_back(name);
  }
  return names.empty() ? std::vector{kEntry} : names;
}

}  // namespace

Recording import_module(const mlir::Document& document, const ReadOptions& options,
                        std::optional<int64_t> platform_index) {
  return EntryImporter(document, options).import(kEntry, platform_index);
}

std::vector<Recording> import_programs(const mlir::Document& document, const ReadOptions& options) {
  EntryImporter importer(document, options);
  std::vector<Recording> programs;
  for (std::string_view name : entry_names(document)) programs.push_back(importer.import(name));
  return programs;
}

std::vector<std::variant<Recording, Error>> import_each(const mlir::Document& document, const ReadOptions& options) {
  // Each failure costs a new importer, which takes time in proportion to the whole document.
  constexpr int kMostFailures = 200;
  std::optional<EntryImporter> importer(std::in_place, document, options);
  std::vector<std::variant<Recording, Error>> programs;
  int failures = 0;
  for (std::string_view name : entry_names(document)) {
    if (failures == kMostFailures) {
      programs.emplace_back(invalid({}, "{} functions have failed, so the rest are not read", failures));
      break;
    }
    try {
      programs.emplace_back(importer->import(name));
    } catch (const Error& error) {
      programs.emplace_back(error);
      ++failures;
      importer.emplace(document, options);
    }
  }
  return programs;
}

}  // namespace rabbet::formats::stablehlo
