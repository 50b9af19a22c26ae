#pragma once

#include "support/algebra/rotations.h"

// The two QR iterations that rotations.h outlines. The matrix must be scaled so that no entry is far above 1. Each
// returns the lanes that failed to converge.

namespace rabbet::support::RABBET_LEVEL::algebra {

// The eigenvalues of a symmetric tridiagonal matrix, with Wilkinson's shift. They replace the diagonal, in ascending
// order, and their vectors are in `left`.
template <typename T>
MaskOf<Vector<T>> find_eigenvalues(const TwoDiagonals<T>& matrix) {
  using V = Vector<T>;
  using Mask = MaskOf<V>;
  using N = Lanes<T, false>;
  using L = Limits<V>;
  const TwoDiagonals<T> t = matrix;
  V* const d = t.diagonal;
  V* const e = t.beside;

  const auto deflate = [&](int64_t bottom) {
    Mask top = {};
    for (int64_t i = 0; i < bottom; ++i) {
      const Mask splits = e[i] * e[i] <= L::kRoundoff * L::kRoundoff * abs(d[i] * d[i + 1]) + L::kLeastNormal;
      t.set(e[i], splits, V{});
      top = select(splits, index_of<N>(i + 1), top);
    }
    return top;
  };

  const auto sweep = [&](Mask top, int64_t bottom, Mask where) {
    const V last = e[bottom - 1], gap = (d[bottom - 1] - d[bottom]) / 2;
    const V shift =
        d[bottom] - last * last / (gap + copy_sign(sqrt(fused(gap, gap, last * last)), select(gap == 0, last, gap)));
    // The next rotation takes (lead, bulge) to the axis. `moved` has been added to the previous diagonal entry, and is
    // still to be subtracted from this one.
    Rotation<V> rotation = {};
    V lead = {}, moved = {};
    for (int64_t i = 0; i < bottom; ++i) {
      const Mask starts = top == index_of<N>(i), runs = where && top <= index_of<N>(i);
      if (!any(runs)) continue;
      const V bulge = select(starts, e[i], rotation.sine * e[i]),
              coupling = select(starts, e[i], rotation.cosine * e[i]);
      const V upper = select(starts, d[i], d[i] - moved);
      rotation = Rotation<V>::of(select(starts, d[i] - shift, lead), bulge);
      if (i > 0) t.set(e[i - 1], runs && !starts, rotation.length);
      const V mixed = fused(d[i + 1] - upper, rotation.sine, 2 * rotation.cosine * coupling);
      moved = rotation.sine * mixed;
      t.set(d[i], runs, upper + moved);
      lead = fused(rotation.cosine, mixed, -coupling);
      t.rotate(t.left, i, runs, rotation);
    }
    t.set(d[bottom], where, d[bottom] - moved);
    t.set(e[bottom - 1], where, lead);
  };

  // Diagonalises a 2 by 2 block. The eigenvalue of greater magnitude comes first.
  const auto finish = [&](int64_t i, Mask where) {
    const V a = d[i], b = e[i], c = d[i + 1], sum = a + c, difference = a - c;
    const V root = sqrt(fused(difference, difference, 4 * b * b));
    const V greater = (sum + select(sum < 0, -root, root)) / 2;
    t.set(d[i], where, greater);
    t.set(d[i + 1], where, select(abs(a) > abs(c), a / greater * c, c / greater * a) - b / greater * b);
    if (t.left.data == nullptr) return;
    // (x, y) is the eigenvector on the side of c, with its larger component positive.
    const V far = difference + select(difference < 0, -root, root);
    const Mask leans = abs(far) > abs(2 * b);
    const auto unit = Rotation<V>::of(select(leans, far, 2 * b), select(leans, -2 * b, -far));
    const V x = select(leans, unit.sine, unit.cosine), y = select(leans, unit.cosine, unit.sine);
    const Mask is_other = (sum < 0) == (difference < 0);
    t.rotate(t.left, i, where, {select(is_other, -y, x), select(is_other, x, y), V{}});
  };

  const Mask fails = t.iterate(abs(d[t.n - 1]) >= abs(d[0]), deflate, sweep, finish);
  t.sort(/*descending=*/false);
  return fails;
}

// The larger singular value of [f g; 0 h], where |f| >= |h|, and the direction (f, `lean`) of its right vector.
template <typename V>
struct Dominant {
  V value, lean;

