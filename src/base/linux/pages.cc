#include "base/pages.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstdio>
#include <limits>
#include <optional>
#include <string>
#include <string_view>

#include "base/arithmetic.h"

namespace rabbet {
namespace {

constexpr int64_t kUnlimited = std::numeric_limits<int64_t>::max() / 2;

// The start of a file of /proc or /sys, with a newline before every line. Empty if there is no such file.
std::string read_report(const std::string& path) {
  std::FILE* file = std::fopen(path.c_str(), "re");
  if (file == nullptr) return "";
  std::string report(8192, '\n');
  report.resize(1 + std::fread(report.data() + 1, 1, report.size() - 1, file));
  std::fclose(file);
  return report;
}

std::optional<std::string_view> rest_of_line(std::string_view report, std::string_view label) {
  const size_t found = report.find(label);
  if (found == std::string_view::npos) return std::nullopt;
  report.remove_prefix(found + label.size());
  return report.substr(0, report.find('\n'));
}

std::optional<int64_t> number_after(std::string_view report, std::string_view label) {
  std::string_view rest = rest_of_line(report, label).value_or("");
  rest.remove_prefix(std::min(rest.size(), rest.find_first_not_of(" \t")));
  int64_t number = 0;
  if (std::from_chars(rest.data(), rest.data() + rest.size(), number).ec != std::errc()) return std::nullopt;
  return number;
}

// The names that one version of control groups uses.
struct GroupFiles {
  const char *membership, *root, *limit, *usage, *active_cache, *inactive_cache;
};
constexpr GroupFiles kGroupVersions[] = {
    {"\n0::", "/sys/fs/cgroup", "/memory.max", "/memory.current", "\nactive_file ", "\ninactive_file "},
    {":memory:", "/sys/fs/cgroup/memory", "/memory.limit_in_bytes", "/memory.usage_in_bytes", "\ntotal_active_file ",
     "\ntotal_inactive_file "},
};

void apply_group_limit(const GroupFiles& files, const std::string& folder, SystemMemory& memory) {
  const int64_t limit = number_after(read_report(folder + files.limit), "\n").value_or(kUnlimited);
  if (limit >= kUnlimited) return;
  const int64_t usage = number_after(read_report(folder + files.usage), "\n").value_or(0);
  // Usage counts cached files, which the kernel drops before it kills anything.
  const std::string statistics = read_report(folder + "/memory.stat");
  const int64_t cached = number_after(statistics, files.active_cache).value_or(0) +
                         number_after(statistics, files.inactive_cache).value_or(0);
  memory.is_capped = memory.is_capped || limit < memory.total;
  memory.total = std::min(memory.total, limit);
  memory.available = std::min(memory.available, limit - usage + cached);
}

// The limits of the process's group and of all groups above it hold.
void apply_group_limits(SystemMemory& memory) {
  const std::string memberships = read_report("/proc/self/cgroup");
  for (const GroupFiles& files : kGroupVersions) {
    std::string_view group = rest_of_line(memberships, files.membership).value_or("");
    for (; group.size() > 1 && group.front() == '/'; group = group.substr(0, group.rfind('/'))) {
      apply_group_limit(files, files.root + std::string(group), memory);
    }
    apply_group_limit(files, files.root, memory);
  }
}

}  // namespace

int64_t page_bytes() {
  static const int64_t bytes = sysconf(_SC_PAGESIZE);
  return bytes;
}

std::byte* map_pages(int64_t bytes, bool prefer_huge_pages) {
  void* mapped = mmap(nullptr, bytes + kHugePageBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return nullptr;
  const auto address = reinterpret_cast<intptr_t>(mapped);
  const int64_t lead = round_up(address, kHugePageBytes) - address;
  std::byte* first = static_cast<std::byte*>(mapped) + lead;
  unmap_pages(first - lead, lead);
  unmap_pages(first + bytes, kHugePageBytes - lead);
  if (prefer_huge_pages) madvise(first, bytes, MADV_HUGEPAGE);
  return first;
}

void unmap_pages(std::byte* first, int64_t bytes) {
  // Unmapping fails if it would split the address space into too many parts; the memory can still go.
  if (bytes > 0 && munmap(first, bytes) != 0) madvise(first, bytes, MADV_DONTNEED);
}

void offer_pages(std::byte* first, int64_t bytes) {
  if (madvise(first, bytes, MADV_FREE) != 0) madvise(first, bytes, MADV_DONTNEED);
}

int64_t mapping_limit() {
  rlim_t least = kUnlimited;
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    if (rlimit limit; getrlimit(resource, &limit) == 0) least = std::min(least, limit.rlim_cur);
  }
  return static_cast<int64_t>(least);
}

SystemMemory system_memory() {
  const std::string report = read_report("/proc/meminfo");
  const auto with_swap = [&](std::string_view label, std::string_view swap_label) {
    const std::optional<int64_t> kilobytes = number_after(report, label);
    return kilobytes ? 1024 * (*kilobytes + number_after(report, swap_label).value_or(0)) : kUnlimited;
  };
  SystemMemory memory = {
      .total = with_swap("\nMemTotal:", "\nSwapTotal:"),
      .available = with_swap("\nMemAvailable:", "\nSwapFree:"),
      .resident = 1024 * number_after(read_report("/proc/self/status"), "\nRssAnon:").value_or(0),
  };
  apply_group_limits(memory);
  return memory;
}

}  // namespace rabbet
