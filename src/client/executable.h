#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <span>
#include <vector>

#include "client/devices.h"
#include "runtime/active_run.h"
#include "runtime/transfer.h"

namespace rabbet::client {

struct RunOptions {
  runtime::UserData user_data;
  // Runs on the caller's thread, however long that takes.
  bool synchronous = false;
  // Empty, or one for each kernel, to which the run on the first device adds.
  std::span<runtime::KernelTime> times;
  // For the workspace, if it has the right kind of memory; null for the device's.
  runtime::Allocator* allocator = nullptr;
  int threads = 0;          // The most that may work at once, or 0 for all that there are.
  int predicted_cores = 0;  // As in Invocation.
  // If set, it alone cancels a run that has begun. Once it is not zero, it must stay so.
  const std::atomic<int32_t>* cancelled = nullptr;
  // For a run that is queued, these say what may become of it after Ctrl-C.
  runtime::Claims claims;
  bool calls_back = false;  // Whether its custom calls run the caller's own code, which may ask for other runs.
  // For a caller that starts a program's devices one at a time: what their runs share. Such a run is always queued.
  std::shared_ptr<runtime::Launch> launch;
};

struct Outcome {
  std::vector<runtime::BufferPtr> results;
  runtime::EventPtr done;
};

// Of each device, in bytes.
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
  std::shared_ptr<runtime::Executable> code;
  bool was_loaded = false;  // Rather than compiled.
};

using Arguments = std::vector<runtime::BufferPtr>;

// A compiled program on its devices. Several threads may execute it at once.
class Executable : public std::enable_shared_from_this<Executable> {
 public:
  Executable(Compiled compiled, Placement placement, Recorder recorder = nullptr);

  const Compiled& compiled() const { return compiled_; }
  // As the back end optimised it.
  const Module& module() const { return compiled_.optimized; }
  const Placement& placement() const { return placement_; }
  const MemoryUse& memory_use() const { return memory_use_; }
  std::span<const runtime::Kernel> kernels() const { return compiled_.code->kernels(); }

  // Whether a run is expected to end within a millisecond.
  bool is_brief() const { return always_ends_ && is_quick(); }
  bool exchanges() const { return exchanges_; }

  // To donate an argument, pass the only pointer to it: the result that is aliased to it then takes over its memory,
  // where otherwise it would start from a copy.
  // A run that is queued reports its failure through the outcome; any other failure is thrown.
  Outcome execute(Arguments arguments, RunOptions options = {}) const;
  // The same for each of this process's devices, in the order of the placement's local devices.
  std::vector<Outcome> execute_all(std::vector<Arguments> arguments, const RunOptions& options = {}) const;
  // In the caller's memory: for each of those devices, that of the parameters, then of the results. An aliased result
  // may have the address of its parameter, and no other arrays may overlap a result. It returns when all are written.
  void execute_on(std::span<void* const> addresses, const RunOptions& options) const;

 private:
  using Duration = std::chrono::nanoseconds;
  using LocalDevice = Placement::LocalDevice;

  // Of one device.
  struct Run {
    struct Copy {
      runtime::Address to, from;
      int64_t bytes;
    };

    const LocalDevice* local;
    RunOptions options;
    runtime::RemoteMemory* memory;
    std::vector<void*> addresses;                    // Of the parameters, then the results.
    std::vector<const runtime::Storage*> arguments;  // As in Invocation.
    std::vector<std::shared_ptr<const runtime::Storage>>
        held;                             // The results, or else whatever stands for the caller's memory.
    std::vector<runtime::Buffer> inputs;  // If it has to wait for them, or to move them.
    std::vector<Copy> copies_in, copies_out;
    std::shared_ptr<const runtime::Storage> workspace;  // If it is shared. Any other lasts only while it is performed.
    std::shared_ptr<runtime::Launch> launch;
    runtime::EventPtr done;                      // Null if its failure is thrown.
    std::shared_ptr<runtime::ActiveRun> active;  // If it is queued.
    // Whether it is given to a GPU before the last run there is over, and leaves the queue before it is over itself.
    bool overlaps = false;
  };

  void check(const Arguments& arguments) const;
  bool is_quick() const;
  Run new_run(const LocalDevice& local, RunOptions options) const;
  Run prepare(const LocalDevice& local, const Arguments& arguments, RunOptions options, bool queued) const;
  Run prepare(const LocalDevice& local, std::span<void* const> addresses, RunOptions options) const;
  Outcome outcome_of(const Run& run) const;
  runtime::ActiveRun::Description description_of(const Run& run, bool is_queued) const;
  support::ThreadRange thread_range_of(const Run& run) const;
  void allocate(Run& run) const;
  // Returns the event of the work that is still going on, if it overlaps.
  runtime::EventPtr perform(Run& run) const;
  static void conclude(Run& run, std::optional<Error> failure);
  void complete(Run& run) const;
  void enqueue(Run run) const;

  // In together.cc.
  enum class Dispatch : uint8_t { InTurn, FirstHere, Queued, OwnThreads };
  Dispatch dispatch_for(bool is_ready, bool is_synchronous) const;
  void start(std::vector<Run> runs, Dispatch dispatch) const;

  const Compiled compiled_;
  const Placement placement_;
  const Recorder recorder_;
  const bool is_short_;
  const bool always_ends_;
  const bool exchanges_;    // Whether its devices wait for each other.
  const bool has_effects_;  // Besides that.
  MemoryUse memory_use_;
  // Apart from the module, as buffers keep their types long after it is gone.
  std::shared_ptr<const std::vector<Type>> result_types_;
  mutable std::atomic<Duration> last_duration_ = Duration::max();
};

using ExecutablePtr = std::shared_ptr<const Executable>;

}  // namespace rabbet::client
