#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "client/executable.h"
#include "client/options.h"
#include "runtime/backend.h"
#include "runtime/device.h"

namespace rabbet::client {

// Such as "0.1.0".
std::string_view version();

// A back end and its devices. Any thread may use it. Destroying it cancels the work that is still queued.
class Client {
 public:
  explicit Client(const Options& options);
  Client(Options options, std::unique_ptr<runtime::Backend> backend);

  const std::vector<std::unique_ptr<runtime::Device>>& devices() const { return devices_; }
  // Such as "rabbet cpu".
  std::string device_kind() const;

  // `module` is valid, as readers and the builder make them. The result does not outlive this client.
  std::shared_ptr<const Executable> compile(const Module& module) const;

 private:
  Options options_;
  std::unique_ptr<runtime::Backend> backend_;
  std::vector<std::unique_ptr<runtime::Device>> devices_;
};

}  // namespace rabbet::client
