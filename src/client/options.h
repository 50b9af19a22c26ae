#pragma once

#include <string>

#include "client/backends.h"
#include "client/disk_cache.h"

namespace rabbet::client {

struct Options {
  Backends backends = backends_named(kDefaultBackends);  // RABBET_BACKEND
  runtime::CompileOptions compile;                       // RABBET_FLOATS, RABBET_AUTOTUNE, RABBET_CACHE
  int device_ordinal = 0;
  std::string dump_folder;       // RABBET_DUMP: where each program is written as HLO text.
  bool dumps_snapshots = false;  // RABBET_SNAPSHOTS: whether each run is written there too.
};

// A variable that is unset or empty leaves the default. These throw InvalidArgument for a value that means nothing.
Options options_from_environment();
// Null if it is turned off, or the user has no folder for it.
std::shared_ptr<const DiskCache> cache_from_environment();

}  // namespace rabbet::client
