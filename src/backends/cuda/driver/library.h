#pragma once

#include <memory>

#include "base/error.h"
#include "base/function_ref.h"

// Calling a C library that is loaded at run time.

namespace rabbet::cuda {

// A shared library, which is never unloaded.
class Library {
 public:
  // Throws Unimplemented if the system's loader cannot find it.
  Library(const char* file, std::string_view description);
  // Null if there is no such symbol.
  void* find(const char* symbol) const;

 private:
  void* handle_;
};

// A function that returns a status. Calling it throws unless that is zero.
template <typename Status, typename... Args>
class Call {
 public:
  Call(const Library& library, const char* symbol)
      : symbol_(symbol), function_(reinterpret_cast<Status (*)(Args...)>(library.find(symbol))) {}

  void operator()(Args... arguments) const { check(attempt(arguments...)); }

  // For a caller that expects some failure, and checks the rest.
  [[nodiscard]] Status attempt(Args... arguments) const {
    if (function_ == nullptr) throw unimplemented({}, "NVIDIA's libraries are too old to have {}", symbol_);
    return function_(arguments...);
  }
  void check(Status status) const {
    if (status != Status::Success) throw error_of(symbol_, status);
  }

 private:
  const char* symbol_;
  Status (*function_)(Args...);
};

// Whether RABBET_CUDA_STRICT is set, which makes each fallback to a slower path an error.
bool is_strict();
// The value of an environment variable that must be 0 or 1.
bool switch_named(const char* variable, bool if_unset);

// Runs `action` without throwing, for destructors. The process's first failure is a warning. Later ones most likely
// follow from it, and are not reported.
void clean_up(FunctionRef<void()> action) noexcept;

// `kDestroy` is a Call of the table that `kTable` returns.
template <auto kTable, auto kDestroy>
struct Destroyer {
  void operator()(auto* object) const {
    clean_up([&] { (kTable().*kDestroy)(object); });
  }
};

}  // namespace rabbet::cuda
