#include <gtest/gtest.h>

#include <cmath>

#include "kernel/scalar/harness.h"

// The ops that must give the interpreter's bits.

namespace rabbet::kernel {
namespace {

using enum ElementType;

void expect_exact(Families families, std::initializer_list<Op> ops) {
  for (const ElementType type : types_in(families)) {
    const std::vector<Literal> pairs = sample_pairs(type, 1000);
    const std::vector<Literal> singles = {sample_values(type, 1000)};
    for (const Op op : ops) {
      if (is(type, info(op).accepts)) Trial(op, info(op).arity == 1 ? singles : pairs).expect_interpreted();
    }
  }
}

// Tries each of `values` as either operand.
void expect_exact_beside(Passing passing, ElementType type, std::initializer_list<Op> ops,
                         const std::vector<double>& values) {
  const Literal varying = sample_values(type, 200);
  for (size_t i = 0; i < values.size(); ++i) {
    const Literal fixed = filled(literal_of(type, values), static_cast<int64_t>(i), varying.type().size());
    for (const Op op : ops) {
      Trial(op, {varying, fixed}).expect_interpreted(0, {Passing::Loaded, passing});
      Trial(op, {fixed, varying}).expect_interpreted(0, {passing});
    }
  }
}

TEST(ExactOps, IntegerArithmetic) {
  expect_exact(kPred | kInteger, {Op::Abs, Op::Negate, Op::Sign, Op::Add, Op::Subtract, Op::Multiply, Op::Divide,
                                  Op::Remainder, Op::Power, Op::Maximum, Op::Minimum});
}

TEST(ExactOps, Bitwise) {
  expect_exact(kPred | kInteger, {Op::Not, Op::And, Op::Or, Op::Xor, Op::Clz, Op::Popcnt, Op::ShiftLeft,
                                  Op::ShiftRightArithmetic, Op::ShiftRightLogical});
}

TEST(ExactOps, FloatArithmetic) {
  expect_exact(kFloat, {Op::Abs, Op::Negate, Op::Sign, Op::Sqrt, Op::Add, Op::Subtract, Op::Multiply, Op::Divide,
                        Op::Remainder, Op::Maximum, Op::Minimum});
}

TEST(ExactOps, FloatRoundingAndParts) {
  expect_exact(kFloat, {Op::Ceil, Op::Floor, Op::RoundAway, Op::RoundEven, Op::IsFinite, Op::Real, Op::Imag});
  for (const ElementType type : {F32, F64}) Trial(Op::Complex, sample_pairs(type, 0)).expect_interpreted();
}

TEST(ExactOps, ComplexArithmetic) {
  expect_exact(kComplex,
               {Op::Negate, Op::Real, Op::Imag, Op::Add, Op::Subtract, Op::Multiply, Op::Maximum, Op::Minimum});
}

TEST(ExactOps, ConstantOperandsChangeNoBits) {
  for (const ElementType type : {S4, S32, U32}) {
    expect_exact_beside(Passing::Constant, type,
                        {Op::Divide, Op::Remainder, Op::Power, Op::ShiftLeft, Op::ShiftRightArithmetic},
                        {0, -1, 7, 32});
  }
  for (const ElementType type : {F32, F64}) {
    expect_exact_beside(Passing::Constant, type, {Op::Maximum, Op::Minimum, Op::Remainder},
                        {0.0, -0.0, 3, -HUGE_VAL, NAN});
  }
}

TEST(ExactOps, ScalarsMixWithVectors) {
  expect_exact_beside(Passing::Scalar, S32, {Op::Divide, Op::Power, Op::ShiftRightLogical}, {0, 3});
  expect_exact_beside(Passing::Scalar, F32, {Op::Maximum, Op::Minimum, Op::Remainder}, {-0.0, 1e30});
}

TEST(ExactOps, Compare) {
  using enum Comparison;
  for (const ElementType type : types_in(kAnyElement)) {
    const std::vector<Literal> pairs = sample_pairs(type, 200);
    Trial(Op::Compare, pairs, CompareAttrs{Lt}).expect_interpreted();
    if (is(type, kFloat)) Trial(Op::Compare, pairs, CompareAttrs{Le, true}).expect_interpreted();
  }
  for (const ElementType type : {Pred, S8, U32, F32, C64}) {
    for (const Comparison direction : {Eq, Ne, Ge, Gt, Le}) {
      Trial(Op::Compare, sample_pairs(type, 200), CompareAttrs{direction}).expect_interpreted();
    }
  }
}

TEST(ExactOps, SelectAndClamp) {
  for (const ElementType type : {Pred, S4, U32, BF16, F32, C128}) {
    const std::vector<Literal> pairs = sample_pairs(type, 200);
    const Literal less = Trial(Op::Compare, pairs, CompareAttrs{Comparison::Lt}).interpreted();
    const Literal sum = Trial(Op::Add, pairs).interpreted();
    Trial(Op::Select, {less, pairs[0], pairs[1]}).expect_interpreted();
    Trial(Op::Clamp, {pairs[0], sum, pairs[1]}).expect_interpreted();
  }
}

TEST(ExactOps, Convert) {
  // Two small floats meet through F32, so one of them stands for all as the other's partner.
  const auto is_small_float = [](ElementType type) {
    return is(type, kFloat) && bit_width(type) <= 8 && type != F8E5M2;
  };
  for (const ElementType from : types_in(kAnyElement)) {
    const Literal x = sample_values(from, 4000);
    for (const ElementType to : types_in(kAnyElement)) {
      if (!is_small_float(from) || !is_small_float(to)) Trial(Op::Convert, {x}, {}, to).expect_interpreted();
    }
  }
}

TEST(ExactOps, ConvertsEveryHalfFloat) {
  for (const ElementType from : {F16, BF16}) {
    const Literal x = sample_values(from, 1 << 16);
    for (const ElementType to : types_in(kFloat)) Trial(Op::Convert, {x}, {}, to).expect_interpreted();
  }
}

TEST(ExactOps, Bitcast) {
  const std::pair<ElementType, ElementType> pairs[] = {{S4, F4E2M1FN}, {S2, U2},   {U8, F8E4M3FN},
                                                       {F16, BF16},    {F32, S32}, {F64, U64}};
  for (const auto& [first, second] : pairs) {
    Trial(Op::Bitcast, {sample_values(first, 200)}, {}, second).expect_interpreted();
    Trial(Op::Bitcast, {sample_values(second, 200)}, {}, first).expect_interpreted();
  }
}

TEST(ExactOps, KeepTheirBitsWithoutAssists) {
  constexpr int64_t kCount = 200'000;
  for (const ElementType type : {ElementType::F32, ElementType::F64}) {
    const Literal x = tiny_values(type, kCount, 1), y = tiny_values(type, kCount, 2), z = tiny_values(type, kCount, 3);
    const std::vector<Literal> edges = sample_pairs(type, kCount);
    for (const Op op : {Op::Multiply, Op::Divide}) {
      Trial(op, {x, y}).expect_same_bits_without_assists();
      Trial(op, edges).expect_same_bits_without_assists();
    }
    for (const Literal& operand : {x, edges[0]}) Trial(Op::Sqrt, {operand}).expect_same_bits_without_assists();
    Trial(Op::Fma, {x, y, z}).expect_same_bits_without_assists();
    Trial(Op::Fma, {edges[0], edges[1], tiny_values(type, edges[0].type().size(), 1)})
        .expect_same_bits_without_assists();
    // This gives the rounding error of each product, so all leading digits cancel.
    const Literal negated = Trial(Op::Negate, {Trial(Op::Multiply, {x, y}).compiled()}).compiled();
    Trial(Op::Fma, {x, y, negated}).expect_same_bits_without_assists();
  }
}

TEST(ExactOps, ReducePrecision) {
  for (const ElementType type : {F4E2M1FN, F8E4M3FN, F8E5M2, F16, BF16, F32, F64}) {
    const Literal x = sample_values(type, 2000);
    for (const PrecisionAttrs attrs : {PrecisionAttrs{1, 0}, {3, 1}, {5, 10}, {8, 7}, {11, 52}}) {
      Trial(Op::ReducePrecision, {x}, attrs).expect_interpreted();
    }
  }
}

}  // namespace
}  // namespace rabbet::kernel
