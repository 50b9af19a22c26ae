#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/function_ref.h"
#include "cli/commands.h"

namespace rabbet::cli {

// One program from a file, with the first error that reading it or a later step gave.
struct Program {
  std::string file;
  std::shared_ptr<const std::string> source;
  std::string name;
  std::optional<replay::Replay> replay;
  std::optional<Error> error;

  // Does `step`, unless there is an error already, and keeps any that it throws.
  void attempt(FunctionRef<void()> step);
  // Prints the error, if there is one, and says whether there was none.
  bool report() const;
  // "FILE: MODULE".
  std::string title() const;
};

// A job with as many devices as `module` runs on.
client::Job job_for(const Module& module, const client::Options& options);

// Reads the files in parallel, and returns their programs in order.
std::vector<Program> read_programs(const Request& request);

// Calls `task` on each number below `count`, in parallel, and shows how far the `activity` has come.
void for_each_in_parallel(std::string_view activity, size_t count, FunctionRef<void(size_t)> task);

}  // namespace rabbet::cli
