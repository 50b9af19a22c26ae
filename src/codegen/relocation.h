#pragma once

#include <cstdint>

// The ELF relocations that position-independent code of the small model uses, on x86-64 and AArch64.

namespace rabbet::codegen {

// Whether the instruction loads its symbol's address from a slot.
bool refers_to_slot(int machine, uint32_t type);

// Patches the bytes at `place` to refer to `target`, which includes the addend.
void relocate(int machine, uint32_t type, char* place, uint64_t target);

// A trampoline is a jump, then the address that it jumps to. That address also serves as the symbol's slot.
inline constexpr int kTrampolineBytes = 16;
inline constexpr int kTrampolineSlot = 8;
void write_trampoline(int machine, char* place, uint64_t target);
// A jump to the address that is `distance` bytes further on, which is under a megabyte.
inline constexpr int kJumpBytes = 8;
void write_jump(int machine, char* place, int64_t distance);

}  // namespace rabbet::codegen
