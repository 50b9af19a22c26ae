// Copies and fills.

#include <cstring>

#include "support/context.h"

namespace {

using rabbet::support::Context;

constexpr int64_t kPartBytes = 128 << 10;

// Calls `work(begin, end)` on runs that cover `bytes`, and that start at multiples of any element's width.
template <typename Work>
void share_bytes(Context* context, int64_t bytes, const Work& work) {
  struct Job {
    const Work& work;
    int64_t bytes, parts;
  } job = {work, bytes, bytes < kPartBytes ? 1 : bytes / kPartBytes};
  const rabbet::support::Task task = [](void* closure, int64_t /*worker*/, int64_t begin, int64_t end) {
    const Job& shared = *static_cast<Job*>(closure);
    shared.work(begin * kPartBytes, end == shared.parts ? shared.bytes : end * kPartBytes);
  };
  rabbet_parallel_for(context, task, &job, job.parts);
}

}  // namespace

void rabbet_copy(Context* context, void* to, const void* from, int64_t bytes) {
  share_bytes(context, bytes, [&](int64_t begin, int64_t end) {
    std::memcpy(static_cast<char*>(to) + begin, static_cast<const char*>(from) + begin, end - begin);
  });
}

void rabbet_fill(Context* context, void* to, const void* element, int64_t width, int64_t bytes) {
  constexpr int64_t kLine = 64;
  char line[kLine];
  for (int64_t i = 0; i < kLine; ++i) line[i] = static_cast<const char*>(element)[i & (width - 1)];
  const bool is_one_byte = std::memcmp(line, line + 1, kLine - 1) == 0;
  share_bytes(context, bytes, [&](int64_t begin, int64_t end) {
    char* const memory = static_cast<char*>(to);
    if (is_one_byte) {
      std::memset(memory + begin, line[0], end - begin);
      return;
    }
    for (; begin + kLine <= end; begin += kLine) std::memcpy(memory + begin, line, kLine);
    std::memcpy(memory + begin, line, end - begin);
  });
}
