#pragma once

#include <array>
#include <optional>
#include <vector>

#include "eval/evaluate.h"
#include "eval/scalar.h"

namespace rabbet::eval {

// A region from scalars to scalars, ready to be run many times. If it holds only elementwise ops, as nearly all do, a
// run allocates nothing.
class Region {
 public:
  Region(const Graph& graph, const Hooks& hooks);

  void set_argument(size_t i, Scalar value) { slots_[i] = value; }
  void run();
  // Valid until an argument is set.
  Scalar result(size_t i = 0) const { return slots_[results_[i]]; }

  Scalar operator()(Scalar x, Scalar y) {
    set_argument(0, x);
    set_argument(1, y);
    run();
    return result();
  }

 private:
  using Slots = std::vector<int>;

  struct Step {
    ScalarOp op;
    std::array<int, 3> operands;
    int result;
  };

  int new_slot(Scalar value = {});
  // These translate a graph or a node into scalar steps, and return the slots of its results. They return nothing if it
  // is not all elementwise.
  std::optional<Slots> flatten(const Graph& graph, const Slots& arguments);
  std::optional<Slots> flatten(const Node& node, const Slots& operands);
  void run_on_literals();

  const Graph& graph_;
  const Hooks& hooks_;
  std::vector<Scalar> slots_;  // The arguments come first.
  std::vector<Step> steps_;
  Slots results_;
  bool is_flat_ = false;
};

}  // namespace rabbet::eval
