#pragma once

#include <optional>
#include <vector>

#include "ir/graph.h"

// The host's side of infeed and outfeed: it supplies the same fake data again and again, and discards what it is sent.

namespace rabbet::replay {

struct Feed {
  std::optional<std::vector<Type>> shape;  // If given, every op must transfer just these arrays.
  bool is_derived = true;                  // Whether, without a shape, ops get whatever they ask for.
};

// Gives each infeed of `graph` its data. Throws for an op that would wait for ever.
GraphPtr connect_feeds(const GraphPtr& graph, const Feed& infeed, const Feed& outfeed, uint64_t seed);

}  // namespace rabbet::replay
