#pragma once

#include <map>
#include <optional>
#include <vector>

#include "ir/builder.h"

// The proof that a graph is separable along an axis: that it treats each place along that axis, each *lane*, alone. In
//
//   while any(i < n):                            // i, n: s32[B]
//     h = select(i < n, tanh(dot(h, w)), h)      // h: f32[B,8], w: f32[8,8]
//     i = select(i < n, i + 1, i)
//
// the proof starts from axis 0 of `i < n`, and follows it through every op, by the factors that the partitioner uses
// too (partition/factors.h). It finds axis 0 of i and h. It would fail at a sum or a shift along that axis. The `any`
// is such a sum, and passes only because a lane that is done holds its state (mask.h).
//
// Values that depend on no carry, such as n and w, get no axis. An op that needs them by lanes slices them itself.

namespace rabbet::passes {

inline constexpr int64_t kWhole = -1;

// What is proved of one use of a graph.
struct Separation {
  struct Use {
    // The batch's axis in each operand and then in each result, or kWhole. Empty if the node does not meet the batch.
    Dims axes;
    std::vector<Separation> regions;

    int64_t result_axis(const Node& node, int64_t result) const {
      return axes.empty() ? kWhole : axes[std::ssize(node.operands) + result];
    }
  };

  const Graph* graph = nullptr;
  Dims axes;                 // By value. An axis may be a multiple of the batch, with each lane's elements together.
  std::vector<bool> varies;  // By value.
  std::vector<Use> nodes;
};

// Proves `graph` separable into `lanes`, starting from `axis` of `seed`, a value of the graph or of a region in it.
// Its parameters get axes only if `parameters_vary`.
std::optional<Separation> separate(const Graph& graph, Value seed, int64_t axis, int64_t lanes, bool parameters_vary);

// Tries the same proof from every axis in `graph` that is a multiple of `lanes`, constants' too. Gives the node that
// stops it, or null. `lanes` should be a prime that no other axis has as a factor.
const Node* find_inseparable(const Graph& graph, int64_t lanes);

// Which lanes to compute, and how.
struct Slicing {
  int64_t lanes = 0, size = 0;  // Of the batch, and of a slice.
  // Each array of the slice has the batch as its last axis, so that every op has whole vectors (a structure of arrays).
  bool is_batch_last = false;
};

// Builds the separated graph for the slice whose first lane is `start`, an s64. Arguments may be whole or already
// sliced. Results are sliced along their `result_axes`, which may name an axis for one that has none, and have their
// own layout.
Values build_slice(Builder& builder, const Separation& separation, const Slicing& slicing, Value start,
                   const Values& arguments, const Dims& result_axes);

// The op of `node` on `operands` whose batch axes, those of `use`, have been moved to the end. So have its results'.
// They have `types` before that move.
Values with_batch_last(Builder& builder, const Node& node, const Separation::Use& use, Values operands,
                       std::vector<Type> types);
Value batch_to_last(Builder& builder, Value x, int64_t axis);
Value batch_from_last(Builder& builder, Value x, int64_t axis);

}  // namespace rabbet::passes
