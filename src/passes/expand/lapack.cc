#include <algorithm>
#include <string_view>

#include "passes/expand/linear_algebra.h"
#include "passes/rewriting.h"
#include "passes/stages.h"

// A call of LAPACK costs more than all the arithmetic of a small matrix, and nothing fuses with it. These give the
// results of jaxlib's handlers, up to rounding. A call that looks in any way unusual is left to its handler.

namespace rabbet::passes {
namespace {

using enum Comparison;

enum class Routine : uint8_t { None, Potrf, Getrf, Trsm };

// An option's letter, or zero.
char option(const Node& call, std::string_view name) {
  for (const ConfigEntry& entry : call.attrs<CustomCallAttrs>().config) {
    const auto* literal = std::get_if<Literal>(&entry.value);
    if (entry.name == name && literal && literal->type() == Type{ElementType::U8, {}}) {
      return static_cast<char>(literal->integer(0));
    }
  }
  return 0;
}

bool has_option(const Node& call, std::string_view name, std::string_view letters) {
  return letters.find(option(call, name)) != std::string_view::npos;
}

// Whether the handler sees batches of column-major matrices, and so the arrays as the graph does.
bool is_column_major(const Node& call) {
  const auto& attrs = call.attrs<CustomCallAttrs>();
  Dims layout = all_axes(call.type().rank());
  std::ranges::reverse(layout);
  std::swap(layout[0], layout[1]);
  if (attrs.laid_out || attrs.operand_layouts.empty() || attrs.result_layouts.empty()) return false;
  const auto is_row_major = [](const Dims& other) { return std::ranges::is_sorted(other, std::greater()); };
  return std::ranges::count(attrs.operand_layouts, layout) == std::ssize(call.operands) &&
         attrs.result_layouts[0] == layout &&
         std::all_of(attrs.result_layouts.begin() + 1, attrs.result_layouts.end(), is_row_major);
}

Routine small_routine_of(const Node& call) {
  if (call.op != Op::CustomCall || call.operands.empty() || call.types.empty() || call.has_effects())
    return Routine::None;
  const Type& a = call.operand(0).type();
  const Type& result = call.type();
  const std::string_view target = call.attrs<CustomCallAttrs>().target;
  const std::string_view prefix = a.element == ElementType::F32 ? "lapack_s" : "lapack_d";
  if (!target.starts_with(prefix) || (a.element != ElementType::F32 && a.element != ElementType::F64) || a.rank() < 2 ||
      result.rank() != a.rank() || a.size() == 0 || result.size() == 0 || !is_column_major(call)) {
    return Routine::None;
  }
  const Dims batch(a.dims.begin(), a.dims.end() - 2);
  const int64_t rows = a.dims[a.rank() - 2];
  const int64_t columns = a.dims.back();
  if (rows > kSmallMatrix || columns > kSmallMatrix) return Routine::None;

  const std::string_view name = target.substr(prefix.size());
  const Type status{ElementType::S32, batch};
  const Type pivots{ElementType::S32, concatenated(batch, Dims{std::min(rows, columns)})};
  const bool is_unary = call.operands.size() == 1;
  if (name == "getrf_ffi" && is_unary && call.types == std::vector{a, pivots, status}) return Routine::Getrf;
  if (rows != columns || !has_option(call, "uplo", "LU")) return Routine::None;
  if (name == "potrf_ffi" && is_unary && call.types == std::vector{a, status}) return Routine::Potrf;

  const int64_t free_axis = a.rank() - (option(call, "side") == 'L' ? 1 : 2);
  const Type sides{a.element, replaced(a.dims, free_axis, result.dims[free_axis])};
  const bool is_trsm = name == "trsm_ffi" && types_of(call.operands) == std::vector{a, sides} &&
                       call.types == std::vector{sides} && has_option(call, "side", "LR") &&
                       has_option(call, "trans_x", "NTC") && has_option(call, "diag", "NU");
  return is_trsm ? Routine::Trsm : Routine::None;
}

Term integer_like(Term x, size_t value) {
  return x.with(x.builder().splat(x.type().with(ElementType::S32), static_cast<double>(value)));
}

// LAPACK's `info`: the position, from 1, of the first pivot that compares so with zero, or else 0.
Term first_failure(const std::vector<Term>& pivots, Comparison fails) {
  Term position = integer_like(pivots[0], 0);
  for (size_t j = pivots.size(); j-- > 0;) {
    position = pivots[j].is(fails, 0).select(integer_like(position, j + 1), position);
  }
  return position;
}

// The other triangle keeps its contents. As in OpenBLAS, a NaN is no failure.
Values potrf(Term matrices, bool lower) {
  Entries a = take_apart(matrices);
  if (!lower) a = transposed(a);
  const std::vector<Term> pivots = factor_cholesky(a);
  return {put_together(lower ? a : transposed(a)), first_failure(pivots, Le)};
}

// Swaps into row `k` the first row from there down whose entry in column `k` is largest, and returns its number from 1.
Term swap_in_pivot(Entries& a, size_t k) {
  Term largest = a[k][k].apply(Op::Abs);
  Term chosen = integer_like(largest, k + 1);
  for (size_t i = k + 1; i < a.size(); ++i) {
    const Term magnitude = a[i][k].apply(Op::Abs);
    const Term is_larger = magnitude.is(Gt, largest);
    largest = is_larger.select(magnitude, largest);
    chosen = is_larger.select(integer_like(chosen, i + 1), chosen);
  }
  const std::vector<Term> displaced = a[k];
  for (size_t i = k + 1; i < a.size(); ++i) {
    const Term is_chosen = chosen.is(Eq, integer_like(chosen, i + 1));
    for (size_t j = 0; j < displaced.size(); ++j) {
      a[k][j] = is_chosen.select(a[i][j], a[k][j]);
      a[i][j] = is_chosen.select(displaced[j], a[i][j]);
    }
  }
  return chosen;
}

Values getrf(Term matrices) {
  Entries a = take_apart(matrices);
  std::vector<Term> swaps, pivots;
  for (size_t k = 0; k < std::min(a.size(), a[0].size()); ++k) {
    swaps.push_back(swap_in_pivot(a, k));
    pivots.push_back(a[k][k]);
    // A column of zeros stays as it is.
    const Term divisor = a[k][k].is(Eq, 0).select(a[k][k].filled(1), a[k][k]);
    for (size_t i = k + 1; i < a.size(); ++i) {
      a[i][k] = a[i][k] / divisor;
      for (size_t j = k + 1; j < a[i].size(); ++j) a[i][j] = a[i][j] - a[i][k] * a[k][j];
    }
  }
  return {put_together(a), stack(swaps, swaps[0].type().rank()), first_failure(pivots, Eq)};
}

Values inline_routine(Builder& builder, const Node& call) {
  const Term a(builder, call.operand(0));
  const bool lower = option(call, "uplo") == 'L';
  const Routine routine = small_routine_of(call);
  if (routine == Routine::Potrf) return potrf(a, lower);
  if (routine == Routine::Getrf) return getrf(a);
  const TriangularSolveAttrs attrs{
      .left_side = option(call, "side") == 'L',
      .lower = lower,
      .unit_diagonal = option(call, "diag") == 'U',
      .transposition = option(call, "trans_x") == 'N' ? Transposition::None : Transposition::Transpose};
  return {triangular_solve(a, {builder, call.operand(1)}, attrs)};
}

}  // namespace

GraphPtr inline_small_lapack(const GraphPtr& graph) {
  return expand_where(graph, [](const Node& node) { return small_routine_of(node) != Routine::None; }, &inline_routine);
}

}  // namespace rabbet::passes
