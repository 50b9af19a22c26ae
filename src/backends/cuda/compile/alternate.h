#pragma once

#include <optional>
#include <span>

#include "backends/cuda/program.h"

// A launch in a graph has the same addresses at every trip. So where a loop's body reads one buffer and writes the next
// state to another, its steps are spelt twice, and the second time the two have changed places:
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

// With the spans that its regions read and write.
Step step_of(Loop loop);
Step step_of(Branch branch);

}  // namespace rabbet::cuda
