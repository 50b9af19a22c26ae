// JAX wraps each Cholesky in selects, and each would cost a pass over the matrix:
//
//   kept    = select(lower, cholesky(a), a)      // LAPACK leaves the other triangle as it was
//   checked = select(succeeds, kept, NaN)
//   factor  = select(lower, checked, 0)          // is cholesky(a)
//   x       = triangular-solve(factor, b)        // reads only the lower triangle
//
// Seen within one triangle, none of them changes anything. The other ops that give NaNs when they fail need no check
// either.

#include <algorithm>
#include <cmath>
#include <optional>

#include "passes/algebra/matrices.h"
#include "passes/expand/entries.h"

namespace rabbet::passes {
namespace {

// A longer chain of selects and transposes is not looked through.
constexpr int kMaxDepth = 8;

// The axis along which `x` counts from 0, as -1 for columns and -2 for rows; or else 0.
int64_t counted_axis(Value x) {
  if (x.op() != Op::Iota || !is(x.element(), kInteger) || bit_width(x.element()) < 32) return 0;
  return x->attrs<AxisAttrs>().axis - x.type().rank();
}

// Whether `x` only adds or drops axes of a batch.
bool reshapes_batch(Value x) {
  if (x.op() != Op::Reshape || std::min(x.type().rank(), x->operand(0).type().rank()) < 2) return false;
  return rows(x) == rows(x->operand(0)) && columns(x) == columns(x->operand(0));
}

// Whether `mask` is true in just the lower triangle, or just the upper.
bool is_triangle(Value mask, bool lower) {
  if (mask.type().rank() < 2) return false;
  if (reshapes_batch(mask)) return is_triangle(mask->operand(0), lower);
  if (mask.op() == Op::Broadcast) {
    const Value source = mask->operand(0);
    if (mask->attrs<AxesAttrs>().axes != Dims{row_axis(mask), column_axis(mask)}) return false;
    return source.dims() == Dims{rows(mask), columns(mask)} && is_triangle(source, lower);
  }
  // A small mask has been constant-folded.
  if (mask.op() == Op::Constant) {
    const std::byte* flags = mask->attrs<Literal>().data();
    for (int64_t i = 0; i < mask.type().size(); ++i) {
      const int64_t row = i / columns(mask) % rows(mask), column = i % columns(mask);
      if ((flags[i] != std::byte{0}) != (lower ? row >= column : row <= column)) return false;
    }
    return true;
  }
  if (mask.op() != Op::Compare) return false;
  const Comparison direction = mask->attrs<CompareAttrs>().direction;
  if (direction != Comparison::Ge && direction != Comparison::Le) return false;
  const bool row_is_first = (direction == Comparison::Ge) == lower;
  return counted_axis(mask->operand(row_is_first ? 0 : 1)) == -2 &&
         counted_axis(mask->operand(row_is_first ? 1 : 0)) == -1;
}

// The Cholesky that `x` is or is the transpose of, if its factor is the `lower` triangle of `x`.
Value factor_in(Value x, bool lower) {
  if (is_transposed(x)) return factor_in(x->operand(0), !lower);
  return x.op() == Op::Cholesky && x->attrs<CholeskyAttrs>().lower == lower ? x : Value();
}

// Whether a select with `mask` and `otherwise` puts NaNs in the matrices on which `node` fails. The builder does CSE,
// so rebuilding the test for success returns `mask` itself if the mask is that test.
bool marks_failures(Term mask, Value otherwise, const Node& node) {
  if (splat_of(otherwise) == nullptr || !std::isnan(splat_of(otherwise)->real(0))) return false;
  const Term test = succeeds(mask.builder(), node);
  if (test.type().size() == 1 && Value(mask) == test.reshaped({}).broadcast(mask.dims(), {})) return true;
  return Value(mask) == test.broadcast(mask.dims(), all_axes(test.type().rank()));
}

// A value that equals `x` in the lower or upper triangle, with as many selects removed as possible.
Term within(Term x, bool lower, int depth = 0) {
  const Value value = x;
  if (depth == kMaxDepth) return x;
  if (is_transposed(value)) {
    const Value inner = within(x.with(value->operand(0)), !lower, depth + 1);
    return is_transposed(inner) ? x.with(inner->operand(0)) : transposed(x.with(inner));
  }
  if (reshapes_batch(value)) return within(x.with(value->operand(0)), lower, depth + 1).reshaped(value.dims());
  if (value.op() != Op::Select) return x;
  const Value mask = value->operand(0);
  const Term chosen = within(x.with(value->operand(1)), lower, depth + 1);
  if (is_triangle(mask, lower)) return chosen;
  const Value factor = factor_in(chosen, lower);
  return factor && marks_failures(x.with(mask), value->operand(2), *factor.node) ? chosen : x;
}

Value without_outer_mask(Term x, Value mask, Value outside) {
  const Literal* const filler = splat_of(outside);
  if (filler == nullptr || *filler != Literal(filler->type())) return {};
  for (const bool lower : {true, false}) {
    if (!is_triangle(mask, lower)) continue;
    const Term inner = within(x, lower);
    const Value factor = factor_in(inner, lower);
    if (factor && factor->attrs<CholeskyAttrs>().keeps_zeros) return inner;
  }
  return {};
}

}  // namespace

Term succeeds(Builder& builder, const Node& node) {
  if (node.op == Op::TridiagonalSolve) return Term(builder, node.result(1)).is(Comparison::Eq, 0);
  Dims first(row_axis(node.operand(0)), kWhole);
  first.resize(node.type().rank(), 0);
  const Term corner = real_part(entry_at({builder, node.result()}, first));
  return corner.is(Comparison::Eq, corner);
}

Value without_masks(Builder& builder, const Node& node, const Values& operands) {
  if (node.op == Op::Select) {
    const Value x = operands[1];
    const bool fills_with_nans =
        (x.op() == Op::TridiagonalSolve && x.index == 0) || x.op() == Op::Eigh || x.op() == Op::Svd;
    if (fills_with_nans && marks_failures({builder, operands[0]}, operands[2], *x.node)) return x;
    return x.type().rank() >= 2 ? without_outer_mask({builder, x}, operands[0], operands[2]) : Value();
  }
  if (node.op != Op::TriangularSolve) return {};
  const Value a = within({builder, operands[0]}, node.attrs<TriangularSolveAttrs>().lower);
  return a == operands[0] ? Value() : builder.copy(node, {a, operands[1]}).result();
}

}  // namespace rabbet::passes
