#pragma once

#include <vector>

#include "ir/builder.h"

// Finds the ranks of a sorted array that a program reads. A median reads one or two, a quantile two for each
// probability, and `argsort(x)[:k]` the first k. The sort then skips each partition that has none of them, which makes
// it a quickselect.

namespace rabbet::cpu::routines {

// `width` ranks from each element of `starts`, clamped as a gather's are, or from `first` if that is null.
struct RankRun {
  Value starts;
  int64_t first = 0, width = 0;
};

class RankFinder {
 public:
  explicit RankFinder(const Graph& graph);

  // The ranks that are read of the results of `sort`, a Sort or a TopK. Empty if all of them may be. The `starts` are
  // values of the graph that do not depend on `sort`.
  std::vector<RankRun> ranks_read(const Node& sort) const;

 private:
  // By value id. A null reader means that the value is a result of the graph.
  std::vector<std::vector<const Node*>> readers_;
};

// The nodes after `sort` that `starts` needs, in order. Nothing if they cannot be moved before it.
std::optional<std::vector<const Node*>> needed_ahead(Value starts, const Node& sort);

// The first rank of each run in a row of `length`, and then the limit of each, as s32.
Value rank_bounds(Builder& builder, const std::vector<RankRun>& runs, int64_t length);

}  // namespace rabbet::cpu::routines
