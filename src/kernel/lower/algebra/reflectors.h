#pragma once

#include "kernel/lower/algebra/group.h"

// Householder reflectors H = I - tau v v*, with LAPACK's signs. A matrix is held as its transpose here, so that each of
// its columns is a row of chunks, however few there are. A *bundle* of reflectors meets several columns in two passes:
//
//   w = V* C                                        // a register tile of dot products
//   y[r] = tau[r] (w[r] - sum of (v[r]* v[q]) y[q], for the reflectors q that come first)
//   C -= V y
//
// Threads share each pass over long columns, in parts whose length depends only on the columns'.

namespace rabbet::kernel::algebra {

// Reflector r is row r of `vectors`, with a 1 at place r. Before that it has zeros, back to the chunk in which its
// bundle starts.
struct Reflectors {
  // Takes scratch for `count` reflectors, in bundles of `bundle`. Their vectors have `length`. Without lanes,
  // `columns` is how many they may be applied to.
  Reflectors(Group& group, const Matrix& vectors, int64_t length, int64_t count, int64_t bundle = 1,
             int64_t columns = 0);

  // Replaces row r with the reflector that takes that row to a real multiple of the first unit vector. Returns that
  // multiple.
  Val make(Val r) const;
  // Finds the products v[r]* v[q] within the bundle of `count` from `first`. `order` is that in which it will be
  // applied.
  void find_gram(Val first, int64_t count, Order order) const;

  // Multiplies the `rows` of `c` by Q* going forward, or by Q going backward, where Q is the product of the reflectors
  // `which`. Those are whole bundles.
  void apply(Range which, Order order, Matrix c, Range rows) const;
  // The same for the adjoint of one reflector.
  void apply_one(Val r, Matrix c, Range rows) const;

  Group& group;
  Matrix vectors;
  int64_t length, bundle;
  Matrix taus;
  Matrix grams;  // Row r has the negated products with each reflector of its bundle.

 private:
  using Step = FunctionRef<void(Numbers& sums, Val j)>;

  Val start_of_chunk(Val place) const { return place / group.format.width * group.format.width; }
  Numbers sum_along(Val first, int64_t count, Val column, int64_t columns, Variables arguments, Step step) const;
  Val sum_of_squares(Val r) const;
  Numbers minus_dots(Val first, int64_t count, Matrix c, Val column, int64_t columns) const;
  void reflect(Val first, int64_t count, Order order, Matrix c, Val column, int64_t columns) const;
  void reflect_rows(Val first, int64_t count, Order order, const Matrix& c, Range rows) const;

  int64_t part_;      // The length of a part.
  Matrix subtotals_;  // For each column, a bundle's sums over each part. Null if the columns are short.
};

}  // namespace rabbet::kernel::algebra
