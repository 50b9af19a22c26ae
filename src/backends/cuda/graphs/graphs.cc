#include "backends/cuda/graphs/graphs.h"

#include <algorithm>

#include "backends/cuda/steps.h"
#include "base/trace.h"

namespace rabbet::cuda {

Graphs::Graphs(const Clusters& clusters, const Resident& resident, std::atomic<bool>& has_warned)
    : resident_(resident), recordings_(resident), has_warned_(has_warned) {
  collect(clusters, /*is_within_graph=*/false);
}

Graphs::~Graphs() {
  if (slots_.empty()) return;
  clean_up([&] {
    const Access access(resident_.gpu().context());
    slots_.clear();
    recordings_.clear();
  });
}

void Graphs::collect(const Clusters& clusters, bool is_within_graph) {
  for (const Cluster& cluster : clusters) {
    if (cluster.is_graph) slots_.try_emplace(&cluster);
    const bool has_nodes = cluster.is_graph || is_within_graph;
    for (const Member& member : cluster.members) {
      if (has_nodes && calls_library(*member.step)) library_calls_.push_back(member.step);
      for (const Clusters& region : member.regions) collect(region, has_nodes);
    }
  }
}

void Graphs::prepare(const Addresses& addresses, Queue& queue) {
  if (slots_.empty() || prepared_ == addresses) return;
  const rabbet::Span span("run", prepared_ ? "update graphs" : "build graphs");
  const auto is_recorded = [&](const Step* call) { return recordings_.has(*call, addresses); };
  const bool needs_card = !prepared_ || !std::ranges::all_of(library_calls_, is_recorded);
  abi::Stream* idle = queue.stream(needs_card ? Access::Kind::Sole : Access::Kind::Shared);
  prepared_.reset();
  for (auto& [cluster, slot] : slots_) prepare(*cluster, slot, addresses, idle);
  prepared_ = addresses;
  // This lets other threads back on to the card.
  if (needs_card) queue.wait();
}

void Graphs::prepare(const Cluster& cluster, Slot& slot, const Addresses& addresses, abi::Stream* idle) {
  if (slot.has_failed) return;
  try {
    if (slot.instance) return slot.instance->update(addresses, idle);
  } catch (const Error&) {
    // NVIDIA's manual lets a driver refuse any update, and then a new graph is built.
    slot.instance.reset();
    if (is_strict()) throw;
  }
  try {
    slot.instance.emplace(cluster, resident_, recordings_, addresses, idle);
  } catch (const Error& error) {
    if (is_strict()) throw;
    slot.has_failed = true;
    if (has_warned_.exchange(true)) return;
    warn(text("{} launches its kernels directly, as a CUDA graph could not be built ({})", resident_.program().name,
              error.message()));
  }
}

const Instance* Graphs::find(const Cluster& cluster) const {
  if (!cluster.is_graph) return nullptr;
  const std::optional<Instance>& instance = slots_.at(&cluster).instance;
  return instance ? &*instance : nullptr;
}

}  // namespace rabbet::cuda
