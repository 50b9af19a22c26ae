#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "base/function_ref.h"
#include "base/thread_pool.h"
#include "ir/archive.h"
#include "runtime/buffer.h"
#include "runtime/custom_call.h"
#include "runtime/profile.h"

namespace rabbet::runtime {

enum class FloatMode : uint8_t {
  Strict,  // Each elementwise op rounds once, as IEEE 754 says.
  Fast,    // Multiplications and additions may fuse, and subnormals count as zero.
};

// Whether a program may start on code that is quick to make, which the back end improves once it has proved hot.
enum class Tiering : uint8_t {
  None,
  ByEstimate,
  // For tests. These start on one tier, wherever that can run the program.
  Bytecode,
  Quick,
};

// Bytes that are kept between processes. It may forget any of them, and a failure of the disk is no error.
class Store {
 public:
  virtual ~Store() = default;
  virtual std::optional<std::string> find(const Digest& key) const = 0;
  virtual void keep(const Digest& key, std::string_view bytes) const = 0;
};

struct CompileOptions {
  FloatMode floats = FloatMode::Strict;
  // If set, it is given each form that the program takes on its way to machine code, for people to read.
  std::function<void(std::string_view extension, FunctionRef<std::string()> contents)> dump;
  std::vector<std::string> disabled_passes;
  std::function<void(std::string_view pass, const GraphPtr& graph)> after_pass;
  bool profiles = false;  // Whether the code can time its kernels.
  // With `profiles`: a loop's brief kernels are sampled as its lines instead. The loop then keeps its speed.
  bool samples_brief_steps = false;
  bool autotunes = false;
  Tiering tiering = Tiering::None;
  const std::atomic<int32_t>* cancelled = nullptr;
  // For timing candidates, if it has the right kind of memory; null for the process's own. All that is taken from it
  // goes back before a step ends.
  Allocator* allocator = nullptr;
  std::shared_ptr<const Store> store;  // For code, and for the choices that timing makes. It may be null.
};

// A library to be written ahead of time.
struct Export {
  static constexpr const char* kOnlyFunction = "run";  // The name of a function that is given none.

  struct Function {
    std::string name;
    Module module;  // As it was read, and not optimised.
    // If the program has symbolic sizes, this reads it with each of them `rows`. `module` is then one such reading.
    std::function<Module(int64_t rows)> with_rows;
  };

  std::string path;  // The folder and the name, from which each file gets its own.
  bool is_shared = false;
  std::string target, cpu;  // Both empty for this machine.
  bool has_weights_file = false;
  std::vector<Function> functions;
};

// The memory and surroundings of one run.
struct Invocation {
  // Parameters, then results. Arrays are aligned to their element. A result that the module aliases to a parameter has
  // that parameter's address, and no other parameter is written.
  std::span<void* const> buffers;
  // The arrays that hold the parameters, if they are Rabbet's and Executable::keeps_packs. Otherwise empty.
  std::span<const Storage* const> arguments;
  void* workspace = nullptr;  // Footprint::workspace_bytes, aligned to 64.
  const UserData* user_data = nullptr;
  const std::atomic<int32_t>* cancelled = nullptr;
  std::span<KernelTime> times;        // Empty, or one for each kernel, to which the run adds.
  support::ThreadRange thread_range;  // The threads of the process's pool that the run may use.
  // If not 0, the run has one thread, and `times` are what it predicts for this many cores.
  int predicted_cores = 0;
  int ordinal = 0;  // The device's number within this process.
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
  // Where a run on the device with this ordinal finds its buffers and its workspace. Null for the host's memory.
  virtual RemoteMemory* memory(int /*ordinal*/) const { return nullptr; }
  // Whether a run is known to take less time than handing it to another thread is worth.
  virtual bool is_short() const = 0;
  // Whether it gains from being told which arrays its arguments are, by keeping what it makes of them in the PackCache.
  virtual bool keeps_packs() const { return false; }
  // Empty unless it was compiled for profiling.
  virtual std::span<const Kernel> kernels() const { return {}; }
  // The same program compiled for profiling, or null if that cannot be. The two share their custom calls' state.
  virtual std::unique_ptr<Executable> for_profiling(const Module& /*optimized*/) const { return nullptr; }
  // Returns when the results are written.
  virtual void run(const Invocation& invocation) const = 0;
  // The same, but a GPU may still be at work, and the event then says when it is done with the buffers and the
  // workspace. Whatever is run or started on that GPU afterwards follows this work.
  virtual EventPtr start(const Invocation& invocation) const {
    run(invocation);
    return nullptr;
  }

  // For Backend::load. Only the executables of a back end with an identity need it.
  virtual void save(ArchiveWriter& /*archive*/) const {}
  // Improves the code now, if it is of an early tier.
  virtual void finish() const {}
  // `listener` is called, on any thread, if the code is improved. It is given the way to save that.
  using Listener = std::function<void(FunctionRef<void(ArchiveWriter&)> save)>;
  virtual void when_finished(Listener /*listener*/) {}  // NOLINT(performance-unnecessary-value-param)
  // Whether compiling again might do better, as there was no memory for tuning.
  virtual bool is_provisional() const { return false; }
};

// Any step throws Unimplemented if the module needs something that this back end lacks.
class Backend {
 public:
  virtual ~Backend() = default;
  virtual std::string_view name() const = 0;
  virtual Module optimize(const Module& module, const CompileOptions& options) const = 0;
  virtual std::unique_ptr<Executable> generate(const Module& optimized, const CompileOptions& options) const = 0;
  // Takes the place of both optimize() and generate().
  virtual void export_library(const Export& /*request*/, const CompileOptions& /*options*/) const {
    throw unimplemented({}, "{} does not compile ahead of time", name());
  }

  // Where its programs would have their arrays on the device with this ordinal. Null for the host's memory, and if it
  // has no hardware.
  virtual RemoteMemory* memory(int /*ordinal*/) const { return nullptr; }

  // Ends whatever it is doing in the background.
  virtual void stop() const {}

  // All that its code depends on, besides the module, the options and Rabbet's build. Empty if it cannot be saved.
  virtual std::string identity() const { return {}; }
  // What was saved under the same identity.
  virtual std::unique_ptr<Executable> load(ArchiveReader& /*archive*/) const { throw bug("{} saves nothing", name()); }
};

}  // namespace rabbet::runtime
