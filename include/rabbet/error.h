#pragma once

#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "rabbet/abi.h"

namespace rabbet::inline v1 {

// Numbered as in PJRT. A handler of XLA's FFI may give any other of PJRT's numbers.
enum class ErrorCode : int32_t {
  Cancelled = 1,
  Unknown = 2,
  InvalidArgument = 3,
  AlreadyExists = 6,
  ResourceExhausted = 8,
  FailedPrecondition = 9,
  Unimplemented = 12,
  Internal = 13,
};

// The type of every exception that Rabbet throws. If a callback throws an Error, its code and message reach the caller;
// any other exception becomes an Error with the code Unknown.
class Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message) : std::runtime_error(message), code_(code) {}
  ErrorCode code() const { return code_; }

 private:
  ErrorCode code_;
};

namespace detail {

class Handle {
 public:
  explicit Handle(RabbetObject* owned = nullptr) : object_(owned) {}
  Handle(const Handle& other) : object_(share(other.object_)) {}
  Handle& operator=(Handle other) {
    std::swap(object_, other.object_);
    return *this;
  }
  ~Handle() { rabbet_release(object_); }

  static RabbetObject* share(RabbetObject* object) {
    rabbet_retain(object);
    return object;
  }
  RabbetObject* get() const { return object_; }
  RabbetObject** out() { return &object_; }

 private:
  RabbetObject* object_;
};

inline void check(RabbetStatus status) {
  if (status == nullptr) return;
  const Handle error(status);
  throw Error(static_cast<ErrorCode>(rabbet_error_code(status)), rabbet_error_message(status));
}

// Runs a callback from the library, and turns any exception into a status, as none may cross the C ABI.
template <typename Work>
RabbetStatus guard(const Work& work) noexcept {
  constexpr auto kUnknown = static_cast<int32_t>(ErrorCode::Unknown);
  try {
    work();
    return nullptr;
  } catch (const Error& error) {
    return rabbet_error_new(static_cast<int32_t>(error.code()), error.what());
  } catch (const std::exception& error) {
    return rabbet_error_new(kUnknown, error.what());
  } catch (...) {
    return rabbet_error_new(kUnknown, "a callback threw an exception");
  }
}

inline RabbetInts view_of(const std::vector<int64_t>& items) { return {items.data(), items.size()}; }
inline std::vector<int64_t> copy_of(RabbetInts ints) { return {ints.items, ints.items + ints.count}; }

}  // namespace detail
}  // namespace rabbet::inline v1
