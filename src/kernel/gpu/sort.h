#pragma once

#include <vector>

#include "kernel/gpu/kernel.h"

// Sorts with a bitonic network. That is not stable, so the comparator must be a total order on the elements.
//
// With tiles of 2,048, a row of 8,192 takes six launches: Start; Stride 2,048 and Finish; Stride 4,096, Stride 2,048
// and Finish.

namespace rabbet::kernel::gpu {

// The most elements that a block sorts in its shared memory.
inline constexpr int64_t kLongestSortTile = 2048;

// One kernel launch. Each row is treated as padded to a power of two of places, of which those past its end are empty.
struct SortPass {
  enum class Kind : uint8_t {
    Start,   // Each block sorts a tile of places in shared memory, from the operands to the results.
    Stride,  // One step of a merge, between places that are at least a tile apart.
    Finish,  // The remaining steps of that merge, in shared memory.
  };

  Kind kind = Kind::Start;
  Grid grid;
  int64_t tile = 0;
  int64_t stride = 0;
  bool mirrors = false;  // The first step of a merge pairs each place with its mirror image.
};

std::vector<SortPass> passes_of_sort(const Node& sort);
void lower_sort_pass(Kernel& kernel, Frame& frame, const plan::Step& step, const SortPass& pass);

}  // namespace rabbet::kernel::gpu
