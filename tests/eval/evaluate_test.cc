#include "eval/evaluate.h"

#include <gtest/gtest.h>

#include <complex>
#include <numbers>

#include "formats/hlo_text.h"
#include "ir/builder.h"
#include "testing/compare.h"
#include "testing/random.h"

namespace rabbet::eval {
namespace {

using testing::difference;

constexpr std::string_view kRegions = R"(
  add { a = s32[] parameter(0)  b = s32[] parameter(1)  ROOT c = s32[] add(a, b) }
  add_f32 { a = f32[] parameter(0)  b = f32[] parameter(1)  ROOT c = f32[] add(a, b) }
  add_bf16 { a = bf16[] parameter(0)  b = bf16[] parameter(1)  ROOT c = bf16[] add(a, b) }
  add_f64 { a = f64[] parameter(0)  b = f64[] parameter(1)  ROOT c = f64[] add(a, b) }
  second { a = s32[] parameter(0)  ROOT b = s32[] parameter(1) }
  at_least { a = s32[] parameter(0)  b = s32[] parameter(1)  ROOT c = pred[] compare(a, b), direction=GE }
  by_key {
    a = s32[] parameter(0)  b = s32[] parameter(1)  c = s32[] parameter(2)  d = s32[] parameter(3)
    ROOT e = pred[] compare(a, b), direction=LT
  }
  add_by_arrays {
    a = s32[] parameter(0)  b = s32[] parameter(1)  c = s32[2] broadcast(b), dimensions={}
    ROOT d = s32[] reduce(c, a), dimensions={0}, to_apply=add
  }
  below_100 { a = s32[] parameter(0)  b = s32[] constant(100)  ROOT c = pred[] compare(a, b), direction=LT }
  twice { a = s32[] parameter(0)  ROOT b = s32[] add(a, a) }
  negated { a = s32[] parameter(0)  ROOT b = s32[] negate(a) }
)";

// `op` applied to constants gives `result`. Each is a type, a space, and the elements.
struct Example {
  std::string op;
  std::vector<std::string> operands;
  std::string result;
  std::string attributes;
};

std::string type_in(const std::string& array) { return array.substr(0, array.find(' ')); }
std::string constant_of(const std::string& array) {
  return text("{} constant({})", type_in(array), array.substr(array.find(' ') + 1));
}

std::vector<Literal> run(const std::string& body) {
  return evaluate(*formats::read_hlo_text(text("{} ENTRY main {{ {} }}", kRegions, body)).entry, {});
}

void expect_examples(const std::vector<Example>& examples, const testing::Tolerance& tolerance = {}) {
  for (const auto& [op, operands, result, attributes] : examples) {
    std::string body;
    std::vector<std::string> names;
    for (const std::string& operand : operands) {
      names.push_back(text("x{}", names.size()));
      body += text("{} = {}\n", names.back(), constant_of(operand));
    }
    body +=
        text("ROOT y = {} {}({}){}{}", type_in(result), op, join(names), attributes.empty() ? "" : ", ", attributes);
    SCOPED_TRACE(body);
    EXPECT_EQ(difference(run("ROOT y = " + constant_of(result)), run(body), tolerance), "");
  }
}

TEST(Evaluate, IntegersFollowXlaWhereTheSpecificationIsOpen) {
  expect_examples({
      {"divide", {"s8[4] {7, -7, -128, 5}", "s8[4] {2, 2, -1, 0}"}, "s8[4] {3, -3, -128, -1}"},
      {"remainder", {"s8[4] {7, -7, -128, 5}", "s8[4] {2, 2, -1, 0}"}, "s8[4] {1, -1, 0, 5}"},
      {"divide", {"s64[] -9223372036854775808", "s64[] -1"}, "s64[] -9223372036854775808"},
      {"divide", {"u4[2] {15, 3}", "u4[2] {2, 0}"}, "u4[2] {7, 15}"},
      {"power", {"s32[6] {2, 2, 1, -1, -1, 0}", "s32[6] {10, -1, -5, -3, -2, 0}"}, "s32[6] {1024, 0, 1, -1, 1, 1}"},
      {"shift-left", {"s8[3] {1, 1, 1}", "s8[3] {7, 8, -1}"}, "s8[3] {-128, 0, 0}"},
      {"shift-right-logical", {"s4[2] {-8, -8}", "s4[2] {1, 4}"}, "s4[2] {4, 0}"},
      {"shift-right-arithmetic", {"s64[3] {-8, -8, 8}", "s64[3] {1, 64, -1}"}, "s64[3] {-4, -1, 0}"},
      {"count-leading-zeros", {"s4[3] {0, 1, -1}"}, "s4[3] {4, 3, 0}"},
      {"popcnt", {"s16[2] {-1, 6}"}, "s16[2] {16, 2}"},
      {"abs", {"s2[3] {-2, -1, 1}"}, "s2[3] {-2, 1, 1}"},
      {"add", {"pred[2] {true, false}", "pred[2] {true, false}"}, "pred[2] {true, false}"},
      {"not", {"pred[2] {true, false}"}, "pred[2] {false, true}"},
  });
}

TEST(Evaluate, FloatsRoundOnceAndKeepTheirSpecialValues) {
  expect_examples({
      {"maximum", {"f32[4] {nan, 1, -0, 0}", "f32[4] {1, nan, 0, -0}"}, "f32[4] {nan, nan, 0, 0}"},
      {"minimum", {"f32[4] {nan, 1, -0, 0}", "f32[4] {1, nan, 0, -0}"}, "f32[4] {nan, nan, -0, -0}"},
      {"add", {"bf16[2] {256, 256}", "bf16[2] {1, 3}"}, "bf16[2] {256, 260}"},
      {"multiply", {"f8e4m3fn[] 448", "f8e4m3fn[] 2"}, "f8e4m3fn[] nan"},
      {"negate", {"f8e5m2fnuz[2] {0, 1}"}, "f8e5m2fnuz[2] {0, -1}"},
      {"remainder", {"f64[3] {-7, 7, 1}", "f64[3] {2, inf, 0}"}, "f64[3] {-1, 7, nan}"},
      {"sign", {"f16[4] {-0, -3, nan, inf}"}, "f16[4] {-0, -1, nan, 1}"},
      {"round-nearest-even", {"f32[3] {-0.5, 1.5, 2.5}"}, "f32[3] {-0, 2, 2}"},
      {"round-nearest-afz", {"f32[3] {-0.5, 1.5, 2.5}"}, "f32[3] {-1, 2, 3}"},
      {"compare", {"f32[2] {nan, -0}", "f32[2] {nan, 0}"}, "pred[2] {true, false}", "direction=NE"},
      {"compare",
       {"f32[3] {-nan, -0, inf}", "f32[3] {-inf, 0, nan}"},
       "pred[3] {true, true, true}",
       "direction=LT, type=TOTALORDER"},
      {"clamp", {"f32[3] {0, 0, 2}", "f32[3] {-1, nan, 0}", "f32[3] {1, 1, 1}"}, "f32[3] {0, nan, 1}"},
      {"reduce-precision",
       {"f32[5] {65519, 65520, -1e-5, 2049, nan}"},
       "f32[5] {65504, inf, -0, 2048, nan}",
       "exponent_bits=5, mantissa_bits=10"},
      // Unrounded, the real part would be 2^-24.
      {"multiply", {"c64[] (1.000244140625, 1)", "c64[] (1.000244140625, 1.00048828125)"}, "c64[] (0, 2.000976563)"},
  });
}

TEST(Evaluate, Conversions) {
  expect_examples({
      {"convert", {"f32[5] {nan, -inf, 200, -1.9, 1.9}"}, "s8[5] {0, -128, 127, -1, 1}"},
      {"convert", {"f64[3] {-1, 1e30, 1e19}"}, "u64[3] {0, 18446744073709551615, 10000000000000000000}"},
      {"convert", {"s8[2] {-1, 9}"}, "u4[2] {15, 9}"},
      {"convert", {"f32[3] {-0, nan, 0.5}"}, "pred[3] {false, true, true}"},
      {"convert", {"c64[] (3, 4)"}, "c128[] (3, 4)"},
      // Just above ties, which rounding twice would take down.
      {"convert", {"f64[] 1.0039062500001"}, "bf16[] 1.0078125"},
      {"convert", {"s64[] 1152921573326323713"}, "f32[] 1152921642045800448"},
      {"bitcast-convert", {"f32[] 1"}, "u8[4] {0, 0, 128, 63}"},
      {"bitcast-convert", {"u4[4] {1, 2, 3, 4}"}, "u16[] 17185"},
      {"bitcast-convert", {"u8[] 228"}, "u2[4] {0, 1, 2, 3}"},
  });
}

TEST(Evaluate, MathFunctionsAreAccurateWhereTheirFormulasAreNot) {
  expect_examples(
      {
          {"logistic", {"f64[3] {-700, 0, 800}"}, "f64[3] {9.85967654375977e-305, 0.5, 1}"},
          {"rsqrt", {"f32[3] {4, -0, inf}"}, "f32[3] {0.5, -inf, 0}"},
          {"log-plus-one", {"c128[] (1e-30, 1e-20)"}, "c128[] (1.00000000005e-30, 1e-20)"},
          {"exponential-minus-one", {"c128[] (1e-30, 1e-20)"}, "c128[] (9.9999999995e-31, 1e-20)"},
          {"abs", {"c128[] (3e300, 4e300)"}, "f64[] 5e300"},
          {"divide", {"c128[] (2e300, 4e300)", "c128[] (1e300, 1e300)"}, "c128[] (3, 1)"},
          {"power", {"c64[2] {(0, 0), (0, 0)}", "c64[2] {(0, 0), (2, 0)}"}, "c64[2] {(1, 0), (0, 0)}"},
      },
      {.ulps = 1});
}

const std::string kMatrix = "s32[2,3] {{1, 2, 3}, {4, 5, 6}}";
const std::string kRow = "s32[5] {1, 2, 3, 4, 5}";

TEST(Evaluate, Movement) {
  expect_examples({
      {"iota", {}, "f32[2,2] {{0, 0}, {1, 1}}", "iota_dimension=0"},
      {"broadcast", {"s32[2] {1, 2}"}, "s32[2,2] {{1, 1}, {2, 2}}", "dimensions={0}"},
      {"transpose", {kMatrix}, "s32[3,2] {{1, 4}, {2, 5}, {3, 6}}", "dimensions={1,0}"},
      {"reverse", {kMatrix}, "s32[2,3] {{3, 2, 1}, {6, 5, 4}}", "dimensions={1}"},
      {"slice", {kMatrix}, "s32[1,2] {{4, 6}}", "slice={[1:2], [0:3:2]}"},
      {"pad", {kRow, "s32[] 0"}, "s32[6] {0, 2, 0, 3, 0, 4}", "padding=-1_-2_1"},
      {"pad", {kRow, "s32[] 9"}, "s32[2] {9, 9}", "padding=-6_3"},
      {"pad", {"s32[0] {}", "s32[] 9"}, "s32[2] {9, 9}", "padding=1_1_3"},
      {"concatenate", {kMatrix, "s32[2,1] {{7}, {8}}"}, "s32[2,4] {{1, 2, 3, 7}, {4, 5, 6, 8}}", "dimensions={1}"},
      {"dynamic-slice", {kRow, "u64[] 18446744073709551615"}, "s32[2] {4, 5}", "dynamic_slice_sizes={2}"},
      {"dynamic-update-slice", {kRow, "s32[2] {8, 9}", "s8[] -3"}, "s32[5] {8, 9, 3, 4, 5}"},
  });
}

TEST(Evaluate, GatherClampsAndScatterSkips) {
  const std::string windows =
      "update_window_dims={1}, inserted_window_dims={}, scatter_dims_to_operand_dims={0}, index_vector_dim=1, ";
  expect_examples({
      {"gather",
       {kMatrix, "s32[3] {-1, 1, 7}"},
       "s32[2,3] {{1, 2, 3}, {4, 5, 6}}",
       "offset_dims={0}, collapsed_slice_dims={1}, start_index_map={1}, index_vector_dim=1, slice_sizes={2,1}"},
      {"gather",
       {kMatrix, "s32[1,2] {{2, 0}}"},
       "s32[2] {3, 4}",
       "offset_dims={}, collapsed_slice_dims={1}, start_index_map={1}, operand_batching_dims={0}, "
       "start_indices_batching_dims={1}, index_vector_dim=0, slice_sizes={1,1}"},
      {"scatter",
       {kRow, "s32[4] {0, 1, 4, -1}", "s32[4,2] {{10, 20}, {30, 40}, {50, 60}, {70, 80}}"},
       "s32[5] {11, 52, 43, 4, 5}",
       windows + "to_apply=add"},
      {"scatter",
       {kRow, "s32[2] {0, 1}", "s32[2,2] {{10, 20}, {30, 40}}"},
       "s32[5] {10, 30, 40, 4, 5}",
       windows + "to_apply=second"},
  });
}

TEST(Evaluate, Reductions) {
  expect_examples({
      {"reduce", {kMatrix, "s32[] 100"}, "s32[3] {105, 107, 109}", "dimensions={0}, to_apply=add"},
      {"reduce", {kMatrix, "s32[] 0"}, "s32[2] {12, 30}", "dimensions={1}, to_apply=add_by_arrays"},
      {"reduce", {"s32[0] {}", "s32[] 7"}, "s32[] 7", "dimensions={0}, to_apply=add"},
      {"reduce", {"f32[3] {1e8, 1, -1e8}", "f32[] 0"}, "f32[] 0", "dimensions={0}, to_apply=add_f32"},
      {"reduce-window",
       {kRow, "s32[] 0"},
       "s32[3] {0, 5, 0}",
       "window={size=2 stride=3 pad=1_0 lhs_dilate=2 rhs_dilate=2}, to_apply=add"},
      {"select-and-scatter",
       {"s32[4] {-1, -3, -2, -2}", "s32[5] {1, 2, 4, 8, 16}", "s32[] 0"},
       "s32[4] {3, 0, 12, 16}",
       "window={size=2 pad=1_1}, select=at_least, scatter=add"},
      {"map", {kRow, kRow}, "s32[5] {2, 4, 6, 8, 10}", "dimensions={0}, to_apply=add"},
  });
}

TEST(Evaluate, LongSumsHaveMoreDigits) {
  const auto sum = run(R"(
    one = bf16[] constant(1)  zero = bf16[] constant(0)  ones = bf16[1024] broadcast(one), dimensions={}
    ROOT sum = bf16[] reduce(ones, zero), dimensions={0}, to_apply=add_bf16)");
  EXPECT_EQ(sum[0].real(0), 1024);
}

TEST(Evaluate, AScatterKeepsUpdatesThatEvenALongDoubleWouldLose) {
  // There are 2^16 updates of 2^-66.
  const auto sum = run(R"(
    ids = s32[65536] broadcast(s32[] constant(0)), dimensions={}
    updates = f64[65536] broadcast(f64[] constant(1.3552527156068805e-20)), dimensions={}
    ROOT sum = f64[1] scatter(f64[1] constant({1}), ids, updates), update_window_dims={}, inserted_window_dims={0},
        scatter_dims_to_operand_dims={0}, index_vector_dim=1, to_apply=add_f64)");
  EXPECT_EQ(sum[0].real(0), 1 + 0x1p-50);
}

TEST(Evaluate, SortsAreStable) {
  const auto sorted = run(R"(
    keys = s32[5] constant({2, 1, 2, 0, 1})  places = s32[5] iota(), iota_dimension=0
    ROOT sorted = (s32[5], s32[5]) sort(keys, places), dimensions={0}, to_apply=by_key)");
  EXPECT_EQ(to_string(sorted[1]), "{3, 1, 4, 0, 2}");
  const auto top =
      run("x = f32[5] constant({-0, 1, 0, nan, 1})  ROOT top = (f32[4], s32[4]) topk(x), k=4, largest=true");
  EXPECT_EQ(to_string(top[1]), "{3, 1, 4, 2}");
}

TEST(Evaluate, Products) {
  const std::string inner = "lhs_contracting_dims={0}, rhs_contracting_dims={0}";
  expect_examples({
      {"dot", {kMatrix, "s32[2,1] {{1}, {10}}"}, "s32[3,1] {{41}, {52}, {63}}", inner},
      {"dot", {kMatrix, kMatrix}, "s32[3] {17, 29, 45}", "lhs_batch_dims={1}, rhs_batch_dims={1}, " + inner},
      {"dot", {"s8[2] {-100, 100}", "s8[2] {100, 2}"}, "s32[] -9800", inner},
      {"dot", {"bf16[3] {256, 1, 1}", "bf16[3] {1, 1, 1}"}, "bf16[] 258", inner},
      {"dot", {"c64[1] {(1, 2)}", "c64[1] {(3, 4)}"}, "c64[] (-5, 10)", inner},
      {"convolution",
       {"s32[1,3,1] {{{1}, {2}, {3}}}", "s32[2,1,1] {{{1}}, {{10}}}"},
       "s32[1,3,1] {{{1}, {2}, {3}}}",
       "window={size=2 stride=2 pad=1_0 lhs_dilate=2 rhs_reversal=1}, dim_labels=b0f_0io->b0f"},
      {"convolution",
       {"s32[1,2] {{2, 3}}", "s32[1,4] {{1, 10, 100, 1000}}"},
       "s32[1,4] {{2, 20, 300, 3000}}",
       "dim_labels=bf_io->bf, feature_group_count=2"},
      {"convolution",
       {"s32[4,1] {{1}, {2}, {3}, {4}}", "s32[1,2] {{1, 10}}"},
       "s32[2,2] {{1, 30}, {2, 40}}",
       "dim_labels=bf_io->bf, batch_group_count=2"},
  });
}

TEST(Evaluate, LinearAlgebraAndBatchNorm) {
  const std::string lower = "f32[2,2] {{2, 99}, {1, 4}}";
  expect_examples({
      {"cholesky", {"f32[2,2] {{4, 99}, {2, 10}}"}, "f32[2,2] {{2, 0}, {1, 3}}", "lower=true"},
      {"cholesky",
       {"c64[2,2] {{(4, 0), (0, 2)}, {(9, 9), (10, 0)}}"},
       "c64[2,2] {{(2, 0), (0, 1)}, {(0, 0), (3, 0)}}",
       "lower=false"},
      {"cholesky", {"f32[1,1] {{-1}}"}, "f32[1,1] {{nan}}", "lower=true"},
      {"triangular-solve",
       {lower, "f32[2,1] {{2}, {9}}"},
       "f32[2,1] {{1}, {2}}",
       "left_side=true, lower=true, transpose_a=NO_TRANSPOSE"},
      {"triangular-solve", {lower, "f32[1,2] {{4, 8}}"}, "f32[1,2] {{1, 2}}", "lower=true, transpose_a=NO_TRANSPOSE"},
      {"triangular-solve",
       {lower, "f32[2,1] {{3}, {2}}"},
       "f32[2,1] {{1}, {2}}",
       "left_side=true, lower=true, unit_diagonal=true, transpose_a=TRANSPOSE"},
      {"batch-norm-inference",
       {"f32[2,1] {{1}, {5}}", "f32[1] {3}", "f32[1] {10}", "f32[1] {3}", "f32[1] {3}"},
       "f32[2,1] {{7}, {13}}",
       "epsilon=1, feature_index=1"},
  });
}

TEST(Evaluate, ControlFlow) {
  expect_examples({
      {"while", {"s32[] 3"}, "s32[] 192", "condition=below_100, body=twice"},
      {"conditional", {"s32[] 0", "s32[] 3", "s32[] 4"}, "s32[] 6", "branch_computations={twice, negated}"},
      {"conditional", {"s32[] -1", "s32[] 3", "s32[] 4"}, "s32[] -4", "branch_computations={twice, negated}"},
      {"call", {"s32[] 3"}, "s32[] 6", "to_apply=twice"},
  });
}

Literal transformed(const Literal& x, FftKind kind, const Dims& lengths) {
  Builder builder;
  const Node& node = builder.add({Op::Fft, {builder.parameter(x.type())}, {}, FftAttrs{kind, lengths}});
  return evaluate(node, std::span(&x, 1))[0];
}

TEST(Evaluate, FftMeetsItsDefinition) {
  testing::Random random(1);
  for (const int64_t n : {1, 2, 3, 8, 12, 37}) {
    const Literal x = testing::random_literal(random, {ElementType::C128, {n}}, 0);
    std::vector<std::complex<double>> sums(n);
    for (int64_t k = 0; k < n; ++k) {
      for (int64_t j = 0; j < n; ++j) {
        sums[k] += std::complex(x.real(j), x.real(j, 1)) * std::polar(1.0, -2 * std::numbers::pi * (j * k % n) / n);
      }
    }
    const Literal spectrum = transformed(x, FftKind::Forward, {n});
    EXPECT_EQ(difference(Literal::of<std::complex<double>>(x.type(), sums), spectrum, {.of_largest = 1e-14}), "");
    EXPECT_EQ(difference(x, transformed(spectrum, FftKind::Inverse, {n}), {.of_largest = 1e-15}), "");

    const Literal real = testing::random_literal(random, {ElementType::F64, {2, 3, n}}, 0);
    const Literal half = transformed(real, FftKind::RealForward, {3, n});
    EXPECT_EQ(difference(real, transformed(half, FftKind::RealInverse, {3, n}), {.of_largest = 1e-15}), "");
  }
}

TEST(Evaluate, AnAliasedResultStartsAsACopyOfItsOperand) {
  Builder builder;
  const Value x = builder.parameter({ElementType::S32, {}});
  const Value y =
      builder.add({Op::CustomCall, {x}, {x.type()}, CustomCallAttrs{.target = "f", .aliases = {{0, 0}}}}).result();
  const GraphPtr graph = builder.finish({x, y});
  const std::vector<Literal> arguments = {Literal::scalar(ElementType::S32, 41)};
  const auto increment = [](const Node&, std::span<void* const> buffers) {
    EXPECT_EQ(buffers[0], buffers[1]);
    ++*static_cast<int32_t*>(buffers[1]);
  };
  const auto results = evaluate(*graph, arguments, {increment});
  EXPECT_EQ(results[0].integer(0), 41);
  EXPECT_EQ(results[1].integer(0), 42);
  EXPECT_THROW(evaluate(*graph, arguments), Error);
  EXPECT_THROW(evaluate(*graph, {}, {increment}), Error);
}

TEST(Evaluate, AnEndlessLoopCanBeCancelled) {
  const Module module = formats::read_hlo_text(text(
      "{} ENTRY main {{ x = s32[] constant(0)  ROOT y = s32[] while(x), condition=below_100, body=twice }}", kRegions));
  const std::atomic<int32_t> cancelled = 1;
  try {
    evaluate(*module.entry, {}, {.cancelled = &cancelled});
    FAIL();
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), ErrorCode::Cancelled);
  }
}

}  // namespace
}  // namespace rabbet::eval
