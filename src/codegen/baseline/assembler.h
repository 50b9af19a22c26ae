#pragma once

// The target is x86-64 on any host.
#define XBYAK64
#define XBYAK_NO_OP_NAMES
#include <xbyak/xbyak.h>

#include <array>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/function_ref.h"
#include "kernel/code/program.h"

// The baseline generator's register allocation: where values are, and how they get to registers and back.
//
// A lane takes 8 bytes if it has 64 bits, and otherwise 4, with its sign extended: so an I1 is 0 or all ones. rbp
// points to the frame, and rbx to the object's constants. Templates may use rax, rcx, rdx, rsi and the spare vector
// registers.

namespace rabbet::codegen::baseline {

using kernel::Instruction;
using kernel::Opcode;
using kernel::Scalar;
using Xbyak::Reg64;
using Xbyak::Xmm;

inline constexpr int kVectorBytes = 32;

inline int width_of(Scalar scalar) { return bit_width(scalar) == 64 ? 8 : 4; }

struct Value {
  int width() const { return width_of(kind.scalar); }
  int bits() const { return bit_width(kind.scalar); }
  // The size of the value's slot, padded so that whole registers can be moved to and from it.
  int room() const;

  kernel::Kind kind;
  int offset = 0;  // In the frame.
  bool is_constant = false;
  int64_t constant = 0;  // The value of every lane, if `is_constant`.
};

// Lanes that are worked on together, in one register for each value.
struct Group {
  int first = 0, lanes = 0;
};

class Assembler : public Xbyak::CodeGenerator {
 public:
  Assembler();

  // A register that holds `bytes` bytes.
  static Xmm sized(int number, int bytes) { return bytes > 16 ? Xmm(Xbyak::Ymm(number)) : Xmm(number); }
  // One of the three spare registers, which cache no value, at the size of `model`.
  static Xmm spare(int number, const Xmm& model) { return sized(kCachingRegisters + number, model.getBit() / 8); }

  // How many bytes are moved for a group: 4, 8, 16 or 32.
  static int bytes_of(const Value& value, Group group);
  // Splits `lanes` into groups that each fit a register, for an instruction whose widest lanes have `width` bytes.
  static void for_each_group(int lanes, int width, FunctionRef<void(Group)> visit);

  // A register that holds this group of the value's lanes. The caller must not write to it.
  Xmm read(const Value& value, Group group);
  // A register for a result. Reading one instruction's operands never evicts it.
  Xmm vacant(const Value& value, Group group);
  // Records that `result`, which came from vacant(), now holds this group of the value's lanes.
  void write(const Value& value, Group group, const Xmm& result);
  void copy(const Value& to, const Value& from);
  // Moves 4, 8, 16 or 32 bytes. A load clears the rest of its register.
  void load_bytes(const Xmm& to, const Xbyak::RegExp& from, int bytes);
  void store_bytes(const Xbyak::RegExp& to, const Xmm& from, int bytes);

  // Narrows lanes of 4 bytes to lanes of 2. It uses the first spare register.
  void pack_halves(const Xmm& to, const Xmm& from);

  // These read one lane, and extend it to 64 bits: the first by its sign, and the second with zeros.
  void read_lane(const Reg64& to, const Value& value, int lane);
  void read_unsigned_lane(const Reg64& to, const Value& value, int lane);
  // Stores as many low bits of `from` as the lane has. It may clobber the other bits of `from`.
  void write_lane(const Value& value, int lane, const Reg64& from);

  // Declares this part of the frame dead, so that registers that cache it are dropped without a spill.
  void discard(int offset, int bytes);
  // Brings the frame up to date, as it has to be at any jump.
  void spill_all();
  // Spills everything and empties the cache, as is needed before a call, which may clobber all the registers.
  void forget_registers();
  // Binds a label that other code jumps to, and empties the register cache there.
  void place(Xbyak::Label& label);

  // The address of one lane. Any register that holds part of the value is spilled first.
  Xbyak::RegExp address_of(const Value& value, int lane);
  // Adds `bytes` to the object's constant pool, and returns their address.
  Xbyak::RegExp constant(std::string_view bytes, int alignment = kVectorBytes);
  Xbyak::Address repeated(int64_t lane, int width);
  Xbyak::Address words(const std::array<int32_t, 8>& lanes);
  // A constant vector with all ones in its first `bytes` bytes, and zeros after them.
  Xbyak::Address prefix_mask(int bytes);
  void point_to_constants() { lea(rbx, ptr[rip + constants_label_]); }

  // The code, and then the constants.
  std::string_view finish();

 private:
  static constexpr int kCachingRegisters = 13;

  // What a register holds. A constant's offset is negative.
  struct Cached {
    bool overlaps(int first, int count) const { return bytes > 0 && offset < first + count && first < offset + bytes; }

    int offset = 0, bytes = 0;
    int64_t last_use = -4;
    bool is_dirty = false;  // Whether the register has yet to be stored to its slot.
  };

  void spill(int number);
  int repeated_offset(int64_t lane, int width);

  std::array<Cached, kCachingRegisters> cache_;
  int64_t clock_ = 0;

  Xbyak::Label constants_label_;
  std::string constants_;
  std::unordered_map<std::string, int> constant_offsets_;
  std::unordered_map<int64_t, int> repeated_offsets_;  // By the 8 bytes that repeat.
};

// An instruction with its values.
struct Operation {
  const Instruction& instruction;
  Value result;
  std::vector<Value> operands;
};

// Each of these returns false, and emits nothing, if it has no template for the operation.
bool emit_in_vectors(Assembler& a, const Operation& operation);
bool emit_in_lanes(Assembler& a, const Operation& operation);
bool emit_move(Assembler& a, const Operation& operation);

}  // namespace rabbet::codegen::baseline
