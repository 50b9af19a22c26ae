#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "base/error.h"

// Each fuzzer defines this. It may refuse its input with any error but one that blames Rabbet.
void read_input(std::string_view bytes);

// NOLINTNEXTLINE(readability-identifier-naming, misc-definitions-in-headers): libFuzzer calls it, once a program.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    read_input({reinterpret_cast<const char*>(data), size});
  } catch (const rabbet::Error& error) {
    if (error.code() != rabbet::ErrorCode::Internal) return 0;
    std::fprintf(stderr, "%s\n", error.what());
    std::abort();
  }
  return 0;
}
