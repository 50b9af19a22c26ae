// Clients and executables.

#include <algorithm>
#include <deque>
#include <utility>

#include "api/objects.h"
#include "api/program_bytes.h"
#include "base/thread_pool.h"
#include "client/exported.h"
#include "formats/narrow.h"

namespace rabbet::api {
namespace {

using ClientPtr = std::shared_ptr<const client::Client>;

struct ClientObject final : RabbetObject {
  explicit ClientObject(int devices)
      : client(std::make_shared<const client::Client>(client::options_from_environment(), client::Job{devices})) {}

  const ClientPtr client;
};

struct ExecutableObject final : Described {
  ExecutableObject(ClientPtr owner, client::ExecutablePtr given, client::Layouts layouts, bool profiles)
      : Described(given->module(), given->compiled().backend->name(), std::move(layouts)),
        client(std::move(owner)),
        executable(std::move(given)),
        profiles(profiles) {}

  const ClientPtr client;
  const client::ExecutablePtr executable;
  const bool profiles;
};

// Converts a caller's RabbetCompileOptions to the client's options.
class Request {
 public:
  Request(RabbetObject* handle, const RabbetCompileOptions* given)
      : client(object_as<ClientObject>(handle).client),
        options(client->options()),
        plain_(whole(given, {.fast_floats = -1, .autotune = -1})),
        allocator_(plain_.allocator) {
    if (const std::string names = string_of(plain_.backend); !names.empty())
      options.backends = client::backends_named(names);
    options.device_ordinal = plain_.device_ordinal;
    if (plain_.num_replicas != 0) options.replicas = plain_.num_replicas;
    if (plain_.num_partitions != 0) options.partitions = plain_.num_partitions;
    for (const RabbetInts row : std::span(plain_.device_assignment, plain_.device_assignment_count))
      options.assignment.push_back(dims_of(row));
    runtime::CompileOptions& compile = options.compile;
    if (plain_.fast_floats >= 0)
      compile.floats = plain_.fast_floats > 0 ? runtime::FloatMode::Fast : runtime::FloatMode::Strict;
    if (plain_.autotune >= 0) compile.autotunes = plain_.autotune > 0;
    compile.profiles = plain_.profile > 0;
    compile.allocator = &allocator_;
    if (plain_.on_llvm_ir == nullptr) return;
    compile.dump = [this](std::string_view extension, FunctionRef<std::string()> contents) {
      if (extension != "ll" && extension != "final.ll") return;
      const std::string text = contents();
      check(plain_.on_llvm_ir(plain_.self, extension == "ll" ? 0 : 1, {text.data(), text.size()}));
    };
  }
  Request(const Request&) = delete;

  client::Layouts layouts_for(const Module& module) const {
    client::Layouts layouts;
    const auto add = [&](const RabbetInts* given, size_t count, size_t wanted, std::string_view role) {
      if (count > wanted)
        throw invalid({}, "there are {} {} layouts, but {} has {} {}s", count, role, module.name, wanted, role);
      for (size_t i = 0; i < wanted; ++i) layouts.push_back(i < count ? dims_of(given[i]) : Dims());
    };
    add(plain_.argument_layouts, plain_.argument_layout_count, module.parameters.size(), "argument");
    add(plain_.result_layouts, plain_.result_layout_count, module.results.size(), "result");
    return layouts;
  }

  Module adapt(const Module& module, const Dims& also_donated = {}) const {
    const client::Layouts layouts = layouts_for(module);
    const Dims donated = concatenated(dims_of(plain_.donated), also_donated);
    return client::with_layouts(client::with_donors(client::partitioned(module, options), donated, layouts), layouts);
  }

  void export_library(std::vector<runtime::Export::Function> functions, const RabbetExportOptions* given) const {
    if (options.compile.profiles) throw invalid({}, "an exported library cannot be profiled");
    if (functions.empty()) throw invalid({}, "a library needs at least one function");
    const RabbetExportOptions plain = whole(given);
    client::Client::export_library({string_of(plain.path), plain.shared != 0, string_of(plain.target),
                                    string_of(plain.cpu), plain.weights_file != 0, std::move(functions)},
                                   options);
  }

