#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "pjrt/buffer.h"
#include "pjrt/variants.h"

namespace rabbet::pjrt {

// Strings, as PJRT lends them out.
class StringList {
 public:
  // `string` must outlive the list.
  void add(std::string_view string) {
    items_.push_back(string.data());
    sizes_.push_back(string.size());
  }
  Strings lend() const { return {items_.size(), items_.data(), sizes_.data()}; }

 private:
  std::vector<const char*> items_;
  std::vector<size_t> sizes_;
};

// The metadata that PJRT reports for a program's parameters, or for its results.
struct Ports {
  Ports(const Values& values, const std::vector<Port>& ports, const Device& device, const Grid& grid);

  std::vector<int32_t> elements;
  Dims dims;  // All the arrays' dimensions, concatenated.
  std::vector<size_t> ranks;
  std::vector<int32_t> kind_ids;  // Each array's memory kind.
  StringList memory_kinds;
  std::vector<const RowMajor*> layouts;
  std::deque<std::string> sharding_protos;  // None for a program of one partition.
  StringList shardings;
};

// PJRT's executable and its loaded executable are this one object, with a count of its handles.
struct Executable {
  Executable(std::shared_ptr<const client::Executable> compiled, const Client& client, const Settings& settings);

  const Client& client;
  const std::shared_ptr<const client::Executable> compiled;
  Variants variants;
  const Ports parameters, results;
  const std::string assignment;
  const bool is_synchronous;  // For this and `threads`, see client::RunOptions.
  const int threads;
  std::vector<Device*> devices;  // Only this process's devices.
  std::vector<LogicalId> logical_ids;
  std::atomic<int> handles = 1;
  std::atomic<bool> is_deleted = false;  // A deleted executable refuses to run.

  // Worked out when first asked for.
  std::once_flag has_costs, has_proto;
  std::array<NamedValue, 3> costs;
  std::string proto;
};

// Runs the call's executable, or queues the run.
void execute(Execute& call);

}  // namespace rabbet::pjrt
