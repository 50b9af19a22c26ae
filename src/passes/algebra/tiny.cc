#include "passes/algebra/tiny.h"

#include <algorithm>

#include "passes/algebra/matrices.h"
#include "passes/expand/entries.h"
#include "passes/rewriting.h"

namespace rabbet::passes {
namespace {

using enum Comparison;

Term integer_like(Term x, size_t value) {
  return x.with(x.builder().splat(x.type().with(ElementType::S32), static_cast<double>(value)));
}

// Swaps row `k` with the first row at or below it that has the largest magnitude in column `k`. Returns that row's
// number.
Term swap_in_pivot(Entries& a, size_t k) {
  Term largest = a[k][k].apply(Op::Abs);
  Term chosen = integer_like(largest, k);
  for (size_t i = k + 1; i < a.size(); ++i) {
    const Term magnitude = a[i][k].apply(Op::Abs);
    const Term is_larger = magnitude.is(Gt, largest);
    largest = is_larger.select(magnitude, largest);
    chosen = is_larger.select(integer_like(chosen, i), chosen);
  }
  const std::vector<Term> displaced = a[k];
  for (size_t i = k + 1; i < a.size(); ++i) {
    const Term is_chosen = chosen.is(Eq, integer_like(chosen, i));
    for (size_t j = 0; j < displaced.size(); ++j) {
      a[k][j] = is_chosen.select(a[i][j], a[k][j]);
      a[i][j] = is_chosen.select(displaced[j], a[i][j]);
    }
  }
  return chosen;
}

}  // namespace

Term cholesky_of_entries(Term matrices) {
  Entries a = take_apart(matrices);
  for (size_t j = 0; j < a.size(); ++j) {
    for (size_t i = j; i < a.size(); ++i) {
      Term entry = a[i][j];
      for (size_t k = 0; k < j; ++k) entry = entry - a[i][k] * a[j][k].conjugate();
      a[i][j] = i == j ? real_part(entry).apply(Op::Sqrt).to(entry.element()) : entry / a[j][j];
      if (i > j) a[j][i] = entry.filled(0);
    }
  }
  return put_together(a);
}

Term solve_by_entries(Term a, Term b, bool lower, bool unit_diagonal) {
  const int64_t n = rows(a);
  const Entries coefficients = take_apart(a);
  // The right-hand sides are solved together, as rows, unless they are few and there is a batch to vectorise across.
  const bool by_entry = columns(b) == 1 || (columns(b) <= kSmallMatrix && product(batch_of(b)) > 1);
  Entries x = by_entry ? take_apart(b) : Entries(n);
  if (!by_entry) {
    for (int64_t i = 0; i < n; ++i) x[i] = {entry_at(b, replaced(Dims(b.dims().size(), kWhole), row_axis(b), i))};
  }
  const auto coefficient = [&](int64_t i, int64_t j) {
    return coefficients[i][j].broadcast(x[0][0].dims(), all_axes(row_axis(a)));
  };
  const auto nth = [&](int64_t step) { return lower ? step : n - 1 - step; };
  for (int64_t step = 0; step < n; ++step) {
    const int64_t i = nth(step);
    for (size_t column = 0; column < x[i].size(); ++column) {
      Term& unknown = x[i][column];
      for (int64_t k = 0; k < step; ++k) unknown = unknown - coefficient(i, nth(k)) * x[nth(k)][column];
      if (!unit_diagonal) unknown = unknown / coefficient(i, i);
    }
  }
  return by_entry ? put_together(x) : stack(transposed(x)[0], row_axis(b));
}

Values lu_of_entries(Term matrices) {
  Entries a = take_apart(matrices);
  const size_t width = a[0].size();
  // An extra column holds each row's number, so that the swaps also build the permutation.
  for (size_t i = 0; i < a.size(); ++i) a[i].push_back(integer_like(a[i][0], i));
  std::vector<Term> pivots, sources;
  for (size_t k = 0; k < std::min(a.size(), width); ++k) {
    pivots.push_back(swap_in_pivot(a, k));
    // A column of zeros stays as it is.
    const Term divisor = a[k][k].is(Eq, 0).select(a[k][k].filled(1), a[k][k]);
    for (size_t i = k + 1; i < a.size(); ++i) {
      a[i][k] = a[i][k] / divisor;
      for (size_t j = k + 1; j < width; ++j) a[i][j] = a[i][j] - a[i][k] * a[k][j];
    }
  }
  Term info = integer_like(a[0][0], 0);
  for (size_t k = pivots.size(); k-- > 0;) info = a[k][k].is(Eq, 0).select(integer_like(info, k + 1), info);
  for (std::vector<Term>& row : a) {
    sources.push_back(row.back());
    row.pop_back();
  }
  return {put_together(a), stack(pivots, row_axis(matrices)), stack(sources, row_axis(matrices)), info};
}

}  // namespace rabbet::passes
