#include "base/stack.h"

#include <cstring>
#include <exception>
#include <utility>

#include "base/error.h"
#include "base/system.h"

namespace rabbet {
namespace {

// What is assumed of a stack that is not the thread's own, such as a coroutine's.
constexpr int64_t kForeignStackBytes = 64 << 10;

int64_t free_stack_bytes() {
  thread_local const StackExtent stack = stack_of_this_thread();
  const uintptr_t below = reinterpret_cast<uintptr_t>(__builtin_frame_address(0)) - stack.lowest;
  return below < stack.size ? static_cast<int64_t>(below) : kForeignStackBytes;
}

}  // namespace

Thread::Thread(std::function<void()> work, int64_t stack_bytes) : work_(std::move(work)) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, stack_bytes);
  const auto start = [](void* self) -> void* { return static_cast<Thread*>(self)->work_(), nullptr; };
  const int failure = pthread_create(&thread_, &attributes, start, this);
  pthread_attr_destroy(&attributes);
  if (failure != 0)
    throw Error(ErrorCode::ResourceExhausted, text("cannot start a thread: {}", std::strerror(failure)));
}

void with_stack(int64_t bytes, FunctionRef<void()> work) {
  if (bytes <= free_stack_bytes()) return work();
  std::exception_ptr failure;
  {
    const Thread thread(
        [&] {
          try {
            work();
          } catch (...) {
            failure = std::current_exception();
          }
        },
        bytes + Thread::kStackBytes);
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace rabbet
