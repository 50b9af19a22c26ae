#include <algorithm>
#include <set>

#include "pjrt/objects.h"
#include "runtime/pack_cache.h"

namespace rabbet::pjrt {
namespace {

// JAX picks its lowerings by platform name. It supports linear algebra, callbacks and donation only on its built-in
// platforms, so Rabbet reports itself as "cpu".
constexpr std::string_view kPlatformName = "cpu";
constexpr std::string_view kMemoryKinds[] = {"device", "pinned_host", "unpinned_host"};
constexpr std::string_view kCoordinatorOption = "coordinator_address";

struct LiveClients {
  std::mutex mutex;
  std::set<const Client*> clients;
};

LiveClients& live_clients() {
  static auto* const live = new LiveClients;
  return *live;
}

// JAX includes this string in its persistent cache's key, so it names the settings that change the compiled code.
std::string platform_version(const client::Options& options) {
  return text("rabbet {} (build {:.12}{}{})", client::version(), build_digest(),
              options.compile.floats == runtime::FloatMode::Fast ? ", fast floats" : "",
              options.compile.autotunes ? ", autotuned" : "");
}

// Wraps the caller's key-value store, through which the processes of a distributed job find each other.
class CallersStore final : public runtime::KeyValueStore {
 public:
  explicit CallersStore(const StoreFunctions& functions) : functions_(functions) {}

  void put(const std::string& key, std::string_view value) override {
    PutValue call = {{sizeof(call)}, key, value, &kMakeFailure, functions_.put_closure};
    check(functions_.put(&call));
  }

  std::string get(const std::string& key, std::chrono::milliseconds timeout) override {
    const auto milliseconds = static_cast<int32_t>(std::min<int64_t>(timeout.count(), INT32_MAX));
    GetValue call = {{sizeof(call)}, key, milliseconds, &kMakeFailure, functions_.get_closure};
    check(functions_.get(&call));
    const std::unique_ptr<char, void (*)(char*)> owned(call.value, call.release);
    return {call.value, call.size};
  }

 private:
  static constexpr MakeFailure kMakeFailure = [](int32_t code, const char* message, size_t size) {
    return new Failure{.error = {static_cast<ErrorCode>(code), {message, size}}};
  };

  static void check(Failure* failure) {
    if (const std::unique_ptr<Failure> owned{failure}) throw owned->error;
  }

