#include "ir/associativity.h"

#include <gtest/gtest.h>

#include "eval/evaluate.h"
#include "ir/term.h"
#include "passes/rewriting.h"
#include "testing/random.h"

namespace rabbet::passes {
namespace {

using enum Comparison;
using enum ElementType;
using Terms = std::vector<Term>;

GraphPtr combiner(const std::vector<ElementType>& elements, FunctionRef<Values(const Terms& a, const Terms& b)> body) {
  Builder builder("combiner");
  Terms sides[2];
  for (Terms& side : sides) {
    for (const ElementType element : elements) side.emplace_back(builder, builder.parameter({element, {}}));
  }
  return builder.finish(body(sides[0], sides[1]));
}

bool is_proved(const std::vector<ElementType>& elements, FunctionRef<Values(const Terms& a, const Terms& b)> body) {
  return is_proved_associative(*combiner(elements, body));
}

TEST(Associativity, IsProvedOfCommonFolds) {
  EXPECT_TRUE(is_proved({S64, S64, U8}, [](auto a, auto b) -> Values {
    return {a[0].apply(Op::Minimum, b[0]), a[1] + b[1], a[2] ^ b[2]};
  }));
  EXPECT_TRUE(is_proved({S32}, [](auto a, auto b) -> Values { return {b[0].is(Eq, -1).select(a[0], b[0])}; }));
  // The composition of affine maps, and a segmented sum.
  EXPECT_TRUE(is_proved({U32, U32}, [](auto a, auto b) -> Values { return {a[0] * b[0], a[1] * b[0] + b[1]}; }));
  EXPECT_TRUE(
      is_proved({Pred, S32}, [](auto a, auto b) -> Values { return {a[0] | b[0], b[0].select(b[1], a[1] + b[1])}; }));
  // The greatest key, with the sum of all that have it.
  EXPECT_TRUE(is_proved({S32, S32}, [](auto a, auto b) -> Values {
    const Term none = a[1].filled(0);
    return {a[0].apply(Op::Maximum, b[0]), a[0].is(Ge, b[0]).select(a[1], none) + b[0].is(Ge, a[0]).select(b[1], none)};
  }));
}

TEST(Associativity, IsNotProvedOfFoldsThatSeldomShowTheirOrder) {
  EXPECT_FALSE(is_proved({U32}, [](auto a, auto b) -> Values { return {a[0] * 31 + b[0]}; }));
  EXPECT_FALSE(is_proved({S32}, [](auto a, auto b) -> Values { return {a[0] + (b[0] * b[0]).is(Eq, 49).to(S32)}; }));
  EXPECT_FALSE(is_proved({S32}, [](auto a, auto b) -> Values {
    return {a[0].is(Eq, 12345).select(a[0].filled(7), a[0].apply(Op::Maximum, b[0]))};
  }));
  // These are associative on zeros and ones.
  EXPECT_FALSE(is_proved({S32}, [](auto a, auto b) -> Values { return {a[0] * b[0] * b[0]}; }));
  EXPECT_FALSE(is_proved({S32}, [](auto a, auto b) -> Values { return {(a[0] & b[0]) * b[0]}; }));
}

// A few random ops of one kind, with now and then one of another.
GraphPtr random_combiner(testing::Random& random, ElementType element, size_t width) {
  const std::vector<std::vector<Op>> kinds = {
      {Op::Minimum, Op::Maximum, Op::Select}, {Op::And, Op::Or, Op::Xor}, {Op::Add, Op::Subtract, Op::Multiply}};
  return combiner(std::vector(width, element), [&](Terms pool, const Terms& b) {
    pool.insert(pool.end(), b.begin(), b.end());
    pool.push_back(b[0].filled(static_cast<double>(random.between(0, 7))));
    const std::vector<Op> usual = random.one_of(kinds);
    for (int64_t count = random.between(2, 5); count > 0; --count) {
      const Op op = random.one_of(random.chance(0.85) ? usual : random.one_of(kinds));
      const Term x = pool.back(), y = random.one_of(pool), z = random.one_of(pool);
      pool.push_back(op == Op::Select ? x.is(random.one_of({Eq, Ne, Ge, Gt, Le, Lt}), y).select(z, random.one_of(pool))
                                      : (random.chance(0.5) ? x : z).apply(op, y));
    }
    return Values(pool.end() - static_cast<ptrdiff_t>(width), pool.end());
  });
}

TEST(Associativity, WhatIsProvedHoldsOnTheInterpreter) {
  constexpr int64_t kTrials = 2000;
  int proved = 0;
  for (uint64_t seed = 0; seed < 1500; ++seed) {
    testing::Random random(seed);
    const ElementType element = random.one_of({S4, U4});
    const size_t width = random.between(1, 2);
    const GraphPtr region = random_combiner(random, element, width);
    if (!is_proved_associative(*region)) continue;
    ++proved;

    const GraphPtr wide = vectorized(*region, {kTrials});
    const auto combine = [&](std::vector<Literal> left, const std::vector<Literal>& right) {
      left.insert(left.end(), right.begin(), right.end());
      return eval::evaluate(*wide, left);
    };
    std::vector<Literal> a, b, c;
    for (std::vector<Literal>* operand : {&a, &b, &c}) {
      while (operand->size() < width) operand->push_back(testing::random_integers(random, {element, {kTrials}}, 0, 15));
    }
    ASSERT_TRUE(combine(combine(a, b), c) == combine(a, combine(b, c))) << "seed " << seed;
  }
  EXPECT_GT(proved, 200);
  EXPECT_LT(proved, 1200);
}

}  // namespace
}  // namespace rabbet::passes
