#include "client/client.h"

#include <algorithm>
#include <utility>

#include "base/trace.h"
#include "client/captured_data.h"
#include "client/dump.h"
#include "client/saved.h"
#include "formats/donation.h"
#include "passes/distribute.h"

namespace rabbet::client {
namespace {

using runtime::CompileOptions;

Module optimize_on(const runtime::Backend& backend, const Module& module, const CompileOptions& options) {
  const Span span("compile", "optimise");
  return backend.optimize(module, options);
}

Compiled generate_on(const BackendPtr& backend, Module optimized, const CompileOptions& options) {
  const Span span("compile", "generate");
  std::unique_ptr<runtime::Executable> code = backend->generate(optimized, options);
  return {backend, options.floats, std::move(optimized), std::move(code)};
}

// Whether the caller asked for dumps, pass hooks or profiling. Those bypass the caches, as a hit would skip them.
bool is_watched(const Options& options) {
  const CompileOptions& compile = options.compile;
  return !options.dump_folder.empty() || compile.dump || compile.after_pass || compile.profiles;
}

Digest key_of(const Digest& program, const runtime::Backend& backend, const CompileOptions& options) {
  return digest_of(text("{} {} {} {} {}", program, origin_of(backend), static_cast<int>(options.floats),
                        options.autotunes, join(options.disabled_passes)));
}

Compiled load_or_compile(const BackendPtr& backend, const Module& module, const CompileOptions& options,
                         const Digest& key, const SharedData& shared_data) {
  const runtime::Store* store = backend->identity().empty() ? nullptr : options.store.get();
  const std::optional<std::string> entry = store != nullptr ? store->find(key) : std::nullopt;
  Compiled compiled = entry ? load_code(backend, options.floats, *entry, shared_data)
                            : generate_on(backend, optimize_on(*backend, module, options), options);
  if (store == nullptr || (!entry && (compiled.code->is_provisional() || may_leak_data(*module.entry))))
    return compiled;
  if (!entry) {
    const Span span("compile", "store");
    store->keep(key, save_code(compiled, shared_data));
  }
  // When the optimising tier finishes, its code replaces the cache entry, so that later processes start with it.
  compiled.code->when_finished([store = options.store, key, optimized = compiled.optimized, shared_data](auto save) {
    store->keep(key, save_code(optimized, save, shared_data));
  });
  if (options.tiering == runtime::Tiering::None) compiled.code->finish();
  return compiled;
}

ExecutablePtr compile_watched(const BackendPtr& backend, const Module& module, const Placement& placement,
                              const Options& options, const Dump& dump) {
  CompileOptions compile = options.compile;
  if (dump.is_wanted()) {
    compile.dump = [&](std::string_view extension, FunctionRef<std::string()> contents) {
      dump.write(extension, contents());
      if (options.compile.dump) options.compile.dump(extension, contents);
    };
  }
  Module optimized = optimize_on(*backend, module, compile);
  dump.write("optimized", optimized);
  const bool records = dump.is_wanted() && options.dumps_snapshots && module.grid.size() == 1;
  return std::make_shared<const Executable>(generate_on(backend, std::move(optimized), compile), placement,
                                            records ? dump.recorder(module) : nullptr);
}

}  // namespace

std::string_view version() { return RABBET_VERSION; }

Module partitioned(const Module& module, const Options& options, std::string* gatherings) {
  passes::Observers observers = {.on_inspection = options.on_inspection};
  if (gatherings != nullptr) {
    observers.on_gathering = [&](const Node& user, size_t operand, const Type& from, const Type& to) {
      *gatherings +=
          printable(text("{}: {} gathers operand {}, from {} to {}", user.location, user.op, operand, from, to)) + "\n";
    };
  }
  Module local = passes::distribute(module, grid_of(module, options), observers);
  if (local.grid.partitions > 1) formats::pair_donors(local);
  return local;
}

Client::Client(Options options, const Job& job) : options_(std::move(options)), devices_(job, options_.network) {}

// One device may be waiting for another, so cancel them all before waiting for any.
void Client::stop() const {
  for (const auto& device : devices_.local()) device->cancel();
  for (const auto& device : devices_.local()) device->stop();
  for (const BackendPtr& backend : options_.backends) backend->stop();
}

std::string Client::device_kind() const { return text("rabbet {}", options_.backends.front()->name()); }

// All the partitions of a module are one program, so they fail over together.
ExecutablePtr Client::compile(const Module& module, const Options& options) const {
  const Span span("compile", module.name);
  const Dump dump(options.dump_folder, module.name);
  dump.write("input", module);
  const Placement placement = devices_.place(grid_of(module, options), options);
  std::string gatherings;
  const Module local = partitioned(module, options, is_watched(options) ? &gatherings : nullptr);
  if (local.grid.partitions > 1 && dump.is_wanted()) {
    dump.write("partitioned", local);
    dump.write("gatherings", gatherings);
  }
  if (options.compile.dump) options.compile.dump("gatherings", [&] { return gatherings; });
  ExecutablePtr executable;
  fail_over(options.backends, module.name, [&](const BackendPtr& backend) {
    executable = is_watched(options) ? compile_watched(backend, local, placement, options, dump)
                                     : compile_on(backend, local, placement, options);
  });
  return executable;
}

ExecutablePtr Client::compile_on(const BackendPtr& backend, const Module& module, const Placement& placement,
                                 const Options& options) const {
  const Fingerprint fingerprint = fingerprint_of(module);
  const Digest key = key_of(fingerprint.program, *backend, options.compile);
  // Code depends only on `key`, but an Executable also holds source locations, custom-call handlers and devices.
  const Digest request = digest_of(text("{} {} {} {} {}", key, fingerprint.locations, runtime::count_registrations(),
                                        join(placement.participants.ids), static_cast<const void*>(backend.get())));
  return memory_cache_.find_or(request, /*lasts=*/options.compile.store != nullptr, [&] {
    return std::make_shared<const Executable>(
        load_or_compile(backend, module, options.compile, key, fingerprint.shared_data), placement);
  });
}

Optimized Client::optimize(const Module& module, const Options& options) {
  Optimized optimized = {.original = partitioned(module, options)};
  fail_over(options.backends, module.name, [&](const BackendPtr& backend) {
    optimized.module = optimize_on(*backend, optimized.original, options.compile);
    optimized.backends.assign(std::ranges::find(options.backends, backend), options.backends.end());
  });
  return optimized;
}

ExecutablePtr Client::generate(const Optimized& optimized, const Options& options) const {
  const Placement placement = devices_.place(grid_of(optimized.module, options), options);
  ExecutablePtr executable;
  fail_over(optimized.backends, optimized.module.name, [&](const BackendPtr& backend) {
    const bool is_first = backend == optimized.backends.front();
    Module module = is_first ? optimized.module : optimize_on(*backend, optimized.original, options.compile);
    executable =
        std::make_shared<const Executable>(generate_on(backend, std::move(module), options.compile), placement);
  });
  return executable;
}

void Client::export_library(runtime::Export request, const Options& options) {
  const auto for_one_device = [&](const Module& module) {
    Module local = partitioned(module, options);
    if (local.grid.size() == 1) return local;
    throw unimplemented({}, "an exported library runs on one device, but {} is for {}", module.name, local.grid.size());
  };
  for (auto& [name, module, with_rows] : request.functions) {
    module = for_one_device(module);
    if (with_rows) with_rows = [&, read = with_rows](int64_t rows) { return for_one_device(read(rows)); };
  }
  const std::string& name = request.functions.front().module.name;
  const Span span("compile", name);
  fail_over(options.backends, name,
            [&](const BackendPtr& backend) { backend->export_library(request, options.compile); });
}

ExecutablePtr Client::deserialize(std::string_view bytes, Options options) const {
  const Serialized serialized(bytes);
  options.compile.floats = serialized.floats();
  if (options.assignment.empty()) options.assignment = serialized.assignment();
  for (const BackendPtr& backend : options.backends) {
    if (std::optional<Compiled> compiled = serialized.code_for(backend)) {
      const Placement placement = devices_.place(grid_of(compiled->optimized, options), options);
      return std::make_shared<const Executable>(*std::move(compiled), placement);
    }
  }
  // The module is optimised already, so nothing tells which of its constants were folded from its user's data.
  options.compile.store = nullptr;
  return compile(serialized.module(), options);
}

}  // namespace rabbet::client
