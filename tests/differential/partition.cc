#include "differential/program.h"
#include "formats/hlo_text.h"
#include "formats/sharding.h"
#include "ir/reducer.h"
#include "passes/rewriting.h"
#include "replay/spread.h"
#include "testing/random.h"

namespace rabbet::differential {
namespace {

// Mostly cuts that are even and follow the mesh, as the others take a way round the partitioner.
Sharding random_sharding(testing::Random& random, const Dims& sizes, const Type& type) {
  const formats::Mesh mesh = {.sizes = sizes, .ids = random.chance(0.05) ? random.permutation(product(sizes)) : Dims()};
  Sharding sharding = {.tiles = Dims(type.rank(), 1), .mesh = sizes};
  std::vector<std::vector<formats::Mesh::Part>> by_axis(type.rank() + 1);
  for (const int64_t mesh_axis : random.permutation(std::ssize(sizes))) {
    const int64_t size = sizes[mesh_axis];
    for (const int64_t axis : random.chance(0.9) ? random.permutation(type.rank()) : Dims()) {
      if (type.dims[axis] % (sharding.tiles[axis] * size) != 0 && !random.chance(0.03)) continue;
      sharding.tiles[axis] *= size;
      by_axis[axis].push_back(mesh.whole_axis(mesh_axis, {}));
      break;
    }
  }
  std::vector<formats::Mesh::Part> parts;
  for (const auto& some : by_axis) parts.insert(parts.end(), some.begin(), some.end());
  sharding.devices = mesh.devices_by(parts, {});
  for (int64_t axis = 0; axis < type.rank(); ++axis) {
    if (random.chance(0.5)) sharding.closed.push_back(axis);
  }
  return sharding;
}

// The generator counts on the order of these, which a cut through their terms would change.
bool is_ordered_sum(const Node& node) {
  if (node.types.empty() || !is(node.type().element, kFloat | kComplex)) return false;
  const bool is_short = node.op == Op::Reduce && node.operand(0).type().size() <= 32 * node.type().size();
  return (is_short || node.op == Op::Scatter) && combiner_of(*node.regions[0]) != Op::Maximum &&
         combiner_of(*node.regions[0]) != Op::Minimum;
}

Value constrained(Builder& builder, Value x, const Sharding& sharding) {
  return builder.add({.op = Op::Constrain, .operands = {x}, .attributes = sharding}).result();
}

// Only loops, branches and calls have regions that are partitioned.
GraphPtr with_constraints(const Graph& graph, FunctionRef<std::optional<Sharding>(const Type&)> choose) {
  Builder builder(graph.name);
  Values table(graph.value_count);
  for (const auto& node : graph.nodes) {
    std::vector<GraphPtr> regions = node->regions;
    for (GraphPtr& region : regions) {
      if (passes::is_control_flow(*node) || node->op == Op::Call) region = with_constraints(*region, choose);
    }
    Values operands = passes::looked_up(table, node->operands);
    for (Value& x : operands) {
      if (is_ordered_sum(*node)) x = constrained(builder, x, replicated(x.type().rank()));
    }
    for (const Value x : builder.copy(*node, operands, regions).results()) {
      const std::optional<Sharding> sharding = x.type().rank() > 0 ? choose(x.type()) : std::nullopt;
      table[node->first_value + x.index] = sharding ? constrained(builder, x, *sharding) : x;
    }
  }
  return builder.finish(passes::looked_up(table, graph.results));
}

Module with_shardings(Module module) {
  testing::Random random(module.entry->value_count);
  const Dims mesh = random.one_of<Dims>({{2}, {2, 2}, {2, 2}, {3}, {2, 3}, {4}, {2, 2, 2}});
  const auto sometimes = [&](double probability, const Type& type) {
    return random.chance(probability) ? std::optional(random_sharding(random, mesh, type)) : std::nullopt;
  };
  module.grid = {random.chance(0.1) ? 2 : 1, product(mesh)};
  for (size_t i = 0; i < module.parameters.size(); ++i) {
    module.parameters[i].sharding = sometimes(0.8, module.entry->parameters[i].type()).value_or(Sharding());
  }
  for (size_t i = 0; i < module.results.size(); ++i) {
    module.results[i].sharding = sometimes(0.4, module.entry->results[i].type()).value_or(Sharding());
  }
  module.entry = with_constraints(*module.entry, [&](const Type& type) { return sometimes(0.25, type); });
  return random.chance(0.2) ? formats::read_hlo_text(formats::print_hlo_text(module)) : module;
}

}  // namespace

std::string check_partitioned(const Program& program) {
  register_custom_calls();
  const std::vector<Literal> expected = eval::evaluate(*program.module.entry, program.arguments, interpreter_hooks());
  const Module module = with_shardings(program.module);
  try {
    const client::Client client({.backends = client::backends_named("interpreter")},
                                {static_cast<int>(module.grid.size())});
    const client::ExecutablePtr executable = client.compile(module);
    verify(executable->module());
    replay::Spread spread(module, *executable);
    spread.place({program.arguments});
    spread.run();
    const std::vector<Literal> actual = spread.results(spread.copies() - 1);
    for (size_t i = 0; i < expected.size(); ++i) {
      const std::string found =
          testing::difference(expected[i], actual[i], tolerance_of(program.module.entry->results[i]));
      if (!found.empty()) return text("result {}: {}\n{}", i, found, formats::print_hlo_text(module));
    }
  } catch (const Error& error) {
    return text("{}\n{}", error.what(), formats::print_hlo_text(module));
  }
  return {};
}

}  // namespace rabbet::differential
