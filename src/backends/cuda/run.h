#pragma once

#include "backends/cuda/graphs/graphs.h"

namespace rabbet::cuda {

using Handlers = std::unordered_map<const HostCall*, std::unique_ptr<runtime::CustomCall>>;

// Enqueues all of a run's work on `queue`. The caller then calls the queue's wait() or leave().
void launch(Queue& queue, const Clusters& clusters, const Handlers& handlers, Resident& resident, Graphs& graphs,
            const runtime::Invocation& invocation);

}  // namespace rabbet::cuda
