#include "client/devices.h"

#include <algorithm>
#include <set>
#include <sstream>

#include "ir/collectives.h"
#include "runtime/collectives/route.h"

namespace rabbet::client {
namespace {

std::string counted(int64_t count, std::string_view noun) {
  return text("{} {}{}", count, noun, count == 1 ? "" : "s");
}

// What each process tells the others as it starts.
struct Handshake {
  int devices = 0;
  std::string address;  // The local address from which the process reaches the coordinator.
};

Handshake handshake_of(const Job& job, int process, std::chrono::milliseconds timeout) {
  try {
    Handshake handshake;
    std::istringstream(job.store->get(text("rabbet/devices/{}", process), timeout)) >> handshake.devices >>
        handshake.address;
    return handshake;
  } catch (const Error& error) {
    throw Error(ErrorCode::Unavailable, text("process {} has not started Rabbet within {} s (RABBET_TIMEOUT): {}",
                                             process, std::chrono::duration<double>(timeout).count(), error.message()));
  }
}

// The address to advertise to peers. A process on the coordinator's host may reach the coordinator by loopback, which
// is useless to other hosts, so it uses the local address of its route to a remote peer.
std::string address_for_peers(const Handshake& own, const std::vector<Handshake>& all) {
  const auto is_remote = [](const Handshake& peer) {
    return !peer.address.empty() && !runtime::is_loopback(peer.address);
  };
  const auto remote = std::ranges::find_if(all, is_remote);
  return is_remote(own) || remote == all.end() ? own.address : runtime::address_towards(remote->address);
}

}  // namespace

Devices::Devices(const Job& job, runtime::Network::Settings settings) : process_(job.process) {
  if (job.devices < 1 || job.devices > kIdsPerProcess) {
    throw invalid({}, "a process has 1 to {} devices, not {}", kIdsPerProcess, job.devices);
  }
  Handshake own = {job.devices};
  if (job.processes > 1) {
    if (!job.coordinator.empty()) own.address = runtime::address_towards(job.coordinator);
    job.store->put(text("rabbet/devices/{}", job.process), text("{} {}", own.devices, own.address));
  }
  std::vector<Handshake> all;
  for (int process = 0; process < job.processes; ++process) {
    const int count =
        all.emplace_back(process == job.process ? own : handshake_of(job, process, settings.timeout)).devices;
    for (int ordinal = 0; ordinal < count; ++ordinal) ids_.push_back(int64_t{process} * kIdsPerProcess + ordinal);
  }
  if (job.processes > 1) {
    if (settings.interface.empty()) settings.interface = address_for_peers(own, all);
    network_ = std::make_unique<runtime::Network>(job.store, std::move(settings));
  }
  for (int ordinal = 0; ordinal < job.devices; ++ordinal) {
    local_.push_back(std::make_unique<runtime::Device>(ordinal, runtime::PoolAllocator::shared()));
  }
}

runtime::Device* Devices::find(int64_t id) const {
  const int64_t ordinal = id - int64_t{process_} * kIdsPerProcess;
  return 0 <= ordinal && ordinal < std::ssize(local_) ? local_[ordinal].get() : nullptr;
}

Assignment Devices::default_assignment(const Grid& grid, int first_ordinal) const {
  if (first_ordinal < 0 || first_ordinal >= std::ssize(local_)) {
    throw invalid({}, "there is no device {}: the last is {}", first_ordinal, local_.size() - 1);
  }
  if (grid.size() == 1) return {{int64_t{process_} * kIdsPerProcess + first_ordinal}};
  if (first_ordinal + grid.size() > std::ssize(ids_)) {
    throw invalid({}, "the program needs {} devices, for {} of {}, but has {} to choose from", grid.size(),
                  counted(grid.replicas, "replica"), counted(grid.partitions, "partition"),
                  ids_.size() - first_ordinal);
  }
  Assignment assignment;
  for (auto first = ids_.begin() + first_ordinal; std::ssize(assignment) < grid.replicas; first += grid.partitions) {
    assignment.emplace_back(first, first + grid.partitions);
  }
  return assignment;
}

void Devices::check(const Assignment& assignment, const Grid& grid) const {
  const auto refusal = [&](const std::string& fault) {
    std::vector<std::string> rows;
    for (const Dims& row : assignment) rows.push_back("{" + join(row) + "}");
    return invalid({}, "the options ask for {} of {}, but the device assignment {{{}}} {}",
                   counted(grid.replicas, "replica"), counted(grid.partitions, "partition"), join(rows), fault);
  };
  std::set<int64_t> seen;
  for (const Dims& row : assignment) {
    if (std::ssize(assignment) != grid.replicas || std::ssize(row) != grid.partitions) {
      throw refusal(
          text("has {} of {}", counted(std::ssize(assignment), "replica"), counted(std::ssize(row), "partition")));
    }
    for (const int64_t id : row) {
      if (!seen.insert(id).second) throw refusal(text("names device {} twice", id));
      if (!std::ranges::binary_search(ids_, id)) {
        throw refusal(text("names device {}, which is not among the {}", id, counted(std::ssize(ids_), "device")));
      }
    }
  }
}

Placement Devices::place(const Grid& grid, const Options& options) const {
  const Assignment assignment =
      options.assignment.empty() ? default_assignment(grid, options.device_ordinal) : options.assignment;
  check(assignment, grid);
  Placement placement = {.grid = grid, .queue_order = &queue_order_};
  runtime::Participants& participants = placement.participants;
  for (const Dims& row : assignment) {
    for (const int64_t id : row) {
      runtime::Device* device = find(id);
      if (device != nullptr) placement.local_devices.push_back({device, std::ssize(participants.ids)});
      if (device == nullptr) participants.network = network_.get();
      participants.ids.push_back(id);
      participants.is_local.push_back(device != nullptr);
    }
  }
  return placement;
}

Grid grid_of(const Module& module, const Options& options) {
  Grid grid = checked_grid(options.replicas.value_or(module.grid.replicas),
                           options.partitions.value_or(module.grid.partitions));
  if (!module.is_local && !(options.replicas && options.partitions)) {
    const Grid needed = grid_for(*module.entry, grid);
    grid = {options.replicas.value_or(needed.replicas), options.partitions.value_or(needed.partitions)};
  }
  if (!module.is_local || grid == module.grid) return grid;
  throw invalid({}, "{} has been made for {} of {}, not {} of {}", module.name,
                counted(module.grid.replicas, "replica"), counted(module.grid.partitions, "partition"), grid.replicas,
                grid.partitions);
}

}  // namespace rabbet::client
