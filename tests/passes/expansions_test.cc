#include <gtest/gtest.h>

#include <set>

#include "eval/evaluate.h"
#include "ir/module.h"
#include "passes/harness.h"
#include "passes/pipeline.h"
#include "testing/random.h"

namespace rabbet::passes {
namespace {

using testing::difference;

GraphPtr without(Op op, const GraphPtr& before, const MatrixPolicy& matrices = {}) {
  GraphPtr after = optimize(before, {.matrices = matrices});
  verify(*after);
  EXPECT_GT(count(*before, op), 0);
  EXPECT_EQ(count(*after, op), 0);
  return after;
}

void expect_close(const GraphPtr& reference, const GraphPtr& graph, const std::vector<Literal>& arguments) {
  EXPECT_EQ(difference(eval::evaluate(*reference, arguments), eval::evaluate(*graph, arguments), {.of_largest = 1e-13}),
            "");
}

Literal random_array(Dims dims) {
  testing::Random random(product(dims));
  return testing::random_literal(random, {ElementType::F64, std::move(dims)}, 0);
}

// Two matrices whose diagonals dominate, so that each triangle is well conditioned and stands for a definite matrix.
Literal dominant_matrices(int64_t n) {
  Literal a = random_array({2, n, n});
  for (int64_t row = 0; row < 2 * n; ++row) {
    a.set_bits(row * n + row % n, encode_float(ElementType::F64, static_cast<double>(5 * n + row)));
  }
  return a;
}

TEST(Map, IsElementwiseIfItsRegionIs) {
  expect_rewrite(optimize, "f32[2,3] x, f32[2,3] y", "r = map(x, y), dimensions={0,1}, to_apply=add_f32",
                 "r = add(x, y)");
}

TEST(Map, IsOtherwiseALoop) {
  const GraphPtr before = program("f32[3,5] x", "r = map(x), dimensions={0,1}, to_apply=" + region("f32[] a", R"(
      r = reduce(f32[3] broadcast(a), a), dimensions={0}, to_apply=add_f32)"));
  expect_same_meaning(before, without(Op::Map, before));
}

TEST(BitcastResize, BecomesShifts) {
  for (const auto& [from, to] : {std::pair{"f32[3]", "u8[3,4]"}, {"s16[3,4]", "s64[3]"}, {"u8[3]", "s4[3,2]"}}) {
    const GraphPtr before = program(text("{} x", from), text("r = {} bitcast-convert(x)", to));
    expect_same_meaning(before, without(Op::BitcastResize, before));
  }
}

GraphPtr pooling_gradient(std::string_view source, std::string_view window) {
  return program(text("f32[2,5,6] x, f32[{}] s, f32[] z", source),
                 text("r = select-and-scatter(x, s, z), window={{{}}}, scatter=add_f32, select={}", window,
                      region("f32[] a, f32[] b", "c = compare(a, b), direction=GE")));
}

TEST(SelectAndScatter, OverTilesIsElementwise) {
  const GraphPtr before = pooling_gradient("2,2,2", "size=1x2x3 stride=1x2x3");
  expect_same_meaning(before, without(Op::SelectAndScatter, before));
  EXPECT_EQ(count(*optimize(pooling_gradient("2,2,2", "size=1x3x3 stride=1x2x3")), Op::SelectAndScatter), 1);
}

TEST(BatchNorm, BecomesArithmetic) {
  const std::vector<Literal> arguments{random_array({5, 3, 2}), random_array({3})};
  for (const auto& [op, instruction] :
       {std::pair{Op::BatchNormTraining, "batch-norm-training(x, s, sine(s))"},
        {Op::BatchNormInference, "batch-norm-inference(x, s, sine(s), cosine(s), abs(s))"},
        {Op::BatchNormGrad, "batch-norm-grad(x, s, sine(s), abs(s), cosine(x))"}}) {
    const GraphPtr before =
        program("f64[5,3,2] x, f64[3] s", text("r = {}, epsilon=0.125, feature_index=1", instruction));
    expect_close(before, without(op, before), arguments);
  }
}

TEST(Cholesky, IsUnrolledOrBlocked) {
  for (const int64_t n : {1, 4, 21}) {
    for (const bool lower : {false, true}) {
      const GraphPtr before = program(text("f64[2,{0},{0}] a", n), text("r = cholesky(a), lower={}", lower));
      const GraphPtr after = without(Op::Cholesky, before, &expand_all);
      expect_close(before, after, {dominant_matrices(n)});
      expect_close(before, after, {Literal({ElementType::F64, {2, n, n}})});
    }
  }
}

TEST(TriangularSolve, IsUnrolledOrBlocked) {
  for (const int64_t n : {3, 19}) {
    for (int options = 0; options < 8; ++options) {
      const bool left = (options & 1) != 0;
      const Dims sides = left ? Dims{2, n, 2} : Dims{2, 2, n};
      const GraphPtr before = program(text("f64[2,{0},{0}] a, f64[{1}] b", n, join(sides, ",")),
                                      text("r = triangular-solve(a, b), left_side={}, lower={}, transpose_a={}", left,
                                           (options & 2) != 0, (options & 4) != 0 ? "TRANSPOSE" : "NO_TRANSPOSE"));
      expect_close(before, without(Op::TriangularSolve, before, &expand_all),
                   {dominant_matrices(n), random_array(sides)});
    }
  }
}

std::string lapack(std::string_view results, std::string_view call, std::string_view layouts,
                   std::string_view options) {
  return text(R"(c = {} custom-call{}, operand_layout_constraints={{{}}}, api_version=API_VERSION_TYPED_FFI,
                 backend_config={{{}}} )",
              results, call, layouts, options);
}

std::string potrf(int64_t n) {
  const std::string matrices = text("f64[2,{0},{0}]{{1,2,0}}", n);
  return lapack(text("({}, s32[2])", matrices), R"((a), custom_call_target="lapack_dpotrf_ffi")", matrices,
                "uplo = 76 : ui8");
}

TEST(Lapack, SmallCholeskyIsInlined) {
  const std::string lower = R"(
      factor = get-tuple-element(c), index=0
      rows = s32[2,3,3] iota(), iota_dimension=1
      columns = s32[2,3,3] iota(), iota_dimension=2
      is_lower = compare(rows, columns), direction=GE
      r = select(is_lower, factor, f64[2,3,3] broadcast(f64[] constant(0))))";
  expect_close(program("f64[2,3,3] a", "r = cholesky(a), lower=true"),
               without(Op::CustomCall, program("f64[2,3,3] a", potrf(3) + lower)), {dominant_matrices(3)});
}

TEST(Lapack, ACallStaysIfNoOpGivesWhatIsUsed) {
  const GraphPtr factor = program("f64[2,50,50] a", potrf(50) + "r = get-tuple-element(c), index=0");
  EXPECT_EQ(count(*without(Op::CustomCall, factor), Op::Cholesky), 1);
  EXPECT_EQ(count(*optimize(factor, {.matrices = &expand_all}), Op::CustomCall), 0);
  // Its `info` tells which pivot failed.
  EXPECT_EQ(count(*optimize(program("f64[2,50,50] a", potrf(50))), Op::CustomCall), 1);
}

TEST(TriangularSolve, DropsOnlyTheMaskOfItsOwnTriangle) {
  for (const std::string_view direction : {"GE", "LE", "GT"}) {
    const GraphPtr before = program("f64[2,9,9] a, f64[2,9,1] b", text(R"(
        rows = s32[2,9,9] iota(), iota_dimension=1
        columns = s32[2,9,9] iota(), iota_dimension=2
        mask = compare(rows, columns), direction={}
        masked = select(mask, a, f64[2,9,9] broadcast(f64[] constant(1)))
        r = triangular-solve(masked, b), left_side=true, lower=true)",
                                                                       direction));
    EXPECT_EQ(count(*optimize(before), Op::Select), direction == "GE" ? 0 : 1);
    expect_close(before, optimize(before), {dominant_matrices(9), random_array({2, 9, 1})});
  }
}

