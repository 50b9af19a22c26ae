#pragma once

#include <optional>
#include <string>
#include <vector>

#include "client/options.h"
#include "replay/replay.h"

// The `rabbet` command line: run, show, check and compile, each in the file of its name. main.cc parses the flags and
// calls these functions, which return whether the command succeeded.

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
  bool profile = false;
};

inline constexpr std::string_view kAllPasses = "all";

struct ShowFlags {
  std::string form = "hlo";
  std::string after;  // A pass, or kAllPasses.
};

bool run(const Request& request, const RunFlags& flags);
bool show(const Request& request, const ShowFlags& flags);
bool check(const Request& request, bool seeks_nan);
bool compile(const Request& request, runtime::Export library);

}  // namespace rabbet::cli
