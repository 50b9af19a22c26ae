#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "client/devices.h"
#include "client/memory_cache.h"

namespace rabbet::client {

// Such as "0.1.0".
std::string_view version();

// What each device runs of `module`. Every other step does this first, unless it has been done.
Module localized(const Module& module, const Options& options, std::string* gatherings = nullptr);

// A module between the two steps of a back end.
struct Optimized {
  Module module;
  Backends backends;  // The one that optimised it, and those that have yet to be tried.
  Module original;    // For the latter.
};

// Devices, and the back ends that compile for them. Any thread may use it. Destroying it cancels the work that is still
// queued. Modules must be valid, as readers and the builder make them, and executables must not outlive the client.
class Client {
 public:
  explicit Client(Options options, const Job& job = {});
  ~Client() { stop(); }

  const Options& options() const { return options_; }
  const Devices& devices() const { return devices_; }
  // Cancels all work, for good, and waits until none runs.
  void stop() const;
  // Such as "rabbet cpu".
  std::string device_kind() const;

  // Both steps, unless a cache has the result.
  ExecutablePtr compile(const Module& module, const Options& options) const;
  ExecutablePtr compile(const Module& module) const { return compile(module, options_); }

  static Optimized optimize(const Module& module, const Options& options);
  ExecutablePtr generate(const Optimized& optimized, const Options& options) const;

  static void export_library(runtime::Export request, const Options& options);

  // Of what serialize() gave, in this release or an earlier one.
  ExecutablePtr deserialize(std::string_view bytes, Options options) const;

 private:
  ExecutablePtr compile_on(const BackendPtr& backend, const Module& module, const Placement& placement,
                           const Options& options) const;

  Options options_;
  Devices devices_;
  MemoryCache memory_cache_;
};

}  // namespace rabbet::client
