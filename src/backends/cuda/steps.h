#pragma once

#include "backends/cuda/program.h"

namespace rabbet::cuda {

// Pointers to the lists of steps within `step`. They are const if `step` is.
template <typename AnyStep>
auto regions_of(AnyStep& step) {
  std::vector<std::conditional_t<std::is_const_v<AnyStep>, const Steps*, Steps*>> regions;
  if (auto* loop = std::get_if<Loop>(&step.action)) regions = {&loop->condition, &loop->body};
  if (auto* branch = std::get_if<Branch>(&step.action)) {
    for (auto& steps : branch->branches) regions.push_back(&steps);
  }
  return regions;
}

// Pointers to the spans whose addresses `step` itself holds. They are const if `step` is.
template <typename AnyStep>
auto span_pointers_of(AnyStep& step) {
  using Pointer = std::conditional_t<std::is_const_v<AnyStep>, const Span*, Span*>;
  std::vector<Pointer> spans;
  const auto add_all = [&](auto& list) {
    for (auto& span : list) spans.push_back(&span);
  };
  if (auto* launch = std::get_if<Launch>(&step.action)) add_all(launch->arguments);
  if (auto* call = std::get_if<HostCall>(&step.action)) add_all(call->buffers);
  if (auto* copy = std::get_if<Copy>(&step.action)) spans = {&copy->from, &copy->to};
  if (auto* it = std::get_if<Product>(&step.action))
    spans = {&it->lhs.span, &it->rhs.span, &it->result.span, &it->added, &it->method.scratch};
  if (auto* it = std::get_if<Transform>(&step.action)) spans = {&it->operand, &it->result, &it->scratch};
  if (auto* it = std::get_if<Factorisation>(&step.action)) {
    add_all(it->arrays);
    spans.push_back(&it->scratch);
  }
  if (auto* loop = std::get_if<Loop>(&step.action)) spans = {&loop->goes_on};
  if (auto* branch = std::get_if<Branch>(&step.action)) spans = {&branch->index};
  return spans;
}

inline std::vector<Span> spans_of(const Step& step) {
  std::vector<Span> spans;
  for (const Span* span : span_pointers_of(step)) spans.push_back(*span);
  return spans;
}

// Whether `step` is a library's call that a graph can capture.
inline bool calls_library(const Step& step) {
  return std::holds_alternative<Product>(step.action) || std::holds_alternative<Transform>(step.action);
}

// Visits each Action in `step`, itself included.
template <typename Action>
void for_each(const Step& step, const auto& visit) {
  if (const auto* action = std::get_if<Action>(&step.action)) visit(*action);
  for (const Steps* region : regions_of(step)) {
    for (const Step& inner : *region) for_each<Action>(inner, visit);
  }
}

template <typename Action>
void for_each(const Steps& steps, const auto& visit) {
  for (const Step& step : steps) for_each<Action>(step, visit);
}

template <typename Action>
bool has(const auto& step_or_steps) {
  bool found = false;
  for_each<Action>(step_or_steps, [&](const Action&) { found = true; });
  return found;
}

}  // namespace rabbet::cuda
