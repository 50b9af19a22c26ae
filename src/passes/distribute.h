#pragma once

#include <functional>
#include <string_view>

#include "ir/module.h"

// SPMD partitioning: turns a program for many devices into the one that each of them runs. The work is in partition/.

namespace rabbet::passes {

// Callbacks that report what the partitioner does. Either may be empty.
struct Observers {
  // An op could not use an operand as it was sharded, so the devices reshard it: each has `from`, and needs `to`.
  std::function<void(const Node& user, size_t operand, const Type& from, const Type& to)> on_gathering;
  // The answer to an InspectSharding call with that configuration.
  std::function<void(std::string_view config, const Sharding& sharding)> on_inspection;
};

// Returns the module that each device of `grid` runs. With one partition, shardings are dropped. A result still aliases
// a donated parameter only if their shards are the same size. The collectives that remain are plain: see collectives.h.
Module distribute(Module module, const Grid& grid, const Observers& observers = {});

}  // namespace rabbet::passes
