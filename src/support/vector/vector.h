#pragma once

#include "support/vector/level.h"

// The compilers' generic vectors, of 4- and 8-byte elements, and the few operations that they lack.

namespace rabbet::support::RABBET_LEVEL {

template <typename T>
inline constexpr int kLanes = RABBET_VECTOR_BYTES / sizeof(T);

template <typename T, int Lanes>
struct VectorOf {
  using Type [[gnu::vector_size(Lanes * sizeof(T))]] = T;
};
template <typename T, int Lanes = kLanes<T>>
using Vector = typename VectorOf<T, Lanes>::Type;

template <typename V>
inline constexpr int kLanesOf = sizeof(V) / sizeof(V{}[0]);

// These work on scalars, or lane by lane.
template <typename V>
RABBET_INLINE V min(V a, V b) {
  return a < b ? a : b;
}
template <typename V>
RABBET_INLINE V max(V a, V b) {
  return a < b ? b : a;
}

template <typename T>
RABBET_INLINE Vector<T> splat(T x) {
  return x - Vector<T>{};
}

template <typename T, int... Lane>
RABBET_INLINE Vector<T> lane_numbers(std::integer_sequence<int, Lane...> /*lanes*/) {
  return Vector<T>{Lane...};
}
template <typename T>
RABBET_INLINE Vector<T> lane_numbers() {
  return lane_numbers<T>(std::make_integer_sequence<int, kLanes<T>>());
}

template <typename T, int Lanes = kLanes<T>>
RABBET_INLINE Vector<T, Lanes> load(const T* from) {
  Vector<T, Lanes> v;
  std::memcpy(&v, from, sizeof(v));
  return v;
}

template <typename T, typename V>
RABBET_INLINE void store(T* to, V v) {
  std::memcpy(to, &v, sizeof(v));
}

// The mask of the first `count` lanes, as wide as a vector has 4-byte parts. Any count is allowed.
#if RABBET_VECTOR_BYTES == 64
template <typename T>
RABBET_INLINE __mmask16 first_lanes(int64_t count) {
  return _bzhi_u32(~0U, min<int64_t>(max<int64_t>(count, 0), kLanes<T>) * (sizeof(T) / 4));
}
#elif RABBET_VECTOR_BYTES == 32
template <typename T>
RABBET_INLINE __m256i first_lanes(int64_t count) {
  return __m256i(lane_numbers<int32_t>() < static_cast<int32_t>(max<int64_t>(count, 0) * (sizeof(T) / 4)));
}
#endif

// Reads no more than `count` elements, and takes the other lanes from `fill`.
template <typename T>
RABBET_INLINE Vector<T> load_first(const T* from, int64_t count, Vector<T> fill = Vector<T>{}) {
#if RABBET_VECTOR_BYTES == 64
  return Vector<T>(_mm512_mask_loadu_epi32(__m512i(fill), first_lanes<T>(count), from));
#else
  if (count >= kLanes<T>) return load(from);
#if RABBET_VECTOR_BYTES == 32
  const __m256i mask = first_lanes<T>(count);
  return Vector<T>(_mm256_maskload_epi32(reinterpret_cast<const int*>(from), mask) | (__m256i(fill) & ~mask));
#else
  RABBET_UNROLL
  for (int lane = 0; lane < kLanes<T> - 1; ++lane) {
    if (lane < count) fill[lane] = from[lane];
  }
  return fill;
#endif
#endif
}

// Writes no more than `count` elements.
template <typename T>
RABBET_INLINE void store_first(T* to, Vector<T> v, int64_t count) {
#if RABBET_VECTOR_BYTES == 64
  _mm512_mask_storeu_epi32(to, first_lanes<T>(count), __m512i(v));
#else
  if (count >= kLanes<T>) return store(to, v);
#if RABBET_VECTOR_BYTES == 32
  if (count > 0) _mm256_maskstore_epi32(reinterpret_cast<int*>(to), first_lanes<T>(count), __m256i(v));
#else
  RABBET_UNROLL
  for (int lane = 0; lane < kLanes<T> - 1; ++lane) {
    if (lane < count) to[lane] = v[lane];
  }
#endif
#endif
}

// A bit for each lane of integers in which a < b.
template <typename V>
RABBET_INLINE unsigned lanes_less(V a, V b) {
#if RABBET_VECTOR_BYTES == 64
  if constexpr (kLanesOf<V> == 16) return _mm512_cmplt_epi32_mask(__m512i(a), __m512i(b));
  return _mm512_cmplt_epi64_mask(__m512i(a), __m512i(b));
#elif RABBET_VECTOR_BYTES == 32
  if constexpr (kLanesOf<V> == 8) return _mm256_movemask_ps(__m256(a < b));
  return _mm256_movemask_pd(__m256d(a < b));
#elif defined(__aarch64__)
  // NEON has no instruction for it, so each lane keeps its own bit of the comparison, and the lanes are added up.
  if constexpr (kLanesOf<V> == 4) return vaddvq_u32(uint32x4_t(a < b) & uint32x4_t{1, 2, 4, 8});
  return vaddvq_u64(uint64x2_t(a < b) & uint64x2_t{1, 2});
#else
  if constexpr (kLanesOf<V> == 4) return _mm_movemask_ps(__m128(a < b));
  return _mm_movemask_pd(__m128d(a < b));
#endif
}

// a * b + c, fused where that is quick.
template <typename V>
RABBET_INLINE V multiply_add(V a, V b, V c) {
#if RABBET_VECTOR_BYTES == 64
  if constexpr (kLanesOf<V> == 16) return V(_mm512_fmadd_ps(__m512(a), __m512(b), __m512(c)));
  return V(_mm512_fmadd_pd(__m512d(a), __m512d(b), __m512d(c)));
#elif RABBET_VECTOR_BYTES == 32
  if constexpr (kLanesOf<V> == 8) return V(_mm256_fmadd_ps(__m256(a), __m256(b), __m256(c)));
  return V(_mm256_fmadd_pd(__m256d(a), __m256d(b), __m256d(c)));
#elif defined(__aarch64__)
  if constexpr (kLanesOf<V> == 4) return V(vfmaq_f32(float32x4_t(c), float32x4_t(a), float32x4_t(b)));
  return V(vfmaq_f64(float64x2_t(c), float64x2_t(a), float64x2_t(b)));
#else
  return a * b + c;
#endif
}

// Says where each lane of a shuffle comes from. The second vector's lanes are numbered after the first's.
using Pattern = int (*)(int lane, int lanes, int n);

// The lane whose number differs in the bits `n`.
constexpr int partner(int lane, int /*lanes*/, int n) { return lane ^ n; }
// The second vector where the lane's number has the bit `n`.
constexpr int blend(int lane, int lanes, int n) { return (lane & n) != 0 ? lanes + lane : lane; }
// Half `n` of both vectors, alternating.
constexpr int zip(int lane, int lanes, int n) { return lane % 2 * lanes + n * lanes / 2 + lane / 2; }
// The even or the odd lanes of both.
constexpr int unzip(int lane, int /*lanes*/, int n) { return 2 * lane + n; }
// The even or the odd groups of `n` lanes of both, alternating.
constexpr int even_groups(int lane, int lanes, int n) { return (lane & n) != 0 ? lanes + lane - n : lane; }
constexpr int odd_groups(int lane, int lanes, int n) { return even_groups(lane, lanes, n) + n; }

template <Pattern Source, int N, typename V, int... Lane>
RABBET_INLINE V shuffle(V a, V b, std::integer_sequence<int, Lane...> /*lanes*/) {
  return __builtin_shufflevector(a, b, Source(Lane, sizeof...(Lane), N)...);
}
template <Pattern Source, int N, typename V>
RABBET_INLINE V shuffle(V a, V b = V{}) {
  return shuffle<Source, N>(a, b, std::make_integer_sequence<int, kLanesOf<V>>());
}

// Transposes a square of as many vectors as there are lanes.
template <typename V, int Bit = kLanesOf<V> / 2>
RABBET_INLINE void transpose(V* rows) {
  RABBET_UNROLL
  for (int i = 0; i < kLanesOf<V>; ++i) {
    if ((i & Bit) != 0) continue;
    const V a = rows[i], b = rows[i + Bit];
    rows[i] = shuffle<even_groups, Bit>(a, b);
    rows[i + Bit] = shuffle<odd_groups, Bit>(a, b);
  }
  if constexpr (Bit > 1) transpose<V, Bit / 2>(rows);
}

// Calls `visit` with the start of each vector in [begin, end), which holds at least one. The last may overlap.
template <int Lanes, typename Visit>
RABBET_INLINE void for_each_vector(int64_t begin, int64_t end, const Visit& visit) {
  for (int64_t i = begin; i < end; i += Lanes) visit(min(i, end - Lanes));
}

}  // namespace rabbet::support::RABBET_LEVEL
