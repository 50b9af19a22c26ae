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
  // Empty, or one entry per kernel, to which the first device's run adds its times.
  std::span<runtime::KernelTime> times;
  // Allocates the workspace. The device's allocator is used if this is null or has the wrong kind of memory.
  runtime::Allocator* allocator = nullptr;
  int threads = 0;          // The most threads that may work at once, or 0 for no limit.
  int predicted_cores = 0;  // See runtime::Invocation.
  // If set, this flag is the only way to cancel a run that has begun. Once nonzero, it must stay nonzero.
  const std::atomic<int32_t>* cancelled = nullptr;
  // Track whether anything still wants a queued run's results, which decides whether Ctrl-C cancels it.
  runtime::Claims claims;
  bool calls_back = false;  // Whether its custom calls run the caller's own code, which may ask for other runs.
  // The state shared by a program's runs when the caller starts its devices one at a time. Such runs are always queued.
  std::shared_ptr<runtime::Launch> launch;
};

struct Outcome {
  std::vector<runtime::BufferPtr> results;
  runtime::EventPtr done;
};

// The memory that a run needs on each device, in bytes.
struct MemoryUse {
  int64_t arguments = 0;
  int64_t results = 0;
  int64_t aliased = 0;  // Donated bytes, which count in both `arguments` and `results`.
  runtime::Footprint footprint;
};

// A callback that receives the arguments and results of each successful run.
using Recorder = std::function<void(std::span<const Literal> arguments, std::span<const Literal> results)>;

// A back end, and what it made of a module.
struct Compiled {
  std::shared_ptr<const runtime::Backend> backend;
  runtime::FloatMode floats;
  Module optimized;
  std::shared_ptr<runtime::Executable> code;
  bool was_loaded = false;  // Whether the code came from the disk cache or a serialised executable.
};

using Arguments = std::vector<runtime::BufferPtr>;

// A compiled program on its devices. Several threads may execute it at once.
class Executable : public std::enable_shared_from_this<Executable> {
 public:
  Executable(Compiled compiled, Placement placement, Recorder recorder = nullptr);

  const Compiled& compiled() const { return compiled_; }
  // The module after the back end's optimisation.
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
  // Like execute(), for each of this process's devices, in the order of `placement().local_devices`.
  std::vector<Outcome> execute_all(std::vector<Arguments> arguments, const RunOptions& options = {}) const;
  // Runs on the caller's memory, and returns when all results are written. For each local device, `addresses` lists the
  // parameters and then the results. An aliased result may have the address of its parameter; nothing else may overlap
  // a result.
  void execute_on(std::span<void* const> addresses, const RunOptions& options) const;

 private:
  using Duration = std::chrono::nanoseconds;
  using LocalDevice = Placement::LocalDevice;

  // One device's part of an execution.
  struct Run {
    struct Copy {
      runtime::Address to, from;
      int64_t bytes;
    };

    const LocalDevice* local;
    RunOptions options;
    runtime::RemoteMemory* memory;
    std::vector<void*> addresses;                    // The parameters, then the results.
    std::vector<const runtime::Storage*> arguments;  // See runtime::Invocation.
    std::vector<std::shared_ptr<const runtime::Storage>>
        held;                             // The results or, for execute_on(), the staging buffers.
    std::vector<runtime::Buffer> inputs;  // The arguments, if the run must wait for them, move them or keep them alive.
    std::vector<Copy> copies_in, copies_out;
    // Set only if shared between runs. Otherwise perform() allocates a temporary one.
    std::shared_ptr<const runtime::Storage> workspace;
    std::shared_ptr<runtime::Launch> launch;
    runtime::EventPtr done;                      // Null if a failure is thrown to the caller instead.
    std::shared_ptr<runtime::ActiveRun> active;  // Set for a queued run.
    // Whether the run is pipelined on a GPU: submitted before the previous run ends, and off the queue before it ends.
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
  // Executes `run`. If it overlaps, returns the event of the GPU work still in run; otherwise returns null.
  runtime::EventPtr perform(Run& run) const;
  static void conclude(Run& run, std::optional<Error> failure);
  void complete(Run& run) const;
  void enqueue(Run run) const;

  // Which threads run a program's devices; see together.cc.
  enum class Dispatch : uint8_t { InTurn, FirstHere, Queued, OwnThreads };
  Dispatch dispatch_for(bool is_ready, bool is_synchronous) const;
  void start(std::vector<Run> runs, Dispatch dispatch) const;

  const Compiled compiled_;
  const Placement placement_;
  const Recorder recorder_;
  const bool is_short_;
  const bool always_ends_;
  const bool exchanges_;    // Whether its devices wait for each other.
  const bool has_effects_;  // Whether it has side effects other than collectives.
  MemoryUse memory_use_;
  // Held separately from the module, as result buffers point to these types and may outlive it.
  std::shared_ptr<const std::vector<Type>> result_types_;
  mutable std::atomic<Duration> last_duration_ = Duration::max();
};

using ExecutablePtr = std::shared_ptr<const Executable>;

}  // namespace rabbet::client
