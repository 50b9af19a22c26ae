#pragma once

#include <sys/stat.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

// What POSIX has no call for. The folder `linux` implements this, pages.h and processor.h, so a port to another system
// starts with a folder beside that one.

namespace rabbet {

// The number by which the system's tools know this thread.
int64_t thread_id();

struct StackExtent {
  uintptr_t lowest = 0;
  size_t size = 0;  // 0 if it is not known.
};
StackExtent stack_of_this_thread();

// What the linker wrote to tell this build from others. Empty if it wrote nothing.
std::string_view build_id();

// Whether the links in `folder` stand for descriptors that some process has open, as /dev/stdout's target does.
bool holds_descriptors(const std::string& folder);

int64_t nanoseconds_of_last_change(const struct stat& file);

// The features of an Arm processor that the system lets a program use, as Linux's AT_HWCAP and AT_HWCAP2 number them.
struct HardwareCapabilities {
  uint64_t first = 0, second = 0;
};
HardwareCapabilities hardware_capabilities();

}  // namespace rabbet
