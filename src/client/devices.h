#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "client/options.h"
#include "runtime/collectives/launch.h"
#include "runtime/device.h"

// The devices of a job, and which of them a program runs on.

namespace rabbet::client {

// A device's id is its ordinal, plus this for each process before its own.
inline constexpr int kIdsPerProcess = 2048;

struct Job {
  int devices = 1;  // Of this process.
  int process = 0, processes = 1;
  std::shared_ptr<runtime::KeyValueStore> store;  // Where several processes meet.
  std::string coordinator;                        // The host of that store, if it is known.
};

// Where one program runs.
struct Placement {
  struct LocalDevice {
    runtime::Device* device;
    int64_t rank;
  };

  Grid grid;
  runtime::Participants participants;
  std::vector<LocalDevice> local_devices;  // Those of this process, by rank.
  std::mutex* queue_order;  // Held while a run is queued, so that all devices take runs in the same order.
};

class Devices {
 public:
  // With several processes, it waits to hear of the devices of all.
  Devices(const Job& job, runtime::Network::Settings settings);

  int process() const { return process_; }
  // Of the whole job, ascending.
  const Dims& ids() const { return ids_; }
  const std::vector<std::unique_ptr<runtime::Device>>& local() const { return local_; }
  // Null if it is another process's.
  runtime::Device* find(int64_t id) const;

  // The devices from `first_ordinal` of the first process on, in rows of replicas.
  Assignment default_assignment(const Grid& grid, int first_ordinal = 0) const;
  // Throws InvalidArgument if the assignment of `options` does not suit `grid`.
  Placement place(const Grid& grid, const Options& options) const;

 private:
  void check(const Assignment& assignment, const Grid& grid) const;

  int process_;
  Dims ids_;
  mutable std::mutex queue_order_;
  std::unique_ptr<runtime::Network> network_;
  std::vector<std::unique_ptr<runtime::Device>> local_;  // Last, as their threads use the rest.
};

// The counts that `options` gives, and otherwise those that `module` states or needs.
Grid grid_of(const Module& module, const Options& options);

}  // namespace rabbet::client
