// The trap flag raises a signal after every instruction, and MXCSR's sticky flags then tell whether that instruction
// had a subnormal operand, or an inexact result below the normal numbers. A result that rounds to zero counts too,
// though it takes no assist. An exact subnormal result is missed until it is an operand.

#include "backends/assist_count.h"

#ifdef __x86_64__

#include <ucontext.h>

#include <atomic>
#include <csignal>

namespace rabbet::cpu {
namespace {

constexpr uint32_t kSubnormalOperand = 0x02, kUnderflow = 0x10, kFlushToZero = 0x8000;
constexpr greg_t kTrapFlag = 0x100;

std::atomic<int64_t> assists = 0;
std::atomic<const uint8_t*> last_instruction = nullptr;

struct Opcode {
  int map = 0;  // 1 for 0F, and 2 for 0F 38.
  int byte = 0;
};

Opcode opcode_at(const uint8_t* code) {
  if (code[0] == 0xC5) return {1, code[2]};               // VEX in two bytes.
  if (code[0] == 0xC4) return {code[1] & 0x1F, code[3]};  // VEX in three.
  if (code[0] == 0x62) return {code[1] & 0x07, code[4]};  // EVEX.
  while (*code == 0x66 || *code == 0xF2 || *code == 0xF3 || (*code & 0xF0) == 0x40) ++code;
  return *code == 0x0F ? Opcode{1, code[1]} : Opcode{};
}

bool takes_assist(Opcode opcode, uint32_t flags) {
  constexpr int kSqrt = 0x51, kAdd = 0x58, kMultiply = 0x59, kSubtract = 0x5C, kDivide = 0x5E;
  constexpr int kFirstFma = 0x96, kLastFma = 0xBF;
  if (opcode.map == 2) return opcode.byte >= kFirstFma && opcode.byte <= kLastFma;
  if (opcode.map != 1) return false;
  if (opcode.byte == kAdd || opcode.byte == kSubtract) return flags == kUnderflow;
  return opcode.byte == kSqrt || opcode.byte == kMultiply || opcode.byte == kDivide;
}

void after_instruction(int /*signal*/, siginfo_t* /*details*/, void* context) {
  mcontext_t& machine = static_cast<ucontext_t*>(context)->uc_mcontext;
  uint32_t& status = machine.fpregs->mxcsr;
  const uint32_t flags = status & (kSubnormalOperand | kUnderflow);
  const uint8_t* instruction = last_instruction.exchange(reinterpret_cast<const uint8_t*>(machine.gregs[REG_RIP]));
  if (instruction && flags != 0 && (status & kFlushToZero) == 0 && takes_assist(opcode_at(instruction), flags))
    ++assists;
  status &= ~flags;
}

void toggle_stepping(int /*signal*/, siginfo_t* /*details*/, void* context) {
  static_cast<ucontext_t*>(context)->uc_mcontext.gregs[REG_EFL] ^= kTrapFlag;
}

void handle(int signal, void (*handler)(int, siginfo_t*, void*)) {
  struct sigaction action = {};
  action.sa_sigaction = handler;
  action.sa_flags = SA_SIGINFO;
  sigaction(signal, &action, nullptr);
}

}  // namespace

int64_t count_assists(FunctionRef<void()> work) {
  handle(SIGTRAP, after_instruction);
  handle(SIGUSR1, toggle_stepping);
  assists = 0;
  last_instruction = nullptr;
  pthread_kill(pthread_self(), SIGUSR1);
  work();
  pthread_kill(pthread_self(), SIGUSR1);
  return assists;
}

}  // namespace rabbet::cpu

#endif
