#pragma once

#include "support/vector/vector.h"

// Operations that read alike on a float and on a vector of floats. A comparison gives a bool or a vector of masks.

namespace rabbet::support::RABBET_LEVEL::algebra {

template <typename V>
concept IsVector = requires(V v) { v[0]; };
template <typename R>
concept IsReal = IsVector<R> || std::is_floating_point_v<R>;

template <typename R>
RABBET_INLINE auto lane_of(R x, int64_t lane) {
  if constexpr (IsVector<R>) {
    return x[lane];
  } else {
    return x;
  }
}

template <typename R>
using ScalarOf = decltype(lane_of(R{}, 0));
template <typename R>
using MaskOf = decltype(R{} < R{});

// `x` in every lane.
template <typename R>
RABBET_INLINE R all(ScalarOf<R> x) {
  return x - R{};
}

template <typename Mask>
RABBET_INLINE bool any(Mask mask) {
  if constexpr (IsVector<Mask>) {
    return lanes_less(mask, Mask{}) != 0;
  } else {
    return mask;
  }
}

// std::exchange, which cannot be used here, as it is compiled without this level's vector instructions.
template <typename X>
RABBET_INLINE X exchange(X& x, std::type_identity_t<X> value) {
  const X old = x;
  x = value;
  return old;
}

template <typename X>
RABBET_INLINE X select(bool mask, X a, X b) {
  return mask ? a : b;
}
template <IsVector Mask, IsVector V>
RABBET_INLINE V select(Mask mask, V a, V b) {
  return mask ? a : b;
}

// The magnitude of `x` with the sign of `sign`.
template <IsReal R>
RABBET_INLINE R copy_sign(R x, R sign) {
  if constexpr (IsVector<R>) {
    const auto bit = MaskOf<R>(-R{});
    return R((MaskOf<R>(x) & ~bit) | (MaskOf<R>(sign) & bit));
  } else if constexpr (sizeof(R) == 4) {
    return __builtin_copysignf(x, sign);
  } else {
    return __builtin_copysign(x, sign);
  }
}

template <IsReal R>
RABBET_INLINE R abs(R x) {
  return copy_sign(x, R{});
}

// a * b + c. A scalar is fused exactly when a vector is, so that both round alike.
template <IsReal R>
RABBET_INLINE R fused(R a, R b, R c) {
  if constexpr (IsVector<R>) {
    return multiply_add(a, b, c);
  } else if constexpr (!kFusesMultiplyAdd) {
    return a * b + c;
  } else if constexpr (sizeof(R) == 4) {
    return __builtin_fmaf(a, b, c);
  } else {
    return __builtin_fma(a, b, c);
  }
}

// The instruction alone: the C library's function also sets errno.
template <IsReal R>
RABBET_INLINE R sqrt(R x) {
  [[maybe_unused]] constexpr bool kIsF32 = sizeof(ScalarOf<R>) == 4;
  if constexpr (!IsVector<R>) {
    return sqrt(all<Vector<R, 16 / sizeof(R)>>(x))[0];
#ifdef __aarch64__
  } else {
    return kIsF32 ? R(vsqrtq_f32(float32x4_t(x))) : R(vsqrtq_f64(float64x2_t(x)));
#else
  } else if constexpr (sizeof(R) == 16) {
    return kIsF32 ? R(_mm_sqrt_ps(__m128(x))) : R(_mm_sqrt_pd(__m128d(x)));
#endif
#if RABBET_VECTOR_BYTES == 32
  }
  else {
    return kIsF32 ? R(_mm256_sqrt_ps(__m256(x))) : R(_mm256_sqrt_pd(__m256d(x)));
#elif RABBET_VECTOR_BYTES == 64
  } else {
    return kIsF32 ? R(_mm512_maskz_sqrt_ps(0xFFFF, __m512(x))) : R(_mm512_maskz_sqrt_pd(0xFF, __m512d(x)));
#endif
  }
}

template <typename R>
struct Limits {
  using T = ScalarOf<R>;
  static constexpr bool kIsF32 = sizeof(T) == 4;

  static constexpr T kRoundoff = std::numeric_limits<T>::epsilon() / 2;
  static constexpr T kLeastNormal = std::numeric_limits<T>::min();
  static constexpr T kLargest = std::numeric_limits<T>::max();
  static constexpr T kNan = std::numeric_limits<T>::quiet_NaN();
  // Between this and its reciprocal, long sums of squares neither overflow nor lose digits to underflow.
  static constexpr T kSquarable = kIsF32 ? T(0x1p40) : T(0x1p400);
  // Multiplying by this or its reciprocal brings any other number near enough to that range.
  static constexpr T kRescale = kIsF32 ? T(0x1p90) : T(0x1p600);
};

// The power of two by which to multiply numbers of up to `largest` before they are squared. It is nearly always 1.
template <IsReal R>
RABBET_INLINE R scale_for_squares(R largest) {
  using L = Limits<R>;
  const R down = select(largest > L::kSquarable, all<R>(1 / L::kRescale), all<R>(1));
  return select(largest < 1 / L::kSquarable, all<R>(L::kRescale), down);
}

}  // namespace rabbet::support::RABBET_LEVEL::algebra
