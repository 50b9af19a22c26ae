#pragma once

#include "support/algebra/routines.h"

namespace rabbet::support::RABBET_LEVEL::algebra {

template <typename N>
constexpr AlgebraRoutines::Row routines_for() {
  AlgebraRoutines::Row row = {
      {cholesky<N>, triangular_solve<N>, lu<N>, qr<N>, householder_product<N>, tridiagonal_solve<N>}};
  if constexpr (kHasLanes<N>) {
    row.of[static_cast<int>(Algebra::Eigh)] = eigh<N>;
    row.of[static_cast<int>(Algebra::Svd)] = svd<N>;
  }
  return row;
}

inline constexpr AlgebraRoutines kRoutines = {{routines_for<F32>(), routines_for<F64>(), routines_for<C64>(),
                                               routines_for<C128>(), routines_for<F32Lanes>(), routines_for<F64Lanes>(),
                                               routines_for<C64Lanes>(), routines_for<C128Lanes>()}};

}  // namespace rabbet::support::RABBET_LEVEL::algebra
