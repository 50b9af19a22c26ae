#pragma once

#include <optional>
#include <string>
#include <vector>

#include "codegen/machine.h"
#include "plan/plan.h"
#include "runtime/backend.h"

namespace rabbet::cpu {

// A compiled program that is not yet loaded or linked.
struct Image {
  // A run's workspace is the program's own, and then the scratch of each worker that the host has.
  int64_t scratch_offset() const;
  // The most that a run takes of any thread's stack, custom calls aside.
  int64_t stack_bytes() const;

  std::string name;
  std::vector<std::string> objects;
  std::vector<Literal> constants;      // The entry point's buffers after the parameters and the results.
  std::vector<GraphPtr> custom_calls;  // By site. Each is the last node of a graph of its own.
  std::vector<plan::KeptPack> kept_packs;
  int64_t workspace_bytes = 0;
  int64_t scratch_bytes = 0;  // For each worker.
  bool is_short = false;
  bool flushes_subnormals = false;
  // The optimised module, if a variant without assists may yet be compiled from it: see race.h.
  std::optional<Module> source;

  // These are not saved.
  std::vector<std::string> externals;  // Without the prefix.
  std::vector<runtime::Kernel> kernels;
  bool is_provisional = false;
  bool uses_tiles = false;  // AMX's.
};

// `prefix` goes before the name of each function that the objects define, or want from src/support.
Image make_image(std::string name, const plan::ProgramPlan& plan, const codegen::Machine& machine,
                 const runtime::CompileOptions& options, std::string_view prefix = {});

void write_image(const Image& image, ArchiveWriter& archive);
Image read_image(ArchiveReader& archive);

}  // namespace rabbet::cpu
