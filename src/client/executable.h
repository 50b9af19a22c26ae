#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <span>
#include <vector>

#include "ir/module.h"
#include "runtime/backend.h"
#include "runtime/buffer.h"
#include "runtime/device.h"

namespace rabbet::client {

struct RunOptions {
  runtime::UserData user_data;
  // Runs on the caller's thread, however long that takes.
  bool synchronous = false;
  // Empty, or one for each kernel, to which the run adds.
  std::span<runtime::KernelTime> times;
  runtime::Allocator* allocator = nullptr;  // For the workspace; null for the device's own.
  int threads = 0;                          // As in Invocation.
};

struct Outcome {
  std::vector<runtime::BufferPtr> results;
  runtime::EventPtr done;
};

// In bytes.
struct MemoryUse {
  int64_t arguments = 0;
  int64_t results = 0;
  int64_t aliased = 0;  // Counted among both of the above.
  runtime::Footprint footprint;
};

// Is shown each run that succeeds.
using Recorder = std::function<void(std::span<const Literal> arguments, std::span<const Literal> results)>;

// A back end, and what it made of a module.
struct Compiled {
  std::shared_ptr<const runtime::Backend> backend;
  runtime::FloatMode floats;
  Module optimized;
  std::unique_ptr<runtime::Executable> code;
  bool was_loaded = false;  // Rather than compiled.
};

// A compiled program on its device. Several threads may execute it at once.
class Executable : public std::enable_shared_from_this<Executable> {
 public:
  Executable(Compiled compiled, runtime::Device& device, Recorder recorder = nullptr);

  const Compiled& compiled() const { return compiled_; }
  // As the back end optimised it.
  const Module& module() const { return compiled_.optimized; }
  const MemoryUse& memory_use() const { return memory_use_; }
  std::span<const runtime::Kernel> kernels() const { return compiled_.code->kernels(); }

  // To donate an argument, pass the only pointer to it: the result that is aliased to it then takes over its memory,
  // where otherwise it would start from a copy.
  // A run that is queued reports its failure through the outcome; any other failure is thrown.
  Outcome execute(std::vector<runtime::BufferPtr> arguments, RunOptions options = {}) const;
  // On this thread, and in the caller's memory: that of the parameters, then of the results. An aliased result may have
  // the address of its parameter, and no other arrays may overlap a result.
  void execute_on(std::span<void* const> addresses, RunOptions options) const;

 private:
  using Duration = std::chrono::nanoseconds;
  struct Run;

  void check(const std::vector<runtime::BufferPtr>& arguments) const;
  bool is_quick() const;
  Run new_run(RunOptions options) const;
  void join_aliases(Run& run) const;
  Run prepare(const std::vector<runtime::BufferPtr>& arguments, RunOptions options, bool queued) const;
  void perform(const Run& run) const;
  void enqueue(Run run, const std::vector<runtime::BufferPtr>& arguments, const runtime::EventPtr& done) const;

  const Compiled compiled_;
  runtime::Device& device_;
  const Recorder recorder_;
  const bool is_short_;
  const bool always_ends_;
  MemoryUse memory_use_;
  // Apart from the module, as buffers keep their types long after it is gone.
  std::shared_ptr<const std::vector<Type>> result_types_;
  mutable std::atomic<Duration> last_duration_ = Duration::max();
};

using ExecutablePtr = std::shared_ptr<const Executable>;

}  // namespace rabbet::client
