#pragma once

#include <span>
#include <string>
#include <unordered_map>

#include "base/function_ref.h"
#include "codegen/baseline/registers.h"
#include "codegen/machine.h"
#include "kernel/code/program.h"

// How the baseline generator's templates get at values and constants.
//
// A lane takes 8 bytes if it has 64 bits, and otherwise 4, with its sign extended: so an I1 is 0 or all ones. Templates
// may use rax, rcx, rdx, rsi, k1 and k2 as they like.

namespace rabbet::codegen::baseline {

using kernel::Instruction;
using kernel::Opcode;
using kernel::Scalar;

inline int width_of(Scalar scalar) { return bit_width(scalar) == 64 ? 8 : 4; }

struct Value {
  int width() const { return width_of(kind.scalar); }
  int bits() const { return bit_width(kind.scalar); }
  // Whether it is one integer or pointer, which is at home in a general register.
  bool is_word() const { return kind.lanes == 1 && !is_float(kind.scalar); }
  // The size of the value's slot, padded so that whole registers can be moved to and from it.
  int room() const;
  int alignment() const { return std::min(room(), kLine); }
  bool shares_slot(const Value& other) const { return !is_constant && !other.is_constant && offset == other.offset; }

  kernel::Kind kind;
  int offset = 0;  // In the frame.
  bool is_constant = false;
  int64_t constant = 0;  // The value of every lane, if `is_constant`.
};

// Lanes that are worked on together, in one register for each value.
struct Group {
  int first = 0, lanes = 0;
};

// Whether the code for `machine` has AVX-512's instructions and registers, and not only AVX2's.
bool uses_avx512(const Machine& machine);

class Assembler : public RegisterCache {
 public:
  explicit Assembler(const Machine& machine);

  // How many bytes are moved for a group: 4, 8, 16, 32 or 64.
  static int bytes_of(const Value& value, Group group);
  // Splits `lanes` into groups that each fit a register, for an instruction whose widest lanes have `width` bytes.
  // Registers stay locked for one group.
  void for_each_group(int lanes, int width, FunctionRef<void(Group)> visit);

  // A register that holds this group of the value's lanes. The caller must not write to it, unless for a result that
  // shares the value's slot.
  Xmm read(const Value& value, Group group);
  bool is_in_register(const Value& value, Group group);
  // A register for a result.
  Xmm vacant(const Value& value, Group group);
  // A register for a template's own use, at the size of `model`.
  Xmm spare(const Xmm& model);
  // Records that `result` now holds this group of the value's lanes.
  void write(const Value& value, Group group, const Xmm& result);
  void copy(const Value& to, const Value& from);
  void give_homes(const Value& carry);

  // Narrows lanes of 4 bytes to lanes of 2.
  void pack_halves(const Xmm& to, const Xmm& from);

  // A register that has one lane, with its sign extended to 64 bits: the one that caches it, or else `fallback`. This
  // allocates no register, so it may be within a template's own branch if the value has been spilled before that.
  Reg64 lane_of(const Value& value, int lane, const Reg64& fallback);
  // These copy the lane to a given register, and extend it: the first by its sign, and the second with zeros.
  void read_lane(const Reg64& to, const Value& value, int lane);
  void read_unsigned_lane(const Reg64& to, const Value& value, int lane);
  // Stores as many low bits of `from` as the lane has. It may clobber the other bits of `from`.
  void write_lane(const Value& value, int lane, const Reg64& from);
  // Has `compute` write a word of 64 bits to a register, in one instruction. That may be an operand's.
  void write_word(const Value& value, FunctionRef<void(const Reg64& to)> compute);

  // The address of one lane. Any register that holds part of the value is spilled first.
  Xbyak::RegExp address_of(const Value& value, int lane);
  // Adds `bytes` to the object's constant pool, and returns their address.
  Xbyak::RegExp constant(std::string_view bytes);
  Xbyak::Address repeated(int64_t lane, int width);
  using Words = std::array<int32_t, kLine / 4>;
  Xbyak::Address words(const Words& lanes);
  // Sets k1 to `bits`.
  Xbyak::Opmask opmask(unsigned bits);
  void point_to_constants() { lea(rbx, ptr[rip + constants_label_]); }

  // The code, and then the constants.
  std::string_view finish();

  const Machine& machine;
  const bool has_avx512;
  const int vector_bytes;

 private:
  Piece piece_of(const Value& value, Group group);
  int repeated_offset(int64_t lane, int width);

  Xbyak::Label constants_label_;
  std::string constants_;
  std::unordered_map<std::string, int> constant_offsets_;
  std::unordered_map<int64_t, int> repeated_offsets_;  // By the 8 bytes that repeat.
};

// An instruction with its values. A result may share the slot of an operand that dies: see Frame::define.
struct Operation {
  const Instruction& instruction;
  Value result;
  std::span<const Value> operands;
};

// Each of these returns false, and emits nothing, if it has no template for the operation.
bool emit_in_vectors(Assembler& a, const Operation& operation);
bool emit_in_lanes(Assembler& a, const Operation& operation);
bool emit_access(Assembler& a, const Operation& operation);
bool emit_move(Assembler& a, const Operation& operation);
// Whether emit_in_vectors() takes this DotAccumulate.
bool has_dot_template(const Instruction& instruction, const Machine& machine);

}  // namespace rabbet::codegen::baseline
