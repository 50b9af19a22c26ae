// The templates that move values from one lane to another.

#include <algorithm>
#include <span>

#include "codegen/baseline/assembler.h"

namespace rabbet::codegen::baseline {
namespace {

using namespace Xbyak::util;

struct Pick {
  const Value* source;
  int lane;
};

// Puts into `to` the lanes of `group` that come from the same source register as `chosen`. Returns a mask with a bit
// for each 32-bit word that it has filled.
unsigned permute(Assembler& a, const Xbyak::Ymm& to, std::span<const Pick> group, Pick chosen) {
  const Value& source = *chosen.source;
  const int words = source.width() / 4, step = a.vector_bytes / source.width(), first = chosen.lane / step * step;
  Assembler::Words numbers = {};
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
  const auto broadcast = [&](const Xbyak::Operand& lane) {
    words == 2 ? a.vpbroadcastq(to, lane) : a.vpbroadcastd(to, lane);
  };
  const Group held = {first, std::min(step, source.kind.lanes - first)};
  if (source.is_constant || (is_one_lane && !a.is_in_register(source, held))) {
    broadcast(ptr[a.address_of(source, chosen.lane)]);
    return taken;
  }
  const int from = a.read(source, held).getIdx();
  if (is_in_place) {
    a.vmovaps(to, to.copyAndSetIdx(from));
  } else if (is_one_lane && chosen.lane == first) {
    broadcast(Xmm(from));
  } else {
    a.vmovups(to, a.words(numbers));
    a.vpermd(to, to, to.copyAndSetIdx(from));
  }
  return taken;
}

void pick_lanes(Assembler& a, const Value& result, std::span<const Pick> picks) {
  if (result.is_word()) {
    a.read_lane(rax, *picks[0].source, picks[0].lane);
    return a.write_lane(result, 0, rax);
  }
  // A permutation works on registers that hold both its source and its result.
  const bool is_long = a.has_avx512 && std::max(result.room(), picks[0].source->room()) > 32;
  const auto widened = [&](const Xmm& x) { return is_long ? Xbyak::Zmm(x.getIdx()) : Xbyak::Ymm(x.getIdx()); };
  a.for_each_group(result.kind.lanes, result.width(), [&](Group group) {
    const std::span<const Pick> wanted = picks.subspan(group.first, group.lanes);
    const Xbyak::Ymm to = widened(a.vacant(result, group));
    std::optional<Xbyak::Ymm> more;
    unsigned filled = permute(a, to, wanted, wanted[0]);
    for (int lane = 1; lane < group.lanes; ++lane) {
      if ((filled >> lane * result.width() / 4 & 1) != 0) continue;
      if (!more) more = widened(a.spare(to));
      const unsigned taken = permute(a, *more, wanted, wanted[lane]);
      a.has_avx512 ? a.vmovaps(to | a.opmask(taken), *more) : a.vpblendd(to, to, *more, static_cast<uint8_t>(taken));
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
  a.for_each_group(mask.kind.lanes, 4, [&](Group group) {
    if (a.has_avx512) a.vpmovd2m(k1, a.read(mask, group));
    a.has_avx512 ? a.kmovw(ecx, k1) : a.vmovmskps(ecx, a.read(mask, group));
    a.and_(ecx, (1U << group.lanes) - 1);
    a.or_(eax, ecx);
  });
  a.setnz(al);
  a.write_lane(result, 0, rax);
}

void look_up(Assembler& a, const Value& result, const Value& table, const Value& numbers) {
  if (const Group all = {0, 16}; a.has_avx512) {
    const Xmm from = a.read(table, all), indices = a.read(numbers, all), to = a.vacant(result, all);
    a.vpermd(Xbyak::Zmm(to.getIdx()), Xbyak::Zmm(indices.getIdx()), from);
    return a.write(result, all, to);
  }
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
