#pragma once

#include <algorithm>

#include "backends/cuda/program.h"
#include "base/arithmetic.h"
#include "plan/plan.h"

namespace rabbet::cuda {

// The plan's buffers as spans. It adds buffers for the tiny arrays that pass from one step to another.
class Memory {
 public:
  Memory(const Module& module, plan::ProgramPlan& plan)
      : plan_(plan),
        areas_(all_axes(std::ssize(module.parameters) + std::ssize(module.results) + std::ssize(plan.constants))) {
    for (const auto [result, parameter] : module.aliases) areas_[parameter] = std::ssize(module.parameters) + result;
  }

  const plan::ProgramPlan& plan() const { return plan_; }

  // Adds a buffer at the end of the workspace, whose bytes are never reused.
  plan::BufferId add(const Type& type) { return add(type.bytes()); }
  plan::BufferId add(int64_t bytes) {
    plan_.buffers.push_back({.bytes = bytes, .offset = plan_.workspace_bytes});
    plan_.workspace_bytes += round_up(std::max<int64_t>(bytes, 1), kAlignment);
    return static_cast<plan::BufferId>(plan_.buffers.size()) - 1;
  }

  Span operator[](plan::BufferId id) const {
    const plan::Buffer& buffer = plan_.buffers.at(id);
    return {buffer.argument >= 0 ? areas_[buffer.argument] : std::ssize(areas_), buffer.offset, buffer.bytes};
  }

 private:
  plan::ProgramPlan& plan_;
  Dims areas_;  // By argument.
};

}  // namespace rabbet::cuda
