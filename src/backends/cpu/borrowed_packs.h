#pragma once

#include <deque>
#include <span>
#include <vector>

#include "plan/plan.h"
#include "runtime/backend.h"
#include "runtime/pack_cache.h"
#include "support/context.h"

namespace rabbet::cpu {

// The packed weights that one run has borrowed from the PackCache.
class BorrowedPacks {
 public:
  // `constants` are the entry point's buffers after those of the invocation.
  BorrowedPacks(std::span<const plan::KeptPack> packs, const runtime::Invocation& invocation,
                const std::deque<runtime::Storage>& constants);
  ~BorrowedPacks();
  BorrowedPacks(const BorrowedPacks&) = delete;
  BorrowedPacks& operator=(const BorrowedPacks&) = delete;

  support::KeptPack* slots() { return slots_.data(); }

 private:
  struct Borrowed {
    size_t slot;
    runtime::PackCache::Request request;
    runtime::PackCache::Loan loan;
  };

  std::vector<support::KeptPack> slots_;
  std::vector<Borrowed> borrowed_;
};

}  // namespace rabbet::cpu
