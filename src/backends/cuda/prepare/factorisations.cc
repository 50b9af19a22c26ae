// Hands large factorisations, and eigenproblems and SVDs, to cuSOLVER. Its matrices are column-major, so each is
// transposed on the way in and on the way out. The ops around the call also give it the conventions of ir/op.h, such as
// NaNs for a failure.

#include <limits>

#include "backends/cuda/prepare/rules.h"
#include "ir/counted_loop.h"
#include "passes/algebra/blocks.h"
#include "passes/rewriting.h"

namespace rabbet::cuda::rules {
namespace {

using enum Comparison;
using passes::columns;
using passes::rows;
using passes::transposed;

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

int64_t count_of(const Type& matrices) { return product(std::span(matrices.dims).first(matrices.rank() - 2)); }

// The numbers of a Factorisation, which a Routine carries as its parameters.
void visit_numbers(Factorisation& it, auto visit) {
  visit(it.op, it.element, it.batch, it.rows, it.columns, it.vectors, it.full);
}

class SolverCall {
 public:
  SolverCall(Op op, Term a, SpectrumAttrs attrs = {.vectors = false})
      : a_(a), what_{op, a.element(), count_of(a.type()), rows(a), columns(a), attrs.vectors, attrs.full} {}

  bool is_by_jacobi() const { return what_.is_by_jacobi(); }
  // The type of an array that has `dims` for each matrix.
  Type each(ElementType element, const Dims& dims) const { return {element, concatenated(passes::batch_of(a_), dims)}; }

  // Returns the factorised matrices, their `info`, and then arrays of `types`.
  std::vector<Term> build(std::vector<Type> types) {
    const Term operand = transposed(a_);
    RoutineAttrs attrs = {.symbol = std::string(kSolverRoutine), .aliases = {{.result = 0, .operand = 0}}};
    visit_numbers(what_, packer_of(attrs));
    types.insert(types.begin(), {operand.type(), each(ElementType::S32, {})});
    std::vector<Term> results;
    for (const Value result : a_.builder().add({Op::Routine, {operand}, types, attrs}).results())
      results.push_back(a_.with(result));
    results[0] = transposed(results[0]);
    return results;
  }

