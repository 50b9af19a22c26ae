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

// The planner makes every decision about a program before code is written: what is stored and where, and what runs
// when. For each graph, it runs these phases in order:
//
//   fusion.h    groups ops into stages, each of which is one loop nest with stored outputs
//   steps.h     groups stages into nests that share tiles, and puts the resulting steps in order
//   nest.h      cuts each nest into tiles, and gives each stage a schedule (schedule.h)
//   buffers.h   gives each stored value a buffer, which arena.h places in the workspace
//
// kernel/lower then turns the plan into kernel IR.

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
  // If set, this buffer is the current ForAll trip's element of the buffer `stack`.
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
  Forks,  // The nest may run at any time up to the next step that joins.
  Joins,
};

// A step runs its nest if it has one, and otherwise `node`. For a nest, `node` is the root of its last stage.
struct Step {
  const Node* node = nullptr;
  std::optional<Nest> nest;
  Values reads;  // The storage_of() each input, listed once for each way that it is read.
  Values writes;
  std::vector<Copy> copies;  // These run before the step.
  std::vector<Plan> regions;
  int64_t trip_bytes = 0;  // For a ForAll, the size of one trip's workspace.
  Branching branching = Branching::None;
};

// The plan for one use of a graph. Tiny values have no buffers: they live in registers.
struct Plan {
  const Graph* graph = nullptr;
  std::vector<Placement> placements;  // By node.
  std::vector<BufferId> buffers;      // By value.
  std::vector<Step> steps;
  std::vector<Copy> copies;  // These run last, for the results that are not yet where they belong.
  std::vector<Swap> swaps;   // For a loop's body, the carries that are double-buffered.
  double cycles = 0;         // Infinite if nothing bounds it.

  BufferId buffer_of(Value value) const { return buffers[storage_of(value).id()]; }
};

// A GEMM's packed weights, which the host may keep from one run to the next for as long as their source is unchanged.
struct KeptPack {
  int64_t source = 0;  // An index among the entry point's buffers: a parameter or a constant.
  int64_t bytes = 0;
  Digest layout;  // A digest of the ops that make the pack from its source, so that programs can share it.
};

struct ProgramPlan {
  std::unique_ptr<IndexSpace> space = std::make_unique<IndexSpace>();
  Plan entry;
  std::vector<Buffer> buffers;
  std::vector<Literal> constants;  // The entry point's buffers after the parameters and the results.
  Dims overwritten;                // The tiny parameters whose memory is reused by a result that is not tiny.
  std::vector<KeptPack> kept_packs;
  int64_t workspace_bytes = 0;
  Costs costs = {};  // The cost model behind the plan's estimates.
};

// The plan points into `module`.
ProgramPlan plan_program(const Module& module, const Target& target);

std::string to_string(const ProgramPlan& program);

}  // namespace rabbet::plan
