#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "kernel/lower/frame.h"

// This folder lowers planned steps to kernel IR for GPUs: it maps each stage's iterations onto blocks and threads
// (stage.h), and builds the kernels for sorts (sort.h, radix.h) and for ForAll (for_all.h).

namespace rabbet::kernel::gpu {

struct Grid {
  int64_t blocks = 1, threads = 1;
};

// A GPU kernel under construction. Every thread holds all tiny values (those kept in registers) and takes the same path
// through loops and branches. The threads divide the work on arrays, with a barrier after each piece of it.
class Kernel final : public Procedure {
 public:
  Kernel(const plan::ProgramPlan& plan, const plan::Target& target, Lowered& lowered, std::string name, Grid grid);

  void run_nest(Frame& frame, const plan::Step& step) override;
  void run_sort(Frame& frame, const plan::Step& step) override;
  void copy(Val to, Val from, int64_t bytes) override;
  void fill(Val to, const Literal& scalar, int64_t bytes) override;

  // Adds the kernel to the program, and returns its name there.
  std::string finish();
  // The buffers whose addresses are the kernel's parameters.
  const std::vector<plan::BufferId>& arguments() const { return arguments_; }

  const Grid& grid() const { return grid_; }
  Index thread() {
    return grid_.threads == 1 ? Index(0) : indexer.index_of(builder.thread_number(), {0, grid_.threads - 1});
  }
  Index block() {
    return grid_.blocks == 1 ? Index(0) : indexer.index_of(builder.block_number(), {0, grid_.blocks - 1});
  }

  // The most elements that a thread takes in any piece of the work so far.
  int64_t elements_per_thread() const { return elements_per_thread_; }
  void note_work(int64_t elements) { elements_per_thread_ = std::max(elements_per_thread_, elements); }

  // One iteration of a ForAll.
  struct Trip {
    Val number;
    plan::BufferId workspaces = plan::kNoBuffer;  // The buffer that holds every iteration's workspace, of `bytes` each.
    int64_t bytes = 0;
    bool has_block = false;  // Whether it gets a whole block, or one thread.
  };
  // Builds `body` as if the iteration's block or thread were the whole grid, with the iteration's own buffers.
  void as_trip(const Trip& trip, FunctionRef<void()> body);

  // Distributes `total` items, `in_block` to each block, and within a block round-robin to `hands` workers (threads or
  // teams), of which this is number `hand`. Past the end, `visit` gets a clamped number and a false `exists`, so that
  // all threads stay converged. With 10 items, 6 to a block and 4 hands, hand 1 of block 1 visits 7, and then 9 with
  // `exists` false.
  void deal(int64_t total, int64_t in_block, const Index& hand, int64_t hands,
            FunctionRef<void(const Index& number, Val exists)> visit);
  // The same with each thread as a worker. It visits only the items that exist.
  void deal(int64_t total, int64_t in_block, FunctionRef<void(const Index& number)> visit);
  // Has the block's first thread run `body` as if it were the only one.
  void alone(FunctionRef<void()> body);
  void synchronize();

  // Shared memory, which lasts until the piece of work that asks for it is done.
  Array shared_array(ElementType type, int64_t size);
  // Builds one piece of work, after which the block synchronizes, unless the kernel then ends.
  void piece(FunctionRef<void()> body);

 private:
  Val locate(plan::BufferId buffer) override;
  void with_tiny_results(Frame& frame, const plan::Step& step, FunctionRef<void()> body);
  void store_words(Val to, int64_t bytes, FunctionRef<Val(Kind word, Val offset)> word_at);

  Grid grid_;
  std::optional<Trip> trip_;
  int64_t elements_per_thread_ = 1;
  std::vector<plan::BufferId> arguments_;
  Vals parameters_;
  int64_t shared_bytes_ = 0, most_shared_bytes_ = 0;
};

// The grid that copies or fills this many bytes.
Grid grid_for_bytes(int64_t bytes);
// The threads that one block needs to run `step`, not counting `step.copies`. Nothing if it needs more than one block.
std::optional<int64_t> threads_for(const plan::ProgramPlan& program, const plan::Step& step);

// Stores one element immediately, without batching it with its neighbours.
void store(Procedure& procedure, const Array& array, const Index& offset, Element element);

}  // namespace rabbet::kernel::gpu
