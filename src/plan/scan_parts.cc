#include "plan/scan_parts.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "ir/associativity.h"

namespace rabbet::plan {
namespace {

constexpr int64_t kLeastTermsInPart = 64;
// A shorter scan ends before a second pass could pay.
constexpr int64_t kLeastThreads = 8;
// Each tile goes over the subtotals before it, so there are only as many tiles as it takes to balance the load.
constexpr int64_t kTilesPerThread = 8;

// The length of a part, in whole trips of the loop. Parts that divide the row need no code for the rest.
int64_t length_of_part(const Loop& terms, int64_t parts) {
  const int64_t trips = terms.extent / terms.block();
  const int64_t most = std::max(trips / parts, ceil_divide(kLeastTermsInPart, terms.block()));
  const int64_t even = largest_divisor(trips, most);
  return (2 * even > most ? even : most) * terms.block();
}

}  // namespace

bool may_cut_scan(const Nest& nest, const Target& target) {
  const Stage& stage = nest.stages.front();
  return nest.stages.size() == 1 && stage.scans() && !has_general_region(*stage.root) && !target.is_serial &&
         nest.useful_threads() >= kLeastThreads && stage.terms.front() >= kLeastThreads * kLeastTermsInPart &&
         (stage.reassociates || may_regroup(*stage.root->regions.front()));
}

void cut_scan(Nest& nest) {
  TiledStage& stage = nest.stages.front();
  // An unknown combiner has no lanes along the row, so its first pass saves nothing but the stores.
  const double work = stage.reassociates ? kTwoPasses : 2;
  const int64_t least_threads = static_cast<int64_t>(work * static_cast<double>(nest.tiles)) + 1;
  if (least_threads > std::min(kManyThreads, nest.useful_threads())) return;
  const int64_t wanted = ceil_divide(2 * std::min(kManyThreads, nest.useful_threads()), nest.tiles);
  const int64_t length = length_of_part(stage.full.schedule.terms.loops.front(), wanted);
  const int64_t parts = stage.terms.front() / length;

  for (TileSchedule* tile : {&stage.full, &stage.ragged}) {
    tile->schedule.part = length;
    for (Loop& loop : tile->schedule.terms.loops) loop.splits.clear();
  }
  // The grid's second axis counts the tiles of whole rows, and its third the parts.
  nest.grid = {{1, nest.tiles, parts}, false, {{1, {1, 1, parts}}}};
  for (int64_t threads = least_threads; nest.grid->sizes.back().cells[2] > 1; threads *= 4) {
    const int64_t cells = parts * nest.tiles / (kTilesPerThread * threads);
    nest.grid->sizes.push_back({threads, {1, 1, std::max<int64_t>(cells, 1)}});
  }
}

}  // namespace rabbet::plan
