// Lays a function out as steps. Structured control flow becomes jumps, and what a block yields becomes copies:
//
//   %r = loop (%i = 0) {          0  %i = 0
//     %next = add %i, 1           1  %next = add %i, 1
//     %more = lt %next, %n        2  %more = lt %next, %n
//     yield %more, %next          3  unless %more, go to 6
//   } then {                      4  %i = %next
//     yield %next                 5  go to 1
//   }                             6  ...                       // %r is where %next is.

#include "kernel/bytecode/bytecode.h"

#include <algorithm>
#include <array>
#include <bit>
#include <deque>
#include <tuple>
#include <utility>

#include "base/arithmetic.h"
#include "base/error.h"
#include "kernel/bytecode/step.h"
#include "support/processor.h"

namespace rabbet::kernel {
namespace bytecode {
namespace {

constexpr int64_t kFrameAlignment = 64;
constexpr int64_t kMostFrameBytes = 1 << 20;
// An external may take as many arguments as a C call passes in registers.
constexpr int kMostArguments = 6;

struct Variable {
  Place place = 0;
  int32_t bytes = 0;
};

struct Routine {
  std::vector<Step> steps;
  std::vector<Variable> parameters;
  Variable result;
  int64_t frame_bytes = 0;  // The routine's own frame. Its callees' frames follow it.
  int64_t stack_bytes = 0;  // Its own frame and its deepest chain of callees' frames.
};

void run(const Routine& routine, char* frame) {
  for (const Step* step = routine.steps.data(); step != nullptr;) step = step->run(step, frame);
}

int64_t enter(const Routine& routine, std::span<const int64_t> arguments) {
  auto* frame = static_cast<char*>(__builtin_alloca_with_align(routine.stack_bytes, 8 * kFrameAlignment));
  // The lanes that are only padding would otherwise hold leftovers, which might be slow subnormals.
  std::memset(frame, 0, routine.stack_bytes);
  for (size_t i = 0; i < routine.parameters.size(); ++i)
    std::memcpy(frame + routine.parameters[i].place, &arguments[i], routine.parameters[i].bytes);
  run(routine, frame);
  int64_t result = 0;
  std::memcpy(&result, frame + routine.result.place, routine.result.bytes);
  return result;
}

struct Call {
  std::vector<Variable> arguments;
  Variable result;
  const Routine* callee = nullptr;
  int64_t callers_frame_bytes = 0;
  void* external = nullptr;
  int callback = -1;  // The argument that is the address of a Routine, if any. Its closure is the next.
};

const Step* call_routine(const Step* step, char* frame) {
  const Call& call = *std::bit_cast<const Call*>(step->immediate);
  char* const inner = frame + call.callers_frame_bytes;
  for (size_t i = 0; i < call.arguments.size(); ++i)
    std::memcpy(inner + call.callee->parameters[i].place, frame + call.arguments[i].place, call.arguments[i].bytes);
  run(*call.callee, inner);
  std::memcpy(frame + call.result.place, inner + call.callee->result.place, call.result.bytes);
  return step + 1;
}

// Stands in for any function whose address an external takes: a Task, a Trip or a Comparator.
int64_t call_back(const char* binding, int64_t first, int64_t second, int64_t third) {
  const auto routine_and_closure = read<std::array<int64_t, 2>>(binding);
  return enter(*std::bit_cast<const Routine*>(routine_and_closure[0]),
               {{routine_and_closure[1], first, second, third}});
}

const Step* call_external(const Step* step, char* frame) {
  const Call& call = *std::bit_cast<const Call*>(step->immediate);
  std::array<int64_t, kMostArguments> words = {};
  for (size_t i = 0; i < call.arguments.size(); ++i)
    std::memcpy(&words[i], frame + call.arguments[i].place, call.arguments[i].bytes);
  if (call.callback >= 0) {
    char* const binding = frame + step->to;
    write(binding, std::array{words[call.callback], words[call.callback + 1]});
    words[call.callback] = std::bit_cast<int64_t>(&call_back);
    words[call.callback + 1] = std::bit_cast<int64_t>(binding);
  }
  using External = int64_t (*)(int64_t, int64_t, int64_t, int64_t, int64_t, int64_t);
  const int64_t result = std::apply(reinterpret_cast<External>(call.external), words);
  std::memcpy(frame + call.result.place, &result, call.result.bytes);
  return step + 1;
}

const Step* copy(const Step* step, char* frame) {
  std::memcpy(frame + step->to, frame + step->from[0], step->immediate);
  return step + 1;
}

const Step* address_in_frame(const Step* step, char* frame) {
  write(frame + step->to, frame + step->from[0]);
  return step + 1;
}

// NOLINTBEGIN(readability-non-const-parameter): they are Handlers.
const Step* leave(const Step* /*step*/, char* /*frame*/) { return nullptr; }
const Step* jump(const Step* step, char* /*frame*/) { return step + step->immediate; }
const Step* jump_unless(const Step* step, char* frame) {
  return step + (frame[step->from[0]] != 0 ? 1 : step->immediate);
}
const Step* jump_if_zero(const Step* step, char* frame) {
  return step + (read<int32_t>(frame + step->from[0]) != 0 ? 1 : step->immediate);
}
const Step* restore_mode(const Step* step, char* frame) {
  support::set_float_mode(read<uint64_t>(frame + step->from[0]));
  return step + 1;
}
// NOLINTEND(readability-non-const-parameter)

const Step* start_flushing(const Step* step, char* frame) {
  write(frame + step->to, support::float_mode());
  support::set_float_mode(support::standard_float_mode(/*flushes_subnormals=*/true));
  return step + 1;
}

struct alignas(kFrameAlignment) Line {
  char bytes[kFrameAlignment];
};

// Owns everything that steps point into.
struct Tables {
  std::vector<Routine> routines;
  std::vector<std::vector<Line>> data;
  std::vector<void*> externals;
  std::deque<Call> calls;
  std::deque<std::vector<Place>> picks;
};

int64_t room_for(Kind kind) { return round_up(round_up(kind.lanes, kLaneGroup) * lane_bytes(kind.scalar), 8); }

class Assembler {
 public:
  Assembler(const Function& function, Routine& routine, Tables& tables)
      : function_(function), routine_(routine), tables_(tables), places_(function.instructions.size()) {}

