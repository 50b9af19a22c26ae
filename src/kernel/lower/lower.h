#pragma once

#include <map>
#include <unordered_map>
#include <vector>

#include "kernel/code/program.h"
#include "plan/plan.h"

// A plan to kernel IR.

namespace rabbet::kernel {

// The function that runs the program: a support::Entry.
inline constexpr const char* kEntryName = "rabbet_entry";
// A function of (context, number). A timed step calls it with its own number on starting, and with kLeave on ending.
inline constexpr const char* kMarkName = "rabbet_mark";
// This function may skip tiles once the run is cancelled, so a poll follows each call.
inline constexpr const char* kParallelForName = "rabbet_parallel_for";
inline constexpr const char* kJoinName = "rabbet_join";  // Likewise.
inline constexpr int64_t kLeave = -1;

// The cycles that one run of some code spends in each function.
using Spending = std::vector<std::pair<int, double>>;

struct Lowered {
  Program program;
  int64_t workspace_bytes = 0;            // The plan's, and then room for the tiny arrays that need an address.
  int64_t scratch_bytes = 0;              // What each worker needs for its tiles, in the nest that needs most.
  bool uses_tiles = false;                // AMX's.
  std::vector<const Node*> custom_calls;  // By site.
  // The steps to time, and their numbers. The caller fills it in first.
  std::unordered_map<const plan::Step*, int64_t> timed_steps;
  // The sites to announce before some other steps, and before the copies that end a region: see sites.h.
  std::unordered_map<const plan::Step*, int64_t> sites_of_steps;
  std::unordered_map<const plan::Plan*, int64_t> sites_of_copies;
  // For each form of nest and way of calling it, its own function first and then its microkernels.
  std::map<Dims, Spending> nests;
  // Likewise for the parameters of each factorisation or solve, but with its own function last.
  std::map<Dims, Spending> algebra;
};

void lower(const plan::ProgramPlan& plan, const plan::Target& target, Lowered& lowered);

}  // namespace rabbet::kernel
