#pragma once

#include <string>
#include <vector>

#include "replay/spread.h"

// How a program would run on more cores, from the times of its tiles on one. backends/cpu/stopwatch.h has the method.

namespace rabbet::cli {

struct Prediction {
  struct Run {
    double seconds() const;

    int cores = 0;
    std::vector<runtime::KernelTime> times;
  };

  std::vector<Run> runs;  // The first is on one core, and was measured.
  int64_t bytes = 0;      // The bytes that the kernels read and write in one run.
};

// The prediction has no runs unless the program has kernels, runs on one device, and has no side effects.
Prediction predict(replay::Spread& spread, const client::Executable& executable, int trials);

std::string to_string(const Prediction& prediction, std::span<const runtime::Kernel> kernels);
std::string to_json(const Prediction& prediction);

}  // namespace rabbet::cli
