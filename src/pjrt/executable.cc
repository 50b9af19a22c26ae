#include "pjrt/executable.h"

#include <algorithm>

#include "base/trace.h"
#include "client/saved.h"
#include "formats/stablehlo_bytecode.h"
#include "ir/cost.h"
#include "pjrt/python.h"

namespace rabbet::pjrt {
namespace {

// A compiler that times candidates borrows from the arrays' allocator.
client::Options options_of(const Client& client) {
  client::Options options = client.client.options();
  options.compile.allocator = &client.devices.front()->device->allocator();
  return options;
}

Module read_program(const Compile& call) {
  const Span span("compile", "read");
  const std::string_view format = view(call.program->format);
  if (format != "mlir")
    throw unimplemented({}, "Rabbet's plugin takes StableHLO, not programs in format \"{}\"", format);
  return formats::read_stablehlo_bytecode({call.program->code, call.program->size});
}

void compile(Compile& call) {
  const Client& client = *call.client;
  call.executable =
      new Executable(client.client.compile(read_program(call), options_of(client)), client.devices.front());
}

void deserialize(Lookup<Client, Text, Executable*>& call) {
  const Client& client = *call.self;
  call.answer =
      new Executable(client.client.deserialize(view(call.argument), options_of(client)), client.devices.front());
}

void serialize(Query<Executable, Lent<char>>& call) {
  auto* bytes = new std::string(client::serialize(call.self->compiled->compiled()));
  call.answer = {*bytes, bytes, [](void* owner) { delete static_cast<std::string*>(owner); }};
}

std::vector<runtime::BufferPtr> take_arguments(const Execute& call) {
  Buffer* const* handles = call.argument_count > 0 ? call.arguments[0] : nullptr;
  std::vector<runtime::BufferPtr> arguments(call.argument_count);
  for (size_t i = 0; i < arguments.size(); ++i) arguments[i] = handles[i]->contents();
  const List<int64_t> kept = call.options->undonatable;
  for (const Alias& alias : call.executable->compiled->module().aliases) {
    if (alias.operand >= arguments.size() || std::find(kept.begin(), kept.end(), alias.operand) != kept.end()) continue;
    handles[alias.operand]->donate();
  }
  return arguments;
}

void execute(Execute& call) {
  if (call.device_count != 1) throw invalid({}, "the program runs on one device, not {}", call.device_count);
  client::RunOptions options;
  if (call.options->context != nullptr) options.user_data = call.options->context->user_data;
  // As on XLA, Python callbacks run on the caller's thread. They may then use the device themselves, what they print
  // comes in order, and what they raise is raised by the call.
  options.synchronous = options.user_data.find(kHostCallbacksTypeId) != nullptr;

  const Executable& executable = *call.executable;
  client::Outcome outcome = executable.compiled->execute(take_arguments(call), std::move(options));
  for (size_t i = 0; i < outcome.results.size(); ++i) {
    call.results[0][i] = new Buffer(std::move(outcome.results[i]), executable.results.memories[i]);
  }
  if (call.done != nullptr) call.done[0] = handle_of(std::move(outcome.done));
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

// It is kept, as its size would vary: XLA numbers each module that it parses. Making it takes Python's lock, so no
// other is held meanwhile.
const std::string& proto_of(Executable& executable) {
  if (!executable.has_proto) {
    std::string proto = hlo_proto_with_config(executable.compiled->module());
    std::call_once(executable.keeps_proto, [&] { executable.proto = std::move(proto); });
    executable.has_proto = true;
  }
  return executable.proto;
}

// Called first without room, for the size.
void write_program(Executable& executable, Program& program) {
  const std::string& proto = proto_of(executable);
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
  api[Slot::ExecutableNumReplicas] = api[Slot::ExecutableNumPartitions] =
      serve([](Query<Executable, size_t>& call) { call.answer = 1; });
  api[Slot::ExecutableNumOutputs] =
      serve([](Query<Executable, size_t>& call) { call.answer = call.self->results.memories.size(); });
  api[Slot::ExecutableParameterMemoryKinds] =
      serve([](Query<Executable, Strings>& call) { call.answer = call.self->parameters.memory_kinds(); });
  api[Slot::ExecutableOutputMemoryKinds] =
      serve([](Query<Executable, Strings>& call) { call.answer = call.self->results.memory_kinds(); });
  api[Slot::ExecutableSizeOfGeneratedCode] = serve(
      [](Query<Executable, int64_t>& call) { call.answer = call.self->compiled->memory_use().footprint.code_bytes; });
  api[Slot::ExecutableGetCostAnalysis] =
      serve([](Query<Executable, CountedList<NamedValue>>& call) { call.answer = costs_of(*call.self); });
  api[Slot::ExecutableGetCompiledMemoryStats] = serve([](Query<Executable, CompiledMemoryStatistics>& call) {
    call.answer = memory_statistics(call.self->compiled->memory_use());
  });
  api[Slot::ExecutableOptimizedProgram] =
      serve([](Query<Executable, Program*>& call) { write_program(*call.self, *call.answer); });
}

void add_placement_functions(Api& api) {
  api[Slot::LoadedExecutableAddressableDevices] =
      serve([](Query<Executable, List<Device*>>& call) { call.answer = std::span(&call.self->device, 1); });
  api[Slot::LoadedExecutableAddressableDeviceLogicalIds] = serve([](Query<Executable, List<LogicalId>>& call) {
    static constexpr LogicalId kOnly[] = {{0, 0}};
    call.answer = kOnly;
  });
  api[Slot::LoadedExecutableGetDeviceAssignment] = serve([](Query<Executable, Lent<char>>& call) {
    // A DeviceAssignmentProto: one replica of one computation, on device 0.
    static constexpr char kAssignment[] = {0x08, 1, 0x10, 1, 0x1a, 3, 0x0a, 1, 0};
    call.answer = {kAssignment};
  });
}

}  // namespace

Ports::Ports(const Values& values, const std::vector<Port>& ports, const Device& device) {
  for (size_t i = 0; i < values.size(); ++i) {
    Memory& memory = device.memory_of_kind(ports[i].memory_kind);
    memories.push_back(&memory);
    kinds.push_back(memory.kind.data());
    kind_sizes.push_back(memory.kind.size());
    layouts.push_back(row_major_layout(values[i].type().rank()));
  }
}

Executable::Executable(std::shared_ptr<const client::Executable> program, Device* device)
    : compiled(std::move(program)),
      device(device),
      parameters(compiled->module().entry->parameters, compiled->module().parameters, *device),
      results(compiled->module().entry->results, compiled->module().results, *device) {}

void add_executable_functions(Api& api) {
  api[Slot::ClientCompile] = serve([](Compile& call) { compile(call); });
  api[Slot::LoadedExecutableExecute] = serve([](Execute& call) { execute(call); });
  api[Slot::LoadedExecutableGetExecutable] = serve([](Query<Executable, Executable*>& call) {
    ++call.self->handles;
    call.answer = call.self;
  });
  api[Slot::ExecutableDestroy] = api[Slot::LoadedExecutableDestroy] = serve([](Call<Executable>& call) {
    if (call.self != nullptr && --call.self->handles == 0) delete call.self;
  });
  api[Slot::ExecutableSerialize] = serve([](Query<Executable, Lent<char>>& call) { serialize(call); });
  api[Slot::ExecutableDeserializeAndLoad] = serve([](Lookup<Client, Text, Executable*>& call) { deserialize(call); });
  api[Slot::ExecuteContextCreate] = serve([](Call<ExecuteContext>& call) { call.self = new ExecuteContext; });
  api[Slot::ExecuteContextDestroy] = serve([](Call<ExecuteContext>& call) { delete call.self; });
  add_description_functions(api);
  add_placement_functions(api);
}

}  // namespace rabbet::pjrt
