#pragma once

#include <atomic>
#include <functional>
#include <span>
#include <vector>

#include "ir/graph.h"

// The reference interpreter: each op as the specification words it.

namespace rabbet::eval {

struct Hooks {
  // Runs a CustomCall or Routine node on the addresses of its operands, then of its results. An aliased result and
  // its operand have one address.
  std::function<void(const Node& node, std::span<void* const> buffers)> custom_call;
  // Polled by loops, which throw Cancelled once it is not zero.
  const std::atomic<int32_t>* cancelled = nullptr;
};

std::vector<Literal> evaluate(const Graph& graph, std::span<const Literal> arguments, const Hooks& hooks = {});
std::vector<Literal> evaluate(const Node& node, std::span<const Literal> operands, const Hooks& hooks = {});

}  // namespace rabbet::eval
