#pragma once

#include <cstdint>

// A float mode is a thread's rounding and flush-to-zero settings, and the standard one rounds to nearest without traps.
// take_subnormal_flags() tells whether this thread has met a subnormal or an underflow since it was last asked, on the
// processors where those may be slow.
// spin_hint() tells the core that this thread is spinning.

namespace rabbet::support {

#if defined(__x86_64__)

inline uint64_t float_mode() {
  constexpr unsigned kExceptionFlags = 0x3F;
  return __builtin_ia32_stmxcsr() & ~kExceptionFlags;
}
inline void set_float_mode(uint64_t mode) { __builtin_ia32_ldmxcsr(static_cast<unsigned>(mode)); }
inline uint64_t standard_float_mode(bool flushes_subnormals) {
  constexpr uint64_t kMaskedExceptions = 0x1F80, kFlushInputsAndResults = 0x8040;
  return kMaskedExceptions | (flushes_subnormals ? kFlushInputsAndResults : 0);
}
inline bool take_subnormal_flags() {
  constexpr unsigned kSubnormalOperandOrUnderflow = 0x12;
  const unsigned status = __builtin_ia32_stmxcsr();
  if ((status & kSubnormalOperandOrUnderflow) == 0) return false;
  __builtin_ia32_ldmxcsr(status & ~kSubnormalOperandOrUnderflow);
  return true;
}
inline void spin_hint() { __builtin_ia32_pause(); }

#elif defined(__aarch64__)

inline uint64_t float_mode() {
  uint64_t mode = 0;
  asm volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}
inline void set_float_mode(uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode)); }
inline uint64_t standard_float_mode(bool flushes_subnormals) { return flushes_subnormals ? uint64_t{1} << 24 : 0; }
inline bool take_subnormal_flags() { return false; }
inline void spin_hint() { asm volatile("isb"); }

#else
#error "Rabbet runs on x86-64 and AArch64"
#endif

class ScopedFloatMode {
 public:
  explicit ScopedFloatMode(uint64_t mode) : outer_(float_mode()), changes_(mode != outer_) {
    if (changes_) set_float_mode(mode);
  }
  ~ScopedFloatMode() {
    if (changes_) set_float_mode(outer_);
  }
  ScopedFloatMode(const ScopedFloatMode&) = delete;
  ScopedFloatMode& operator=(const ScopedFloatMode&) = delete;

  uint64_t outer() const { return outer_; }

 private:
  uint64_t outer_;
  bool changes_;
};

}  // namespace rabbet::support
