#pragma once

#include <atomic>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "rabbet/module.h"

namespace rabbet::inline v1 {

enum class Floats : uint8_t { Strict, Fast };

// What is left unset comes from the RABBET_* variables, as they were when the client was made.
struct CompileOptions {
  std::string backend = {};  // One name, or several to try in turn, such as "cpu,interpreter".
  int device_ordinal = 0;
  // By position. Those that are empty or missing are row-major.
  std::vector<Layout> argument_layouts = {}, result_layouts = {};
  // The donated arguments. A run overwrites each with the first free result of its shape. Donation marks in the
  // program's file are ignored.
  std::vector<int64_t> donated = {};
  std::optional<Floats> floats = {};
  std::optional<bool> autotune = {};
  Allocator* allocator = nullptr;  // For autotuning, which gives all of it back before compilation ends.
  bool profile = false;            // Whether runs can be profiled. It slows loops with short iterations.
  // Receives the LLVM IR before and after LLVM's passes. Under compile_all(), several threads may call it at once.
  std::function<void(bool is_optimized, std::string_view text)> on_llvm_ir = {};
  int64_t num_replicas = 0, num_partitions = 0;  // 0 for as many as the module says or needs.
  // For each replica, the device of each partition. By default they count up from `device_ordinal`.
  std::vector<std::vector<int64_t>> device_assignment = {};
};

struct KernelTime {
  std::string name, source;
  int64_t calls = 0;
  double seconds = 0;  // Excludes the kernels nested within it.
};

// After cancel(), every current or later run that has this in its RunOptions ends with ErrorCode::Cancelled.
class Cancellation {
 public:
  // Any thread may call it, and so may a signal handler.
  void cancel() noexcept { flag_ = 1; }

 private:
  friend class Executable;
  std::atomic<int32_t> flag_ = 0;
};

struct RunOptions {
  Allocator* allocator = nullptr;  // For the results and the workspace.
  int threads = 0;                 // The most that work at once, the caller among them; 0 for all.
  std::vector<KernelTime>* profile = nullptr;
  const Cancellation* cancellation = nullptr;
};

struct ExportOptions {
  std::string path;  // "out/filter" makes filter.h, libfilter.a and filter-config.cmake in out.
  bool shared = false;
  std::string target = {}, cpu = {};  // As for `rabbet compile`.
  bool weights_file = false;          // Keep the constants apart, in filter.weights.
};

// One function of a library. The first axis of its arguments may be symbolic, which makes it a dynamic batch axis.
struct ExportedFunction {
  std::string name;
  std::string path;  // Of a program, in any format that `rabbet run` reads.
  std::vector<int64_t> donated = {};
};

// A compiled module. Any number of threads may run it at once, and it may outlive its client. Its parameters and
// results are those of one device, so a sharded array has the shape of one shard.
class Executable : public detail::Described {
 public:
  using Described::Described;

  // Returns when the results are written. Each argument must have its parameter's shape, layout included.
  std::vector<Array> run(const std::vector<Array>& arguments, const RunOptions& options = {}) const {
    std::vector<Array> arrays = results_for(arguments, options);
    run_into(arguments, arrays, options);
    return arrays;
  }

  // Writes the results into `arrays`. A result may be its donated argument; if it is not, that argument is left
  // unchanged. A result must not overlap anything else.
  void run_into(std::span<const Array> arguments, std::span<const Array> arrays, const RunOptions& options = {}) const {
    check_devices(1);
    std::vector<void*> buffers;
    append_buffers(arguments, arrays, buffers);
    run_on(buffers, options);
  }

  // Runs on several devices. The arguments and the results have a list for each partition of each replica.
  std::vector<std::vector<Array>> run_all(const std::vector<std::vector<Array>>& arguments,
                                          const RunOptions& options = {}) const {
    check_devices(arguments.size());
    std::vector<std::vector<Array>> lists;
    std::vector<void*> buffers;
    for (const std::vector<Array>& list : arguments)
      append_buffers(list, lists.emplace_back(results_for(list, options)), buffers);
    run_on(buffers, options);
    return lists;
  }

