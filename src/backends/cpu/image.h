#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "backends/cpu/tiers.h"
#include "codegen/machine.h"
#include "plan/plan.h"
#include "runtime/backend.h"

namespace rabbet::cpu {

// For the routines of src/support, the host's own frames, and a signal's.
inline constexpr int64_t kHostStackBytes = 48 << 10;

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
  Tier tier = Tier::Full;
  bool is_open_ended = false;                   // Whether it has a loop whose number of trips is not known.
  std::chrono::microseconds time_to_compile{};  // An estimate, for the Full tier.
  bool may_avoid_assists = false;               // See race.h.
  // The optimised module, if another tier or a variant without assists may yet be compiled from it.
  std::optional<Module> source;

  // These are not saved.
  std::shared_ptr<const kernel::Program> kernel_ir;  // For the Bytecode tier, in place of objects.
  std::vector<std::string> externals;                // Without the prefix.
  std::vector<runtime::Kernel> kernels;
  bool is_provisional = false;
  bool uses_tiles = false;  // AMX's.
};

// What goes before the name of each function that the objects define, and of each that they want from src/support.
struct Prefixes {
  std::string functions, externals;
};

Image make_image(std::string name, const plan::ProgramPlan& plan, const codegen::Machine& machine,
                 const runtime::CompileOptions& options, const Prefixes& prefixes = {});

// What may differ between the images of one module. They all have the same buffers and custom calls.
struct Variation {
  runtime::Tiering tiering = runtime::Tiering::None;
  bool avoids_assists = false;
  const std::atomic<int32_t>* cancelled = nullptr;
  runtime::FloatMode floats = runtime::FloatMode::Strict;
  bool profiles = false;
};
using Recompile = std::function<Image(const Module& source, const Variation& variation)>;

void write_image(const Image& image, ArchiveWriter& archive);
Image read_image(ArchiveReader& archive);

}  // namespace rabbet::cpu
