// The templates that move lanes: between a frame and memory, and from one lane to another.

#include <algorithm>
#include <bit>
#include <optional>
#include <span>
#include <utility>

#include "codegen/baseline/assembler.h"

namespace rabbet::codegen::baseline {
namespace {

using namespace Xbyak::util;

// A Load, a Store, a Gather or a Scatter.
class Access {
 public:
  Access(Assembler& a, const Operation& operation)
      : a_(a),
        stores_(operation.instruction.opcode == Opcode::Store || operation.instruction.opcode == Opcode::Scatter),
        value_(stores_ ? operation.operands[1] : operation.result),
        size_(value_.bits() / 8) {
    const Opcode opcode = operation.instruction.opcode;
    const size_t mask = opcode == Opcode::Gather || opcode == Opcode::Scatter ? 3 : 2;
    if (mask == 3) numbers_ = operation.operands[2];
    if (operation.operands.size() > mask) mask_ = operation.operands[mask];
    a.read_lane(rsi, operation.operands[0], 0);
    displacement_ = operation.instruction.immediate;
    // A large displacement is added to the pointer, so that the lanes' own offsets still fit in 32 bits.
    if (std::abs(displacement_) >= 1 << 30) {
      a.mov(rax, std::exchange(displacement_, 0));
      a.add(rsi, rax);
    }
  }

  void emit() {
    Assembler::for_each_group(value_.kind.lanes, value_.width(), [&](Group group) {
      if (numbers_ || (value_.kind.lanes == 1 && (mask_ || !is_float(value_.kind.scalar))) || !move_together(group)) {
        for (int lane = group.first; lane < group.first + group.lanes; ++lane) move_lane(lane);
      }
    });
  }

 private:
  Xbyak::RegExp address_of(int lane) const { return rsi + static_cast<size_t>(displacement_ + int64_t{lane} * size_); }

  bool move_together(Group group) {
    const int bytes = group.lanes * size_;
    const bool is_whole = !mask_ && std::has_single_bit<unsigned>(bytes);
    // A masked store is slow on AMD's processors.
    if (size_ < 4 ? !is_whole || group.lanes < 4 : stores_ && !is_whole && !mask_) return false;
    const Xbyak::RegExp memory = address_of(group.first);
    const Xmm x = stores_ ? a_.read(value_, group) : a_.vacant(value_, group);
    if (size_ < 4) {
      stores_      ? store_narrow(memory, x, bytes)
      : size_ == 2 ? a_.vpmovsxwd(x, ptr[memory])
                   : a_.vpmovsxbd(x, ptr[memory]);
    } else if (is_whole) {
      stores_ ? a_.store_bytes(memory, x, bytes) : a_.load_bytes(x, memory, bytes);
    } else {
      const Xmm active = active_lanes(group, x);
      stores_ ? a_.vmaskmovps(ptr[memory], active, x) : a_.vmaskmovps(x, active, ptr[memory]);
    }
    if (!stores_) a_.write(value_, group, x);
    return true;
  }

  void store_narrow(const Xbyak::RegExp& memory, const Xmm& x, int bytes) {
    const Xmm packed = Assembler::spare(1, xmm0);
    a_.pack_halves(packed, x);
    if (size_ == 1) a_.vpacksswb(packed, packed, packed);
    a_.store_bytes(memory, packed, bytes);
  }

