#pragma once

#include <variant>

#include "backends/cuda/compile/memory.h"
#include "kernel/gpu/kernel.h"

namespace rabbet::cuda {

// What all the graphs of a program share as their steps are made.
struct Compilation {
  Memory memory;
  kernel::Lowered& lowered;
  plan::Target target;
  bool has_branches = true;  // Whether the driver has branch nodes in CUDA graphs.
};

// A loop's condition, which a kernel evaluates as it ends.
struct Test {
  const plan::Plan* condition = nullptr;
  Values arguments;
  plan::BufferId verdict = plan::kNoBuffer;
};

// Makes the kernels for one use of a graph. A step that needs a grid gets kernels of its own. Steps that one block can
// do are held back, and then fused into one kernel.
//
// Tiny values live in registers within a kernel. One that a later kernel reads is stored in a buffer, its *home*.
class Launcher {
 public:
  Launcher(Compilation& compilation, const plan::Plan& plan, Steps& steps);

  // Says that the plan's steps from `step` on have yet to read their operands. The graph's results count as read after
  // the last step.
  void reach(size_t step) { position_ = static_cast<int>(step); }

  void add(const plan::Copy& copy);
  // Adds `step` if kernels can do it, and returns whether they can. The caller must add the step's copies.
  bool add(const plan::Step& step);

  // The next three functions are for tiny values.
  void set_home(Value value, plan::BufferId home) { homes_[value.id()] = home; }
  // If `value` comes to need a home, it gets this one.
  void offer_home(Value value, plan::BufferId home) { offers_[value.id()] = home; }
  // Gives a home to a value that the caller's next step writes.
  plan::BufferId make_home(Value value);

  // These ask for a value to be in a buffer, or for a test to be evaluated. That has been done once `settle` returns.
  // All values are read before any is written.
  plan::BufferId buffer_of(Value value);
  void move(Value value, plan::BufferId to);
  void test(Test test) { test_ = std::move(test); }
  // Launches what is held back, unless that only computes on tiny values and nothing is asked of it.
  void settle();

 private:
  using Work = std::variant<plan::Copy, const plan::Step*>;
  using Build = FunctionRef<void(kernel::gpu::Kernel& kernel, kernel::Frame& frame)>;

  void hold(Work work, int64_t threads, bool is_heavy);
  void flush();
  void finish_held(kernel::gpu::Kernel& kernel, kernel::Frame& frame);
  void launch_grids(const plan::Step& step);
  std::optional<std::vector<const plan::Step*>> few_steps_for(const Values& reads) const;
  void launch(const std::string& name, kernel::gpu::Grid grid, Location location, Build build);

  void import(kernel::Frame& frame, Value value);
  void lower(kernel::Frame& frame, const Work& work);
  void note_writes(const plan::Plan& plan, const plan::Step& step);

  Compilation& compilation_;
  Memory& memory_;
  const plan::Plan& plan_;
  Steps& steps_;
  int position_ = 0;
  std::vector<int> last_reads_;                 // By value.
  std::vector<plan::BufferId> homes_, offers_;  // By value.
  std::vector<const plan::Step*> writers_;      // By value.

  std::vector<Work> held_;
  int heavy_ = 0;  // How many held steps are more than straight-line code on tiny values.
  int64_t threads_ = 1;
  std::vector<std::pair<Value, plan::BufferId>> moves_;
  std::optional<Test> test_;
  std::vector<plan::BufferId> written_;  // The buffers that the kernel being built writes.
};

// Whether the step only computes on tiny values, without loops, so that any thread may repeat it.
bool is_light(const plan::Plan& plan, const plan::Step& step);

}  // namespace rabbet::cuda
