// The templates that move lanes between a frame and memory.

#include <algorithm>
#include <bit>
#include <optional>
#include <utility>

#include "codegen/baseline/assembler.h"

namespace rabbet::codegen::baseline {
namespace {

using namespace Xbyak::util;

// The pointer of an access, plus its displacement.
Xbyak::RegExp address_in(Assembler& a, const Operation& operation) {
  const Reg64 pointer = a.lane_of(operation.operands[0], 0, rsi);
  const int64_t displacement = operation.instruction.immediate;
  if (std::abs(displacement) < 1 << 30) return pointer + static_cast<size_t>(displacement);
  // A large displacement is added to the pointer, so that the lanes' own offsets still fit in 32 bits.
  a.mov(rax, displacement);
  a.lea(rsi, ptr[pointer + rax]);
  return rsi;
}

// A Load, a Store, a Gather or a Scatter.
class Access {
 public:
  Access(Assembler& a, const Operation& operation)
      : a_(a),
        stores_(operation.instruction.opcode == Opcode::Store || operation.instruction.opcode == Opcode::Scatter),
        value_(stores_ ? operation.operands[1] : operation.result),
        size_(value_.bits() / 8),
        first_(address_in(a, operation)) {
    const Opcode opcode = operation.instruction.opcode;
    const size_t mask = opcode == Opcode::Gather || opcode == Opcode::Scatter ? 3 : 2;
    if (mask == 3) numbers_ = operation.operands[2];
    if (operation.operands.size() > mask) mask_ = operation.operands[mask];
  }

  void emit() {
    a_.for_each_group(value_.kind.lanes, value_.width(), [&](Group group) {
      if (numbers_ || value_.is_word() || (value_.kind.lanes == 1 && mask_) || !move_together(group)) {
        for (int lane = group.first; lane < group.first + group.lanes; ++lane) move_lane(lane);
      }
    });
  }

 private:
  Xbyak::RegExp address_of(int lane) const { return first_ + static_cast<size_t>(int64_t{lane} * size_); }

  bool move_together(Group group) {
    const int bytes = group.lanes * size_;
    const bool is_whole = !mask_ && std::has_single_bit<unsigned>(bytes) && (size_ >= 4 || group.lanes >= 4);
    // AVX2 has no masks for narrow lanes, and its masked store is slow on AMD's processors.
    if (!is_whole && !a_.has_avx512 && (size_ < 4 || (stores_ && !mask_))) return false;
    const Xbyak::RegExp memory = address_of(group.first);
    const Xmm x = stores_ ? a_.read(value_, group) : a_.vacant(value_, group);
    if (is_whole && size_ >= 4) {
      stores_ ? a_.store_bytes(memory, x, bytes) : a_.load_bytes(x, memory, bytes);
    } else if (a_.has_avx512) {
      const Xbyak::Opmask active = is_whole ? k0 : active_opmask(group);
      stores_ ? store_masked(ptr[memory] | active, x) : load(is_whole ? x : x | active | a_.T_z, ptr[memory]);
    } else if (is_whole) {
      stores_ ? store_narrow(memory, x, bytes) : load(x, ptr[memory]);
    } else {
      const Xmm active = active_lanes(group, x);
      stores_ ? a_.vmaskmovps(ptr[memory], active, x) : a_.vmaskmovps(x, active, ptr[memory]);
    }
    if (!stores_) a_.write(value_, group, x);
    return true;
  }

  void load(const Xmm& x, const Xbyak::Address& memory) {
    switch (size_) {
      case 1: return a_.vpmovsxbd(x, memory);
      case 2: return a_.vpmovsxwd(x, memory);
      case 4: return a_.vmovups(x, memory);
      default: return a_.vmovupd(x, memory);
    }
  }

  void store_masked(const Xbyak::Address& memory, const Xmm& x) {
    switch (size_) {
      case 1: return a_.vpmovdb(memory, x);
      case 2: return a_.vpmovdw(memory, x);
      case 4: return a_.vmovups(memory, x);
      default: return a_.vmovupd(memory, x);
    }
  }

  void store_narrow(const Xbyak::RegExp& memory, const Xmm& x, int bytes) {
    const Xmm packed = a_.spare(xmm0);
    a_.pack_halves(packed, x);
    if (size_ == 1) a_.vpacksswb(packed, packed, packed);
    a_.store_bytes(memory, packed, bytes);
  }

  Xbyak::Opmask active_opmask(Group group) {
    const Xbyak::Opmask real = a_.opmask((1U << group.lanes) - 1);
    if (!mask_) return real;
    const Xmm mask = a_.read(*mask_, group);
    a_.vptestmd(k2 | real, mask, mask);
    return k2;
  }

  Xmm active_lanes(Group group, const Xmm& model) {
    const Xmm active = a_.spare(model);
    Assembler::Words ones = {};
    std::fill_n(ones.begin(), group.lanes * size_ / 4, -1);
    const Xbyak::Address real = a_.words(ones);
    if (!mask_) {
      a_.vmovups(active, real);
    } else if (size_ == 8) {
      a_.vpmovsxdq(active, a_.read(*mask_, group));
      a_.vpand(active, active, real);
    } else {
      a_.vpand(active, a_.read(*mask_, group), real);
    }
    return active;
  }

  void move_lane(int lane) {
    Xbyak::Label skip;
    // The operands are read ahead of the branch, as that may spill them.
    const Xbyak::RegExp address = numbers_ ? first_ + a_.lane_of(*numbers_, lane, rcx) * size_ : address_of(lane);
    const Xbyak::Address memory = Xbyak::AddressFrame(8 * size_)[address];
    const Reg64 stored = stores_ ? a_.lane_of(value_, lane, rdx) : rdx;
    if (mask_) {
      a_.read_lane(rax, *mask_, lane);
      a_.test(eax, eax);
      a_.jz(skip);
    }
    if (stores_) {
      a_.mov(memory, stored.changeBit(8 * size_));
    } else {
      size_ < 4 ? a_.movzx(eax, memory) : a_.mov(rax.changeBit(8 * size_), memory);
    }
    // A lane that is skipped loads the mask's 0.
    if (mask_) a_.L(skip);
    if (!stores_) a_.write_lane(value_, lane, rax);
  }

  Assembler& a_;
  const bool stores_;
  const Value& value_;
  const int size_;  // The bytes of a lane in memory.
  const Xbyak::RegExp first_;
  std::optional<Value> numbers_, mask_;
};

void load_splat(Assembler& a, const Operation& operation) {
  const Value& result = operation.result;
  const Xbyak::Address memory = ptr[address_in(a, operation)];
  a.for_each_group(result.kind.lanes, result.width(), [&](Group group) {
    const Xmm to = a.vacant(result, group);
    result.width() == 4 ? a.vpbroadcastd(to, memory) : a.vpbroadcastq(to, memory);
    a.write(result, group, to);
  });
}

}  // namespace

bool emit_access(Assembler& a, const Operation& operation) {
  switch (operation.instruction.opcode) {
    case Opcode::Load:
      operation.result.kind == operation.instruction.kind ? Access(a, operation).emit() : load_splat(a, operation);
      break;
    case Opcode::Store:
    case Opcode::Gather:
    case Opcode::Scatter:
    case Opcode::Poll: Access(a, operation).emit(); break;
    case Opcode::Prefetch: a.prefetcht0(ptr[address_in(a, operation)]); break;
    default: return false;
  }
  return true;
}

}  // namespace rabbet::codegen::baseline
