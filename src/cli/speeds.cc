#include "cli/speeds.h"

#include <algorithm>
#include <map>

#include "cli/console.h"

namespace rabbet::cli {
namespace {

using Place = std::pair<std::string, int>;

std::map<Place, double> seconds_by_line(std::span<const runtime::Kernel> kernels,
                                        std::span<const runtime::KernelTime> times) {
  std::map<Place, double> seconds;
  const auto add = [&](const Location& where, double part) {
    if (where && !where->file.empty()) seconds[{where->file, where->line}] += part;
  };
  for (size_t i = 0; i < times.size(); ++i) {
    double rest = 1;
    for (size_t line = 0; line < kernels[i].lines.size(); ++line) {
      const double share = times[i].share_of_line(line);
      add(kernels[i].lines[line].location, share * times[i].seconds);
      rest -= share;
    }
    add(kernels[i].location, rest * times[i].seconds);
  }
  return seconds;
}

// Strips the path up to Python's site-packages, which is uninformative and would crowd out the rest of a row.
std::string_view within_packages(std::string_view path) {
  constexpr std::string_view kFolder = "/site-packages/";
  const size_t place = path.find(kFolder);
  return place == std::string_view::npos ? path : path.substr(place + kFolder.size());
}

}  // namespace

Table table_of_lines(std::span<const runtime::Kernel> kernels, std::span<const runtime::KernelTime> times, int runs,
                     const ReadLine& read_line) {
  double total = 0;
  for (const runtime::KernelTime& time : times) total += time.seconds;
  std::multimap<double, Place, std::greater<>> slowest_first;
  for (const auto& [place, seconds] : seconds_by_line(kernels, times)) {
    if (seconds > total / 1000) slowest_first.emplace(seconds, place);
  }
  Table table = {{{"time", "share", "line"}}, 2};
  if (read_line) table.rows.front().emplace_back("text");
  for (const auto& [seconds, place] : slowest_first) {
    const auto& [file, line] = place;
    table.rows.push_back({describe_seconds(seconds / runs), text("{:.1f}%", 100 * seconds / total),
                          text("{}:{}", within_packages(file), line)});
    if (read_line) table.rows.back().push_back(read_line(file, line));
  }
  return table;
}

Table table_of_speeds(std::span<const runtime::Kernel> kernels, std::span<const runtime::KernelTime> times, Peak peak) {
  Dims order = all_axes(std::ssize(times));
  std::erase_if(order, [&](int64_t i) { return kernels[i].bytes == 0 || times[i].seconds <= 0; });
  std::ranges::sort(order, std::greater(), [&](int64_t i) { return std::pair(times[i].seconds, -i); });
  Table table = {{{"GFLOP/s", "of peak", "GB/s", "of peak", "number", "kernel", "source"}}, 5};
  for (const int64_t i : order) {
    std::vector<std::string>& row = table.rows.emplace_back();
    const auto add_rate = [&](double per_call, double most) {
      const double rate = per_call * static_cast<double>(times[i].calls) / times[i].seconds;
      row.push_back(per_call > 0 ? text("{:.1f}", rate / 1e9) : "");
      row.push_back(per_call > 0 ? text("{:.0f}%", 100 * rate / most) : "");
    };
    add_rate(kernels[i].flops, peak.flops_per_second);
    add_rate(static_cast<double>(kernels[i].bytes), peak.bytes_per_second);
    row.insert(row.end(), {std::to_string(i), title_of(kernels[i]), source_of(kernels[i])});
  }
  return table;
}

}  // namespace rabbet::cli
