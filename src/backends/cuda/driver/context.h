#pragma once

#include <mutex>
#include <shared_mutex>

#include "backends/cuda/driver/driver.h"

namespace rabbet::cuda {

// A card's primary context, which Rabbet shares with any other user of CUDA in the process. It is never given back.
class Context {
 public:
  explicit Context(int device);

  abi::Context* handle() const { return handle_; }
  // Work that outlasts the Access under which it was queued is on one of these two streams, or is waited for by one.
  abi::Stream* background() const { return background_.get(); }  // For transfers.
  abi::Stream* started_runs() const { return started_runs_.get(); }

 private:
  friend class Access;

  abi::Context* handle_ = nullptr;
  Stream background_, started_runs_;
  std::mutex turnstile_;  // Held while waiting for sole access, so that new shared users cannot starve the waiter.
  std::shared_mutex card_;
};

// Makes a context current on this thread, and holds a shared or exclusive lock on the card. Accesses must not nest.
class Access {
 public:
  enum class Kind : uint8_t {
    Shared,
    Sole,  // All work that Rabbet gave the card is done, and no other thread can give it more.
  };

  explicit Access(Context& context, Kind kind = Kind::Shared);
  ~Access();
  Access(const Access&) = delete;
  Access& operator=(const Access&) = delete;

 private:
  static void leave();

  std::shared_lock<std::shared_mutex> shared_;
  std::unique_lock<std::shared_mutex> sole_;
};

}  // namespace rabbet::cuda
