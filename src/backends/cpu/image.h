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

// The stack reserved for the routines of src/support, the host's own frames, and a signal handler.
inline constexpr int64_t kHostStackBytes = 48 << 10;

// A compiled program that is not yet loaded or linked.
struct Image {
  // Where the workers' scratch starts in a run's workspace, after the program's own temporaries.
  int64_t scratch_offset() const;
  // The most that a run takes of any thread's stack, custom calls aside.
  int64_t stack_bytes() const;

  std::string name;
  std::vector<std::string> objects;
  std::vector<Literal> constants;      // The entry point's buffers after the parameters and the results.
  std::vector<GraphPtr> custom_calls;  // By call site. Each call is the last node of its own graph.
  std::vector<plan::KeptPack> kept_packs;
  int64_t workspace_bytes = 0;
  int64_t scratch_bytes = 0;  // For each worker.
  bool is_short = false;
  bool flushes_subnormals = false;
  Tier tier = Tier::Full;
  bool is_open_ended = false;                   // Whether it has a loop with an unknown trip count.
  std::chrono::microseconds time_to_compile{};  // An estimate, for the Full tier.
  bool may_avoid_assists = false;               // See race.h.
  // The optimised module, if another tier or a variant without assists may yet be compiled from it.
  std::optional<Module> source;

  // These are not saved.
  std::shared_ptr<const kernel::Program> kernel_ir;  // For the Bytecode tier, in place of objects.
  std::vector<std::string> externals;                // The support routines it calls, without their prefix.
  std::vector<runtime::Kernel> kernels;
  bool is_provisional = false;
  bool uses_tiles = false;  // Whether it uses AMX's tile registers.
};

// Symbol prefixes, for the functions that the objects define and for those that they import from src/support.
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
