#pragma once

#include "backends/cuda/graphs/cluster.h"
#include "backends/cuda/graphs/recordings.h"

namespace rabbet::cuda {

// A cluster as a CUDA graph that is ready to launch. Its functions need an Access, which must be Sole if `recordings`
// lack a library's call at the given addresses. `idle` is the stream on which such a call is captured.
class Instance {
 public:
  Instance(const Cluster& cluster, const Resident& resident, Recordings& recordings, const Addresses& addresses,
           abi::Stream* idle);

  // Changes only the nodes whose memory has moved. If this fails, the graph must not be launched.
  void update(const Addresses& addresses, abi::Stream* idle);
  void launch(abi::Stream* stream) const;

 private:
  using Nodes = std::vector<abi::Node*>;

  // A node that holds addresses. That of a loop or a branch is a kernel which sets `condition`.
  struct Binding {
    const Step* step;
    abi::Node* node = nullptr;
    abi::Condition condition = 0;
  };

  // Each takes the nodes to follow, and gives those that its successors must follow.
  Nodes add(const Cluster& cluster, abi::Graph* graph, const Nodes& after);
  Nodes add(const Clusters& region, abi::Graph* graph, Nodes after);
  abi::Node* add(const Member& member, abi::Graph* graph, const Nodes& after);
  abi::Node* add(Binding binding, abi::Graph* graph, const Nodes& after);

  // Calls whichever of `kernel`, `copy` and `child` suits the node, with the parameters that the driver needs.
  void describe(const Binding& binding, FunctionRef<void(const abi::KernelParams*)> kernel,
                FunctionRef<void(const abi::CopyParams*)> copy, FunctionRef<void(abi::Graph*)> child) const;
  abi::Context* context() const { return resident_.gpu().context().handle(); }

  const Resident& resident_;
  Recordings& recordings_;
  Addresses addresses_;
  abi::Stream* idle_;
  std::vector<Binding> bindings_;
  OwnedGraph graph_;  // Kept because updates refer to its nodes.
  Owned<abi::GraphExec, &Driver::destroy_exec> exec_;
};

}  // namespace rabbet::cuda
