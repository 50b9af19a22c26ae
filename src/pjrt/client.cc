#include <set>

#include "pjrt/objects.h"

namespace rabbet::pjrt {
namespace {

// JAX chooses its lowerings by this name, and has those for linear algebra, callbacks and donation only for its own.
constexpr std::string_view kPlatformName = "cpu";
constexpr std::string_view kMemoryKinds[] = {"device", "pinned_host", "unpinned_host"};

struct LiveClients {
  std::mutex mutex;
  std::set<const Client*> clients;
};

LiveClients& live_clients() {
  static auto* const live = new LiveClients;
  return *live;
}

// JAX keys its persistent cache on this, and knows nothing else of Rabbet's settings.
std::string platform_version(const client::Options& options) {
  return text("rabbet {} (build {:.12}{}{})", client::version(), build_digest(),
              options.compile.floats == runtime::FloatMode::Fast ? ", fast floats" : "",
              options.compile.autotunes ? ", autotuned" : "");
}

void create_client(CreateClient& call) {
  for (const NamedValue& option : call.options) {
    if (view(option.name) == "num_nodes" && option.kind == NamedValue::Kind::Integer && option.integer > 1) {
      throw unimplemented({}, "Rabbet runs in one process, but JAX was set up for {}", option.integer);
    }
  }
  call.client = new Client(client::options_from_environment());
  const std::lock_guard lock(live_clients().mutex);
  live_clients().clients.insert(call.client);
}

void destroy_client(Client* client) {
  const std::unique_ptr<Client> owned(client);
  const std::lock_guard lock(live_clients().mutex);
  live_clients().clients.erase(client);
}

DeviceMemoryStatistics memory_statistics(const runtime::PoolAllocator& allocator) {
  const runtime::PoolAllocator::Statistics now = allocator.statistics();
  return {.in_use = now.in_use,
          .peak_in_use = {now.peak_in_use, true},
          .limit = {now.limit, true},
          .pool = {now.in_use + now.idle, true}};
}

void add_device_functions(Api& api) {
  api[Slot::DeviceGetDescription] = serve([](Query<Device, Device*>& call) { call.answer = call.self; });
  api[Slot::DescriptionId] = api[Slot::DeviceLocalHardwareId] =
      serve([](Query<Device, int32_t>& call) { call.answer = call.self->device->id(); });
  api[Slot::DescriptionProcessIndex] = serve([](Query<Device, int32_t>& call) { call.answer = 0; });
  api[Slot::DescriptionAttributes] = serve([](Query<Device, CountedList<NamedValue>>& call) { call.answer = {}; });
  api[Slot::DeviceGetAttributes] = serve([](Query<Device, Lent<NamedValue>>& call) { call.answer = {}; });
  api[Slot::DescriptionKind] = serve([](Query<Device, Text>& call) { call.answer = call.self->kind; });
  api[Slot::DescriptionDebugString] = api[Slot::DescriptionToString] =
      serve([](Query<Device, Text>& call) { call.answer = call.self->description; });
  api[Slot::DeviceIsAddressable] = serve([](Query<Device, bool>& call) { call.answer = true; });
  api[Slot::DeviceAddressableMemories] =
      serve([](Query<Device, List<Memory*>>& call) { call.answer = call.self->memories; });
  api[Slot::DeviceDefaultMemory] = serve([](Query<Device, Memory*>& call) { call.answer = call.self->memories[0]; });
  api[Slot::DeviceMemoryStats] = serve([](Query<Device, DeviceMemoryStatistics>& call) {
    call.answer = memory_statistics(call.self->device->allocator());
  });
}

void add_memory_functions(Api& api) {
  api[Slot::MemoryId] = serve([](Query<Memory, int32_t>& call) { call.answer = call.self->id; });
  api[Slot::MemoryKindId] = serve([](Query<Memory, int32_t>& call) { call.answer = call.self->kind_id; });
  api[Slot::MemoryKind] = serve([](Query<Memory, Text>& call) { call.answer = call.self->kind; });
  api[Slot::MemoryDebugString] = api[Slot::MemoryToString] =
      serve([](Query<Memory, Text>& call) { call.answer = call.self->description; });
  api[Slot::MemoryAddressableByDevices] =
      serve([](Query<Memory, List<Device*>>& call) { call.answer = std::span(&call.self->device, 1); });
}

}  // namespace

Memory& Device::memory_of_kind(std::string_view name) const {
  for (Memory* memory : memories) {
    if (name.empty() || memory->kind == name) return *memory;
  }
  throw invalid({}, "there is no memory of kind \"{}\"; the kinds are {}", name, join(kMemoryKinds, ", "));
}

Client::Client(const client::Options& options) : client(options), version(platform_version(options)) {
  for (const auto& owned : client.devices()) {
    Device& device = device_objects.emplace_back(
        Device{owned.get(), client.device_kind(), text("RabbetDevice(id={})", owned->id())});
    devices.push_back(&device);
    for (const std::string_view kind : kMemoryKinds) {
      const auto id = static_cast<int32_t>(memories.size());
      Memory& memory =
          memory_objects.emplace_back(Memory{.device = &device,
                                             .id = id,
                                             .kind_id = static_cast<int32_t>(device.memories.size()),
                                             .kind = kind,
                                             .description = text("RabbetMemory(id={}, kind={})", id, kind)});
      memories.push_back(&memory);
      device.memories.push_back(&memory);
    }
  }
}

void stop_clients() {
  const std::lock_guard lock(live_clients().mutex);
  for (const Client* client : live_clients().clients) {
    for (const auto& device : client->client.devices()) device->stop();
  }
}

void add_client_functions(Api& api) {
  api[Slot::ClientCreate] = serve([](CreateClient& call) { create_client(call); });
  api[Slot::ClientDestroy] = serve([](Call<Client>& call) { destroy_client(call.self); });
  api[Slot::ClientPlatformName] = serve([](Query<Client, Text>& call) { call.answer = kPlatformName; });
  api[Slot::ClientPlatformVersion] = serve([](Query<Client, Text>& call) { call.answer = call.self->version; });
  api[Slot::ClientProcessIndex] = serve([](Query<Client, int32_t>& call) { call.answer = 0; });
  api[Slot::ClientUpdateGlobalProcessInfo] = serve([](Header&) {});
  api[Slot::ClientDevices] = api[Slot::ClientAddressableDevices] =
      serve([](Query<Client, List<Device*>>& call) { call.answer = call.self->devices; });
  api[Slot::ClientAddressableMemories] =
      serve([](Query<Client, List<Memory*>>& call) { call.answer = call.self->memories; });
  api[Slot::ClientLookupDevice] = api[Slot::ClientLookupAddressableDevice] =
      serve([](Lookup<Client, int32_t, Device*>& call) {
        const std::vector<Device*>& devices = call.self->devices;
        if (call.argument < 0 || call.argument >= devices.size())
          throw invalid({}, "there is no device {}", call.argument);
        call.answer = devices[call.argument];
      });
  api[Slot::ClientDefaultDeviceAssignment] = serve([](AssignDevices& call) {
    if (call.replicas != 1 || call.partitions != 1) throw unimplemented({}, "Rabbet runs each program on one device");
    call.ids[0] = 0;
  });
  add_device_functions(api);
  add_memory_functions(api);
}

}  // namespace rabbet::pjrt
