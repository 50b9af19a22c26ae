#include "codegen/baseline/assembler.h"

#include <algorithm>
#include <bit>

#include "base/arithmetic.h"

namespace rabbet::codegen::baseline {

bool uses_avx512(const Machine& machine) {
  return machine.target.vector_bytes == kLine &&
         std::ranges::all_of(std::array{"avx512f", "avx512vl", "avx512dq", "avx512bw"},
                             [&](const char* feature) { return machine.has(feature); });
}

int Value::room() const {
  const int bytes = std::max(kind.lanes * width(), 8);
  return static_cast<int>(bytes < kLine ? std::bit_ceil<unsigned>(bytes) : round_up(bytes, kLine));
}

Assembler::Assembler(const Machine& machine)
    : RegisterCache(uses_avx512(machine) ? 32 : 16),
      machine(machine),
      has_avx512(uses_avx512(machine)),
      vector_bytes(has_avx512 ? 64 : 32) {}

int Assembler::bytes_of(const Value& value, Group group) {
  return static_cast<int>(std::bit_ceil<unsigned>(group.lanes * value.width()));
}

void Assembler::for_each_group(int lanes, int width, FunctionRef<void(Group)> visit) {
  const int step = vector_bytes / width;
  for (int first = 0; first < lanes; first += step) {
    unlock();
    visit({first, std::min(step, lanes - first)});
  }
}

Piece Assembler::piece_of(const Value& value, Group group) {
  const int bytes = bytes_of(value, group);
  return value.is_constant ? Piece::of_constants(repeated_offset(value.constant, value.width()), bytes)
                           : Piece{value.offset + group.first * value.width(), bytes};
}

Xmm Assembler::read(const Value& value, Group group) {
  const Piece piece = piece_of(value, group);
  return sized(fetch(Bank::Vector, piece), piece.bytes);
}

bool Assembler::is_in_register(const Value& value, Group group) {
  return find(Bank::Vector, piece_of(value, group)).has_value();
}

Xmm Assembler::vacant(const Value& value, Group group) {
  const Piece piece = piece_of(value, group);
  return sized(take(Bank::Vector, piece), piece.bytes);
}

Xmm Assembler::spare(const Xmm& model) { return sized(take(Bank::Vector, {}), model.getBit() / 8); }

void Assembler::write(const Value& value, Group group, const Xmm& result) {
  overwrite(result.getIdx(), piece_of(value, group));
}

void Assembler::copy(const Value& to, const Value& from) {
  if (to.shares_slot(from)) return;
  unlock();
  if (to.is_word() && from.is_word()) {
    read_lane(rax, from, 0);
    return write_lane(to, 0, rax);
  }
  for_each_group(to.kind.lanes, to.width(), [&](Group group) {
    const Xmm source = read(from, group), result = vacant(to, group);
    vmovaps(result, source);
    write(to, group, result);
  });
}

void Assembler::give_homes(const Value& carry) {
  for_each_group(carry.kind.lanes, carry.width(), [&](Group group) {
    give_home(carry.is_word() ? Bank::General : Bank::Vector, piece_of(carry, group));
  });
}

void Assembler::pack_halves(const Xmm& to, const Xmm& from) {
  if (has_avx512) return vpmovdw(to, from);
  const Xmm low(from.getIdx()), high = from.isYMM() ? spare(low) : low;
  if (from.isYMM()) vextractf128(high, Xbyak::Ymm(from.getIdx()), 1);
  vpackssdw(to, low, high);
}

Reg64 Assembler::lane_of(const Value& value, int lane, const Reg64& fallback) {
  if (value.is_constant) {
    mov(fallback, value.constant);
  } else if (const std::optional<int> held = find(Bank::General, piece_of(value, {lane, 1}))) {
    return general(*held);
  } else {
    const Xbyak::RegExp from = address_of(value, lane);
    value.width() == 8 ? mov(fallback, qword[from]) : movsxd(fallback, dword[from]);
  }
  return fallback;
}

void Assembler::read_lane(const Reg64& to, const Value& value, int lane) {
  if (const Reg64 from = lane_of(value, lane, to); from != to) mov(to, from);
}

void Assembler::read_unsigned_lane(const Reg64& to, const Value& value, int lane) {
  read_lane(to, value, lane);
  if (value.bits() == 32) mov(to.cvt32(), to.cvt32());
  if (value.bits() < 32) and_(to.cvt32(), (1U << value.bits()) - 1);
}

void Assembler::write_lane(const Value& value, int lane, const Reg64& from) {
  if (value.bits() < 32) {
    shl(from.cvt32(), 32 - value.bits());
    sar(from.cvt32(), 32 - value.bits());
  }
  if (value.is_word())
    return write_word(value, [&](const Reg64& to) { value.width() == 8 ? mov(to, from) : movsxd(to, from.cvt32()); });
  const Piece piece = piece_of(value, {lane, 1});
  discard(piece);
  mov(ptr[RegisterCache::address_of(piece)], from.changeBit(8 * value.width()));
}

void Assembler::write_word(const Value& value, FunctionRef<void(const Reg64&)> compute) {
  const Piece piece = piece_of(value, {0, 1});
  unlock();
  const int number = take(Bank::General, piece);
  compute(general(number));
  overwrite(number, piece);
}

Xbyak::RegExp Assembler::address_of(const Value& value, int lane) {
  if (!value.is_constant) spill({value.offset, value.room()});
  return RegisterCache::address_of(piece_of(value, {lane, 1}));
}

Xbyak::RegExp Assembler::constant(std::string_view bytes) {
  const auto offset = static_cast<int>(round_up(std::ssize(constants_), kLine));
  const auto [known, is_new] = constant_offsets_.try_emplace(std::string(bytes), offset);
  if (is_new) {
    constants_.resize(offset);
    constants_.append(bytes);
  }
  return rbx + known->second;
}

int Assembler::repeated_offset(int64_t lane, int width) {
  const auto pair = static_cast<int64_t>(width == 8 ? lane : static_cast<uint32_t>(lane) * uint64_t{0x1'0000'0001});
  const auto [known, is_new] = repeated_offsets_.try_emplace(pair);
  if (is_new) {
    std::array<int64_t, kLine / 8> lanes;
    lanes.fill(pair);
    known->second = static_cast<int>(constant({reinterpret_cast<const char*>(lanes.data()), sizeof(lanes)}).getDisp());
  }
  return known->second;
}

Xbyak::Address Assembler::repeated(int64_t lane, int width) { return ptr[rbx + repeated_offset(lane, width)]; }

Xbyak::Address Assembler::words(const Words& lanes) {
  return ptr[constant({reinterpret_cast<const char*>(lanes.data()), sizeof(lanes)})];
}

Xbyak::Opmask Assembler::opmask(unsigned bits) {
  mov(eax, bits);
  kmovw(k1, eax);
  return k1;
}

std::string_view Assembler::finish() {
  while (getSize() % kLine != 0) int3();
  L(constants_label_);
  db(reinterpret_cast<const uint8_t*>(constants_.data()), constants_.size());
  ready();
  return {reinterpret_cast<const char*>(getCode()), getSize()};
}

}  // namespace rabbet::codegen::baseline
