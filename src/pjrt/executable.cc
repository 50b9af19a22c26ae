#include "pjrt/executable.h"

#include "base/stack.h"
#include "client/saved.h"
#include "formats/sharding.h"
#include "ir/cost.h"
#include "pjrt/options.h"
#include "pjrt/precision.h"
#include "pjrt/programs.h"

namespace rabbet::pjrt {
namespace {

// The autotuner takes its buffers from the allocator that the arrays use.
Settings settings_of(const Client& client, const CompileOptions& given) {
  Settings settings = given.over(client.settings);
  settings.options.compile.allocator = &client.local_devices.front()->device->allocator();
  return settings;
}

void compile(Compile& call) {
  const Client& client = *call.client;
  const CompileOptions given(view(call.options));
  const Settings settings = settings_of(client, given);
  Module module = read_program(*call.program);
  given.pin_shardings(module);
  if (settings.keeps_subnormals) module.entry = keeping_subnormals(module.entry);
  call.executable = new Executable(client.client.compile(module, settings.options), client, settings);
}

void deserialize(Deserialize& call) {
  const Client& client = *call.client;
  const Settings settings = settings_of(client, CompileOptions(view(call.options)));
  call.executable = new Executable(client.client.deserialize(view(call.bytes), settings.options), client, settings);
}

void serialize(Query<Executable, Lent<char>>& call) {
  const client::Executable& executable = *call.self->compiled;
  auto* bytes = new std::string(client::serialize(executable.compiled(), executable.placement().participants.ids));
  call.answer = {*bytes, bytes, [](void* owner) { delete static_cast<std::string*>(owner); }};
}

CountedList<NamedValue> costs_of(Executable& executable) {
  std::call_once(executable.has_costs, [&] {
    const auto named = [](std::string_view name, double value) {
      return NamedValue{.name = name, .kind = NamedValue::Kind::Float, .real = static_cast<float>(value)};
    };
    const Cost cost = cost_of(*executable.compiled->module().entry);
    executable.costs = {named("flops", cost.flops), named("transcendentals", cost.transcendentals),
                        named("bytes accessed", cost.bytes_accessed)};
  });
  return {executable.costs.size(), executable.costs.data()};
}

CompiledMemoryStatistics memory_statistics(const client::MemoryUse& use) {
  const int64_t workspace = use.footprint.workspace_bytes;
  const int64_t code = use.footprint.code_bytes + use.footprint.constant_bytes;
  const int64_t lasting = use.arguments + use.results - use.aliased + use.footprint.constant_bytes;
  return {.device = {code, use.arguments, use.results, use.aliased, workspace},
          .peak = lasting + workspace,
          .total = lasting + workspace + use.footprint.code_bytes,
          .total_allocated = lasting + workspace,
          .indefinite_allocations = lasting,
          .peak_unpadded_heap = workspace};
}

// PJRT calls this twice: first with a null buffer, to get the size.
void write_program(Executable& executable, Program& program) {
  std::call_once(executable.has_proto, [&] { executable.proto = hlo_with_config(executable.compiled->module()); });
  const std::string& proto = executable.proto;
  program.format = std::string_view("hlo_with_config");
  if (program.code != nullptr) {
    if (program.size < proto.size()) throw invalid({}, "the program does not fit in {} bytes", program.size);
    proto.copy(program.code, proto.size());
  }
  program.size = proto.size();
}

void add_description_functions(Api& api) {
  api[Slot::ExecutableName] =
      serve([](Query<Executable, Text>& call) { call.answer = call.self->compiled->module().name; });
  api[Slot::ExecutableNumReplicas] =
      serve([](Query<Executable, size_t>& call) { call.answer = call.self->compiled->module().grid.replicas; });
  api[Slot::ExecutableNumPartitions] =
      serve([](Query<Executable, size_t>& call) { call.answer = call.self->compiled->module().grid.partitions; });
  api[Slot::ExecutableNumOutputs] =
      serve([](Query<Executable, size_t>& call) { call.answer = call.self->results.kind_ids.size(); });
  api[Slot::ExecutableOutputElementTypes] =
      serve([](Query<Executable, List<int32_t>>& call) { call.answer = call.self->results.elements; });
  api[Slot::ExecutableOutputDimensions] = serve([](Query<Executable, ResultDimensions>& call) {
    const Ports& results = call.self->results;
    call.answer = {results.ranks.size(), results.dims.data(), results.ranks.data()};
  });
  api[Slot::ExecutableParameterMemoryKinds] =
      serve([](Query<Executable, Strings>& call) { call.answer = call.self->parameters.memory_kinds.lend(); });
  api[Slot::ExecutableOutputMemoryKinds] =
      serve([](Query<Executable, Strings>& call) { call.answer = call.self->results.memory_kinds.lend(); });
  api[Slot::ExecutableSizeOfGeneratedCode] = serve(
      [](Query<Executable, int64_t>& call) { call.answer = call.self->compiled->memory_use().footprint.code_bytes; });
  api[Slot::ExecutableGetCostAnalysis] =
      serve([](Query<Executable, CountedList<NamedValue>>& call) { call.answer = costs_of(*call.self); });
  api[Slot::ExecutableGetCompiledMemoryStats] = serve([](Query<Executable, CompiledMemoryStatistics>& call) {
    call.answer = memory_statistics(call.self->compiled->memory_use());
    clear_later_fields(call);
  });
  api[Slot::ExecutableOptimizedProgram] = serve(
      [](Query<Executable, Program*>& call) { with_compiler_stack([&] { write_program(*call.self, *call.answer); }); });
}

void add_placement_functions(Api& api) {
  api[Slot::LoadedExecutableAddressableDevices] =
      serve([](Query<Executable, List<Device*>>& call) { call.answer = call.self->devices; });
  api[Slot::LoadedExecutableAddressableDeviceLogicalIds] =
      serve([](Query<Executable, List<LogicalId>>& call) { call.answer = call.self->logical_ids; });
  api[Slot::LoadedExecutableGetDeviceAssignment] =
      serve([](Query<Executable, Lent<char>>& call) { call.answer = {call.self->assignment}; });
}

}  // namespace

Ports::Ports(const Values& values, const std::vector<Port>& ports, const Device& device, const Grid& grid) {
  for (size_t i = 0; i < values.size(); ++i) {
    const Type& type = values[i].type();
    elements.push_back(number_of(type.element));
    dims.insert(dims.end(), type.dims.begin(), type.dims.end());
    ranks.push_back(type.dims.size());
    const Memory& memory = device.memory_of_kind(ports[i].memory_kind);
    kind_ids.push_back(memory.kind_id);
    memory_kinds.add(memory.kind);
    layouts.push_back(&row_major(type.rank()));
    if (grid.partitions > 1) shardings.add(sharding_protos.emplace_back(formats::encode_sharding(ports[i].sharding)));
  }
}

Executable::Executable(std::shared_ptr<const client::Executable> program, const Client& client,
                       const Settings& settings)
    : client(client),
      compiled(std::move(program)),
      variants(compiled, client.client.devices()),
      parameters(compiled->module().entry->parameters, compiled->module().parameters, *client.devices.front(),
                 compiled->module().grid),
      results(compiled->module().entry->results, compiled->module().results, *client.devices.front(),
              compiled->module().grid),
      assignment(encode_assignment(compiled->placement())),
      // As on XLA, a run that spans processes is never synchronous: the others may first need something from the
      // caller.
      is_synchronous(!settings.is_asynchronous && compiled->placement().participants.network == nullptr),
      threads(settings.threads) {
  const client::Placement& placement = compiled->placement();
  for (const client::Placement::LocalDevice& local : placement.local_devices) {
    devices.push_back(&client.device_with_id(placement.participants.ids[local.rank]));
    const auto [replica, partition] = std::div(local.rank, placement.grid.partitions);
    logical_ids.push_back({static_cast<int32_t>(replica), static_cast<int32_t>(partition)});
  }
}

void add_executable_functions(Api& api) {
  api[Slot::ClientCompile] = serve([](Compile& call) { with_compiler_stack([&] { compile(call); }); });
  api[Slot::LoadedExecutableExecute] = serve([](Execute& call) { execute(call); });
  api[Slot::LoadedExecutableGetExecutable] = serve([](Query<Executable, Executable*>& call) {
    ++call.self->handles;
    call.answer = call.self;
  });
  api[Slot::ExecutableDestroy] = api[Slot::LoadedExecutableDestroy] = serve([](Call<Executable>& call) {
    if (call.self != nullptr && --call.self->handles == 0) delete call.self;
  });
  api[Slot::LoadedExecutableDelete] = serve([](Call<Executable>& call) { call.self->is_deleted = true; });
  api[Slot::LoadedExecutableIsDeleted] =
      serve([](Query<Executable, bool>& call) { call.answer = call.self->is_deleted; });
  api[Slot::ExecutableSerialize] =
      serve([](Query<Executable, Lent<char>>& call) { with_compiler_stack([&] { serialize(call); }); });
  api[Slot::ExecutableDeserializeAndLoad] =
      serve([](Deserialize& call) { with_compiler_stack([&] { deserialize(call); }); });
  api[Slot::ExecuteContextCreate] = serve([](Call<ExecuteContext>& call) { call.self = new ExecuteContext; });
  api[Slot::ExecuteContextDestroy] = serve([](Call<ExecuteContext>& call) { delete call.self; });
  add_description_functions(api);
  add_placement_functions(api);
}

}  // namespace rabbet::pjrt
