#pragma once

#include <string>
#include <string_view>

#include "client/client.h"
#include "pjrt/flags.h"

// The protos in which PJRT passes options and device assignments.

namespace rabbet::pjrt {

// The fields of a CompileOptionsProto that Rabbet uses.
class CompileOptions {
 public:
  explicit CompileOptions(std::string_view bytes);

  Settings over(const Settings& defaults) const;
  // Fixes the shardings of the parameters and results that the caller does not let sharding propagation choose.
  void pin_shardings(Module& module) const;

 private:
  Flags flags_;
  std::optional<int64_t> replicas_, partitions_;
  int ordinal_;  // The first device's ordinal, if there is no assignment.
  client::Assignment assignment_;
  // Whether propagation may choose each sharding: a flag per array, or one for all.
  Dims free_parameters_, free_results_;
};

// A DeviceAssignmentProto.
std::string encode_assignment(const client::Placement& placement);

}  // namespace rabbet::pjrt
