#pragma once

#include "backends/cuda/compile.h"
#include "ir/builder.h"
#include "passes/respell.h"

// Rewrites that give each op of a graph enough parallel work for a GPU, or hand it to one of NVIDIA's libraries.
// A rule for a node builds what stands for it, and that node's operands and regions are those of the new graph.

namespace rabbet::cuda::rules {

// The kinds of Routine here. The others are the passes of a radix sort: see kernel/gpu/radix.h.
inline constexpr std::string_view kProductRoutine = "cublasLtMatmul", kTransformRoutine = "cufftExec";

// Runs each loop that treats the lanes of a batch alone as a ForAll, if one block can do a lane's work.
GraphPtr with_loops_by_lanes(const GraphPtr& graph);

// As a Routine if it is large and there is a library, and otherwise as products with small matrices.
Values fft(Builder& builder, const Node& node, const Setup& setup);
// What such a Routine asks for. It has no spans yet.
Transform transform_of(const Node& routine);

// As a radix sort, or with a comparator that settles ties by position.
Values sort(Builder& builder, const Node& node);
// As sorts of short runs, each of which passes on its best.
Values top_k(Builder& builder, const Node& node);
// Sorts each row of unsigned `keys`, which have so many `bits`, and gives the position that each came from too.
std::pair<Value, Value> sorted_with_positions(Builder& builder, Value keys, int bits);
// The rows of `x` along its first axis, in `order`.
Value reordered(Builder& builder, Value x, Value order);

// Combines the updates that meet before it applies them, if they may be very many and can be regrouped.
Values crowded_scatter(Builder& builder, const Node& node);
// Updates that may meet are sorted by where they go. No other scatter says that it is `sorted`.
Values scatter(Builder& builder, const Node& node);

// Whether it has so many holes in its input as to be worth splitting into plain ones.
bool pays_in_phases(const Node& node);
// As a product of its input's patches if it is large, and otherwise with explicit padding.
Values convolution(Builder& builder, const Node& node, const Setup& setup);

// The sizes of a product, which has a batch of m by n results, each of k terms.
struct ProductSizes {
  int64_t batch = 1, m = 1, n = 1, k = 1;
};
// Whether a product that sums in `element` would run faster in cuBLASLt than in a generated kernel.
bool suits_blas(const ProductSizes& sizes, ElementType element, ElementType lhs, ElementType rhs);
// Makes a Routine of each such Dot, with the rounding or the addition that follows it.
GraphPtr with_library_products(const GraphPtr& graph, const Setup& setup);
// What such a Routine asks for. It has no spans yet.
Product product_of(const Node& routine);
// The narrower type of the weights of which `x` is an elementwise function or a view, if it is.
std::optional<ElementType> widened_from(Value x);

// Few results of many terms are computed in parts, so that there is work for the whole card.
Values dot(Builder& builder, const Node& node, const plan::Card& card);
GraphPtr with_reductions_in_parts(const GraphPtr& graph, const plan::Card& card);
Values scan(Builder& builder, const Node& node, const plan::Card& card);

// With an index that is an s32 and in range.
Values branch(Builder& builder, const Node& node);

inline Values unchanged(Builder& builder, const Node& node) { return builder.copy(node, node.operands).results(); }

inline ElementType position_type(int64_t count) { return count >= INT32_MAX ? ElementType::S64 : ElementType::S32; }

}  // namespace rabbet::cuda::rules
