#include "backends/cuda/graphs/cluster.h"

#include <algorithm>

#include "backends/cuda/graphs/dependencies.h"
#include "backends/cuda/steps.h"

namespace rabbet::cuda {
namespace {

// With fewer nodes, building a graph and keeping its addresses current costs more than its one launch saves.
constexpr int64_t kSmallestGraph = 3;
// A loop's condition is emitted twice, so loops within conditions double at each level.
constexpr int kDeepestCondition = 8;

using StepList = std::vector<const Step*>;

// Appends `steps` to `list` without their empty copies, which the driver refuses.
StepList list_of(const Steps& steps, StepList list = {}) {
  for (const Step& step : steps) {
    const auto* copy = std::get_if<Copy>(&step.action);
    if (copy == nullptr || copy->to.bytes > 0) list.push_back(&step);
  }
  return list;
}

bool is_worth_a_graph(const Cluster& cluster) {
  return std::ssize(cluster.members) >= kSmallestGraph ||
         std::ranges::any_of(cluster.members, [](const Member& member) { return !member.regions.empty(); });
}

class Clusterer {
 public:
  explicit Clusterer(const GraphSupport& support) : support_(support) {}

  // Groups the steps into layers that run in order. Steps that can be nodes of a CUDA graph go in odd layers, and the
  // others in even ones. Each step takes the first such layer that is not before any of its dependencies. So with
  // kernels a, b and c, and a host call h that needs only a and that only c needs, the clusters are {a, b}, {h} and
  // {c}.
  //
  // No dependency points backwards, so there is no cycle. Every step past the first odd layer depends on the layer
  // before its own, so merging two odd layers would make a cycle.
  Clusters cluster(const StepList& steps, bool is_within_graph) {
    const std::vector<Dims> dependencies = dependencies_of(steps);
    Clusters layers;
    Dims layer_of(steps.size()), place_of(steps.size());
    for (size_t i = 0; i < steps.size(); ++i) {
      const bool is_node = can_be_node(*steps[i]);
      int64_t& layer = layer_of[i];
      for (const int64_t earlier : dependencies[i]) layer = std::max(layer, layer_of[earlier]);
      if ((layer % 2 == 1) != is_node) ++layer;
      if (layer >= std::ssize(layers)) layers.resize(layer + 1);

      Member member = {.step = steps[i], .regions = cluster_regions(*steps[i], is_node)};
      for (const int64_t earlier : dependencies[i]) {
        if (layer_of[earlier] == layer) member.after.push_back(place_of[earlier]);
      }
      place_of[i] = std::ssize(layers[layer].members);
      layers[layer].members.push_back(std::move(member));
    }
    for (size_t odd = 1; odd < layers.size(); odd += 2) {
      layers[odd].is_graph = !is_within_graph && is_worth_a_graph(layers[odd]);
    }
    std::erase_if(layers, [](const Cluster& layer) { return layer.members.empty(); });
    return layers;
  }

 private:
  bool can_be_node(const Step& step) const {
    return support_.kernels && !has<HostCall>(step) && !has<Factorisation>(step) &&
           (support_.loops || !has<Loop>(step)) && (support_.branches || !has<Branch>(step));
  }

  std::vector<Clusters> cluster_regions(const Step& step, bool is_node) {
    std::vector<Clusters> regions;
    if (const auto* loop = std::get_if<Loop>(&step.action)) {
      if (++condition_depth_ > kDeepestCondition) {
        throw unimplemented(step.location, "while: loops are nested too deeply within conditions");
      }
      regions.push_back(cluster(list_of(loop->condition), is_node));
      --condition_depth_;
      regions.push_back(cluster(list_of(loop->condition, list_of(loop->body)), is_node));
    } else {
      for (const Steps* branch : regions_of(step)) regions.push_back(cluster(list_of(*branch), is_node));
    }
    return regions;
  }

  const GraphSupport support_;
  int condition_depth_ = 0;
};

}  // namespace

Clusters cluster(const Steps& steps, const GraphSupport& support) {
  return Clusterer(support).cluster(list_of(steps), /*is_within_graph=*/false);
}

}  // namespace rabbet::cuda
