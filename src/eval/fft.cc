#include <bit>
#include <numbers>

#include "eval/elements.h"
#include "eval/ops.h"

namespace rabbet::eval {
namespace {

using Signal = std::vector<WideComplex>;

// exp(-2 pi i k / n).
WideComplex root_of_unity(uint64_t k, uint64_t n) {
  // Quarter turns are exact, so that terms which should cancel do so exactly.
  constexpr WideComplex kQuarters[] = {{1, 0}, {0, -1}, {-1, 0}, {0, 1}};
  if (4 * k % n == 0) return kQuarters[4 * k / n % 4];
  return std::polar<WideReal>(1, -2 * std::numbers::pi_v<WideReal> * k / n);
}

void conjugate(Signal& x) {
  for (WideComplex& value : x) value = std::conj(value);
}

// The discrete Fourier transform of one length. Powers of two use Cooley and Tukey's algorithm. Other lengths use
// Bluestein's, which makes them a convolution with a chirp, padded to a power of two.
class Transform {
 public:
  explicit Transform(size_t length) {
    const size_t padded = std::has_single_bit(length) ? length : std::bit_ceil(2 * length - 1);
    for (size_t k = 0; k < padded / 2; ++k) twiddles_.push_back(root_of_unity(k, padded));
    if (padded == length) return;
    filter_.resize(padded);
    for (size_t k = 0; k < length; ++k) {
      chirp_.push_back(root_of_unity(k * k % (2 * length), 2 * length));
      filter_[k] = filter_[(padded - k) % padded] = std::conj(chirp_[k]) / static_cast<WideReal>(padded);
    }
    power_of_two(filter_);
  }

  void forward(Signal& x) const {
    if (chirp_.empty()) return power_of_two(x);
    for (size_t k = 0; k < x.size(); ++k) x[k] *= chirp_[k];
    x.resize(filter_.size());
    power_of_two(x);
    for (size_t k = 0; k < x.size(); ++k) x[k] = std::conj(x[k] * filter_[k]);
    power_of_two(x);
    x.resize(chirp_.size());
    for (size_t k = 0; k < x.size(); ++k) x[k] = std::conj(x[k]) * chirp_[k];
  }

  void inverse(Signal& x) const {
    conjugate(x);
    forward(x);
    for (WideComplex& value : x) value = std::conj(value) / static_cast<WideReal>(x.size());
  }

 private:
  void power_of_two(Signal& x) const {
    const size_t n = x.size();
    for (size_t i = 1, reversed = 0; i < n; ++i) {
      size_t bit = n / 2;
      for (; (reversed & bit) != 0; bit /= 2) reversed ^= bit;
      reversed ^= bit;
      if (i < reversed) std::swap(x[i], x[reversed]);
    }
    for (size_t half = 1; half < n; half *= 2) {
      const size_t step = n / (2 * half);
      for (size_t block = 0; block < n; block += 2 * half) {
        for (size_t k = 0; k < half; ++k) {
          const WideComplex odd = x[block + half + k] * twiddles_[k * step];
          x[block + half + k] = x[block + k] - odd;
          x[block + k] += odd;
        }
      }
    }
  }

  Signal twiddles_, chirp_, filter_;
};

void transform_axis(Signal& values, const Dims& dims, int64_t axis, bool inverse) {
  const Transform transform(dims[axis]);
  const int64_t stride = strides_of(dims)[axis];
  Signal line(dims[axis]);
  Walk lines = Walk::along(dims, other_axes(std::ssize(dims), Dims{axis}));
  for (int64_t i = 0; i < lines.size(); ++i) {
    const int64_t origin = lines.next();
    for (size_t k = 0; k < line.size(); ++k) line[k] = values[origin + k * stride];
    inverse ? transform.inverse(line) : transform.forward(line);
    for (size_t k = 0; k < line.size(); ++k) values[origin + k * stride] = line[k];
  }
}

// Changes the rows of a real signal's spectrum from `from` terms to `to`: the upper half mirrors the lower.
Signal resize_spectrum(const Signal& values, size_t from, size_t to) {
  Signal resized;
  resized.reserve(values.size() / from * to);
  for (size_t row = 0; row < values.size(); row += from) {
    for (size_t k = 0; k < to; ++k) resized.push_back(k < from ? values[row + k] : std::conj(values[row + to - k]));
  }
  return resized;
}

}  // namespace

Literal fft(const Node& node, const Literal& x) {
  const auto& [kind, lengths] = node.attrs<FftAttrs>();
  const Type& type = node.type();
  if (x.type().size() == 0) return Literal(type);
  const Dims& input_dims = x.type().dims;
  const int64_t last = type.rank() - 1;
  const bool inverse = kind == FftKind::Inverse || kind == FftKind::RealInverse;

  Signal values = widen(x);
  for (int64_t axis = type.rank() - std::ssize(lengths); axis < last; ++axis) {
    transform_axis(values, input_dims, axis, inverse);
  }
  if (kind == FftKind::RealInverse) values = resize_spectrum(values, input_dims[last], type.dims[last]);
  transform_axis(values, inverse ? type.dims : input_dims, last, inverse);
  if (kind == FftKind::RealForward) values = resize_spectrum(values, input_dims[last], type.dims[last]);
  return narrow(type, values);
}

}  // namespace rabbet::eval
