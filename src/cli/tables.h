#pragma once

#include <span>
#include <string>
#include <vector>

#include "ir/graph.h"
#include "runtime/profile.h"

namespace rabbet::cli {

struct Table {
  std::vector<std::vector<std::string>> rows;  // The first has the headings.
  size_t numeric_columns = 0;  // The number of leading columns that are numbers, and so are right-aligned.
};

// In aligned columns.
std::string to_string(const Table& table);

Table table_of_ops(const Graph& graph);
// The slowest first. `times` are the sums over `runs` runs.
Table table_of_times(std::span<const runtime::Kernel> kernels, std::span<const runtime::KernelTime> times, int runs);

// Such as "reduce, 3 ops".
std::string title_of(const runtime::Kernel& kernel);
// The kernel's source location, and the front end's name for its op.
std::string source_of(const runtime::Kernel& kernel);

}  // namespace rabbet::cli
