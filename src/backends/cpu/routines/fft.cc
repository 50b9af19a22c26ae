// Lowers an Fft to calls of the routines in support/fft.h, one axis at a time. A length with only small prime factors
// takes one mixed-radix pass. A long one is viewed as a matrix and takes two, of its columns and then its rows (the
// four-step algorithm). Any other length becomes a convolution, by Bluestein's algorithm.

#include "backends/cpu/routines/fft.h"

#include "backends/cpu/routines/call.h"
#include "backends/cpu/routines/fft_plan.h"
#include "backends/cpu/routines/fft_tables.h"
#include "base/arithmetic.h"
#include "eval/evaluate.h"
#include "support/fft.h"

namespace rabbet::cpu::routines {
namespace {

using support::FftLayout;
using ComplexVector = std::vector<std::complex<double>>;

// The points that make about ten microseconds of work.
constexpr int64_t kGrain = 16384;

Type with_length(Type type, ElementType element, int64_t length) {
  type.element = element;
  type.dims.back() = length;
  return type;
}

// Computes the transform of `signal` at compile time. Its length must be smooth (see is_smooth).
ComplexVector transform_now(const ComplexVector& signal) {
  const Literal input = complex_table(signal, ElementType::C128);
  Builder builder;
  const Value x = builder.parameter(input.type());
  const GraphPtr graph = builder.finish({fft(builder, x, {FftKind::Forward, x.dims()}, x.type(), 1)});
  const auto run_routine = [](const Node& node, std::span<void* const> buffers) {
    const auto& routine = node.attrs<RoutineAttrs>();
    support::Context alone{};
    reinterpret_cast<support::Routine>(support::find_symbol(routine.symbol.c_str()))(routine.parameters.data(),
                                                                                     buffers.data(), &alone);
  };
  const Literal spectrum = eval::evaluate(*graph, {&input, 1}, {.custom_call = run_routine})[0];
  const auto* points = reinterpret_cast<const std::complex<double>*>(spectrum.data());
  return {points, points + signal.size()};
}

// Builds transforms along one axis at a time, all in one direction and precision.
class Transforms {
 public:
  Transforms(Builder& builder, ElementType real, bool inverse, int threads)
      : builder_(builder), real_(real), complex_(complex_type(real)), inverse_(inverse), threads_(threads) {}

  Value along(Value x, int64_t axis) {
    const std::span<const int64_t> dims = x.dims();
    const int64_t n = dims[axis], inner = product(dims.subspan(axis + 1));
    if (n == 1) return x;
    if (inner > 1 && 2 * inner < lanes() && x.type().size() > kGrain / 4) return along_transposed(x, axis);
    if (!is_smooth(n)) return convolve_with_chirp(x, axis);
    const int64_t outer = product(dims.first(axis));
    if (inner == 1) return smooth_rows(x, outer, n, x.type());
    return pass(x, {.layout = FftLayout::Columns, .outer = outer, .length = n, .inner = inner}, x.type());
  }

  Value from_reals(Value x) {
    const int64_t n = x.dims().back(), rows = x.type().size() / n, last = x.type().rank() - 1;
    const Type result = with_length(x.type(), complex_, n / 2 + 1);
    if (n % 2 == 1) {
      if (is_one_pass(rows, n)) return pass(x, {.layout = FftLayout::FromOddReals, .outer = rows, .length = n}, result);
      return builder_.slice_axis(along(builder_.convert(x, complex_), last), last, 0, n / 2 + 1);
    }
    const int64_t half = n / 2;
    if (is_one_pass(rows, half)) {
      return pass(x, {.layout = FftLayout::FromEvenReals, .outer = rows, .length = half}, result);
    }
    const Type pairs = with_length(x.type(), complex_, half);
    return untangle(is_smooth(half) ? smooth_rows(x, rows, half, pairs) : along(paired(x), last), half, result);
  }

