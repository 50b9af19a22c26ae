// Sends and receives, and `interpreter.run_parallel`, with which StableHLO's test suite runs a function on each of
// several devices.

#include "formats/stablehlo/rules.h"
#include "ir/collectives.h"

namespace rabbet::formats::stablehlo {
namespace {

// In a parallel run, the first device plays the host's part. It sends infeeds on a channel that no program can name.
constexpr int64_t kInfeedChannel = -1;

void require_devices_only(const Site& site, bool involves_host) {
  if (!involves_host || site.importer.is_in_parallel_run) return;
  throw site.unimplemented("no support for transfers with the host while a program runs; use a host callback");
}

Value token_of(const Site& site) {
  if (site.operands.empty() || site.operands.back().element() != ElementType::Token) {
    throw site.invalid("the last operand must be a token");
  }
  return site.operands.back();
}

Values receive_all(const Site& site, const CollectiveAttrs& attrs) {
  Values results;
  for (const Type& type : site.result_types()) {
    results.push_back(type.element == ElementType::Token
                          ? token_of(site)
                          : site.add({.op = Op::Receive, .types = {type}, .attributes = attrs}).front());
  }
  return results;
}

Values import_send(Site& site) {
  require_devices_only(site, site.flag("is_host_transfer"));
  const Value token = token_of(site);
  for (const Value x : std::span(site.operands).first(site.operands.size() - 1)) {
    site.add({.op = Op::Send, .operands = {x}, .attributes = transfer_attrs_of(site)});
  }
  return {token};
}

Values import_receive(Site& site) {
  require_devices_only(site, site.flag("is_host_transfer"));
  return receive_all(site, transfer_attrs_of(site));
}

Values import_infeed(Site& site) {
  require_devices_only(site, true);
  return receive_all(site, {.channel = kInfeedChannel});
}

Values import_outfeed(Site& site) {
  require_devices_only(site, true);
  return {token_of(site)};
}

// Imports the functions of a parallel run, in order of device rank. Each takes its arguments from the next operands.
std::vector<GraphPtr> import_programs(const Site& site, Grid& grid) {
  Importer& importer = site.importer;
  const std::span<const mlir::NamedAttribute> replicas = site.array("programs");
  grid = checked_grid(std::ssize(replicas), replicas.empty() ? 0 : std::ssize(replicas.front().value->members));
  std::vector<GraphPtr> programs;
  std::span<const Value> operands = site.operands;
  for (const mlir::NamedAttribute& replica : replicas) {
    if (std::ssize(replica.value->members) != grid.partitions) throw site.invalid("the replicas differ in size");
    for (const mlir::NamedAttribute& program : replica.value->members) {
      const std::string_view name = program.value->string;
      const uint32_t count = importer.function_named(name, site.location()).regions.front().arguments.count;
      if (count > operands.size()) throw site.invalid("there are too few operands for {}", name);
      programs.push_back(
          importer.import_function(name, types_of({operands.begin(), operands.begin() + count}), site.location()));
      operands = operands.subspan(count);
    }
  }
  return programs;
}

// The branch for device `rank`. It takes the operands and returns the results of all `programs`, but runs only its own,
// and returns placeholders for the rest.
GraphPtr branch_for(const Site& site, const std::vector<GraphPtr>& programs, size_t rank) {
  Builder builder;
  builder.set_location(site.location());
  Values results;
  for (size_t i = 0; i < programs.size(); ++i) {
    Values arguments;
    for (const Type& type : programs[i]->parameter_types()) arguments.push_back(builder.parameter(type));
    if (i != rank) {
      for (const Type& type : programs[i]->result_types()) results.push_back(blank(builder, type));
      continue;
    }
    for (const mlir::NamedAttribute& queue :
         rank == 0 ? site.array("infeed") : std::span<const mlir::NamedAttribute>()) {
      for (const Value x :
           builder.splice(*site.importer.import_function(queue.value->string, {}, site.location()), {})) {
        builder.add({.op = Op::Send, .operands = {x}, .attributes = CollectiveAttrs{.channel = kInfeedChannel}});
      }
    }
    std::ranges::copy(builder.splice(*programs[i], arguments), std::back_inserter(results));
  }
  return builder.finish(std::move(results));
}

// Lowers a parallel run to one SPMD module. Each device branches to its own function, and then all-gathers share the
// results.
Values import_parallel_run(Site& site) {
  Importer& importer = site.importer;
  Builder& builder = site.builder;
  Grid grid;
  importer.is_in_parallel_run = true;
  const std::vector<GraphPtr> programs = import_programs(site, grid);
  importer.is_in_parallel_run = false;
  if (importer.grid.size() > 1 && importer.grid != grid) throw site.invalid("the module has another number of devices");
  importer.grid = grid;

  const auto id = [&](Op op) { return builder.convert(builder.add({.op = op}).result(), ElementType::S32); };
  const Value row = builder.binary(Op::Multiply, id(Op::ReplicaId),
                                   builder.splat({ElementType::S32, {}}, static_cast<double>(grid.partitions)));
  Node choice = {.op = Op::Case, .operands = site.operands};
  choice.operands.insert(choice.operands.begin(), builder.binary(Op::Add, row, id(Op::PartitionId)));
  for (size_t rank = 0; rank < programs.size(); ++rank) choice.regions.push_back(branch_for(site, programs, rank));
  Values results = site.add(std::move(choice));

  auto result = results.begin();
  for (int64_t rank = 0; rank < grid.size(); ++rank) {
    for (const Type& type : programs[rank]->result_types()) {
      Value& x = *result++;
      if (type.element == ElementType::Token) continue;
      const Value all = site.add({.op = Op::AllGather,
                                  .operands = {builder.reshape(x, {1, type.size()})},
                                  .types = {{type.element, {grid.size(), type.size()}}},
                                  .attributes = CollectiveAttrs()})
                            .front();
      x = builder.reshape(builder.slice_axis(all, 0, rank, rank + 1), type.dims);
    }
  }
  return results;
}

constexpr NamedRule kRules[] = {
    {"infeed", import_infeed},   {"interpreter.run_parallel", import_parallel_run},
    {"outfeed", import_outfeed}, {"recv", import_receive},
    {"send", import_send},
};

}  // namespace

std::span<const NamedRule> transfer_rules() { return kRules; }

}  // namespace rabbet::formats::stablehlo
