// What passes.h promises of optimize, in the order given there. Expansions have their own file.

#include <gtest/gtest.h>

#include "ir/module.h"
#include "ir/reducer.h"
#include "passes/harness.h"

namespace rabbet::passes {
namespace {

TEST(Optimize, RemovesEmptyOperands) {
  const std::string_view parameters = "f32[0] e, f32[3] x, f32[] z";
  const auto expect = [&](std::string_view before, std::string_view after, Caller caller = Caller::current()) {
    expect_rewrite(optimize, parameters, before, after, caller);
  };
  expect("r = sine(e)", "r = f32[0] constant({})");
  expect("r = concatenate(e, x, e), dimensions={0}", "r = copy(x)");
  expect("r = dynamic-update-slice(x, e, s32[] constant(1))", "r = copy(x)");
  expect("r = reduce(e, z), dimensions={0}, to_apply=add_f32", "r = copy(z)");
  expect("r = pad(e, z), padding=1_1", "r = f32[2] broadcast(z)");
  expect("r = reduce-window(e, z), window={size=2 pad=1_1}, to_apply=add_f32",
         "r = reduce-window(f32[2] broadcast(z), z), window={size=2}, to_apply=add_f32");
  expect("r = f32[] dot(e, e), lhs_contracting_dims={0}, rhs_contracting_dims={0}", "r = f32[] constant(0)");
  expect(R"(r = scatter(x, s32[0,1] constant({}), e), update_window_dims={}, inserted_window_dims={0},
                scatter_dims_to_operand_dims={0}, index_vector_dim=1, to_apply=add_f32)",
         "r = copy(x)");
}

TEST(Optimize, ConvolvesThePaddingOfAnEmptyInput) {
  expect_rewrite(optimize, "f32[1,0,1] e, f32[2,1,1] k",
                 "r = f32[1,2,1] convolution(e, k), window={size=2 pad=1_2 lhs_dilate=2}, dim_labels=b0f_0io->b0f",
                 R"(zeros = f32[1,3,1] broadcast(f32[] constant(0))
                    r = f32[1,2,1] convolution(zeros, k), window={size=2}, dim_labels=b0f_0io->b0f)");
}

TEST(Optimize, GivesProductsWideSumsAndNarrowOperands) {
  const std::string axes = ", lhs_contracting_dims={0}, rhs_contracting_dims={0} ";
  expect_rewrite(optimize, "bf16[4] x, s8[4] y", "r = bf16[] dot(x, bf16[4] convert(y))" + axes,
                 "d = f32[] dot(x, y)" + axes + "r = bf16[] convert(d)");
  expect_rewrite(optimize, "f64[4] x, s16[4] y", "r = f32[] dot(x, bf16[4] convert(y))" + axes,
                 "n = bf16[4] convert(y)  r = f32[] dot(f32[4] convert(x), n)" + axes);
  const std::string window = ", window={size=2}, dim_labels=b0f_0io->b0f";
  expect_rewrite(optimize, "s8[1,4,2] x, s8[2,2,3] k",
                 "r = s32[1,3,3] convolution(s32[1,4,2] convert(x), s32[2,2,3] convert(k))" + window,
                 "r = s32[1,3,3] convolution(x, k)" + window);
}

TEST(Optimize, WidensOnlyLongSumsOfNarrowFloats) {
  for (const int64_t terms : {kShortSum, kShortSum + 1}) {
    const GraphPtr before =
        program(text("bf16[{}] x", terms), "r = reduce(x, bf16[] constant(0)), dimensions={0}, to_apply=add_bf16");
    const GraphPtr after = optimize(before);
    EXPECT_EQ(find(*after, Op::Reduce).type().element, terms > kShortSum ? ElementType::F32 : ElementType::BF16);
    expect_same_sums(before, after);
  }
}

TEST(Optimize, MakesTheWindowsPaddingExplicit) {
  expect_rewrite(optimize, "f32[6] x, f32[] z",
                 "r = reduce-window(x, z), window={size=3 pad=1_2 lhs_dilate=2}, to_apply=max_f32",
                 "p = pad(x, z), padding=1_2_1  r = reduce-window(p, z), window={size=3}, to_apply=max_f32");
}

TEST(Optimize, FindsRunningReductions) {
  const auto scans_in = [](std::string_view initial, std::string_view window, std::string_view combiner) {
    const GraphPtr before = program(
        "s32[6] x",
        text("r = reduce-window(x, s32[] constant({})), window={{{}}}, to_apply={}", initial, window, combiner));
    const GraphPtr after = optimize(before);
    expect_same_meaning(before, after);
    return count(*after, Op::Scan);
  };
  const std::string last_that_is_not_zero =
      region("s32[] a, s32[] b", "c = compare(b, s32[] constant(0)), direction=EQ  r = select(c, a, b)");
  EXPECT_EQ(scans_in("0", "size=6 pad=5_0", "add_s32"), 1);
  EXPECT_EQ(scans_in("0", "size=6 pad=0_5", "add_s32"), 1);
  EXPECT_EQ(scans_in("0", "size=6 pad=0_5", last_that_is_not_zero), 1);
  EXPECT_EQ(scans_in("0", "size=5 pad=4_0", "add_s32"), 0);
  EXPECT_EQ(scans_in("1", "size=6 pad=5_0", "add_s32"), 0);
}

TEST(Optimize, BroadcastsConstantsOfEqualElements) {
  expect_rewrite(optimize, "", "r = f32[3] constant({2, 2, 2})", "r = f32[3] broadcast(f32[] constant(2))");
  expect_rewrite(optimize, "", "r = f32[2] constant({0, -0})", "r = f32[2] constant({0, -0})");
}

TEST(Optimize, ReturnsAnUnchangedCarryAsItsParameter) {
  const std::string body = "r = tuple(add(i, s32[] constant(1)), add(a, sine(k)), negate(negate(k)))";
  const GraphPtr before = program(
      "f32[] x, f32[] y", "w = " + loop("s32[] i, f32[] a, f32[] k", "s32[] constant(0), x, y", below(20), body));
  const GraphPtr after = optimize(before);
  const Graph& new_body = *find(*after, Op::While).regions[1];
  ASSERT_EQ(new_body.results.size(), 3);
  EXPECT_EQ(new_body.results[2], new_body.parameters[2]);
  EXPECT_EQ(count(new_body, Op::Sin), 0);
  EXPECT_EQ(after->results[2], after->parameters[1]);
  expect_same_meaning(before, after);
}

TEST(Optimize, LaysOutCustomCallsOnce) {
  const GraphPtr before = program("f32[2,3] x", R"(
      r = f32[4,5]{0,1} custom-call(x), custom_call_target="f", operand_layout_constraints={f32[2,3]{0,1}})");
  for (const GraphPtr& after : {make_layouts_explicit(before), optimize(before), optimize(optimize(before))}) {
    verify(*after);
    const Node& call = find(*after, Op::CustomCall);
    EXPECT_TRUE(call.attrs<CustomCallAttrs>().laid_out);
    EXPECT_EQ(call.operand(0).dims(), (Dims{3, 2}));
    EXPECT_EQ(call.type().dims, (Dims{5, 4}));
    EXPECT_EQ(count(*after, Op::Transpose), 2);
  }
}

TEST(Optimize, KeepsLocations) {
  const GraphPtr before = program("f32[] x", "r = divide(x, f32[] constant(4))");
  const GraphPtr after = optimize(before);
  EXPECT_EQ(to_string(find(*after, Op::Multiply).location), to_string(find(*before, Op::Divide).location));
}

}  // namespace
}  // namespace rabbet::passes
