#include "base/processor.h"

#include <sched.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <fstream>
#include <string_view>
#include <thread>

#include "base/arithmetic.h"
#include "base/error.h"

namespace rabbet {
namespace {

// The limit of one cgroup. Version 2 keeps "quota period" in one file, and version 1 has a file for each. Without a
// limit, the quota is "max" or -1.
int own_core_limit(const std::string& folder) {
  int64_t quota = 0;
  int64_t period = 0;
  if (!(std::ifstream(folder + "/cpu.max") >> quota >> period)) {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? static_cast<int>(ceil_divide(quota, period)) : 0;
}

int tighter(int a, int b) { return a == 0 || b == 0 ? a + b : std::min(a, b); }

int process_core_limit() {
  int limit = 0;
  std::ifstream groups("/proc/self/cgroup");
  for (std::string id, controllers, group;
       std::getline(groups, id, ':') && std::getline(groups, controllers, ':') && std::getline(groups, group);) {
    if (controllers.empty() || ("," + controllers + ",").find(",cpu,") != std::string::npos) {
      limit = tighter(limit, cgroup_core_limit("/sys/fs/cgroup/" + controllers, group));
    }
  }
  return limit;
}

int allowed_cores() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
  return std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
}

}  // namespace

int cgroup_core_limit(const std::string& root, std::string group) {
  int limit = own_core_limit(root + group);
  while (group.find('/') != std::string::npos) {
    group.resize(group.rfind('/'));
    limit = tighter(limit, own_core_limit(root + group));
  }
  return limit;
}

int default_thread_count() {
  const char* variable = std::getenv("RABBET_THREADS");
  const std::string_view setting = variable ? variable : "";
  if (setting.empty()) return tighter(allowed_cores(), process_core_limit());
  int threads = 0;
  const char* end = setting.data() + setting.size();
  if (std::from_chars(setting.data(), end, threads).ptr != end || threads < 1) {
    throw invalid({}, "RABBET_THREADS must be a positive whole number, got '{}'", setting);
  }
  return threads;
}

}  // namespace rabbet
