#include "backends/cpu/export/processors.h"

#include <algorithm>
#include <span>

namespace rabbet::cpu {
namespace {

using enum support::FeatureWord;

struct Feature {
  std::string_view name;  // LLVM's.
  support::FeatureWord word;
  int bit;
  uint32_t state = 0;  // The registers that the operating system must save, as XCR0 numbers them.
};

constexpr uint32_t kYmm = 0x6, kZmm = 0xE6;

// Only those with instructions that LLVM selects for plain arithmetic, or that a multiply unit has.
// clang-format off
constexpr Feature kX86[] = {
    {"sse3", kBasicEcx, 0}, {"ssse3", kBasicEcx, 9}, {"sse4.1", kBasicEcx, 19}, {"sse4.2", kBasicEcx, 20},
    {"movbe", kBasicEcx, 22}, {"popcnt", kBasicEcx, 23}, {"avx", kBasicEcx, 28, kYmm}, {"fma", kBasicEcx, 12},
    {"f16c", kBasicEcx, 29}, {"avx2", kSevenEbx, 5}, {"bmi", kSevenEbx, 3}, {"bmi2", kSevenEbx, 8},
    {"lzcnt", kExtendedEcx, 5}, {"sse4a", kExtendedEcx, 6}, {"xop", kExtendedEcx, 11}, {"fma4", kExtendedEcx, 16},
    {"tbm", kExtendedEcx, 21}, {"avx512f", kSevenEbx, 16, kZmm}, {"avx512dq", kSevenEbx, 17},
    {"avx512ifma", kSevenEbx, 21}, {"avx512cd", kSevenEbx, 28}, {"avx512bw", kSevenEbx, 30}, {"avx512vl", kSevenEbx, 31},
    {"avx512vbmi", kSevenEcx, 1}, {"avx512vbmi2", kSevenEcx, 6}, {"gfni", kSevenEcx, 8}, {"avx512vnni", kSevenEcx, 11},
    {"avx512bitalg", kSevenEcx, 12}, {"avx512vpopcntdq", kSevenEcx, 14}, {"avx512fp16", kSevenEdx, 23},
    {"avxvnni", kSevenOneEax, 4}, {"avx512bf16", kSevenOneEax, 5}, {"avxifma", kSevenOneEax, 23},
    {"amx-tile", kSevenEdx, 24, support::kTileState}, {"amx-bf16", kSevenEdx, 22}, {"amx-int8", kSevenEdx, 25},
};
constexpr Feature kAarch64[] = {
    {"fullfp16", support::kHwcap, 10}, {"rdm", support::kHwcap, 12}, {"complxnum", support::kHwcap, 14},
    {"sha3", support::kHwcap, 17}, {"dotprod", support::kHwcap, 20}, {"sve", support::kHwcap, 22},
    {"fp16fml", support::kHwcap, 23}, {"sve2", support::kHwcap2, 1}, {"i8mm", support::kHwcap2, 13},
    {"bf16", support::kHwcap2, 14},
};
// clang-format on

}  // namespace

Requirements requirements_of(const codegen::Machine& machine) {
  const std::vector<std::string> used = codegen::features_of(machine);
  Requirements requirements;
  for (const Feature& feature : machine.is_x86() ? std::span<const Feature>(kX86) : kAarch64) {
    if (std::ranges::count(used, feature.name) == 0) continue;
    requirements.names.push_back(feature.name);
    requirements.bits.words[feature.word] |= uint32_t{1} << feature.bit;
    requirements.bits.words[kSavedState] |= feature.state;
  }
  return requirements;
}

bool runs_here(const codegen::Machine& machine) {
  const support::Features needs = requirements_of(machine).bits;
  return machine.is_x86() == codegen::host_machine().is_x86() &&
         support::features_of_this_processor().includes(needs) &&
         ((needs.words[kSavedState] & support::kTileState) == 0 || support::request_tiles());
}

}  // namespace rabbet::cpu
