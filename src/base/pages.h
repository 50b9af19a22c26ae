#pragma once

#include <cstddef>
#include <cstdint>

// Memory straight from the operating system.

namespace rabbet {

inline constexpr int64_t kHugePageBytes = int64_t{2} << 20;

int64_t page_bytes();

// `bytes` is a multiple of kHugePageBytes, and so is the address. Returns null if the system refuses.
std::byte* map_pages(int64_t bytes, bool prefer_huge_pages);
// Any run of whole pages may be unmapped, however they were mapped.
void unmap_pages(std::byte* first, int64_t bytes);

// Lets the system take these pages, contents and all, if it runs short. Until then they are written without a fault.
void offer_pages(std::byte* first, int64_t bytes);

// The most that this process may map, by RLIMIT_AS and RLIMIT_DATA. It may change at any time.
int64_t mapping_limit();

struct SystemMemory {
  int64_t total = 0;       // The machine's memory and swap, or the control group's limit if that is less.
  int64_t available = 0;   // How much more this process can touch without being killed.
  int64_t resident = 0;    // How much it has touched.
  bool is_capped = false;  // Whether `total` is a control group's limit.
};

// Reads several files, which takes tens of microseconds.
SystemMemory system_memory();

}  // namespace rabbet
