#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string_view>

#include "base/function_ref.h"
#include "ir/module.h"
#include "runtime/custom_call.h"
#include "runtime/profile.h"

namespace rabbet::runtime {

enum class FloatMode : uint8_t {
  Strict,  // Each elementwise op rounds once, as IEEE 754 says.
  Fast,    // Multiplications and additions may fuse, and subnormals count as zero.
};

struct CompileOptions {
  FloatMode floats = FloatMode::Strict;
  // If set, it is given each form that the program takes on its way to machine code, for people to read.
  std::function<void(std::string_view extension, FunctionRef<std::string()> contents)> dump;
  std::vector<std::string> disabled_passes;
  std::function<void(std::string_view pass, const GraphPtr& graph)> after_pass;
  bool profiles = false;  // Whether the code can time its kernels.
};

// The memory and surroundings of one run.
struct Invocation {
  // Parameters, then results. Arrays are aligned to their element. A result that the module aliases to a parameter has
  // that parameter's address, and no other parameter is written.
  std::span<void* const> buffers;
  void* workspace = nullptr;  // Footprint::workspace_bytes, aligned to 64.
  const UserData* user_data = nullptr;
  const std::atomic<int32_t>* cancelled = nullptr;
  std::span<KernelTime> times;  // Empty, or one for each kernel, to which the run adds.
};

struct Footprint {
  int64_t workspace_bytes = 0;
  int64_t code_bytes = 0;
  int64_t constant_bytes = 0;
};

// A compiled module. Several threads may run it at once.
class Executable {
 public:
  virtual ~Executable() = default;
  virtual Footprint footprint() const = 0;
  // Whether a run is known to take less time than handing it to another thread is worth.
  virtual bool is_short() const = 0;
  // Empty unless it was compiled for profiling.
  virtual std::span<const Kernel> kernels() const { return {}; }
  // Returns when the results are written.
  virtual void run(const Invocation& invocation) const = 0;
};

// Either step throws Unimplemented if the module needs something that this back end lacks.
class Backend {
 public:
  virtual ~Backend() = default;
  virtual std::string_view name() const = 0;
  virtual Module optimize(const Module& module, const CompileOptions& options) const = 0;
  virtual std::unique_ptr<Executable> generate(const Module& optimized, const CompileOptions& options) const = 0;
};

}  // namespace rabbet::runtime
