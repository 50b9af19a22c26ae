#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "pjrt/objects.h"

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

// What PJRT says of the parameters, or of the results.
struct Ports {
  Ports(const Values& values, const std::vector<Port>& ports, const Device& device, const Grid& grid);

  std::vector<int32_t> kind_ids;  // Of their memories.
  StringList memory_kinds;
  std::vector<const std::string*> layouts;
  std::deque<std::string> sharding_protos;  // None for a program of one partition.
  StringList shardings;
};

// PJRT's executable and its loaded executable are this one object, with a count of its handles.
struct Executable {
  Executable(std::shared_ptr<const client::Executable> compiled, const Client& client, const Settings& settings);

  const std::shared_ptr<const client::Executable> compiled;
  const Ports parameters, results;
  const std::string assignment;
  const bool is_synchronous;  // These two are as in client::RunOptions.
  const int threads;
  std::vector<Device*> devices;  // Those of this process.
  std::vector<LogicalId> logical_ids;
  std::atomic<int> handles = 1;

  // Worked out when first asked for.
  std::once_flag has_costs, keeps_proto;
  std::array<NamedValue, 3> costs;
  std::string proto;
  std::atomic<bool> has_proto = false;
};

// Runs it, or queues it.
void execute(Execute& call);

// "{2,1,0}". It lasts as long as the process, and is PJRT's handle for the layout too.
const std::string* row_major_layout(int64_t rank);

}  // namespace rabbet::pjrt
