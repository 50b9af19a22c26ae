#include "passes/harness.h"

#include <gtest/gtest-spi.h>
#include <gtest/gtest.h>

namespace rabbet::passes {
namespace {

TEST(Harness, SeesAnotherGraphWithTheSameMeaning) {
  EXPECT_NONFATAL_FAILURE(expect_kept("f32[] x", "r = negate(negate(x))"), "is_same");
  EXPECT_NONFATAL_FAILURE(expect_simplified("f32[] x, f32[] y", "r = subtract(x, y)", "r = subtract(y, x)"), "is_same");
}

TEST(Harness, SeesADifferenceInTheSignOfZero) {
  EXPECT_FATAL_FAILURE(
      expect_same_meaning(program("f32[] x", "r = add(x, f32[] constant(0))"), program("f32[] x", "r = copy(x)")),
      "differ");
}

}  // namespace
}  // namespace rabbet::passes
