// The encodings, the faults and the arithmetic are those of Intel's Software Developer's Manual, volume 2.

#include "differential/amx_stand_in.h"

#ifdef __x86_64__

#include <ucontext.h>

#include <array>
#include <bit>
#include <cmath>
#include <csignal>
#include <cstdlib>
#include <cstring>

namespace rabbet::differential {
namespace {

void require(bool condition) {
  if (!condition) std::abort();
}

struct Tile {
  int rows = 0, words = 0;
  uint32_t data[16][16] = {};
};

thread_local std::array<Tile, 8> tiles;

Tile& configured(int number) {
  require(number < 8 && tiles[number].rows > 0);
  return tiles[number];
}

void configure(const uint8_t* bytes) {
  require(bytes[0] == 1);
  for (int i = 1; i < 64; ++i) require(bytes[i] == 0 || (i >= 16 && i < 32) || (i >= 48 && i < 56));
  for (int i = 0; i < 8; ++i) {
    const int length = bytes[16 + 2 * i] | bytes[17 + 2 * i] << 8, rows = bytes[48 + i];
    require(length <= 64 && length % 4 == 0 && rows <= 16 && (length == 0) == (rows == 0));
    tiles[i] = {rows, length / 4};
  }
}

uint32_t add_bytes(uint32_t sum, const uint32_t* row, const Tile& b, int column) {
  for (int k = 0; k < b.rows; ++k) {
    for (int low = 0; low < 32; low += 8)
      sum += static_cast<int8_t>(row[k] >> low) * static_cast<int8_t>(b.data[k][column] >> low);
  }
  return sum;
}

float flushed(float x) { return std::fpclassify(x) == FP_SUBNORMAL ? std::copysign(0.0F, x) : x; }

// The even and the odd terms are summed apart, and then added to the total.
uint32_t add_halves(uint32_t sum, const uint32_t* row, const Tile& b, int column) {
  float parts[2] = {};
  for (int k = 0; k < b.rows; ++k) {
    for (int i = 0; i < 2; ++i) {
      const auto half = [&](uint32_t word) { return flushed(std::bit_cast<float>(word >> 16 * i << 16)); };
      parts[i] = flushed(std::fma(half(row[k]), half(b.data[k][column]), parts[i]));
    }
  }
  return std::bit_cast<uint32_t>(flushed(flushed(std::bit_cast<float>(sum)) + flushed(parts[0] + parts[1])));
}

void multiply(Tile& sums, const Tile& a, const Tile& b, decltype(add_bytes) add) {
  require(&sums != &a && &sums != &b && &a != &b && sums.rows == a.rows && sums.words == b.words && a.words == b.rows);
  for (int m = 0; m < sums.rows; ++m) {
    for (int n = 0; n < sums.words; ++n) sums.data[m][n] = add(sums.data[m][n], a.data[m], b, n);
  }
}

// A three-byte VEX prefix, an opcode, and a ModRM byte with what follows it.
struct Instruction {
  explicit Instruction(const greg_t* registers) {
    constexpr int kNumbered[] = {REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI,
                                 REG_R8,  REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15};
    const auto* bytes = std::bit_cast<const uint8_t*>(registers[REG_RIP]);
    require(bytes[0] == 0xC4 && (bytes[1] & 0x1F) == 2);
    const int mod = bytes[4] >> 6, high_index = (~bytes[1] >> 6 & 1) << 3, high_base = (~bytes[1] >> 5 & 1) << 3;
    code = bytes[3] << 4 | (bytes[2] & 3);
    reg = bytes[4] >> 3 & 7;
    rm = bytes[4] & 7;
    vvvv = ~bytes[2] >> 3 & 15;
    if (mod == 3) return;
    int base = rm;
    if (rm == 4) {
      const int sib = bytes[length++], index = (sib >> 3 & 7) | high_index;
      if (index != 4) stride = registers[kNumbered[index]] << (sib >> 6);
      base = sib & 7;
    }
    require(mod != 0 || base != 5);
    int32_t displacement = mod == 1 ? static_cast<int8_t>(bytes[length]) : 0;
    if (mod == 2) std::memcpy(&displacement, bytes + length, sizeof displacement);
    length += mod == 2 ? 4 : mod;
    address = std::bit_cast<uint8_t*>(registers[kNumbered[base | high_base]] + displacement);
  }

  int length = 5;
  int code;  // The opcode, and then a digit for the implied prefix: none, 66, F3 or F2.
  int reg, rm, vvvv;
  uint8_t* address = nullptr;
  int64_t stride = 0;
};

void transfer(Tile& tile, const Instruction& at, bool stores) {
  for (int row = 0; row < tile.rows; ++row) {
    void *memory = at.address + row * at.stride, *held = tile.data[row];
    std::memcpy(stores ? memory : held, stores ? held : memory, tile.words * sizeof(uint32_t));
  }
}

void execute(const Instruction& at) {
  switch (at.code) {
    case 0x490: return at.address != nullptr ? configure(at.address + at.stride) : tiles.fill({});
    case 0x493: configured(at.reg) = {tiles[at.reg].rows, tiles[at.reg].words}; return;
    case 0x4B1:
    case 0x4B3: return transfer(configured(at.reg), at, /*stores=*/false);
    case 0x4B2: return transfer(configured(at.reg), at, /*stores=*/true);
    case 0x5C2: return multiply(configured(at.reg), configured(at.rm), configured(at.vvvv), add_halves);
    case 0x5E3: return multiply(configured(at.reg), configured(at.rm), configured(at.vvvv), add_bytes);
    default: std::abort();
  }
}

}  // namespace

void emulate_missing_amx() {
  struct sigaction action = {};
  action.sa_flags = SA_SIGINFO;
  action.sa_sigaction = [](int, siginfo_t*, void* context) {
    greg_t* const registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
    const Instruction instruction(registers);
    execute(instruction);
    registers[REG_RIP] += instruction.length;
  };
  sigaction(SIGILL, &action, nullptr);
}

}  // namespace rabbet::differential

#else

void rabbet::differential::emulate_missing_amx() {}

#endif