  // Where a partition's shard starts in the whole array, along each axis.
  std::vector<int64_t> parameter_origin(size_t parameter, int64_t partition) const {
    return origin(parameters().at(parameter), parameter, partition);
  }
  std::vector<int64_t> result_origin(size_t result, int64_t partition) const {
    return origin(results().at(result), parameters().size() + result, partition);
  }

 private:
  std::vector<Array> results_for(const std::vector<Array>& arguments, const RunOptions& options) const {
    check_shapes("argument", arguments, parameters());
    std::vector<Array> arrays;
    for (const Shape& shape : results()) {
      const int64_t donor = signature().donors[arrays.size()];
      arrays.push_back(donor < 0 ? Array(shape, options.allocator) : arguments[donor]);
    }
    return arrays;
  }

  void append_buffers(std::span<const Array> arguments, std::span<const Array> arrays,
                      std::vector<void*>& buffers) const {
    check_shapes("argument", arguments, parameters());
    check_shapes("result", arrays, results());
    buffers.reserve(buffers.size() + arguments.size() + arrays.size());
    for (const Array& array : arguments) buffers.push_back(array.data());
    for (const Array& array : arrays) buffers.push_back(array.data());
  }

  void run_on(const std::vector<void*>& buffers, const RunOptions& options) const {
    RabbetRunOptions plain = {
        sizeof(plain), detail::view_of(options.allocator), options.threads, options.profile, nullptr, nullptr};
    if (options.cancellation != nullptr)
      plain.cancelled = reinterpret_cast<const int32_t*>(&options.cancellation->flag_);
    if (options.profile != nullptr) {
      options.profile->clear();
      plain.on_kernel = [](void* self, const char* name, const char* source, int64_t calls, double seconds) {
        return detail::guard(
            [&] { static_cast<std::vector<KernelTime>*>(self)->push_back({name, source, calls, seconds}); });
      };
    }
    detail::check(rabbet_run(handle(), buffers.data(), &plain));
  }

  std::vector<int64_t> origin(const Shape& shape, size_t number, int64_t partition) const {
    std::vector<int64_t> found(shape.dims.size());
    detail::check(rabbet_piece_origin(handle(), number, partition, found.data()));
    return found;
  }

  void check_devices(size_t given) const {
    const auto count = static_cast<size_t>(num_replicas() * num_partitions());
    if (given == count) return;
    throw Error(ErrorCode::InvalidArgument, name() + " runs on " + std::to_string(count) +
                                                " devices, but was given arguments for " + std::to_string(given));
  }

  void check_shapes(const char* role, std::span<const Array> arrays, const std::vector<Shape>& shapes) const {
    if (arrays.size() != shapes.size()) {
      throw Error(ErrorCode::InvalidArgument, name() + " has " + std::to_string(shapes.size()) + ' ' + role +
                                                  "s, but was given " + std::to_string(arrays.size()));
    }
    for (size_t i = 0; i < shapes.size(); ++i) {
      if (arrays[i].shape() == shapes[i]) continue;
      throw Error(ErrorCode::InvalidArgument, role + (' ' + std::to_string(i)) + " of " + name() + " must be " +
                                                  to_string(shapes[i]) + ", but is " + to_string(arrays[i].shape()));
    }
  }
};

namespace detail {

// CompileOptions as the C struct. Use it as a temporary: get() points into this object and into the options.
class PlainOptions {
 public:
  explicit PlainOptions(const CompileOptions& options) {
    for (const Layout& layout : options.argument_layouts) arguments_.push_back(view_of(layout));
    for (const Layout& layout : options.result_layouts) results_.push_back(view_of(layout));
    for (const std::vector<int64_t>& row : options.device_assignment) assignment_.push_back(view_of(row));
    const auto on_llvm_ir = [](const void* self, int32_t is_optimized, RabbetText text) {
      return guard(
          [&] { static_cast<const CompileOptions*>(self)->on_llvm_ir(is_optimized != 0, {text.bytes, text.count}); });
    };
    plain_ = {.size = sizeof(plain_),
              .backend = options.backend.c_str(),
              .device_ordinal = options.device_ordinal,
              .fast_floats = options.floats ? *options.floats == Floats::Fast : -1,
              .autotune = options.autotune ? *options.autotune : -1,
              .profile = options.profile,
              .argument_layouts = arguments_.data(),
              .argument_layout_count = arguments_.size(),
              .result_layouts = results_.data(),
              .result_layout_count = results_.size(),
              .donated = view_of(options.donated),
              .allocator = view_of(options.allocator),
              .self = &options,
              .on_llvm_ir = options.on_llvm_ir ? +on_llvm_ir : nullptr,
              .num_replicas = options.num_replicas,
              .num_partitions = options.num_partitions,
              .device_assignment = assignment_.data(),
              .device_assignment_count = assignment_.size()};
  }

