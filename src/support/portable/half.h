/* Converts between floats and the bits of IEEE 754's half-precision numbers. */

INLINE f32 widen_half(u16 half) {
  const u32 magnitude = half & 0x7FFFu;
  const f32 subnormal = (f32)magnitude * 0x1p-24f;
  u32 bits = (magnitude << 13) + (magnitude >= 0x7C00 ? 0x70000000u : 0x38000000u);
  f32 x;
  if (magnitude < 0x400) COPY(&bits, &subnormal, sizeof bits);
  bits |= (u32)(half & 0x8000u) << 16;
  COPY(&x, &bits, sizeof x);
  return x;
}

INLINE u16 round_to_half(f32 x) {
  u32 bits;
  COPY(&bits, &x, sizeof bits);
  const u32 sign = bits >> 16 & 0x8000u, magnitude = bits & 0x7FFFFFFFu;
  if (magnitude > 0x7F800000u) return (u16)(sign | 0x7E00u | (magnitude >> 13 & 0x3FFu));
  if (magnitude >= 0x47800000u) return (u16)(sign | 0x7C00u);
  if (magnitude >= 0x38800000u) return (u16)(sign | (magnitude - 0x38000000u + 0xFFFu + (magnitude >> 13 & 1)) >> 13);
  /* The last digit of a float near 0.5 is worth that of a subnormal half, so this addition does the rounding. */
  x = (sign ? -x : x) + 0.5f;
  COPY(&bits, &x, sizeof bits);
  return (u16)(sign | (bits & 0x7FFu));
}
