#pragma once

#include <string>

#include "backends/cpu/export/library.h"

namespace rabbet::cpu {

// The parts of a generated header that depend on the target.
struct HeaderFacts {
  std::string about;        // Lines for its opening comment.
  std::string needs;        // The end of the sentence "A call allocates ...".
  bool has_system = false;  // Whether the library has threads and files, and checks its CPU.
};

std::string header_text(const Library& library, const HeaderFacts& facts);

// The library's identifier in capitals.
std::string macro_prefix(const Library& library);

}  // namespace rabbet::cpu
