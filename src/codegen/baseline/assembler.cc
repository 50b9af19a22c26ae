#include "codegen/baseline/assembler.h"

#include <algorithm>
#include <bit>
#include <tuple>
#include <utility>

#include "base/arithmetic.h"

namespace rabbet::codegen::baseline {
namespace {

// The code is copied out, and never runs where it is written.
struct PlainMemory final : Xbyak::Allocator {
  bool useProtect() const override { return false; }
};

Xbyak::Allocator* plain_memory() {
  static auto* const memory = new PlainMemory;
  return memory;
}

}  // namespace

int Value::room() const {
  const int bytes = std::max(kind.lanes * width(), 8);
  return static_cast<int>(bytes < kVectorBytes ? std::bit_ceil<unsigned>(bytes) : round_up(bytes, kVectorBytes));
}

Assembler::Assembler() : CodeGenerator(16 << 10, Xbyak::AutoGrow, plain_memory()) { setDefaultJmpNEAR(true); }

int Assembler::bytes_of(const Value& value, Group group) {
  return static_cast<int>(std::bit_ceil<unsigned>(group.lanes * value.width()));
}

void Assembler::for_each_group(int lanes, int width, FunctionRef<void(Group)> visit) {
  const int step = kVectorBytes / width;
  for (int first = 0; first < lanes; first += step) visit({first, std::min(step, lanes - first)});
}

void Assembler::load_bytes(const Xmm& to, const Xbyak::RegExp& from, int bytes) {
  const Xmm whole = sized(to.getIdx(), bytes);
  bytes == 4 ? vmovss(whole, ptr[from]) : bytes == 8 ? vmovsd(whole, ptr[from]) : vmovups(whole, ptr[from]);
}

void Assembler::store_bytes(const Xbyak::RegExp& to, const Xmm& from, int bytes) {
  const Xmm whole = sized(from.getIdx(), bytes);
  bytes == 4 ? vmovss(ptr[to], whole) : bytes == 8 ? vmovsd(ptr[to], whole) : vmovups(ptr[to], whole);
}

Xmm Assembler::read(const Value& value, Group group) {
  const int bytes = bytes_of(value, group);
  const int offset = value.is_constant ? -kVectorBytes - repeated_offset(value.constant, value.width())
                                       : value.offset + group.first * value.width();
  for (int i = 0; i < kCachingRegisters; ++i) {
    if (cache_[i].offset != offset || cache_[i].bytes < bytes) continue;
    cache_[i].last_use = ++clock_;
    return sized(i, bytes);
  }
  const Xmm loaded = vacant(value, group);
  for (int i = 0; i < kCachingRegisters; ++i) {
    if (cache_[i].overlaps(offset, bytes)) spill(i);
  }
  load_bytes(loaded, value.is_constant ? address_of(value, 0) : rbp + offset, bytes);
  cache_[loaded.getIdx()] = {offset, bytes, clock_};
  return loaded;
}

Xmm Assembler::vacant(const Value& value, Group group) {
  // The last four registers used are evicted last, as an instruction has up to three operands and a result.
  const auto reluctance = [&](const Cached& cached) {
    return std::tuple(cached.last_use > clock_ - 4, cached.bytes > 0, cached.is_dirty, cached.last_use);
  };
  const auto number = static_cast<int>(std::ranges::min_element(cache_, {}, reluctance) - cache_.begin());
  spill(number);
  cache_[number] = {.last_use = ++clock_};
  return sized(number, bytes_of(value, group));
}

void Assembler::spill(int number) {
  Cached& cached = cache_[number];
  if (std::exchange(cached.is_dirty, false)) store_bytes(rbp + cached.offset, Xmm(number), cached.bytes);
}

void Assembler::spill_all() {
  for (int i = 0; i < kCachingRegisters; ++i) spill(i);
}

void Assembler::forget_registers() {
  spill_all();
  cache_.fill({});
}

void Assembler::discard(int offset, int bytes) {
  for (int i = 0; i < kCachingRegisters; ++i) {
    Cached& cached = cache_[i];
    if (!cached.overlaps(offset, bytes)) continue;
    if (cached.offset < offset || cached.offset + cached.bytes > offset + bytes) spill(i);
    cached = {.last_use = cached.last_use};
  }
}

void Assembler::write(const Value& value, Group group, const Xmm& result) {
  const int bytes = bytes_of(value, group), offset = value.offset + group.first * value.width();
  discard(offset, bytes);
  cache_[result.getIdx()] = {offset, bytes, ++clock_, /*is_dirty=*/true};
}

void Assembler::copy(const Value& to, const Value& from) {
  if (!from.is_constant && to.offset == from.offset) return;
  if (to.kind.lanes == 1 && !is_float(to.kind.scalar) && !is_float(from.kind.scalar)) {
    read_lane(rax, from, 0);
    return write_lane(to, 0, rax);
  }
  for_each_group(to.kind.lanes, to.width(), [&](Group group) {
    const Xmm source = read(from, group), result = vacant(to, group);
    vmovaps(result, source);
    write(to, group, result);
  });
}

void Assembler::pack_halves(const Xmm& to, const Xmm& from) {
  const Xmm low(from.getIdx()), high = spare(0, low);
  if (from.isYMM()) vextractf128(high, Xbyak::Ymm(from.getIdx()), 1);
  vpackssdw(to, low, from.isYMM() ? high : low);
}

void Assembler::read_lane(const Reg64& to, const Value& value, int lane) {
  if (value.is_constant) return mov(to, value.constant);
  value.width() == 8 ? mov(to, qword[address_of(value, lane)]) : movsxd(to, dword[address_of(value, lane)]);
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
  const int offset = value.offset + lane * value.width();
  discard(offset, value.width());
  mov(ptr[rbp + offset], from.changeBit(8 * value.width()));
}

void Assembler::place(Xbyak::Label& label) {
  forget_registers();
  L(label);
}

Xbyak::RegExp Assembler::address_of(const Value& value, int lane) {
  if (value.is_constant) return rbx + repeated_offset(value.constant, value.width());
  for (int i = 0; i < kCachingRegisters; ++i) {
    if (cache_[i].overlaps(value.offset, value.room())) spill(i);
  }
  return rbp + (value.offset + lane * value.width());
}

Xbyak::RegExp Assembler::constant(std::string_view bytes, int alignment) {
  const auto offset = static_cast<int>(round_up(std::ssize(constants_), alignment));
  const auto [known, is_new] = constant_offsets_.try_emplace(std::string(bytes), offset);
  if (is_new || known->second % alignment != 0) {
    constants_.resize(known->second = offset);
    constants_.append(bytes);
  }
  return rbx + known->second;
}

int Assembler::repeated_offset(int64_t lane, int width) {
  const auto pair = static_cast<int64_t>(width == 8 ? lane : static_cast<uint32_t>(lane) * uint64_t{0x1'0000'0001});
  const auto [known, is_new] = repeated_offsets_.try_emplace(pair);
  if (is_new) {
    const int64_t lanes[] = {pair, pair, pair, pair};
    known->second = static_cast<int>(constant({reinterpret_cast<const char*>(lanes), sizeof(lanes)}).getDisp());
  }
  return known->second;
}

Xbyak::Address Assembler::repeated(int64_t lane, int width) { return ptr[rbx + repeated_offset(lane, width)]; }

Xbyak::Address Assembler::words(const std::array<int32_t, 8>& lanes) {
  return ptr[constant({reinterpret_cast<const char*>(lanes.data()), sizeof(lanes)})];
}

Xbyak::Address Assembler::prefix_mask(int bytes) {
  std::array<int32_t, 8> lanes = {};
  std::fill_n(lanes.begin(), bytes / 4, -1);
  return words(lanes);
}

std::string_view Assembler::finish() {
  while (getSize() % 64 != 0) int3();
  L(constants_label_);
  db(reinterpret_cast<const uint8_t*>(constants_.data()), constants_.size());
  ready();
  return {reinterpret_cast<const char*>(getCode()), getSize()};
}

}  // namespace rabbet::codegen::baseline
