#include "cli/tables.h"

#include <algorithm>

#include "cli/console.h"
#include "replay/census.h"

namespace rabbet::cli {

std::string to_string(const Table& table) {
  std::vector<size_t> widths(table.rows.front().size());
  for (const auto& row : table.rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string lines;
  for (const auto& row : table.rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i)
      line += text(i < table.numeric_columns ? "  {:>{}}" : "  {:<{}}", printable(row[i]), widths[i]);
    lines += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
  }
  return lines;
}

Table table_of_ops(const Graph& graph) {
  Table table = {{{"count", "flops", "transcendentals", "bytes", "op", "largest results"}}, 4};
  const auto whole = [](double number) { return text("{:.0f}", number); };
  for (const auto& [op, count, cost, largest] : replay::count_ops(graph)) {
    table.rows.push_back({whole(count), whole(cost.flops), whole(cost.transcendentals), whole(cost.bytes_accessed),
                          to_string(op), join(largest, " ")});
  }
  return table;
}

Table table_of_times(std::span<const runtime::Kernel> kernels, std::span<const runtime::KernelTime> times, int runs) {
  double total = 0;
  for (const runtime::KernelTime& time : times) total += time.seconds;
  Dims order = all_axes(std::ssize(kernels));
  std::ranges::sort(order, std::greater(), [&](int64_t i) { return std::pair(times[i].seconds, -i); });
  Table table = {{{"time", "share", "calls", "number", "kernel", "result", "source"}}, 4};
  for (const int64_t i : order) {
    const std::vector<Type>& results = kernels[i].results;
    table.rows.push_back({describe_seconds(times[i].seconds / runs), text("{:.1f}%", 100 * times[i].seconds / total),
                          std::to_string(times[i].calls / runs), std::to_string(i), title_of(kernels[i]),
                          results.empty() ? "" : to_string(std::ranges::max(results, {}, &Type::bytes)),
                          source_of(kernels[i])});
  }
  return table;
}

std::string title_of(const runtime::Kernel& kernel) {
  return kernel.ops.size() > 1 ? text("{}, {} ops", kernel.name, kernel.ops.size()) : kernel.name;
}

std::string source_of(const runtime::Kernel& kernel) {
  const Location& where = kernel.location;
  return where && !where->file.empty() && !where->name.empty() ? text("{} {}", where, where->name) : to_string(where);
}

}  // namespace rabbet::cli
