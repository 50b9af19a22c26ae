#pragma once

#include "support/algebra/group.h"

// What the QR iterations for eigenvalues and for singular values share. Each lane has a real matrix of two diagonals:
//
//   turn it end for end, if that puts its small entries at the bottom
//   for each row, from the bottom:
//     while any lane has three or more rows coupled there:  chase a bulge down to it, in those lanes
//   turn it back, finish the blocks of two rows by formula, and sort
//
// Shifts, tests and the signs of rotations are those that LAPACK takes for up to 25 rows, so that vectors come out with
// its signs. A lane is left exactly as it is while others go on.

namespace rabbet::support::RABBET_LEVEL::algebra {

// An iteration that takes more sweeps for one value has failed. Without a shift it can take about a hundred.
inline constexpr int kMostSweeps = 500;

template <typename V>
RABBET_INLINE V hypotenuse(V a, V b) {
  const V scale = scale_for_squares(max(abs(a), abs(b)));
  a *= scale;
  b *= scale;
  return sqrt(fused(a, a, b * b)) / scale;
}

template <typename V>
struct Rotation {
  V cosine, sine;
  V length;  // The length of the pair (f, g) that the rotation was made for, with the sign of f.

  // The Givens rotation that takes (f, g) to (length, 0). Its cosine is not negative.
  RABBET_INLINE static Rotation of(V f, V g) {
    const V scale = scale_for_squares(max(abs(f), abs(g)));
    const V x = f * scale, y = g * scale;
    const V length = copy_sign(sqrt(fused(x, x, y * y)), select(f == 0, g, f));
    const auto is_identity = g == 0;
    return {select(is_identity, all<V>(1), x / length), select(is_identity, V{}, y / length), length / scale};
  }

  RABBET_INLINE V first(V x, V y) const { return fused(cosine, x, sine * y); }
  RABBET_INLINE V second(V x, V y) const { return fused(cosine, y, -sine * x); }
};

template <typename T>
struct TwoDiagonals {
  using N = Lanes<T, false>;
  using V = Vector<T>;
  using Mask = MaskOf<V>;

  int64_t n;
  V* diagonal;
  V* beside;  // beside[i] couples i and i + 1.
  // The products of the rotations on either side, with a vector in each row. One that is not wanted has null data.
  Rows<N> left, right;

  template <typename Of>
  static TwoDiagonals take(Group<Of>& group, int64_t n, int sides) {
    const auto identity = [&](bool is_wanted) {
      const Rows<N> rows = is_wanted ? group.template take_rows<N>(n, n) : Rows<N>{};
      if (is_wanted) set_to_identity(rows, {0, n}, n);
      return rows;
    };
    return {n, group.template take<V>(n), group.template take<V>(n), identity(sides > 0), identity(sides > 1)};
  }

  RABBET_INLINE static void set(V& x, Mask where, V value) { x = select(where, value, x); }
  RABBET_INLINE static void swap(V& a, V& b, Mask where) { set(b, where, exchange(a, select(where, b, a))); }

  // Rotates rows i and i + 1 of `vectors`, in the lanes `where`.
  RABBET_INLINE void rotate(Rows<N> vectors, int64_t i, Mask where, const Rotation<V>& rotation) const {
    if (vectors.data == nullptr) return;
    V* const upper = vectors.at(i, 0);
    V* const lower = vectors.at(i + 1, 0);
    for (int64_t j = 0; j < n; ++j) {
      const V x = upper[j], y = lower[j];
      set(upper[j], where, rotation.first(x, y));
      set(lower[j], where, rotation.second(x, y));
    }
  }

  // Reverses the order of rows and columns, in the lanes `where`. A bidiagonal matrix is also transposed, so that it
  // stays upper.
  void turn(Mask where) const {
    for (int64_t i = 0; i < n / 2; ++i) swap(diagonal[i], diagonal[n - 1 - i], where);
    for (int64_t i = 0; i < (n - 1) / 2; ++i) swap(beside[i], beside[n - 2 - i], where);
    for (const Rows<N>& vectors : {left, right}) {
      for (int64_t i = 0; vectors.data != nullptr && i < n / 2; ++i) {
        for (int64_t j = 0; j < n; ++j) swap(*vectors.at(i, j), *vectors.at(n - 1 - i, j), where);
      }
    }
    for (int64_t k = 0; right.data != nullptr && k < n * n; ++k) swap(left.data[k], right.data[k], where);
  }

  // `deflate(bottom)` zeroes what is negligible, and gives the first of the rows that are coupled with `bottom`.
  // `sweep(top, bottom, where)` chases one bulge, and `finish(i, where)` diagonalises rows i and i + 1. Returns the
  // lanes that did not converge.
  template <typename Deflate, typename Sweep, typename Finish>
  RABBET_INLINE Mask iterate(Mask turns, const Deflate& deflate, const Sweep& sweep, const Finish& finish) const {
    Mask fails = {};
    turn(turns);
    for (int64_t bottom = n - 1; bottom > 0; --bottom) {
      for (int sweeps = 0;; ++sweeps) {
        const Mask top = deflate(bottom), goes_on = top < index_of<N>(bottom - 1) && !fails;
        if (sweeps == kMostSweeps) fails |= goes_on;
        if (sweeps == kMostSweeps || !any(goes_on)) break;
        sweep(top, bottom, goes_on);
      }
    }
    turn(turns);
    for (int64_t i = 0; i + 1 < n; ++i) {
      if (any(beside[i] != 0)) finish(i, beside[i] != 0);
    }
    return fails;
  }

  // Sorts the values with their vectors. It is a selection sort, which moves few vectors.
  void sort(bool descending) const {
    for (int64_t i = 0; i + 1 < n; ++i) {
      Mask place = index_of<N>(i);
      V best = diagonal[i];
      for (int64_t k = i + 1; k < n; ++k) {
        const Mask is_better = descending ? diagonal[k] > best : diagonal[k] < best;
        place = select(is_better, index_of<N>(k), place);
        set(best, is_better, diagonal[k]);
      }
      for (int64_t k = i + 1; k < n; ++k) set(diagonal[k], place == index_of<N>(k), diagonal[i]);
      diagonal[i] = best;
      for (const Rows<N>& vectors : {left, right}) {
        if (vectors.data != nullptr) swap_rows(vectors, i, place, {0, n});
      }
    }
  }
};

}  // namespace rabbet::support::RABBET_LEVEL::algebra
