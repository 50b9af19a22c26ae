#pragma once

#include "backends/cuda/program.h"

namespace rabbet::cuda {

// Which kinds of step may be nodes of a CUDA graph.
struct GraphSupport {
  bool kernels = true;  // Copies and products too. Without kernels there are no graphs.
  bool loops = true;
  bool branches = true;
};

struct Cluster;
// Clusters that run one after another.
using Clusters = std::vector<Cluster>;

struct Member {
  const Step* step = nullptr;
  Dims after;  // The earlier members of its cluster that it must follow.
  // For a branch, its branches. For a loop, its condition, and then one iteration: the body and the condition again.
  // Within a graph, each region is at most one cluster, which is not a graph of its own.
  std::vector<Clusters> regions;
};

struct Cluster {
  bool is_graph = false;  // If false, its members are launched directly, in order.
  std::vector<Member> members;
};

// Groups the steps that can be graph nodes into as few clusters as the other steps allow. The result points into
// `steps`.
Clusters cluster(const Steps& steps, const GraphSupport& support);

// Draws the clusters as text: a box for each graph, with a line for each step.
std::string draw(const Clusters& clusters);

}  // namespace rabbet::cuda
