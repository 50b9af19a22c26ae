#include <gtest/gtest.h>

#include "passes/harness.h"

namespace rabbet::passes {
namespace {

constexpr std::string_view kMatrix = "f32[4,6] x";
constexpr std::string_view kVectors = "f32[8] x, f32[8] y, f32[] z";
constexpr std::string_view kX = "r = copy(x)";

TEST(Shapes, ChainsCollapse) {
  expect_simplified(kMatrix, "r = f32[4,6] reshape(f32[24] reshape(x))", kX);
  expect_simplified(kMatrix, "t = transpose(x), dimensions={1,0}  r = transpose(t), dimensions={1,0}", kX);
  expect_simplified(kMatrix, "t = reverse(x), dimensions={0,1}  r = reverse(t), dimensions={1}",
                    "r = reverse(x), dimensions={0}");
  expect_simplified("f32[3] x",
                    "b = f32[2,3] broadcast(x), dimensions={1}  r = f32[2,4,3] broadcast(b), dimensions={0,2}",
                    "r = f32[2,4,3] broadcast(x), dimensions={2}");
}

TEST(Shapes, MovingAxesOfSizeOneIsAReshape) {
  expect_simplified("f32[4,1,6] x", "r = transpose(x), dimensions={1,0,2}", "r = f32[1,4,6] reshape(x)");
  expect_simplified(kMatrix, "r = f32[4,1,6] broadcast(x), dimensions={0,2}", "r = f32[4,1,6] reshape(x)");
}

TEST(Shapes, BroadcastsComeLast) {
  const std::string wide = "b = f32[4,3] broadcast(x), dimensions={1} ";
  expect_simplified("f32[3] x", wide + "r = transpose(b), dimensions={1,0}",
                    "r = f32[3,4] broadcast(x), dimensions={0}");
  expect_simplified("f32[3] x", wide + "r = f32[2,2,3] reshape(b)", "r = f32[2,2,3] broadcast(x), dimensions={2}");
  expect_simplified("f32[3] x", wide + "r = reverse(b), dimensions={0}", wide);
  expect_simplified("f32[3] x", wide + "r = slice(b), slice={[1:3], [0:2]}",
                    "s = slice(x), slice={[0:2]}  r = f32[2,2] broadcast(s), dimensions={1}");
  expect_kept("f32[3] x", wide + "r = f32[12] reshape(b)");
}

TEST(Shapes, IotasAbsorbMovement) {
  const std::string iota = "i = s32[300,2] iota(), iota_dimension=0 ";
  expect_simplified("", iota + "r = transpose(i), dimensions={1,0}", "r = s32[2,300] iota(), iota_dimension=1");
  expect_simplified("", iota + "r = s32[2,300,2] broadcast(i), dimensions={1,2}",
                    "r = s32[2,300,2] iota(), iota_dimension=1");
  expect_simplified("", iota + "r = slice(i), slice={[10:300], [0:2]}",
                    "i = s32[290,2] iota(), iota_dimension=0  r = add(i, s32[290,2] broadcast(s32[] constant(10)))");
}

TEST(Shapes, OuterProductsAreMadeTransposed) {
  expect_simplified("f32[3] x, f32[4] y", R"(
      a = f32[3,4] broadcast(x), dimensions={0}
      b = f32[3,4] broadcast(y), dimensions={1}
      r = transpose(abs(subtract(a, b))), dimensions={1,0})",
                    R"(
      a = f32[4,3] broadcast(x), dimensions={1}
      b = f32[4,3] broadcast(y), dimensions={0}
      r = abs(subtract(a, b)))");
  expect_kept(kMatrix, "r = transpose(abs(x)), dimensions={1,0}");
}

TEST(Slices, ReadFromTheSource) {
  expect_simplified(kVectors, "s = slice(x), slice={[1:8:2]}  r = slice(s), slice={[1:4:2]}",
                    "r = slice(x), slice={[3:8:4]}");
  expect_simplified(kVectors, "c = concatenate(x, y), dimensions={0}  r = slice(c), slice={[9:12]}",
                    "r = slice(y), slice={[1:4]}");
  expect_simplified(kVectors, "c = concatenate(x, y, x), dimensions={0}  r = slice(c), slice={[8:24]}",
                    "r = concatenate(y, x), dimensions={0}");
  expect_simplified(kVectors, "p = pad(x, z), padding=2_1_1  r = slice(p), slice={[2:17:2]}", kX);
  expect_simplified(kVectors, "p = pad(x, z), padding=2_1_1  r = slice(p), slice={[3:9:2]}", "r = f32[3] broadcast(z)");
  expect_simplified(kVectors, "v = reverse(x), dimensions={0}  r = slice(v), slice={[1:2]}",
                    "r = slice(x), slice={[6:7]}");
  expect_simplified(kMatrix, "r = slice(f32[24] reshape(x)), slice={[8:9]}",
                    "s = slice(x), slice={[1:2], [2:3]}  r = f32[1] reshape(s)");
  expect_simplified(kMatrix, "t = transpose(x), dimensions={1,0}  r = slice(t), slice={[2:3], [0:4]}",
                    "s = slice(x), slice={[0:4], [2:3]}  r = f32[1,4] reshape(s)");
}

TEST(Slices, StayAcrossASeam) {
  expect_kept(kVectors, "c = concatenate(x, y), dimensions={0}  r = slice(c), slice={[6:10]}");
  expect_kept(kVectors, "p = pad(x, z), padding=2_1  r = slice(p), slice={[1:5]}");
}

TEST(Pads, MergeOrBecomeSlices) {
  expect_simplified(kVectors, "r = pad(x, z), padding=-1_-2", "r = slice(x), slice={[1:6]}");
  expect_simplified(kVectors, "p = pad(x, z), padding=1_2  r = pad(p, z), padding=3_0", "r = pad(x, z), padding=4_2");
  expect_kept(kVectors, "p = pad(x, z), padding=-1_2  r = pad(p, z), padding=3_0");
  expect_kept(kVectors, "p = pad(x, z), padding=1_2  r = pad(p, abs(z)), padding=3_0");
}

TEST(Concatenations, JoinTheirParts) {
  expect_simplified(
      kVectors, "a = slice(x), slice={[0:3]}  b = slice(x), slice={[3:8]}  r = concatenate(a, b), dimensions={0}", kX);
  expect_simplified(kVectors, "c = concatenate(x, y), dimensions={0}  r = concatenate(c, x), dimensions={0}",
                    "r = concatenate(x, y, x), dimensions={0}");
  expect_simplified(kVectors, "a = f32[1] reshape(z)  r = concatenate(a, a, a), dimensions={0}",
                    "r = f32[3] broadcast(z)");
}

constexpr std::string_view kIndexed = "f32[40] x, f32[2] u, s32[] i";

TEST(DynamicSlices, KnownStartsAreClampedAndStatic) {
  expect_simplified(kIndexed, "r = dynamic-slice(x, s32[] constant(99)), dynamic_slice_sizes={2}",
                    "r = slice(x), slice={[38:40]}");
  expect_simplified(kIndexed, "r = dynamic-slice(x, minimum(i, s32[] constant(0))), dynamic_slice_sizes={2}",
                    "r = slice(x), slice={[0:2]}");
  expect_simplified(kIndexed, "r = dynamic-slice(x, i), dynamic_slice_sizes={40}", kX);
}

TEST(DynamicSlices, ReadWhatWasJustWritten) {
  expect_simplified(kIndexed, "r = dynamic-slice(dynamic-update-slice(x, u, i), i), dynamic_slice_sizes={2}",
                    "r = copy(u)");
  expect_kept(kIndexed, "r = dynamic-slice(dynamic-update-slice(x, u, i), i), dynamic_slice_sizes={1}");
}

TEST(DynamicSlices, OfAnIotaAreArithmetic) {
  expect_simplified(kIndexed, "n = s32[40] iota(), iota_dimension=0  r = dynamic-slice(n, i), dynamic_slice_sizes={1}",
                    "r = s32[1] reshape(minimum(maximum(i, s32[] constant(0)), s32[] constant(39)))");
}

TEST(DynamicSlices, NeedNoClampOfTheirStarts) {
  const auto sliced = [](std::string_view start) {
    return text("r = dynamic-slice(x, {}), dynamic_slice_sizes={{2}}", start);
  };
  expect_simplified(kIndexed, sliced("clamp(s32[] constant(0), i, s32[] constant(38))"), sliced("i"));
  expect_simplified(kIndexed, sliced("minimum(maximum(i, s32[] constant(0)), s32[] constant(39))"), sliced("i"));
  expect_kept(kIndexed, sliced("minimum(i, s32[] constant(37))"));
  expect_kept(kIndexed, sliced("maximum(i, s32[] constant(1))"));
}

TEST(Updates, ThatChangeNothingOrEverythingGo) {
  expect_simplified(kIndexed, "s = dynamic-slice(x, i), dynamic_slice_sizes={2}  r = dynamic-update-slice(x, s, i)",
                    kX);
  expect_simplified(kIndexed, "r = dynamic-update-slice(x, abs(x), i)", "r = abs(x)");
}

TEST(Updates, OfTinyArraysAtKnownPlacesAreConcatenations) {
  const std::string_view update = "r = dynamic-update-slice(x, u, s32[] constant(1))";
  expect_simplified(
      "f32[4] x, f32[2] u", update,
      "a = slice(x), slice={[0:1]}  b = slice(x), slice={[3:4]}  r = concatenate(a, u, b), dimensions={0}");
  expect_kept(kIndexed, update);
}

TEST(Updates, TakeInASelectOfTheWholeArray) {
  expect_simplified("f32[40] x, f32[2] u, s32[] i, pred[] p",
                    "r = select(pred[40] broadcast(p), dynamic-update-slice(x, u, i), x)", R"(
      old = dynamic-slice(x, i), dynamic_slice_sizes={2}
      r = dynamic-update-slice(x, select(pred[2] broadcast(p), u, old), i))");
}

TEST(Updates, ThatAreOverwrittenGo) {
  const std::string first = "first = dynamic-update-slice(x, abs(u), i) ";
  expect_simplified(kIndexed, first + "r = dynamic-update-slice(first, u, i)", "r = dynamic-update-slice(x, u, i)");
  expect_kept(kIndexed, first + "r = dynamic-update-slice(first, u, not(i))");
}

TEST(Updates, AtKnownPlacesAreReadDirectly) {
  const std::string updated = "w = dynamic-update-slice(x, u, s32[] constant(5)) ";
  expect_simplified(kIndexed, updated + "r = slice(w), slice={[6:7]}", "r = slice(u), slice={[1:2]}");
  expect_kept(kIndexed, updated + "r = slice(w), slice={[6:8]}");
}

}  // namespace
}  // namespace rabbet::passes
