#pragma once

#include <optional>
#include <string>
#include <vector>

#include "client/options.h"
#include "replay/replay.h"

// The commands, as main.cc calls them once it has read the flags. Each says whether all went well.

namespace rabbet::cli {

// What every command that takes a program is given.
struct Request {
  std::vector<std::string> files;
  client::Options client;
  replay::Settings replay;
  std::string output;
};

struct RunFlags {
  bool compile_only = false;
  int num_runs = 1;
  bool print_result = true;
  bool full = false;
  bool json = false;
};

bool run(const Request& request, const RunFlags& flags);

}  // namespace rabbet::cli
