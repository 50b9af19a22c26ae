#include "codegen/unit.h"

#include <algorithm>

#include "codegen/baseline/baseline.h"

namespace rabbet::codegen {
namespace {

// Every function costs LLVM about as much as this many instructions more.
constexpr int64_t kFunctionOverhead = 15;
// A smaller unit does not earn back the fixed cost of compiling it separately.
constexpr int64_t kLeastUnitSize = 50;
constexpr int64_t kLeastQuickSize = 40;
constexpr int64_t kQuickSpeedUp = 2, kBaselineSpeedUp = 100;

int64_t cost_of(const Unit& unit) {
  return unit.size / (unit.effort == Effort::Baseline ? kBaselineSpeedUp
                      : unit.effort == Effort::Quick  ? kQuickSpeedUp
                                                      : 1);
}

// Splits `whole` into balanced units: its functions go, largest first, each to the unit that is smallest so far.
void deal(Unit whole, const std::vector<int64_t>& sizes, int threads, std::vector<Unit>& units) {
  if (whole.functions.empty()) return;
  const int64_t most = std::min<int64_t>(threads, static_cast<int64_t>(whole.functions.size()));
  std::vector<Unit> parts(std::clamp<int64_t>(cost_of(whole) / kLeastUnitSize, 1, most), {.effort = whole.effort});
  std::sort(whole.functions.begin(), whole.functions.end(),
            [&](int a, int b) { return std::pair(sizes[a], b) > std::pair(sizes[b], a); });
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

int64_t size_of(const kernel::Function& function) {
  int64_t size = kFunctionOverhead;
  for (const kernel::Block& block : function.blocks) {
    size += std::count_if(block.body.begin(), block.body.end(), [](const kernel::Instruction* instruction) {
      return instruction->opcode != kernel::Opcode::Constant;
    });
  }
  return size;
}

std::vector<bool> suit_baseline(const kernel::Program& program, const Machine& machine) {
  std::vector<bool> suit;
  for (const auto& function : program.functions) {
    bool suits = baseline::can_compile(*function, machine);
    for (const int callee : callees_of(*function))
      suits = suits && (suit[callee] || baseline::has_plain_signature(*program.functions[callee]));
    suit.push_back(suits);
  }
  return suit;
}

std::vector<Unit> divide(const kernel::Program& program, int threads, const Machine* for_baseline) {
  const bool has_baseline = for_baseline != nullptr;
  Unit first = {.effort = Effort::Baseline};
  Unit hot = {.effort = Effort::Full};
  Unit cold = {.effort = Effort::Quick};
  const int count = static_cast<int>(program.functions.size());
  const std::vector<bool> suit = has_baseline ? suit_baseline(program, *for_baseline) : std::vector<bool>(count);
  std::vector<bool> is_called_from_llvm(count);
  std::vector<int64_t> sizes(count);
  // A function is added to a program before any that calls it.
  for (int i = count; i-- > 0;) {
    const kernel::Function& function = *program.functions[i];
    const bool is_plain = !has_baseline || baseline::has_plain_signature(function);
    if (!is_plain && !is_called_from_llvm[i]) continue;
    Unit& unit = is_plain && suit[i] && function.is_provisional ? first
                 : function.cold || function.is_provisional     ? cold
                                                                : hot;
    unit.functions.push_back(i);
    unit.size += sizes[i] = size_of(function);
    if (&unit == &first) continue;
    for (const int callee : callees_of(function)) is_called_from_llvm[callee] = true;
  }
  if (hot.size > 0 && cold.size < kLeastQuickSize) {
    hot.functions.insert(hot.functions.end(), cold.functions.begin(), cold.functions.end());
    cold.functions.clear();
  }
  std::vector<Unit> units;
  deal(std::move(hot), sizes, threads, units);
  deal(std::move(cold), sizes, threads, units);
  deal(std::move(first), sizes, threads, units);
  std::sort(units.begin(), units.end(), [](const Unit& a, const Unit& b) { return cost_of(a) > cost_of(b); });
  return units;
}

}  // namespace rabbet::codegen