  void run() {
    const Block& entry = function_.blocks[0];
    routine_.parameters.resize(entry.parameters.size());
    for (const Instruction* parameter : entry.parameters)
      routine_.parameters[parameter->immediate] = define(*parameter);
    routine_.result = allocate(function_.result_kind());
    const size_t first_call = tables_.calls.size();
    assemble(entry);
    if (!entry.results.empty()) emit_copy(routine_.result.place, variable(entry.results[0]));
    emit({leave});
    routine_.steps.shrink_to_fit();

    routine_.stack_bytes = routine_.frame_bytes = round_up(routine_.frame_bytes + 1, kFrameAlignment);
    for (size_t i = first_call; i < tables_.calls.size(); ++i) {
      Call& call = tables_.calls[i];
      call.callers_frame_bytes = routine_.frame_bytes;
      if (call.callee != nullptr)
        routine_.stack_bytes = std::max(routine_.stack_bytes, routine_.frame_bytes + call.callee->stack_bytes);
    }
  }

 private:
  Place reserve(int64_t bytes, int64_t alignment = 8) {
    routine_.frame_bytes = round_up(routine_.frame_bytes, alignment) + bytes;
    return static_cast<Place>(routine_.frame_bytes - bytes);
  }
  Variable allocate(Kind kind) { return {reserve(room_for(kind)), kind.lanes * lane_bytes(kind.scalar)}; }
  Variable define(const Instruction& value) {
    places_[value.id] = allocate(value.kind).place;
    return variable(&value);
  }
  Variable variable(const Instruction* value) const {
    return {places_[value->id], value->kind.lanes * lane_bytes(value->kind.scalar)};
  }

  int64_t emit(const Step& step) {
    routine_.steps.push_back(step);
    return std::ssize(routine_.steps) - 1;
  }
  void emit_copy(Place to, Variable from) {
    if (to != from.place) emit({.run = copy, .to = to, .from = {from.place}, .immediate = from.bytes});
  }
  // Backpatches the jump that is step `number`, so that it goes to the next step that is emitted.
  void land(int64_t number) { routine_.steps[number].immediate = std::ssize(routine_.steps) - number; }

  std::vector<Place> places_of(std::span<Instruction* const> values) const {
    std::vector<Place> places;
    for (const Instruction* value : values) places.push_back(places_[value->id]);
    return places;
  }

