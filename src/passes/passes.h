#pragma once

#include "ir/graph.h"

// The target-independent graph passes. Each maps a graph to one with the same signature and meaning, regions included.
// pipeline.cc has their order, and decompose.h has the lowerings that a back end may choose to apply.

namespace rabbet::passes {

// Transposes the operands and results of custom calls into the layouts that their handlers want, and marks the calls
// `laid_out`. Every back end runs it.
GraphPtr make_layouts_explicit(const GraphPtr& graph);

// Replaces what has no implementation of its own on any back end: Rng, RngBitGenerator, and the custom calls that
// are the compiler's business, such as ApproxTopK and Sharding. Every back end runs it.
GraphPtr expand_intrinsics(const GraphPtr& graph);

// Turns windows that are running reductions into Scans, and makes the padding of other windows explicit. Every back end
// runs it.
GraphPtr lower_windows(const GraphPtr& graph);

// Constant folding, CSE, algebraic simplification, and the simplification of loops and branches.
GraphPtr simplify(const GraphPtr& graph);

// Loop-invariant code motion (LICM). There must be no Call.
GraphPtr hoist_invariants(const GraphPtr& graph);

// Limits the rounding error of long scatter-adds, by compensated summation or a wider type. They are no longer
// recognisable as sums afterwards, so a back end that generates code runs this itself, on the scatters that it has no
// better lowering for.
GraphPtr compensate_scatters(const GraphPtr& graph);

// The whole target-neutral pipeline for back ends that generate code. Afterwards:
//  - There is no Call, Map, BitcastResize, BatchNorm, Rng or RngBitGenerator, and no linear algebra on narrow floats.
//  - A value without elements is a parameter, a constant, or a result of an op that has other results or effects. It
//    is an operand only of While, Case, CustomCall and Barrier.
//  - The result of a Dot or Convolution is no narrow float, and its type holds every value of the operands. Those keep
//    the types that they have in memory, such as bf16 or s8, so that a back end can choose its multiply unit.
//  - A sum or product of more than kShortSum narrow floats works in f32, and a long running product of f32 in f64.
//  - ReduceWindow has no padding or base dilation, and one that means a running reduction is a Scan.
//  - A constant whose elements are all equal is a scalar, broadcast.
//  - A loop's body returns an unchanged parameter as that very parameter, and computes little that does not vary.
//  - Custom calls are laid out.
GraphPtr optimize(const GraphPtr& graph);

}  // namespace rabbet::passes
