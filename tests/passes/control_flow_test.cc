#include <gtest/gtest.h>

#include "ir/builder.h"
#include "passes/harness.h"

namespace rabbet::passes {
namespace {

const std::string kNext = " next = add(i, s32[] constant(1)) ";
constexpr std::string_view kSecond = " r = get-tuple-element(w), index=1";

// A loop from `i` = 0 whose result is its second carry.
std::string counted(int64_t trips, std::string_view state, std::string_view initial, std::string_view body) {
  return text(
      "w = {} {}",
      loop(text("s32[] i, {}", state), text("s32[] constant(0), {}", initial), below(trips), kNext + std::string(body)),
      kSecond);
}

// Simplifies, and checks the meaning.
GraphPtr simplified(std::string_view parameters, std::string_view instructions, Caller caller = Caller::current()) {
  const GraphPtr before = program(parameters, instructions);
  GraphPtr after = simplify(before);
  expect_same_meaning(before, after, caller);
  return after;
}

const Graph& body_of(const GraphPtr& graph) { return *find(*graph, Op::While).regions[1]; }

constexpr std::string_view kEffect =
    R"( e = f32[] custom-call(a), custom_call_target="f", custom_call_has_side_effect=true )";

TEST(Calls, AreInlinedAndSimplifiedWithTheirArguments) {
  expect_simplified("f32[] x", "r = call(negate(x)), to_apply=" + region("f32[] a", "b = negate(a)"), "r = copy(x)");
}

TEST(Calls, ThatShareAFunctionAreEachSimplifiedWithTheirOwnArguments) {
  const GraphPtr function = program("f32[9] a, pred[9] p", "r = select(p, sine(a), negate(negate(a)))");
  Builder builder;
  Value x = builder.parameter({ElementType::F32, {9}});
  for (const double is_taken : {0, 1, 0, 0, 1, 0}) {
    const Value p = builder.splat(Type{ElementType::Pred, {9}}, is_taken);
    x = builder.add({.op = Op::Call, .operands = {x, p}, .regions = {function}}).result();
  }
  const GraphPtr after = simplify(builder.finish({x}));
  EXPECT_EQ(count(*after, Op::Sin), 2);
  EXPECT_EQ(std::ssize(after->nodes), 3);
}

TEST(Calls, ThatWouldFillMemoryAreRefused) {
  GraphPtr graph = program("f32[] x", "r = negate(x)");
  for (int level = 0; level < 40; ++level) {
    Builder builder;
    Values x{builder.parameter({ElementType::F32, {}})};
    for (int i = 0; i < 2; ++i) x = builder.add({.op = Op::Call, .operands = x, .regions = {graph}}).results();
    graph = builder.finish(x);
  }
  EXPECT_THROW(simplify(graph), Error);
}

TEST(Loops, OfFewLightTripsAreUnrolled) {
  const std::string_view body = "r = tuple(next, sine(a))";
  expect_simplified("f32[] x", counted(0, "f32[] a", "x", body), "r = copy(x)");
  expect_simplified("f32[] x", counted(3, "f32[] a", "x", body), "r = sine(sine(sine(x)))");
  expect_kept("f32[] x", counted(100, "f32[] a", "x", body));
  expect_kept("f32[99] x", counted(3, "f32[99] a", "x", "v = reverse(a), dimensions={0}  r = tuple(next, v)"));
}

TEST(Loops, SeeTheConstantsThatTheyCarry) {
  expect_simplified("f32[] x",
                    counted(20, "f32[] a, f32[] k", "x, f32[] constant(1)", "r = tuple(next, sine(multiply(a, k)), k)"),
                    counted(20, "f32[] a", "x", "r = tuple(next, sine(a))"));
}

TEST(Loops, CarryEqualValuesOnce) {
  expect_simplified("f32[] x",
                    counted(20, "f32[] a, s32[] j", "x, s32[] constant(0)",
                            "r = tuple(next, add(a, f32[] convert(j)), add(j, s32[] constant(1)))"),
                    counted(20, "f32[] a", "x", "r = tuple(next, add(a, f32[] convert(i)))"));
}

TEST(Loops, KnowTheRangeOfTheirCounter) {
  const auto clamped = [](int64_t trips) {
    return counted(trips, "s32[] a", "x", "r = tuple(next, xor(a, clamp(s32[] constant(0), i, s32[] constant(19))))");
  };
  expect_simplified("s32[] x", clamped(20), counted(20, "s32[] a", "x", "r = tuple(next, xor(a, i))"));
  expect_simplified("s32[] x", clamped(21),
                    counted(21, "s32[] a", "x", "r = tuple(next, xor(a, minimum(i, s32[] constant(19))))"));
}

TEST(Loops, KnowNothingOfACounterThatWraps) {
  const std::string body = kNext + "r = tuple(next, xor(a, maximum(j, s8[] constant(0))), add(j, s8[] constant(9)))";
  const std::string wrapping =
      loop("s32[] i, s8[] a, s8[] j", "s32[] constant(0), x, s8[] constant(0)", below(20), body);
  expect_kept("s8[] x", text("w = {} {}", wrapping, kSecond));
}

TEST(Loops, LeaveACounterAtAKnownValue) {
  expect_simplified("", counted(20, "s32[] j", "s32[] constant(5)", "r = tuple(next, add(j, s32[] constant(-3)))"),
                    "r = s32[] constant(-55)");
}

TEST(Loops, PassACounterOnFromAnyStart) {
  expect_simplified("s8[] x", counted(20, "s8[] j", "x", "r = tuple(next, add(j, s8[] constant(9)))"),
                    "r = add(x, s8[] constant(-76))");
}

TEST(Loops, CarryAnArrayFromBeforeItsTransposition) {
  const std::string_view body = R"(
      t = transpose(a), dimensions={2,0,1}
      back = transpose(sine(t)), dimensions={1,2,0}
      r = tuple(next, back))";
  expect_simplified("f32[3,4,5] x", counted(20, "f32[3,4,5] a", "x", body),
                    "t = transpose(x), dimensions={2,0,1} " +
                        counted(20, "f32[5,3,4] a", "t", "r = tuple(next, sine(a))") +
                        " out = transpose(r), dimensions={1,2,0}");
  expect_kept("f32[6,6] x",
              counted(20, "f32[6,6] a", "x", "t = transpose(sine(a)), dimensions={1,0}  r = tuple(next, t)"));
}

TEST(Loops, AddNoZerosToATotal) {
  const std::string state = "f32[] a, f32[] b";
  const std::string_view body = "r = tuple(next, add(add(a, f32[] constant(0)), b), sine(b))";
  expect_simplified("f32[] x", counted(20, state, "f32[] constant(0), x", body),
                    counted(20, state, "f32[] constant(0), x", "r = tuple(next, add(a, b), sine(b))"));
  expect_kept("f32[] x", counted(20, state, "x, x", body));
}

TEST(Hoisting, MovesInvariantsOut) {
  expect_simplified("f32[] x, f32[] y", counted(20, "f32[] a, f32[] k", "x, y", "r = tuple(next, add(a, sine(k)), k)"),
                    counted(20, "f32[] a, f32[] k", "x, sine(y)", "r = tuple(next, add(a, k), k)"));
}

TEST(Hoisting, LeavesNestedLoopsAltogether) {
  const std::string inner = loop("s32[] i, f32[] a, f32[] k", "s32[] constant(0), a, k", below(9),
                                 kNext + "r = tuple(next, add(a, sine(k)), k)");
  const GraphPtr graph = simplified("f32[] x, f32[] y", counted(9, "f32[] a, f32[] k", "x, y",
                                                                text(R"(
      w = {}  b = get-tuple-element(w), index=1  r = tuple(next, b, k))",
                                                                     inner)));
  EXPECT_EQ(count(*graph, Op::Sin), 1);
  EXPECT_EQ(count(body_of(graph), Op::Sin), 0);
}

