#include "backends/cuda/run.h"

#include <algorithm>

#include "backends/cuda/solver/solver.h"
#include "base/cancellation.h"

namespace rabbet::cuda {
namespace {

class Run {
 public:
  Run(Queue& queue, const Handlers& handlers, Resident& resident, Graphs& graphs, const runtime::Invocation& invocation)
      : handlers_(handlers),
        resident_(resident),
        graphs_(graphs),
        invocation_(invocation),
        addresses_(resident.addresses_of(invocation)),
        queue_(queue) {
    graphs.prepare(addresses_, queue_);
  }

  void launch(const Clusters& clusters) {
    for (const Cluster& cluster : clusters) {
      if (const Instance* instance = graphs_.find(cluster)) {
        instance->launch(queue_.stream());
        continue;
      }
      for (const Member& member : cluster.members) {
        const auto perform_action = [&](const auto& action) {
          if constexpr (requires { perform(action, member.regions); }) {
            perform(action, member.regions);
          } else {
            resident_.call_library(*member.step, addresses_, queue_.stream());
          }
        };
        std::visit(perform_action, member.step->action);
      }
    }
  }

 private:
  using Regions = std::vector<Clusters>;

  void perform(const Launch& launch, const Regions&) { resident_.call_of(launch, addresses_).enqueue(queue_.stream()); }

  void perform(const Copy& copy, const Regions&) {
    driver().copy(addresses_[copy.to], addresses_[copy.from], copy.to.bytes, queue_.stream());
  }

  void perform(const Factorisation& factorisation, const Regions&) {
    std::vector<abi::Address> arrays;
    for (const Span& span : factorisation.arrays) arrays.push_back(addresses_[span]);
    factorise(resident_.gpu(), factorisation, arrays, addresses_[factorisation.scratch], queue_);
  }

  void perform(const Loop& loop, const Regions& regions) {
    for (launch(regions[0]); queue_.read(addresses_[loop.goes_on], 1) != 0; launch(regions[1])) {
      throw_if_cancelled(invocation_.cancelled);
    }
  }

  void perform(const Branch& branch, const Regions& regions) {
    launch(regions.at(queue_.read(addresses_[branch.index], branch.index.bytes)));
  }

  // The handler runs without an Access, so it may wait for other devices, or run programs of its own.
  void perform(const HostCall& call, const Regions&) {
    // Even the first step may read what an earlier run is still writing. The queue waits for earlier runs only once its
    // stream has been asked for.
    queue_.stream();
    queue_.wait();
    throw_if_cancelled(invocation_.cancelled);
    Gpu& gpu = resident_.gpu();
    const std::span<const Span> spans = call.buffers;
    const size_t operands = call.holder->nodes.back()->operands.size();
    std::deque<runtime::Storage> storage;
    std::vector<void*> copies;
    for (const Span& span : spans) {
      // A result that aliases an operand on the card shares its copy on the host too.
      const auto is_same = [&](const Span& other) {
        return addresses_[other] == addresses_[span] && other.bytes == span.bytes;
      };
      const size_t first = std::ranges::find_if(spans, is_same) - spans.begin();
      if (first < copies.size()) {
        copies.push_back(copies[first]);
        continue;
      }
      std::byte* copy = storage.emplace_back(runtime::PoolAllocator::shared(), span.bytes).data();
      if (copies.size() < operands) gpu.download(copy, block_at(addresses_[span]), span.bytes);
      copies.push_back(copy);
    }
    handlers_.at(&call)->run(copies.data(), invocation_.user_data);
    for (size_t i = operands; i < spans.size(); ++i) {
      gpu.upload(block_at(addresses_[spans[i]]), static_cast<std::byte*>(copies[i]), spans[i].bytes);
    }
  }

  const Handlers& handlers_;
  const Resident& resident_;
  const Graphs& graphs_;
  const runtime::Invocation& invocation_;
  const Addresses addresses_;
  Queue& queue_;
};

}  // namespace

void launch(Queue& queue, const Clusters& clusters, const Handlers& handlers, Resident& resident, Graphs& graphs,
            const runtime::Invocation& invocation) {
  Run(queue, handlers, resident, graphs, invocation).launch(clusters);
  // The last of the work may be a host call's uploads. Asking for the stream makes the queue wait for those too.
  queue.stream();
}

}  // namespace rabbet::cuda
