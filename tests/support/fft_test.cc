#include "support/fft.h"

#include <cmath>
#include <complex>
#include <limits>
#include <numbers>
#include <random>

#include "support/harness.h"

namespace rabbet::support {
namespace {

using Exact = std::complex<long double>;
using Signal = std::vector<Exact>;
using Radices = std::vector<int64_t>;

Exact root(int64_t power, int64_t n) {
  return std::polar(1.0L, -2 * std::numbers::pi_v<long double> * static_cast<long double>(power % n) / n);
}

Signal roots_of(int64_t n) {
  Signal roots(n);
  for (int64_t k = 0; k < n; ++k) roots[k] = root(k, n);
  return roots;
}

Signal dft(const Signal& x) {
  const size_t n = x.size();
  const Signal roots = roots_of(std::ssize(x));
  Signal spectrum(n);
  for (size_t k = 0; k < n; ++k) {
    for (size_t j = 0; j < n; ++j) spectrum[k] += x[j] * roots[j * k % n];
  }
  return spectrum;
}

Signal noise(int64_t n, bool real, std::mt19937& random) {
  std::normal_distribution<float> normal;
  Signal x(n);
  for (Exact& point : x) point = {normal(random), real ? 0 : normal(random)};
  return x;
}

// Rows of `parts` reals for each point.
struct Array {
  int parts = 2;
  std::vector<Signal> rows;

  template <typename T>
  std::vector<T> flat() const {
    std::vector<T> reals;
    for (const Signal& row : rows) {
      for (const Exact& point : row) {
        reals.push_back(static_cast<T>(point.real()));
        if (parts == 2) reals.push_back(static_cast<T>(point.imag()));
      }
    }
    return reals;
  }

  Array transposed() const {
    Array result{parts, std::vector<Signal>(rows[0].size())};
    for (const Signal& row : rows) {
      for (size_t i = 0; i < row.size(); ++i) result.rows[i].push_back(row[i]);
    }
    return result;
  }
};

// In the root mean square, to three roundings.
template <typename T>
void expect_close(const std::vector<T>& actual, const std::vector<long double>& expected) {
  long double error = 0, size = 0;
  for (size_t i = 0; i < actual.size(); ++i) {
    error += (actual[i] - expected[i]) * (actual[i] - expected[i]);
    size += expected[i] * expected[i];
  }
  EXPECT_LE(std::sqrt(error / size), 3 * std::numeric_limits<T>::epsilon());
}

template <typename T>
struct LongTables {
  static constexpr int64_t kFineBits = 3;

  LongTables(int64_t n, int64_t rows)
      : near(rows * 2 * kMostLanes), far(2 * ((1 << kFineBits) + (n >> kFineBits) + 1)) {
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t lane = 0; lane < kMostLanes; ++lane) {
        near.data()[2 * row * kMostLanes + lane] = static_cast<T>(root(row * lane, n).real());
        near.data()[(2 * row + 1) * kMostLanes + lane] = static_cast<T>(root(row * lane, n).imag());
      }
    }
    auto* next = reinterpret_cast<std::complex<double>*>(far.data());
    for (int64_t power = 0; power < 1 << kFineBits; ++power) *next++ = root(power, n);
    for (int64_t power = 0; power <= n; power += 1 << kFineBits) *next++ = root(power, n);
  }

  Fenced<T> near;
  Fenced<double> far;
};

std::vector<int32_t> places_of(int64_t n, const Radices& radices, bool inverse) {
  std::vector<int32_t> places(n + 1, static_cast<int32_t>(n));
  for (int64_t i = 0; i < n; ++i) {
    int64_t place = 0, digits = inverse ? (n - i) % n : i;
    for (auto radix = radices.rbegin(); radix != radices.rend(); digits /= *radix++) {
      place = place * *radix + digits % *radix;
    }
    places[i] = static_cast<int32_t>(place);
  }
  return places;
}

template <typename T>
void check_pass(FftPassParameters pass, const Radices& radices, const Array& from, const Array& to) {
  SCOPED_TRACE(testing::Message() << "layout " << static_cast<int>(pass.layout) << ", " << sizeof(T) << " bytes");
  const bool inverse = pass.layout == FftLayout::ToEvenReals || pass.layout == FftLayout::ToOddReals;
  const bool halved = pass.layout == FftLayout::ToEvenReals || pass.layout == FftLayout::FromEvenReals;
  pass.real_bytes = sizeof(T);
  pass.root_count = halved ? 2 * pass.length : pass.length;
  pass.divisor = inverse ? pass.length : 1;
  pass.fine_bits = LongTables<T>::kFineBits;
  pass.workers = 2;
  pass.stages = std::ssize(radices);
  const std::vector<long double> expected = to.flat<long double>();
  const Fenced<T> input(from.flat<T>()), roots(Array{2, {roots_of(pass.root_count)}}.flat<T>()),
      output(expected.size());
  const Fenced<int32_t> places(places_of(pass.length, radices, inverse));
  const Fenced<char> scratch(scratch_bytes(pass) - 1);
  const LongTables<T> tables(pass.length * pass.inner, pass.length);
  std::vector<void*> buffers = {input.data(), places.data(), roots.data(), output.data(), scratch.data()};
  if (pass.layout == FftLayout::ColumnsToRows) {
    buffers.insert(buffers.begin() + 3, {tables.near.data(), tables.far.data()});
  }
  run_at_each_level(&Routines::fft_pass, parameters_of(pass, radices), buffers,
                    [&] { expect_close(output.take(), expected); });
}