  Value to_reals(Value x, const Type& result) {
    const int64_t n = result.dims.back(), rows = result.size() / n, last = result.rank() - 1;
    if (n % 2 == 1) {
      if (is_one_pass(rows, n)) return pass(x, {.layout = FftLayout::ToOddReals, .outer = rows, .length = n}, result);
      return builder_.unary(Op::Real, along(whole_spectrum(x), last));
    }
    const int64_t half = n / 2;
    if (is_one_pass(rows, half)) {
      return pass(x, {.layout = FftLayout::ToEvenReals, .outer = rows, .length = half}, result);
    }
    const Value tangled = untangle(x, half, with_length(result, complex_, half));
    return is_smooth(half) ? smooth_rows(tangled, rows, half, result) : unpaired(along(tangled, last), result);
  }

 private:
  int64_t lanes() const { return support::kMostVectorBytes / byte_width(real_); }
  bool is_one_pass(int64_t rows, int64_t n) const { return is_smooth(n) && !column_length(rows, n, lanes()); }

  // `twiddles` are for ColumnsToRows.
  Value pass(Value x, support::FftPassParameters pass, const Type& result, const Values& twiddles = {}) {
    const Dims radices = radices_of(pass.length);
    const bool halved = pass.layout == FftLayout::FromEvenReals || pass.layout == FftLayout::ToEvenReals;
    const int64_t transforms = pass.outer * pass.inner;
    pass.real_bytes = byte_width(real_);
    pass.root_count = halved ? 2 * pass.length : pass.length;
    pass.divisor = inverse_ ? pass.length : 1;
    pass.workers = affordable_workers(
        std::min(ceil_divide(transforms, lanes()), useful_threads(transforms * pass.length, kGrain, threads_)),
        support::scratch_per_worker(pass));
    pass.stages = std::ssize(radices);

    RoutineAttrs routine{"rabbet_fft_pass", concatenated(words_of(pass), radices)};
    const bool keeps_places = pass.layout == FftLayout::Rows || pass.layout == FftLayout::Columns;
    if (keeps_places && x == own_ && x.type() == result) routine.aliases = {{.result = 0, .operand = 0}};
    Values operands = {x, builder_.constant(place_table(radices, inverse_)),
                       builder_.constant(root_table(pass.root_count, real_))};
    operands.insert(operands.end(), twiddles.begin(), twiddles.end());
    const Type scratch = scratch_type(support::scratch_bytes(pass));
    own_ = call(builder_, std::move(routine), std::move(operands), {result, scratch})[0];
    return own_;
  }

  // Both `x` and `result` are taken as complex[rows, n], whatever their types.
  Value smooth_rows(Value x, int64_t rows, int64_t n, const Type& result) {
    const std::optional<int64_t> height = column_length(rows, n, lanes());
    if (!height) return pass(x, {.layout = FftLayout::Rows, .outer = rows, .length = n}, result);
    const int64_t width = n / *height;
    const LongRoots roots(n, inverse_);
    const support::FftPassParameters first{.layout = FftLayout::ColumnsToRows,
                                           .outer = rows,
                                           .length = *height,
                                           .inner = width,
                                           .fine_bits = roots.fine_bits()};
    const Value turned = pass(x, first, result, tables(roots, *height));
    return pass(turned, {.layout = FftLayout::Columns, .outer = rows, .length = width, .inner = *height}, result);
  }

  Values tables(const LongRoots& roots, int64_t rows) {
    return {builder_.constant(roots.near_table(rows, real_)), builder_.constant(roots.far_table())};
  }

  Value untangle(Value x, int64_t half, const Type& result) {
    const LongRoots roots(2 * half, /*inverse=*/false);
    const support::FftUntangleParameters step{.real_bytes = byte_width(real_),
                                              .rows = result.size() / result.dims.back(),
                                              .length = half,
                                              .inverse = inverse_ ? 1 : 0,
                                              .fine_bits = roots.fine_bits(),
                                              .workers = useful_threads(result.size(), 2 * kGrain, threads_)};
    Values operands = tables(roots, 2);
    operands.insert(operands.begin(), x);
    own_ = call(builder_, {"rabbet_fft_untangle", words_of(step)}, std::move(operands), {result})[0];
    return own_;
  }

  // Transforms along `axis` by moving it to the end, for when the columns are too few to fill a vector.
  Value along_transposed(Value x, int64_t axis) {
    const Dims permutation = axis_last(x.type().rank(), axis);
    const Value rows = along(builder_.transpose(x, permutation), x.type().rank() - 1);
    return builder_.transpose(rows, inverse_permutation(permutation));
  }

