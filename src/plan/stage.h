#pragma once

#include <vector>

#include "ir/graph.h"
#include "plan/index.h"

namespace rabbet::plan {

// A load from an array that is not fused into the stage.
struct Read {
  Value source;
  Index offset;
};

// Arithmetic that is redone whenever one of `variables` moves.
struct Work {
  Variables variables = 0;
  double instructions = 0;
};

// A position along a variable at which a pad or concatenation switches from one operand to another.
struct SplitPoint {
  int64_t variable = 0;
  int64_t position = 0;
  auto operator<=>(const SplitPoint&) const = default;
};

// What a schedule may do with the points along one axis of a stage. For a plain map, anything. For x.at[rows].add(u),
// two rows of u may land on one row of x, so that axis runs in order, while the columns can be tiled or vectorised.
struct Axis {
  bool is_parallel = true;     // Its points write different elements, so tiles may run them at the same time.
  bool may_have_lanes = true;  // Its points are a fixed distance apart in the output.
  bool may_repeat = true;      // Running a point twice does no harm, as it does not add to what is in memory.
  bool is_scanned = false;     // Whether a scan runs along it. The anchor's terms cover it, so its extent is 1.
  bool is_ragged = false;      // Each point has its own run of terms, so no two can share a loop over them.
};

// A stage's iteration domain: the points of its root's result, or of the update if the root updates in place.
struct Domain {
  Dims dims;
  std::vector<Axis> axes;
};
Domain domain_of(const Node& root);
// Whether `node` has loops of its own, as a scan or a scatter does, so that a reader cannot make one element alone.
bool is_sequential(const Node& node);

// The fused ops of one loop nest. The stage's first variables run over its domain. The variables from `first_term` run
// over the terms of its anchor, and any others over the terms of reductions so short that they are unrolled.
struct Stage : Domain {
  // The scanned axis, or the rank if there is none.
  int64_t scanned_axis() const;
  bool scans() const { return scanned_axis() < std::ssize(axes); }
  bool may_repeat() const;
  bool is_ragged() const;
  // The last axis that is longer than 1, if it may have lanes. Otherwise -1.
  int64_t innermost_lanes() const;

  const Node* root = nullptr;
  // The used results of the root, and of other nodes that the stage computes at the same offsets.
  Values outputs;
  // Outputs of a sparse scatter that start as a constant and are never read afterwards. They are set to that constant
  // only where updates land.
  Values sparse_outputs;
  // The offset at which each point stores its outputs.
  Index written;
  std::string_view reason;  // Why its root is stored, and not fused into what reads it.

  // The one long reduction that the stage computes, if any. `anchor_point` is linear in the variables.
  const Node* anchor = nullptr;
  Point anchor_point;
  Dims terms;
  int64_t first_term = 0;
  bool reassociates = false;  // The anchor may be reassociated: its terms may be combined in any order.

  std::vector<int> used;  // The ids of the values that the stage computes or reads, ascending.
  Dims extents;           // The extent of each variable.
  std::vector<Read> reads;
  std::vector<Work> work;
  std::vector<SplitPoint> split_points;
  int element_bytes = 1;  // The width of the widest scalar that the stage does much work on. It sets the lane count.
};

// DynamicUpdateSlice and Scatter, whose results start as their operands. A tiny update is an ordinary op.
bool updates_in_place(const Node& node);
// Whether the region is elementwise ops on scalars, and so can run in each lane of a vector.
bool is_lanewise(const Graph& region);
// Whether `node` has a region that is not lanewise. Such a region needs a plan of its own, so the node runs one element
// at a time on one thread.
bool has_general_region(const Node& node);
// Whether `reduction` may be reassociated, so that its terms are combined in any order. `is_first_used` says whether
// anything uses its first result.
bool may_reassociate(const Node& reduction, bool is_first_used);
// How far `offset` moves as `variable` takes its first step. Indices known only at run time count as fixed.
int64_t step_of(const Index& offset, int64_t variable, IndexSpace& space);
// The largest constant by which the stage divides `variable`, or 1. Blocks that start at its multiples need no
// division.
int64_t grain_of(const Stage& stage, int64_t variable);
// `offset`, with the first variables at `point`.
Index offset_at(const Index& offset, const Point& point, IndexSpace& space);
// The scalar that `atom` stands for, if it is the start of one of the stage's dynamic slices. Otherwise no value.
Value slice_start_of(const Stage& stage, const Atom& atom);
// Roughly how many instructions one element of the node's result takes, or one term if the node is a reduction.
double instructions_of(const Node& node);

}  // namespace rabbet::plan
