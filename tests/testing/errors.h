#pragma once

#include <string>

#include "base/error.h"
#include "base/function_ref.h"

namespace rabbet::testing {

// What `action` throws, with its location. An error of another code, or none, says so instead.
inline std::string error_of(FunctionRef<void()> action, ErrorCode code = ErrorCode::InvalidArgument) {
  try {
    action();
  } catch (const Error& error) {
    return error.code() == code ? error.what() : text("an error of code {}", static_cast<int>(error.code()));
  }
  return "no error";
}

}  // namespace rabbet::testing
