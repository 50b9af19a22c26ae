#pragma once

#include <string>
#include <vector>

#include "backends/cpu/export/library.h"
#include "backends/cpu/export/processors.h"
#include "backends/cpu/image.h"
#include "runtime/lapack/routines.h"

// Generates the C++ host code that surrounds an exported library's machine code.

namespace rabbet::cpu {

// The code of one slice.
struct NativeProgram {
  Image image;
  std::string entry;
  std::vector<runtime::lapack::Invocation> lapack_calls;  // By site.
};

struct NativeLibrary {
  bool has_lapack() const;
  bool calls(const std::string& external) const;

  const Library& library;
  std::vector<NativeProgram> programs;
  Requirements requirements;
  int64_t stack_bytes = 0;
  int64_t worker_bytes = 0;  // What each thread of the pool needs, for its tiles or for a whole slice.
};

// The source that defines the header's functions. It includes the header as kHeaderFile, and embeds any weights from
// kWeightsFile.
std::string host_text(const NativeLibrary& native);
inline constexpr const char *kHeaderFile = "header.h", *kWeightsFile = "weights";
// The Slice::launch of the program with this number.
std::string launch_text(size_t number);

// The source of the sort and FFT routines, for the target's vector ISA. Empty if the library calls none.
std::string routines_text(const NativeLibrary& native);

}  // namespace rabbet::cpu
