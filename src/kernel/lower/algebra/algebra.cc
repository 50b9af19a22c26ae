#include "kernel/lower/algebra/algebra.h"

#include "base/error.h"
#include "kernel/lower/algebra/algorithm.h"

namespace rabbet::kernel::algebra {
namespace {

std::unique_ptr<Algorithm> algorithm_for(Group& group) {
  switch (const auto op = static_cast<Op>(group.parameters.op)) {
    case Op::Cholesky: return cholesky(group);
    case Op::TriangularSolve: return solves_in_place(group.parameters) ? vector_solve(group) : triangular_solve(group);
    case Op::TridiagonalSolve: return tridiagonal_solve(group);
    case Op::Lu: return lu(group);
    case Op::Qr: return qr(group);
    case Op::HouseholderProduct: return householder_product(group);
    case Op::Eigh: return eigh(group);
    case Op::Svd: return svd(group);
    default: throw bug("{} is not a factorisation or a solve", op);
  }
}

}  // namespace

bool solves_in_place(const Parameters& solve) {
  // That solve keeps no subtotals, so longer sums in f32 would drift.
  constexpr int64_t kMostRowsInF32 = 4096;
  const bool is_f32 = real_type(static_cast<ElementType>(solve.element)) == ElementType::F32;
  return solve.columns == 1 && solve.has_lanes == 0 && (solve.rows <= kMostRowsInF32 || !is_f32);
}

int64_t scratch_per_worker(const Parameters& parameters, const plan::Target& target) {
  Group group(parameters, target);
  algorithm_for(group);
  return group.scratch_bytes();
}

Spending generate(const Parameters& parameters, const plan::Target& target, Program& program) {
  Group group(parameters, target);
  const std::unique_ptr<Algorithm> algorithm = algorithm_for(group);
  return group.emit_for_each(program, [&] { algorithm->emit(); });
}

}  // namespace rabbet::kernel::algebra
