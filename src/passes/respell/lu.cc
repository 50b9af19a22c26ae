// Gaussian elimination with partial pivoting, a column in each trip. With static shapes each trip passes over the whole
// matrix, which is three times the work that is needed.

#include <algorithm>

#include "ir/counted_loop.h"
#include "passes/algebra/matrices.h"
#include "passes/respell.h"

namespace rabbet::passes {
namespace {

using enum Comparison;

// Where the position along `axis` compares so with `index`, which is a scalar or has one number for each matrix.
Term where(Term x, int64_t axis, Comparison direction, Term index) {
  return positions(x, axis).is(direction, index.broadcast(x.dims(), all_axes(index.type().rank())));
}

Term taken(Term x, int64_t axis, Term index) {
  return x.with(x.builder().reduce(Op::Add, where(x, axis, Eq, index).select(x, x.filled(0)), {axis}));
}

// `part`, repeated along the `axis` of `whole` that it lacks.
Term repeated(Term part, Term whole, int64_t axis) {
  return part.broadcast(whole.dims(), other_axes(whole.type().rank(), Dims{axis}));
}

Term swapped(Term x, int64_t axis, Term i, Term j) {
  return where(x, axis, Eq, i)
      .select(repeated(taken(x, axis, j), x, axis),
              where(x, axis, Eq, j).select(repeated(taken(x, axis, i), x, axis), x));
}

// The first row from `k` down whose entry is largest, by LAPACK's measure. Where there is a NaN, it is `k`.
Term choose_pivot(Term column, Term k) {
  Builder& builder = column.builder();
  const int64_t axis = column.type().rank() - 1;
  Term size = real_part(column).apply(Op::Abs);
  if (is(column.element(), kComplex)) size = size + column.apply(Op::Imag).apply(Op::Abs);
  size = where(size, axis, Ge, k).select(size, size.filled(-1));
  const Term largest = repeated(size.with(builder.reduce(Op::Maximum, size, {axis})), size, axis);
  const Term row = positions(size, axis), beyond = row.filled(static_cast<double>(column.dims().back()));
  const Term is_candidate = where(size, axis, Ge, k) & (size.is(Eq, largest) | largest.is(Ne, largest));
  return row.with(builder.reduce(Op::Minimum, is_candidate.select(row, beyond), {axis}));
}

Values eliminate(Builder& body, Value counter, const Values& state) {
  const Term k = Term(body, counter).to(ElementType::S32), pivots(body, state[1]), info(body, state[3]);
  const int64_t down = row_axis(state[0]), across = down + 1;
  const Term chosen = choose_pivot(taken(k.with(state[0]), across, k), k);
  const Term a = swapped(k.with(state[0]), down, k, chosen), column = taken(a, across, k),
             pivot = taken(column, down, k);
  // A column of zeros stays as it is.
  const Term is_singular = pivot.is(Eq, 0), divisor = is_singular.select(pivot.filled(1), pivot);
  const Term factors = repeated(column / repeated(divisor, column, down), a, across);
  const Term reduced = where(a, across, Gt, k).select(a - factors * repeated(taken(a, down, k), a, down), a);
  return {where(a, down, Gt, k).select(where(a, across, Eq, k).select(factors, reduced), a),
          where(pivots, down, Eq, k).select(repeated(chosen, pivots, down), pivots),
          swapped(k.with(state[2]), down, k, chosen),
          (is_singular & info.is(Eq, 0)).select((k + 1).broadcast(info.dims()), info)};
}

}  // namespace

Values lu_as_loop(Builder& builder, const Node& lu) {
  const Value a = lu.operand(0);
  const Values state = {a, builder.splat(lu.types[1], 0), builder.iota(lu.types[2], row_axis(a)),
                        builder.splat(lu.types[3], 0)};
  return counted_loop(builder, std::min(rows(a), columns(a)), state, &eliminate);
}

}  // namespace rabbet::passes
