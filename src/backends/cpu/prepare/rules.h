#pragma once

#include <optional>

#include "ir/builder.h"
#include "passes/respell.h"
#include "plan/target.h"

// Each rule builds what stands for `node`, whose operands and regions are in the new graph, or declines.

namespace rabbet::cpu::rules {

using Replacement = std::optional<Values>;

// Whether `node` is a convolution that spends enough on the holes in its input to be worth several kernels.
bool pays_in_phases(const Node& node);

Replacement convolution(Builder& builder, const Node& node, const plan::Target& target);
Replacement dot(Builder& builder, const Node& node, const plan::Target& target);
Replacement reduce(Builder& builder, const Node& node);

// `x`, which no consumer may recompute or read through.
inline Value stored(Builder& builder, Value x) { return builder.add({.op = Op::Barrier, .operands = {x}}).result(); }

// Copying a product's right operand pays once this many rows use it: sooner if its columns are not yet side by side.
inline constexpr int64_t kRowsToTranspose = 12, kRowsToPack = 96;

// The columns of a register tile, or all of them if the matrix stays in the cache as it is.
int64_t panel_width(const Type& matrix, const plan::Target& target);
// `x` with the same elements, stored as panels of `width` along its last axis. The first `batch` axes stay outermost.
Value in_panels(Builder& builder, Value x, int64_t batch, int64_t width);

// A reduction of few results keeps only one thread busy. This is into how many parts to cut the `extent` of its first
// reduced axis, so that each part is reduced alone; 1 if it should stay whole.
int64_t parts_for_threads(int64_t independent_results, int64_t terms, int64_t work, int64_t extent);

}  // namespace rabbet::cpu::rules
