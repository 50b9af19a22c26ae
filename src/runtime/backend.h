#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string_view>

#include "ir/module.h"
#include "runtime/custom_call.h"

namespace rabbet::runtime {

enum class FloatMode : uint8_t {
  Strict,  // Each elementwise op rounds once, as IEEE 754 says.
  Fast,    // Multiplications and additions may fuse, and subnormals count as zero.
};

struct CompileOptions {
  FloatMode floats = FloatMode::Strict;
  // If set, it is given each form that the program takes on its way to machine code, for people to read.
  std::function<void(std::string_view extension, std::string_view contents)> dump;
};

// The memory and surroundings of one run.
struct Invocation {
  // Parameters, then results. Arrays are aligned to their element. A result that the module aliases to a parameter has
  // that parameter's address, and no other parameter is written.
  std::span<void* const> buffers;
  void* workspace = nullptr;  // Footprint::workspace_bytes, aligned to 64.
  const UserData* user_data = nullptr;
  const std::atomic<int32_t>* cancelled = nullptr;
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
