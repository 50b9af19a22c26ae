#include "kernel/lower/algebra/rotations.h"

#include "kernel/lower/algebra/copy.h"
#include "kernel/scalar/floats.h"

namespace rabbet::kernel::algebra {
namespace {

// An iteration that takes more sweeps for one value has failed. Without a shift it can take about a hundred.
constexpr int64_t kMostSweeps = 500;
constexpr double kUsualSweeps = 3;

void swap(const Matrix& a, const Matrix& b, Val j, Val where) {
  const Number x = a.entry(0, j), y = b.entry(0, j);
  a.set(0, j, select(where, y, x));
  b.set(0, j, select(where, x, y));
}

}  // namespace

Val hypotenuse(Val a, Val b) {
  const Val scale = scale_for_squares(max(abs(a), abs(b))), x = a * scale, y = b * scale;
  return sqrt(fused(x, x, y * y)) / scale;
}

Rotation Rotation::of(Val f, Val g) {
  const Val scale = scale_for_squares(max(abs(f), abs(g))), x = f * scale, y = g * scale;
  const Val length = copy_sign(sqrt(fused(x, x, y * y)), select(eq(f, 0), g, f)), is_identity = eq(g, 0);
  return {select(is_identity, 1, x / length), select(is_identity, 0, y / length), length / scale};
}

TwoDiagonals::TwoDiagonals(Group& group, int64_t n, int sides)
    : group(group),
      n(n),
      diagonal(group.take_array(group.format.real_kind(), n)),
      beside(group.take_array(group.format.real_kind(), n + 1)) {
  beside.start += group.format.matrices * group.format.scalar_bytes();
  if (sides > 0) left = group.take_rows(group.format.real(), n, n);
  if (sides > 1) right = group.take_rows(group.format.real(), n, n);
}

void TwoDiagonals::start() const {
  for (const Matrix& vectors : {left, right}) {
    if (vectors) set_to_identity(group, vectors, group.range(0, n), n);
  }
}

void TwoDiagonals::rotate(const Matrix& vectors, Val i, Val where, const Rotation& rotation) const {
  if (!vectors) return;
  group.loop(0, n, [&](Val j) {
    const Val x = vectors.entry(i, j).re, y = vectors.entry(i + 1, j).re;
    vectors.set(i, j, select(where, rotation.first(x, y), x));
    vectors.set(i + 1, j, select(where, rotation.second(x, y), y));
  });
}

// Reverses the order of rows and columns, in the lanes `where`. A bidiagonal matrix is also transposed, so that it
// stays upper.
void TwoDiagonals::turn(Val where) const {
  for (const auto& [array, size] : {std::pair(diagonal, n), std::pair(beside, n - 1)}) {
    const auto reverse = [&, &values = array, last = size - 1](Val i) {
      const Val a = values[i], b = values[last - i];
      values.set(i, select(where, b, a));
      values.set(last - i, select(where, a, b));
    };
    group.loop(0, size / 2, reverse);
  }
  for (const Matrix& vectors : {left, right}) {
    group.loop(0, vectors ? n / 2 : 0, [&](Val i) {
      group.loop(0, n, [&](Val j) { swap(vectors.from(i, 0), vectors.from(n - 1 - i, 0), j, where); });
    });
  }
  group.loop(0, right ? n * n : 0, [&](Val k) { swap(left, right, k, where); });
}

Val TwoDiagonals::iterate(Val turns, const Iteration& iteration) const {
  Val fails = group.no_lanes();
  turn(turns);
  group.loop(0, n - 1, {fails}, [&](Val done) {
    const Val bottom = n - 1 - done;
    Val sweeps = group.index(0), top, goes_on;
    const auto any_goes_on = [&] {
      top = iteration.deflate(bottom);
      goes_on = (top < group.index_in_lanes(bottom - 1)) & ~fails;
      return group.builder().any(goes_on);
    };
    group.loop_while({sweeps, fails}, kUsualSweeps, any_goes_on, [&] {
      iteration.sweep(top, bottom, goes_on);
      fails = fails | (goes_on & (sweeps >= kMostSweeps));
      sweeps = sweeps + 1;
    });
  });
  turn(turns);
  group.loop(0, n - 1, [&](Val i) {
    const Val is_coupled = ne(beside[i], 0);
    group.when(group.builder().any(is_coupled), [&] { iteration.finish(i, is_coupled); });
  });
  return fails;
}

// It is a selection sort, which moves few vectors.
void TwoDiagonals::sort(bool descending) const {
  group.loop(0, n - 1, [&](Val i) {
    const Val displaced = diagonal[i];
    Val place = group.index_in_lanes(i), best = displaced;
    group.loop(i + 1, n, {place, best}, [&](Val k) {
      const Val value = diagonal[k], is_better = descending ? value > best : value < best;
      place = select(is_better, group.index_in_lanes(k), place);
      best = select(is_better, value, best);
    });
    group.loop(i + 1, n, [&](Val k) { diagonal.set(k, eq(place, group.index_in_lanes(k)), displaced); });
    diagonal.set(i, best);
    for (const Matrix& vectors : {left, right}) {
      if (vectors) swap_rows(group, vectors, i, place, group.range(0, n));
    }
  });
}

}  // namespace rabbet::kernel::algebra