TEST(Hoisting, StoresNoCheapArrayThatIsLargerThanItsSources) {
  expect_kept("f32[9,9] x, f32[9] y", counted(20, "f32[9,9] a, f32[9] k", "x, y", R"(
      rows = f32[9,9] broadcast(k), dimensions={0}
      columns = f32[9,9] broadcast(k), dimensions={1}
      r = tuple(next, multiply(a, add(rows, columns)), k))"));
}

TEST(Hoisting, RunsNoCallThatTheLoopMightNot) {
  const auto calls_in_body = [](std::string_view limit) {
    const std::string body =
        kNext + R"(c = f32[] custom-call(k), custom_call_target="f"  r = tuple(next, add(a, c), k, n))";
    const std::string instruction =
        loop("s32[] i, f32[] a, f32[] k, s32[] n", text("s32[] constant(0), x, x, {}", limit),
             "c = compare(i, n), direction=LT", body);
    return count(body_of(simplify(program("f32[] x, s32[] n", text("w = {} {}", instruction, kSecond)))),
                 Op::CustomCall);
  };
  EXPECT_EQ(calls_in_body("n"), 1);
  EXPECT_EQ(calls_in_body("s32[] constant(20)"), 0);
}

TEST(Pruning, DropsCarriesThatOnlyFeedEachOther) {
  expect_simplified("f32[] x, f32[] y",
                    counted(20, "f32[] a, f32[] b, f32[] c", "x, y, y", "r = tuple(next, sine(a), add(c, a), b)"),
                    counted(20, "f32[] a", "x", "r = tuple(next, sine(a))"));
}

TEST(Pruning, DropsStoresThatAreNeverRead) {
  expect_simplified("f32[] x, f32[40] y",
                    counted(20, "f32[] a, f32[40] log", "x, y",
                            "r = tuple(next, sine(a), dynamic-update-slice(log, f32[1] reshape(a), i))"),
                    counted(20, "f32[] a", "x", "r = tuple(next, sine(a))"));
}

TEST(Pruning, KeepsEffectsAndWhatTheyRead) {
  const std::string unused =
      counted(20, "f32[] a, f32[] b", "x, abs(x)", text("{} r = tuple(next, sine(a), cosine(b))", kEffect));
  const GraphPtr graph = simplify(program("f32[] x", unused + " out = copy(x)"));
  EXPECT_EQ(count(body_of(graph), Op::CustomCall), 1);
  EXPECT_EQ(count(*graph, Op::Sin), 1);
  EXPECT_EQ(count(*graph, Op::Cos), 0);
}

std::string branches(std::string_view index, std::string_view first, std::string_view second) {
  return text("t = tuple(x, y)  c = conditional({}, t, t), branch_computations={{{}, {}}} ", index,
              tuple_region("f32[] a, f32[] b", first), tuple_region("f32[] a, f32[] b", second));
}

constexpr std::string_view kChoice = "s32[] i, f32[] x, f32[] y";

TEST(Cases, WithAKnownIndexAreInlined) {
  expect_simplified(kChoice, branches("s32[] constant(0)", "r = sine(a)", "r = cosine(b)"), "r = sine(x)");
  expect_simplified(kChoice, branches("s32[] constant(-1)", "r = sine(a)", "r = cosine(b)"), "r = cosine(y)");
  expect_simplified(kChoice, branches("maximum(i, s32[] constant(1))", "r = sine(a)", "r = cosine(b)"),
                    "r = cosine(y)");
}

TEST(Cases, DoNotReturnWhatAllBranchesAgreeOn) {
  expect_simplified(
      kChoice, branches("i", "r = tuple(sine(a), b)", "r = tuple(cosine(a), b)") + "r = get-tuple-element(c), index=1",
      "r = copy(y)");
}

const std::string kHeavy = "sine(sine(sine(sine(sine(a)))))";

TEST(Cases, LoseUnusedArgumentsAndResults) {
  const GraphPtr graph =
      simplified(kChoice, branches("i", "r = tuple(" + kHeavy + ", tan(b))", "r = tuple(cosine(a), b)") +
                              "r = get-tuple-element(c), index=0");
  EXPECT_EQ(find(*graph, Op::Case).operands.size(), 2);
  EXPECT_EQ(find(*graph, Op::Case).types.size(), 1);
}

TEST(Cases, OfLittleWorkAreSelects) {
  expect_simplified(kChoice, branches("i", "r = abs(a)", "r = copy(b)"),
                    "p = compare(i, s32[] constant(0)), direction=NE  r = select(p, y, abs(x))");
  expect_simplified("pred[] p, f32[] x, f32[] y", branches("s32[] convert(p)", "r = abs(a)", "r = copy(b)"),
                    "r = select(p, y, abs(x))");
}

TEST(Cases, OfMuchWorkLargeArraysOrEffectsStay) {
  EXPECT_EQ(count(*simplified(kChoice, branches("i", "r = " + kHeavy, "r = copy(b)")), Op::Case), 1);
  EXPECT_EQ(
      count(*simplified(kChoice, branches("i", "r = f32[99] broadcast(a)", "r = f32[99] broadcast(b)")), Op::Case), 1);
  EXPECT_EQ(count(*simplify(program(kChoice, branches("i", kEffect, "r = copy(b)"))), Op::Case), 1);
}

// The costly part of each trip depends only on its input.
GraphPtr scan_of(int64_t trips, std::string_view term) {
  return program(text("f32[] x, f32[{}] xs", trips), counted(trips, text("f32[] a, f32[{}] inputs", trips), "x, xs",
                                                             text(R"(
      s = dynamic-slice(inputs, i), dynamic_slice_sizes={{1}}
      u = f32[] reshape(s)
      r = tuple(next, subtract({}, multiply(a, f32[] constant(0.5))), inputs))",
                                                                  term)));
}

