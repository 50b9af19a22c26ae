#pragma once

#include "kernel/lower/algebra/group.h"

// What the QR iterations for eigenvalues and for singular values share. Each lane has a real matrix of two diagonals:
//
//   turn it end for end, if that puts its small entries at the bottom
//   for each row, from the bottom:
//     while any lane has three or more rows coupled there:  chase a bulge down to it, in those lanes
//   turn it back, finish the blocks of two rows by formula, and sort
//
// Shifts, tests and the signs of rotations are those that LAPACK takes for up to 25 rows, so that vectors come out with
// its signs. A lane is left exactly as it is while others go on.

namespace rabbet::kernel::algebra {

Val hypotenuse(Val a, Val b);

struct Rotation {
  // The Givens rotation that takes (f, g) to (length, 0). Its cosine is not negative.
  static Rotation of(Val f, Val g);

  Val first(Val x, Val y) const { return fused(cosine, x, sine * y); }
  Val second(Val x, Val y) const { return fused(cosine, y, -sine * x); }

  Val cosine, sine;
  Val length;  // The length of the pair (f, g) that the rotation was made for, with the sign of f.
};

// The steps in which the two iterations differ.
struct Iteration {
  // Zeroes what is negligible, and gives the first of the rows that are coupled with `bottom`.
  FunctionRef<Val(Val bottom)> deflate;
  FunctionRef<void(Val top, Val bottom, Val where)> sweep;  // Chases one bulge.
  FunctionRef<void(Val i, Val where)> finish;               // Diagonalises rows i and i + 1.
};

struct TwoDiagonals {
  // Takes scratch, with the vectors of none, one or both `sides`.
  TwoDiagonals(Group& group, int64_t n, int sides);

  // Sets the vectors to the identity.
  void start() const;
  // Rotates rows i and i + 1 of `vectors`, in the lanes `where`.
  void rotate(const Matrix& vectors, Val i, Val where, const Rotation& rotation) const;
  // Returns the lanes that did not converge.
  Val iterate(Val turns, const Iteration& iteration) const;
  // Sorts the values with their vectors.
  void sort(bool descending) const;

  // The two iterations. The matrix must be scaled so that no entry is far above 1. Each returns as `iterate` does.
  //
  // The eigenvalues of a symmetric tridiagonal matrix replace its diagonal, in ascending order. Their vectors are in
  // `left`.
  Val find_eigenvalues() const;
  // The singular values of an upper bidiagonal matrix do so in descending order.
  Val find_singular_values() const;

  Group& group;
  int64_t n;
  Array diagonal;
  Array beside;  // beside[i] couples i and i + 1. There is a spare entry at -1.
  // The products of the rotations on either side, with a vector in each row. One that is not wanted is null.
  Matrix left, right;

 private:
  void turn(Val where) const;
};

}  // namespace rabbet::kernel::algebra
