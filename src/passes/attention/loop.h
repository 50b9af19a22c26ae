#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "ir/builder.h"

// Runs attention in blocks of queries, so that its memory is linear in the length and masked keys can be skipped.
//
// *Scores* are a product that is far larger than its operands, and what elementwise ops make of that. Forwards, the
// planner makes them a few rows at a time. Backwards it cannot, as two products sum over the rows:
//
//   P = softmax(Q K')   dS = f(P, dO V')      for each block of queries:
//   dV = P' dO                                  p = softmax(q K')   ds = f(p, do V')
//   dK = dS' Q                          ->      dV += p' do
//   dQ = dS K                                   dK += ds' q
//                                               dQ[block] = ds K
//
// No spelling is matched. A slice of the scores is pushed up through the ops that make them, by the same factors that
// the partitioner uses, until it reaches small arrays (find.cc). The loop makes its own scores, so the forward pass
// need not keep any (build.cc). Each op rounds as it did, and only sums are regrouped. Under a mask, a block also takes
// only a slice of the keys (mask.cc). Where a block of all heads would outgrow the caches, the loop takes a few heads
// at a time.

namespace rabbet::passes::attention {

inline constexpr int64_t kWhole = -1;
// A block has at least this many queries, so that its products take longer than adding them to their totals.
inline constexpr int64_t kLeastBlock = 128;

enum class Role : uint8_t {
  Other,
  Scores,
  Statistic,  // A reduction of scores, such as the maximum of each row, or what elementwise ops make of one.
};

// A value that is cut along an axis, or is wanted whole. They are ordered as the graph is.
struct Part {
  Value value;
  int64_t axis = kWhole;

  bool operator<(const Part& other) const {
    return std::pair(value.id(), axis) < std::pair(other.value.id(), other.axis);
  }
};
using Parts = std::vector<Part>;

// The parts of its operands and then of its result that go with `axis` of one of those arrays. Empty if there are none.
Parts parts_along(const Node& node, size_t array, int64_t axis);
bool keeps_elements_apart(Op op);

// Another axis of the scores than the queries', followed through a loop: that of the keys, or of the heads.
struct Axis {
  int64_t of(const Part& part) const {
    const auto found = in_parts.find(part);
    return found == in_parts.end() ? kWhole : found->second;
  }

  int64_t length = 0;
  std::map<Part, int64_t> in_parts;
};

// The proof that keys whose logits are far below the largest of their row add exact zeros to every sum.
struct Mask {
  Axis keys;
  Part logits;  // What the softmax takes.
  // If no element of any factor is beyond m, which is from 1 to `limit`, nothing overflows. And then the logits are
  // within gain * m^degree of what they would be if the product of queries and keys were zero.
  Values factors;
  double limit = 0, gain = 1;
  int degree = 0;
};

// One loop: the products that it replaces, and how it makes their operands. Its parts are cut along the queries.
struct Loop {
  int64_t length = 0;
  int64_t scores_bytes = 0;
  std::vector<Parts> products;       // Each has its operands and its result.
  std::map<Part, Parts> recomputed;  // With the parts of their operands.
  std::set<Part> inputs;
  bool reorders_rows = false;  // As grouped heads do. The planner then cannot keep the rows in one nest, even forwards.
  std::optional<Axis> heads;   // An axis that nothing sums over, so that the loop can take a few of it at a time.
  std::optional<Mask> mask;

  bool sums_over_queries() const;
};

// The loops that could be made of scores of `least_bytes` or more, in the order of their first products.
std::vector<Loop> find_loops(const Graph& graph, int64_t least_bytes);

// `roles` are by value. The keys are the longest other axis of the scores, and each statistic reduces them.
std::optional<Axis> find_keys(const Loop& loop, const std::vector<Role>& roles);
std::optional<Axis> find_heads(const Loop& loop, const std::vector<Role>& roles);
std::optional<Mask> find_mask(const Loop& loop, const std::vector<Role>& roles);
// How far, at most, the product of queries and keys moves a logit. It is infinite if a factor is too large or a NaN.
// `table` has what stands for each value of the original graph.
Value radius_of(Builder& builder, const Mask& mask, const Values& table);
// The first and the last key that count, as two s32 scalars. `bias` is a block's logits when that product is zero.
std::pair<Value, Value> live_keys(Builder& builder, const Mask& mask, Value bias, Value radius);

}  // namespace rabbet::passes::attention
