#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "pjrt/objects.h"

namespace rabbet::pjrt {

// What PJRT says of the parameters, or of the results, in the arrays that it lends out.
struct Ports {
  Ports(const Values& values, const std::vector<Port>& ports, const Device& device);

  Strings memory_kinds() const { return {kinds.size(), kinds.data(), kind_sizes.data()}; }

  std::vector<Memory*> memories;
  std::vector<const char*> kinds;
  std::vector<size_t> kind_sizes;
  std::vector<const std::string*> layouts;
};

// PJRT's executable and its loaded executable are this one object, with a count of its handles.
struct Executable {
  Executable(std::shared_ptr<const client::Executable> compiled, Device* device);

  const std::shared_ptr<const client::Executable> compiled;
  Device* const device;
  const Ports parameters, results;
  std::atomic<int> handles = 1;

  // Worked out when first asked for.
  std::once_flag has_costs, keeps_proto;
  std::array<NamedValue, 3> costs;
  std::string proto;
  std::atomic<bool> has_proto = false;
};

// "{2,1,0}". It lasts as long as the process, and is PJRT's handle for the layout too.
const std::string* row_major_layout(int64_t rank);

}  // namespace rabbet::pjrt
