/* Holds the arithmetic that portable C spells out to the C library's and the compiler's. It prints what differs.
 * tests/python/test_export_portable.py runs it. */

#include <math.h>
#include <stdio.h>
#include <string.h>

/* clang-format off */
#include "support/portable/prelude.h"
#include "support/portable/bits.h"
#include "support/portable/fma.h"
#include "support/portable/half.h"
/* clang-format on */

static u64 next(void) {
  static u64 state = 1;
  state = state * 6364136223846793005u + 1442695040888963407u;
  return state ^ state >> 29;
}

/* Few digits make ties, and a narrow range of exponents makes terms that overlap. */
static f64 draw(int digits, int range) {
  static const f64 kSpecials[] = {0, -0.0, INFINITY, -INFINITY, NAN, DBL_MAX, DBL_TRUE_MIN, FLT_MAX};
  if (next() % 50 == 0) return kSpecials[next() % 8];
  const int kept = 1 + (int)(next() % digits);
  return ldexp((f64)(next() >> (64 - kept)), (int)(next() % (2 * range)) - range - kept) * (next() % 2 ? 1 : -1);
}

static int faults = 0;

static void expect(const char* name, f64 actual, f64 expected, f64 a, f64 b, f64 c) {
  if (memcmp(&actual, &expected, sizeof actual) == 0 || (isnan(actual) && isnan(expected)) || ++faults > 10) return;
  printf("%s(%a, %a, %a) is %a, not %a\n", name, a, b, c, actual, expected);
}

int main(void) {
  for (int i = 0; i < 3000000; ++i) {
    const int range = (const int[]){3, 30, 150, 1080}[i % 4];
    const f64 a = draw(53, range), b = draw(53, range), c = i % 3 ? draw(53, range) : -a * b;
    const f32 x = (f32)a, y = (f32)b, z = i % 3 ? (f32)c : -x * y;
    expect("fma", FMA_F64(a, b, c), fma(a, b, c), a, b, c);
    expect("fmaf", FMA_F32(x, y, z), fmaf(x, y, z), x, y, z);
    expect("half", widen_half(round_to_half(x)), (_Float16)x, x, 0, 0);
  }
  return 0;
}
