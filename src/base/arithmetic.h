#pragma once

#include <cstdint>

namespace rabbet {

// These take a positive divisor.
constexpr int64_t floor_divide(int64_t a, int64_t b) { return a / b - (a % b < 0 ? 1 : 0); }
constexpr int64_t ceil_divide(int64_t a, int64_t b) { return -floor_divide(-a, b); }
constexpr int64_t round_up(int64_t a, int64_t multiple) { return ceil_divide(a, multiple) * multiple; }

// The largest divisor of `n` that is at most `limit`, or 1.
constexpr int64_t largest_divisor(int64_t n, int64_t limit) {
  if (n <= limit) return n > 0 ? n : 1;
  int64_t best = 1;
  for (int64_t d = 1; d <= limit && d * d <= n; ++d) {
    if (n % d != 0) continue;
    if (n / d <= limit) return n / d;
    best = d;
  }
  return best;
}

}  // namespace rabbet
