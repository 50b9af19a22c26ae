#pragma once

#include <cstdint>

// How code that is compiled for profiling says where it is, at the cost of one store. Before the ops of each source
// line in a loop, it writes a *site* to a word that the host provides, and another thread samples that word:
//
//   while:                       // Kernel 3.
//     word = site_of(3, 0)       // model.py:12
//     v = v + dt * force(x)
//     word = site_of(3, 1)       // model.py:13
//     x = x + dt * v
//
// LLVM and the processor may move an op past a store, so a line can be charged with some of its neighbours' time.

namespace rabbet::kernel {

inline constexpr int64_t kNoSite = -1;
// Whatever a kernel does apart from its lines, such as a loop's copies.
inline constexpr int64_t kRestOfKernel = INT32_MAX;

constexpr int64_t site_of(int64_t kernel, int64_t line = kRestOfKernel) { return kernel << 32 | line; }
constexpr int64_t kernel_at(int64_t site) { return site >> 32; }
constexpr int64_t line_at(int64_t site) { return site & kRestOfKernel; }

}  // namespace rabbet::kernel