  // Bluestein's algorithm. As 2 j k = j^2 + k^2 - (k - j)^2, a transform of any length is a convolution between two
  // products with the chirp root(j^2 / 2), and a convolution may be padded to a length that is quick.
  Value convolve_with_chirp(Value x, int64_t axis) {
    const int64_t n = x.dims()[axis], padded = quick_length(2 * n - 1), rank = x.type().rank();
    const LongRoots roots(2 * n, inverse_);
    const double scale = inverse_ ? 1 / static_cast<double>(n) : 1;
    ComplexVector chirp(n), kernel(padded);
    for (int64_t j = 0, square = 0; j < n; square = (square + 2 * j + 1) % (2 * n), ++j) {
      chirp[j] = roots(square);
      kernel[j] = kernel[j == 0 ? 0 : padded - j] = std::conj(chirp[j]) * scale;
    }
    const Value chirps = builder_.constant(complex_table(chirp, complex_));
    const Value response = builder_.constant(complex_table(transform_now(kernel), complex_));
    const auto times = [&](Value y, Value factors) {
      return builder_.binary(Op::Multiply, y, builder_.broadcast(factors, y.dims(), {axis}));
    };
    PadAttrs padding{Dims(rank), Dims(rank), Dims(rank)};
    padding.high[axis] = padded - n;
    Value y = builder_.pad(times(x, chirps), builder_.splat(Type{complex_}, 0), std::move(padding));
    y = times(Transforms(builder_, real_, /*inverse=*/false, threads_).along(y, axis), response);
    y = Transforms(builder_, real_, /*inverse=*/true, threads_).along(y, axis);
    return times(builder_.slice_axis(y, axis, 0, n), chirps);
  }

  // Views each two neighbouring reals as a complex number.
  Value paired(Value x) {
    Dims starts(x.type().rank(), 0), strides(x.type().rank(), 1);
    strides.back() = 2;
    const Value even = builder_.slice(x, starts, x.dims(), strides);
    starts.back() = 1;
    return builder_.binary(Op::Complex, even, builder_.slice(x, starts, x.dims(), strides));
  }

  Value unpaired(Value x, const Type& result) {
    const auto part = [&](Op op) { return builder_.reshape(builder_.unary(op, x), concatenated(x.dims(), Dims{1})); };
    return builder_.reshape(builder_.concatenate({part(Op::Real), part(Op::Imag)}, x.type().rank()), result.dims);
  }

  // The spectrum of an odd number of reals, from its first half.
  Value whole_spectrum(Value x) {
    const int64_t last = x.type().rank() - 1;
    const Value sum = builder_.convert(builder_.unary(Op::Real, builder_.slice_axis(x, last, 0, 1)), complex_);
    const Value rising = builder_.slice_axis(x, last, 1, x.dims().back());
    const Value falling = builder_.reverse(rising, {last});
    const Value conjugates = builder_.binary(Op::Complex, builder_.unary(Op::Real, falling),
                                             builder_.unary(Op::Negate, builder_.unary(Op::Imag, falling)));
    return builder_.concatenate({sum, rising, conjugates}, last);
  }

  Builder& builder_;
  ElementType real_, complex_;
  bool inverse_;
  int threads_;
  Value own_;  // The latest routine's result. Only the next step reads it, and so may overwrite it.
};

}  // namespace

Value fft(Builder& builder, Value x, const FftAttrs& attrs, const Type& result, int threads) {
  if (result.size() == 0) return builder.constant(Literal(result));
  const bool inverse = attrs.kind == FftKind::Inverse || attrs.kind == FftKind::RealInverse;
  const bool real = attrs.kind == FftKind::RealForward || attrs.kind == FftKind::RealInverse;
  Transforms transforms(builder, real_type(result.element), inverse, threads);
  if (attrs.kind == FftKind::RealForward) x = transforms.from_reals(x);
  const int64_t first = result.rank() - std::ssize(attrs.lengths);
  for (int64_t axis = result.rank() - (real ? 2 : 1); axis >= first; --axis) x = transforms.along(x, axis);
  return attrs.kind == FftKind::RealInverse ? transforms.to_reals(x, result) : x;
}

}  // namespace rabbet::cpu::routines
