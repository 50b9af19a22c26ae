#pragma once

#include <optional>

#include "ir/builder.h"
#include "passes/decompose.h"
#include "plan/target.h"

// Graph rewrites that prepare ops for the CPU's planner: GEMM packing, im2col, split-K and parallel scatters. Each rule
// builds a replacement for `node`, whose operands and regions are already in the new graph, or returns nothing.

namespace rabbet::cpu::rules {

using Replacement = std::optional<Values>;

// Whether `node` is a transposed convolution that multiplies enough inserted zeros to be worth splitting into several.
bool pays_in_phases(const Node& node);

// Whether a convolution is better run as a GEMM of its kernel with its input's patches (im2col), and that rewrite.
bool pays_as_product(const Node& node, const plan::Target& target);
Values as_product(Builder& builder, const Node& convolution);

// Whether `node` is a Dot whose algorithm has several bf16 passes, and the target runs those sooner than one in f32.
bool pays_in_bf16_passes(const Node& node, const plan::Target& target);
Values in_bf16_passes(Builder& builder, const Node& dot);

// A Dot as an Op::Gemm of packed operands, if that pays.
Replacement gemm(Builder& builder, const Node& node, const plan::Target& target);
// The same if one operand is a large constant, however few rows the other has. The pack does not depend on them.
Replacement gemm_of_constant(Builder& builder, const Node& node, const plan::Target& target);
// These adjust ops that stay ordinary reductions, so that the planner makes better loops of them.
Replacement convolution(Builder& builder, const Node& node, const plan::Target& target);
Replacement dot(Builder& builder, const Node& node, const plan::Target& target);
Replacement scan(Builder& builder, const Node& node);

// Turns the large scatters of a whole graph into work that threads can share, where that pays. See scatter.cc.
GraphPtr without_serial_scatters(const GraphPtr& graph);

// Forces `x` into memory: a barrier keeps its consumers from fusing or recomputing it.
inline Value stored(Builder& builder, Value x) { return builder.add({.op = Op::Barrier, .operands = {x}}).result(); }

// Transposing a product's right operand pays once this many rows use it.
inline constexpr int64_t kRowsToTranspose = 12;
// How many ops are followed back from an operand, to see whether it is dequantised weights.
inline constexpr int kMostUnpackingOps = 12;
// Fewer columns than this waste too much of a vector.
inline constexpr int64_t kFewestColumns = 8;

// Whether a product of these sizes gains more from a GEMM's blocking than its packing costs. `is_laid_out` says that
// the columns of the right operand are already side by side.
bool pays_as_gemm(int64_t rows, const Type& rhs, bool is_laid_out, const plan::Target& target);

// The last axis of `x` that is longer than 1.
inline int64_t innermost_axis(Value x) {
  int64_t axis = x.type().rank() - 1;
  while (axis > 0 && x.dims()[axis] == 1) --axis;
  return axis;
}

// A reduction with few results keeps only one thread busy. This returns how many parts to split its first reduced axis
// into, whose length is `extent`, so that each part is reduced alone. It is 1 for no split.
int64_t parts_for_threads(int64_t independent_results, int64_t terms, int64_t work, int64_t extent);
// Splits each long reduction with few results as parts_for_threads says.
GraphPtr with_reductions_in_parts(const GraphPtr& graph);

}  // namespace rabbet::cpu::rules