  Xmm active_lanes(Group group, const Xmm& model) {
    const Xmm active = Assembler::spare(0, model);
    const Xbyak::Address real = a_.prefix_mask(group.lanes * size_);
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
    if (mask_) {
      a_.spill_all();
      a_.read_lane(rax, *mask_, lane);
      a_.test(eax, eax);
      a_.jz(skip);
    }
    if (numbers_) a_.read_lane(rcx, *numbers_, lane);
    const Xbyak::Address memory = Xbyak::AddressFrame(8 * size_)[numbers_ ? rsi + rcx * size_ : address_of(lane)];
    if (stores_) {
      a_.read_lane(rax, value_, lane);
      a_.mov(memory, rax.changeBit(8 * size_));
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
  std::optional<Value> numbers_, mask_;
  int64_t displacement_ = 0;
};

struct Pick {
  const Value* source;
  int lane;
};

// Puts into `to` the lanes of `group` that come from the same source register as `chosen`. Returns a mask with a bit
// for each 32-bit word that it has filled.
unsigned permute(Assembler& a, const Xbyak::Ymm& to, std::span<const Pick> group, Pick chosen) {
  const Value& source = *chosen.source;
  const int words = source.width() / 4, step = kVectorBytes / source.width(), first = chosen.lane / step * step;
  std::array<int32_t, 8> numbers = {};
  unsigned taken = 0;
  bool is_in_place = true, is_one_lane = true;
  for (int word = 0; word < words * std::ssize(group); ++word) {
    const auto [other, lane] = group[word / words];
    if (other != &source || lane / step * step != first) continue;
    numbers[word] = (lane - first) * words + word % words;
    taken |= 1U << word;
    is_in_place &= numbers[word] == word;
    is_one_lane &= lane == chosen.lane;
  }
  if (is_one_lane || source.is_constant) {
    const Xbyak::Address lane = ptr[a.address_of(source, chosen.lane)];
    words == 2 ? a.vbroadcastsd(to, lane) : a.vbroadcastss(to, lane);
    return taken;
  }
  const Xbyak::Ymm from(a.read(source, {first, std::min(step, source.kind.lanes - first)}).getIdx());
  is_in_place ? a.vmovaps(to, from) : a.vmovups(to, a.words(numbers));
  if (!is_in_place) a.vpermd(to, to, from);
  return taken;
}

void pick_lanes(Assembler& a, const Value& result, std::span<const Pick> picks) {
  if (picks.size() == 1 && !is_float(result.kind.scalar)) {
    a.read_lane(rax, *picks[0].source, picks[0].lane);
    return a.write_lane(result, 0, rax);
  }
  Assembler::for_each_group(result.kind.lanes, result.width(), [&](Group group) {
    const std::span<const Pick> wanted = picks.subspan(group.first, group.lanes);
    const Xbyak::Ymm to(a.vacant(result, group).getIdx()), more(Assembler::spare(0, ymm0).getIdx());
    unsigned filled = permute(a, to, wanted, wanted[0]);
    for (int lane = 1; lane < group.lanes; ++lane) {
      if ((filled >> lane * result.width() / 4 & 1) != 0) continue;
      const unsigned taken = permute(a, more, wanted, wanted[lane]);
      a.vpblendd(to, to, more, static_cast<uint8_t>(taken));
      filled |= taken;
    }
    a.write(result, group, to);
  });
}

std::vector<Pick> picks_of(const Operation& operation) {
  const Value* const sources = operation.operands.data();
  const int lanes = sources->kind.lanes;
  std::vector<Pick> picks;
  switch (operation.instruction.opcode) {
    case Opcode::Splat: picks.assign(operation.result.kind.lanes, {sources, 0}); break;
    case Opcode::Extract: picks = {{sources, static_cast<int>(operation.instruction.immediate)}}; break;
    case Opcode::Pack:
      for (const Value& scalar : operation.operands) picks.push_back({&scalar, 0});
      break;
    default:
      for (const int lane : operation.instruction.pattern)
        picks.push_back(lane >= 0       ? Pick{sources + lane / lanes, lane % lanes}
                        : picks.empty() ? Pick{sources, 0}
                                        : picks.back());
  }
  return picks;
}

void any(Assembler& a, const Value& result, const Value& mask) {
  a.xor_(eax, eax);
  Assembler::for_each_group(mask.kind.lanes, 4, [&](Group group) {
    a.vmovmskps(ecx, a.read(mask, group));
    a.and_(ecx, (1U << group.lanes) - 1);
    a.or_(eax, ecx);
  });
  a.setnz(al);
  a.write_lane(result, 0, rax);
}

void look_up(Assembler& a, const Value& result, const Value& table, const Value& numbers) {
  for (int lane = 0; lane < result.kind.lanes; ++lane) {
    a.read_lane(rax, numbers, lane);
    a.and_(eax, table.is_constant ? 0 : 15);
    a.mov(eax, dword[a.address_of(table, 0) + rax * 4]);
    a.write_lane(result, lane, rax);
  }
}

}  // namespace

bool emit_move(Assembler& a, const Operation& operation) {
  const auto& [instruction, result, operands] = operation;
  switch (instruction.opcode) {
    case Opcode::Load:
    case Opcode::Store:
    case Opcode::Gather:
    case Opcode::Scatter:
    case Opcode::Poll: Access(a, operation).emit(); break;
    case Opcode::Splat:
    case Opcode::Extract:
    case Opcode::Pack:
    case Opcode::Shuffle: pick_lanes(a, result, picks_of(operation)); break;
    case Opcode::Bitcast:
    case Opcode::Opaque: a.copy(result, operands[0]); break;
    case Opcode::Any: any(a, result, operands[0]); break;
    case Opcode::LookUp: look_up(a, result, operands[0], operands[1]); break;
    default: return false;
  }
  return true;
}

}  // namespace rabbet::codegen::baseline
