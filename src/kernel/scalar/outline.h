#pragma once

#include <string_view>

#include "kernel/code/builder.h"

// Outlining: keeps long or seldom needed code out of its callers, so that it is compiled once.

namespace rabbet::kernel {

enum class Heat : uint8_t {
  Hot,
  Warm,  // Few programs call it, but those may call it for every element.
  Cold,  // It is compiled quickly rather than well.
};

// Calls `body`, as a function that is built once for each name and each kind of argument. It must be pure, and give
// one or two results, as `result_count` says, of one scalar type. Arguments and results all get the same lanes.
Vals call_outlined(std::string_view name, Heat heat, Vals arguments, int result_count,
                   FunctionRef<Vals(const Vals&)> body);
Val call_outlined(std::string_view name, Heat heat, Val (*body)(Val), Val x);
Val call_outlined(std::string_view name, Heat heat, Val (*body)(Val, Val), Val x, Val y);

// `usual`, except in the lanes where `rare` is set: those come from `fallback`, which runs only if there are any.
Vals patch_rare(Val rare, const Vals& usual, FunctionRef<Vals()> fallback);

}  // namespace rabbet::kernel