TEST(Lookahead, DoesCostlyWorkForABlockOfTrips) {
  // One block, equal blocks, and a last block that ends early.
  for (const int64_t trips : {200, 3000, 1031}) {
    const GraphPtr before = scan_of(trips, "tanh(tanh(tanh(u)))");
    const GraphPtr after = optimize(before);
    EXPECT_GE(find(*after, Op::Tanh).type().size(), 64) << trips;
    EXPECT_EQ(count(*after, Op::Tanh), 3);
    expect_same_sums(before, after);
  }
}

TEST(Lookahead, ReadsEqualBlocksOfInputsAsSlices) {
  const GraphPtr graph = optimize(scan_of(3000, "tanh(tanh(tanh(u)))"));
  EXPECT_EQ(count(*graph, Op::While), 2);
  EXPECT_EQ(count(*graph, Op::Gather), 0);
}

TEST(Lookahead, ReachesIntoBranches) {
  const std::string choice =
      branches("s32[] convert(y)", "r = add(cosine(cosine(cosine(a))), b)", "r = subtract(tanh(tanh(tanh(a))), b)");
  const GraphPtr before = program(
      "f32[] start", counted(200, "f32[] y", "start", text("x = f32[] convert(i) {} r = tuple(next, c)", choice)));
  const GraphPtr after = optimize(before);
  EXPECT_EQ(find(*after, Op::Cos).type().size(), 200);
  EXPECT_EQ(find(*after, Op::Tanh).type().size(), 200);
  expect_same_meaning(before, after);
}

