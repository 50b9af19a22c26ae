/* The tracker on a bare Cortex-M4, as on QEMU's mps2-an386 board. It has no C library start-up code and no heap.
 *
 * It reads pairs of floats from measurements.bin on the host, by Arm's semihosting, and writes the four floats of each
 * estimate to estimates.bin. A last word says how many bytes of stack it has used. */
#include <stddef.h>
#include <stdint.h>

#include "tracker.h"

enum { kOpen = 1, kWrite = 5, kRead = 6, kExit = 0x18, kForReading = 1, kForWriting = 5, kSuccess = 0x20026 };
#define PAINT 0xDEADBEEFu

/* From board.ld. */
extern uint32_t data_in_flash[], data_start[], data_end[], bss_end[], stack_top[];

static int ask_host(int operation, const void* argument) {
  register int r0 __asm__("r0") = operation;
  register const void* r1 __asm__("r1") = argument;
  __asm__ volatile("bkpt 0xAB" : "+r"(r0) : "r"(r1) : "memory");
  return r0;
}

/* Opening, reading and writing each take three words. */
static int on_file(int operation, uintptr_t a, uintptr_t b, size_t length) {
  const uintptr_t words[] = {a, b, length};
  return ask_host(operation, words);
}

static void __attribute__((noinline)) track(void) {
  static char workspace[TRACKER_WORKSPACE_BYTES];
  static float mean[4] = {9, 5, 0, 0}, covariance[4][4] = {{1}, {0, 1}, {0, 0, 1}, {0, 0, 0, 1}}, measurement[2];
  const int input = on_file(kOpen, (uintptr_t)"measurements.bin", kForReading, sizeof "measurements.bin" - 1);
  const int output = on_file(kOpen, (uintptr_t)"estimates.bin", kForWriting, sizeof "estimates.bin" - 1);
  while (on_file(kRead, input, (uintptr_t)measurement, sizeof measurement) == 0) {
    tracker_run(mean, covariance, measurement, workspace);
    on_file(kWrite, output, (uintptr_t)mean, sizeof mean);
  }
  const uint32_t* deepest = bss_end;
  while (*deepest == PAINT) ++deepest;
  const uint32_t used = (uintptr_t)stack_top - (uintptr_t)deepest;
  on_file(kWrite, output, (uintptr_t)&used, sizeof used);
}

void reset(void) {
  *(volatile uint32_t*)0xE000ED88 |= 0xF << 20; /* Turns the FPU on. */
  __asm__ volatile("dsb\n isb");
  uint32_t* stack_pointer;
  __asm__ volatile("mov %0, sp" : "=r"(stack_pointer));
  const uint32_t* from = data_in_flash;
  for (volatile uint32_t* word = data_start; word < stack_pointer; ++word)
    *word = word < data_end ? *from++ : word < bss_end ? 0 : PAINT;
  track();
  ask_host(kExit, (const void*)kSuccess);
}

const struct {
  uint32_t* stack;
  void (*start)(void);
} vectors __attribute__((section(".vectors"))) = {stack_top, reset};
