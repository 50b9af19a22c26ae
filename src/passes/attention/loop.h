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
// No fixed pattern is matched. A slice of the scores is pushed up through the ops that compute them, by the same
// factors that the partitioner uses, until it reaches small arrays (find.cc). The loop recomputes its scores, so the
// forward pass need not keep any (build.cc). Each op rounds as it did, and only sums are reassociated. Under a mask, a
// block also takes only a slice of the keys (mask.cc). Where a block of all heads would outgrow the caches, the loop
// takes a few heads at a time.

namespace rabbet::passes::attention {

inline constexpr int64_t kWhole = -1;
// A block has at least this many queries, so that its products take longer than adding them to their totals.
inline constexpr int64_t kLeastBlock = 128;

enum class Role : uint8_t {
  Other,
  Scores,
  Statistic,  // A reduction of scores, such as the maximum of each row, or what elementwise ops make of one.
};

// A value and the axis along which it is sliced, or kWhole if all of it is needed. Parts sort in the graph's order.
struct Part {
  Value value;
  int64_t axis = kWhole;

  bool operator<(const Part& other) const {
    return std::pair(value.id(), axis) < std::pair(other.value.id(), other.axis);
  }
};
using Parts = std::vector<Part>;

// If `axis` of one of the node's arrays is sliced, returns how all of them are: the operands, then the result. `array`
// counts in that order too. Empty if the node cannot be sliced that way.
Parts parts_along(const Node& node, size_t array, int64_t axis);
bool keeps_elements_apart(Op op);

// The axis of the keys or of the heads, and its position in each part of a loop.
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
  // `factors` are the arrays whose magnitudes are checked at run time. If none has an element beyond m, where m is from
  // 1 to `limit`, nothing overflows. The logits are then within gain * m^degree of what they would be if the product of
  // queries and keys were zero.
  Values factors;
  double limit = 0, gain = 1;
  int degree = 0;
};

// One loop: the products that it replaces, and how it computes their operands. Its parts are sliced along the queries.
struct Loop {
  int64_t length = 0;
  int64_t scores_bytes = 0;
  std::vector<Parts> products;       // Each has its operands and its result.
  std::map<Part, Parts> recomputed;  // With the parts of their operands.
  std::set<Part> inputs;
  // The scores are transposed, as for grouped heads. The planner then cannot keep the rows in one nest, even forwards.
  bool reorders_rows = false;
  std::optional<Axis> heads;  // An axis that nothing sums over, so the loop can take a few heads at a time.
  std::optional<Mask> mask;

  bool sums_over_queries() const;
};

// The loops that could be made of scores of `least_bytes` or more, in the order of their first products.
std::vector<Loop> find_loops(const Graph& graph, int64_t least_bytes);

// `roles` is indexed by value id. The keys are the longest axis of the scores apart from the queries, and each
// statistic reduces them.
std::optional<Axis> find_keys(const Loop& loop, const std::vector<Role>& roles);
std::optional<Axis> find_heads(const Loop& loop, const std::vector<Role>& roles);
std::optional<Mask> find_mask(const Loop& loop, const std::vector<Role>& roles);
// An upper bound on how far the product of queries and keys moves a logit. It is infinite if a factor is too large or a
// NaN. `table` maps the values of the original graph to the new ones.
Value radius_of(Builder& builder, const Mask& mask, const Values& table);
// The first and the last key that affect the result, as two s32 scalars. `bias` is what a block's logits would be if
// the product of queries and keys were zero.
std::pair<Value, Value> live_keys(Builder& builder, const Mask& mask, Value bias, Value radius);

}  // namespace rabbet::passes::attention
