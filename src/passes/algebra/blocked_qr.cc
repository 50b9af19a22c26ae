// Householder QR, as LAPACK's geqrf does it. A reflector is I - tau v v*, with v stored below the diagonal. Each panel
// of columns is reduced one at a time, and its reflectors then act together as I - V T V*, in three products.

#include "base/arithmetic.h"
#include "ir/counted_loop.h"
#include "passes/algebra/blocks.h"

namespace rabbet::passes {
namespace {

using enum Comparison;

// The v of each column of `panel`, whose diagonal begins at row `start`.
Term vectors_of(Term panel, Term start) {
  const Term diagonal = positions(panel, column_axis(panel)) + start.broadcast(panel.dims()),
             row = positions(panel, row_axis(panel));
  return row.is(Gt, diagonal).select(panel, row.is(Eq, diagonal).to(panel.element()));
}

// The product of the reflectors with `vectors` and the row `taus`, or its adjoint, times `c`.
Term reflected(Term vectors, Term taus, Term c, bool is_adjoint) {
  // T solves (I + diag(taus) U) T = diag(taus), where U is the part of V* V above its diagonal.
  const Term gram = matrix_product(adjoint(vectors), vectors), scales = stretched(transposed(taus), gram);
  const Term on_diagonal = positions(gram, row_axis(gram)).is(Eq, positions(gram, column_axis(gram)));
  const Term t =
      solve_left(scales * gram, on_diagonal.select(scales, scales.filled(0)), /*lower=*/false, /*unit_diagonal=*/true);
  return c - matrix_product(vectors, matrix_product(is_adjoint ? adjoint(t) : t, matrix_product(adjoint(vectors), c)));
}

// The Euclidean norm. The column is scaled first, so that no square overflows or underflows.
Term norm_of(Term column) {
  const Term sizes = column.apply(Op::Abs), largest = down_columns(Op::Maximum, sizes);
  const Term scaled = sizes / stretched(largest.is(Eq, 0).select(largest.filled(1), largest), sizes);
  return largest * down_columns(Op::Add, scaled * scaled).apply(Op::Sqrt);
}

// Reduces `count` columns of `panel`, whose diagonal begins at row `start`. Gives the panel and its row of taus.
Values reduce_panel(Term panel, Term start, int64_t count) {
  const auto step = [&](Builder& body, Value counter, const Values& state) -> Values {
    const Term j(body, counter), zero = j.filled(0), diagonal = j + j.with(state[2]), a = j.with(state[0]);
    const Term column = block(a, zero, j, rows(a), 1), alpha = block(a, diagonal, j, 1, 1);
    const Term below = masked(column, row_axis(a), Gt, diagonal), tail = norm_of(below);
    const Term norm = norm_of(masked(column, row_axis(a), Ge, diagonal));
    // Beta has the other sign than alpha, so that their difference does not cancel.
    const Term is_negative = a.with(body.compare(Lt, real_part(alpha), norm.filled(0), /*total_order=*/true));
    const Term beta = is_negative.select(norm, -norm).to(a.element());
    Term is_done = tail.is(Eq, 0);
    if (is(a.element(), kComplex)) is_done = is_done & alpha.apply(Op::Imag).is(Eq, 0);
    const Term tau = is_done.select(alpha.filled(0), (beta - alpha) / beta);
    const Term on_diagonal = where(column, row_axis(a), Eq, diagonal);
    const Term v =
        on_diagonal.select(column.filled(1), below / stretched(is_done.select(alpha.filled(1), alpha - beta), column));

    const Term weights = down_columns(Op::Add, masked(stretched(v.conjugate(), a) * a, row_axis(a), Ge, diagonal));
    const Term updated = a - stretched(v, a) * stretched(weights * stretched(tau.conjugate(), weights), a);
    const Term packed = stretched(on_diagonal.select(stretched(is_done.select(alpha, beta), column), v), a);
    const Term lower =
        where(a, column_axis(a), Gt, j).select(updated, where(a, column_axis(a), Eq, j).select(packed, a));
    return {where(a, row_axis(a), Ge, diagonal).select(lower, a), with_block(j.with(state[1]), zero, j, tau), state[2]};
  };
  Builder& builder = panel.builder();
  return counted_loop(builder, count, {panel, builder.splat(Type{panel.element(), resized(panel, 1, count)}, 0), start},
                      step);
}

// Returns what reduce_panel does, for a whole matrix whose diagonal is `count` long.
Values reduce_by_panels(Term matrix, int64_t count) {
  const auto step = [&](Builder& body, Value counter, const Values& state) -> Values {
    const Term start = Term(body, counter) * kLargeBlock, zero = start.filled(0), a = start.with(state[0]);
    const Values reduced = reduce_panel(block(a, zero, start, rows(a), kLargeBlock), start, kLargeBlock);
    const Term panel = a.with(reduced[0]), taus = a.with(reduced[1]);
    const Term is_trailing = where(a, row_axis(a), Ge, start) & where(a, column_axis(a), Ge, start);
    const Term updated = is_trailing.select(reflected(vectors_of(panel, start), taus, a, /*is_adjoint=*/true), a);
    return {with_block(updated, zero, start, panel), with_block(a.with(state[1]), zero, start, taus)};
  };
  Builder& builder = matrix.builder();
  const Value taus = builder.splat(Type{matrix.element(), resized(matrix, 1, count)}, 0);
  return counted_loop(builder, count / kLargeBlock, {matrix, taus}, step);
}

}  // namespace

// Rows and columns of zeros fill the last panel. Their reflectors are the identity.
Values qr_by_blocks(Term a) {
  const int64_t count = std::min(rows(a), columns(a)), padded = round_up(count, kLargeBlock);
  const Values state = count <= kLargeBlock
                           ? reduce_panel(a, a.with(a.builder().splat(Type{ElementType::S32, {}}, 0)), count)
                           : reduce_by_panels(zero_padded(a, padded, padded), padded);
  return {top_left(a.with(state[0]), rows(a), columns(a)),
          top_left(a.with(state[1]), 1, count).reshaped(concatenated(batch_of(a), Dims{count}))};
}

Term householder_product_by_blocks(Builder& builder, const Node& node) {
  const Term a(builder, node.operand(0));
  const bool has_multiplicand = node.operands.size() > 2;
  const bool is_adjoint = has_multiplicand && node.attrs<AxisAttrs>().axis == 0;
  const Term c = has_multiplicand ? a.with(node.operand(2))
                                  : positions(a, row_axis(a)).is(Eq, positions(a, column_axis(a))).to(a.element());
  const int64_t count = node.operand(1).dims().back();
  if (count == 0) return c;
  const int64_t size = std::min(count, kLargeBlock), panels = ceil_divide(count, size);
  const auto step = [&](Builder& body, Value counter, const Values& state) -> Values {
    // The first reflector is the last to act on `c`. For the adjoint, the order is reversed.
    const Term trip(body, counter), zero = trip.filled(0);
    const Term start = (is_adjoint ? trip : static_cast<double>(panels - 1) - trip) * static_cast<double>(size);
    const Term vectors = vectors_of(block(trip.with(state[1]), zero, start, rows(a), size), start);
    return {reflected(vectors, block(trip.with(state[2]), zero, start, 1, size), trip.with(state[0]), is_adjoint),
            state[1], state[2]};
  };
  const Term taus = a.with(node.operand(1)).reshaped(resized(a, 1, count));
  const Values state = {c, zero_padded(top_left(a, rows(a), count), 0, panels * size),
                        zero_padded(taus, 0, panels * size)};
  return a.with(counted_loop(builder, panels, state, step)[0]);
}

}  // namespace rabbet::passes
