#pragma once

#include <string>

// What the thread pool needs of the operating system.

namespace rabbet {

// RABBET_THREADS, or else what CPU affinity and the cgroup quota allow.
int default_thread_count();

// The cores' worth of time that the cgroup `group`, mounted at `root`, and its ancestors allow, rounded up. 0 is no
// limit.
int cgroup_core_limit(const std::string& root, std::string group);

}  // namespace rabbet
