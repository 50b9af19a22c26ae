#pragma once

#include <string>

#include "client/backends.h"
#include "client/disk_cache.h"
#include "runtime/collectives/network.h"

namespace rabbet::client {

// For each replica, the id of each partition's device.
using Assignment = std::vector<Dims>;

struct Options {
  Backends backends = backends_named(kDefaultBackends);  // RABBET_BACKEND
  runtime::CompileOptions compile;                       // RABBET_FLOATS, RABBET_AUTOTUNE, RABBET_CACHE
  int device_ordinal = 0;                                // Where the default assignment starts.
  std::optional<int64_t> replicas, partitions;           // By default, the module's own.
  Assignment assignment;                                 // Empty for the default.
  runtime::Network::Settings network;                    // RABBET_TIMEOUT, RABBET_INTERFACE
  std::function<void(std::string_view config, const Sharding&)> on_inspection;  // As in passes::Observers.
  std::string dump_folder;       // RABBET_DUMP: where each program is written as HLO text.
  bool dumps_snapshots = false;  // RABBET_SNAPSHOTS: whether each run is written there too.
};

// Reads the RABBET_* variables. One that is unset or empty leaves the default. This and the functions below throw
// InvalidArgument for an invalid value.
Options options_from_environment();
// Reads RABBET_TIERS. JIT tiering is for frameworks, which compile many programs implicitly.
runtime::Tiering tiering_from_environment();
// Null if the cache is turned off, or if there is no home or cache folder.
std::shared_ptr<const DiskCache> cache_from_environment();

}  // namespace rabbet::client
