#include "formats/hlo/import.h"

#include <algorithm>
#include <unordered_map>

#include "formats/bounded/sizes.h"
#include "formats/donation.h"
#include "formats/hlo/rules.h"
#include "formats/hlo/spelling.h"

namespace rabbet::formats::hlo {
namespace {

struct Meaning {
  Rule rule = import_plain;
  Op op = Op::Parameter;
};

std::unordered_map<std::string_view, Meaning> list_meanings() {
  std::unordered_map<std::string_view, Meaning> meanings;
  for (const OpInfo& row : all_ops()) {
    // Fma prints as a custom call, but newer releases of XLA also have it as an opcode.
    if (!has(row.op, kInternal | kAnnotation) && (row.op == Op::Fma || !is_printed_as_call(row.op)))
      meanings.try_emplace(row.hlo, Meaning{.op = row.op});
  }
  for (const auto rules : {array_rules(), control_rules(), custom_call_rules(), device_rules(), elementwise_rules(),
                           linear_algebra_rules(), reduction_rules()}) {
    for (const auto& [opcode, rule] : rules) meanings[opcode].rule = rule;
  }
  return meanings;
}

Item import_instruction(Site site) {
  static const std::unordered_map<std::string_view, Meaning> kMeanings = list_meanings();
  const auto found = kMeanings.find(site.source.opcode);
  if (found == kMeanings.end()) throw invalid(site.source.location, "no op is named '{}'", site.source.opcode);
  site.op = found->second.op;
  site.builder.set_location(site.source.location);
  Item result = found->second.rule(site);
  if (site.source.shape && !result.has_shape(site.shape())) {
    throw site.invalid("the result must be {}, but is declared as {}", result, site.shape());
  }
  return constrained(site, std::move(result));
}

// The indices of the parameter instructions, ordered by parameter number.
Dims find_parameters(const Computation& computation) {
  const std::vector<Instruction>& instructions = computation.instructions;
  Dims written;
  for (int64_t i = 0; i < std::ssize(instructions); ++i) {
    if (instructions[i].opcode == "parameter") written.push_back(i);
  }
  Dims ordered(written.size(), -1);
  for (const int64_t i : written) {
    const int64_t number = instructions[i].parameter_number;
    if (number < 0 || number >= std::ssize(ordered) || ordered[number] >= 0) {
      throw invalid(instructions[i].location, "the {} parameters of '{}' must be numbered from 0, each once; got {}",
                    ordered.size(), computation.name, number);
    }
    ordered[number] = i;
  }
  return ordered;
}

bool is_unbounded(const Shape& shape) { return shape.is_unbounded || std::ranges::any_of(shape.members, is_unbounded); }

// This is checked on import, not while parsing, so that a computation which nothing calls cannot make the module fail.
void refuse_unbounded_sizes(const Computation& computation) {
  for (const Instruction& instruction : computation.instructions) {
    if (instruction.shape && is_unbounded(*instruction.shape)) {
      throw unimplemented(instruction.location, "{}: no support for dynamic sizes without bounds", instruction.opcode);
    }
  }
}

Item add_parameters(const Site& site, const Shape& shape) {
  if (!shape.is_tuple) return site.builder.parameter(shape.array);
  std::vector<Item> members;
  for (const Shape& member : shape.members) members.push_back(add_parameters(site, member));
  return site.tuple(std::move(members));
}

Callee import_computation(const Computation& computation, std::span<const Callee> callees, const Devices& devices) {
  refuse_unbounded_sizes(computation);
  Builder builder(computation.name);
  Callee callee;
  std::vector<Item> items(computation.instructions.size());
  for (const int64_t i : find_parameters(computation)) {
    const Site site = {computation.instructions[i], computation, callees, builder, devices};
    builder.set_location(site.source.location);
    items[i] = add_parameters(site, site.shape());
    callee.parameter_trees.push_back(tree_of(site.shape()));
  }
  std::vector<Item> operands;
  for (size_t i = 0; i < items.size(); ++i) {
    const Instruction& instruction = computation.instructions[i];
    if (instruction.opcode == "parameter") continue;
    operands.clear();
    for (const int64_t operand : instruction.operands) operands.push_back(items[operand]);
    items[i] = import_instruction({instruction, computation, callees, builder, devices, operands});
  }
  const Item& root = items[computation.root];
  callee.result_tree = root.tree();
  callee.graph = builder.finish(root.leaves());
  return callee;
}

int64_t implied_partitions(const Syntax& syntax, int64_t fallback) {
  PartitionCount count;
  for (const Computation& computation : syntax.computations) {
    for (const Instruction& instruction : computation.instructions) {
      const auto* shardings = find_attribute<std::vector<WrittenSharding>>(instruction.attributes, "sharding");
      for (size_t i = 0; shardings != nullptr && i < shardings->size(); ++i) count.note((*shardings)[i]);
    }
  }
  return count.implied(fallback);
}

Devices devices_of(const Syntax& syntax, const ReadOptions& options) {
  const auto number = [&](std::string_view name, int64_t fallback) {
    const auto* found = find_attribute<int64_t>(syntax.attributes, name);
    return found != nullptr ? *found : fallback;
  };
  const auto* frontend = find_attribute<Dictionary>(syntax.attributes, "frontend_attributes");
  const std::string* meshes = frontend != nullptr ? look_up(*frontend, "xla.sdy.meshes") : nullptr;
  const auto* partitions = find_attribute<int64_t>(syntax.attributes, "num_partitions");
  return {.grid = checked_grid(number("replica_count", 1),
                               partitions != nullptr ? *partitions : implied_partitions(syntax, options.partitions)),
          .is_partitioned = number("is_scheduled", 0) != 0,
          .meshes = meshes != nullptr ? std::string_view(*meshes) : "{}"};
}

Callee import_entry(const Syntax& syntax, const Devices& devices) {
  std::vector<bool> is_reached(syntax.entry + 1);
  is_reached.back() = true;
  for (int64_t i = syntax.entry; i >= 0; --i) {
    if (!is_reached[i]) continue;
    for (const int64_t callee : syntax.computations[i].callees) is_reached[callee] = true;
  }
  std::vector<Callee> callees(is_reached.size());
  for (size_t i = 0; i < callees.size(); ++i) {
    if (is_reached[i]) callees[i] = import_computation(syntax.computations[i], callees, devices);
  }
  return std::move(callees.back());
}

void read_donations(const Syntax& syntax, Module& module) {
  const LeafNumbers parameters({false, module.parameter_trees}), results(module.result_tree);
  const auto donate = [&](const Dims& path) {
    const int64_t parameter = parameters.at(path, syntax.location);
    module.parameters[parameter].donated = true;
    return parameter;
  };
  if (const auto* aliases = find_attribute<std::vector<AliasPaths>>(syntax.attributes, "input_output_alias")) {
    for (const auto& [result, parameter] : *aliases) {
      module.aliases.push_back({results.at(result, syntax.location), donate(parameter)});
    }
  }
  if (const auto* donors = find_attribute<std::vector<Dims>>(syntax.attributes, "buffer_donor")) {
    for (const Dims& path : *donors) donate(path);
  }
  pair_donors(module);
}

void describe_ports(const Computation& entry, const Devices& devices, Module& module) {
  auto port = module.parameters.begin();
  for (const int64_t i : find_parameters(entry)) {
    const Instruction& parameter = entry.instructions[i];
    const bool has_op_name = parameter.location && !parameter.location->name.empty();
    std::vector<Type> types;
    for (const Shape* array : arrays_of({&*parameter.shape, 1})) types.push_back(array->array);
    for (Sharding& sharding : shardings_of(parameter, types, devices)) {
      *port++ = {.name = has_op_name ? parameter.location->name : std::string(parameter.name),
                 .sharding = std::move(sharding)};
    }
  }
  port = module.results.begin();
  for (Sharding& sharding : shardings_of(entry.instructions[entry.root], module.entry->result_types(), devices)) {
    port++->sharding = std::move(sharding);
  }
}

std::vector<BoundedAxis> bounded_parameters(const Computation& entry) {
  std::vector<BoundedAxis> bounded;
  int64_t next = 0;
  for (const int64_t i : find_parameters(entry)) {
    for (const Shape* array : arrays_of({&*entry.instructions[i].shape, 1})) {
      for (const int64_t axis : array->bounded_axes) bounded.push_back({next, axis});
      ++next;
    }
  }
  return bounded;
}

}  // namespace

Recording import_module(const Syntax& syntax, const ReadOptions& options) {
  const Devices devices = devices_of(syntax, options);
  Callee entry = import_entry(syntax, devices);
  Module module = module_of(std::move(entry.graph), syntax.name);
  module.parameter_trees = std::move(entry.parameter_trees);
  module.result_tree = std::move(entry.result_tree);
  module.grid = devices.grid;
  describe_ports(syntax.computations[syntax.entry], devices, module);
  read_donations(syntax, module);
  verify(module);
  return bounded::remove_dynamic_sizes(std::move(module), bounded_parameters(syntax.computations[syntax.entry]),
                                       options);
}

}  // namespace rabbet::formats::hlo
