#pragma once

#include <string>
#include <string_view>

#include "client/client.h"
#include "pjrt/flags.h"

// The protos in which PJRT passes options and device assignments.

namespace rabbet::pjrt {

// What matters of a CompileOptionsProto.
class CompileOptions {
 public:
  explicit CompileOptions(std::string_view bytes);

  Settings over(const Settings& defaults) const;
  // Closes the shardings of the parameters and results about which the caller leaves no choice.
  void pin_shardings(Module& module) const;

 private:
  Flags flags_;
  std::optional<int64_t> replicas_, partitions_;
  int ordinal_;  // Of the first device, if there is no assignment.
  client::Assignment assignment_;
  Dims free_parameters_, free_results_;  // A flag for each, or one for all.
};

// A DeviceAssignmentProto.
std::string encode_assignment(const client::Placement& placement);

}  // namespace rabbet::pjrt
