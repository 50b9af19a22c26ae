#include "backends/cpu/routines/fft_tables.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "support/fft.h"

namespace rabbet::cpu::routines {
namespace {

using Complex = std::complex<double>;

// exp(-2 pi i power / n). Whole quarter turns are taken off exactly, so the angle's rounding error stays small.
Complex root(int64_t power, int64_t n) {
  const int64_t quarters = (8 * power + n) / (2 * n);
  const double angle = std::numbers::pi / 2 * (static_cast<double>(4 * power - quarters * n) / static_cast<double>(n));
  const double cosine = std::cos(angle), sine = std::sin(angle);
  switch (quarters % 4) {
    case 0: return {cosine, -sine};
    case 1: return {-sine, -cosine};
    case 2: return {-cosine, sine};
    default: return {sine, cosine};
  }
}

Literal rounded(Type type, std::span<const double> parts) {
  if (real_type(type.element) == ElementType::F64) return Literal::of(std::move(type), parts);
  Literal table(std::move(type));
  std::ranges::transform(parts, reinterpret_cast<float*>(table.data()), [](double x) { return static_cast<float>(x); });
  return table;
}

std::span<const double> parts_of(const std::vector<Complex>& values) {
  return {reinterpret_cast<const double*>(values.data()), 2 * values.size()};
}

Literal pair_table(const std::vector<Complex>& values, ElementType real) {
  return rounded({real, {std::ssize(values), 2}}, parts_of(values));
}

}  // namespace

LongRoots::LongRoots(int64_t n, bool inverse)
    : n_(n), fine_bits_(static_cast<int>(std::bit_width(static_cast<uint64_t>(n))) / 2) {
  const int64_t fine_count = int64_t{1} << fine_bits_;
  for (int64_t power = 0; power < fine_count; ++power) factors_.push_back(root(power, n));
  for (int64_t power = 0; power < n; power += fine_count) factors_.push_back(root(power, n));
  if (inverse) std::ranges::transform(factors_, factors_.begin(), [](Complex z) { return std::conj(z); });
}

Complex LongRoots::operator()(int64_t power) const {
  const int64_t fine_count = int64_t{1} << fine_bits_;
  return factors_[power & (fine_count - 1)] * factors_[fine_count + (power >> fine_bits_)];
}

Literal LongRoots::far_table() const { return pair_table(factors_, ElementType::F64); }

Literal LongRoots::near_table(int64_t rows, ElementType real) const {
  using support::kMostLanes;
  std::vector<double> parts(rows * 2 * kMostLanes);
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t lane = 0; lane < kMostLanes; ++lane) {
      const Complex z = (*this)(row * lane % n_);
      parts[2 * row * kMostLanes + lane] = z.real();
      parts[(2 * row + 1) * kMostLanes + lane] = z.imag();
    }
  }
  return rounded({real, {rows, 2, kMostLanes}}, parts);
}

Literal root_table(int64_t n, ElementType real) {
  std::vector<Complex> roots(n);
  for (int64_t k = 0; k < n; ++k) roots[k] = 2 * k > n ? std::conj(roots[n - k]) : root(k, n);
  return pair_table(roots, real);
}

Literal place_table(const Dims& radices, bool inverse) {
  // A stage joins the transforms of the points that are equal modulo its radix, which lie one after another.
  std::vector<int32_t> places = {0};
  for (const int64_t radix : radices) {
    const int64_t span = std::ssize(places);
    std::vector<int32_t> joined(span * radix);
    for (int64_t i = 0; i < span; ++i) {
      for (int64_t q = 0; q < radix; ++q) joined[i * radix + q] = static_cast<int32_t>(q * span + places[i]);
    }
    places = std::move(joined);
  }
  if (inverse) std::reverse(places.begin() + 1, places.end());
  places.push_back(static_cast<int32_t>(places.size()));
  return Literal::of<int32_t>({ElementType::S32, {std::ssize(places)}}, places);
}

Literal complex_table(const std::vector<Complex>& values, ElementType complex) {
  return rounded({complex, {std::ssize(values)}}, parts_of(values));
}

}  // namespace rabbet::cpu::routines
