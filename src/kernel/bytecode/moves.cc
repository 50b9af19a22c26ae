// The handlers that move lanes, within a frame or between it and memory. A step has its instruction's operands in order
// and its `immediate`, with two exceptions: a store's `lanes` are those of its value, as are an Any's, and the
// `immediate` of a Pack, an Extract or a Shuffle points to the Place of each lane.

#include <algorithm>
#include <bit>
#include <type_traits>

#include "kernel/bytecode/step.h"

namespace rabbet::kernel::bytecode {
namespace {

// Addresses wrap as they do in machine code: a base may be far out of bounds, and its offset bring it back.
char* offset_by(const char* base, uint64_t bytes) {
  return std::bit_cast<char*>(std::bit_cast<uint64_t>(base) + bytes);
}

template <typename T>
struct Moves {
  static T lane(const char* vector, int64_t number) { return read<T>(vector + number * int64_t{sizeof(T)}); }
  static void set_lane(char* vector, int64_t number, T value) { write(vector + number * int64_t{sizeof(T)}, value); }
  static char* address(const Step* step, const char* frame) {
    return offset_by(read<char*>(frame + step->from[0]), step->immediate);
  }

  static const Step* fill(const Step* step, char* frame, T value) {
    for (int i = 0, lanes = step->lanes; i < lanes; ++i) set_lane(frame + step->to, i, value);
    return step + 1;
  }
  static const Step* constant(const Step* step, char* frame) {
    return fill(step, frame, static_cast<T>(step->immediate));
  }
  static const Step* splat(const Step* step, char* frame) { return fill(step, frame, read<T>(frame + step->from[0])); }

  static const Step* pick(const Step* step, char* frame) {
    const auto* places = std::bit_cast<const Place*>(step->immediate);
    for (int i = 0; i < step->lanes; ++i) set_lane(frame + step->to, i, read<T>(frame + places[i]));
    return step + 1;
  }

  static const Step* look_up(const Step* step, char* frame) {
    for (int i = 0; i < step->lanes; ++i)
      set_lane(frame + step->to, i, lane(frame + step->from[0], Moves<int32_t>::lane(frame + step->from[1], i) & 15));
    return step + 1;
  }

  static const Step* load(const Step* step, char* frame) {
    std::memcpy(frame + step->to, address(step, frame), step->lanes * sizeof(T));
    return step + 1;
  }

  static const Step* store(const Step* step, char* frame) {
    std::memcpy(address(step, frame), frame + step->from[1], step->lanes * sizeof(T));
    return step + 1;
  }

  // `Number` is the type of the element numbers, or void if the lanes are consecutive.
  template <typename Number, bool IsMasked, bool Stores>
  static const Step* access_lanes(const Step* step, char* frame) {
    constexpr bool kIsIndexed = !std::is_void_v<Number>;
    const char* const mask = frame + step->from[kIsIndexed ? 3 : 2];
    char* const memory = address(step, frame);
    for (int i = 0; i < step->lanes; ++i) {
      int64_t number = i;
      if constexpr (kIsIndexed) number = Moves<Number>::lane(frame + step->from[2], i);
      const bool is_active = !IsMasked || mask[i] != 0;
      char* const element = offset_by(memory, number * sizeof(T));
      if (!Stores) set_lane(frame + step->to, i, is_active ? read<T>(element) : 0);
      if (Stores && is_active) write(element, lane(frame + step->from[1], i));
    }
    return step + 1;
  }

  template <bool Stores>
  static Handler indexed(const Instruction& access) {
    const bool is_masked = access.operands.size() > 3;
    if (access.operands[2]->kind.scalar == Scalar::I32)
      return is_masked ? access_lanes<int32_t, true, Stores> : access_lanes<int32_t, false, Stores>;
    return is_masked ? access_lanes<int64_t, true, Stores> : access_lanes<int64_t, false, Stores>;
  }

  static Handler handler_of(const Instruction& instruction) {
    const bool is_masked = instruction.operands.size() > 2;
    switch (instruction.opcode) {
      case Opcode::Constant:
      case Opcode::Data:
      case Opcode::FunctionAddress: return constant;
      case Opcode::Splat: return splat;
      case Opcode::Pack:
      case Opcode::Extract:
      case Opcode::Shuffle: return pick;
      case Opcode::LookUp: return look_up;
      case Opcode::Load: return is_masked ? access_lanes<void, true, false> : load;
      case Opcode::Store: return is_masked ? access_lanes<void, true, true> : store;
      case Opcode::Gather: return indexed<false>(instruction);
      case Opcode::Scatter: return indexed<true>(instruction);
      default: return nullptr;
    }
  }
};

const Step* any(const Step* step, char* frame) {
  const char* const mask = frame + step->from[0];
  frame[step->to] = std::count(mask, mask + step->lanes, 1) > 0 ? 1 : 0;
  return step + 1;
}

const Step* poll(const Step* step, char* frame) {
  write(frame + step->to, __atomic_load_n(read<const int32_t*>(frame + step->from[0]), __ATOMIC_RELAXED));
  return step + 1;
}

}  // namespace

Handler move_handler(const Instruction& instruction) {
  const Opcode opcode = instruction.opcode;
  if (opcode == Opcode::Any) return any;
  if (opcode == Opcode::Poll) return poll;
  const bool stores = opcode == Opcode::Store || opcode == Opcode::Scatter;
  switch (lane_bytes((stores ? *instruction.operands[1] : instruction).kind.scalar)) {
    case 1: return Moves<uint8_t>::handler_of(instruction);
    case 2: return Moves<uint16_t>::handler_of(instruction);
    case 4: return Moves<uint32_t>::handler_of(instruction);
    default: return Moves<uint64_t>::handler_of(instruction);
  }
}

}  // namespace rabbet::kernel::bytecode
