// The linker routes librabbet's allocations, including LLVM's and the C++ library's, through these wrappers, so that an
// out-of-memory error can report the size that failed. The rest of the process is unaffected.

#include <cstddef>

#include "base/error.h"

namespace {

void* noted(void* block, size_t bytes) {
  if (block == nullptr) rabbet::note_refusal(bytes);
  return block;
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the linker's --wrap chooses the names.
extern "C" {
void* __real_malloc(size_t bytes);
void* __real_calloc(size_t count, size_t width);
void* __real_realloc(void* block, size_t bytes);
void* __real_aligned_alloc(size_t alignment, size_t bytes);

void* __wrap_malloc(size_t bytes) { return noted(__real_malloc(bytes), bytes); }
void* __wrap_calloc(size_t count, size_t width) { return noted(__real_calloc(count, width), count * width); }
void* __wrap_realloc(void* block, size_t bytes) { return noted(__real_realloc(block, bytes), bytes); }
void* __wrap_aligned_alloc(size_t alignment, size_t bytes) {
  return noted(__real_aligned_alloc(alignment, bytes), bytes);
}
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
