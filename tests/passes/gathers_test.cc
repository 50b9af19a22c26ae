#include <gtest/gtest.h>

#include "passes/harness.h"

namespace rabbet::passes {
namespace {

TEST(Gathers, OfOneIndexAreDynamicSlices) {
  expect_simplified("f32[9,4] x, s32[] i", R"(
      r = gather(x, s32[1] reshape(i)), offset_dims={0}, collapsed_slice_dims={0}, start_index_map={0},
          index_vector_dim=0, slice_sizes={1,4})",
                    "s = dynamic-slice(x, i, s32[] constant(0)), dynamic_slice_sizes={1,4}  r = f32[4] reshape(s)");
}

TEST(Scatters, OfOneIndexAreUpdatesIfTheyFit) {
  expect_simplified("f32[40] x, f32[2] u, s32[] i", R"(
      r = scatter(x, s32[1] reshape(i), u), update_window_dims={0}, inserted_window_dims={},
          scatter_dims_to_operand_dims={0}, index_vector_dim=0, to_apply=add_f32)",
                    R"(
      above = compare(i, s32[] constant(0)), direction=GE
      under = compare(i, s32[] constant(38)), direction=LE
      old = dynamic-slice(x, i), dynamic_slice_sizes={2}
      r = dynamic-update-slice(x, select(pred[2] broadcast(and(above, under)), add(old, u), old), i))");
}

constexpr std::string_view kTable = "f32[9,4] x, s32[] i, f32[4,3] u";
const std::string kCount = "n = s32[3] iota(), iota_dimension=0  small = and(i, s32[] constant(3)) ";

// Three rows of x, which lie along the other axis than `window`.
std::string gather_rows(std::string_view indices, int window = 1) {
  return kCount + text(R"(r = gather(x, {}), offset_dims={{{}}}, collapsed_slice_dims={{0}}, start_index_map={{0}},
                              index_vector_dim=1, slice_sizes={{1,4}})",
                       indices, window);
}

std::string scatter_rows(std::string_view indices) {
  return kCount + text(R"(r = scatter(x, {}, u), update_window_dims={{0}}, inserted_window_dims={{0}},
                              scatter_dims_to_operand_dims={{0}}, index_vector_dim=1, to_apply=assign_f32)",
                       indices);
}

TEST(Gathers, OfEvenlySpacedIndicesAreSlices) {
  expect_simplified(kTable, gather_rows("s32[3] constant({2, 5, 8})"), "r = slice(x), slice={[2:9:3], [0:4]}");
  expect_simplified(kTable, gather_rows("s32[3] constant({4, 2, 0})", 0), R"(
      s = slice(x), slice={[0:5:2], [0:4]}
      v = reverse(s), dimensions={0}
      r = transpose(v), dimensions={1,0})");
  expect_simplified(kTable, gather_rows("s32[3,1] reshape(add(n, s32[3] broadcast(small)))"),
                    kCount + "r = dynamic-slice(x, small, s32[] constant(0)), dynamic_slice_sizes={3,4}");
  expect_simplified("f32[900] x", R"(
      n = s64[300] iota(), iota_dimension=0
      i = s32[300] convert(multiply(n, s64[300] broadcast(s64[] constant(3))))
      r = gather(x, i), offset_dims={}, collapsed_slice_dims={0}, start_index_map={0}, index_vector_dim=1,
          slice_sizes={1})",
                    "r = slice(x), slice={[0:898:3]}");
}

TEST(Gathers, StayIfUnevenOrPerhapsClamped) {
  expect_kept(kTable, gather_rows("s32[3] constant({2, 3, 5})"));
  expect_kept(kTable, gather_rows("s32[3] constant({7, 8, 9})"));
  expect_kept(kTable, gather_rows("s32[3] constant({1, 0, -1})"));
  expect_kept(kTable, gather_rows("add(n, s32[3] broadcast(i))"));
}

TEST(Scatters, OfConsecutiveIndicesAreUpdates) {
  const std::string turned = "t = transpose(u), dimensions={1,0} ";
  expect_simplified(kTable, scatter_rows("add(n, s32[3] broadcast(small))"),
                    kCount + turned + "r = dynamic-update-slice(x, t, small, s32[] constant(0))");
  expect_simplified(kTable, scatter_rows("s32[3] constant({8, 7, 6})"), turned + R"(
      v = reverse(t), dimensions={0}
      r = dynamic-update-slice(x, v, s32[] constant(6), s32[] constant(0)))");
}

TEST(Scatters, StayIfApartOrPerhapsDropped) {
  expect_kept(kTable, scatter_rows("s32[3] constant({0, 2, 4})"));
  expect_kept(kTable, scatter_rows("s32[3] constant({7, 8, 9})"));
}

}  // namespace
}  // namespace rabbet::passes
