#pragma once

#include <algorithm>
#include <atomic>
#include <cstring>
#include <mutex>
#include <optional>

#include "base/export.h"
#include "client/client.h"
#include "client/interface.h"
#include "rabbet/abi.h"

// This folder implements the C ABI of include/rabbet/abi.h on top of src/client. This header has the reference-counted
// objects behind its handles, and the conversions between exceptions and statuses.

struct RabbetObject {
  virtual ~RabbetObject() = default;
  std::atomic<int64_t> references = 1;
};

namespace rabbet::api {

struct Releaser {
  void operator()(RabbetObject* object) const { rabbet_release(object); }
};
using Owned = std::unique_ptr<RabbetObject, Releaser>;

template <typename T>
T& object_as(RabbetObject* object) {
  if (auto* found = dynamic_cast<T*>(object)) return *found;
  throw invalid({}, "a handle is null or of the wrong kind");
}

// Calls `work`, and returns any exception as a status.
RabbetStatus report(FunctionRef<void()> work);
// The same for work that reads, builds, compiles or prints a program, and so needs a deep stack.
RabbetStatus report_compiling(FunctionRef<void()> work);
// The inverse of report(): throws the error in a non-null status, and releases it.
void check(RabbetStatus status);

inline Dims dims_of(RabbetInts ints) { return {ints.items, ints.items + ints.count}; }
inline std::string string_of(const char* text) { return text != nullptr ? text : ""; }
inline std::vector<Type> all_types_of(const Values& inputs, const std::vector<Type>& results) {
  std::vector<Type> types = types_of(inputs);
  types.insert(types.end(), results.begin(), results.end());
  return types;
}
// The type that `shape` describes. The layout is validated, but is not part of the result.
Type type_of(const RabbetShape& shape);
// The result points into `type` and `layout`.
RabbetShape shape_of(const Type& type, const Dims& layout = {});

// Copies a caller's struct over `defaults`. The struct may be from an earlier release, and so shorter.
template <typename Options>
Options whole(const Options* given, Options defaults = {}) {
  if (given != nullptr) std::memcpy(&defaults, given, std::min(given->size, sizeof(Options)));
  return defaults;
}

class Signature {
 public:
  // `types` have their dimensions in memory order; the signature shows the logical shapes that `layouts` imply.
  // `layouts` may be empty, for row-major.
  Signature(std::string name, std::vector<Type> types, size_t parameter_count, client::Layouts layouts = {});
  Signature(const Module& module, std::string_view backend, client::Layouts layouts);
  Signature(const Signature&) = delete;

  const RabbetSignature& plain() const { return plain_; }
  const std::vector<Type>& types() const { return types_; }
  const client::Layouts& layouts() const { return layouts_; }

 private:
  std::string name_, backend_;
  std::vector<Type> types_;
  client::Layouts layouts_;
  std::vector<RabbetShape> shapes_;
  Dims donors_;
  RabbetSignature plain_;
};

struct Described : RabbetObject {
  Described(const Module& module, std::string_view backend, client::Layouts layouts)
      : signature(module, backend, std::move(layouts)) {}
  Described(std::string name, const std::vector<Type>& parameters)
      : signature(std::move(name), parameters, parameters.size()) {}

  const Signature signature;
};

struct ModuleObject final : Described {
  explicit ModuleObject(Module given) : Described(given, {}, {}), module(std::move(given)) {}
  ModuleObject(client::Optimized given, client::Layouts layouts)
      : Described(given.module, given.backends.front()->name(), std::move(layouts)),
        module(given.module),
        optimized(std::move(given)) {}

  // The module before any optimisation or change of layout.
  const Module& original() const { return source ? *source : module; }

  const Module module;
  const std::optional<client::Optimized> optimized;
  std::optional<Module> source;
  std::once_flag has_text;
  std::string text;
};

// Wraps the caller's allocator, or the process's shared pool if the caller gave none.
class ForeignAllocator final : public runtime::Allocator {
 public:
  explicit ForeignAllocator(const RabbetAllocator& plain) : plain_(plain) {}
  std::byte* allocate(int64_t bytes) override;
  void release(std::byte* block, int64_t bytes) override;
  bool is_remote() const override { return plain_.is_remote != 0; }

 private:
  RabbetAllocator plain_;
};

}  // namespace rabbet::api
