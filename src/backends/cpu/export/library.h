#pragma once

#include <string>
#include <vector>

#include "backends/cpu/export/constants.h"
#include "backends/cpu/export/signature.h"
#include "plan/plan.h"

// The in-memory description of a library that is being exported.

namespace rabbet::cpu {

// One compiled variant of a function. A function of fixed shapes has a single slice. One with an open (dynamic) batch
// axis has a slice for each of a few numbers of rows.
struct Slice {
  int64_t rows = 0;
  Module module;
  plan::ProgramPlan plan;
  Dims constants;  // The offset of each of the plan's constants in the library's weights.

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

  std::string name;        // The stem of its file names.
  std::string identifier;  // The prefix of its symbols.
  bool has_weights_file = false;
  std::vector<Function> functions;
  Constants weights;
};

}  // namespace rabbet::cpu
