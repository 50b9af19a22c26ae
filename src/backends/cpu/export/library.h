#pragma once

#include <string>
#include <vector>

#include "backends/cpu/export/constants.h"
#include "backends/cpu/export/signature.h"
#include "plan/plan.h"

// A library on its way to being written.

namespace rabbet::cpu {

// One compiled form of a function: its only one, or that for so many rows of an open batch.
struct Slice {
  int64_t rows = 0;
  Module module;
  plan::ProgramPlan plan;
  Dims constants;  // Where each of the plan's is in the library's weights.

  // The writer fills these in as it generates code.
  int64_t workspace_bytes = 0;  // With the calling thread's scratch.
  std::string launch;           // Statements of C that run it, given `buffers`, `workspace` and `may_use_threads`.
};

struct Function {
  std::string name;  // An identifier.
  CSignature signature;
  std::vector<Slice> slices;  // The largest first.
};

struct Library {
  std::string weights_file() const { return name + ".weights"; }

  std::string name;        // Of its files.
  std::string identifier;  // Of its symbols.
  bool has_weights_file = false;
  std::vector<Function> functions;
  Constants weights;
};

}  // namespace rabbet::cpu