 private:
  Term a_;
  Factorisation what_;
};

// `x` for the matrices of which `is_good` is true, and `otherwise` for the rest.
Term only_where(Term is_good, Term x, double otherwise) {
  return is_good.broadcast(x.dims(), all_axes(is_good.type().rank())).select(x, x.filled(otherwise));
}

Term is_finite(Term a) {
  Term finite = passes::real_part(a).apply(Op::IsFinite);
  if (is(a.element(), kComplex)) finite = finite & a.apply(Op::Imag).apply(Op::IsFinite);
  return a.with(a.builder().reduce(Op::And, finite, {passes::row_axis(a), passes::column_axis(a)}));
}

Term lower_triangle(Term a) { return passes::triangle_mask(a, /*lower=*/true).select(a, a.filled(0)); }

Term cholesky(Term a, const CholeskyAttrs& attrs) {
  const std::vector<Term> results = SolverCall(Op::Cholesky, attrs.lower ? a : transposed(a)).build({});
  // A NaN anywhere in the triangle reaches the last entry.
  const Term last =
      a.with(a.builder().slice(results[0], concatenated(Dims(passes::row_axis(a), 0), Dims(2, rows(a) - 1)), a.dims()));
  const Term is_definite = results[1].is(Eq, 0) & (passes::real_part(last) > 0).reshaped(results[1].dims());
  const Term factor = attrs.keeps_zeros ? lower_triangle(only_where(is_definite, results[0], kNan))
                                        : only_where(is_definite, lower_triangle(results[0]), kNan);
  return attrs.lower ? factor : transposed(factor);
}

// The row that each row of an Lu came from. Each row follows the swaps backwards by itself, so they all run at once.
Term permutation_of(Term pivots, const Type& type) {
  const int64_t axis = type.rank() - 1, count = pivots.dims().back();
  const auto step = [&](Builder& body, Value counter, const Values& state) -> Values {
    const Term j = static_cast<double>(count - 1) - Term(body, counter), row = j.with(state[0]);
    Values starts(axis, j.filled(0));
    starts.push_back(j);
    const Term pivot = j.with(body.dynamic_slice(state[1], starts, passes::replaced(type.dims, axis, 1)))
                           .broadcast(type.dims, all_axes(type.rank()));
    const Term diagonal = j.broadcast(type.dims);
    return {row.is(Eq, diagonal).select(pivot, row.is(Eq, pivot).select(diagonal, row)), state[1]};
  };
  return pivots.with(counted_loop(pivots.builder(), count, {pivots.builder().iota(type, axis), pivots}, step)[0]);
}

Values lu(Term a, const Node& node) {
  const std::vector<Term> results = SolverCall(Op::Lu, a).build({node.types[1].with(ElementType::S64)});
  const Term pivots = results[2].to(ElementType::S32) - 1;
  return {results[0], pivots, permutation_of(pivots, node.types[2]), results[1]};
}

Values qr(Term a, const Node& node) {
  const std::vector<Term> results = SolverCall(Op::Qr, a).build({node.types[1]});
  return {results[0], results[2]};
}

// The library's iterations need not end on a matrix that is not finite, so this and `svd` give it zeros instead.
Values eigh(Term a, const Node& node) {
  const auto& attrs = node.attrs<SpectrumAttrs>();
  const Term lower = lower_triangle(a), finite = is_finite(lower);
  const std::vector<Term> results =
      SolverCall(Op::Eigh, only_where(finite, passes::adjoint(lower), 0), attrs).build({node.type()});
  const Term is_good = finite & results[1].is(Eq, 0), values = only_where(is_good, results[2], kNan);
  return attrs.vectors ? Values{values, only_where(is_good, results[0], kNan)} : Values{values};
}

// The library takes only tall matrices. If a = U S V*, then a* = V S U*.
Values svd(Term a, const Node& node) {
  const auto& attrs = node.attrs<SpectrumAttrs>();
  const bool is_wide = rows(a) < columns(a);
  const Term tall = is_wide ? passes::adjoint(a) : a, finite = is_finite(a);
  const int64_t m = rows(tall), n = columns(tall), kept = attrs.full ? m : n;
  SolverCall call(Op::Svd, only_where(finite, tall, 0), attrs);
  const bool has_vectors = attrs.vectors || call.is_by_jacobi();
  const std::vector<Term> results =
      call.build({node.type(), call.each(a.element(), {has_vectors ? (call.is_by_jacobi() ? m : kept) : 1, m}),
                  call.each(a.element(), {has_vectors ? n : 1, n})});
  const Term is_good = finite & results[1].is(Eq, 0), values = only_where(is_good, results[2], kNan);
  if (!attrs.vectors) return {values};
  const Term u = passes::top_left(transposed(results[3]), m, kept);
  const Term v_adjoint = call.is_by_jacobi() ? results[4].conjugate() : transposed(results[4]);
  return {values, only_where(is_good, is_wide ? passes::adjoint(v_adjoint) : u, kNan),
          only_where(is_good, is_wide ? passes::adjoint(u) : v_adjoint, kNan)};
}

}  // namespace

bool suits_solver(Op op, const Type& matrices) {
  constexpr int64_t kLeastRows = 128;
  const int64_t count = count_of(matrices), size = std::min(matrices.dims.end()[-2], matrices.dims.back());
  if (op == Op::Eigh || op == Op::Svd) return matrices.size() > 0;
  // The library takes a batch one matrix at a time, and Rabbet's loops take it all at once.
  return (op == Op::Cholesky || op == Op::Lu || op == Op::Qr) && size >= kLeastRows * count;
}

passes::Matrices without_solver(Op op, const Type& matrices) {
  // Each right-hand side of a tridiagonal system is one thread's work, so the host solves a few long ones sooner.
  constexpr int64_t kMostRows = 512, kFewestLanes = 8;
  const int64_t length = matrices.dims.end()[-2];
  if (op == Op::TridiagonalSolve && length > kMostRows && matrices.size() < kFewestLanes * length)
    return passes::Matrices::Lapack;
  return passes::expand_all(op, matrices);
}

Values factorisation(Builder& builder, const Node& node) {
  const Term a(builder, node.operand(0));
  switch (node.op) {
    case Op::Cholesky: return {cholesky(a, node.attrs<CholeskyAttrs>())};
    case Op::Lu: return lu(a, node);
    case Op::Qr: return qr(a, node);
    case Op::Eigh: return eigh(a, node);
    case Op::Svd: return svd(a, node);
    default: return passes::solve_tridiagonal_by_rows(builder, node);
  }
}

Factorisation factorisation_of(const Node& routine) {
  Factorisation factorisation;
  visit_numbers(factorisation, unpacker_of(routine));
  return factorisation;
}

}  // namespace rabbet::cuda::rules
