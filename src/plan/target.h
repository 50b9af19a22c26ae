#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>

#include "plan/costs.h"

namespace rabbet::plan {

// Instructions that multiply several pairs of narrow numbers, and add the products to 32-bit sums.
enum class DotInstruction : uint8_t {
  None = 0,
  PairsOfS16 = 1,       // x86's vpmaddwd and an addition, or vpdpwssd.
  QuadsOfS8 = 2,        // Arm's SDOT.
  QuadsOfS8ByU8 = 4,    // x86's vpdpbusd, of VNNI.
  PairsOfBf16 = 8,      // x86's vdpbf16ps.
  MatricesOfS8 = 16,    // Arm's SMMLA: 2 by 8, times 8 by 2.
  MatricesOfBf16 = 32,  // Arm's BFMMLA: 2 by 4, times 4 by 2.
  TilesOfS8 = 64,       // AMX's tdpbssd: 16 by 64, times 64 by 16.
  TilesOfBf16 = 128,    // AMX's tdpbf16ps: 16 by 32, times 32 by 16.
};

class DotInstructions {
 public:
  constexpr DotInstructions(std::initializer_list<DotInstruction> instructions = {}) {
    for (const DotInstruction instruction : instructions) set(instruction, true);
  }

  constexpr bool has(DotInstruction instruction) const { return (bits_ & static_cast<unsigned>(instruction)) != 0; }
  constexpr void set(DotInstruction instruction, bool is_present) {
    const auto bit = static_cast<unsigned>(instruction);
    bits_ = is_present ? bits_ | bit : bits_ & ~bit;
  }

 private:
  unsigned bits_ = 0;
};

// A GPU. Its threads compute on scalars. Only loads and stores have lanes, and those are aligned to their whole size.
struct Card {
  int capability = 80;  // 90 for sm_90.
  int64_t multiprocessors = 128;
  int64_t shared_bytes = 48 << 10;  // The most shared memory that a kernel may declare.

  // About as many threads as hide the latency of memory on every multiprocessor.
  constexpr int64_t busy_threads() const { return 512 * multiprocessors; }
};

// What planning and lowering need to know of a machine. The number of threads is left out on purpose: results must not
// depend on it.
struct Target {
  int vector_bytes = 32;
  int vector_registers = 16;
  bool has_cheap_masks = false;  // Masked loads and stores cost about what plain ones do.
  DotInstructions dot_instructions;
  int64_t l1_bytes = 32 << 10;
  int64_t l2_bytes = 512 << 10;
  // A multiplication, division or square root that has a subnormal operand or result waits for a microcode assist, of
  // about 150 cycles on Intel's processors.
  bool has_slow_subnormals = false;
  // The code is lowered to avoid those assists. It gives the same bits, but is slower on normal numbers.
  bool avoids_assists = false;
  bool is_serial = false;    // The code is one trip of a parallel loop, so its own tiles get no threads.
  std::optional<Card> card;  // Nothing for a CPU.
  Costs costs = kAvx2Costs;
};

// The widest access of a GPU's thread.
inline constexpr int kGpuVectorBytes = 16;
constexpr Target target_of(const Card& card) { return {.vector_bytes = kGpuVectorBytes, .card = card}; }

}  // namespace rabbet::plan
