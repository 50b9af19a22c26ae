#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "base/error.h"
#include "ir/op.h"

namespace rabbet::runtime {

// One device's part in one collective. Arrays are split and joined along their first axis.
struct Exchange {
  Op op;
  ElementType element;
  const std::byte* from;
  std::byte* to;
  int64_t bytes;                     // The operand's size, or the result's if there is no operand.
  const Dims& members;               // The group's ranks. For an op with pairs, all ranks that are in a pair.
  int64_t place;                     // This device's index in `members`.
  int64_t source = -1, target = -1;  // The indices in `members` of the devices it is paired with, if any.
  int64_t channel = 0;

  int64_t size() const { return std::ssize(members); }
};

// Writes the sum of `terms`, taken in order, which have `bytes` each. `to` may be one of them.
void add_up(std::byte* to, std::span<const std::byte* const> terms, int64_t bytes, ElementType element);
bool can_add_up(ElementType element);

}  // namespace rabbet::runtime
