#pragma once

#include <pthread.h>

#include <cstdint>
#include <functional>

#include "base/function_ref.h"

// Rabbet is called on other people's threads, whose stacks may be as small as 128 kB. Its own have a known size.

namespace rabbet {

// A thread whose stack does not depend on `ulimit -s` or on the C library. Destroying it waits for it to end.
class Thread {
 public:
  static constexpr int64_t kStackBytes = int64_t{8} << 20;

  // `work` must not throw. The constructor throws ResourceExhausted if the system has no thread to spare.
  explicit Thread(std::function<void()> work, int64_t stack_bytes = kStackBytes);
  ~Thread() { pthread_join(thread_, nullptr); }
  Thread(const Thread&) = delete;
  Thread& operator=(const Thread&) = delete;

 private:
  const std::function<void()> work_;
  pthread_t thread_{};
};

// Does `work` on this thread if `bytes` of its stack are free, which takes nanoseconds to find out. Otherwise it waits
// while a new thread does it, and throws what that threw.
void with_stack(int64_t bytes, FunctionRef<void()> work);

// For reading, compiling or printing a program: parsers, lowering and LLVM all recurse.
inline void with_compiler_stack(FunctionRef<void()> work) { with_stack(int64_t{4} << 20, work); }

}  // namespace rabbet
