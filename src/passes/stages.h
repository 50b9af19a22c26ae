#pragma once

#include "passes/pipeline.h"

// The stages of the pipeline that have no use outside it. Each returns its very argument if it finds nothing to do.

namespace rabbet::passes {

// Lowers Map, BitcastResize, BatchNorm and the commonest SelectAndScatter to simpler ops, and makes Cholesky and
// TriangularSolve of narrow floats work in f32.
GraphPtr expand_composites(const GraphPtr& graph);

// Replaces calls of LAPACK with ops, and drops the masks and loops round them that those ops make needless.
GraphPtr replace_lapack(const GraphPtr& graph, const MatrixPolicy& policy);

// Unrolls Cholesky, Lu and TriangularSolve of tiny matrices into elementwise ops on their entries, and makes loops of
// the ops that `policy` expands.
GraphPtr expand_matrices(const GraphPtr& graph, const MatrixPolicy& policy);

// Makes products and long sums accumulate in a type that is wide enough.
GraphPtr widen_accumulators(const GraphPtr& graph);

// Unrolls binary searches of many queries, and skips them where the table is evenly spaced. It follows hoisting.
GraphPtr unroll_searches(const GraphPtr& graph);

// Does the work of long loops that depends only on their counters for many trips at once. It follows hoisting.
GraphPtr look_ahead(const GraphPtr& graph);

// Removes the carries of loops, and the arguments and results of cases, that nothing needs. There must be no Call.
GraphPtr prune_control_flow(const GraphPtr& graph);

}  // namespace rabbet::passes