  RABBET_INLINE Dominant(V f, V g, V h) {
    const V sum = abs(f) + abs(h), difference = abs(f) - abs(h), p = hypotenuse(sum, g), q = hypotenuse(difference, g);
    value = (p + q) / 2;
    lean = (value + abs(f)) / 2 * (g / (p + sum) + g / (q + difference));
  }
};

// The singular values of an upper bidiagonal matrix, in descending order, by Demmel and Kahan's method. Where a shift
// would swamp the smallest singular value, the sweep uses none, and then nothing cancels.
template <typename T>
MaskOf<Vector<T>> find_singular_values(const TwoDiagonals<T>& matrix) {
  using V = Vector<T>;
  using Mask = MaskOf<V>;
  using N = Lanes<T, false>;
  using L = Limits<V>;
  // The roundoff to the power 7/8, but at least ten times it.
  constexpr T kTolerance = L::kRoundoff * (L::kIsF32 ? T(10) : T(98.7));
  const TwoDiagonals<T> t = matrix;
  V* const d = t.diagonal;
  V* const e = t.beside;
  const V floor = all<V>(L::kLeastNormal / L::kRoundoff);

  // Of the rows that are coupled with the bottom one: an estimate of their least singular value, and their largest
  // entry.
  V least = {}, largest = {};
  const auto deflate = [&](int64_t bottom) {
    t.set(e[bottom - 1], abs(e[bottom - 1]) <= kTolerance * abs(d[bottom]), V{});
    Mask top = {};
    V estimate = least = largest = abs(d[0]);
    for (int64_t i = 0; i < bottom; ++i) {
      const V next = abs(d[i + 1]);
      const Mask splits = abs(e[i]) <= max(floor, kTolerance * estimate);
      t.set(e[i], splits, V{});
      top = select(splits, index_of<N>(i + 1), top);
      estimate = select(splits, next, next * (estimate / (estimate + abs(e[i]))));
      least = select(splits, next, min(least, estimate));
      largest = select(splits, next, max(largest, max(next, abs(e[i]))));
    }
    return top;
  };

  const auto sweep = [&](Mask top, int64_t bottom, Mask where) {
    const V big = max(abs(d[bottom - 1]), abs(d[bottom])), small = min(abs(d[bottom - 1]), abs(d[bottom]));
    const V shift = small * (big / Dominant<V>(big, e[bottom - 1], small).value);
    Mask unshifted = T(t.n) * kTolerance * least <= L::kRoundoff * largest;
    // The next rotation on the right takes (f, g) to the axis. Without a shift they are a multiple of (x, y).
    V f = {}, g = {}, x = {}, y = {};
    for (int64_t i = 0; i < bottom; ++i) {
      const Mask starts = top == index_of<N>(i), runs = where && top <= index_of<N>(i);
      if (!any(runs)) continue;
      if (any(starts)) {
        const V ratio = shift / d[i];
        unshifted |= starts && ratio * ratio < L::kRoundoff;
        t.set(f, starts, (abs(d[i]) - shift) * (copy_sign(all<V>(1), d[i]) + ratio));
        t.set(g, starts, e[i]);
        t.set(x, starts, d[i]);
        t.set(y, starts, e[i]);
      }
      const auto right = Rotation<V>::of(select(unshifted, x, f), select(unshifted, y, g));
      if (i > 0) t.set(e[i - 1], runs && !starts, right.first(f, g));
      const V coupling = select(unshifted, V{}, right.second(d[i], e[i]));
      const auto left = Rotation<V>::of(right.first(d[i], e[i]), right.sine * d[i + 1]);
      x = right.cosine * d[i + 1];
      f = left.first(coupling, x);
      t.set(d[i], runs, left.length);
      t.set(d[i + 1], runs, left.second(coupling, x));
      if (i + 1 < bottom) {
        y = e[i + 1];
        g = left.sine * y;
        t.set(e[i + 1], runs, left.cosine * y);
      }
      t.rotate(t.right, i, runs, right);
      t.rotate(t.left, i, runs, left);
    }
    t.set(e[bottom - 1], where, f);
  };

  // Diagonalises a 2 by 2 block. If the lower diagonal entry is the larger, this works on the block reversed.
  const auto finish = [&](int64_t i, Mask where) {
    const Mask turns = abs(d[i + 1]) > abs(d[i]);
    const V f = select(turns, d[i + 1], d[i]), g = e[i], h = select(turns, d[i], d[i + 1]);
    const auto right = Rotation<V>::of(f, Dominant<V>(f, g, h).lean);
    const auto left = Rotation<V>::of(right.first(f, g), right.sine * h);
    t.set(d[i], where, left.length);
    t.set(d[i + 1], where, f / left.length * h);
    const auto unturned = [&](const Rotation<V>& own, const Rotation<V>& other) {
      return Rotation<V>{select(turns, other.sine, own.cosine), select(turns, other.cosine, own.sine), {}};
    };
    t.rotate(t.right, i, where, unturned(right, left));
    t.rotate(t.left, i, where, unturned(left, right));
  };

  const Mask fails = t.iterate(abs(d[0]) < abs(d[t.n - 1]), deflate, sweep, finish);
  const Rows<N> signed_side = t.n == 1 ? t.left : t.right;
  for (int64_t i = 0; i < t.n; ++i) {
    for (int64_t j = 0; signed_side.data != nullptr && j < t.n; ++j)
      t.set(*signed_side.at(i, j), d[i] < 0, -*signed_side.at(i, j));
    d[i] = abs(d[i]);
  }
  t.sort(/*descending=*/true);
  return fails;
}

}  // namespace rabbet::support::RABBET_LEVEL::algebra
