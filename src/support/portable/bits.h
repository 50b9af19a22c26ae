/* Counting bits. */

INLINE int count_ones(u64 x) {
  x -= x >> 1 & 0x5555555555555555u;
  x = (x & 0x3333333333333333u) + (x >> 2 & 0x3333333333333333u);
  return (int)(((x + (x >> 4)) & 0x0F0F0F0F0F0F0F0Fu) * 0x0101010101010101u >> 56);
}

INLINE int leading_zeros(u64 x) {
#ifdef __GNUC__
  return x == 0 ? 64 : __builtin_clzll(x);
#else
  for (int shift = 1; shift < 64; shift *= 2) x |= x >> shift;
  return count_ones(~x);
#endif
}
