#include "backends/cpu/routines/fft_plan.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/arithmetic.h"
#include "support/fft.h"

namespace rabbet::cpu::routines {
namespace {

// The time for one vector of transforms, where a stage of radix 2 takes 1 for each point.
double bundle_cost(int64_t n) {
  constexpr double kSetUp = 60, kReadAndWrite = 4, kCachedPoints = 4096;
  double per_point = kReadAndWrite;
  for (const int64_t radix : radices_of(n)) {
    const auto points = static_cast<double>(radix);
    per_point += radix % 2 == 0 ? std::log2(points) : 1 + points / 3;
  }
  const auto points = static_cast<double>(n);
  return kSetUp + points * per_point * (1 + points / kCachedPoints);
}

}  // namespace

bool is_smooth(int64_t n) { return product(radices_of(n)) == n; }

Dims radices_of(int64_t n) {
  Dims radices;
  // Two stages of 4 are quicker than one of 8 and one of 2.
  for (; n % 8 == 0 && n % 32 != 16; n /= 8) radices.push_back(8);
  for (; n % 4 == 0; n /= 4) radices.push_back(4);
  for (int64_t radix = 2; radix <= support::kLargestRadix && n > 1; ++radix) {
    for (; n % radix == 0; n /= radix) radices.push_back(radix);
  }
  return radices;
}

int64_t quick_length(int64_t n) {
  int64_t best = std::numeric_limits<int64_t>::max();
  for (int64_t length : {1, 3, 5, 7, 9}) {
    while (length < n) length *= 2;
    best = std::min(best, length);
  }
  return best;
}

std::optional<int64_t> column_length(int64_t rows, int64_t n, int64_t lanes) {
  if (n <= 2 * support::kMostLanes) return std::nullopt;
  const auto bundles = [&](int64_t transforms) { return static_cast<double>(ceil_divide(transforms, lanes)); };
  std::optional<int64_t> best;
  double least = bundles(rows) * bundle_cost(n) / static_cast<double>(rows);
  for (int64_t factor = 2; factor * factor <= n; ++factor) {
    if (n % factor != 0) continue;
    const int64_t other = n / factor;
    const double twiddles = 2 * static_cast<double>(factor);
    const double cost = bundles(other) * (bundle_cost(factor) + twiddles) + bundles(factor) * bundle_cost(other);
    if (cost < least) {
      least = cost;
      best = factor;
    }
  }
  return best;
}

}  // namespace rabbet::cpu::routines
