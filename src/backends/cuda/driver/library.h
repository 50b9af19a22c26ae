#pragma once

#include <memory>

#include "base/error.h"
#include "base/function_ref.h"

// Calling a C library that is loaded at run time.

namespace rabbet::cuda {

// It stays loaded for good.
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

// Whether RABBET_CUDA_STRICT makes an error of each slower way that would otherwise stand in for a faster one.
bool is_strict();
// The value of a variable that is 0 or 1.
bool switch_named(const char* variable, bool if_unset);

// For destructors. The process's first failure is a warning, and the rest most likely follow from it.
void clean_up(FunctionRef<void()> action) noexcept;

// `kDestroy` is a Call of the table that `kTable` returns.
template <auto kTable, auto kDestroy>
struct Destroyer {
  void operator()(auto* object) const {
    clean_up([&] { (kTable().*kDestroy)(object); });
  }
};

}  // namespace rabbet::cuda
