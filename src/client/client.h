#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "client/devices.h"
#include "client/memory_cache.h"

// The client is the layer that the PJRT plugin, the C API and the command line share. It partitions a module, compiles
// it on the first back end that accepts it, caches the code in memory and on disk, and runs it on a set of devices.

namespace rabbet::client {

// Rabbet's version, such as "0.1.0".
std::string_view version();

// Partitions `module` into the SPMD program that each device runs. Client's methods call this themselves, so it accepts
// a module that is already partitioned. `gatherings` gets a line for each operand that had to be gathered.
Module partitioned(const Module& module, const Options& options, std::string* gatherings = nullptr);

// A module between a back end's two steps, optimize and generate.
struct Optimized {
  Module module;
  Backends backends;  // The back end that optimised it, then the fallbacks not yet tried.
  Module original;    // The module before optimisation, for those fallbacks.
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

  // Optimises and generates code, unless a cache has the result.
  ExecutablePtr compile(const Module& module, const Options& options) const;
  ExecutablePtr compile(const Module& module) const { return compile(module, options_); }

  static Optimized optimize(const Module& module, const Options& options);
  ExecutablePtr generate(const Optimized& optimized, const Options& options) const;

  static void export_library(runtime::Export request, const Options& options);

  // Loads the output of serialize(), from this release or an earlier one.
  ExecutablePtr deserialize(std::string_view bytes, Options options) const;

 private:
  ExecutablePtr compile_on(const BackendPtr& backend, const Module& module, const Placement& placement,
                           const Options& options) const;

  Options options_;
  Devices devices_;
  MemoryCache memory_cache_;
};

}  // namespace rabbet::client