TEST(Lapack, SmallSolveIsInlined) {
  const std::string_view parameters = "f64[2,3,3] a, f64[2,3,2] b";
  const std::string trsm = lapack("f64[2,3,2]{1,2,0}", R"((a, b), custom_call_target="lapack_dtrsm_ffi")",
                                  "f64[2,3,3]{1,2,0}, f64[2,3,2]{1,2,0}",
                                  "diag = 85 : ui8, side = 76 : ui8, trans_x = 84 : ui8, uplo = 85 : ui8");
  expect_close(
      program(parameters, "r = triangular-solve(a, b), left_side=true, unit_diagonal=true, transpose_a=TRANSPOSE"),
      without(Op::CustomCall, program(parameters, trsm)), {dominant_matrices(3), random_array({2, 3, 2})});
}

TEST(Lapack, SmallLuPivotsAndReportsASingularMatrix) {
  const std::string getrf = lapack("(f64[2,2,2]{1,2,0}, s32[2,2], s32[2])",
                                   R"((a), custom_call_target="lapack_dgetrf_ffi")", "f64[2,2,2]{1,2,0}", "");
  const GraphPtr factored = program("", R"(r = tuple(f64[2,2,2] constant({ {{4, 2}, {0.25, 2.5}}, {{2, 4}, {0.5, 0}} }),
                                                     s32[2,2] constant({{2, 2}, {1, 2}}), s32[2] constant({0, 2})))");
  const std::string input = "a = f64[2,2,2] constant({ {{1, 3}, {4, 2}}, {{2, 4}, {1, 2}} }) ";
  expect_close(factored, without(Op::CustomCall, program("", input + getrf)), {});
}

