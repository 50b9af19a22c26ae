#pragma once

#include <cstdint>

namespace rabbet::plan {

// Instructions that multiply several pairs of narrow integers, and add the products to a 32-bit lane.
enum class DotInstruction : uint8_t {
  None = 0,
  PairsOfS16 = 1,     // x86's vpmaddwd and an addition, or vpdpwssd.
  QuadsOfS8 = 2,      // Arm's SDOT.
  QuadsOfS8ByU8 = 4,  // x86's vpdpbusd, of VNNI.
};

// What planning and lowering need to know of a machine. The number of threads is left out on purpose: results must not
// depend on it.
struct Target {
  int vector_bytes = 32;
  int vector_registers = 16;
  bool has_cheap_masks = false;   // Masked loads and stores cost about what plain ones do.
  unsigned dot_instructions = 0;  // Each DotInstruction that it has is a bit.
  int64_t l1_bytes = 32 << 10;
  int64_t l2_bytes = 512 << 10;
  // A multiplication, division or square root that has a subnormal operand or result waits for a microcode assist, of
  // about 150 cycles on Intel's processors.
  bool has_slow_subnormals = false;
  // Code does without those assists, for the same bits. That slows it on normal numbers.
  bool avoids_assists = false;
  // Its threads compute on scalars. Only loads and stores have lanes, and those are aligned to their whole size.
  bool is_gpu = false;
};

inline constexpr Target kGpu = {.vector_bytes = 16, .is_gpu = true};

}  // namespace rabbet::plan
