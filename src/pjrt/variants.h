#pragma once

#include <map>
#include <mutex>

#include "client/profile.h"

namespace rabbet::pjrt {

// The variants of one compiled program that calls may need: for all devices or one, and with or without profiling. Each
// is created on first use. While a profile is on, the profiled variants are returned.
class Variants {
 public:
  Variants(client::ExecutablePtr compiled, const client::Devices& devices)
      : compiled_(std::move(compiled)), devices_(devices) {}

  const client::Executable& on_all_devices() { return client::Profile::is_any_on() ? profiled() : *compiled_; }
  // A program for one device is portable, and runs on any. Of a program for several, this is that device's part.
  const client::Executable& on_one_device(int64_t id);

 private:
  const client::Executable& profiled();

  const client::ExecutablePtr compiled_;
  const client::Devices& devices_;
  std::once_flag has_profiled_;
  client::ExecutablePtr profiled_;
  std::mutex mutex_;
  std::map<std::pair<const client::Executable*, int64_t>, client::ExecutablePtr> by_device_;
};

}  // namespace rabbet::pjrt
