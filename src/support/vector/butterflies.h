#pragma once

#include "support/vector/complex.h"

// A mixed-radix transform by decimation in time, in place, of points that are vectors. Lanes never mix, so there is
// no shuffle, and a NaN stays in its own transform.

namespace rabbet::support::RABBET_LEVEL {

// The transform of 2, 4 or 8 points, from those of the even and the odd ones.
template <int Radix, typename T>
RABBET_INLINE void even_butterfly(Complex<T>* x) {
  if constexpr (Radix > 1) {
    constexpr int kHalf = Radix / 2;
    constexpr T kRootOfHalf = 0.707106781186547524400844362104849039L;
    Complex<T> even[kHalf], odd[kHalf];
    RABBET_UNROLL
    for (int i = 0; i < kHalf; ++i) {
      even[i] = x[2 * i];
      odd[i] = x[2 * i + 1];
    }
    even_butterfly<kHalf>(even);
    even_butterfly<kHalf>(odd);
    RABBET_UNROLL
    for (int k = 0; k < kHalf; ++k) {
      const int eighths = 8 * k / Radix;
      const Complex<T> turned = eighths >= 2 ? times_minus_i(odd[k]) : odd[k];
      if (eighths % 2 == 0) {
        x[k] = even[k] + turned;
        x[k + kHalf] = even[k] - turned;
      } else {
        const Complex<T> diagonal = turned + times_minus_i(turned);
        x[k] = add_scaled(even[k], diagonal, kRootOfHalf);
        x[k + kHalf] = add_scaled(even[k], diagonal, -kRootOfHalf);
      }
    }
  }
}

// Points q and radix - q meet conjugate roots, so their sum and difference need only real factors. `roots` are those
// of the radix, and the result goes to every `span`-th point of `out`.
template <typename T>
RABBET_INLINE void odd_butterfly(Complex<T>* x, int radix, const T* roots, Complex<T>* out, int64_t span) {
  Complex<T> total = x[0];
  RABBET_PRAGMA(GCC unroll 3)
  for (int q = 1; q <= radix / 2; ++q) {
    const Complex<T> a = x[q], b = x[radix - q];
    x[q] = a + b;
    x[radix - q] = a - b;
    total = total + x[q];
  }
  out[0] = total;
  RABBET_PRAGMA(GCC unroll 3)
  for (int k = 1; k <= radix / 2; ++k) {
    Complex<T> cosines = add_scaled(x[0], x[1], roots[2 * k]), sines = x[radix - 1] * roots[2 * k + 1];
    int power = k;
    RABBET_PRAGMA(GCC unroll 2)
    for (int q = 2; q <= radix / 2; ++q) {
      power += power + k < radix ? k : k - radix;
      cosines = add_scaled(cosines, x[q], roots[2 * power]);
      sines = add_scaled(sines, x[radix - q], roots[2 * power + 1]);
    }
    out[k * span] = cosines - times_minus_i(sines);
    out[(radix - k) * span] = cosines + times_minus_i(sines);
  }
}

// Joins each `radix` transforms of `span` points into one.
template <typename T>
struct Stage {
  int radix;
  int64_t span;
  const T* roots;
  int64_t root_step;  // From one root of radix * span to the next.
};

// A `Radix` of 0 stands for any odd one.
template <int Radix, typename T>
void run_stage(const Stage<T> stage, Complex<T>* points, int64_t count) {
  constexpr int kRoom = Radix == 0 ? kLargestRadix : Radix;
  const int radix = Radix == 0 ? stage.radix : Radix;
  const int64_t span = stage.span;
  T radix_roots[2 * kRoom];
  for (int q = 0; kRoom % 2 == 1 && q < radix; ++q) {
    std::memcpy(radix_roots + 2 * q, stage.roots + 2 * q * span * stage.root_step, 2 * sizeof(T));
  }
  for (int64_t group = 0; group < count; group += radix * span) {
    for (int64_t j = 0; j < span; ++j) {
      Complex<T>* at = points + group + j;
      Complex<T> x[kRoom];
      x[0] = at[0];
      RABBET_PRAGMA(GCC unroll 8)
      for (int q = 1; q < radix; ++q) x[q] = at[q * span];
      if (j > 0) {
        RABBET_PRAGMA(GCC unroll 8)
        for (int q = 1; q < radix; ++q) x[q] = x[q] * splat_pair(stage.roots, q * j * stage.root_step);
      }
      if constexpr (kRoom % 2 == 1) {
        odd_butterfly(x, radix, radix_roots, at, span);
      } else {
        even_butterfly<Radix>(x);
        RABBET_UNROLL
        for (int q = 0; q < Radix; ++q) at[q * span] = x[q];
      }
    }
  }
}

template <typename T>
void run_any_stage(const Stage<T>& stage, Complex<T>* points, int64_t count) {
  switch (stage.radix) {
    case 2: return run_stage<2>(stage, points, count);
    case 3: return run_stage<3>(stage, points, count);
    case 4: return run_stage<4>(stage, points, count);
    case 5: return run_stage<5>(stage, points, count);
    case 7: return run_stage<7>(stage, points, count);
    case 8: return run_stage<8>(stage, points, count);
    default: return run_stage<0>(stage, points, count);
  }
}

// Runs the first `stages` on `count` points, the product of their radices. Parts that fit the first cache are
// finished one at a time.
template <typename T>
void run_stages(const int64_t* radices, int64_t stages, const T* roots, int64_t root_count, Complex<T>* points,
                int64_t count) {
  constexpr int64_t kCachedPoints = 32768 / sizeof(Complex<T>);
  int64_t done = 0, span = 1;
  if (count > kCachedPoints && stages > 1) {
    done = stages - 1;
    span = count / radices[done];
    for (int64_t part = 0; part < count; part += span)
      run_stages(radices, done, roots, root_count, points + part, span);
  }
  for (; done < stages; span *= radices[done++]) {
    const Stage<T> stage{static_cast<int>(radices[done]), span, roots, root_count / (span * radices[done])};
    run_any_stage(stage, points, count);
  }
}

}  // namespace rabbet::support::RABBET_LEVEL
