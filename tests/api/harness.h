#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <cstdlib>

#include "rabbet/rabbet.h"

namespace rabbet::testing {

using Floats32 = std::vector<float>;

inline Client client_without_cache() {
  setenv("RABBET_CACHE", "off", 1);
  unsetenv("RABBET_BACKEND");
  return {};
}

inline Module unary(const std::string& opcode, const std::string& name = "main") {
  Builder builder(name);
  return builder.finish({builder.op(opcode, {builder.parameter({"f32", {2}})})});
}

inline Floats32 floats_of(const Array& array) { return {array.values<float>().begin(), array.values<float>().end()}; }

inline Floats32 run_on(const Executable& executable, const Floats32& values) {
  return floats_of(executable.run({Array::of(executable.parameters()[0].dims, values)})[0]);
}

template <typename Work>
std::string error_of(const Work& work, ErrorCode code = ErrorCode::InvalidArgument) {
  try {
    work();
  } catch (const Error& error) {
    return error.code() == code ? error.what() : std::string("another code: ") + error.what();
  }
  return "no error";
}

// It refuses once it has been asked `room` times.
class CountingAllocator : public Allocator {
 public:
  explicit CountingAllocator(int room = INT32_MAX) : room_(room) {}

  void* allocate(size_t bytes) override {
    if (requests++ >= room_) return nullptr;
    held += bytes;
    return std::aligned_alloc(64, (bytes + 63) / 64 * 64);
  }
  void deallocate(void* memory, size_t bytes) noexcept override {
    held -= bytes;
    std::free(memory);
  }

  std::atomic<int> requests = 0;
  std::atomic<size_t> held = 0;

 private:
  int room_;
};

}  // namespace rabbet::testing
