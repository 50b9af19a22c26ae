// Control flow, calls, tuples and tokens.

#include "formats/stablehlo/rules.h"

namespace rabbet::formats::stablehlo {
namespace {

Values joined(Values first, const Values& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Values import_while(Site& site) {
  Importer& importer = site.importer;
  const Captures captures = importer.find_captures(site.source);
  const std::vector<Type> state = types_of(site.operands);
  Values results = site.add({.op = Op::While,
                             .operands = joined(site.operands, captures.carried),
                             .regions = {importer.import_region(site.region(0), state, captures, site.location()),
                                         importer.import_region(site.region(1), state, captures, site.location(),
                                                                Importer::Carry::Through)}});
  results.resize(state.size());
  return results;
}

Values add_case(const Site& site, const Dims& branches) {
  const Captures captures = site.importer.find_captures(site.source);
  Node node{.op = Op::Case, .operands = joined({site.operand(0)}, captures.carried)};
  for (int64_t branch : branches) {
    node.regions.push_back(site.importer.import_region(site.region(branch), {}, captures, site.location()));
  }
  return site.add(std::move(node));
}

Values import_case(Site& site) { return add_case(site, all_axes(std::ssize(site.source.regions))); }

Values import_if(Site& site) { return add_case(site, {1, 0}); }

Values import_call(Site& site) { return add_call(site, site.string("callee")); }

Values import_get_tuple_element(Site& site) {
  if (site.source.operands.size() != 1) throw site.invalid("expected one operand");
  const std::vector<const mlir::DeclaredType*>& members = site.importer.type_of(site.source.operands.front()).members;
  const int64_t index = site.integer("index");
  if (index < 0 || index >= std::ssize(members)) {
    throw site.invalid("index {} is out of range for a tuple of {}", index, members.size());
  }
  auto first = site.operands.begin();
  for (int64_t i = 0; i < index; ++i) first += members[i]->leaf_count;
  return {first, first + members[index]->leaf_count};
}

Values import_barrier(Site& site) { return site.operands.empty() ? Values{} : import_plain(site); }

Values import_after_all(Site& site) { return site.add({.op = Op::AfterAll, .operands = site.operands}); }

// Asynchronous work is done synchronously, so a future is just its values. The region may capture the operands instead
// of taking them as arguments.
Values import_async_start(Site& site) {
  const mlir::Region& body = site.region(0);
  const Values arguments = body.arguments.count == 0 ? Values{} : site.operands;
  return site.importer.inline_region(body, arguments, site.builder, site.location());
}

constexpr NamedRule kRules[] = {
    {"after_all", import_after_all},
    {"async_done", import_identity},
    {"async_start", import_async_start},
    {"case", import_case},
    {"create_token", import_after_all},
    {"func.call", import_call},
    {"get_tuple_element", import_get_tuple_element},
    {"if", import_if},
    {"optimization_barrier", import_barrier},
    {"tuple", import_identity},
    {"while", import_while},
};

}  // namespace

Values add_call(const Site& site, std::string_view function) {
  return site.add(
      {.op = Op::Call,
       .operands = site.operands,
       .regions = {site.importer.import_function(function, types_of(site.operands), site.location(), site.operands)}});
}

std::span<const NamedRule> control_rules() { return kRules; }

}  // namespace rabbet::formats::stablehlo