  void assemble(const Block& block) {
    // What the latest Loop, If or Flushed yields, for the Result instructions that follow it.
    std::vector<Place> yielded;
    for (const Instruction* instruction : block.body) {
      switch (instruction->opcode) {
        case Opcode::Loop: yielded = assemble_loop(*instruction); break;
        case Opcode::If: yielded = assemble_if(*instruction); break;
        case Opcode::Flushed: yielded = assemble_flushed(*instruction); break;
        case Opcode::Result: places_[instruction->id] = yielded[instruction->immediate]; break;
        case Opcode::Bitcast:
        case Opcode::Opaque: places_[instruction->id] = places_[instruction->operands[0]->id]; break;
        case Opcode::Call:
        case Opcode::CallExternal: assemble_call(*instruction); break;
        case Opcode::Bail: assemble_bail(variable(instruction->operands[0])); break;
        case Opcode::Stack:
          emit({address_in_frame, define(*instruction).place, {reserve(instruction->immediate, kFrameAlignment)}});
          break;
        case Opcode::Epoch:
        case Opcode::Prefetch: break;
        default: assemble(*instruction);
      }
    }
  }

  std::vector<Place> assemble_loop(const Instruction& loop) {
    const Block &head = *loop.blocks[0], &body = *loop.blocks[1];
    const int64_t first_carried = routine_.frame_bytes;
    for (size_t i = 0; i < loop.operands.size(); ++i)
      emit_copy(define(*head.parameters[i]).place, variable(loop.operands[i]));
    const int64_t end_of_carried = routine_.frame_bytes, top = std::ssize(routine_.steps);
    assemble(head);
    const int64_t exit = emit({.run = jump_unless, .from = {places_[head.results[0]->id]}});
    assemble(body);

    // This is a parallel move: one carry's next value may be another's current one, and is then saved first.
    std::vector<Variable> next;
    for (const Instruction* value : body.results) {
      Variable source = variable(value);
      if (source.place >= first_carried && source.place < end_of_carried) {
        source = allocate(value->kind);
        emit_copy(source.place, variable(value));
      }
      next.push_back(source);
    }
    for (size_t i = 0; i < next.size(); ++i) emit_copy(places_[head.parameters[i]->id], next[i]);
    emit({.run = jump, .immediate = top - std::ssize(routine_.steps)});
    land(exit);
    return places_of(std::span(head.results).subspan(1));
  }

  std::vector<Place> assemble_if(const Instruction& choice) {
    std::vector<Place> merged;
    for (const Instruction* value : choice.blocks[0]->results) merged.push_back(allocate(value->kind).place);
    const auto assemble_arm = [&](const Block& arm) {
      assemble(arm);
      for (size_t i = 0; i < merged.size(); ++i) emit_copy(merged[i], variable(arm.results[i]));
    };
    const int64_t to_second = emit({.run = jump_unless, .from = {places_[choice.operands[0]->id]}});
    assemble_arm(*choice.blocks[0]);
    const int64_t to_end = emit({jump});
    land(to_second);
    assemble_arm(*choice.blocks[1]);
    land(to_end);
    return merged;
  }

  std::vector<Place> assemble_flushed(const Instruction& region) {
    const Place mode = reserve(sizeof(uint64_t));
    emit({start_flushing, mode});
    end_flushing_ = {.run = restore_mode, .from = {mode}};
    assemble(*region.blocks[0]);
    emit(std::exchange(end_flushing_, {}));
    return places_of(region.blocks[0]->results);
  }

  void assemble_bail(Variable status) {
    const int64_t past = emit({.run = jump_if_zero, .from = {status.place}});
    if (end_flushing_.run != nullptr) emit(end_flushing_);
    if (routine_.result.bytes > 0) emit_copy(routine_.result.place, status);
    emit({leave});
    land(past);
  }

  void assemble_call(const Instruction& instruction) {
    Call& call = tables_.calls.emplace_back();
    for (const Instruction* operand : instruction.operands) {
      if (operand->opcode == Opcode::FunctionAddress) call.callback = static_cast<int>(call.arguments.size());
      call.arguments.push_back(variable(operand));
    }
    call.result = define(instruction);
    const bool is_external = instruction.opcode == Opcode::CallExternal;
    if (is_external) {
      call.external = tables_.externals[instruction.immediate];
    } else {
      call.callee = &tables_.routines[instruction.immediate];
    }
    emit({.run = is_external ? call_external : call_routine,
          .to = reserve(call.callback >= 0 ? 2 * sizeof(int64_t) : 0),
          .immediate = std::bit_cast<int64_t>(&call)});
  }

  // Where each lane of a Pack, an Extract or a Shuffle comes from.
  std::vector<Place> picks_of(const Instruction& instruction) const {
    if (instruction.opcode == Opcode::Pack) return places_of(instruction.operands);
    const Kind kind = instruction.operands[0]->kind;
    const auto place_of = [&](int lane) {
      return places_[instruction.operands[lane / kind.lanes]->id] + lane % kind.lanes * lane_bytes(kind.scalar);
    };
    if (instruction.opcode == Opcode::Extract) return {place_of(static_cast<int>(instruction.immediate))};
    std::vector<Place> places;
    for (const int lane : instruction.pattern) places.push_back(place_of(std::max(lane, 0)));
    return places;
  }

