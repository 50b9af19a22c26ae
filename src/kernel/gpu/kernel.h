#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "kernel/lower/frame.h"

namespace rabbet::kernel::gpu {

struct Grid {
  int64_t blocks = 1, threads = 1;
};

// A kernel that is being built. Each of its threads holds all tiny values and takes the same way through the program's
// loops and branches. The threads share out the work on memory, and wait for each other after each piece of it.
class Kernel final : public Procedure {
 public:
  Kernel(const plan::ProgramPlan& plan, const plan::Target& target, Lowered& lowered, std::string name, Grid grid);

  void run_nest(Frame& frame, const plan::Step& step) override;
  void run_sort(Frame& frame, const plan::Step& step) override;
  void copy(Val to, Val from, int64_t bytes) override;
  void fill(Val to, const Literal& scalar, int64_t bytes) override;

  // Adds it to the program, and returns its name there.
  std::string finish();
  // The buffers whose addresses it takes.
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

  // A trip of a ForAll.
  struct Trip {
    Val number;
    plan::BufferId workspaces = plan::kNoBuffer;  // Of all trips, which have `bytes` each.
    int64_t bytes = 0;
    bool has_block = false;  // Or else one thread.
  };
  // Builds `body` as if that block or thread were the whole grid, and with the trip's own buffers.
  void as_trip(const Trip& trip, FunctionRef<void()> body);

  // Deals out `total` things, `in_block` to each block and there to `hands` in turn. Where a thing does not `exist`,
  // another that does stands in for it, so all threads stay together.
  void deal(int64_t total, int64_t in_block, const Index& hand, int64_t hands,
            FunctionRef<void(const Index& number, Val exists)> visit);
  // The same with a hand for each thread, and only for the things that exist.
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
// How many threads one block needs for all of `step`, its own copies apart. Nothing if it takes more than a block.
std::optional<int64_t> threads_for(const plan::ProgramPlan& program, const plan::Step& step);

// Stores one element at once.
void store(Procedure& procedure, const Array& array, const Index& offset, Element element);

}  // namespace rabbet::kernel::gpu