  StoreFunctions functions_;
};

// Rabbet's Python package passes JAX's options as strings.
Flags flags_of(const CreateClient& call) {
  Flags flags;
  for (const NamedValue& option : call.options) {
    if (option.kind == NamedValue::Kind::String && view(option.name) != kCoordinatorOption)
      flags.emplace(view(option.name), std::string(option.string, option.count));
  }
  return flags;
}

client::Job job_of(const CreateClient& call, const Settings& settings) {
  client::Job job = {.devices = settings.devices};
  for (const NamedValue& option : call.options) {
    if (view(option.name) == kCoordinatorOption && option.kind == NamedValue::Kind::String)
      job.coordinator.assign(option.string, option.count);
    if (option.kind != NamedValue::Kind::Integer) continue;
    const int number = static_cast<int>(std::clamp<int64_t>(option.integer, INT32_MIN, INT32_MAX));
    if (view(option.name) == "cpu_device_count") job.devices = number;
    if (view(option.name) == "node_id") job.process = number;
    if (view(option.name) == "num_nodes") job.processes = number;
  }
  if (job.processes > 1) job.store = std::make_shared<CallersStore>(call.store);
  return job;
}

void create_client(CreateClient& call) {
  const Settings settings = client_settings(flags_of(call));
  call.client = new Client(settings, job_of(call, settings));
  const std::lock_guard lock(live_clients().mutex);
  live_clients().clients.insert(call.client);
}

void destroy_client(Client* client) {
  const std::unique_ptr<Client> owned(client);
  const std::lock_guard lock(live_clients().mutex);
  live_clients().clients.erase(client);
}

// The devices share one pool, and so its limit.
DeviceMemoryStatistics memory_statistics(const Device& device) {
  if (device.device == nullptr) throw invalid({}, "device {} is another process's", device.id);
  if (const runtime::RemoteMemory* card = device.memories[0]->card) {
    const runtime::MemoryStatistics pool = card->statistics();
    return {.in_use = pool.in_use,
            .peak_in_use = {pool.peak_in_use, true},
            .limit = {pool.limit, true},
            .pool = {pool.in_use + pool.idle, true}};
  }
  const runtime::Tally& own = device.device->allocator().in_use();
  const runtime::MemoryStatistics pool = runtime::PoolAllocator::shared().statistics();
  return {.in_use = own.now,
          .peak_in_use = {own.peak, true},
          .limit = {pool.limit, true},
          .reserved = {runtime::PackCache::shared().bytes_in(device.device->allocator()), true},
          .pool = {pool.in_use + pool.idle, true}};
}

void assign_devices(const AssignDevices& call) {
  const Grid grid = checked_grid(call.replicas, call.partitions);
  if (call.count < grid.size()) throw invalid({}, "{} ids do not fit in a list of {}", grid.size(), call.count);
  int32_t* next = call.ids;
  for (const Dims& row : call.client->client.devices().default_assignment(grid))
    next = std::ranges::copy(row, next).out;
}

void add_device_functions(Api& api) {
  api[Slot::DeviceGetDescription] = serve([](Query<Device, Device*>& call) { call.answer = call.self; });
  api[Slot::DescriptionId] = serve([](Query<Device, int32_t>& call) { call.answer = call.self->id; });
  api[Slot::DeviceLocalHardwareId] =
      serve([](Query<Device, int32_t>& call) { call.answer = call.self->id % client::kIdsPerProcess; });
  api[Slot::DescriptionProcessIndex] =
      serve([](Query<Device, int32_t>& call) { call.answer = call.self->id / client::kIdsPerProcess; });
  api[Slot::DescriptionAttributes] = serve([](Query<Device, CountedList<NamedValue>>& call) {
    call.answer = {call.self->attributes.size(), call.self->attributes.data()};
  });
  api[Slot::DeviceGetAttributes] =
      serve([](Query<Device, Lent<NamedValue>>& call) { call.answer = {call.self->attributes}; });
  api[Slot::DescriptionKind] = serve([](Query<Device, Text>& call) { call.answer = call.self->kind; });
  api[Slot::DescriptionDebugString] = serve([](Query<Device, Text>& call) { call.answer = call.self->name; });
  api[Slot::DescriptionToString] = serve([](Query<Device, Text>& call) { call.answer = call.self->description; });
  api[Slot::DeviceIsAddressable] = serve([](Query<Device, bool>& call) { call.answer = call.self->device != nullptr; });
  api[Slot::DeviceAddressableMemories] =
      serve([](Query<Device, List<Memory*>>& call) { call.answer = call.self->memories; });
  api[Slot::DeviceDefaultMemory] = serve([](Query<Device, Memory*>& call) { call.answer = call.self->memories[0]; });
  api[Slot::DeviceMemoryStats] = serve([](Query<Device, DeviceMemoryStatistics>& call) {
    call.answer = memory_statistics(*call.self);
    clear_later_fields(call);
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

Client::Client(Settings given, const client::Job& job)
    : settings(std::move(given)), client(settings.options, job), version(platform_version(settings.options)) {
  for (const int64_t device_id : client.devices().ids()) {
    // Checkpoints record the device's name, Python's str(device), so it must match the name that XLA gives.
    Device& device = device_objects.emplace_back(
        Device{static_cast<int32_t>(device_id), client.devices().find(device_id), client.device_kind(),
               text("{}:{}", kPlatformName, device_id), text("RabbetDevice(id={})", device_id)});
    devices.push_back(&device);
    if (device.device != nullptr) local_devices.push_back(&device);
    for (const std::string_view kind : kMemoryKinds) {
      const auto id = static_cast<int32_t>(memory_objects.size());
      Memory& memory =
          memory_objects.emplace_back(Memory{.device = &device,
                                             .id = id,
                                             .kind_id = static_cast<int32_t>(device.memories.size()),
                                             .kind = kind,
                                             .description = text("RabbetMemory(id={}, kind={})", id, kind)});
      if (device.device != nullptr) local_memories.push_back(&memory);
      device.memories.push_back(&memory);
    }
    runtime::RemoteMemory* const card =
        device.device != nullptr ? settings.options.backends.front()->memory(device.device->ordinal()) : nullptr;
    device.memories.front()->card = card;
    if (card != nullptr)
      device.attributes.push_back(
          {.name = std::string_view("cuda_device"), .kind = NamedValue::Kind::Integer, .integer = card->device()});
  }
}

Device& Client::device_with_id(int64_t id) const {
  const auto found = std::ranges::lower_bound(devices, id, {}, &Device::id);
  if (found == devices.end() || (*found)->id != id) throw invalid({}, "there is no device {}", id);
  return **found;
}

void stop_clients() {
  const std::lock_guard lock(live_clients().mutex);
  for (const Client* client : live_clients().clients) {
    client->launches.abandon();
    client->client.stop();
  }
}

void add_client_functions(Api& api) {
  api[Slot::ClientCreate] = serve([](CreateClient& call) { create_client(call); });
  api[Slot::ClientDestroy] = serve([](Call<Client>& call) { destroy_client(call.self); });
  api[Slot::ClientPlatformName] = serve([](Query<Client, Text>& call) { call.answer = kPlatformName; });
  api[Slot::ClientPlatformVersion] = serve([](Query<Client, Text>& call) { call.answer = call.self->version; });
  api[Slot::ClientProcessIndex] =
      serve([](Query<Client, int32_t>& call) { call.answer = call.self->client.devices().process(); });
  api[Slot::ClientUpdateGlobalProcessInfo] = serve([](Header&) {});
  api[Slot::ClientDevices] = serve([](Query<Client, List<Device*>>& call) { call.answer = call.self->devices; });
  api[Slot::ClientAddressableDevices] =
      serve([](Query<Client, List<Device*>>& call) { call.answer = call.self->local_devices; });
  api[Slot::ClientAddressableMemories] =
      serve([](Query<Client, List<Memory*>>& call) { call.answer = call.self->local_memories; });
  api[Slot::ClientLookupDevice] =
      serve([](Lookup<Client, int32_t, Device*>& call) { call.answer = &call.self->device_with_id(call.argument); });
  api[Slot::ClientLookupAddressableDevice] = serve([](Lookup<Client, int32_t, Device*>& call) {
    call.answer = &call.self->device_with_id(call.self->local_devices.front()->id + int64_t{call.argument});
  });
  api[Slot::ClientDefaultDeviceAssignment] = serve([](AssignDevices& call) { assign_devices(call); });
  add_device_functions(api);
  add_memory_functions(api);
}

}  // namespace rabbet::pjrt
