#pragma once

#include <functional>
#include <memory>

#include "rabbet/client.h"

// Back ends and custom calls of your own. They are registered for the whole process, and any thread may call them,
// several at once.

namespace rabbet::inline v1 {

// The arrays last only for the call.
using Function = std::function<void(std::span<const Array> arguments, std::span<const Array> results)>;
// `config` is the op's backend_config. An array for which the op specifies a layout arrives transposed into that
// layout.
using CustomCall =
    std::function<void(std::span<const Array> operands, std::span<const Array> results, std::string_view config)>;

// A step that throws Unimplemented hands the module to the next back end in the list. Only the options floats, autotune
// and allocator are set: layouts are already transposes in the module, and Rabbet handles donation.
class Backend {
 public:
  virtual ~Backend() = default;
  // The result must have the same parameters and results.
  virtual Module optimize(const Module& module, const CompileOptions& /*options*/) { return module; }
  virtual Function generate(const Module& optimized, const CompileOptions& options) = 0;
  virtual void export_library(const Module& /*optimized*/, const ExportOptions& /*library*/,
                              const CompileOptions& /*options*/) {
    throw Error(ErrorCode::Unimplemented, "it does not compile ahead of time");
  }
};

namespace detail {

inline RabbetFunction plain_function(CustomCall function) {
  const auto call = [](void* self, const RabbetSignature* signature, void* const* buffers, RabbetText config) {
    return guard([&] {
      std::vector<Array> arrays;
      for (size_t i = 0; i < signature->parameter_count + signature->result_count; ++i) {
        arrays.push_back(Array::view(copy_of(signature->shapes[i]), buffers[i]));
      }
      const std::span<const Array> all = arrays;
      (*static_cast<CustomCall*>(self))(all.first(signature->parameter_count), all.last(signature->result_count),
                                        {config.bytes, config.count});
    });
  };
  return {new CustomCall(std::move(function)), [](void* self) { delete static_cast<CustomCall*>(self); }, call};
}

// One step of a registered back end, and the allocator that it may borrow from.
class Step final : Allocator {
 public:
  Step(void* self, RabbetObject* given, const RabbetCompileOptions& plain)
      : backend(**static_cast<std::shared_ptr<Backend>*>(self)),
        module(Handle(Handle::share(given))),
        options{.floats = plain.fast_floats != 0 ? Floats::Fast : Floats::Strict,
                .autotune = plain.autotune != 0,
                .allocator = this},
        source_(plain.allocator) {}

  Backend& backend;
  const Module module;
  const CompileOptions options;

 private:
  void* allocate(size_t bytes) override {
    void* memory = nullptr;
    check(rabbet_allocate(&source_, bytes, &memory));
    return memory;
  }
  void deallocate(void* memory, size_t bytes) noexcept override { rabbet_deallocate(&source_, memory, bytes); }
  bool is_remote() const override { return source_.is_remote != 0; }

  RabbetAllocator source_;
};

inline RabbetStatus optimize(void* self, RabbetObject* module, const RabbetCompileOptions* options,
                             RabbetObject** optimized) {
  return guard([&] {
    Step step(self, module, *options);
    *optimized = Handle::share(step.backend.optimize(step.module, step.options).handle());
  });
}

inline RabbetStatus generate(void* self, RabbetObject* module, const RabbetCompileOptions* options,
                             RabbetFunction* function) {
  return guard([&] {
    Step step(self, module, *options);
    *function = plain_function([run = step.backend.generate(step.module, step.options)](
                                   auto arguments, auto results, std::string_view) { run(arguments, results); });
  });
}

inline RabbetStatus export_library(void* self, RabbetObject* module, const RabbetCompileOptions* options,
                                   const RabbetExportOptions* library) {
  return guard([&] {
    Step step(self, module, *options);
    step.backend.export_library(step.module,
                                {library->path, library->shared != 0, library->target, library->cpu,
                                 library->size >= sizeof(RabbetExportOptions) && library->weights_file != 0},
                                step.options);
  });
}

}  // namespace detail

// Each of these replaces an earlier registration of the same name, for whatever is compiled afterwards.
inline void register_backend(const std::string& name, std::shared_ptr<Backend> backend) {
  if (!backend) throw Error(ErrorCode::InvalidArgument, "the back end " + name + " is null");
  const RabbetBackend plain = {sizeof(plain),
                               new std::shared_ptr<Backend>(std::move(backend)),
                               [](void* self) { delete static_cast<std::shared_ptr<Backend>*>(self); },
                               detail::optimize,
                               detail::generate,
                               detail::export_library};
  detail::check(rabbet_register_backend(name.c_str(), &plain));
}

inline void register_custom_call(const std::string& target, CustomCall handler) {
  detail::check(rabbet_register_custom_call(target.c_str(), detail::plain_function(std::move(handler))));
}

}  // namespace rabbet::inline v1
