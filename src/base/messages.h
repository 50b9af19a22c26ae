#pragma once

#include <string>

#include "base/error.h"
#include "base/function_ref.h"

namespace rabbet {

// For a function that Python calls through ctypes. Runs `work`, and returns null or the message of what it threw, which
// lasts until the thread's next failure.
inline const char* message_from(FunctionRef<void()> work) {
  thread_local std::string message;
  try {
    work();
    return nullptr;
  } catch (...) {
    message = current_error().what();
    return message.c_str();
  }
}

}  // namespace rabbet
