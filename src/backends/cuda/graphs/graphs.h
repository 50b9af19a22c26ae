#pragma once

#include <atomic>

#include "backends/cuda/graphs/instance.h"

namespace rabbet::cuda {

// All the graphs of a program on one card, for one run at a time.
class Graphs {
 public:
  // `has_warned` is shared by all the Graphs of one program.
  Graphs(const Clusters& clusters, const Resident& resident, std::atomic<bool>& has_warned);
  ~Graphs();

  // Builds every cluster's graph, or in later runs updates its addresses. A run's addresses are known from the start,
  // so this comes before all its launches, and `queue` must be idle.
  void prepare(const Addresses& addresses, Queue& queue);

  // Null if `cluster` is to be launched directly.
  const Instance* find(const Cluster& cluster) const;

 private:
  struct Slot {
    std::optional<Instance> instance;
    bool has_failed = false;
  };

  void collect(const Clusters& clusters, bool is_within_graph);
  void prepare(const Cluster& cluster, Slot& slot, const Addresses& addresses, abi::Stream* idle);

  const Resident& resident_;
  Recordings recordings_;
  std::vector<const Step*> library_calls_;  // The library calls that are within graphs.
  std::atomic<bool>& has_warned_;
  std::unordered_map<const Cluster*, Slot> slots_;
  std::optional<Addresses> prepared_;
};

}  // namespace rabbet::cuda
