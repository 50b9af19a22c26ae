#pragma once

// The target is x86-64 on any host.
#define XBYAK64
#define XBYAK_NO_OP_NAMES
#include <xbyak/xbyak.h>

#include <array>
#include <optional>
#include <vector>

// The baseline generator's register allocation. Every value has a slot in the stack frame, and registers are a
// write-back cache of pieces of those slots. So a value that dies in its register is never stored.
//
// Where control flow joins, the cache holds nothing but its *homes*. Those are the registers of an innermost loop's
// carries, such as a microkernel's sums, which thus stay out of memory from trip to trip. A home is only a preference:
// a call or a crowded instruction may evict its piece, which then returns before the next jump.
//
// rbp points to the frame, and rbx to the object's constants. rax, rcx, rdx, rsi and rdi cache nothing.

namespace rabbet::codegen::baseline {

using Xbyak::Reg64;
using Xbyak::Xmm;

// The bytes of the widest register.
inline constexpr int kLine = 64;

// Bytes of the frame. One that a register holds has 4, 8, 16, 32 or 64, and is aligned to that.
struct Piece {
  // A piece of the object's constants, which have negative offsets.
  static Piece of_constants(int offset, int bytes) { return {-kLine - offset, bytes}; }

  bool overlaps(Piece other) const { return offset < other.offset + other.bytes && other.offset < offset + bytes; }
  bool covers(Piece other) const { return offset <= other.offset && other.offset + other.bytes <= offset + bytes; }
  bool operator==(const Piece&) const = default;

  int offset = 0, bytes = 0;
};

enum class Bank : uint8_t { Vector, General };

class RegisterCache : public Xbyak::CodeGenerator {
 public:
  explicit RegisterCache(int vector_registers);

  // Vector register `number`, at a size that holds `bytes` bytes.
  static Xmm sized(int number, int bytes);
  // Moves 4, 8, 16, 32 or 64 bytes. A load clears the rest of its register.
  void load_bytes(const Xmm& to, const Xbyak::RegExp& from, int bytes);
  void store_bytes(const Xbyak::RegExp& to, const Xmm& from, int bytes);

  // The registers that the cache hands out are locked against eviction until this is called.
  void unlock() { locked_ = 0; }
  // Brings this part of the frame up to date.
  void spill(Piece part);
  // Declares this part of the frame dead, so that registers that cache it are dropped without a spill.
  void discard(Piece part);
  // Spills everything and empties the cache, as is needed before a call, which may clobber all the registers.
  void forget_registers();

  // Gives `piece` a home, if that leaves a few registers for other work.
  void give_home(Bank bank, Piece piece);
  void end_homes() { homes_ = 0; }
  // Fills the homes and spills all else, as any label expects. It changes no flags.
  void prepare_to_jump();
  // Binds a label that other code jumps to.
  void place(Xbyak::Label& label);

 protected:
  // Registers are numbered with the vectors first.
  static constexpr int kFirstGeneral = 32;
  static Reg64 general(int number) { return Reg64(number - kFirstGeneral); }
  static Xbyak::RegExp address_of(Piece piece);

  // The register whose first bytes are `piece`, if there is one.
  std::optional<int> find(Bank bank, Piece piece);
  // The same, but it loads the piece if need be.
  int fetch(Bank bank, Piece piece);
  // An empty register, which is the home of `piece` if it can be. The piece is about to be overwritten.
  int take(Bank bank, Piece piece);
  // Records that register `number` has new contents for `piece`.
  void overwrite(int number, Piece piece);

 private:
  using Set = uint64_t;  // A bit for each register.

  struct Register {
    Piece piece, home;
    int64_t last_use = 0;
  };

  Set members(Bank bank) const;
  Set& holders(int offset);
  Set overlapping(Piece part);
  int choose(Bank bank, Piece piece) const;
  void use(int number);
  void load(int number, Piece piece);
  void bind(int number, Piece piece);
  void spill_each(Set registers);
  void drop_each(Set registers);

  const Set vectors_;
  std::array<Register, kFirstGeneral + 16> registers_;
  Set occupied_ = 0, locked_ = 0, homes_ = 0;
  Set dirty_ = 0;             // Those that have yet to be stored to their slots.
  std::vector<Set> holders_;  // The registers that hold constants, and then those for each line of the frame.
  int64_t clock_ = 0;
};

}  // namespace rabbet::codegen::baseline
