#include <gtest/gtest.h>

#include "passes/harness.h"

namespace rabbet::passes {
namespace {

TEST(Reductions, OfSingleElementsAreElementwise) {
  expect_simplified("f32[4,1] x, f32[] z", "r = reduce(x, z), dimensions={1}, to_apply=add_f32",
                    "r = add(f32[4] broadcast(z), f32[4] reshape(x))");
}

TEST(Reductions, IgnoreCopiesOnlyIfIdempotent) {
  const std::string wide = "b = f32[3,4] broadcast(x), dimensions={1}  r = reduce(b, z), dimensions={0,1}, to_apply=";
  expect_simplified("f32[4] x, f32[] z", wide + "max_f32", "r = reduce(x, z), dimensions={0}, to_apply=max_f32");
  expect_kept("f32[4] x, f32[] z", wide + "add_f32");
}

TEST(Reductions, SkipATransposeThatKeepsTheirOrder) {
  const std::string turned = "t = transpose(x), dimensions={1,0}  r = reduce(t, z), to_apply=add_f32, dimensions=";
  expect_simplified("f32[3,4] x, f32[] z", turned + "{0}", "r = reduce(x, z), dimensions={1}, to_apply=add_f32");
  expect_kept("f32[3,4] x, f32[] z", turned + "{0,1}");
}

TEST(Sorts, OfOneElementGo) {
  expect_simplified(
      "f32[4,1] x",
      "r = sort(x), dimensions={1}, to_apply=" + region("f32[] a, f32[] b", "c = compare(a, b), direction=LT"),
      "r = copy(x)");
}

TEST(Products, AbsorbTransposes) {
  expect_simplified("f32[3,4] x, f32[3,5] y", R"(
      t = transpose(x), dimensions={1,0}
      d = f32[4,5] dot(t, y), lhs_contracting_dims={1}, rhs_contracting_dims={0}
      r = transpose(d), dimensions={1,0})",
                    "r = f32[5,4] dot(y, x), lhs_contracting_dims={0}, rhs_contracting_dims={0}");
}

TEST(Products, WithNothingToSumAreElementwise) {
  expect_simplified("s32[3] x, s32[4] y", "r = s32[3,4] dot(x, y), lhs_contracting_dims={}, rhs_contracting_dims={}",
                    R"(
      a = s32[3,4] broadcast(x), dimensions={0}
      b = s32[3,4] broadcast(y), dimensions={1}
      r = multiply(a, b))");
}

TEST(Convolutions, AbsorbTransposesAndReversals) {
  expect_simplified("s32[1,2,6] x, s32[3,2,4] k", R"(
      t = transpose(x), dimensions={0,2,1}
      v = reverse(k), dimensions={0}
      r = s32[1,4,4] convolution(t, v), window={size=3}, dim_labels=b0f_0io->b0f)",
                    "r = s32[1,4,4] convolution(x, k), window={size=3 rhs_reversal=1}, dim_labels=bf0_0io->b0f");
}

constexpr std::string_view kParts = "f32[40] x, f32[2] u, f32[2] v, s32[] i";

TEST(SparseSums, EqualPadsAddOnce) {
  const std::string zero = "z = f32[] constant(0) ";
  expect_simplified(kParts, zero + "a = pad(u, z), padding=1_2  b = pad(v, z), padding=1_2  r = add(a, b)",
                    zero + "r = pad(add(u, v), z), padding=1_2");
}

TEST(SparseSums, DisjointPadsAreOverlaid) {
  const std::string first = "z = f32[] constant(0)  a = pad(u, z), padding=0_2 ";
  expect_simplified(kParts, first + "b = pad(v, z), padding=2_0  r = add(a, b)",
                    "c = concatenate(u, v), dimensions={0}  r = add(c, f32[4] broadcast(f32[] constant(0)))");
  expect_kept(kParts, first + "b = pad(v, z), padding=1_1  r = add(a, b)");
}

TEST(SparseSums, TouchOnlyTheBlockUnlessAMinusZeroCouldChange) {
  const std::string sparse = "s = dynamic-update-slice(f32[40] broadcast(f32[] constant(0)), u, i) ";
  expect_simplified(kParts, sparse + "r = add(abs(x), s)", R"(
      total = abs(x)
      old = dynamic-slice(total, i), dynamic_slice_sizes={2}
      r = dynamic-update-slice(total, add(old, u), i))");
  expect_kept(kParts, sparse + "r = add(x, s)");
}

std::string scatter_add(std::string_view name, std::string_view into, std::string_view updates) {
  return text(R"({} = scatter({}, i, {}), update_window_dims={{}}, inserted_window_dims={{0}},
                 scatter_dims_to_operand_dims={{0}}, index_vector_dim=1, to_apply=add_f32 )",
              name, into, updates);
}

constexpr std::string_view kZeros = "f32[40] broadcast(f32[] constant(0))";

// The total itself is updated, and nothing else that the program makes is as large.
void expect_updated_in_place(std::string_view parameters, const std::string& instructions) {
  const GraphPtr before = program(parameters, instructions), after = simplify(before);
  expect_same_sums(before, after);
  Value x = after->results[0];
  while (x.op() == Op::Reshape || x.op() == Op::Scatter || x.op() == Op::DynamicUpdateSlice) x = x->operand(0);
  EXPECT_EQ(x, after->parameters[0]);
}

TEST(SparseSums, ScatterIntoTheTotal) {
  expect_updated_in_place("f32[40] x, s32[5,1] i, f32[5] u", scatter_add("s", kZeros, "u") + "r = add(x, s)");
}

TEST(SparseSums, SeveralScattersGoIntoTheTotal) {
  expect_updated_in_place("f32[40] x, s32[5,1] i, f32[5] u, f32[5] v",
                          scatter_add("s", kZeros, "u") + scatter_add("t", kZeros, "v") + "r = add(x, add(s, t))");
}

TEST(SparseSums, AReshapedScatterGoesIntoTheTotal) {
  expect_updated_in_place("f32[5,8] x, s32[5,1] i, f32[5] u",
                          scatter_add("s", kZeros, "u") + "r = add(x, f32[5,8] reshape(s))");
}

TEST(SparseSums, AScatterOfOneWindowGoesIntoTheTotal) {
  expect_updated_in_place("f32[40] x, s32[1,1] i, f32[1] u", scatter_add("s", kZeros, "u") + "r = add(x, s)");
}

}  // namespace
}  // namespace rabbet::passes
