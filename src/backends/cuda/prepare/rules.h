#pragma once

#include "backends/cuda/program.h"
#include "ir/builder.h"
#include "passes/respell.h"

// Each rule builds what stands for `node` on a GPU. Its operands and regions are those of the new graph.

namespace rabbet::cuda::rules {

// With a comparator that settles ties by position.
Values sort(Builder& builder, const Node& node);
// Many updates that may meet are sorted by where they go. No other scatter says that it is `sorted`.
Values scatter(Builder& builder, const Node& node);

// With explicit padding.
Values convolution(Builder& builder, const Node& node);
// A large one becomes a Routine, if there is a library to call. That is the only kind of Routine here.
Values dot(Builder& builder, const Node& node, bool has_blas);
// What such a Routine asks for. It has no spans yet.
Product product_of(const Node& routine);

// Few results of many terms are computed in parts, so that there is work for the whole card.
Values reduce(Builder& builder, const Node& node);
Values scan(Builder& builder, const Node& node);

// With an index that is an s32 and in range.
Values branch(Builder& builder, const Node& node);

inline Values unchanged(Builder& builder, const Node& node) { return builder.copy(node, node.operands).results(); }

// Into how many parts to cut the terms of `results`, given whether neighbouring terms are neighbours in memory.
int64_t parts_for_blocks(int64_t results, int64_t terms, bool is_along_terms, int64_t extent);

}  // namespace rabbet::cuda::rules
