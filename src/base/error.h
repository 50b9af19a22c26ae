#pragma once

#include <cstdint>
#include <exception>
#include <memory>
#include <string>
#include <string_view>

#include "base/text.h"

namespace rabbet {

// Where the user wrote something. Cheap to copy, as every node has one.
class Location {
 public:
  struct Source {
    std::string file;
    int line = 0;
    int column = 0;
    std::string name;  // The front end's name for the op, such as "jit(f)/sin".
  };

  Location() = default;
  explicit Location(Source source) : source_(std::make_shared<const Source>(std::move(source))) {}

  explicit operator bool() const { return source_ != nullptr; }
  const Source* operator->() const { return source_.get(); }

 private:
  std::shared_ptr<const Source> source_;
};

// "file:line:column", or as much of that as is known.
std::string to_string(const Location& location);

// Numbered as PJRT and the FFI number them.
enum class ErrorCode : uint8_t {
  Cancelled = 1,
  Unknown = 2,
  InvalidArgument = 3,
  DeadlineExceeded = 4,
  NotFound = 5,
  AlreadyExists = 6,
  PermissionDenied = 7,
  ResourceExhausted = 8,
  FailedPrecondition = 9,
  Aborted = 10,
  OutOfRange = 11,
  Unimplemented = 12,
  Internal = 13,
  Unavailable = 14,
  DataLoss = 15,
  Unauthenticated = 16,
};

// The one exception type. It is caught at every C boundary and never thrown through generated code.
class Error : public std::exception {
 public:
  Error(ErrorCode code, std::string message, Location location = {});

  ErrorCode code() const { return code_; }
  const std::string& message() const { return message_; }
  const Location& location() const { return location_; }
  // The location, then the message.
  const char* what() const noexcept override { return what_.c_str(); }

 private:
  ErrorCode code_;
  std::string message_;
  Location location_;
  std::string what_;
};

// Records the size of a failed allocation, for the message of the std::bad_alloc that follows. It allocates nothing.
void note_refusal(size_t bytes);

// The exception being handled, as an Error. Call it only inside a catch block.
Error current_error();

// One line on the standard error stream, about something that Rabbet could work around.
void warn(std::string_view message);

template <typename... Args>
[[nodiscard]] Error invalid(const Location& where, std::string_view pattern, const Args&... arguments) {
  return {ErrorCode::InvalidArgument, text(pattern, arguments...), where};
}

template <typename... Args>
[[nodiscard]] Error unimplemented(const Location& where, std::string_view pattern, const Args&... arguments) {
  return {ErrorCode::Unimplemented, text(pattern, arguments...), where};
}

// A broken invariant: Rabbet's fault, not the user's.
template <typename... Args>
[[nodiscard]] Error bug(std::string_view pattern, const Args&... arguments) {
  return {ErrorCode::Internal, "bug in Rabbet: " + text(pattern, arguments...)};
}

}  // namespace rabbet
