#pragma once

#include "support/vector/vector.h"

namespace rabbet::support::RABBET_LEVEL {

// A complex number in each lane.
template <typename T>
struct Complex {
  Vector<T> re, im;
};

template <typename T>
RABBET_INLINE Complex<T> operator+(const Complex<T>& a, const Complex<T>& b) {
  return {a.re + b.re, a.im + b.im};
}

template <typename T>
RABBET_INLINE Complex<T> operator-(const Complex<T>& a, const Complex<T>& b) {
  return {a.re - b.re, a.im - b.im};
}

template <typename T>
RABBET_INLINE Complex<T> operator*(const Complex<T>& a, const Complex<T>& b) {
  return {multiply_add(a.re, b.re, -(a.im * b.im)), multiply_add(a.re, b.im, a.im * b.re)};
}

template <typename T>
RABBET_INLINE Complex<T> operator*(const Complex<T>& a, T factor) {
  return {a.re * factor, a.im * factor};
}

// sum + a * factor.
template <typename T>
RABBET_INLINE Complex<T> add_scaled(const Complex<T>& sum, const Complex<T>& a, T factor) {
  return {multiply_add(a.re, splat(factor), sum.re), multiply_add(a.im, splat(factor), sum.im)};
}

template <typename T>
RABBET_INLINE Complex<T> conjugate(const Complex<T>& a) {
  return {a.re, -a.im};
}

template <typename T>
RABBET_INLINE Complex<T> times_minus_i(const Complex<T>& a) {
  return {a.im, -a.re};
}

// Element `index` of an array of pairs, in every lane.
template <typename T>
RABBET_INLINE Complex<T> splat_pair(const T* pairs, int64_t index) {
  return {splat(pairs[2 * index]), splat(pairs[2 * index + 1])};
}

// These move no more than `count` pairs.
template <typename T>
RABBET_INLINE Complex<T> load_pairs(const T* from, int64_t count = kLanes<T>) {
  const Vector<T> a = load_first(from, 2 * count), b = load_first(from + kLanes<T>, 2 * count - kLanes<T>);
  return {shuffle<unzip, 0>(a, b), shuffle<unzip, 1>(a, b)};
}

template <typename T>
RABBET_INLINE void store_pairs(T* to, const Complex<T>& a, int64_t count = kLanes<T>) {
  store_first(to, shuffle<zip, 0>(a.re, a.im), 2 * count);
  store_first(to + kLanes<T>, shuffle<zip, 1>(a.re, a.im), 2 * count - kLanes<T>);
}

// The roots of unity of a long transform: see support/fft.h.
template <typename T>
struct LongRoots {
  const T* near;
  const double* far;
  int64_t fine_bits;

  // root(row * (first + lane)) in each lane.
  RABBET_INLINE Complex<T> at(int64_t row, int64_t first) const {
    const int64_t power = row * first, fine_count = int64_t{1} << fine_bits;
    const double* fine = far + 2 * (power & (fine_count - 1));
    const double* coarse = far + 2 * (fine_count + (power >> fine_bits));
    const Complex<T> common{splat(static_cast<T>(fine[0] * coarse[0] - fine[1] * coarse[1])),
                            splat(static_cast<T>(fine[0] * coarse[1] + fine[1] * coarse[0]))};
    const T* lanes = near + row * 2 * kMostLanes;
    return common * Complex<T>{load(lanes), load(lanes + kMostLanes)};
  }
};

}  // namespace rabbet::support::RABBET_LEVEL
