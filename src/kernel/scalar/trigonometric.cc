// sin, cos and tan reduce their argument to x = q pi / 2 + r, with |r| at most about pi / 4, and evaluate a polynomial
// in r. For x = 2, q is 1 and r is 0.429, so sin(x) = cos(r). The reduction subtracts pi / 2 in three parts (Cody and
// Waite). Huge arguments branch to a more precise one, which in the end uses a table of 2 / pi (Payne and Hanek).

#include "kernel/scalar/trigonometric.h"

#include <array>
#include <numbers>
#include <string>
#include <vector>

#include "kernel/scalar/assists.h"
#include "kernel/scalar/outline.h"
#include "kernel/scalar/polynomials.h"

namespace rabbet::kernel {
namespace {

using std::numbers::pi;

// Parts of pi / 2. All are positive, so that reducing -0 gives -0.
constexpr std::array kHalfPiF32 = {0x1.921fb4p+0, 0x1.4442dp-24, 0x1.84698ap-48};
constexpr std::array kHalfPiF64 = {0x1.921fb54442d18p+0, 0x1.1a62633145c06p-54, 0x1.c1cd129024e09p-107};

// 2 / pi in fixed point, with the point after the first word.
constexpr uint64_t kTwoOverPi[] = {0x0000000000000000, 0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041,
                                   0xfe5163abdebbc561, 0xb7246e3a424dd2e0, 0x06492eea09d1921c, 0xfe1deb1cb129a73e,
                                   0xe88235f52ebb4484, 0xe99c7026b45f7e41, 0x3991d639835339f4, 0x9c845f8bbdf9283b,
                                   0x1ff897ffde05980f, 0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7, 0x4f463f669e5fea2d,
                                   0x7527bac7ebe5f17b, 0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b6bab};

// quadrant * pi / 2 + rest. Only the two low bits of the quadrant mean anything.
struct Angle {
  Val rest;
  Val quadrant;
};

Angle narrowed(Angle wide) {
  return {resize_float(wide.rest, Scalar::F32), wide.rest.builder().resize(wide.quadrant, Scalar::I32, false)};
}

// Whether `x` is so large that three parts of pi / 2 are too few to reduce it.
Val is_huge(Val x) { return abs(x) > (is_f32(x) ? 0x1p18 : 0x1p40); }

Angle reduce_by_parts(Val x) {
  const double rounder = layout_of(x).rounder();
  const Val rounded = fma(x, 2 / pi, rounder);
  Val rest = x;
  for (const double part : is_f32(x) ? kHalfPiF32 : kHalfPiF64) rest = fma(rounded - rounder, -part, rest);
  return {rest, to_bits(rounded)};
}

// The bits of 2 / pi are taken in chunks of this many bytes, whose products with a mantissa a double word holds.
constexpr int kChunkBytes = 6;

// For each byte of kTwoOverPi, the chunk that starts there, as an F64 under 1.
std::string two_over_pi_chunks() {
  std::vector<double> chunks(sizeof kTwoOverPi - kChunkBytes);
  for (size_t first = 0; first < chunks.size(); ++first) {
    for (size_t byte = first + kChunkBytes; byte-- > first;) {
      chunks[first] = (chunks[first] + static_cast<uint8_t>(kTwoOverPi[byte / 8] >> (56 - 8 * (byte % 8)))) / 256;
    }
  }
  return {reinterpret_cast<const char*>(chunks.data()), chunks.size() * sizeof(double)};
}

Val fraction_of(Val x) { return x - apply(Opcode::RoundEven, x); }

// Payne and Hanek's reduction, in turns. A float is an integer times a power of two, so the leading bits of 2 / pi give
// only whole turns. The angle is `integer` times the chunks that follow them.
struct Window {
  // `x` is an F64 with at most this many digits after its leading one.
  Window(Val x, int mantissa_bits) {
    const FloatLayout layout = layout_of(x);
    const int integer_field = layout.bias + mantissa_bits;
    // How many of the table's bits to skip: its first word, plus the exponent, less two since a turn is four quadrants.
    const Val skipped = max(lshr(to_bits(abs(x)), layout.mantissa_bits) + (64 - integer_field - 2), 0);
    const Val field = ((skipped & 7) + integer_field) << layout.mantissa_bits;
    integer = from_bits((to_bits(x) & ~layout.exponent_mask()) | field);
    first_byte = lshr(skipped, 3);
  }

  // The i-th term of the angle is the product of these two.
  Val factor(int i) const { return integer * two_to(-8 * kChunkBytes * i); }
  Val chunk(int i) const {
    Builder& builder = integer.builder();
    const Val chunks = builder.offset(builder.data(two_over_pi_chunks()), builder.index(int64_t{8} * kChunkBytes * i));
    return builder.gather(Scalar::F64, chunks, first_byte, {});
  }

