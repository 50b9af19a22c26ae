#include "formats/stablehlo/import.h"

#include <algorithm>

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

Port port_of(const AttributeReader& attributes) {
  const std::string_view memory_kind = attributes.string("mhlo.memory_kind", "device");
  return {.memory_kind = std::string(memory_kind == "device" ? "" : memory_kind),
          .donated = attributes.flag("jax.buffer_donor") || attributes.integer("tf.aliasing_output", -1) >= 0};
}

void describe_parameters(const Importer& importer, const AttributeReader& entry, mlir::ValueRange arguments,
                         Module& module) {
  for (uint32_t i = 0; i < arguments.count; ++i) {
    const mlir::DeclaredType& type = importer.type_of(arguments.first + i);
    const AttributeReader attributes = port_attributes(entry, "arg_attrs", i);
    if (const int64_t result = attributes.integer("tf.aliasing_output", -1); result >= 0) {
      module.aliases.push_back({result, std::ssize(module.parameters)});
    }
    module.parameters.insert(module.parameters.end(), type.leaf_count, port_of(attributes));
    module.parameter_trees.push_back(tree_of(type));
  }
}

void describe_results(const Importer& importer, const AttributeReader& entry, const mlir::Operation& terminator,
                      Module& module) {
  std::vector<TupleTree> trees;
  for (mlir::ValueId id : terminator.operands) {
    const mlir::DeclaredType& type = importer.type_of(id);
    const Port port = port_of(port_attributes(entry, "res_attrs", trees.size()));
    module.results.insert(module.results.end(), type.leaf_count, port);
    trees.push_back(tree_of(type));
  }
  module.result_tree = trees.size() == 1 ? trees.front() : TupleTree{.is_leaf = false, .children = trees};
}

// JAX gives a function no location of its own.
const Location& first_location(const mlir::Operation& function) {
  const std::vector<mlir::Operation>& body = function.regions.front().operations;
  const auto found = std::ranges::find_if(body, has_file, &mlir::Operation::location);
  return has_file(function.location) || found == body.end() ? function.location : found->location;
}

}  // namespace

Module import_module(const mlir::Document& document) {
  Importer importer(document);
  const mlir::Operation& function = importer.function_named(kEntry, document.module.location);
  const mlir::Region& body = function.regions.front();
  const AttributeReader entry(function.attributes, kEntry, first_location(function));

  std::vector<Type> parameter_types;
  for (uint32_t i = 0; i < body.arguments.count; ++i) {
    append_static_types(importer.type_of(body.arguments.first + i), entry, parameter_types);
  }
  const AttributeReader header(document.module.attributes, "module", document.module.location);
  Module module{.name = std::string(header.string("sym_name", kEntry)),
                .entry = importer.import_function(kEntry, parameter_types, function.location)};
  // Last, so that an op that needs other devices is the one to be named.
  check_one_device(importer, entry);

  describe_parameters(importer, entry, body.arguments, module);
  describe_results(importer, entry, body.operations.back(), module);
  pair_donors(module);
  return module;
}

}  // namespace rabbet::formats::stablehlo
