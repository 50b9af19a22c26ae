// Lowers factorisations and solves to simpler ops. Tiny matrices are unrolled into elementwise ops on their entries
// (tiny.h). Larger ones become loops over blocks if the back end has no routines for them (blocks.h).

#include <algorithm>
#include <limits>

#include "passes/algebra/blocks.h"
#include "passes/algebra/tiny.h"
#include "passes/expand/entries.h"
#include "passes/rewriting.h"
#include "passes/stages.h"

namespace rabbet::passes {
namespace {

Term expand_triangular_solve(Term a, Term b, const TriangularSolveAttrs& attrs) {
  if (attrs.transposition == Transposition::Adjoint) a = a.conjugate();
  // x a = b is the transpose of a' x' = b'.
  const bool flips = (attrs.transposition != Transposition::None) == attrs.left_side;
  const Term x = solve_left(flips ? transposed(a) : a, attrs.left_side ? b : transposed(b), attrs.lower != flips,
                            attrs.unit_diagonal);
  return attrs.left_side ? x : transposed(x);
}

Term expand_cholesky(Term a, const CholeskyAttrs& attrs) {
  const Term factor = cholesky_by_blocks(attrs.lower ? a : transposed(a));
  const Term last = entry_at(factor, concatenated(Dims(row_axis(a), kWhole), Dims(2, rows(a) - 1)));
  const Term is_definite = real_part(last).is(Comparison::Gt, 0).broadcast(a.dims(), all_axes(row_axis(a)));
  Term checked = is_definite.select(factor, factor.filled(std::numeric_limits<double>::quiet_NaN()));
  if (attrs.keeps_zeros) checked = triangle_mask(a, /*lower=*/true).select(checked, checked.filled(0));
  return attrs.lower ? checked : transposed(checked);
}

bool suits_entries(const Node& node) {
  return (node.op == Op::Cholesky || node.op == Op::TriangularSolve || node.op == Op::Lu) &&
         is_tiny_matrix(node.operand(0).type());
}

// Roughly how many ops `node` unrolls to, or zero if a routine is no alternative. Up to 4 rows, a call costs
// too much.
int64_t avoidable_code(const Node& node) {
  if (!suits_entries(node) || rows(node.operand(0)) <= 4) return 0;
  const int64_t size = rows(node.operand(0));
  return size * size * std::min(size, rows(node.result()) * columns(node.result()) / size);
}

Values expand(Builder& builder, const Node& node) {
  const Term a(builder, node.operand(0));
  if (node.op == Op::Lu) return suits_entries(node) ? lu_of_entries(a) : lu_by_blocks(a);
  if (node.op == Op::TridiagonalSolve) return solve_tridiagonal_by_rows(builder, node);
  if (node.op == Op::Qr) return qr_by_blocks(a);
  if (node.op == Op::HouseholderProduct) return {householder_product_by_blocks(builder, node)};
  if (node.op == Op::Cholesky) return {expand_cholesky(a, node.attrs<CholeskyAttrs>())};
  return {expand_triangular_solve(a, a.with(node.operand(1)), node.attrs<TriangularSolveAttrs>())};
}

}  // namespace

bool is_tiny_matrix(const Type& matrices) {
  return is(matrices.element, kFloat) && std::max(matrices.dims.end()[-2], matrices.dims.back()) <= kSmallMatrix;
}

GraphPtr expand_matrices(const GraphPtr& graph, const MatrixPolicy& policy) {
  // Unrolled code grows as the cube of the rows, and saves a few hundred nanoseconds over a call of a routine. That is
  // worth compiling for a few inverses of 8 by 8, or for a dozen if a loop runs them.
  constexpr int64_t kBudget = 5000, kLoopsAllowance = 4;
  int64_t code = 0;
  bool has_loop = false;
  for_each_node(*graph, [&](const Node& node) {
    code += avoidable_code(node);
    has_loop |= node.op == Op::While;
  });
  const bool is_over_budget = code > kBudget * (has_loop ? kLoopsAllowance : 1);
  const auto is_expanded = [&](const Node& node) {
    if (!is_linear_algebra(node.op)) return false;
    const Type& matrices = node.operand(node.op == Op::TridiagonalSolve ? 3 : 0).type();
    return (policy && policy(node.op, matrices) == Matrices::Expanded) ||
           (suits_entries(node) && !(is_over_budget && avoidable_code(node) > 0));
  };
  return expand_where(graph, is_expanded, &expand);
}

}  // namespace rabbet::passes
