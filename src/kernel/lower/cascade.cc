#include "kernel/lower/cascade.h"

#include <algorithm>
#include <utility>

#include "base/arithmetic.h"
#include "kernel/code/operators.h"

namespace rabbet::kernel {

Vals parts_of(const Totals& totals) {
  Vals parts;
  for (const Elements& total : totals) append_parts(total, parts);
  return parts;
}

Totals Cascade::totals_of(std::span<const Val> carried) const {
  Totals totals = shape_;
  for (Elements& total : totals) take_parts(total, carried);
  return totals;
}

Elements Cascade::running_total(size_t i, const Elements& carried) const {
  return earlier_.empty() ? carried : combiner_.merge(earlier_[i], carried);
}

int64_t Cascade::longest_strip(int64_t terms) const {
  const int64_t longest = combiner_.longest_chain();
  return longest == 0 ? INT64_MAX : std::max<int64_t>(longest / ceil_divide(terms, partials_), 1);
}

Vals Cascade::subtotal(const Vals& carried, FunctionRef<Vals(const Vals&)> body) {
  Totals totals = totals_of(carried), fresh, earlier;
  for (size_t i = 0; i < totals.size(); ++i) {
    fresh.push_back(combiner_.fresh_subtotal(totals[i]));
    if (combiner_.is_scan()) earlier.push_back(running_total(i, totals[i]));
  }
  Totals outer_shape = std::exchange(shape_, fresh), outer_earlier = std::exchange(earlier_, std::move(earlier));
  const Totals subtotals = totals_of(body(parts_of(fresh)));
  shape_ = std::move(outer_shape);
  earlier_ = std::move(outer_earlier);
  for (size_t i = 0; i < totals.size(); ++i) totals[i] = combiner_.merge(totals[i], subtotals[i]);
  return parts_of(totals);
}

Vals Cascade::loop(int64_t trips, int64_t strip, const Vals& carried, Trip body) {
  // Runs `size` trips from `begin`, or as many of them as there are. The last strip is cut short by its bound, which
  // saves compiling the body again for a remainder.
  const auto run = [&](const auto& self, Val begin, int64_t size, const Vals& initial) -> Vals {
    if (size == 1) return body(begin, initial);
    const int64_t step = size <= strip ? 1 : size / kFanIn;
    const auto visit = [&](Val trip, const Vals& now) {
      return size <= strip ? body(trip, now)
                           : subtotal(now, [&](const Vals& fresh) { return self(self, trip, step, fresh); });
    };
    const Val end = trips % size == 0 ? begin + size : min(begin + size, trips);
    return builder_.counted_loop(begin, end, step, initial, visit, static_cast<double>(ceil_divide(size, step)));
  };
  int64_t size = std::min(strip, trips);
  while (size < trips) size *= kFanIn;
  return run(run, builder_.index(0), size, carried);
}

}  // namespace rabbet::kernel
