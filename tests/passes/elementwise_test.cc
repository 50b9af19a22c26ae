#include <gtest/gtest.h>

#include "passes/harness.h"

namespace rabbet::passes {
namespace {

constexpr std::string_view kFloats = "f32[] x, f32[] y";
constexpr std::string_view kIntegers = "s32[] x, s32[] y";
constexpr std::string_view kPreds = "pred[] p, pred[] q";
constexpr std::string_view kX = "r = copy(x)";

TEST(Constants, FoldsExactOps) {
  expect_simplified("", "r = divide(f32[] constant(3), sqrt(f32[] constant(4)))", "r = f32[] constant(1.5)");
  expect_simplified("", "i = s32[3] iota(), iota_dimension=0  r = multiply(i, i)", "r = s32[3] constant({0, 1, 4})");
  expect_simplified("", "r = reduce(s32[3] constant({1, 2, 4}), s32[] constant(8)), dimensions={0}, to_apply=add_s32",
                    "r = s32[] constant(15)");
}

TEST(Constants, LeavesApproximateOpsToTheBackEnd) {
  expect_kept("", "r = exponential(f32[] constant(1))");
  expect_kept("", "r = reduce(f32[3] constant({1, 2, 4}), f32[] constant(0)), dimensions={0}, to_apply=add_f32");
}

TEST(Constants, MakesNoLargeArray) { expect_kept("", "i = s32[1000] iota(), iota_dimension=0  r = multiply(i, i)"); }

TEST(Constants, NothingCrossesABarrier) {
  expect_kept(kFloats, "r = multiply(x, opt-barrier(f32[] constant(1)))");
  expect_kept(kFloats, "r = negate(opt-barrier(negate(x)))");
  expect_kept(kIntegers, "r = maximum(opt-barrier(and(x, s32[] constant(7))), s32[] constant(0))");
}

TEST(Floats, ExactLawsApply) {
  expect_simplified(kFloats, "r = negate(negate(x))", kX);
  expect_simplified(kFloats, "r = add(f32[] constant(-0), x)", kX);
  expect_simplified(kFloats, "r = subtract(x, f32[] constant(0))", kX);
  expect_simplified(kFloats, "r = multiply(x, f32[] constant(1))", kX);
  expect_simplified(kFloats, "r = maximum(x, f32[] constant(-inf))", kX);
  expect_simplified(kFloats, "r = minimum(x, x)", kX);
  expect_simplified(kFloats, "r = clamp(f32[] constant(-inf), x, f32[] constant(inf))", kX);
  expect_simplified(kFloats, "r = multiply(x, f32[] constant(-1))", "r = negate(x)");
  expect_simplified(kFloats, "r = add(negate(x), y)", "r = subtract(y, x)");
  expect_simplified(kFloats, "r = subtract(x, negate(y))", "r = add(x, y)");
  expect_simplified(kFloats, "r = multiply(negate(x), negate(y))", "r = multiply(x, y)");
  expect_simplified(kFloats, "r = abs(abs(negate(x)))", "r = abs(x)");
  expect_simplified(kFloats, "r = divide(x, f32[] constant(4))", "r = multiply(x, f32[] constant(0.25))");
  expect_simplified(kFloats, "c = complex(x, y)  r = subtract(real(c), imag(c))", "r = subtract(x, y)");
  expect_simplified(kFloats, "r = tuple(add(x, y), add(y, x))", "a = add(x, y)  r = tuple(a, a)");
}

TEST(Floats, InexactLawsDoNot) {
  expect_kept(kFloats, "r = add(x, f32[] constant(0))");
  expect_kept(kFloats, "r = subtract(x, x)");
  expect_kept(kFloats, "r = multiply(x, f32[] constant(0))");
  expect_kept(kFloats, "r = divide(x, f32[] constant(3))");
  expect_kept(kFloats, "r = divide(x, f32[] constant(1.70141183e38))");
  expect_kept(kFloats, "r = add(add(x, f32[] constant(1)), f32[] constant(2))");
  expect_kept(kFloats, "r = subtract(add(x, y), y)");
  expect_kept(kFloats, "r = compare(x, x), direction=EQ");
  expect_kept(kFloats, "c = compare(x, y), direction=LT  r = not(c)");
}

TEST(Floats, AddingZeroIsDroppedWhereNoMinusZeroCanBe) {
  for (const char* x : {"abs(x)", "multiply(x, x)", "add(x, abs(y))", "subtract(abs(x), y)"}) {
    expect_simplified(kFloats, text("r = add({}, f32[] constant(0))", x), text("r = {}", x));
  }
  for (const char* x : {"multiply(abs(x), y)", "subtract(x, abs(y))", "minimum(abs(x), y)"}) {
    expect_kept(kFloats, text("r = add({}, f32[] constant(0))", x));
  }
}

TEST(Integers, RingLawsApply) {
  expect_simplified(kIntegers, "r = multiply(add(x, s32[] constant(0)), s32[] constant(1))", kX);
  expect_simplified(kIntegers, "r = subtract(add(x, y), y)", kX);
  expect_simplified(kIntegers, "r = add(y, subtract(x, y))", kX);
  expect_simplified(kIntegers, "r = subtract(x, x)", "r = s32[] constant(0)");
  expect_simplified(kIntegers, "r = subtract(add(x, s32[] constant(5)), s32[] constant(2))",
                    "r = add(x, s32[] constant(3))");
  expect_simplified(kIntegers, "r = add(subtract(s32[] constant(5), x), s32[] constant(2))",
                    "r = subtract(s32[] constant(7), x)");
}

TEST(Integers, BitwiseLawsApply) {
  expect_simplified(kIntegers, "r = and(or(x, s32[] constant(0)), s32[] constant(-1))", kX);
  expect_simplified(kIntegers, "r = shift-left(not(not(x)), s32[] constant(0))", kX);
  expect_simplified(kIntegers, "r = xor(x, s32[] constant(-1))", "r = not(x)");
  expect_simplified(kIntegers, "r = or(x, not(x))", "r = s32[] constant(-1)");
  expect_simplified(kIntegers, "r = and(x, and(x, y))", "r = and(x, y)");
  expect_simplified(kPreds, "r = tuple(add(p, q), minimum(p, q))", "r = tuple(or(p, q), and(p, q))");
}

TEST(Integers, OnlyWhatIsNotNegativeIsDividedByShifting) {
  expect_simplified("u32[] x", "r = divide(x, u32[] constant(8))", "r = shift-right-logical(x, u32[] constant(3))");
  expect_simplified("u32[] x", "r = remainder(x, u32[] constant(8))", "r = and(x, u32[] constant(7))");
  expect_kept(kIntegers, "r = divide(x, s32[] constant(8))");
  expect_kept(kIntegers, "r = remainder(x, s32[] constant(8))");
}

TEST(Ranges, RemoveClampsAndTests) {
  const std::string small = "i = and(x, s32[] constant(7)) ";
  expect_simplified(kIntegers, small + "r = clamp(s32[] constant(0), i, s32[] constant(7))", small);
  expect_simplified(kIntegers, small + "r = remainder(abs(i), s32[] constant(9))", small);
  expect_simplified(kIntegers, small + "c = compare(i, s32[] constant(0)), direction=LT  r = select(c, y, i)", small);
  expect_simplified(kIntegers, small + "r = clamp(s32[] constant(0), i, s32[] constant(6))",
                    small + "r = minimum(i, s32[] constant(6))");
}

TEST(Ranges, AllowForWrapping) {
  expect_kept(kIntegers, "r = maximum(abs(x), s32[] constant(0))");
  expect_kept(kIntegers, "r = maximum(add(maximum(x, s32[] constant(0)), s32[] constant(1)), s32[] constant(0))");
}

TEST(Ranges, AllowForAnArithmeticShiftOfAnUnsignedNumber) {
  expect_kept("u8[] x", "r = minimum(shift-right-arithmetic(x, u8[] constant(2)), u8[] constant(63))");
  expect_simplified("u8[] x", "r = minimum(shift-right-logical(x, u8[] constant(2)), u8[] constant(63))",
                    "r = shift-right-logical(x, u8[] constant(2))");
}

TEST(Conversions, DropStepsThatLoseNothing) {
  expect_simplified(kFloats, "r = f32[] convert(f64[] convert(x))", kX);
  expect_simplified(kIntegers, "r = s32[] convert(f64[] convert(x))", kX);
  expect_simplified(kFloats, "r = f32[] bitcast-convert(u32[] bitcast-convert(x))", kX);
  expect_simplified(kIntegers, "r = s8[] convert(u16[] convert(x))", "r = s8[] convert(x)");
  expect_simplified("", "i = s64[999] iota(), iota_dimension=0  r = s32[999] convert(i)",
                    "r = s32[999] iota(), iota_dimension=0");
}

TEST(Conversions, KeepStepsThatRoundOrSaturate) {
  expect_kept(kFloats, "r = f32[] convert(bf16[] convert(x))");
  expect_kept(kIntegers, "r = s32[] convert(f32[] convert(x))");
  expect_kept(kIntegers, "r = s8[] convert(f64[] convert(x))");
  expect_kept(kIntegers, "r = s32[] convert(s8[] convert(x))");
}

TEST(Predicates, ComparisonsTakeOneForm) {
  expect_simplified(kIntegers, "c = compare(x, y), direction=LT  r = not(c)", "r = compare(x, y), direction=GE");
  expect_simplified(kIntegers, "r = compare(x, x), direction=LE", "r = pred[] constant(true)");
  expect_simplified(kFloats, "r = compare(f32[] constant(1), x), direction=LT",
                    "r = compare(x, f32[] constant(1)), direction=GT");
}

TEST(Predicates, StatusCodesBecomeLogic) {
  expect_simplified(kPreds, "r = compare(s32[] convert(p), s32[] constant(0)), direction=EQ", "r = not(p)");
  expect_simplified(kPreds, R"(
      code = select(p, s32[] constant(1), select(q, s32[] constant(2), s32[] constant(0)))
      r = compare(code, s32[] constant(0)), direction=NE)",
                    "r = or(p, q)");
}

TEST(Predicates, SelectsLoseWhatTheyCannotChoose) {
  const std::string_view parameters = "pred[] p, f32[] x, f32[] y";
  expect_simplified(parameters, "r = select(p, x, x)", kX);
  expect_simplified(parameters, "r = select(not(p), x, y)", "r = select(p, y, x)");
  expect_simplified(parameters, "r = select(p, select(p, x, abs(x)), y)", "r = select(p, x, y)");
  expect_simplified(kPreds, "r = select(p, q, pred[] constant(false))", "r = and(p, q)");
}

TEST(Elementwise, ComputesBeforeBroadcasting) {
  expect_simplified("f32[3] x, f32[] y", R"(
      wide = f32[5,3] broadcast(x), dimensions={1}
      r = divide(wide, f32[5,3] broadcast(y)))",
                    "r = f32[5,3] broadcast(divide(x, f32[3] broadcast(y))), dimensions={1}");
}

}  // namespace
}  // namespace rabbet::passes
