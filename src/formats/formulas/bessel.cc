// The scaled Bessel function exp(-|x|) I1(x), from its power series for |x| < 20 and its asymptotic series beyond.

#include <cmath>
#include <numbers>

#include "formats/formulas/functions.h"

namespace rabbet::formats::formulas {
namespace {

// 1 + ratio(1) t (1 + ratio(2) t (1 + ...)).
Term ratio_series(Term t, int count, FunctionRef<double(double)> ratio) {
  Term sum = t.filled(1);
  for (int k = count; k > 0; --k) sum = sum * (t * ratio(k)) + 1;
  return sum;
}

}  // namespace

Term bessel_i1e(Term x) {
  const Term size = abs(x);
  const Term near = ratio_series(x * x, 36, [](double k) { return 0.25 / (k * (k + 1)); }) * size * 0.5 * exp(-size);
  const Term far = ratio_series(1 / size, 30, [](double k) { return (2 * k - 3) * (2 * k + 1) / (8 * k); }) /
                   (sqrt(size) * std::sqrt(2 * std::numbers::pi));
  return times_sign((size < 20).select(near, far), x);
}

}  // namespace rabbet::formats::formulas
