#include "codegen/relocation.h"

#include <elf.h>

#include <cstring>

#include "base/error.h"

namespace rabbet::codegen {
namespace {

template <typename T>
void write(char* place, T value) {
  std::memcpy(place, &value, sizeof value);
}

int64_t within(int bits, int64_t distance) {
  const int64_t limit = int64_t{1} << (bits - 1);
  if (distance < -limit || distance >= limit) {
    throw Error(ErrorCode::ResourceExhausted, "the generated code is too large to link");
  }
  return distance;
}

// Puts the low `bits` of `value` into the instruction at `place`, from bit `shift` up.
void set_field(char* place, int shift, int bits, uint64_t value) {
  const uint32_t mask = ((1U << bits) - 1) << shift;
  uint32_t instruction = 0;
  std::memcpy(&instruction, place, sizeof instruction);
  write<uint32_t>(place, (instruction & ~mask) | (value << shift & mask));
}

void relocate_x86(uint32_t type, char* place, uint64_t target) {
  const auto distance = static_cast<int64_t>(target - reinterpret_cast<uint64_t>(place));
  switch (type) {
    case R_X86_64_64: write(place, target); break;
    case R_X86_64_PC32:
    case R_X86_64_PLT32:
    case R_X86_64_GOTPCREL:
    case R_X86_64_GOTPCRELX:
    case R_X86_64_REX_GOTPCRELX: write(place, static_cast<int32_t>(within(32, distance))); break;
    default: throw bug("x86-64 relocation {} is not supported", type);
  }
}

void relocate_aarch64(uint32_t type, char* place, uint64_t target) {
  const auto here = reinterpret_cast<uint64_t>(place);
  const auto distance = static_cast<int64_t>(target - here);
  const auto set_page_offset = [&](int scale) { set_field(place, 10, 12, (target & 0xFFF) >> scale); };
  switch (type) {
    case R_AARCH64_ABS64: write(place, target); break;
    case R_AARCH64_PREL32: write(place, static_cast<int32_t>(within(32, distance))); break;
    case R_AARCH64_CALL26:
    case R_AARCH64_JUMP26: set_field(place, 0, 26, within(28, distance) >> 2); break;
    case R_AARCH64_ADR_PREL_PG_HI21:
    case R_AARCH64_ADR_GOT_PAGE: {
      const int64_t pages = within(21, static_cast<int64_t>((target >> 12) - (here >> 12)));
      set_field(place, 29, 2, pages);
      set_field(place, 5, 19, pages >> 2);
      break;
    }
    case R_AARCH64_ADD_ABS_LO12_NC:
    case R_AARCH64_LDST8_ABS_LO12_NC: set_page_offset(0); break;
    case R_AARCH64_LDST16_ABS_LO12_NC: set_page_offset(1); break;
    case R_AARCH64_LDST32_ABS_LO12_NC: set_page_offset(2); break;
    case R_AARCH64_LDST64_ABS_LO12_NC:
    case R_AARCH64_LD64_GOT_LO12_NC: set_page_offset(3); break;
    case R_AARCH64_LDST128_ABS_LO12_NC: set_page_offset(4); break;
    default: throw bug("AArch64 relocation {} is not supported", type);
  }
}

}  // namespace

bool refers_to_slot(int machine, uint32_t type) {
  if (machine == EM_AARCH64) return type == R_AARCH64_ADR_GOT_PAGE || type == R_AARCH64_LD64_GOT_LO12_NC;
  return type == R_X86_64_GOTPCREL || type == R_X86_64_GOTPCRELX || type == R_X86_64_REX_GOTPCRELX;
}

void relocate(int machine, uint32_t type, char* place, uint64_t target) {
  (machine == EM_X86_64 ? relocate_x86 : relocate_aarch64)(type, place, target);
}

void write_jump(int machine, char* place, int64_t distance) {
  constexpr uint64_t kX86 = 0xCCCC'00000000'25FF;     // jmp *0(%rip); int3; int3
  constexpr uint64_t kAArch64 = 0xD61F0200'58000010;  // ldr x16, .; br x16
  const auto bytes = static_cast<uint64_t>(distance);
  write(place, machine == EM_X86_64 ? kX86 | (bytes - 6) << 16 : kAArch64 | bytes / 4 << 5);
}

void write_trampoline(int machine, char* place, uint64_t target) {
  write_jump(machine, place, kTrampolineSlot);
  write(place + kTrampolineSlot, target);
}

}  // namespace rabbet::codegen