  RabbetObject* wrap(client::ExecutablePtr executable, client::Layouts layouts) const {
    return new ExecutableObject(client, std::move(executable), std::move(layouts), options.compile.profiles);
  }

  const ClientPtr client;
  client::Options options;

 private:
  const RabbetCompileOptions plain_;
  ForeignAllocator allocator_;
};

// Checks the buffers' alignment and overlap. Generated code assumes that a result overlaps only its donated argument.
void check_buffers(const Signature& signature, std::span<void* const> buffers) {
  struct Extent {
    uintptr_t begin, end;
    size_t number;
  };
  const RabbetSignature& plain = signature.plain();
  const size_t count = signature.types().size();
  const auto is_argument = [&](size_t i) { return i % count < plain.parameter_count; };
  const auto name = [&](size_t i) {
    return (is_argument(i) ? text("argument {}", i % count) : text("result {}", i % count - plain.parameter_count)) +
           (buffers.size() > count ? text(" on device {}", i / count) : "");
  };
  std::vector<Extent> extents;
  extents.reserve(buffers.size());
  for (size_t i = 0; i < buffers.size(); ++i) {
    const Type& type = signature.types()[i % count];
    const auto begin = reinterpret_cast<uintptr_t>(buffers[i]);
    if (type.bytes() == 0) continue;
    if (begin == 0 || begin % byte_width(real_type(type.element)) != 0) {
      throw invalid({}, "{} of {} is null, or not aligned to its elements", name(i), plain.name);
    }
    if (is_argument(i) && is(type.element, kNumber) && bit_width(type.element) < 8)
      formats::check_narrow_elements(Literal::borrowing(type, buffers[i]), text("{} of {}", name(i), plain.name));
    extents.push_back({begin, begin + type.bytes(), i});
  }
  std::ranges::sort(extents, {}, [](const Extent& extent) { return std::pair(extent.begin, extent.number); });
  for (auto first = extents.begin(); first != extents.end(); ++first) {
    for (auto second = first + 1; second != extents.end() && second->begin < first->end; ++second) {
      const auto [low, high] = std::minmax(first->number, second->number);
      if (is_argument(low) && is_argument(high)) continue;
      const bool are_in_place = first->begin == second->begin && low / count == high / count;
      if (are_in_place && std::cmp_equal(plain.donors[high % count - plain.parameter_count], low % count)) continue;
      throw invalid({}, "{} of {} overlaps {}", name(high), plain.name, name(low));
    }
  }
}

void run(const ExecutableObject& object, void* const* buffers, const RabbetRunOptions& options) {
  const std::span addresses(buffers,
                            object.signature.types().size() * object.executable->placement().local_devices.size());
  check_buffers(object.signature, addresses);
  if (options.threads < 0) throw invalid({}, "a run cannot have {} threads", options.threads);
  if (options.on_kernel != nullptr && !object.profiles) {
    throw Error(ErrorCode::FailedPrecondition, "a run can be profiled only if the options of compilation ask for that");
  }
  const std::span<const runtime::Kernel> kernels = object.executable->kernels();
  std::vector<runtime::KernelTime> times(options.on_kernel != nullptr ? kernels.size() : 0);
  ForeignAllocator allocator(options.allocator);
  object.executable->execute_on(addresses,
                                {.times = times,
                                 .allocator = &allocator,
                                 .threads = options.threads,
                                 .cancelled = reinterpret_cast<const std::atomic<int32_t>*>(options.cancelled)});
  for (size_t i = 0; i < times.size(); ++i) {
    check(options.on_kernel(options.self, kernels[i].name.c_str(), to_string(kernels[i].location).c_str(),
                            times[i].calls, times[i].seconds));
  }
}

}  // namespace

RABBET_EXPORT RabbetStatus rabbet_client_new(int32_t devices, RabbetObject** client) {
  return report([&] { *client = new ClientObject(devices); });
}

RABBET_EXPORT RabbetStatus rabbet_compile(RabbetObject* client, RabbetObject* const* modules, size_t count,
                                          const RabbetCompileOptions* options, RabbetObject** executables) {
  return report_compiling([&] {
    const Request request(client, options);
    std::vector<Owned> owned(count);
    ThreadPool::shared().for_each(count, [&](size_t i) {
      const Module& module = object_as<ModuleObject>(modules[i]).original();
      owned[i].reset(
          request.wrap(request.client->compile(request.adapt(module), request.options), request.layouts_for(module)));
    });
    std::ranges::transform(owned, executables, &Owned::release);
  });
}

RABBET_EXPORT RabbetStatus rabbet_optimize(RabbetObject* client, RabbetObject* module,
                                           const RabbetCompileOptions* options, RabbetObject** optimized) {
  return report_compiling([&] {
    const Request request(client, options);
    const Module& original = object_as<ModuleObject>(module).original();
    auto object = std::make_unique<ModuleObject>(client::Client::optimize(request.adapt(original), request.options),
                                                 request.layouts_for(original));
    object->source = original;
    *optimized = object.release();
  });
}

RABBET_EXPORT RabbetStatus rabbet_generate(RabbetObject* client, RabbetObject* optimized,
                                           const RabbetCompileOptions* options, RabbetObject** executable) {
  return report_compiling([&] {
    const Request request(client, options);
    const auto& object = object_as<ModuleObject>(optimized);
    if (!object.optimized) throw Error(ErrorCode::FailedPrecondition, "generate() takes only what optimize() gave");
    *executable =
        request.wrap(request.client->generate(*object.optimized, request.options), object.signature.layouts());
  });
}

RABBET_EXPORT RabbetStatus rabbet_export(RabbetObject* client, RabbetObject* module,
                                         const RabbetCompileOptions* options, const RabbetExportOptions* library) {
  return report_compiling([&] {
    const Request request(client, options);
    request.export_library(
        {{runtime::Export::kOnlyFunction, request.adapt(object_as<ModuleObject>(module).original())}}, library);
  });
}

RABBET_EXPORT RabbetStatus rabbet_export_functions(RabbetObject* client, const RabbetExportedFunction* functions,
                                                   size_t count, const RabbetCompileOptions* options,
                                                   const RabbetExportOptions* library) {
  return report_compiling([&] {
    const Request request(client, options);
    std::deque<ProgramBytes> sources;
    std::vector<runtime::Export::Function> read;
    for (const RabbetExportedFunction& function : std::span(functions, count)) {
      const ProgramBytes& source = sources.emplace_back(function.file, function.contents);
      const auto adapt = [&](formats::Recording recording) {
        std::vector<Port>& ports = recording.module.parameters;
        for (size_t i = 0; i < std::min(function.parameter_name_count, ports.size()); ++i)
          ports[i].name = string_of(function.parameter_names[i]);
        return request.adapt(recording.module, dims_of(function.donated));
      };
      source.naming_file([&] {
        read.push_back(client::read_exported(string_of(function.name), source.bytes(), source.file(), {}, adapt));
      });
    }
    request.export_library(std::move(read), library);
  });
}

RABBET_EXPORT RabbetStatus rabbet_piece_origin(RabbetObject* executable, size_t shape, int64_t partition,
                                               int64_t* origin) {
  return report([&] {
    const auto& object = object_as<ExecutableObject>(executable);
    const Module& module = object.executable->module();
    const size_t count = module.parameters.size();
    if (shape >= count + module.results.size() || partition < 0 || partition >= module.grid.partitions) {
      throw invalid({}, "{} has no array {} on partition {}", module.name, shape, partition);
    }
    const Port& port = shape < count ? module.parameters[shape] : module.results[shape - count];
    std::ranges::copy(
        holdings_of(port.sharding, object.signature.types()[shape].dims, module.grid.partitions)[partition].origin,
        origin);
  });
}

RABBET_EXPORT RabbetStatus rabbet_run(RabbetObject* executable, void* const* buffers, const RabbetRunOptions* options) {
  return report([&] { run(object_as<ExecutableObject>(executable), buffers, whole(options)); });
}

}  // namespace rabbet::api
