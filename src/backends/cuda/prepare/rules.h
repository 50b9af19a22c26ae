#pragma once

#include "backends/cuda/compile.h"
#include "ir/builder.h"
#include "passes/decompose.h"
#include "passes/pipeline.h"

// Rewrites that give each op of a graph enough parallel work for a GPU, or hand it to one of NVIDIA's libraries. A rule
// for a node builds its replacement, and that node's operands and regions are already those of the new graph.

namespace rabbet::cuda::rules {

// The kinds of Routine here. The others are the passes of a radix sort: see kernel/gpu/radix.h.
inline constexpr std::string_view kProductRoutine = "cublasLtMatmul", kTransformRoutine = "cufftExec",
                                  kSolverRoutine = "cusolverDn";

// Runs each loop that treats the lanes of a batch alone as a ForAll, if one block can do a lane's work.
GraphPtr with_loops_by_lanes(const GraphPtr& graph);

// Lowers an Fft to a call of cuFFT if it is large and the library is there, and otherwise to products with small
// matrices.
Values fft(Builder& builder, const Node& node, const Setup& setup);
// The Transform that a cuFFT Routine describes, without its spans.
Transform transform_of(const Node& routine);

// Whether an op of linear algebra is best done by cuSOLVER, and what else becomes of it.
bool suits_solver(Op op, const Type& matrices);
passes::Matrices without_solver(Op op, const Type& matrices);
// Lowers a Cholesky, Lu, Qr, Eigh or Svd to a call of cuSOLVER, and a TridiagonalSolve to a loop over its rows.
Values factorisation(Builder& builder, const Node& node);
// The Factorisation that a cuSOLVER Routine describes, without its spans.
Factorisation factorisation_of(const Node& routine);

// Lowers a Sort to a radix sort, or to a sorting network whose comparator breaks ties by position.
Values sort(Builder& builder, const Node& node);
// Lowers a TopK to sorts of short runs, each of which passes on its best k.
Values top_k(Builder& builder, const Node& node);
// Sorts each row of the unsigned `keys`, of which only the low `bits` are used. Also returns the position that each
// came from.
std::pair<Value, Value> sorted_with_positions(Builder& builder, Value keys, int bits);
// The rows of `x` along its first axis, in `order`.
Value reordered(Builder& builder, Value x, Value order);

// Combines a scatter's colliding updates before it applies them, if very many may collide and they can be reassociated.
Values crowded_scatter(Builder& builder, const Node& node);
// Sorts a scatter's updates by destination if they may collide. Afterwards, only such scatters are marked `sorted`.
Values scatter(Builder& builder, const Node& node);

// Whether `node` is a transposed convolution that multiplies enough inserted zeros to be worth splitting into plain
// ones.
bool pays_in_phases(const Node& node);
// Lowers a large convolution to a product with its input's patches (im2col), and makes the padding of any other
// explicit.
Values convolution(Builder& builder, const Node& node, const Setup& setup);

// The sizes of a product, which has a batch of m by n results, each of k terms.
struct ProductSizes {
  int64_t batch = 1, m = 1, n = 1, k = 1;
};
// Whether a product that sums in `element` would run faster in cuBLASLt than in a generated kernel.
bool suits_blas(const ProductSizes& sizes, ElementType element, ElementType lhs, ElementType rhs);
// Makes a cuBLASLt Routine of each Dot that suits the library, with the rounding or the addition that follows it.
GraphPtr with_library_products(const GraphPtr& graph, const Setup& setup);
// The Product that a cuBLASLt Routine describes, without its spans.
Product product_of(const Node& routine);
// If `x` is an elementwise function or a view of weights of a narrower type, returns that type.
std::optional<ElementType> widened_from(Value x);

// These split dots, reductions and scans with few results and many terms into parts (split-K), so that there is work
// for the whole card.
Values dot(Builder& builder, const Node& node, const plan::Card& card);
GraphPtr with_reductions_in_parts(const GraphPtr& graph, const plan::Card& card);
Values scan(Builder& builder, const Node& node, const plan::Card& card);

// Rewrites a Case so that its index is an s32 and in range.
Values branch(Builder& builder, const Node& node);

// A Routine carries the numbers of a step as its parameters. These give visitors that append numbers to those, and that
// read them back.
inline auto packer_of(RoutineAttrs& attrs) {
  return [&attrs](auto... numbers) { (attrs.parameters.push_back(static_cast<int64_t>(numbers)), ...); };
}
inline auto unpacker_of(const Node& routine) {
  return [next = routine.attrs<RoutineAttrs>().parameters.begin()]<typename... Numbers>(Numbers&... numbers) mutable {
    ((numbers = static_cast<Numbers>(*next++)), ...);
  };
}

inline Values unchanged(Builder& builder, const Node& node) { return builder.copy(node, node.operands).results(); }

inline ElementType position_type(int64_t count) { return count >= INT32_MAX ? ElementType::S64 : ElementType::S32; }

}  // namespace rabbet::cuda::rules
