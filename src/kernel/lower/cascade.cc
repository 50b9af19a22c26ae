#include "kernel/lower/cascade.h"

#include <algorithm>
#include <utility>

#include "base/arithmetic.h"
#include "kernel/code/operators.h"

namespace rabbet::kernel {
namespace {

int64_t outermost_strip(int64_t trips, int64_t strip) {
  int64_t size = std::min(strip, trips);
  while (size < trips) size *= Cascade::kFanIn;
  return size;
}

}  // namespace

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

// Runs `size` trips from `begin`, or as many of them as there are. The last strip is cut short by its bound, which
// saves compiling the body again for a remainder.
Vals Cascade::run_strip(Val begin, int64_t size, int64_t strip, EndOfStrip end_of, const Vals& carried, Trip body) {
  if (size == 1) return body(begin, carried);
  const int64_t step = size <= strip ? 1 : size / kFanIn;
  const auto visit = [&](Val trip, const Vals& now) {
    if (size <= strip) return body(trip, now);
    return subtotal(now, [&](const Vals& fresh) { return run_strip(trip, step, strip, end_of, fresh, body); });
  };
  return builder_.counted_loop(begin, end_of(begin, size), step, carried, visit,
                               static_cast<double>(ceil_divide(size, step)));
}

Vals Cascade::loop(int64_t trips, int64_t strip, const Vals& carried, Trip body) {
  const auto end_of = [&](Val begin, int64_t size) {
    return trips % size == 0 ? begin + size : min(begin + size, trips);
  };
  return run_strip(builder_.index(0), outermost_strip(trips, strip), strip, end_of, carried, body);
}

Vals Cascade::loop_of_subtotals(Val end, int64_t most_trips, const Vals& carried, Trip body) {
  const int64_t strip = longest_strip(terms_in_subtotal());
  const auto end_of = [&](Val begin, int64_t size) { return min(begin + size, end); };
  return run_strip(builder_.index(0), outermost_strip(most_trips, strip), strip, end_of, carried, body);
}

// Most ranges fit in one strip, and so branch straight to a plain loop.
Vals Cascade::loop_between(Val begin, Val end, int64_t most_trips, const Vals& carried, Trip body) {
  const int64_t strip = longest_strip(1);
  const auto plain = [&] { return builder_.counted_loop(begin, end, 1, carried, body); };
  const auto empty = [&] { return carried; };
  if (most_trips <= strip) return builder_.branch(begin < end, plain, empty);
  const auto end_of = [&](Val first, int64_t size) { return min(first + size, end); };
  const auto in_strips = [&] {
    return run_strip(begin, outermost_strip(most_trips, strip), strip, end_of, carried, body);
  };
  return builder_.branch(ult(end - begin - 1, strip), plain,
                         [&] { return builder_.branch(begin < end, in_strips, empty, /*is_unlikely=*/true); });
}

}  // namespace rabbet::kernel
