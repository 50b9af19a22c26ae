#include "backends/cuda/graphs/cluster.h"

namespace rabbet::cuda {
namespace {

std::string describe(const Launch& launch) {
  const std::string share =
      launch.elements_per_thread > 1 ? text(", up to {} elements each", launch.elements_per_thread) : "";
  return text("kernel, {} x {} threads{}", product(launch.grid), product(launch.block), share);
}
std::string describe(const Copy& copy) { return text("copy of {} bytes", copy.to.bytes); }
std::string describe(const Product& it) {
  constexpr std::string_view kEpilogues[] = {"", ", plus a bias", ", plus an array"};
  return text("cuBLASLt, {} of {} x {} x {} in {}{}", it.batch, it.m, it.k, it.n,
              it.allows_tf32 ? "tf32" : to_string(it.lhs.element), kEpilogues[static_cast<int>(it.epilogue)]);
}
std::string describe(const Transform& it) { return text("cuFFT, {} of {}", it.batch, join(it.lengths, " x ")); }
std::string describe(const Factorisation& it) { return text("cuSOLVER, {} of {} x {}", it.batch, it.rows, it.columns); }
std::string describe(const HostCall&) { return "on the host"; }
std::string describe(const Loop&) { return "loop"; }
std::string describe(const Branch&) { return "branch"; }

class Drawing {
 public:
  void draw(const Clusters& clusters, const std::string& margin, bool is_within_graph) {
    for (const Cluster& cluster : clusters) {
      if (cluster.is_graph) lines += text("{}┌─ graph {}\n", margin, ++graphs_);
      draw_members(cluster, cluster.is_graph ? margin + "│ " : margin, cluster.is_graph || is_within_graph);
      if (cluster.is_graph) lines += margin + "└─\n";
    }
  }

  std::string lines;

 private:
  void draw_members(const Cluster& cluster, const std::string& margin, bool are_nodes) {
    Dims numbers;
    for (const Member& member : cluster.members) {
      const Step& step = *member.step;
      lines += text("{}{} {}: {}", margin, numbers.emplace_back(steps_++), step.name,
                    std::visit([](const auto& action) { return describe(action); }, step.action));
      if (!member.regions.empty()) lines += are_nodes ? " on the GPU" : " on the host";
      if (are_nodes && !member.after.empty()) lines += text(", after {}", join(pick(numbers, member.after), " "));
      lines += '\n';
      const bool is_loop = std::holds_alternative<Loop>(step.action);
      for (size_t i = 0; i < member.regions.size(); ++i) {
        lines += text("{}  {}\n", margin, !is_loop ? text("case {}:", i) : i == 0 ? "first:" : "each trip:");
        draw(member.regions[i], margin + "    ", are_nodes);
      }
    }
  }

  int64_t graphs_ = 0, steps_ = 0;
};

}  // namespace

std::string draw(const Clusters& clusters) {
  Drawing drawing;
  drawing.draw(clusters, "", /*is_within_graph=*/false);
  return drawing.lines;
}

}  // namespace rabbet::cuda
