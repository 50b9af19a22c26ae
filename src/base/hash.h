#pragma once

#include <cstdint>

namespace rabbet {

// Folds `value` into `seed`. For hash tables only: it is neither stable nor collision-proof.
constexpr uint64_t hash_combine(uint64_t seed, uint64_t value) {
  const uint64_t mixed = (seed ^ value) * 0x9E3779B97F4A7C15;
  return mixed ^ (mixed >> 29);
}

}  // namespace rabbet
