#pragma once

#include <string>
#include <unordered_map>

#include "kernel/lower/indexer.h"
#include "kernel/lower/lower.h"

namespace rabbet::kernel {

class Frame;

// A function that is being built, and how it reaches the program's memory.
class Procedure {
 public:
  // The entry point.
  Procedure(const plan::ProgramPlan& plan, const plan::Target& target, Lowered& lowered);
  // A function that `caller` is about to call. Its first parameter is a closure, which holds what it captures.
  Procedure(Procedure& caller, std::string name);
  virtual ~Procedure() = default;

  // Makes this function a support::Trip of a ForAll, and returns the trip's number. Calls of reserve() then add to
  // `workspace_bytes`.
  Val start_trip(int64_t& workspace_bytes);

  // Makes this function a part of the entry point, which reaches memory as that does. It is called with
  // `entry_arguments()`, after its closure.
  void start_part_of_entry();
  bool is_entry() const { return arguments_ && !caller_; }
  Vals entry_arguments() const { return {arguments_, workspace_, context_}; }

  Val context();
  // One of the entry point's buffers.
  Val argument(int64_t number);
  Val address_of(plan::BufferId buffer);
  // Workspace that nothing else in the program uses.
  Val reserve(int64_t bytes);

  // Makes a scalar of the caller's available here, as a constant or through the closure.
  Val capture(Val outer);
  // What each call of `capture` so far gave: a constant, or a place in the closure.
  const Dims& captures() const { return captures_; }
  size_t closure_size() const { return captured_.size(); }
  // Emits the caller's stores of all that was captured, and returns the closure's address.
  Val closure();
  // The same, in memory that no other call takes.
  Val lasting_closure();
  // Stores 8-byte `words` in an array on the stack, and returns its address. The next call may overwrite it.
  Val pass(const Vals& words);

  // Counts the cycles of code that has just been built.
  void spend(double code_cycles);
  // Counts the cycles of one call from here, which `spending` divides among functions. They stay cold only if
  // the `whole` call is negligible.
  void spend_in_callees(const Spending& spending, double whole);
  // Ends the function, and gives it its estimate of cycles.
  std::unique_ptr<Function> finish(Val result = {});

  // Polls the flag for cancellation, and returns from the function if it is set. On a GPU this emits nothing.
  void return_if_cancelled();

  // These emit the work on arrays in memory. A GPU's kernel overrides them to share that work among its threads.
  virtual void run_nest(Frame& frame, const plan::Step& step);
  virtual void run_sort(Frame& frame, const plan::Step& step);
  virtual void copy(Val to, Val from, int64_t bytes);
  virtual void fill(Val to, const Literal& scalar, int64_t bytes);

  // How many elements of `type` a vector holds.
  int lanes_of(ElementType type) const;

  const plan::ProgramPlan& plan;
  const plan::Target& target;
  Lowered& lowered;
  Builder builder;
  Indexer indexer;
  int64_t alignment = plan::kGpuVectorBytes;  // On a GPU, every array starts at a multiple of this.
  int loop_depth = 0;  // How many of the program's own loops are around the code that is being built.
  std::unordered_map<plan::BufferId, Val> relocated;  // The current addresses of buffers that enclosing loops swap.
  bool is_in_long_tile = false;                       // If so, a nest's loops poll for cancellation too.
  double cycles = 0;                                  // The cycles of the code so far, without its callees.
  // An estimate of how often the code that is being built runs in one run of the program.
  double runs = 1;
  bool is_open_ended = false;  // As in Function.
  Spending in_microkernels;
  Val fork;                                // The support::Fork that has branches waiting, if any.
  Val subtotals;                           // In the function of a scan in parts, the array of their subtotals.
  std::vector<std::pair<Val, Val>> packs;  // The slot and the state of each kept pack whose GEMM has yet to end.

 protected:
  // A function without parameters.
  Procedure(const plan::ProgramPlan& plan, const plan::Target& target, Lowered& lowered, std::string name);

  // Where `buffer` is until it is relocated.
  virtual Val locate(plan::BufferId buffer);

 private:
  Procedure* caller_ = nullptr;
  Val arguments_;
  // Only the entry point, its parts and trips have these. Other functions use their caller's.
  Val workspace_, context_, trip_;
  int64_t* workspace_bytes_ = nullptr;
  int depth_ = 0;  // How many ForAlls are around this function.
  Val closure_;
  Vals captured_;
  Dims captures_;
  double total_cycles_ = 0;
  Val words_;
  size_t room_for_words_ = 0;
};

}  // namespace rabbet::kernel
