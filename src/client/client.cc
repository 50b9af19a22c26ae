#include "client/client.h"

#include <algorithm>
#include <utility>

#include "base/trace.h"
#include "client/dump.h"
#include "client/saved.h"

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

// A cache would leave nothing for the watcher to see.
bool is_watched(const Options& options) {
  const CompileOptions& compile = options.compile;
  return !options.dump_folder.empty() || compile.dump || compile.after_pass || compile.profiles;
}

Digest key_of(const Digest& program, const runtime::Backend& backend, const CompileOptions& options) {
  return digest_of(text("{} {} {} {} {}", program, origin_of(backend), static_cast<int>(options.floats),
                        options.autotunes, join(options.disabled_passes)));
}

Compiled load_or_compile(const BackendPtr& backend, const Module& module, const CompileOptions& options,
                         const Digest& key, const CommonGround& ground) {
  const runtime::Store* store = backend->identity().empty() ? nullptr : options.store.get();
  if (const std::optional<std::string> entry = store != nullptr ? store->find(key) : std::nullopt) {
    return load_code(backend, options.floats, *entry, ground);
  }
  Compiled compiled = generate_on(backend, optimize_on(*backend, module, options), options);
  if (store != nullptr && !compiled.code->is_provisional()) {
    const Span span("compile", "store");
    store->keep(key, save_code(compiled, ground));
  }
  return compiled;
}

}  // namespace

std::string_view version() { return RABBET_VERSION; }

Client::Client(Options options) : options_(std::move(options)) {
  devices_.push_back(std::make_unique<runtime::Device>(0, runtime::PoolAllocator::shared()));
}

std::string Client::device_kind() const { return text("rabbet {}", options_.backends.front()->name()); }

runtime::Device& Client::device_for(const Options& options) const {
  if (options.device_ordinal < 0 || options.device_ordinal >= std::ssize(devices_)) {
    throw invalid({}, "there is no device {}: the last is {}", options.device_ordinal, devices_.size() - 1);
  }
  return *devices_[options.device_ordinal];
}

ExecutablePtr Client::compile(const Module& module, const Options& options) const {
  const Span span("compile", module.name);
  ExecutablePtr executable;
  fail_over(options.backends, module.name, [&](const BackendPtr& backend) {
    executable = is_watched(options) ? compile_watched(backend, module, options) : compile_on(backend, module, options);
  });
  return executable;
}

ExecutablePtr Client::compile_on(const BackendPtr& backend, const Module& module, const Options& options) const {
  runtime::Device& device = device_for(options);
  const Fingerprint fingerprint = fingerprint_of(module);
  const Digest key = key_of(fingerprint.program, *backend, options.compile);
  // An executable, unlike its code, has source lines, handlers and a device.
  const Digest request = digest_of(text("{} {} {} {} {}", key, fingerprint.locations, runtime::count_registrations(),
                                        device.id(), static_cast<const void*>(backend.get())));
  return memory_cache_.find_or(request, /*lasts=*/options.compile.store != nullptr, [&] {
    return std::make_shared<const Executable>(
        load_or_compile(backend, module, options.compile, key, fingerprint.ground), device);
  });
}

ExecutablePtr Client::compile_watched(const BackendPtr& backend, const Module& module, const Options& options) const {
  runtime::Device& device = device_for(options);
  const Dump dump(options.dump_folder, module.name);
  dump.write("input", module);
  CompileOptions compile = options.compile;
  if (dump.is_wanted()) {
    compile.dump = [&](std::string_view extension, FunctionRef<std::string()> contents) {
      dump.write(extension, contents());
      if (options.compile.dump) options.compile.dump(extension, contents);
    };
  }
  Module optimized = optimize_on(*backend, module, compile);
  dump.write("optimized", optimized);
  return std::make_shared<const Executable>(
      generate_on(backend, std::move(optimized), compile), device,
      dump.is_wanted() && options.dumps_snapshots ? dump.recorder(module) : nullptr);
}

Optimized Client::optimize(const Module& module, const Options& options) {
  Optimized optimized = {.original = module};
  fail_over(options.backends, module.name, [&](const BackendPtr& backend) {
    optimized.module = optimize_on(*backend, module, options.compile);
    optimized.backends.assign(std::ranges::find(options.backends, backend), options.backends.end());
  });
  return optimized;
}

ExecutablePtr Client::generate(const Optimized& optimized, const Options& options) const {
  runtime::Device& device = device_for(options);
  ExecutablePtr executable;
  fail_over(optimized.backends, optimized.module.name, [&](const BackendPtr& backend) {
    const bool is_first = backend == optimized.backends.front();
    Module module = is_first ? optimized.module : optimize_on(*backend, optimized.original, options.compile);
    executable = std::make_shared<const Executable>(generate_on(backend, std::move(module), options.compile), device);
  });
  return executable;
}

void Client::export_library(const Module& module, const Options& options, const runtime::Export& request) {
  const Span span("compile", module.name);
  fail_over(options.backends, module.name, [&](const BackendPtr& backend) {
    backend->export_library(optimize_on(*backend, module, options.compile), options.compile, request);
  });
}

ExecutablePtr Client::deserialize(std::string_view bytes, Options options) const {
  const Serialized serialized(bytes);
  options.compile.floats = serialized.floats();
  for (const BackendPtr& backend : options.backends) {
    if (std::optional<Compiled> compiled = serialized.code_for(backend)) {
      return std::make_shared<const Executable>(*std::move(compiled), device_for(options));
    }
  }
  return compile(serialized.module(), options);
}

}  // namespace rabbet::client
