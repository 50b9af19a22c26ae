#include <bit>
#include <complex>
#include <numbers>

#include "base/arithmetic.h"
#include "ir/term.h"
#include "passes/decompose.h"
#include "passes/rewriting.h"

namespace rabbet::passes {
namespace {

// A transform of up to this length is one product. Longer ones are factored, by the usual radix where they can be.
constexpr int64_t kLargestRadix = 31, kUsualRadix = 8;

// Transforms the rows of complex matrices. It does not scale them.
class Transforms {
 public:
  Transforms(Builder& builder, ElementType complex, bool inverse)
      : builder_(builder), complex_(complex), inverse_(inverse) {}

  // Cooley and Tukey's algorithm. With a row as a matrix: transform its columns, multiply by twiddle factors, and then
  // transform its rows.
  Term of_rows(Term x) const {
    const int64_t rows = x.dims()[0], n = x.dims()[1];
    if (n == 1) return x;
    int64_t radix = n <= kLargestRadix ? n : largest_divisor(n, kUsualRadix);
    if (radix == 1) radix = largest_divisor(n, kLargestRadix);
    if (radix == 1) return by_chirps(x);
    const int64_t rest = n / radix;
    const Term matrix = roots({radix, radix}, radix, [&](int64_t i) { return i / radix * (i % radix); });
    const Term columns =
        x.with(builder_.dot(x.reshaped({rows, radix, rest}), matrix, {.lhs_contracting = {1}, .rhs_contracting = {0}}));
    if (rest == 1) return columns.reshaped({rows, n});
    const Term turns = roots({rest, radix}, n, [&](int64_t i) { return i / radix * (i % radix); });
    const Term turned = swapped(columns * turns.broadcast(columns.dims(), {1, 2}));
    return swapped(of_rows(turned.reshaped({rows * radix, rest})).reshaped({rows, radix, rest})).reshaped({rows, n});
  }

 private:
  Term swapped(Term x) const { return x.with(builder_.transpose(x, {0, 2, 1})); }

  // Powers of the first n-th root of unity in the transform's direction.
  Term roots(Dims dims, int64_t n, FunctionRef<int64_t(int64_t)> power_at) const {
    Literal table(Type{complex_, std::move(dims)});
    for (int64_t i = 0; i < table.type().size(); ++i) {
      const int64_t power = power_at(i) % n;
      const long double angle = (inverse_ ? 2 : -2) * std::numbers::pi_v<long double> * power / n;
      // Quarter turns are exact, so that terms which should cancel do so exactly.
      const auto part = [&](long double x) { return static_cast<double>(4 * power % n == 0 ? std::round(x) : x); };
      table.set_bits(i, encode_float(real_type(complex_), part(std::cos(angle))), 0);
      table.set_bits(i, encode_float(real_type(complex_), part(std::sin(angle))), 1);
    }
    return {builder_, builder_.constant(std::move(table))};
  }

  // Bluestein's algorithm: multiply by a chirp, convolve with the chirp's conjugate, and multiply by the chirp again.
  // The convolution is padded to a power of two.
  Term by_chirps(Term x) const {
    const int64_t n = x.dims()[1], padded = static_cast<int64_t>(std::bit_ceil<uint64_t>(2 * n - 1));
    const Term chirp = roots({1, n}, 2 * n, [](int64_t i) { return i * i; });
    const auto with_zeros = [&](Term rows, int64_t count) {
      return rows.with(builder_.pad(rows, builder_.splat({complex_, {}}, 0), {{0, 0}, {0, count}, {0, 0}}));
    };
    const auto times = [](Term rows, Term row) { return rows * row.broadcast(rows.dims(), {0, 1}); };
    const Value falling = builder_.reverse(builder_.slice_axis(chirp, 1, 1, n), {1});
    const Term filter = x.with(builder_.concatenate({with_zeros(chirp, padded - 2 * n + 1), falling}, 1)).conjugate();
    const Term spectrum =
        times(of_rows(with_zeros(times(x, chirp), padded - n)), of_rows(filter) * (1 / static_cast<double>(padded)));
    const Term convolved = Transforms(builder_, complex_, !inverse_).of_rows(spectrum);
    return times(x.with(builder_.slice_axis(convolved, 1, 0, n)), chirp);
  }

  Builder& builder_;
  ElementType complex_;
  bool inverse_;
};

Term along(const Transforms& transforms, Term x, int64_t axis) {
  Builder& builder = x.builder();
  const int64_t n = x.dims()[axis];
  const Dims order = concatenated(other_axes(x.type().rank(), Dims{axis}), Dims{axis});
  const Term moved = x.with(builder.transpose(x, order));
  const Term rows = transforms.of_rows(moved.reshaped({x.type().size() / n, n}));
  return x.with(builder.transpose(rows.reshaped(moved.dims()), inverse_permutation(order)));
}

// A spectrum of `n` points with the same real signal as `half`: a point counts twice if its mirror image is left out.
Term one_sided(Term half, int64_t n) {
  Builder& builder = half.builder();
  const int64_t last = half.type().rank() - 1;
  const Term place = half.with(builder.iota(half.type().with(ElementType::S64), last));
  const Term weighted = ((place > 0) & (place * 2 < static_cast<double>(n))).select(half + half, half);
  const Dims none(last + 1);
  return half.with(builder.pad(weighted, builder.splat({half.element(), {}}, 0),
                               {none, replaced(none, last, n - half.dims().back()), none}));
}

}  // namespace

Values fft_as_complex(Builder& builder, const Node& node, FunctionRef<Value(Value x, bool inverse)> transform) {
  const auto& [kind, lengths] = node.attrs<FftAttrs>();
  const Type& result = node.type();
  const bool inverse = kind == FftKind::Inverse || kind == FftKind::RealInverse;
  // A real transform is a complex one of which half is left out.
  Term x = Term(builder, node.operand(0)).to(complex_type(real_type(result.element)));
  if (kind == FftKind::RealInverse) x = one_sided(x, result.dims.back());
  x = x.with(builder.slice_axis(transform(x, inverse), result.rank() - 1, 0, result.dims.back()));
  if (!inverse) return {x};
  const auto scaled = [&](Op part) { return x.apply(part) / static_cast<double>(product(lengths)); };
  return {kind == FftKind::RealInverse ? scaled(Op::Real) : scaled(Op::Real).apply(Op::Complex, scaled(Op::Imag))};
}

Values fft_as_products(Builder& builder, const Node& node) {
  const int64_t last = node.type().rank() - 1, count = std::ssize(node.attrs<FftAttrs>().lengths);
  return fft_as_complex(builder, node, [&](Value operand, bool inverse) -> Value {
    const Transforms transforms(builder, operand.element(), inverse);
    // The other axes are spared the half that a real transform leaves out.
    Term x(builder, builder.slice_axis(along(transforms, {builder, operand}, last), last, 0, node.type().dims.back()));
    for (int64_t axis = last + 1 - count; axis < last; ++axis) x = along(transforms, x, axis);
    return x;
  });
}

}  // namespace rabbet::passes
