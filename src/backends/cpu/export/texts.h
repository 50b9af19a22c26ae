#pragma once

#include <string>
#include <vector>

#include "backends/cpu/export/processors.h"
#include "backends/cpu/export/signature.h"
#include "backends/cpu/image.h"
#include "runtime/lapack/routines.h"

// The sources that are written for one library.

namespace rabbet::cpu {

struct Description {
  std::string name;        // Of its files.
  std::string identifier;  // Of its symbols.
  std::string library_file;
  bool is_shared;
  const Image& image;
  const codegen::Machine& machine;
  Requirements requirements;
  CSignature signature;
  std::vector<runtime::lapack::Invocation> lapack_calls;  // By site.
};

std::string header_text(const Description& library);
std::string cmake_text(const Description& library);

// The functions of the header. It includes the header as kHeaderFile, and constant i from constant_file(i).
std::string host_text(const Description& library);
inline constexpr const char* kHeaderFile = "header.h";
std::string constant_file(size_t number);

// Sorts and transforms, at the machine's level of vector instructions. Empty if it has none.
std::string routines_text(const Description& library);
// Likewise for linear algebra.
std::string algebra_text(const Description& library);

}  // namespace rabbet::cpu
