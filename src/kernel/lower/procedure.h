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
  // A function that `caller` is about to call. Its first parameter is a closure, which gets whatever it asks for.
  Procedure(Procedure& caller, std::string name);
  virtual ~Procedure() = default;

  // Makes it a support::Trip of a ForAll, and returns the trip's number. What it reserves then adds to
  // `workspace_bytes`.
  Val start_trip(int64_t& workspace_bytes);

  Val context();
  // One of the entry point's buffers.
  Val argument(int64_t number);
  Val address_of(plan::BufferId buffer);
  // Workspace that nothing else in the program uses.
  Val reserve(int64_t bytes);

  // A scalar of the caller's.
  Val capture(Val outer);
  // What each call of `capture` so far gave: a constant, or a place in the closure.
  const Dims& captures() const { return captures_; }
  size_t closure_size() const { return captured_.size(); }
  // Stores all that was captured, in the caller.
  Val closure();
  // The same, in memory that no other call takes.
  Val lasting_closure();
  // An array of 8-byte `words` that lasts until the next is made.
  Val pass(const Vals& words);

  // Counts the cycles of code that has just been built.
  void spend(double code_cycles);
  // The function, with its estimates.
  std::unique_ptr<Function> finish(Val result = {});

  // It does nothing on a GPU.
  void return_if_cancelled();

  // The work on arrays in memory, which a GPU's kernel shares out among its threads.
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
  int loop_depth = 0;  // Of the program's own loops, around the code that is being built.
  std::unordered_map<plan::BufferId, Val> relocated;  // The buffers that the loops around this place swap.
  bool is_in_long_tile = false;                       // If so, the loops of a nest poll too.
  double cycles = 0;                                  // Of the code so far, without what it calls.
  // An estimate of how often the code that is being built runs in one run of the program.
  double runs = 1;
  bool is_open_ended = false;  // As in Function.
  Spending in_microkernels;
  Val fork;                                // The support::Fork that has branches waiting, if any.
  std::vector<std::pair<Val, Val>> packs;  // The slot and the state of each kept pack whose GEMM has yet to end.

 protected:
  // A function without parameters.
  Procedure(const plan::ProgramPlan& plan, const plan::Target& target, Lowered& lowered, std::string name);

  // Where `buffer` is until it is relocated.
  virtual Val locate(plan::BufferId buffer);

 private:
  Procedure* caller_ = nullptr;
  Val arguments_;
  // Only the entry point and trips have these. Other functions use their caller's.
  Val workspace_, context_, trip_;
  int64_t* workspace_bytes_ = nullptr;
  int depth_ = 0;  // In ForAlls.
  Val closure_;
  Vals captured_;
  Dims captures_;
  double total_cycles_ = 0;
  Val words_;
  size_t room_for_words_ = 0;
};

}  // namespace rabbet::kernel
