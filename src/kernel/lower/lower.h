#pragma once

#include <vector>

#include "kernel/code/program.h"
#include "plan/plan.h"

// A plan to kernel IR.

namespace rabbet::kernel {

// The function that runs the program: a support::Entry.
inline constexpr const char* kEntryName = "rabbet_entry";

struct Lowered {
  Program program;
  int64_t workspace_bytes = 0;            // The plan's, and then room for the tiny arrays that need an address.
  std::vector<const Node*> custom_calls;  // By site.
};

void lower(const plan::ProgramPlan& plan, const plan::Target& target, Lowered& lowered);

}  // namespace rabbet::kernel
