#include "runtime/pack_cache.h"

#include <gtest/gtest.h>

namespace rabbet::runtime {
namespace {

using namespace std::chrono_literals;

constexpr int64_t kBytes = 1 << 20;

class PackCacheTest : public ::testing::Test {
 protected:
  // What a run that fills its copy is lent.
  PackCache::Loan run(PackCache& cache, const Storage& source, bool is_constant = false) {
    const PackCache::Request request = {&source, {}, kBytes, is_constant};
    PackCache::Loan loan = cache.borrow(request, account_);
    if (loan.copy && !loan.is_filled) cache.give_back(request, {loan.copy, true});
    return loan;
  }
  bool is_kept(PackCache& cache, const Storage& source) {
    for (int i = 0; i < 2; ++i) run(cache, source);
    return run(cache, source).is_filled;
  }

  CountingAllocator account_{PoolAllocator::shared()};
  PackCache& cache_ = PackCache::shared();
  const Storage first_{account_, 1}, second_{account_, 1};
};

TEST_F(PackCacheTest, AnArrayIsPackedWhenItComesBackAndAConstantAtOnce) {
  EXPECT_FALSE(run(cache_, first_).copy);
  EXPECT_EQ(cache_.bytes_in(account_), 0);
  EXPECT_TRUE(run(cache_, first_).copy);
  EXPECT_TRUE(run(cache_, first_).is_filled);
  EXPECT_EQ(cache_.bytes_in(account_), kBytes);
  EXPECT_TRUE(run(cache_, second_, /*is_constant=*/true).copy);
}

TEST_F(PackCacheTest, ACopyGoesWhenItsSourceDiesOrMayChange) {
  EXPECT_TRUE(is_kept(cache_, Storage(account_, 1)));
  EXPECT_EQ(cache_.bytes_in(account_), 0);
  EXPECT_TRUE(is_kept(cache_, first_));
  first_.forget_copies();
  EXPECT_FALSE(run(cache_, first_).copy);
  first_.expose();
  EXPECT_FALSE(is_kept(cache_, first_));
  first_.conceal();
  EXPECT_TRUE(is_kept(cache_, first_));
  EXPECT_FALSE(is_kept(cache_, Storage(first_.data(), nullptr)));
}

TEST_F(PackCacheTest, ACopyThatIsNotYetFilledIsLentToNoOtherRun) {
  const PackCache::Request request = {&first_, {}, kBytes, /*is_constant=*/true};
  const PackCache::Loan loan = cache_.borrow(request, account_);
  EXPECT_FALSE(cache_.borrow(request, account_).copy);
  cache_.give_back(request, loan);
  const PackCache::Loan next = cache_.borrow(request, account_);
  EXPECT_TRUE(next.copy && !next.is_filled);
}

TEST_F(PackCacheTest, AtItsLimitOnlyAStaleCopyMakesWay) {
  PackCache patient(kBytes, 1h), hasty(kBytes, -1s);
  for (PackCache* cache : {&patient, &hasty}) {
    EXPECT_TRUE(is_kept(*cache, first_));
    EXPECT_EQ(is_kept(*cache, second_), cache == &hasty);
    EXPECT_EQ(cache->bytes_in(account_), kBytes);
  }
}

TEST_F(PackCacheTest, CopiesGoBeforeAnAllocationIsRefused) {
  EXPECT_TRUE(is_kept(cache_, first_));
  EXPECT_THROW(account_.allocate(PoolAllocator::shared().statistics().limit), Error);
  EXPECT_EQ(cache_.bytes_in(account_), 0);
}

}  // namespace
}  // namespace rabbet::runtime
