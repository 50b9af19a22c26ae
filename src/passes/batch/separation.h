#pragma once

#include <map>
#include <optional>
#include <vector>

#include "ir/builder.h"
#include "passes/batch/mask.h"

// Proves a graph separable along an axis: that each position along that axis, each *lane*, is independent. In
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

// The proof for one use of a graph: where the batch axis is in each of its values and nodes.
struct Separation {
  struct Use {
    // The batch's axis in each operand and then in each result, or kWhole. Empty if the node does not meet the batch,
    // unless it is control flow or a barrier.
    Dims axes;
    std::vector<Separation> regions;

    int64_t result_axis(const Node& node, int64_t result) const {
      return axes.empty() ? kWhole : axes[std::ssize(node.operands) + result];
    }
  };

  const Graph* graph = nullptr;
  Dims axes;                 // By value. An axis may be a multiple of the batch, with each lane's elements together.
  std::vector<bool> varies;  // By value: whether it may depend on a carry or on a parameter that varies.
  std::vector<Use> nodes;
};

// Proves `graph` separable into `lanes`, starting from `axis` of `seed`, a value of the graph or of a region in it.
// Its parameters get axes only if `parameters_vary`.
std::optional<Separation> separate(const Graph& graph, Value seed, int64_t axis, int64_t lanes, bool parameters_vary,
                                   const MaskCopies& copies = {});

// Tries the same proof from every axis in `graph` that is a multiple of `lanes`, constants' too. Gives the node that
// stops it, or null. `lanes` should be a prime that no other axis has as a factor.
const Node* find_inseparable(const Graph& graph, int64_t lanes);

// Which lanes to compute, and how.
struct Slicing {
  int64_t lanes = 0, size = 0;  // How many lanes the batch has, and how many a slice has.
  // Each array of the slice has the batch as its last axis, so that every op has whole vectors (a structure of arrays).
  bool is_batch_last = false;
};

// Builds the separated graph for the slice whose first lane is `start`, an s64. Arguments may be whole or already
// sliced. Each result is sliced along its entry of `result_axes`, even if the proof gave it no axis, and keeps its
// original order of axes.
Values build_slice(Builder& builder, const Separation& separation, const Slicing& slicing, Value start,
                   const Values& arguments, const Dims& result_axes);

// Builds the op of `node` on `operands` whose batch axes, given by `use`, have been moved to the end. The results have
// the batch last too. `types` are the results' types before that move.
Values with_batch_last(Builder& builder, const Node& node, const Separation::Use& use, Values operands,
                       std::vector<Type> types);
Value batch_to_last(Builder& builder, Value x, int64_t axis);
Value batch_from_last(Builder& builder, Value x, int64_t axis);

}  // namespace rabbet::passes
