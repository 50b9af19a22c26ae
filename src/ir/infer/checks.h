#pragma once

#include <span>
#include <string>
#include <string_view>

#include "ir/infer/rules.h"

// What the type rules share. A `constraint` is the specification's label, such as "C10", or empty if it has none.

namespace rabbet::infer {

// Numbers as messages show them. Nothing is formatted unless a check fails.
struct List {
  std::span<const int64_t> items;
};
std::string to_string(const List& list);

[[noreturn]] void reject(const Node& node, std::string_view constraint, const std::string& message);

template <typename... Args>
[[noreturn, gnu::noinline, gnu::cold]] void fail(const Node& node, std::string_view constraint,
                                                 std::string_view pattern, const Args&... arguments) {
  reject(node, constraint, text(pattern, arguments...));
}

template <typename... Args>
void require(bool holds, const Node& node, std::string_view constraint, std::string_view pattern,
             const Args&... arguments) {
  if (!holds) fail(node, constraint, pattern, arguments...);
}

Types one(Type type);
// The result type of a typed op with one result, which must be an array.
const Type& declared(const Node& node);

// In these, `what` names the attribute or operand for the message.
void require_axis(const Node& node, std::string_view constraint, std::string_view what, int64_t axis, int64_t rank);
void require_axes(const Node& node, std::string_view constraint, std::string_view what, const Dims& axes, int64_t rank);
void require_unique(const Node& node, std::string_view constraint, std::string_view what, const Dims& axes);
void require_ascending(const Node& node, std::string_view constraint, std::string_view what, const Dims& axes);
void require_permutation(const Node& node, std::string_view constraint, std::string_view what, const Dims& axes,
                         int64_t rank);
void require_count(const Node& node, std::string_view constraint, std::string_view what, size_t count, int64_t wanted);
void require_family(const Node& node, std::string_view what, const Type& type, Families families);
void require_type(const Node& node, std::string_view constraint, std::string_view what, const Type& type,
                  const Type& wanted);
void require_same_element(const Node& node, std::string_view constraint, const Type& a, const Type& b);
void require_same_dims(const Node& node, std::string_view constraint, const Type& a, const Type& b);
void require_signature(const Node& node, std::string_view constraint, std::string_view what, const Graph& region,
                       const Types& parameters, const Types& results);
// Requires that `region` folds two scalars of each input's element type into one.
void require_combiner(const Node& node, std::string_view constraint, const Graph& region,
                      std::span<const Value> inputs);

// The size of an axis once `interior` elements go between its own, and `low` and `high` at its ends. May be negative.
int64_t padded_size(const Node& node, int64_t size, int64_t low, int64_t high, int64_t interior);

// The labels under which an op's specification constrains a window.
struct WindowConstraints {
  std::string_view stride, base_dilation, window_dilation;
};
// How many places a window takes along an axis of `size` elements.
int64_t window_count(const Node& node, const WindowConstraints& constraints, const WindowAxis& window, int64_t size);

}  // namespace rabbet::infer
