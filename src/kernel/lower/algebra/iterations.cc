// The two QR iterations that rotations.h outlines.

#include "kernel/lower/algebra/rotations.h"
#include "kernel/scalar/floats.h"

namespace rabbet::kernel::algebra {
namespace {

// Calls `step` for each row above `bottom` at which some lane of `where` has passed its `top`. It gets the lanes that
// start there, and those that run.
void for_each_coupled_row(Group& group, Val top, Val bottom, Val where, const Variables& carried,
                          FunctionRef<void(Val i, Val starts, Val runs)> step) {
  group.loop(0, bottom, carried, [&](Val i) {
    const Val row = group.index_in_lanes(i), runs = where & (top <= row);
    group.when(group.builder().any(runs), carried, [&] { step(i, eq(top, row), runs); });
  });
}

// The larger singular value of [f g; 0 h], where |f| >= |h|, and the direction (f, `lean`) of its right vector.
struct Dominant {
  Dominant(Val f, Val g, Val h) {
    const Val sum = abs(f) + abs(h), difference = abs(f) - abs(h), p = hypotenuse(sum, g),
              q = hypotenuse(difference, g);
    value = (p + q) / 2;
    lean = (value + abs(f)) / 2 * (g / (p + sum) + g / (q + difference));
  }

  Val value, lean;
};

}  // namespace

// With Wilkinson's shift.
Val TwoDiagonals::find_eigenvalues() const {
  const Limits limits(group.format.scalar);
  const Array &d = diagonal, &e = beside;

  const auto deflate = [&](Val bottom) {
    Val top = group.index_in_lanes(0);
    group.loop(0, bottom, {top}, [&](Val i) {
      const Val coupling = e[i], upper = d[i], lower = d[i + 1];
      const Val splits =
          coupling * coupling <= limits.roundoff * limits.roundoff * abs(upper * lower) + limits.least_normal;
      e.set(i, select(splits, 0, coupling));
      top = select(splits, group.index_in_lanes(i + 1), top);
    });
    return top;
  };

  const auto sweep = [&](Val top, Val bottom, Val where) {
    const Val last = e[bottom - 1], corner = d[bottom], gap = (d[bottom - 1] - corner) / 2;
    const Val root = copy_sign(sqrt(fused(gap, gap, last * last)), select(eq(gap, 0), last, gap));
    const Val shift = corner - last * last / (gap + root);
    // The next rotation takes (lead, bulge) to the axis. `moved` has been added to the previous diagonal entry, and is
    // still to be subtracted from this one.
    Val lead = group.real(0), moved = lead;
    Rotation rotation = {lead, lead, {}};
    const Variables carried = {lead, moved, rotation.cosine, rotation.sine};
    for_each_coupled_row(group, top, bottom, where, carried, [&](Val i, Val starts, Val runs) {
      const Val own = d[i], next = e[i], upper = select(starts, own, own - moved);
      const Val bulge = select(starts, next, rotation.sine * next);
      const Val coupling = select(starts, next, rotation.cosine * next);
      rotation = Rotation::of(select(starts, own - shift, lead), bulge);
      e.set(i - 1, runs & ~starts, rotation.length);
      const Val mixed = fused(d[i + 1] - upper, rotation.sine, 2 * rotation.cosine * coupling);
      moved = rotation.sine * mixed;
      d.set(i, runs, upper + moved);
      lead = fused(rotation.cosine, mixed, -coupling);
      rotate(left, i, runs, rotation);
    });
    d.set(bottom, where, corner - moved);
    e.set(bottom - 1, where, lead);
  };

  // The eigenvalue of greater magnitude comes first.
  const auto finish = [&](Val i, Val where) {
    const Val a = d[i], b = e[i], c = d[i + 1], sum = a + c, difference = a - c;
    const Val root = sqrt(fused(difference, difference, 4 * b * b));
    const Val greater = (sum + select(sum < 0, -root, root)) / 2;
    d.set(i, where, greater);
    d.set(i + 1, where, select(abs(a) > abs(c), a / greater * c, c / greater * a) - b / greater * b);
    // (x, y) is the eigenvector on the side of c, with its larger component positive.
    const Val far = difference + select(difference < 0, -root, root), leans = abs(far) > abs(2 * b);
    const Rotation unit = Rotation::of(select(leans, far, 2 * b), select(leans, -2 * b, -far));
    const Val x = select(leans, unit.sine, unit.cosine), y = select(leans, unit.cosine, unit.sine);
    const Val is_own = (sum < 0) ^ (difference < 0);
    rotate(left, i, where, {select(is_own, x, -y), select(is_own, y, x), {}});
  };

  const Val last = d[n - 1], fails = iterate(abs(last) >= abs(d[0]), {deflate, sweep, finish});
  sort(/*descending=*/false);
  return fails;
}

// By Demmel and Kahan's method. Where a shift would swamp the smallest singular value, the sweep uses none, and then
// nothing cancels.
Val TwoDiagonals::find_singular_values() const {
  const Limits limits(group.format.scalar);
  // The roundoff to the power 7/8, but at least ten times it.
  const double tolerance = limits.roundoff * (group.format.scalar == Scalar::F32 ? 10 : 98.7);
  const Array &d = diagonal, &e = beside;

  // Of the rows that are coupled with the bottom one: an estimate of their least singular value, and their largest
  // entry.
  Val least, largest;
  const auto deflate = [&](Val bottom) {
    const Val last = e[bottom - 1];
    e.set(bottom - 1, select(abs(last) <= tolerance * abs(d[bottom]), 0, last));
    Val top = group.index_in_lanes(0), estimate = least = largest = abs(d[0]);
    group.loop(0, bottom, {top, estimate, least, largest}, [&](Val i) {
      const Val next = abs(d[i + 1]), coupling = e[i];
      const Val splits = abs(coupling) <= max(tolerance * estimate, limits.least_normal / limits.roundoff);
      e.set(i, select(splits, 0, coupling));
      top = select(splits, group.index_in_lanes(i + 1), top);
      estimate = select(splits, next, next * (estimate / (estimate + abs(coupling))));
      least = select(splits, next, min(estimate, least));
      largest = select(splits, next, max(max(abs(coupling), next), largest));
    });
    return top;
  };

  const auto sweep = [&](Val top, Val bottom, Val where) {
    const Val above = abs(d[bottom - 1]), corner = abs(d[bottom]), big = max(above, corner), small = min(above, corner);
    const Val shift = small * (big / Dominant(big, e[bottom - 1], small).value);
    Val unshifted = static_cast<double>(n) * tolerance * least <= limits.roundoff * largest;
    // The next rotation on the right takes (f, g) to the axis. Without a shift they are a multiple of (x, y).
    Val f = group.real(0), g = f, x = f, y = f;
    const Variables carried = {unshifted, f, g, x, y};
    for_each_coupled_row(group, top, bottom, where, carried, [&](Val i, Val starts, Val runs) {
      const Val own = d[i], next = e[i], lower = d[i + 1];
      group.when(group.builder().any(starts), carried, [&] {
        const Val ratio = shift / own;
        unshifted = unshifted | (starts & (ratio * ratio < limits.roundoff));
        f = select(starts, (abs(own) - shift) * (copy_sign(group.real(1), own) + ratio), f);
        g = select(starts, next, g);
        x = select(starts, own, x);
        y = select(starts, next, y);
      });
      const Rotation on_right = Rotation::of(select(unshifted, x, f), select(unshifted, y, g));
      e.set(i - 1, runs & ~starts, on_right.first(f, g));
      const Val coupling = select(unshifted, 0, on_right.second(own, next));
      const Rotation on_left = Rotation::of(on_right.first(own, next), on_right.sine * lower);
      x = on_right.cosine * lower;
      f = on_left.first(coupling, x);
      d.set(i, runs, on_left.length);
      d.set(i + 1, runs, on_left.second(coupling, x));
      group.when(i + 1 < bottom, {y, g}, [&] {
        y = e[i + 1];
        g = on_left.sine * y;
        e.set(i + 1, runs, on_left.cosine * y);
      });
      rotate(right, i, runs, on_right);
      rotate(left, i, runs, on_left);
    });
    e.set(bottom - 1, where, f);
  };

  // If the lower diagonal entry is the larger, this works on the block reversed.
  const auto finish = [&](Val i, Val where) {
    const Val upper = d[i], lower = d[i + 1], turns = abs(lower) > abs(upper);
    const Val f = select(turns, lower, upper), g = e[i], h = select(turns, upper, lower);
    const Rotation on_right = Rotation::of(f, Dominant(f, g, h).lean);
    const Rotation on_left = Rotation::of(on_right.first(f, g), on_right.sine * h);
    d.set(i, where, on_left.length);
    d.set(i + 1, where, f / on_left.length * h);
    const auto unturned = [&](const Rotation& own, const Rotation& other) {
      return Rotation{select(turns, other.sine, own.cosine), select(turns, other.cosine, own.sine), {}};
    };
    rotate(right, i, where, unturned(on_right, on_left));
    rotate(left, i, where, unturned(on_left, on_right));
  };

  const Val first = d[0], fails = iterate(abs(first) < abs(d[n - 1]), {deflate, sweep, finish});
  const Matrix& signed_side = n == 1 ? left : right;
  group.loop(0, n, [&](Val i) {
    const Val value = d[i];
    if (signed_side)
      signed_side.change_chunks({i, i + 1}, group.range(0, n), [&](Number v) { return select(value < 0, -v, v); });
    d.set(i, abs(value));
  });
  sort(/*descending=*/true);
  return fails;
}

}  // namespace rabbet::kernel::algebra