  void assemble(const Instruction& instruction) {
    const std::vector<Instruction*>& operands = instruction.operands;
    Step step = {.run = lanewise_handler(instruction),
                 .to = define(instruction).place,
                 .lanes = instruction.kind.lanes,
                 .immediate = instruction.immediate};
    if (step.run == nullptr) step.run = move_handler(instruction);
    if (step.run == nullptr) throw bug("bytecode has no {} of {}", instruction.opcode, instruction.kind);
    for (size_t i = 0; i < std::min(operands.size(), std::size(step.from)); ++i)
      step.from[i] = places_[operands[i]->id];
    switch (instruction.opcode) {
      case Opcode::Pack:
      case Opcode::Extract:
      case Opcode::Shuffle:
        step.immediate = std::bit_cast<int64_t>(tables_.picks.emplace_back(picks_of(instruction)).data());
        break;
      case Opcode::Data: step.immediate = std::bit_cast<int64_t>(tables_.data[instruction.immediate].data()); break;
      case Opcode::FunctionAddress:
        step.immediate = std::bit_cast<int64_t>(&tables_.routines[instruction.immediate]);
        break;
      case Opcode::Any: step.lanes = operands[0]->kind.lanes; break;
      case Opcode::Store:
      case Opcode::Scatter: step.lanes = operands[1]->kind.lanes; break;
      default: break;
    }
    emit(step);
  }

  const Function& function_;
  Routine& routine_;
  Tables& tables_;
  std::vector<Place> places_;  // By instruction.
  Step end_flushing_;          // Inside a Flushed, the step that leaves it.
};

bool has_handler(const Instruction& instruction) {
  const Opcode opcode = instruction.opcode;
  if (opcode != Opcode::CallExternal)
    return opcode != Opcode::DotAccumulate && (opcode < Opcode::TileConfigure || opcode > Opcode::Atomic);
  const auto is_word = [](const Instruction* value) { return value->kind.lanes == 1 && !is_float(value->kind.scalar); };
  return is_word(&instruction) && instruction.operands.size() <= kMostArguments &&
         std::ranges::all_of(instruction.operands, is_word);
}

}  // namespace
}  // namespace bytecode

struct Bytecode::State : bytecode::Tables {};

bool Bytecode::can_run(const Program& program) {
  for (const auto& function : program.functions) {
    int64_t frame_bytes = 0;
    for (const Block& block : function->blocks) {
      for (const Instruction* instruction : block.body) {
        if (!bytecode::has_handler(*instruction)) return false;
        frame_bytes +=
            instruction->opcode == Opcode::Stack ? instruction->immediate : bytecode::room_for(instruction->kind);
      }
    }
    if (frame_bytes > bytecode::kMostFrameBytes) return false;
  }
  return true;
}

Bytecode::Bytecode(const Program& program, FunctionRef<void*(const char* name)> resolve)
    : state_(std::make_unique<State>()) {
  for (const std::string& bytes : program.data) {
    auto& lines = state_->data.emplace_back(bytes.size() / sizeof(bytecode::Line) + 1);
    std::memcpy(lines.data(), bytes.data(), bytes.size());
  }
  for (const std::string& name : program.externals) {
    if (state_->externals.emplace_back(resolve(name.c_str())) == nullptr)
      throw Error(ErrorCode::NotFound, text("generated code calls {}, which cannot be found", name));
  }
  // A function is added to a program before any that calls it.
  state_->routines.resize(program.functions.size());
  for (size_t i = 0; i < program.functions.size(); ++i)
    bytecode::Assembler(*program.functions[i], state_->routines[i], *state_).run();
}

Bytecode::~Bytecode() = default;

int64_t Bytecode::call(int function, std::span<const int64_t> arguments) const {
  return bytecode::enter(state_->routines[function], arguments);
}

// Externals call back into bytecode at most three deep: a ForAll's trip, a task inside that, and a comparator.
int64_t Bytecode::stack_bytes() const {
  constexpr int64_t kMostEntries = 4;
  return kMostEntries * std::ranges::max(state_->routines, {}, &bytecode::Routine::stack_bytes).stack_bytes;
}

int64_t Bytecode::bytes() const {
  int64_t bytes = 0;
  for (const bytecode::Routine& routine : state_->routines)
    bytes += std::ssize(routine.steps) * int64_t{sizeof(bytecode::Step)};
  return bytes;
}

}  // namespace rabbet::kernel
