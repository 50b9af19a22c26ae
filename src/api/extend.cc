// The user's own back ends and custom calls.

#include "api/objects.h"
#include "formats/hlo/ffi_config.h"

namespace rabbet::api {
namespace {

using runtime::CompileOptions;

class Function {
 public:
  explicit Function(RabbetFunction plain) : call_(plain.call), self_(plain.self, plain.destroy) {}

  void operator()(const Signature& signature, void* const* buffers, std::string_view config = {}) const {
    check(call_(self_.get(), &signature.plain(), buffers, {config.data(), config.size()}));
  }

 private:
  decltype(RabbetFunction::call) call_;
  std::shared_ptr<void> self_;
};

class ForeignCall final : public runtime::CustomCall {
 public:
  ForeignCall(Function function, const Node& node)
      : function_(std::move(function)),
        signature_(node.attrs<CustomCallAttrs>().target, all_types_of(node.operands, node.types), node.operands.size()),
        config_(config_of(node.attrs<CustomCallAttrs>())),
        location_(node.location) {}

  void run(void* const* buffers, const runtime::UserData* /*user_data*/) const override {
    try {
      function_(signature_, buffers, config_);
    } catch (const Error& error) {
      throw Error(error.code(), error.message(), location_);
    }
  }

 private:
  static std::string config_of(const CustomCallAttrs& attrs) {
    return attrs.config.empty() ? attrs.opaque : formats::hlo::print_ffi_config(attrs.config);
  }

  Function function_;
  Signature signature_;
  std::string config_;
  Location location_;
};

class ForeignExecutable final : public runtime::Executable {
 public:
  ForeignExecutable(Function function, const Module& module)
      : function_(std::move(function)), signature_(module, {}, {}), aliases_(module.aliases) {}

  runtime::Footprint footprint() const override { return {}; }
  bool is_short() const override { return false; }

  // The function need not know of donation: it reads copies of the arguments that its results overwrite.
  void run(const runtime::Invocation& invocation) const override {
    std::vector<void*> buffers(invocation.buffers.begin(), invocation.buffers.end());
    std::vector<Literal> copies;
    for (const Alias& alias : aliases_) {
      const Literal donated = Literal::borrowing(signature_.types()[alias.operand], buffers[alias.operand]);
      buffers[alias.operand] = copies.emplace_back(Literal::of<char>(donated.type(), donated.bytes())).data();
    }
    function_(signature_, buffers.data());
  }

 private:
  Function function_;
  Signature signature_;
  std::vector<Alias> aliases_;
};

RabbetAllocator plain_allocator(runtime::Allocator* allocator) {
  if (allocator == nullptr) return {};
  const auto allocate = [](void* self, size_t bytes) {
    void* memory = nullptr;
    rabbet_release(
        report([&] { memory = static_cast<runtime::Allocator*>(self)->allocate(static_cast<int64_t>(bytes)); }));
    return memory;
  };
  const auto deallocate = [](void* self, void* memory, size_t bytes) {
    static_cast<runtime::Allocator*>(self)->release(static_cast<std::byte*>(memory), static_cast<int64_t>(bytes));
  };
  return {allocator, allocate, deallocate, allocator->is_remote()};
}

class ForeignBackend final : public runtime::Backend {
 public:
  ForeignBackend(std::string name, const RabbetBackend& plain)
      : name_(std::move(name)), plain_(plain), self_(plain.self, plain.destroy) {}

  std::string_view name() const override { return name_; }

  Module optimize(const Module& module, const CompileOptions& options) const override {
    RabbetObject* result = nullptr;
    step(plain_.optimize, module, options, &result);
    const Owned owned(result);
    Module optimized = module;
    optimized.entry = object_as<ModuleObject>(result).original().entry;
    if (optimized.entry->parameter_types() != module.entry->parameter_types() ||
        optimized.entry->result_types() != module.entry->result_types()) {
      throw invalid({}, "the back end {} changed the parameters or results of {}", name_, module.name);
    }
    return optimized;
  }

  std::unique_ptr<runtime::Executable> generate(const Module& optimized, const CompileOptions& options) const override {
    RabbetFunction function = {};
    step(plain_.generate, optimized, options, &function);
    return std::make_unique<ForeignExecutable>(Function(function), optimized);
  }

  void export_library(const runtime::Export& request, const CompileOptions& options) const override {
    const runtime::Export::Function& function = request.functions.front();
    if (request.functions.size() > 1 || function.name != runtime::Export::kOnlyFunction || function.with_rows)
      throw unimplemented({}, "{} exports only one function, of fixed shapes", name_);
    const RabbetExportOptions library = {sizeof(library),     request.path.c_str(), request.target.c_str(),
                                         request.cpu.c_str(), request.is_shared,    request.has_weights_file};
    step(plain_.export_library, optimize(function.module, options), options, &library);
  }

 private:
  template <typename Step, typename Last>
  void step(Step function, const Module& module, const CompileOptions& options, Last last) const {
    const RabbetCompileOptions plain = {.size = sizeof(plain),
                                        .fast_floats = options.floats == runtime::FloatMode::Fast,
                                        .autotune = options.autotunes,
                                        .allocator = plain_allocator(options.allocator)};
    check(function(self_.get(), Owned(new ModuleObject(module)).get(), &plain, last));
  }

  std::string name_;
  RabbetBackend plain_;
  std::shared_ptr<void> self_;
};

}  // namespace

RABBET_EXPORT RabbetStatus rabbet_register_backend(const char* name, const RabbetBackend* backend) {
  return report([&] { client::register_backend(std::make_shared<ForeignBackend>(string_of(name), whole(backend))); });
}

RABBET_EXPORT RabbetStatus rabbet_register_custom_call(const char* target, RabbetFunction function) {
  return report([&] {
    runtime::register_custom_call(string_of(target), [handler = Function(function)](const Node& node) {
      return std::make_unique<ForeignCall>(handler, node);
    });
  });
}

}  // namespace rabbet::api
