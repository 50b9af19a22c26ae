#include "backends/cuda/compile/alternate.h"

#include <algorithm>

#include "backends/cuda/steps.h"

namespace rabbet::cuda {
namespace {

Step with_spans_of_regions(Step step) {
  step.reads = spans_of(step);
  for (const Steps* region : regions_of(step)) {
    for (const Step& inner : *region) {
      std::ranges::copy(inner.reads, std::back_inserter(step.reads));
      std::ranges::copy(inner.writes, std::back_inserter(step.writes));
    }
  }
  for (std::vector<Span>* spans : {&step.reads, &step.writes}) {
    std::ranges::sort(*spans);
    spans->erase(std::ranges::unique(*spans).begin(), spans->end());
  }
  return step;
}

// Exchanges the two buffers of each swap throughout `steps`. Both last as long as the loop, so no other span within it
// overlaps them.
Steps swapped(Steps steps, std::span<const Swap> swaps) {
  const auto swap = [&](Span& span) {
    for (const auto& [current, next] : swaps) span = span == current ? next : span == next ? current : span;
  };
  for (Step& step : steps) {
    for (Span* span : span_pointers_of(step)) swap(*span);
    std::ranges::for_each(step.reads, swap);
    std::ranges::for_each(step.writes, swap);
    for (Steps* region : regions_of(step)) *region = swapped(std::move(*region), swaps);
  }
  return steps;
}

Steps joined(Steps first, const Steps& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

}  // namespace

Steps alternate(Loop loop, std::span<const Swap> swaps, std::optional<int64_t> trips) {
  const Steps forth = loop.body, back = swapped(forth, swaps);
  Steps copies;
  for (const auto& [current, next] : swaps)
    copies.push_back({Copy{next, current}, {next}, {current}, "copy, as the trips were odd"});
  if (trips && *trips % 2 == 1) {
    loop.body = joined(back, forth);
    return joined(joined(forth, {step_of(std::move(loop))}), copies);
  }
  loop.body = joined(forth, trips ? back : Steps{step_of(Branch{loop.goes_on, {copies, back}})});
  return {step_of(std::move(loop))};
}

Step step_of(Loop loop) { return with_spans_of_regions({.action = std::move(loop), .name = "while"}); }

Step step_of(Branch branch) { return with_spans_of_regions({.action = std::move(branch), .name = "case"}); }

}  // namespace rabbet::cuda
