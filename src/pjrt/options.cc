#include "pjrt/options.h"

#include <algorithm>
#include <cstring>

#include "formats/hlo/message.h"
#include "formats/sharding.h"
#include "pjrt/abi.h"

namespace rabbet::pjrt {
namespace {

using formats::hlo::Message;
using formats::hlo::MessageWriter;

constexpr int kBuildOptions = 3, kOverrides = 7, kKey = 1, kValue = 2;
namespace of_override {
constexpr int kString = 1, kBool = 2, kInteger = 3;
}
namespace of_build {
constexpr int kOrdinal = 1, kReplicas = 4, kPartitions = 5, kAssignment = 9, kFreeResults = 12, kFreeParameters = 18;
constexpr int kDebugOptions = 3, kSpeedEffort = 20, kMemoryEffort = 21, kSpeedLevel = 24, kMemoryLevel = 25;
}  // namespace of_build
namespace of_debug {
constexpr int kOptimizationLevel = 31;
}
namespace of_assignment {
constexpr int kReplicas = 1, kPartitions = 2, kColumns = 3, kIds = 1;
}

// No flag that Rabbet honours is a float, so those are left empty.
std::string text_of_override(const Message& value) {
  for (const int field : {of_override::kBool, of_override::kInteger}) {
    if (value.has(field)) return std::to_string(value.integer(field));
  }
  return std::string(value.bytes(of_override::kString));
}

Flags flags_in(const Message& options) {
  Flags flags;
  for (const Message& entry : options.messages(kOverrides)) {
    const std::string name(entry.bytes(kKey));
    if (!name.starts_with("xla_") && name != "jax_enable_compilation_cache")
      throw invalid({}, "No such compile option: '{}'", name);
    flags[name] = text_of_override(entry.message(kValue));
  }
  // These have fields of their own. None has an effect, so all that matters is whether it differs from JAX's default.
  constexpr int64_t kLevelO2 = 29;
  const Message build = options.message(kBuildOptions), debug = build.message(of_build::kDebugOptions);
  const int64_t memory_level = build.integer(of_build::kMemoryLevel);
  if (build.real(of_build::kSpeedEffort) != 0) flags.emplace("exec_time_optimization_effort", "");
  if (build.real(of_build::kMemoryEffort) != 0) flags.emplace("memory_fitting_effort", "");
  if (build.integer(of_build::kSpeedLevel) != 0) flags.emplace("optimization_level", "");
  if (memory_level != 0 && memory_level != kLevelO2) flags.emplace("memory_fitting_level", "");
  if (debug.has(of_debug::kOptimizationLevel) && debug.integer(of_debug::kOptimizationLevel) == 0)
    flags.emplace("xla_backend_optimization_level", "");
  return flags;
}

// The proto has a list per partition, and an Assignment has one per replica, so this transposes.
client::Assignment decode_assignment(const Message& in) {
  client::Assignment rows;
  for (const Message& column : in.messages(of_assignment::kColumns)) {
    const Dims ids = column.integers(of_assignment::kIds);
    if (rows.size() < ids.size()) rows.resize(ids.size());
    for (size_t replica = 0; replica < ids.size(); ++replica) rows[replica].push_back(ids[replica]);
  }
  return rows;
}

void pin(const Values& values, const Dims& is_free, std::vector<Port>& ports) {
  for (size_t i = 0; i < ports.size(); ++i) {
    if (is_free.empty() || is_free[std::min(i, is_free.size() - 1)] == 0)
      ports[i].sharding.closed = all_axes(values[i].type().rank());
  }
}

void answer_inspection(std::string_view config, const Sharding& sharding) {
  Inspector inspector;
  if (config.size() != sizeof(inspector)) throw invalid({}, "InspectSharding: its configuration is not one of JAX's");
  std::memcpy(&inspector, config.data(), sizeof(inspector));
  const std::string proto = formats::encode_sharding(sharding);
  Inspector::Call call = {proto};
  inspector.call(inspector.closure, &call);
  if (call.failure == nullptr) return;
  const std::string message = call.failure;
  call.release_failure(&call);
  throw Error(ErrorCode::Internal, "inspecting a sharding failed: " + message);
}

}  // namespace

CompileOptions::CompileOptions(std::string_view bytes) {
  const Message options(bytes, bytes.data()), build = options.message(kBuildOptions);
  flags_ = flags_in(options);
  if (build.has(of_build::kReplicas)) replicas_ = build.integer(of_build::kReplicas);
  if (build.has(of_build::kPartitions)) partitions_ = build.integer(of_build::kPartitions);
  ordinal_ = static_cast<int>(std::clamp<int64_t>(build.integer(of_build::kOrdinal), 0, INT32_MAX));
  assignment_ = decode_assignment(build.message(of_build::kAssignment));
  free_parameters_ = build.integers(of_build::kFreeParameters);
  free_results_ = build.integers(of_build::kFreeResults);
}

Settings CompileOptions::over(const Settings& defaults) const {
  Settings settings = program_settings(defaults, flags_);
  settings.options.replicas = replicas_;
  settings.options.partitions = partitions_;
  settings.options.device_ordinal = ordinal_;
  settings.options.assignment = assignment_;
  settings.options.on_inspection = answer_inspection;
  return settings;
}

void CompileOptions::pin_shardings(Module& module) const {
  if (partitions_.value_or(module.grid.partitions) == 1) return;
  pin(module.entry->parameters, free_parameters_, module.parameters);
  pin(module.entry->results, free_results_, module.results);
}

std::string encode_assignment(const client::Placement& placement) {
  const auto [replicas, partitions] = placement.grid;
  MessageWriter out;
  out.integer(of_assignment::kReplicas, replicas).integer(of_assignment::kPartitions, partitions);
  const Dims by_partition = pick(placement.participants.ids, transposed_iota({replicas, partitions}, {1, 0}));
  for (const Dims& column : formats::in_groups(by_partition, replicas, {})) {
    out.message(of_assignment::kColumns, MessageWriter().integers(of_assignment::kIds, column));
  }
  return out.finish();
}

}  // namespace rabbet::pjrt
