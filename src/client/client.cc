#include "client/client.h"

#include <utility>

#include "backends/cpu/backend.h"
#include "backends/interpreter/backend.h"
#include "client/dump.h"

namespace rabbet::client {
namespace {

std::unique_ptr<runtime::Backend> make_backend(BackendKind kind) {
  return kind == BackendKind::Interpreter ? interpreter::make_backend() : cpu::make_backend();
}

}  // namespace

std::string_view version() { return RABBET_VERSION; }

Client::Client(const Options& options) : Client(options, make_backend(options.backend)) {}

Client::Client(Options options, std::unique_ptr<runtime::Backend> backend)
    : options_(std::move(options)), backend_(std::move(backend)) {
  devices_.push_back(std::make_unique<runtime::Device>(0, runtime::Allocator::shared()));
}

std::string Client::device_kind() const { return text("rabbet {}", backend_->name()); }

std::shared_ptr<const Executable> Client::compile(const Module& module) const {
  const Dump dump(options_.dump_folder, module.name);
  dump.write("input", module);
  runtime::CompileOptions options = options_.compile;
  if (dump.is_wanted()) {
    options.dump = [&](std::string_view extension, FunctionRef<std::string()> contents) {
      dump.write(extension, contents());
    };
  }
  Module optimized = backend_->optimize(module, options);
  dump.write("optimized", optimized);
  std::unique_ptr<runtime::Executable> code = backend_->generate(optimized, options);
  return std::make_shared<const Executable>(
      std::move(optimized), std::move(code), *devices_.front(),
      dump.is_wanted() && options_.dumps_snapshots ? dump.recorder(module) : nullptr);
}

}  // namespace rabbet::client
