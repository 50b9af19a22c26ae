#pragma once

#include <string>
#include <vector>

#include "backends/cpu/export/library.h"
#include "backends/cpu/export/processors.h"
#include "backends/cpu/image.h"
#include "runtime/lapack/routines.h"

// The C++ that is written to go round a library's machine code.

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

// The functions of the header. It includes the header as kHeaderFile, and any weights from kWeightsFile.
std::string host_text(const NativeLibrary& native);
inline constexpr const char *kHeaderFile = "header.h", *kWeightsFile = "weights";
// The Slice::launch of the program with this number.
std::string launch_text(size_t number);

// Sorts and transforms, at the machine's level of vector instructions. Empty if it has none.
std::string routines_text(const NativeLibrary& native);
// Likewise for linear algebra.
std::string algebra_text(const NativeLibrary& native);

}  // namespace rabbet::cpu
