#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "client/options.h"
#include "runtime/collectives/launch.h"
#include "runtime/device.h"

// The devices of a job, and which of them a program runs on.

namespace rabbet::client {

// A device's id is process * kIdsPerProcess + ordinal.
inline constexpr int kIdsPerProcess = 2048;

struct Job {
  int devices = 1;  // The number of devices in this process.
  int process = 0, processes = 1;
  std::shared_ptr<runtime::KeyValueStore> store;  // Lets several processes find each other.
  std::string coordinator;                        // The host of that store, if it is known.
};

// Where one program runs.
struct Placement {
  // A device of this process, and its rank in the program.
  struct LocalDevice {
    runtime::Device* device;
    int64_t rank;
  };

  Grid grid;
  runtime::Participants participants;
  std::vector<LocalDevice> local_devices;  // This process's devices, by rank.
  std::mutex* queue_order;  // Held while a run is queued, so that all devices take runs in the same order.
};

class Devices {
 public:
  // In a job of several processes, this blocks until every process has announced its devices.
  Devices(const Job& job, runtime::Network::Settings settings);

  int process() const { return process_; }
  // The ids of all the job's devices, ascending.
  const Dims& ids() const { return ids_; }
  const std::vector<std::unique_ptr<runtime::Device>>& local() const { return local_; }
  // Null if the device belongs to another process.
  runtime::Device* find(int64_t id) const;

  // Assigns consecutive devices from `first_ordinal` on, one row per replica. A single-device program stays in this
  // process; any other counts from the first process.
  Assignment default_assignment(const Grid& grid, int first_ordinal = 0) const;
  // Throws InvalidArgument if the assignment of `options` does not suit `grid`.
  Placement place(const Grid& grid, const Options& options) const;

 private:
  void check(const Assignment& assignment, const Grid& grid) const;

  int process_;
  Dims ids_;
  mutable std::mutex queue_order_;
  std::unique_ptr<runtime::Network> network_;
  std::vector<std::unique_ptr<runtime::Device>> local_;  // Declared last, as their threads use the other members.
};

// The replica and partition counts: those in `options`, or else those that `module` states or needs.
Grid grid_of(const Module& module, const Options& options);

}  // namespace rabbet::client
