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

// Where values are, and how they get to registers and back.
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
  // The size of its slot, which whole registers can be moved to and from.
  int room() const;

  kernel::Kind kind;
  int offset = 0;  // In the frame.
  bool is_constant = false;
  int64_t constant = 0;  // Of every lane.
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
  // One of three that hold no value, of the size of `model`.
  static Xmm spare(int number, const Xmm& model) { return sized(kCachingRegisters + number, model.getBit() / 8); }

  // How many are moved for a group: 4, 8, 16 or 32.
  static int bytes_of(const Value& value, Group group);
  // For an instruction whose widest lanes have `width` bytes.
  static void for_each_group(int lanes, int width, FunctionRef<void(Group)> visit);

  // The register must not be written.
  Xmm read(const Value& value, Group group);
  // A register for a result. It outlasts the reading of any instruction's operands.
  Xmm vacant(const Value& value, Group group);
  // `result` came from vacant().
  void write(const Value& value, Group group, const Xmm& result);
  void copy(const Value& to, const Value& from);
  // Moves 4, 8, 16 or 32 bytes. A load clears the rest of its register.
  void load_bytes(const Xmm& to, const Xbyak::RegExp& from, int bytes);
  void store_bytes(const Xbyak::RegExp& to, const Xmm& from, int bytes);

  // From lanes of 4 bytes to lanes of 2. It uses the first spare register.
  void pack_halves(const Xmm& to, const Xmm& from);

  // These extend it to 64 bits.
  void read_lane(const Reg64& to, const Value& value, int lane);
  void read_unsigned_lane(const Reg64& to, const Value& value, int lane);
  // It takes as many low bits of `from` as the lane has, and may change the rest.
  void write_lane(const Value& value, int lane, const Reg64& from);

  // What is in this part of the frame will not be read again.
  void discard(int offset, int bytes);
  // Brings the frame up to date, as it has to be at any jump.
  void spill_all();
  // The same before a call, which may use all the registers.
  void forget_registers();
  // For a label that other code jumps to.
  void place(Xbyak::Label& label);

  // It brings the value's slot up to date.
  Xbyak::RegExp address_of(const Value& value, int lane);
  // Among the object's constants.
  Xbyak::RegExp constant(std::string_view bytes, int alignment = kVectorBytes);
  Xbyak::Address repeated(int64_t lane, int width);
  Xbyak::Address words(const std::array<int32_t, 8>& lanes);
  // All ones in the first `bytes`.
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
    bool is_dirty = false;  // Whether the frame lacks it.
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

// Each gives false, and writes nothing, if it has no template for the operation.
bool emit_in_vectors(Assembler& a, const Operation& operation);
bool emit_in_lanes(Assembler& a, const Operation& operation);
bool emit_move(Assembler& a, const Operation& operation);

}  // namespace rabbet::codegen::baseline
