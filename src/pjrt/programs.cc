#include "pjrt/programs.h"

#include "base/trace.h"
#include "formats/hlo/message.h"
#include "formats/hlo_proto.h"
#include "formats/sharding.h"
#include "formats/stablehlo_bytecode.h"
#include "formats/stablehlo_text.h"
#include "ir/builder.h"
#include "ir/reducer.h"

namespace rabbet::pjrt {
namespace {

using formats::hlo::Message;
using formats::hlo::MessageWriter;

constexpr int kModule = 1, kConfig = 2;  // The fields of HloModuleProtoWithConfig.
namespace of_module {
constexpr int kProgramShape = 4, kResultSharding = 12, kParameterShardings = 14;
}
namespace of_config {
constexpr int kEntryLayout = 1, kReplicas = 4, kPartitions = 5;
}
namespace of_sharding {
constexpr int kKind = 1, kMembers = 5;
}
constexpr int64_t kTupleSharding = 2;

Module read_mlir(std::string_view code) {
  if (code.starts_with("ML\xEFR")) return formats::read_stablehlo_bytecode(code);
  // A caller in C may have included the terminating NUL in the size.
  if (code.ends_with('\0')) code.remove_suffix(1);
  std::vector<Module> modules = formats::read_stablehlo_text({code}, "<program>");
  if (modules.size() != 1) throw invalid({}, "the module has no function called main");
  return std::move(modules.front());
}

bool starts_from_identity(const Node& scan) {
  const std::optional<Op> op = combiner_of(*scan.regions[0]);
  const Literal* start = splat_of(scan.operand(1));
  if (!op || start == nullptr) return false;
  return *start == identity_of(*op, scan.type().element) || (op == Op::Add && *start == Literal(start->type()));
}

// The XLA in a caller may be too old to parse HLO's `scan`, as PyTorch's is. So a running sum or the like goes back to
// being the reduce-window that such a caller wrote.
GraphPtr with_scans_as_windows(const GraphPtr& graph) {
  return rewrite(
      graph,
      [](Builder& builder, const Node& node, const Values& operands, const auto& regions) -> std::optional<Values> {
        if (node.op != Op::Scan || node.type().size() == 0 || !starts_from_identity(node)) return std::nullopt;
        const auto [axis, reverse] = node.attrs<ScanAttrs>();
        Window window(node.type().rank());
        window[axis].size = node.type().dims[axis];
        (reverse ? window[axis].pad_high : window[axis].pad_low) = window[axis].size - 1;
        return builder.add({.op = Op::ReduceWindow, .operands = operands, .attributes = window, .regions = regions})
            .results();
      });
}

// The OpSharding of the leaves of `tree`, which it takes from the front of `ports`.
std::string take_sharding(const TupleTree& tree, std::span<const Port>& ports) {
  const std::span<const Port> leaves = ports.first(count_leaves(tree));
  ports = ports.subspan(leaves.size());
  if (tree.is_leaf) return formats::encode_sharding(leaves.front().sharding);
  MessageWriter tuple;
  tuple.integer(of_sharding::kKind, kTupleSharding);
  for (const Port& leaf : leaves) tuple.bytes(of_sharding::kMembers, formats::encode_sharding(leaf.sharding));
  return tuple.finish();
}

// The fields of an HloModuleProto that give the shardings of a partitioned program's parameters and results. Without
// them, a caller would mistake each shard for the whole array.
std::string sharding_fields(const Module& module) {
  if (module.grid.partitions == 1) return {};
  MessageWriter fields;
  std::span<const Port> parameters = module.parameters, results = module.results;
  for (const TupleTree& tree : module.parameter_trees)
    fields.bytes(of_module::kParameterShardings, take_sharding(tree, parameters));
  return fields.bytes(of_module::kResultSharding, take_sharding(module.result_tree, results)).finish();
}

}  // namespace

Module read_program(const Program& program) {
  const Span span("compile", "read");
  const std::string_view format = view(program.format), code(program.code, program.size);
  if (format == "mlir") return read_mlir(code);
  if (format == "hlo") return formats::read_hlo_proto(code).module;
  if (format == "hlo_with_config") return formats::read_hlo_proto(Message(code, code.data()).bytes(kModule)).module;
  throw unimplemented({}, R"(Rabbet takes programs in the formats mlir, hlo and hlo_with_config, not "{}")", format);
}

std::string hlo_with_config(Module module) {
  module.entry = with_scans_as_windows(module.entry);
  const std::string proto = formats::write_hlo_proto(module) + sharding_fields(module);
  MessageWriter config;
  config.bytes(of_config::kEntryLayout, Message(proto, proto.data()).bytes(of_module::kProgramShape));
  config.integer(of_config::kReplicas, module.grid.replicas).integer(of_config::kPartitions, module.grid.partitions);
  return MessageWriter().bytes(kModule, proto).message(kConfig, config).finish();
}

}  // namespace rabbet::pjrt
