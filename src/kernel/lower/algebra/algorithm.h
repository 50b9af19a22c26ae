#pragma once

#include <memory>

#include "kernel/lower/algebra/group.h"

namespace rabbet::kernel::algebra {

// The work on one group of matrices. A constructor takes all the scratch that is needed and emits nothing, so the
// planner can learn the size without generating code.
class Algorithm {
 public:
  virtual ~Algorithm() = default;
  virtual void emit() = 0;
};

std::unique_ptr<Algorithm> cholesky(Group& group);
std::unique_ptr<Algorithm> triangular_solve(Group& group);
std::unique_ptr<Algorithm> vector_solve(Group& group);  // Where solves_in_place holds.
std::unique_ptr<Algorithm> tridiagonal_solve(Group& group);
std::unique_ptr<Algorithm> lu(Group& group);
std::unique_ptr<Algorithm> qr(Group& group);
std::unique_ptr<Algorithm> householder_product(Group& group);
std::unique_ptr<Algorithm> eigh(Group& group);
std::unique_ptr<Algorithm> svd(Group& group);

}  // namespace rabbet::kernel::algebra
