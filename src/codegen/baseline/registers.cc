#include "codegen/baseline/registers.h"

#include <bit>
#include <utility>

#include "base/error.h"

namespace rabbet::codegen::baseline {
namespace {

using namespace Xbyak::util;

// r8 to r11, and r13 to r15.
constexpr uint64_t kCachingGenerals = 0b1110'1111'0000'0000;
// So many registers of a bank are no homes. That is enough for the templates of a microkernel.
constexpr int kHomeless = 3;

constexpr uint64_t bit(int number) { return uint64_t{1} << number; }

template <typename Visit>
void for_each_bit(uint64_t set, const Visit& visit) {
  for (; set != 0; set &= set - 1) visit(std::countr_zero(set));
}

// The code is copied out, and never runs where it is written.
struct PlainMemory final : Xbyak::Allocator {
  bool useProtect() const override { return false; }
};

Xbyak::Allocator* plain_memory() {
  static auto* const memory = new PlainMemory;
  return memory;
}

}  // namespace

RegisterCache::RegisterCache(int vector_registers)
    : CodeGenerator(16 << 10, Xbyak::AutoGrow, plain_memory()), vectors_(bit(vector_registers) - 1) {
  setDefaultJmpNEAR(true);
}

Xmm RegisterCache::sized(int number, int bytes) {
  return bytes > 32 ? Xmm(Xbyak::Zmm(number)) : bytes > 16 ? Xmm(Xbyak::Ymm(number)) : Xmm(number);
}

void RegisterCache::load_bytes(const Xmm& to, const Xbyak::RegExp& from, int bytes) {
  const Xmm whole = sized(to.getIdx(), bytes);
  bytes == 4 ? vmovss(whole, ptr[from]) : bytes == 8 ? vmovsd(whole, ptr[from]) : vmovups(whole, ptr[from]);
}

void RegisterCache::store_bytes(const Xbyak::RegExp& to, const Xmm& from, int bytes) {
  const Xmm whole = sized(from.getIdx(), bytes);
  bytes == 4 ? vmovss(ptr[to], whole) : bytes == 8 ? vmovsd(ptr[to], whole) : vmovups(ptr[to], whole);
}

Xbyak::RegExp RegisterCache::address_of(Piece piece) {
  return piece.offset < 0 ? Xbyak::util::rbx + (-kLine - piece.offset) : Xbyak::util::rbp + piece.offset;
}

RegisterCache::Set RegisterCache::members(Bank bank) const {
  return bank == Bank::Vector ? vectors_ : kCachingGenerals << kFirstGeneral;
}

RegisterCache::Set& RegisterCache::holders(int offset) {
  const size_t index = offset < 0 ? 0 : 1 + offset / kLine;
  if (index >= holders_.size()) holders_.resize(2 * index + 1);
  return holders_[index];
}

RegisterCache::Set RegisterCache::overlapping(Piece part) {
  Set found = 0;
  for (int line = part.offset & -kLine; line < part.offset + part.bytes; line += kLine)
    for_each_bit(holders(line),
                 [&](int number) { found |= registers_[number].piece.overlaps(part) ? bit(number) : 0; });
  return found;
}

void RegisterCache::use(int number) {
  locked_ |= bit(number);
  registers_[number].last_use = ++clock_;
}

void RegisterCache::bind(int number, Piece piece) {
  registers_[number].piece = piece;
  occupied_ |= bit(number);
  holders(piece.offset) |= bit(number);
}

// A general register has its integer's sign extended to 64 bits.
void RegisterCache::load(int number, Piece piece) {
  const Xbyak::RegExp from = address_of(piece);
  if (number < kFirstGeneral) {
    load_bytes(Xmm(number), from, piece.bytes);
  } else {
    piece.bytes == 8 ? mov(general(number), qword[from]) : movsxd(general(number), dword[from]);
  }
  bind(number, piece);
}

void RegisterCache::spill_each(Set registers) {
  for_each_bit(registers & dirty_, [&](int number) {
    const Piece piece = registers_[number].piece;
    number < kFirstGeneral ? store_bytes(address_of(piece), Xmm(number), piece.bytes)
                           : mov(ptr[address_of(piece)], general(number).changeBit(8 * piece.bytes));
  });
  dirty_ &= ~registers;
}

void RegisterCache::drop_each(Set registers) {
  for_each_bit(registers & occupied_, [&](int number) { holders(registers_[number].piece.offset) &= ~bit(number); });
  occupied_ &= ~registers;
  dirty_ &= ~registers;
}

void RegisterCache::spill(Piece part) { spill_each(overlapping(part)); }

void RegisterCache::discard(Piece part) {
  const Set stale = overlapping(part);
  for_each_bit(stale, [&](int number) { spill_each(part.covers(registers_[number].piece) ? 0 : bit(number)); });
  drop_each(stale);
}

void RegisterCache::forget_registers() {
  spill_each(occupied_);
  drop_each(occupied_);
}

std::optional<int> RegisterCache::find(Bank bank, Piece piece) {
  for (Set rest = holders(piece.offset) & members(bank); rest != 0; rest &= rest - 1) {
    const int number = std::countr_zero(rest);
    const Piece held = registers_[number].piece;
    if (held.offset != piece.offset || held.bytes < piece.bytes) continue;
    use(number);
    return number;
  }
  return std::nullopt;
}

// In order of preference: the piece's home, an empty register, and the one that was used least lately, if possible
// among those that need no spill. Other pieces' homes are the last resort.
int RegisterCache::choose(Bank bank, Piece piece) const {
  const Set usable = members(bank) & ~locked_;
  for (Set rest = usable & homes_; rest != 0; rest &= rest - 1) {
    if (registers_[std::countr_zero(rest)].home == piece) return std::countr_zero(rest);
  }
  const Set homeless = usable & ~homes_;
  if ((homeless & ~occupied_) != 0) return std::countr_zero(homeless & ~occupied_);
  for (const Set candidates : {homeless & ~dirty_, homeless, usable}) {
    if (candidates == 0) continue;
    int oldest = std::countr_zero(candidates);
    for_each_bit(candidates, [&](int number) {
      if (registers_[number].last_use < registers_[oldest].last_use) oldest = number;
    });
    return oldest;
  }
  throw bug("the baseline compiler has run out of registers");
}

int RegisterCache::take(Bank bank, Piece piece) {
  const int number = choose(bank, piece);
  if (registers_[number].piece != piece) spill_each(bit(number));
  drop_each(bit(number));
  use(number);
  return number;
}

int RegisterCache::fetch(Bank bank, Piece piece) {
  if (const std::optional<int> held = find(bank, piece)) return *held;
  spill(piece);
  const int number = take(bank, piece);
  load(number, piece);
  return number;
}

void RegisterCache::overwrite(int number, Piece piece) {
  discard(piece);
  bind(number, piece);
  dirty_ |= bit(number);
}

void RegisterCache::give_home(Bank bank, Piece piece) {
  const Set homeless = members(bank) & ~homes_;
  if (std::popcount(homeless) <= kHomeless) return;
  const auto number = static_cast<int>(std::bit_width(homeless)) - 1;
  registers_[number].home = piece;
  homes_ |= bit(number);
}

void RegisterCache::prepare_to_jump() {
  Set at_home = 0;
  for_each_bit(homes_ & occupied_,
               [&](int number) { at_home |= registers_[number].piece == registers_[number].home ? bit(number) : 0; });
  spill_each(~at_home);
  drop_each(homes_ & ~at_home);
  for_each_bit(homes_ & ~at_home, [&](int number) { load(number, registers_[number].home); });
}

void RegisterCache::place(Xbyak::Label& label) {
  prepare_to_jump();
  drop_each(~homes_);
  dirty_ = homes_;
  L(label);
}

}  // namespace rabbet::codegen::baseline
