#pragma once

#include <functional>

#include "cli/tables.h"

// Profile tables: time by source line, and throughput against the machine's peak. `times` are sums over all runs.

namespace rabbet::cli {

// Gives the text of a line of source, or nothing. It may be null.
using ReadLine = std::function<std::string(const std::string& file, int line)>;

// The slowest first. Lines that took less than a thousandth of the time are left out.
Table table_of_lines(std::span<const runtime::Kernel> kernels, std::span<const runtime::KernelTime> times, int runs,
                     const ReadLine& read_line = nullptr);

struct Peak {
  double flops_per_second, bytes_per_second;
};

// The slowest first, without loops and branches.
Table table_of_speeds(std::span<const runtime::Kernel> kernels, std::span<const runtime::KernelTime> times, Peak peak);

}  // namespace rabbet::cli
