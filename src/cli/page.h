#pragma once

#include <optional>
#include <span>
#include <string>

#include "cli/speeds.h"
#include "client/executable.h"

namespace rabbet::cli {

// What was found by running a program.
struct Findings {
  std::span<const runtime::KernelTime> times;  // The sums over all runs.
  int runs = 1;
  std::string excuse;  // Why the program could not be run, or empty if it was.
  std::optional<Peak> peak;
  ReadLine read_line;
};

// A page of HTML that needs no other file and runs no script. `executable` was compiled for profiling.
std::string write_page(const std::string& title, const client::Executable& executable, const Findings& findings);

}  // namespace rabbet::cli
