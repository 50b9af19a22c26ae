#pragma once

#include <deque>
#include <limits>
#include <map>
#include <memory>

#include "plan/access.h"
#include "plan/stage.h"

// The stages that fusion (fusion.h) is building. Fusion decides where each node is computed, and this follows a stage's
// indices through the nodes that it is given. For y = exp(transpose(x)), the stage of y asks for the transpose at
// (i0, i1). If fusion has that computed there too, the stage next asks for x at (i1, i0).

namespace rabbet::plan {

// A larger array would not stay in the cache.
inline constexpr int64_t kMostCachedElements = 1 << 20;
inline constexpr int kNever = std::numeric_limits<int>::max();

// A stage's request for an element of a node.
struct Use {
  int stage = 0;
  std::shared_ptr<const Point> point;
  double count = 0;  // How many elements the stage asks for in all.
  int depth = 0;
  int nesting = 0;  // How many reductions lie between the stage's root and this use.
  int64_t unrolled = 1;
  bool conditional = false;

  Use at(Point source) const {
    Use moved = *this;
    moved.point = std::make_shared<const Point>(std::move(source));
    return moved;
  }
};

// All that has been asked of a node.
struct Demand {
  std::vector<std::pair<Use, Value>> uses;
  int first_whole_use = kNever;  // The id of the first node that needs it in memory.
};

struct Draft : Stage {
  double epilogue = 0;
  std::map<int, double> instructions_by_width;
  std::map<std::tuple<int, size_t, int64_t>, int64_t> unrolled_variables;
};

class Drafts {
 public:
  Drafts(const Graph& graph, const std::vector<int>& use_counts, IndexSpace& space)
      : space_(space), use_counts_(use_counts), demands_(graph.nodes.size()) {}

  const Draft& operator[](int stage) const { return stages_[stage]; }
  // It is complete once all the node's readers have been placed.
  Demand take_demand(const Node& node) { return std::move(demands_[node.id]); }

  // These ask for whole arrays in memory: `value` for the node numbered `user`, or the first `count` operands of
  // `node`.
  void need_whole(Value value, int user);
  void need_whole_operands(const Node& node, size_t count);

  // These store a node, whose elements take `cost` instructions each: in a new stage, or as one more output of that of
  // `use`.
  void start_stage(const Node& root, double cost, std::string_view reason);
  void join_stage(const Node& node, const Use& use, double cost);
  // The stage of `use` computes an element of `node`, and asks for the elements of its operands.
  void compute(const Node& node, const Use& use);
  // The stage of `use` loads an element of `value`.
  void load(Value value, const Use& use);

  // The stages, earliest root first.
  std::vector<Stage> finish();

 private:
  void want(Value value, Use use);
  void add_outputs(Stage& stage, const Node& node) const;
  void start_scatter(const Node& scatter, const Use& use);
  void start_segments(const Node& node, const Use& use);
  Point start_anchor(Draft& stage, const Node& node, const Point& point);
  void start_gemm(const Node& gemm, const Use& use);
  Index new_variable(Stage& stage, int64_t extent);
  void compute_reduction(const Node& node, const Use& use);
  Point starts_of(const Node& node, const Dims& dims);
  void want_scalars(const Node& node, size_t first, const Use& use);
  void want_piece(const Node& node, Value operand, Piece piece, const Use& use);
  Point want_indexed(const Node& node, const IndexingAxes& axes, Value indices, const Dims& window, const Use& use);
  void note_work(const Node& node, const Use& use, double extra = 0);

  IndexSpace& space_;
  const std::vector<int>& use_counts_;
  std::vector<Demand> demands_;
  std::deque<Draft> stages_;  // Latest root first.
};

bool takes_whole_arrays(Op op);
// Whether a reduction keeps its loop over terms. A shorter one is unrolled.
bool is_long_reduction(const Node& node);

}  // namespace rabbet::plan
