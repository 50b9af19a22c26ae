/* Fused multiply-adds. Math functions rely on their rounding once, so without an instruction they are worked out
 * exactly. The C library's are no help, as some round twice. */

#if defined(__FP_FAST_FMA) || defined(__FMA__) || defined(__aarch64__) || defined(_M_ARM64) || \
    (defined(_MSC_VER) && !defined(__clang__) && defined(__AVX2__))
#define FUSES_F64 1
#else
#define FUSES_F64 0
#endif
#if FUSES_F64 || defined(__FP_FAST_FMAF) || (defined(__ARM_FEATURE_FMA) && defined(__ARM_FP))
#define FUSES_F32 1
#else
#define FUSES_F32 0
#endif

#if FUSES_F32
#define FMA_F32 MATH(fmaf)
#else
#define FMA_F32 exact_fma_f32
/* A double holds the product exactly. The sum is rounded to odd, after which rounding it again does no harm. */
INLINE f32 exact_fma_f32(f32 a, f32 b, f32 c) {
  const f64 product = (f64)a * b;
  f64 sum = product + c;
  const f64 taken = sum - product, lost = (product - (sum - taken)) + (c - taken);
  u64 bits;
  COPY(&bits, &sum, sizeof bits);
  bits = (bits - (lost * sum < 0)) | (lost * lost > 0);
  COPY(&sum, &bits, sizeof sum);
  return (f32)sum;
}
#endif

#if FUSES_F64
#define FMA_F64 MATH(fma)
#else
#define FMA_F64 exact_fma_f64

/* The number (high * 2^64 + low) * 2^exponent. */
typedef struct {
  u64 high, low;
  int exponent;
} long_float;

/* Shifts x to a new exponent. Bits that are shifted out set the lowest bit, which is the sticky bit for rounding. */
INLINE long_float with_exponent(long_float x, int exponent) {
  while (x.exponent != exponent) {
    const int distance = exponent - x.exponent, step = distance > 63 || distance < -63 ? 63
                                                       : distance < 0                  ? -distance
                                                                                       : distance;
    if (distance > 0) {
      x.low = x.high << (64 - step) | x.low >> step | (x.low << (64 - step) != 0);
      x.high >>= step;
    } else {
      x.high = x.high << step | x.low >> (64 - step);
      x.low <<= step;
    }
    x.exponent += distance > 0 ? step : -step;
  }
  return x;
}

/* The exponent of the least power of two above x. */
INLINE int ceiling_of(long_float x) {
  return x.exponent + (x.high ? 128 - leading_zeros(x.high) : 64 - leading_zeros(x.low));
}

INLINE long_float magnitude_of(f64 x) {
  u64 bits;
  COPY(&bits, &x, sizeof bits);
  const int biased = (int)(bits >> 52 & 0x7FF);
  return (long_float){0, (bits & 0xFFFFFFFFFFFFFu) | (u64)(biased > 0) << 52, biased + (biased == 0) - 1075};
}

INLINE long_float product_of(long_float x, long_float y) {
  const u64 x0 = (u32)x.low, x1 = x.low >> 32, y0 = (u32)y.low, y1 = y.low >> 32;
  const u64 middle = x0 * y1 + x1 * y0 + (x0 * y0 >> 32);
  return (long_float){x1 * y1 + (middle >> 32), middle << 32 | (u32)(x0 * y0), x.exponent + y.exponent};
}

FUNCTION f64 exact_fma_f64(f64 a, f64 b, f64 c) {
  if (a == 0 || b == 0 || a - a != 0 || b - b != 0) return a * b + c;
  if (c - c != 0) return c;
  if (c == 0) return a * b;
  long_float x = product_of(magnitude_of(a), magnitude_of(b)), y = magnitude_of(c);
  /* The larger gets 126 bits, so the smaller loses some only if it is too small to cancel. */
  const int exponent = (ceiling_of(x) > ceiling_of(y) ? ceiling_of(x) : ceiling_of(y)) - 126;
  bool is_negative = (a < 0) != (b < 0);
  x = with_exponent(x, exponent);
  y = with_exponent(y, exponent);
  if (is_negative != (c < 0)) y = (long_float){~y.high + (y.low == 0), 0 - y.low, exponent};
  x.low += y.low;
  x.high += y.high + (x.low < y.low);
  if (x.high >> 63) {
    x = (long_float){~x.high + (x.low == 0), 0 - x.low, exponent};
    is_negative = !is_negative;
  }
  if (x.high == 0 && x.low == 0) return 0;
  /* A guard bit and a sticky bit are kept to round by. A carry out of the significand goes on into the exponent. */
  const int last = ceiling_of(x) - 53 < -1074 ? -1074 : ceiling_of(x) - 53;
  const u64 digits = with_exponent(x, last - 2).low;
  u64 bits = last > 971 ? (u64)0x7FF << 52 : ((u64)(last + 1074) << 52) + ((digits + 1 + (digits >> 2 & 1)) >> 2);
  bits |= (u64)is_negative << 63;
  COPY(&c, &bits, sizeof c);
  return c;
}
#endif