  const RabbetCompileOptions* get() const { return &plain_; }

 private:
  std::vector<RabbetInts> arguments_, results_, assignment_;
  RabbetCompileOptions plain_;
};

}  // namespace detail

// Compiles modules for a set of devices. It is thread-safe.
class Client {
 public:
  // Its devices share the machine's cores and memory.
  explicit Client(int devices) { detail::check(rabbet_client_new(devices, handle_.out())); }
  Client() : Client(1) {}

  // Concurrent identical requests compile only once, and the result is kept in the disk cache.
  Executable compile(const Module& module, const CompileOptions& options = {}) const {
    return compile_all({module}, options).front();
  }

  // Compiles in parallel. Each module falls back to later back ends on its own. If any fail, it throws the first's
  // error.
  std::vector<Executable> compile_all(const std::vector<Module>& modules, const CompileOptions& options = {}) const {
    std::vector<RabbetObject*> objects(modules.size());
    detail::check(rabbet_compile(handle_.get(), detail::handles_of(modules).data(), modules.size(),
                                 detail::PlainOptions(options).get(), objects.data()));
    const std::vector<detail::Handle> handles(objects.begin(), objects.end());
    return std::vector<Executable>(handles.begin(), handles.end());
  }

  // The two steps of compile(), without its caches. The first settles the back ends, the layouts and the donations.
  Module optimize(const Module& module, const CompileOptions& options = {}) const {
    detail::Handle optimized;
    detail::check(
        rabbet_optimize(handle_.get(), module.handle(), detail::PlainOptions(options).get(), optimized.out()));
    return Module(optimized);
  }
  Executable generate(const Module& optimized, const CompileOptions& options = {}) const {
    detail::Handle executable;
    detail::check(
        rabbet_generate(handle_.get(), optimized.handle(), detail::PlainOptions(options).get(), executable.out()));
    return Executable(executable);
  }

  // Compiles ahead of time, to a C library.
  void export_library(const Module& module, const ExportOptions& library, const CompileOptions& options = {}) const {
    const RabbetExportOptions plain = plain_of(library);
    detail::check(rabbet_export(handle_.get(), module.handle(), detail::PlainOptions(options).get(), &plain));
  }
  // The same for several functions, which share their constants.
  void export_functions(const std::vector<ExportedFunction>& functions, const ExportOptions& library,
                        const CompileOptions& options = {}) const {
    std::vector<RabbetExportedFunction> listed;
    listed.reserve(functions.size());
    for (const auto& [name, path, donated] : functions)
      listed.push_back({name.c_str(), path.c_str(), nullptr, {donated.data(), donated.size()}, nullptr, 0});
    const RabbetExportOptions plain = plain_of(library);
    detail::check(rabbet_export_functions(handle_.get(), listed.data(), listed.size(),
                                          detail::PlainOptions(options).get(), &plain));
  }

 private:
  static RabbetExportOptions plain_of(const ExportOptions& library) {
    return {sizeof(RabbetExportOptions), library.path.c_str(), library.target.c_str(),
            library.cpu.c_str(),         library.shared,       library.weights_file};
  }

  detail::Handle handle_;
};

}  // namespace rabbet::inline v1
