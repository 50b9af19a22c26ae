#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <span>
#include <string>
#include <vector>

#include "base/error.h"
#include "ir/type.h"

namespace rabbet::runtime {

// The brief work that one line of source does in a loop. Reading a clock around it would slow the loop many times over,
// so it is sampled.
struct Line {
  std::string op;  // One of its ops, a costly one if it has any.
  Location location;
};

// A part of a compiled program that is timed as one: fused ops, a call of other code, a loop or a branch.
struct Kernel {
  std::string name;
  std::vector<std::string> ops;  // That were fused into it.
  std::vector<Type> results;
  Location location;
  int64_t parent = -1;     // The loop or branch that runs it. Kernels are numbered in the order of the program.
  Dims inputs;             // The kernels beside it whose results it reads.
  int64_t live_bytes = 0;  // How much of the workspace is in use while the kernel runs.
  int64_t bytes = 0;       // That one call reads and writes, without the kernels within it.
  double flops = 0;        // Likewise.
  std::vector<Line> lines;
};

// Without the kernels within it.
struct KernelTime {
  int64_t calls = 0;
  double seconds = 0;
  // How often a run was found at each of the kernel's lines, and lastly in the rest of it. Empty if it has no lines.
  Dims samples;

  void make_room_for(const Kernel& kernel) { samples.resize(kernel.lines.empty() ? 0 : kernel.lines.size() + 1); }
  KernelTime& operator+=(const KernelTime& other) {
    calls += other.calls;
    seconds += other.seconds;
    samples.resize(std::max(samples.size(), other.samples.size()));
    for (size_t i = 0; i < other.samples.size(); ++i) samples[i] += other.samples[i];
    return *this;
  }
  // The part of `seconds` that one of its lines took.
  double share_of_line(size_t line) const {
    const int64_t total = std::reduce(samples.begin(), samples.end());
    return total > 0 ? static_cast<double>(samples[line]) / static_cast<double>(total) : 0;
  }
};

// With room for samples, so that a run need not make that.
inline std::vector<KernelTime> empty_times(std::span<const Kernel> kernels) {
  std::vector<KernelTime> times(kernels.size());
  for (size_t i = 0; i < kernels.size(); ++i) times[i].make_room_for(kernels[i]);
  return times;
}

}  // namespace rabbet::runtime