TEST(Lookahead, LeavesCheapWorkShortLoopsAndTheState) {
  EXPECT_EQ(find(*optimize(scan_of(3000, "abs(u)")), Op::Abs).type().size(), 1);
  EXPECT_EQ(find(*optimize(scan_of(20, "tanh(tanh(tanh(u)))")), Op::Tanh).type().size(), 1);
  EXPECT_EQ(find(*optimize(scan_of(3000, "tanh(tanh(tanh(add(u, a))))")), Op::Tanh).type().size(), 1);
}

TEST(Lookahead, TurnsProductsWithVectorsIntoOneWithAMatrix) {
  for (const char* product : {"dot(m, v), lhs_contracting_dims={1}, rhs_contracting_dims={0}",
                              "dot(v, m), lhs_contracting_dims={0}, rhs_contracting_dims={0}"}) {
    const GraphPtr before = program("s32[32] x, s32[32,32] y, s32[128,32] z",
                                    counted(128, "s32[32] a, s32[32,32] m, s32[128,32] rows", "x, y, z",
                                            text(R"(
      row = dynamic-slice(rows, i, s32[] constant(0)), dynamic_slice_sizes={{1,32}}
      v = s32[32] reshape(row)
      d = s32[32] {}
      r = tuple(next, subtract(d, a), m, rows))",
                                                 product)));
    const GraphPtr after = optimize(before);
    EXPECT_EQ(find(*after, Op::Dot).type().rank(), 2);
    expect_same_sums(before, after);
  }
}

}  // namespace
}  // namespace rabbet::passes
