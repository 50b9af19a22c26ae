#include "differential/seeds.h"

#include <gtest/gtest.h>

#include <cstdlib>

namespace rabbet::differential {

Seeds chosen_seeds(uint64_t default_count) {
  const char* setting = std::getenv("RABBET_TEST_SEEDS");
  if (setting == nullptr) return {0, default_count};
  char* rest = nullptr;
  const uint64_t first = std::strtoull(setting, &rest, 10);
  const uint64_t count = *rest == ':' ? std::strtoull(rest + 1, &rest, 10) : 0;
  if (count == 0 || *rest != '\0') throw invalid({}, "RABBET_TEST_SEEDS must be first:count, got {}", setting);
  return {first, count};
}

void check_programs(uint64_t default_count, Check check, Program (*make)(uint64_t)) {
  constexpr int kMostShrunk = 5;
  const Seeds seeds = chosen_seeds(default_count);
  const auto run = [&](const Program& program) {
    return seeds.count == 1 ? check(program) : check_in_child(check, program);
  };
  int failures = 0;
  for (uint64_t seed = seeds.first; seed < seeds.first + seeds.count; ++seed) {
    SCOPED_TRACE(text("RABBET_TEST_SEEDS={}:1", seed));
    const Program program = make(seed);
    const std::string fault = run(program);
    if (fault.empty()) continue;
    if (program.reference) {
      ADD_FAILURE() << fault << "\n" << to_string(program);
      continue;
    }
    if (++failures > kMostShrunk || fault == "hung") {
      ADD_FAILURE() << fault;
      continue;
    }
    const Program smaller = shrink(program, run);
    ADD_FAILURE() << fault << "\nShrunk, " << run(smaller) << "\n" << to_string(smaller);
  }
}

}  // namespace rabbet::differential
