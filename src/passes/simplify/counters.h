#pragma once

#include <optional>
#include <vector>

#include "passes/simplify/range.h"

namespace rabbet::passes {

// A counter is an integer scalar to which each trip adds a constant. This is that constant, or zero for other carries.
Wide counter_step(const Graph& body, size_t carry);

// Induction-variable analysis: the trip count and the ranges that follow from a loop's counters.
class Counters {
 public:
  // `initial_range` bounds the value that an integer carry starts with.
  Counters(const Node& loop, FunctionRef<Range(size_t carry)> initial_range);

  // How often the body runs, if that is known.
  std::optional<Wide> trips() const { return is_exact_ ? most_trips_ : std::nullopt; }
  // A counter's values at the start of the body, and after the loop, if they are known not to wrap.
  std::optional<Range> in_body(size_t carry) const;
  std::optional<Range> after_loop(size_t carry) const;

 private:
  struct Counter {
    Wide step = 0;
    Range start;
    Range limits;
    std::optional<Range> tested;  // The counter's values for which the condition holds.
  };

  void apply_bound(size_t carry, Comparison direction, Range bound, bool is_whole_condition);
  std::optional<Range> after(size_t carry, Range steps) const;

  std::vector<Counter> counters_;
  std::optional<Wide> most_trips_;
  bool is_exact_ = false;
};

}  // namespace rabbet::passes
