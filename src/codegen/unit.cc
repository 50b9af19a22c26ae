#include "codegen/unit.h"

#include <algorithm>

namespace rabbet::codegen {
namespace {

// Every function costs LLVM about as much as this many instructions more.
constexpr int64_t kFunctionOverhead = 15;
// With less in it, a unit does not earn back its own fixed cost.
constexpr int64_t kLeastUnitSize = 50;
constexpr int64_t kLeastQuickSize = 40;
constexpr int64_t kQuickSpeedUp = 4;

int64_t size_of(const kernel::Function& function) {
  int64_t size = kFunctionOverhead;
  for (const kernel::Block& block : function.blocks) {
    size += std::count_if(block.body.begin(), block.body.end(), [](const kernel::Instruction* instruction) {
      return instruction->opcode != kernel::Opcode::Constant;
    });
  }
  return size;
}

int64_t cost_of(const Unit& unit) { return unit.effort == Effort::Quick ? unit.size / kQuickSpeedUp : unit.size; }

// Deals the functions of `whole`, largest first, each to the unit that has least.
void deal(Unit whole, const std::vector<int64_t>& sizes, int threads, std::vector<Unit>& units) {
  if (whole.functions.empty()) return;
  const int64_t most = std::min<int64_t>(threads, static_cast<int64_t>(whole.functions.size()));
  std::vector<Unit> parts(std::clamp<int64_t>(cost_of(whole) / kLeastUnitSize, 1, most), {.effort = whole.effort});
  std::sort(whole.functions.begin(), whole.functions.end(), [&](int a, int b) { return sizes[a] > sizes[b]; });
  for (const int function : whole.functions) {
    Unit& least = *std::min_element(parts.begin(), parts.end(), [](auto& a, auto& b) { return a.size < b.size; });
    least.functions.push_back(function);
    least.size += sizes[function];
  }
  for (Unit& part : parts) {
    std::sort(part.functions.begin(), part.functions.end());
    units.push_back(std::move(part));
  }
}

}  // namespace

std::vector<Unit> divide(const kernel::Program& program, int threads) {
  Unit hot = {.effort = Effort::Full};
  Unit cold = {.effort = Effort::Quick};
  std::vector<int64_t> sizes;
  for (const auto& function : program.functions) {
    Unit& unit = function->cold ? cold : hot;
    unit.functions.push_back(static_cast<int>(sizes.size()));
    unit.size += sizes.emplace_back(size_of(*function));
  }
  if (hot.size > 0 && cold.size < kLeastQuickSize) {
    hot.functions.insert(hot.functions.end(), cold.functions.begin(), cold.functions.end());
    cold.functions.clear();
  }
  std::vector<Unit> units;
  deal(std::move(hot), sizes, threads, units);
  deal(std::move(cold), sizes, threads, units);
  std::sort(units.begin(), units.end(), [](const Unit& a, const Unit& b) { return cost_of(a) > cost_of(b); });
  return units;
}

}  // namespace rabbet::codegen
