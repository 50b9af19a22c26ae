#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <mutex>

#include "base/digest.h"
#include "runtime/buffer.h"

// Keeps weights as GEMMs have packed them, so that later runs need not pack them again. For one array and layout:
//
//   run 1   packs a block at a time, as it would with no cache. The array is only noted.
//   run 2   finds it unchanged, so it is lent an empty copy, and packs into that.
//   run 3   is lent the filled copy, and packs nothing.
//
// So the weights of a training loop, which are new at each step, cost no memory. A copy goes when its source is freed,
// overwritten or exposed to outside code, or when memory is short.

namespace rabbet::runtime {

class PackCache {
 public:
  using Clock = std::chrono::steady_clock;

  struct Request {
    const Storage* source;
    Digest layout;
    int64_t bytes;
    bool is_constant;  // The source is a program's constant, so it is known to come back unchanged.
  };
  struct Loan {
    std::shared_ptr<const Storage> copy;  // Null if the run has to do without.
    bool is_filled = false;
  };

  // Copies take up to `limit` bytes. One that has gone unused for `patience` makes way for another.
  PackCache(int64_t limit, Clock::duration patience) : limit_(limit), patience_(patience) {}

  // The process's cache, which may take an eighth of its memory.
  static PackCache& shared();

  Loan borrow(const Request& request, CountingAllocator& account);
  // Ends the loan of a copy that was lent empty, and keeps it if it is now filled. No other run is lent it meanwhile.
  void give_back(const Request& request, const Loan& loan);

  void forget(const Storage* source);
  // Drops every copy, and says whether there was one.
  bool clear();
  int64_t bytes_in(const CountingAllocator& account) const;

 private:
  struct Entry {
    std::shared_ptr<const Storage> copy;
    const CountingAllocator* account = nullptr;
    int64_t bytes = 0;
    bool is_filled = false;
    Clock::time_point last_use;
  };
  using Key = std::pair<const Storage*, Digest>;

  bool make_room(int64_t bytes, Clock::time_point now);
  void yield_if_memory_is_short(Clock::time_point now);
  void drop_copy(Entry& entry);

  const int64_t limit_;
  const Clock::duration patience_;
  // Recursive, as allocating a copy may call clear() to make room.
  mutable std::recursive_mutex mutex_;
  std::map<Key, Entry> entries_;
  int64_t bytes_ = 0;
  int64_t room_ = 0;  // The limit, or less while memory is short.
  Clock::time_point last_check_;
};

}  // namespace rabbet::runtime
