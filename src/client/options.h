#pragma once

#include <cstdint>
#include <string>

#include "runtime/backend.h"

namespace rabbet::client {

enum class BackendKind : uint8_t { Cpu, Interpreter };

struct Options {
  BackendKind backend = BackendKind::Cpu;  // RABBET_BACKEND
  runtime::CompileOptions compile;         // RABBET_FLOATS
  std::string dump_folder;                 // RABBET_DUMP: where each program is written as HLO text.
  bool dumps_snapshots = false;            // RABBET_SNAPSHOTS: whether each run is written there too.
};

// A variable that is unset or empty leaves the default. Throws InvalidArgument for a value that means nothing.
Options options_from_environment();

}  // namespace rabbet::client
