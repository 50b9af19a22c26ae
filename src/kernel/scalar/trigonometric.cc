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

// Where three parts of pi / 2 are too few.
Val is_huge(Val x) { return abs(x) > (is_f32(x) ? 0x1p18 : 0x1p40); }

Angle reduce(Val x) {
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

// Payne and Hanek's reduction, in turns. An F64 is an integer times a power of two, so the leading bits of 2 / pi give
// only whole turns, and the next four chunks give the angle to within 2^-130 of a turn. That is enough, as no F64 is
// within 2^-64 of a quarter turn. The results are the rest, and a float whose low bits are the quadrant.
Vals payne_hanek(const Vals& arguments) {
  const Val x = arguments[0];
  Builder& builder = x.builder();
  const FloatLayout layout = layout_of(x);
  const int integer_field = layout.bias + layout.mantissa_bits;
  // Of the table's bits: its first word, and the exponent, less two since a turn is four quadrants.
  const Val skipped = max(lshr(to_bits(abs(x)), layout.mantissa_bits) + (64 - integer_field - 2), 0);
  const Val field = ((skipped & 7) + integer_field) << layout.mantissa_bits;
  const Val integer = from_bits((to_bits(x) & ~layout.exponent_mask()) | field);
  const Val table = builder.data(two_over_pi_chunks());
  const auto times_chunk = [&](int i) {
    const Val chunks = builder.offset(table, builder.index(int64_t{8} * kChunkBytes * i));
    return exact_product(integer * two_to(-8 * kChunkBytes * i),
                         builder.gather(Scalar::F64, chunks, lshr(skipped, 3), {}));
  };
  const DoubleWord parts[] = {times_chunk(0), times_chunk(1), times_chunk(2), times_chunk(3)};

  // Any number of leading bits may cancel, so all but the smallest terms are summed exactly.
  const DoubleWord coarse =
      exact_sum(fraction_of(parts[0].high) + fraction_of(parts[0].low), fraction_of(parts[1].high));
  const DoubleWord fine = exact_sum(parts[1].low, parts[2].high);
  const Val quadrant = fma(coarse.high, 4, layout.rounder());
  const DoubleWord highs = exact_sum(fma(quadrant - layout.rounder(), -0.25, coarse.high), fine.high);
  const DoubleWord turns = exact_sum(highs.high, coarse.low);
  const Val tail = (turns.low + highs.low) + (fine.low + (parts[2].low + parts[3].high));
  const Val rest = fma(turns.high, 4 * kHalfPiF64[0], fma(turns.high, 4 * kHalfPiF64[1], tail * (4 * kHalfPiF64[0])));
  // x - x makes an infinity a NaN.
  return {rest + (x - x), quadrant};
}

// An F32 is reduced as an F64, for which it is seldom huge.
Angle reduce_huge(Val x) {
  const Val wide = resize_float(x, Scalar::F64);
  const auto by_table = [&] { return call_outlined("payne_hanek", Heat::Cold, {wide}, 2, &payne_hanek); };
  const Angle by_parts = reduce(wide);
  const Vals angle =
      is_f32(x) ? patch_rare(is_huge(wide), {by_parts.rest, from_bits(by_parts.quadrant)}, by_table) : by_table();
  return {resize_float(angle[0], x.scalar()), x.builder().resize(to_bits(angle[1]), layout_of(x).integer, false)};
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

Val periodic(std::string_view huge_name, Val x, FunctionRef<Val(Angle)> of_angle) {
  const auto of_huge = [&](const Vals& in) { return Vals{of_angle(reduce_huge(in[0]))}; };
  return patch_rare(is_huge(x), {of_angle(reduce(x))},
                    [&] { return call_outlined(huge_name, Heat::Cold, {x}, 1, of_huge); })[0];
}

// For `q` from 0 to 1.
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

Val sin(Val x) {
  return periodic("huge_sin", x, [](Angle angle) { return sine_of(angle, 0); });
}

Val cos(Val x) {
  return periodic("huge_cos", x, [](Angle angle) { return sine_of(angle, 1); });
}

Val tan(Val x) {
  return periodic("huge_tan", x, [](Angle angle) { return tangent_of(angle); });
}

Val atan2(Val y, Val x) { return call_outlined("atan2", Heat::Hot, inline_atan2, y, x); }

}  // namespace rabbet::kernel