  Val integer;
  Val first_byte;
};

// Four chunks give the angle to within 2^-130 of a turn, and no F64 is within 2^-64 of a whole quadrant.
Angle reduce_f64_by_table(Val x) {
  const FloatLayout layout = layout_of(x);
  const Window window(x, layout.mantissa_bits);
  const auto term = [&](int i) { return exact_product(window.factor(i), window.chunk(i)); };
  const DoubleWord terms[] = {term(0), term(1), term(2), term(3)};
  // Any number of leading bits may cancel, so all but the smallest terms are summed exactly.
  const DoubleWord coarse =
      exact_sum(fraction_of(terms[0].high) + fraction_of(terms[0].low), fraction_of(terms[1].high));
  const DoubleWord fine = exact_sum(terms[1].low, terms[2].high);
  const Val quadrant = fma(coarse.high, 4, layout.rounder());
  const DoubleWord highs = exact_sum(fma(quadrant - layout.rounder(), -0.25, coarse.high), fine.high);
  const DoubleWord turns = exact_sum(highs.high, coarse.low);
  const Val tail = (turns.low + highs.low) + (fine.low + (terms[2].low + terms[3].high));
  return {fma(turns.high, 4 * kHalfPiF64[0], fma(turns.high, 4 * kHalfPiF64[1], tail * (4 * kHalfPiF64[0]))),
          to_bits(quadrant)};
}

// Two chunks give the angle to within 2^-65 of a turn, and no F32 is within 2^-32 of a whole quadrant.
Angle reduce_f32_by_table(Val x) {
  const Window window(resize_float(x, Scalar::F64), layout_of(x).mantissa_bits);
  const double quarter_rounder = layout_of(window.integer).rounder() / 4;
  const Val quadrant = fma(window.factor(0), window.chunk(0), quarter_rounder);
  const Val coarse = fma(window.factor(0), window.chunk(0), quarter_rounder - quadrant);
  const Val turns = fma(window.factor(1), window.chunk(1), coarse);
  return narrowed({turns * (2 * pi), to_bits(quadrant)});
}

// An angle as two floats, since the results of an outlined function must have one type.
Vals parts_of(Angle angle) { return {angle.rest, from_bits(angle.quadrant)}; }

Vals reduce_by_table(Val angle) {
  return call_outlined("payne_hanek", Heat::Cold, {angle}, 2, [](const Vals& arguments) {
    const Val x = arguments[0];
    const Angle reduced = is_f32(x) ? reduce_f32_by_table(x) : reduce_f64_by_table(x);
    // x - x makes an infinity a NaN.
    return parts_of({reduced.rest + (x - x), reduced.quadrant});
  });
}

// Most huge F32 angles are modest as F64 ones, and so can do without the table, whose gathers are slow.
Vals reduce_huge_f32(Val angle) {
  return call_outlined("reduce_in_f64", Heat::Warm, {angle}, 2, [](const Vals& arguments) {
    const Val x = arguments[0];
    const Angle reduced = narrowed(reduce_by_parts(resize_float(x, Scalar::F64)));
    return patch_rare(abs(x) > 0x1p31, parts_of(reduced), [&] { return reduce_by_table(x); });
  });
}

Angle reduce(Val x) {
  const auto huge = [&] { return is_f32(x) ? reduce_huge_f32(x) : reduce_by_table(x); };
  const Vals parts =
      x.builder().build_once("angle", x, [&] { return patch_rare(is_huge(x), parts_of(reduce_by_parts(x)), huge); });
  return {parts[0], to_bits(parts[1])};
}

Val is_odd(Val quadrant) { return ne(quadrant & 1, 0); }

// The sine of an angle that is `quarter_turns` further on.
Val sine_of(Angle angle, int quarter_turns) {
  const Val r = angle.rest;
  const Square z = square_of(r);
  // Adding zero to r^3 keeps the sign of sin(-0).
  const Val sine = fma(fma(r, z.or_zero, 0), series(z.normal, kSinF32, kSinF64), r);
  const Val cosine = fma(z.normal, series(z.normal, kCosF32, kCosF64), 1);
  const Val quadrant = angle.quadrant + quarter_turns;
  return times_sign(select(is_odd(quadrant), cosine, sine), from_bits(quadrant << (layout_of(r).width - 2)));
}

Val tangent_of(Angle angle) {
  const Val r = angle.rest;
  const Val r_cot_r = fma(normal_square(r), series(normal_square(r), kCotF32, kCotF64), 1);
  const Val odd = is_odd(angle.quadrant);
  return select(odd, -r_cot_r, r) / select(odd, r, r_cot_r);
}

// atan(q), for `q` from 0 to 1.
Val small_atan(Val q) {
  const Square z = square_of(q);
  return fma(q * z.or_zero, series(z.normal, kAtanF32, kAtanF64), q);
}

Val inline_atan2(Val y, Val x) {
  // The product of these is pi / 2 to eight more bits than one float holds.
  const double near_one = is_f32(x) ? 0x1.0003fp+0 : 0x1.0000000000012p+0;
  const double near_half_pi = is_f32(x) ? 0x1.921986p+0 : 0x1.921fb54442cfcp+0;

  const Val steep = abs(y) > abs(x);
  const Val ratio = divide(select(steep, abs(x), abs(y)), select(steep, abs(y), abs(x)));
  // Two zeros or two infinities have an angle too.
  const Val q = select(eq(abs(x), abs(y)), choose(eq(x, 0), x, 0, 1), ratio);
  const Val acute = pass_subnormals(small_atan, q);
  const Val leftwards = to_bits(x) < 0;
  const Val quarter_turns = select(steep, near_one, choose(leftwards, x, 2 * near_one, 0));
  return times_sign(fused_multiply_add(quarter_turns, like(x, near_half_pi), select(steep ^ leftwards, -acute, acute)),
                    y);
}

}  // namespace

Val sin(Val x) { return sine_of(reduce(x), 0); }

Val cos(Val x) { return sine_of(reduce(x), 1); }

Val tan(Val x) { return tangent_of(reduce(x)); }

Val atan2(Val y, Val x) { return call_outlined("atan2", Heat::Hot, inline_atan2, y, x); }

}  // namespace rabbet::kernel