// The vectors are those that Random123 publishes for a key and a counter of zeros.
TEST(RngBitGenerator, GivesTheKnownAnswers) {
  const auto expect_bits = [](std::string_view algorithm, int64_t size, std::string_view words) {
    const GraphPtr before = program(
        "", text("r = (u64[2], u32[{}]) rng-bit-generator(u64[2] constant({{0, 0}})), algorithm={}", size, algorithm));
    const GraphPtr expected =
        program("", text("r = tuple(u64[2] constant({{0, 1}}), u32[{}] constant({{{}}}))", size, words));
    expect_close(expected, without(Op::RngBitGenerator, before), {});
  };
  expect_bits("rng_three_fry", 2, text("{}, {}", 0x6b200159U, 0x99ba4efeU));
  expect_bits("rng_philox", 4, text("{}, {}, {}, {}", 0x6627e8d5U, 0xe169c58dU, 0xbc57ac4cU, 0x9b00dbd8U));
}

TEST(Rng, DrawsEachNodeApartAndWithinItsBounds) {
  const GraphPtr before = program("", R"(
      a = s32[200] rng(s32[] constant(3), s32[] constant(7)), distribution=rng_uniform
      b = s32[200] rng(s32[] constant(3), s32[] constant(7)), distribution=rng_uniform
      r = tuple(a, b))");
  const std::vector<Literal> draws = eval::evaluate(*without(Op::Rng, before), {});
  std::set<int64_t> seen;
  for (int64_t i = 0; i < 200; ++i) seen.insert(draws[0].integer(i));
  EXPECT_EQ(seen, (std::set<int64_t>{3, 4, 5, 6}));
  EXPECT_NE(difference(draws[0], draws[1]), "");
}

TEST(Intrinsics, AnnotationsGo) {
  const GraphPtr graph =
      expand_intrinsics(program("f32[4] x", R"(r = f32[4] custom-call(x), custom_call_target="Sharding")"));
  EXPECT_EQ(graph->results, graph->parameters);
  EXPECT_THROW(
      expand_intrinsics(program("f32[4] x", R"(r = f32[2] custom-call(x), custom_call_target="SPMDFullToShardShape")")),
      Error);
}

TEST(Intrinsics, TopKIsAnOp) {
  const GraphPtr graph =
      expand_intrinsics(program("f32[9] x", R"(r = (f32[2], s32[2]) custom-call(x), custom_call_target="TopK")"));
  EXPECT_EQ(count(*graph, Op::CustomCall), 0);
  expect_same_meaning(program("f32[9] x", "r = (f32[2], s32[2]) topk(x), k=2, largest=true"), graph);
}

}  // namespace
}  // namespace rabbet::passes
