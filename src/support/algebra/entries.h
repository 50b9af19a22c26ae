#pragma once

#include "support/algebra/reals.h"

// The arithmetic of matrices' entries, real or complex. Each form rounds alike, so an entry's bits do not depend on
// whether it is in a vector.

namespace rabbet::support::RABBET_LEVEL::algebra {

// A complex number, or one in each lane.
template <typename R>
struct Cartesian {
  R re, im;
};

// Neighbouring complex numbers in one vector, as they lie in memory.
template <typename V>
struct Interleaved {
  V pairs;
};

// Broadcasts the real `x` to the type R, which may be a vector.
template <typename R, typename From>
RABBET_INLINE R spread(From x) {
  return x - R{};
}

// The real parts and the imaginary parts, each in both lanes of their pair.
template <typename V, typename T>
RABBET_INLINE Cartesian<V> parts_of(Cartesian<T> x) {
  return {all<V>(x.re), all<V>(x.im)};
}
template <typename V>
RABBET_INLINE Cartesian<V> parts_of(Interleaved<V> x) {
  return {shuffle<even_groups, 1>(x.pairs, x.pairs), shuffle<odd_groups, 1>(x.pairs, x.pairs)};
}
template <typename V>
RABBET_INLINE V times_i(Interleaved<V> x) {
  return shuffle<partner, 1>(shuffle<blend, 1>(x.pairs, -x.pairs));
}

template <IsReal R>
RABBET_INLINE R real_part(R x) {
  return x;
}
template <typename R>
RABBET_INLINE R real_part(Cartesian<R> x) {
  return x.re;
}

template <IsReal R>
RABBET_INLINE R imaginary_part(R /*x*/) {
  return R{};
}
template <typename R>
RABBET_INLINE R imaginary_part(Cartesian<R> x) {
  return x.im;
}

template <typename Entry>
using RealOf = decltype(real_part(Entry{}));

template <typename Entry>
RABBET_INLINE Entry from_real(RealOf<Entry> x) {
  if constexpr (IsReal<Entry>) {
    return x;
  } else {
    return {x, RealOf<Entry>{}};
  }
}

template <typename Entry>
RABBET_INLINE Entry not_a_number() {
  const auto nan = all<RealOf<Entry>>(Limits<RealOf<Entry>>::kNan);
  if constexpr (IsReal<Entry>) {
    return nan;
  } else {
    return {nan, nan};
  }
}

template <IsReal R>
RABBET_INLINE R conjugate(R x) {
  return x;
}
template <typename R>
RABBET_INLINE Cartesian<R> conjugate(Cartesian<R> x) {
  return {x.re, -x.im};
}
template <typename V>
RABBET_INLINE Interleaved<V> conjugate(Interleaved<V> x) {
  return {shuffle<blend, 1>(x.pairs, -x.pairs)};
}

// The size by which LAPACK chooses pivots.
template <IsReal R>
RABBET_INLINE R magnitude(R x) {
  return abs(x);
}
template <typename R>
RABBET_INLINE R magnitude(Cartesian<R> x) {
  return abs(x.re) + abs(x.im);
}

template <IsVector Mask, typename V>
RABBET_INLINE Cartesian<V> select(Mask mask, Cartesian<V> a, Cartesian<V> b) {
  return {select(mask, a.re, b.re), select(mask, a.im, b.im)};
}

template <typename R>
RABBET_INLINE Cartesian<R> operator+(Cartesian<R> a, Cartesian<R> b) {
  return {a.re + b.re, a.im + b.im};
}
template <typename V>
RABBET_INLINE Interleaved<V> operator+(Interleaved<V> a, Interleaved<V> b) {
  return {a.pairs + b.pairs};
}
template <typename R>
RABBET_INLINE Cartesian<R> operator-(Cartesian<R> x) {
  return {-x.re, -x.im};
}
// Multiplication by a real number.
template <typename R>
RABBET_INLINE Cartesian<R> operator*(Cartesian<R> x, R factor) {
  return {x.re * factor, x.im * factor};
}
template <typename V>
RABBET_INLINE Interleaved<V> operator*(Interleaved<V> x, ScalarOf<V> factor) {
  return {x.pairs * factor};
}

template <IsReal A, IsReal R>
RABBET_INLINE R times(A a, R b) {
  return a * b;
}
template <typename R>
RABBET_INLINE Cartesian<R> times(Cartesian<R> a, Cartesian<R> b) {
  return {fused(a.im, -b.im, a.re * b.re), fused(a.im, b.re, a.re * b.im)};
}
template <typename T, typename V>
RABBET_INLINE Interleaved<V> times(Cartesian<T> a, Interleaved<V> b) {
  return {fused(all<V>(a.im), times_i(b), a.re * b.pairs)};
}

// c - a b.
template <IsReal R, IsReal A>
RABBET_INLINE R minus_product(R c, A a, R b) {
  return fused(-spread<R>(a), b, c);
}
template <typename R>
RABBET_INLINE Cartesian<R> minus_product(Cartesian<R> c, Cartesian<R> a, Cartesian<R> b) {
  return {fused(a.im, b.im, fused(-a.re, b.re, c.re)), fused(-a.im, b.re, fused(-a.re, b.im, c.im))};
}
template <typename V, typename A>
RABBET_INLINE Interleaved<V> minus_product(Interleaved<V> c, A a, Interleaved<V> b) {
  const Cartesian<V> parts = parts_of<V>(a);
  return {fused(-parts.im, times_i(b), fused(-parts.re, b.pairs, c.pairs))};
}

// Division as a multiplication, which is several times quicker. The power of two comes first, so that the reciprocal
// of a subnormal does not overflow, nor that of a huge number underflow.
template <typename Entry>
struct Divisor {
  using Real = RealOf<Entry>;

  Real scale;
  Entry reciprocal;

  RABBET_INLINE static Divisor of(Entry x) {
    using L = Limits<Real>;
    const Real size = magnitude(x), one = all<Real>(1);
    const Real down = select(size > L::kLargest / 16, one / 16, one);
    const Real scale = select(size < L::kLeastNormal, one / L::kRoundoff, down);
    const Entry scaled = x * scale;
    if constexpr (IsReal<Entry>) {
      return {scale, one / scaled};
    } else {
      const Real larger = max(abs(scaled.re), abs(scaled.im));
      const Real re = scaled.re / larger, im = scaled.im / larger;
      return {scale, Entry{re, -im} * (one / fused(re, scaled.re, im * scaled.im))};
    }
  }

  template <typename X>
  RABBET_INLINE X divide(X x) const {
    return times(reciprocal, x * scale);
  }
};

}  // namespace rabbet::support::RABBET_LEVEL::algebra
