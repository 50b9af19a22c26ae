#pragma once

#include <vector>

#include "kernel/lower/combiner.h"

// Cascade summation, which limits the rounding error, or *drift*, of a long reduction or scan. A float total that takes
// in n terms one by one is rounded n times, and stops growing once they fall below its last digit. So a long loop is
// strip-mined, and each strip has a subtotal of its own. A sum of 65,536 terms runs as:
//
//   for 4 times:
//     a = 0
//     for 16 times:
//       b = 0
//       for 16 times:
//         c = 0
//         for 64 times: c += the next term
//         b += c
//       a += b
//     total += a
//
// No term passes through more than 100 roundings, and the innermost loop is unchanged. The terms keep their order, so
// any associative combiner will do. The strips depend on the schedule of the terms alone, never on threads or tuning.

namespace rabbet::kernel {

// An accumulator for each point that is being reduced. Loops carry them as the plain values that parts_of() gives.
using Totals = std::vector<Elements>;
Vals parts_of(const Totals& totals);

class Cascade {
 public:
  // How many subtotals go into one on the next level. Fewer would drift less, but take more loops to compile.
  static constexpr int64_t kFanIn = 16;

  using Trip = FunctionRef<Vals(Val trip, const Vals& carried)>;

  // `initial` is what the outermost loop starts from. Each total has `partials` copies, which take terms in turn.
  Cascade(Builder& builder, const Combiner& combiner, Totals initial, int partials = 1)
      : builder_(builder), combiner_(combiner), shape_(std::move(initial)), partials_(partials) {}

  // What the innermost open loop carries, as totals.
  Totals totals_of(std::span<const Val> carried) const;
  // For a scan: the total of all terms so far at point `i`, given what the innermost open loop has for that point.
  Elements running_total(size_t i, const Elements& carried) const;

  // How many trips of `terms` terms each may run without a subtotal.
  int64_t longest_strip(int64_t terms) const;
  // For the loop around it, a subtotal counts as this many terms, so that kFanIn of them fill a strip.
  int64_t terms_in_subtotal() const { return combiner_.longest_chain() * partials_ / kFanIn; }

  // Runs `body` on fresh subtotals, and merges those into what is `carried`.
  Vals subtotal(const Vals& carried, FunctionRef<Vals(const Vals& fresh)> body);
  // Runs `body` for each trip from 0, in strips of `strip` trips.
  Vals loop(int64_t trips, int64_t strip, const Vals& carried, Trip body);
  // Runs the trips below `end`, each of which makes one subtotal. They are grouped as if all `most_trips` ran.
  Vals loop_of_subtotals(Val end, int64_t most_trips, const Vals& carried, Trip body);
  // Like loop(), but with one term in each trip, and bounds that are known only at run time. There are from 0 to
  // `most_trips` trips.
  Vals loop_between(Val begin, Val end, int64_t most_trips, const Vals& carried, Trip body);

 private:
  // Gives where a strip of `size` trips from `begin` ends.
  using EndOfStrip = FunctionRef<Val(Val begin, int64_t size)>;
  Vals run_strip(Val begin, int64_t size, int64_t strip, EndOfStrip end_of, const Vals& carried, Trip body);

  Builder& builder_;
  const Combiner& combiner_;
  Totals shape_;    // The layout of the totals that the innermost open loop carries.
  Totals earlier_;  // For a scan, the totals of the terms before the open subtotal, if there is one.
  int partials_;
};

}  // namespace rabbet::kernel
