#pragma once

#include <optional>
#include <span>

#include "backends/cuda/program.h"

// Double buffering. A launch in a CUDA graph has the same addresses in every iteration. So where a loop's body reads
// one buffer and writes the next state to another, it is unrolled twice, with the two buffers exchanged in the second
// copy:
//
//   while goes_on: b = f(a); a = b         while goes_on:
//                                    ->      b = f(a)
//                                            if goes_on: a = f(b) else: a = b
//
// A loop whose trips are counted needs no branch, as it is known whether they are even.

namespace rabbet::cuda {

struct Swap {
  Span current, next;
};

// `loop` has its condition in its body, which leaves the state in the `next` of each swap.
Steps alternate(Loop loop, std::span<const Swap> swaps, std::optional<int64_t> trips);

// Wraps a loop or a branch as a step, with the spans that its regions read and write.
Step step_of(Loop loop);
Step step_of(Branch branch);

}  // namespace rabbet::cuda
