/* The types and macros that printed code uses. Vectors are those of GCC 12 or clang where there are any, and
 * otherwise structs. Define RABBET_NO_VECTORS to have the structs anyway. */

#include <float.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if defined(__FAST_MATH__) || defined(_M_FP_FAST) || (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__)
#error "This file needs IEEE 754 arithmetic: compile it without -ffast-math or /fp:fast."
#endif
#if DBL_MANT_DIG != 53 || FLT_EVAL_METHOD == 1 || FLT_EVAL_METHOD == 2
#error "This file needs floats and doubles that round to their own width. On 32-bit x86, add -msse2 -mfpmath=sse."
#endif
#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "This file needs a little-endian machine."
#endif

/* Each multiplication and addition has to round as it is written. */
#if defined(__clang__)
#pragma STDC FP_CONTRACT OFF
#elif defined(__GNUC__)
#pragma GCC optimize("fp-contract=off", "no-trapping-math")
#elif defined(_MSC_VER)
#pragma fp_contract(off)
#endif

typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
typedef int8_t i8;
typedef int16_t i16;
typedef int32_t i32;
typedef int64_t i64;
typedef float f32;
typedef double f64;
typedef uintptr_t ptr;

#ifdef __GNUC__
/* Vectors pass only between this file's own functions, so their calling convention does not matter. */
#pragma GCC diagnostic ignored "-Wpsabi"
#if defined(__OPTIMIZE__) && !defined(__OPTIMIZE_SIZE__)
#define INLINE static inline __attribute__((always_inline, unused))
#else
#define INLINE static inline __attribute__((unused))
#endif
#define FUNCTION static __attribute__((noinline, unused))
#define ALIGNED __attribute__((aligned(64)))
#define COPY __builtin_memcpy
#define MATH(name) __builtin_##name
#define PREFETCH(address) __builtin_prefetch((const void*)(address))
#define UNLIKELY(condition) __builtin_expect(condition, 0)
#else
#include <math.h>
#include <string.h>
#define INLINE static inline
#define FUNCTION static
#define ALIGNED
#define COPY memcpy
#define MATH(name) name
#define PREFETCH(address) (void)(address)
#define UNLIKELY(condition) condition
#endif

#if defined(__has_builtin) && !defined(RABBET_NO_VECTORS)
#define HAS_BUILTIN(name) __has_builtin(name)
#else
#define HAS_BUILTIN(name) 0
#endif

/* Square roots and fused multiply-adds of whole vectors. GCC has no builtins for them that take any width, and its
 * vectoriser finds only some. The suffix is x86's. */
#if HAS_BUILTIN(__builtin_elementwise_sqrt)
#define HAS_VECTOR_MATH(bytes) 1
#define VECTOR_SQRT(suffix, a) return __builtin_elementwise_sqrt(a)
#define VECTOR_FMA(suffix, a, b, c) return __builtin_elementwise_fma(a, b, c)
#elif HAS_BUILTIN(__builtin_shufflevector) && defined(__FMA__) && !defined(__clang__)
#define HAS_VECTOR_MATH(bytes) (bytes >= 16 && bytes <= __BIGGEST_ALIGNMENT__)
#define VECTOR_SQRT(suffix, a)                                   \
  __asm__("vsqrt" suffix " {%1, %0|%0, %1}" : "=v"(a) : "v"(a)); \
  return a
#define VECTOR_FMA(suffix, a, b, c)                                                  \
  __asm__("vfmadd231" suffix " {%2, %1, %0|%0, %1, %2}" : "+v"(c) : "v"(a), "v"(b)); \
  return c
#else
#define HAS_VECTOR_MATH(bytes) 0
#endif

#if HAS_BUILTIN(__builtin_shufflevector)
#define VECTOR(T, Lane, lanes) typedef Lane T __attribute__((vector_size((lanes) * sizeof(Lane))))
#define LANE(vector, i) (vector)[i]
#define PACK(T, ...) ((T){__VA_ARGS__})
#define SHUFFLE(To, From, a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#define DEFINE_SHUFFLE(To, From, lanes, from_lanes)
#define WHOLE_OR_BY_LANE(T, lanes, whole, lane) return whole
#define UNROLLED _Pragma("GCC unroll 64")
#else
#define VECTOR(T, Lane, lanes) \
  typedef struct {             \
    Lane at[lanes];            \
  } T
#define LANE(vector, i) (vector).at[i]
#define PACK(T, ...) ((T){{__VA_ARGS__}})
#define SHUFFLE(To, From, a, b, ...) shuffle_##From##_##To(a, b, (const u8[]){__VA_ARGS__})
#define DEFINE_SHUFFLE(To, From, lanes, from_lanes)                                                 \
  INLINE To shuffle_##From##_##To(From a, From b, const u8* pattern) {                              \
    BY_LANE(To, lanes, pattern[i] < from_lanes ? a.at[pattern[i]] : b.at[pattern[i] % from_lanes]); \
  }
#define WHOLE_OR_BY_LANE(T, lanes, whole, lane) BY_LANE(T, lanes, lane)
#define UNROLLED
#endif

/* The body of a function that returns the vector whose lane i is `lane`. */
#define BY_LANE(T, lanes, lane)                               \
  T r = PACK(T, 0);                                           \
  UNROLLED for (int i = 0; i < lanes; ++i) LANE(r, i) = lane; \
  return r
