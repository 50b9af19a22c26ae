#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/digest.h"
#include "ir/module.h"
#include "plan/fusion.h"
#include "plan/nest.h"
#include "plan/target.h"

// All that is decided about a program before code is written: what is stored and where, and what runs when.

namespace rabbet::plan {

// Entering a program from Python takes at least this long.
inline constexpr double kCallCycles = 12'000;

using BufferId = int;
inline constexpr BufferId kNoBuffer = -1;

struct Buffer {
  int64_t bytes = 0;
  int argument = -1;   // Its place among the entry point's buffers, unless it is in the workspace.
  int64_t offset = 0;  // In the workspace.
  int depth = 0;       // How many ForAlls are around it. Each trip of one has a workspace of its own.
  // If there is one, this is the element of it that belongs to the current trip.
  BufferId stack = kNoBuffer;
};

struct Copy {
  BufferId from = kNoBuffer;
  BufferId to = kNoBuffer;
  const Literal* fill = nullptr;  // The scalar to repeat, if there is no `from`.
  std::string_view reason;
};

// A loop's body reads `current` and writes `next`, and then the two trade addresses.
struct Swap {
  BufferId current = kNoBuffer;
  BufferId next = kNoBuffer;
};

struct Plan;

// A nest's part in a fork: see forks.h.
enum class Branching : uint8_t {
  None,
  Forks,  // It may be left to run until the next that joins.
  Joins,
};

// Runs a nest, or else `node`. A nest's node is its last root.
struct Step {
  const Node* node = nullptr;
  std::optional<Nest> nest;
  Values reads;  // As storage_of names them, once for each way that they are read.
  Values writes;
  std::vector<Copy> copies;  // Made first.
  std::vector<Plan> regions;
  int64_t trip_bytes = 0;  // Of a ForAll: the workspace of one trip.
  Branching branching = Branching::None;
};

// Of one use of a graph. Tiny values have no buffers: they live in registers.
struct Plan {
  const Graph* graph = nullptr;
  std::vector<Placement> placements;  // By node.
  std::vector<BufferId> buffers;      // By value.
  std::vector<Step> steps;
  std::vector<Copy> copies;  // Made last, for the results that are not yet where they belong.
  std::vector<Swap> swaps;   // Of a loop's body.
  double cycles = 0;         // Infinite if nothing bounds it.

  BufferId buffer_of(Value value) const { return buffers[storage_of(value).id()]; }
};

// A GEMM's packed weights, which the host may keep from one run to the next for as long as their source is unchanged.
struct KeptPack {
  int64_t source = 0;  // Among the entry point's buffers: a parameter or a constant.
  int64_t bytes = 0;
  Digest layout;  // Of the ops that make it from the source, so that programs can share it.
};

struct ProgramPlan {
  std::unique_ptr<IndexSpace> space = std::make_unique<IndexSpace>();
  Plan entry;
  std::vector<Buffer> buffers;
  std::vector<Literal> constants;  // The entry point's buffers after the parameters and the results.
  Dims overwritten;                // The tiny parameters whose memory a result takes that is not tiny.
  std::vector<KeptPack> kept_packs;
  int64_t workspace_bytes = 0;
  Costs costs = {};  // What its estimates rest on.
};

// The plan points into `module`.
ProgramPlan plan_program(const Module& module, const Target& target);

std::string to_string(const ProgramPlan& program);

}  // namespace rabbet::plan