void check_both_precisions(const FftPassParameters& pass, const Radices& radices, const Array& from, const Array& to) {
  check_pass<float>(pass, radices, from, to);
  check_pass<double>(pass, radices, from, to);
}

struct Case {
  int64_t count, length;
  Radices radices;
};

std::vector<Case> cases() {
  return {{3, 1, {}},       {17, 2, {2}},       {1, 8, {8}},     {35, 15, {3, 5}},   {16, 32, {8, 4}},
          {5, 33, {3, 11}}, {2, 98, {7, 2, 7}}, {1, 127, {127}}, {1, 320, {8, 8, 5}}};
}

TEST(FftPass, TransformsRowsAndColumns) {
  std::mt19937 random(1);
  for (const auto& [count, n, radices] : cases()) {
    SCOPED_TRACE(n);
    Array x, spectra;
    for (int64_t i = 0; i < count; ++i) spectra.rows.push_back(dft(x.rows.emplace_back(noise(n, false, random))));
    check_both_precisions({FftLayout::Rows, 0, count, n}, radices, x, spectra);
    check_both_precisions({FftLayout::Columns, 0, 1, n, count}, radices, x.transposed(), spectra.transposed());
    for (int64_t j = 0; j < count; ++j) {
      for (int64_t k = 0; k < n; ++k) spectra.rows[j][k] *= root(j * k, n * count);
    }
    check_both_precisions({FftLayout::ColumnsToRows, 0, 1, n, count}, radices, x.transposed(), spectra);
  }
}

struct RealRows {
  RealRows(int64_t count, int64_t n, std::mt19937& random) {
    for (int64_t i = 0; i < count; ++i) {
      Signal& spectrum = spectra.rows.emplace_back(dft(reals.rows.emplace_back(noise(n, true, random))));
      spectrum.resize(n / 2 + 1);
      Signal& spoilt = spoilt_spectra.rows.emplace_back(spectrum);
      spoilt.front().imag(NAN);
      if (n % 2 == 0) spoilt.back().imag(NAN);
    }
  }

  Array reals{1}, spectra;
  Array spoilt_spectra;  // With NaNs for the imaginary parts that the inverse ignores.
};

TEST(FftPass, TransformsRealsAndBack) {
  std::mt19937 random(2);
  for (const auto& [count, n, radices] : cases()) {
    SCOPED_TRACE(n);
    const RealRows even(count, 2 * n, random);
    check_both_precisions({FftLayout::FromEvenReals, 0, count, n}, radices, even.reals, even.spectra);
    check_both_precisions({FftLayout::ToEvenReals, 0, count, n}, radices, even.spoilt_spectra, even.reals);
    if (n % 2 == 0) continue;
    const RealRows odd(count, n, random);
    check_both_precisions({FftLayout::FromOddReals, 0, count, n}, radices, odd.reals, odd.spectra);
    check_both_precisions({FftLayout::ToOddReals, 0, count, n}, radices, odd.spoilt_spectra, odd.reals);
  }
}

template <typename T>
void check_untangle(int64_t n, bool inverse, const Array& from, const Array& to) {
  const FftUntangleParameters step{sizeof(T), std::ssize(from.rows), n, inverse ? 1 : 0, LongTables<T>::kFineBits, 2};
  const std::vector<long double> expected = to.flat<long double>();
  const Fenced<T> input(from.flat<T>()), output(expected.size());
  const LongTables<T> tables(2 * n, 2);
  run_at_each_level(&Routines::fft_untangle, parameters_of(step),
                    {input.data(), tables.near.data(), tables.far.data(), output.data()},
                    [&] { expect_close(output.take(), expected); });
}

TEST(FftUntangle, GivesTheSpectrumOfRealsAndBack) {
  std::mt19937 random(3);
  for (const int64_t n : {17, 32, 33, 50}) {
    SCOPED_TRACE(n);
    const RealRows rows(3, 2 * n, random);
    Array tangled;
    for (const Signal& reals : rows.reals.rows) {
      Signal pairs(n);
      for (int64_t i = 0; i < n; ++i) pairs[i] = {reals[2 * i].real(), reals[2 * i + 1].real()};
      tangled.rows.push_back(dft(pairs));
    }
    check_untangle<float>(n, false, tangled, rows.spectra);
    check_untangle<double>(n, true, rows.spoilt_spectra, tangled);
  }
}

}  // namespace
}  // namespace rabbet::support
