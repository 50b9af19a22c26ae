#pragma once

#include "support/vector/complex.h"

// 2 n reals, taken in pairs, are n complex numbers. Their transform Z holds those of the even and of the odd reals,
// and point k of the true spectrum X comes from Z[k] and Z[n - k]. The same step with the conjugate root undoes it.

namespace rabbet::support::RABBET_LEVEL {

template <typename T>
struct Mirrored {
  Complex<T> low, high;  // Points k and n - k.
};

// The twiddle factor that untangle needs, from root k of 2 n.
template <typename T>
RABBET_INLINE Complex<T> untangling_factor(const Complex<T>& root, bool inverse) {
  return inverse ? conjugate(times_minus_i(root)) : times_minus_i(root);
}

// Returns twice the true values.
template <typename T>
RABBET_INLINE Mirrored<T> untangle(const Mirrored<T>& z, const Complex<T>& factor) {
  const Complex<T> even = z.low + conjugate(z.high), odd = (z.low - conjugate(z.high)) * factor;
  return {even + odd, conjugate(even - odd)};
}

template <typename T>
RABBET_INLINE Complex<T> reversed(const Complex<T>& a) {
  return {shuffle<partner, kLanes<T> - 1>(a.re), shuffle<partner, kLanes<T> - 1>(a.im)};
}

// Points 0 and n of the spectrum are real: their imaginary parts are written as zero, and never read.
template <typename T>
void untangle_ends(const T* from, T* to, int64_t n, bool inverse) {
  if (inverse) {
    to[0] = (from[0] + from[2 * n]) / 2;
    to[1] = (from[0] - from[2 * n]) / 2;
  } else {
    to[0] = from[0] + from[1];
    to[2 * n] = from[0] - from[1];
    to[1] = to[2 * n + 1] = 0;
  }
}

template <typename T>
void untangle_rows(const FftUntangleParameters& step, void* const* buffers, Context* context) {
  const LongRoots<T> roots{static_cast<const T*>(buffers[1]), static_cast<const double*>(buffers[2]), step.fine_bits};
  const bool inverse = step.inverse != 0;
  // Overlapping vectors may round differently, so parts do not depend on the number of threads.
  constexpr int64_t kPart = 1024;
  const int64_t n = step.length, parts = max<int64_t>(1, n / 2 / kPart);
  Team{context, step.workers}.share(step.rows * parts, [&](int64_t /*worker*/, int64_t job) {
    const int64_t row = job / parts, part = job % parts;
    const T* from = static_cast<const T*>(buffers[0]) + 2 * row * (inverse ? n + 1 : n);
    T* to = static_cast<T*>(buffers[3]) + 2 * row * (inverse ? n : n + 1);
    if (part == 0) untangle_ends(from, to, n, inverse);
    const int64_t begin = 1 + part * kPart;
    const int64_t end = part + 1 < parts ? begin + kPart : 1 + max<int64_t>(n / 2, kLanes<T>);
    for_each_vector<kLanes<T>>(begin, end, [=](int64_t k) {
      const int64_t mirror = n - k - (kLanes<T> - 1);
      const Mirrored<T> x = untangle<T>({load_pairs(from + 2 * k), reversed(load_pairs(from + 2 * mirror))},
                                        untangling_factor(roots.at(1, k), inverse));
      store_pairs(to + 2 * k, x.low * T{0.5});
      store_pairs(to + 2 * mirror, reversed(x.high) * T{0.5});
    });
  });
}

inline void fft_untangle(const int64_t* parameters, void* const* buffers, Context* context) {
  const auto& step = *reinterpret_cast<const FftUntangleParameters*>(parameters);
  (step.real_bytes == 4 ? untangle_rows<float> : untangle_rows<double>)(step, buffers, context);
}

}  // namespace rabbet::support::RABBET_LEVEL
