#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "base/arithmetic.h"
#include "base/pages.h"
#include "base/processor.h"
#include "testing/errors.h"

namespace rabbet {
namespace {

TEST(Arithmetic, DivisionsRoundTheRightWayOnBothSidesOfZero) {
  for (int64_t a = -9; a <= 9; ++a) {
    for (int64_t b = 1; b <= 4; ++b) {
      EXPECT_TRUE(floor_divide(a, b) * b <= a && a < (floor_divide(a, b) + 1) * b) << a << " / " << b;
      EXPECT_TRUE(round_up(a, b) % b == 0 && round_up(a, b) - b < a && a <= round_up(a, b)) << a << " / " << b;
    }
  }
}

TEST(Arithmetic, LargestDivisorAgreesWithASearch) {
  for (int64_t n = 1; n <= 100; ++n) {
    for (int64_t limit = 1, best = 1; limit <= 110; ++limit) {
      if (n % limit == 0) best = limit;
      ASSERT_EQ(largest_divisor(n, limit), best) << n << " up to " << limit;
    }
  }
}

TEST(Error, SaysAsMuchOfItsLocationAsIsKnown) {
  const auto message = [](Location::Source source) -> std::string {
    return invalid(Location(std::move(source)), "got {}", 3).what();
  };
  EXPECT_EQ(message({"f.py", 4, 2, "sin"}), "f.py:4:2: got 3");
  EXPECT_EQ(message({"f.py", 4}), "f.py:4: got 3");
  EXPECT_EQ(message({.name = "sin"}), "sin: got 3");
  EXPECT_EQ(message({}), "got 3");
}

TEST(Error, AnyExceptionBecomesOne) {
  const auto code_of = [](const auto& exception) {
    try {
      throw exception;
    } catch (...) {
      return current_error().code();
    }
  };
  EXPECT_EQ(code_of(unimplemented({}, "no")), ErrorCode::Unimplemented);
  EXPECT_EQ(code_of(std::bad_alloc()), ErrorCode::ResourceExhausted);
  EXPECT_EQ(code_of(std::out_of_range("index")), ErrorCode::Internal);
  EXPECT_EQ(code_of(7), ErrorCode::Internal);
}

TEST(Pages, AreAlignedZeroedAndMayGoBackInParts) {
  std::byte* const first = map_pages(2 * kHugePageBytes, /*prefer_huge_pages=*/false);
  ASSERT_NE(first, nullptr);
  EXPECT_EQ(reinterpret_cast<uintptr_t>(first) % kHugePageBytes, 0);
  unmap_pages(first, page_bytes());
  EXPECT_EQ(first[2 * kHugePageBytes - 1], std::byte{0});
  unmap_pages(first + page_bytes(), 2 * kHugePageBytes - page_bytes());
  EXPECT_EQ(map_pages(int64_t{1} << 62, /*prefer_huge_pages=*/false), nullptr);
}

TEST(Processor, TheTightestQuotaOfAGroupAndItsAncestorsHolds) {
  std::string root = ::testing::TempDir() + "cgroup-XXXXXX";
  ASSERT_NE(mkdtemp(root.data()), nullptr);
  std::filesystem::create_directories(root + "/a/b/c");
  std::ofstream(root + "/cpu.max") << "max 100000\n";
  std::ofstream(root + "/a/cpu.max") << "250000 100000\n";
  std::ofstream(root + "/a/b/cpu.max") << "800000 100000\n";
  std::ofstream(root + "/a/b/c/cpu.cfs_quota_us") << "50000\n";
  std::ofstream(root + "/a/b/c/cpu.cfs_period_us") << "100000\n";
  EXPECT_EQ(cgroup_core_limit(root, "/"), 0);
  EXPECT_EQ(cgroup_core_limit(root, "/a/b"), 3);
  EXPECT_EQ(cgroup_core_limit(root, "/a/b/c"), 1);
  std::filesystem::remove_all(root);
}

TEST(Processor, TheEnvironmentSetsTheThreadCount) {
  setenv("RABBET_THREADS", "37", 1);
  EXPECT_EQ(default_thread_count(), 37);
  for (const char* setting : {"0", "-1", "two", "2x", "99999999999"}) {
    setenv("RABBET_THREADS", setting, 1);
    EXPECT_EQ(testing::error_of([] { default_thread_count(); }),
              text("RABBET_THREADS must be a positive whole number, got '{}'", setting));
  }
  unsetenv("RABBET_THREADS");
  EXPECT_GE(default_thread_count(), 1);
}

}  // namespace
}  // namespace rabbet
