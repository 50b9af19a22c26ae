#include "kernel/lower/procedure.h"

#include <algorithm>
#include <bit>
#include <map>

#include "base/arithmetic.h"
#include "kernel/code/operators.h"
#include "kernel/lower/graph.h"

namespace rabbet::kernel {
namespace {

constexpr Kind kPointer = {Scalar::Ptr};
constexpr int64_t kWord = 8, kLine = 64;

}  // namespace

Procedure::Procedure(const plan::ProgramPlan& plan, const plan::Target& target, Lowered& lowered, std::string name)
    : plan(plan),
      target(target),
      lowered(lowered),
      builder(lowered.program, std::move(name)),
      indexer(builder, target.card.has_value()) {}

Procedure::Procedure(const plan::ProgramPlan& plan, const plan::Target& target, Lowered& lowered)
    : Procedure(plan, target, lowered, kEntryName) {
  start_part_of_entry();
}

Procedure::Procedure(Procedure& caller, std::string name)
    : Procedure(caller.plan, caller.target, caller.lowered, std::move(name)) {
  loop_depth = caller.loop_depth;
  runs = caller.runs;
  caller_ = &caller;
  depth_ = caller.depth_;
  closure_ = builder.parameter(kPointer);
}

Val Procedure::start_trip(int64_t& workspace_bytes) {
  trip_ = builder.parameter({Scalar::I64});
  workspace_ = builder.parameter(kPointer);
  context_ = builder.parameter(kPointer);
  workspace_bytes_ = &workspace_bytes;
  ++depth_;
  ++loop_depth;
  return trip_;
}

void Procedure::start_part_of_entry() {
  arguments_ = builder.parameter(kPointer);
  workspace_ = builder.parameter(kPointer);
  context_ = builder.parameter(kPointer);
  workspace_bytes_ = &lowered.workspace_bytes;
  if (!caller_) return;
  // The buffers go in order, so that the closure is the same in every compilation.
  for (const auto [buffer, address] : std::map(caller_->relocated.begin(), caller_->relocated.end()))
    relocated[buffer] = capture(address);
}

Val Procedure::context() { return context_ ? context_ : capture(caller_->context()); }

Val Procedure::argument(int64_t number) { return builder.load(kPointer, arguments_, number * kWord, {}); }

Val Procedure::address_of(plan::BufferId buffer) {
  const auto moved = relocated.find(buffer);
  return moved == relocated.end() ? locate(buffer) : moved->second;
}

Val Procedure::locate(plan::BufferId buffer) {
  const plan::Buffer& place = plan.buffers.at(buffer);
  if (!workspace_ || place.depth < depth_) return capture(caller_->address_of(buffer));
  if (place.stack != plan::kNoBuffer) return builder.offset(address_of(place.stack), trip_ * place.bytes);
  return place.argument >= 0 ? argument(place.argument) : builder.offset(workspace_, builder.index(place.offset));
}

Val Procedure::reserve(int64_t bytes) {
  if (!workspace_) return capture(caller_->reserve(bytes));
  const int64_t offset = *workspace_bytes_;
  *workspace_bytes_ += round_up(std::max<int64_t>(bytes, 1), kLine);
  return builder.offset(workspace_, builder.index(offset));
}

Val Procedure::capture(Val outer) {
  captures_.insert(captures_.end(), {static_cast<int64_t>(outer.scalar()), outer.is_constant() ? 1 : 0});
  if (outer.is_constant()) captures_.push_back(outer->immediate);
  if (outer.is_constant()) return builder.bits(outer.scalar(), outer->immediate);
  if (outer.scalar() == Scalar::I1) {
    return builder.resize(capture(caller_->builder.resize(outer, Scalar::I8, false)), Scalar::I1, false);
  }
  const int64_t slot = std::ranges::find(captured_, outer) - captured_.begin();
  if (slot == std::ssize(captured_)) captured_.push_back(outer);
  captures_.push_back(slot);
  return builder.load(outer.kind(), closure_, slot * kWord, {});
}

Val Procedure::closure() { return caller_->pass(captured_); }

Val Procedure::lasting_closure() {
  const Val words = caller_->builder.stack(std::ssize(captured_) * kWord);
  for (int64_t i = 0; i < std::ssize(captured_); ++i) caller_->builder.store(captured_[i], words, i * kWord);
  return words;
}

Val Procedure::pass(const Vals& words) {
  if (!words_ || words.size() > room_for_words_) {
    room_for_words_ = std::max<size_t>(std::bit_ceil(words.size()), kLine / kWord);
    words_ = builder.stack(static_cast<int64_t>(room_for_words_) * kWord);
  }
  for (int64_t i = 0; i < std::ssize(words); ++i) builder.store(words[i], words_, i * kWord);
  return words_;
}

void Procedure::spend(double code_cycles) {
  cycles += code_cycles;
  total_cycles_ += code_cycles * runs;
}

void Procedure::spend_in_callees(const Spending& spending, double whole) {
  const bool is_cold = loop_depth == 0 && is_negligible(plan, whole);
  for (const auto [callee, callee_cycles] : spending) {
    Function& function = *lowered.program.functions[callee];
    function.cycles = function.cycles.value_or(0) + callee_cycles * runs;
    function.cold &= is_cold;
  }
}

std::unique_ptr<Function> Procedure::finish(Val result) {
  std::unique_ptr<Function> function = builder.finish(result);
  function->cycles = total_cycles_;
  function->is_open_ended = is_open_ended;
  return function;
}

// The flag is the context's first field, and 1 is support::kCancelled.
void Procedure::return_if_cancelled() {
  if (!target.card) builder.bail(umin(builder.poll(builder.load(kPointer, context(), 0, {})), 1));
}

void Procedure::run_nest(Frame& frame, const plan::Step& step) { lower_nest(frame, step); }

void Procedure::run_sort(Frame& frame, const plan::Step& step) { lower_sort(frame, step); }

void Procedure::copy(Val to, Val from, int64_t bytes) { copy_bytes(*this, to, from, bytes); }

void Procedure::fill(Val to, const Literal& scalar, int64_t bytes) { fill_bytes(*this, to, scalar, bytes); }

int Procedure::lanes_of(ElementType type) const {
  return target.card ? 1 : target.vector_bytes / byte_width(real_type(type));
}

}  // namespace rabbet::kernel
