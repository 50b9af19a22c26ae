#pragma once

#include <cstdint>

#ifdef __x86_64__
#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>
#else
#include <sys/auxv.h>
#endif

namespace rabbet::support {

// The registers in which a processor says what it can do.
enum FeatureWord : uint8_t { kBasicEcx, kSevenEbx, kSevenEcx, kSevenEdx, kSevenOneEax, kExtendedEcx, kSavedState };
inline constexpr FeatureWord kHwcap = kBasicEcx, kHwcap2 = kSevenEbx;

struct Features {
  uint32_t words[kSavedState + 1] = {};

  bool includes(const Features& wanted) const {
    for (int i = 0; i <= kSavedState; ++i) {
      if ((wanted.words[i] & ~words[i]) != 0) return false;
    }
    return true;
  }
};

// AMX's registers, as XCR0 numbers them.
inline constexpr uint32_t kTileState = 3 << 17;

// Linux traps AMX's instructions until a process has asked for them. It refuses if it is too old, or if a thread has a
// signal stack with no room for the tiles.
inline bool request_tiles() {
#ifdef __x86_64__
  constexpr int kRequestPermission = 0x1023, kTileData = 18;
  return syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
#else
  return false;
#endif
}

inline Features features_of_this_processor() {
  Features features;
  uint32_t* const words = features.words;
#ifdef __x86_64__
  uint32_t unused = 0, last_subleaf = 0;
  __get_cpuid(1, &unused, &unused, &words[kBasicEcx], &unused);
  __get_cpuid_count(7, 0, &last_subleaf, &words[kSevenEbx], &words[kSevenEcx], &words[kSevenEdx]);
  if (last_subleaf > 0) __get_cpuid_count(7, 1, &words[kSevenOneEax], &unused, &unused, &unused);
  __get_cpuid(0x80000001, &unused, &unused, &words[kExtendedEcx], &unused);
  if ((words[kBasicEcx] & bit_OSXSAVE) != 0) asm volatile("xgetbv" : "=a"(words[kSavedState]), "=d"(unused) : "c"(0));
#else
  words[kHwcap] = static_cast<uint32_t>(getauxval(AT_HWCAP));
  words[kHwcap2] = static_cast<uint32_t>(getauxval(AT_HWCAP2));
#endif
  return features;
}

}  // namespace rabbet::support
