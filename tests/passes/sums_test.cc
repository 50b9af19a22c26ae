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

TEST(SparseSums, ScatterIntoTheTotalUnlessThatRegroupsFloats) {
  const auto scatter = [](std::string_view element, std::string_view into) {
    return text(R"(s = scatter({1}, i, u), update_window_dims={{}}, inserted_window_dims={{0}},
                   scatter_dims_to_operand_dims={{0}}, index_vector_dim=1, to_apply=add_{0} )",
                element, into);
  };
  expect_simplified("s32[40] x, s32[5,1] i, s32[5] u",
                    scatter("s32", "s32[40] broadcast(s32[] constant(0))") + "r = add(x, s)", scatter("s32", "x"));
  expect_kept("f32[40] x, s32[5,1] i, f32[5] u",
              scatter("f32", "f32[40] broadcast(f32[] constant(0))") + "r = add(abs(x), s)");
}

}  // namespace
}  // namespace rabbet::passes
