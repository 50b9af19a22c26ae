#pragma once

#include <algorithm>
#include <cstring>
#include <string>
#include <type_traits>
#include <utility>

#include "ir/builder.h"

// This folder lowers sorts and FFTs to Op::Routines that call the precompiled code in src/support, and linear algebra
// to ones whose code kernel/lower/algebra generates. This file has what those lowerings share.
namespace rabbet::cpu::routines {

// A routine's struct of parameters, as the 64-bit words that a RoutineAttrs holds.
template <typename Fields>
Dims words_of(const Fields& fields) {
  static_assert(std::has_unique_object_representations_v<Fields> && sizeof(Fields) % sizeof(int64_t) == 0);
  Dims words(sizeof(Fields) / sizeof(int64_t));
  std::memcpy(words.data(), &fields, sizeof(Fields));
  return words;
}

inline Type scratch_type(int64_t bytes) { return {ElementType::U8, {bytes}}; }

inline Values call(Builder& builder, RoutineAttrs routine, Values operands, std::vector<Type> results) {
  return builder
      .add({.op = Op::Routine,
            .operands = std::move(operands),
            .types = std::move(results),
            .attributes = std::move(routine)})
      .results();
}

// How many threads `elements` keep busy, if handing over fewer than `grain` costs more than it saves.
inline int64_t useful_threads(int64_t elements, int64_t grain, int threads) {
  return std::clamp<int64_t>(elements / grain, 1, threads);
}

// Caps a routine's workers, as each takes scratch in the workspace whether or not the machine has that many threads.
// Where the scratch is large, so is each worker's job, and the other threads can help with those jobs.
inline int64_t affordable_workers(int64_t workers, int64_t scratch_per_worker) {
  constexpr int64_t kScratchBudget = 32 << 20, kFewestWorkers = 4;
  return std::min(workers, std::max(kFewestWorkers, kScratchBudget / std::max<int64_t>(scratch_per_worker, 1)));
}

// The permutation that moves `axis` to the end.
inline Dims axis_last(int64_t rank, int64_t axis) {
  Dims permutation = other_axes(rank, Dims{axis});
  permutation.push_back(axis);
  return permutation;
}

}  // namespace rabbet::cpu::routines
