#include "kernel/lower/reduction.h"

#include <algorithm>

namespace rabbet::kernel {

Point anchor_point_at(plan::IndexSpace& space, const plan::Stage& stage, const Point& point) {
  Point moved;
  for (const Index& index : stage.anchor_point) {
    moved.push_back(plan::offset_at(index, point, space));
  }
  return moved;
}

Reduction::Reduction(Procedure& procedure, Evaluator& evaluator, const Combiner& combiner, const plan::Stage& stage,
                     const plan::Schedule& schedule)
    : procedure_(procedure),
      evaluator_(evaluator),
      combiner_(combiner),
      stage_(stage),
      schedule_(schedule),
      anchor_(*stage.anchor) {
  if (const int64_t loop = schedule.terms.vector_loop(); loop >= 0) term_lanes_ = schedule.terms.loops[loop].lanes;
}

// The anchor's points for `places`. If the terms are vectorised, each lane of a place becomes a scalar place.
Places Reduction::anchor_places(const Places& places) const {
  plan::IndexSpace& space = procedure_.indexer.space();
  Places moved;
  for (const Place& place : places) {
    const Point point = anchor_point_at(space, stage_, place.point);
    if (term_lanes_ == 1) moved.push_back({point, place.lanes});
    for (int lane = 0; lane < place.lanes && term_lanes_ > 1; ++lane) {
      Place& single = moved.emplace_back();
      for (const Index& index : point) single.point.push_back(space.lane_of(index, lane));
    }
  }
  return moved;
}

Elements Reduction::include(const Elements& total, const Place& place, const Place& term) {
  const Elements terms = evaluator_.terms_at(anchor_, place.point, term.point);
  if (term.lanes == term_lanes_) return splat_each(combiner_.include(total, terms), place.lanes * term_lanes_);
  // The last terms fill only the first lanes.
  Elements updated = total;
  for (Element& part : updated) part = shuffle_lanes(part, {}, lane_run(0, term.lanes));
  updated = splat_each(combiner_.include(updated, terms), term.lanes);
  std::vector<int> blend = lane_run(0, term_lanes_);
  for (int& lane : blend) lane += lane < term.lanes ? 0 : term.lanes;
  for (size_t i = 0; i < updated.size(); ++i) updated[i] = shuffle_lanes(updated[i], total[i], blend);
  return updated;
}

std::vector<Elements> Reduction::reduce(const Places& places) {
  const Places points = anchor_places(places);
  const size_t partials = schedule_.partials;
  const bool is_in_order = partials == 1 && term_lanes_ == 1 && combiner_.starts_anywhere();
  const Elements initial = evaluator_.initial_of(anchor_);
  Totals totals;
  for (const Place& point : points) {
    totals.insert(totals.end(), partials,
                  splat_each(is_in_order ? initial : combiner_.identity(1), point.lanes * term_lanes_));
  }
  Cascade cascade(procedure_.builder, combiner_, totals, schedule_.partials);
  const auto take_in = [&](const Places& terms, const Vals& carried) {
    Totals running = cascade.totals_of(carried);
    for (size_t term = 0; term < terms.size(); ++term) {
      for (size_t i = 0; i < points.size(); ++i) {
        Elements& total = running[i * partials + term % partials];
        total = include(total, points[i], terms[term]);
      }
    }
    return parts_of(running);
  };
  totals = cascade.totals_of(
      walk(procedure_, schedule_.terms, {.extents = stage_.terms}, Overlap::None, parts_of(totals), take_in, &cascade));
  if (is_in_order) return totals;

  while (totals.size() > points.size()) {
    for (size_t i = 0; i < totals.size() / 2; ++i) totals[i] = combiner_.merge(totals[2 * i], totals[2 * i + 1]);
    totals.resize(totals.size() / 2);
  }
  Totals results;
  auto next = totals.begin();
  for (const Place& place : places) {
    const int rows = term_lanes_ == 1 ? 1 : place.lanes;
    results.push_back(combiner_.finish(initial, term_lanes_ == 1 ? *next : combiner_.fold({next, next + rows})));
    next += rows;
  }
  return results;
}

std::vector<Elements> Reduction::reduce_segment(const Places& places) {
  // One row may have all the terms, however short the plan expects it to be.
  constexpr int64_t kMostUnpolledTerms = 1 << 24;
  Builder& builder = procedure_.builder;
  const int64_t count = anchor_.operand(0).dims()[0];
  const auto offset_of = [&](const Index& row) {
    return builder.resize(evaluator_.at(anchor_.operand(2), {row}).real, Scalar::I64, false);
  };
  Totals initial;
  for (const Place& place : places)
    initial.push_back({splat(evaluator_.at(anchor_.operand(1), place.point), place.lanes)});
  Cascade cascade(builder, combiner_, initial);
  const auto take_in = [&](Val number, const Vals& carried) {
    if (count > kMostUnpolledTerms) procedure_.return_if_cancelled();
    const Place term = {{procedure_.indexer.index_of(number, {0, count - 1})}};
    Totals totals = cascade.totals_of(carried);
    for (size_t i = 0; i < places.size(); ++i) totals[i] = include(totals[i], places[i], term);
    return parts_of(totals);
  };
  const Index& row = places.front().point.front();
  const Val begin = offset_of(row), end = offset_of(row + 1);
  return cascade.totals_of(cascade.loop_between(begin, end, count, parts_of(initial), take_in));
}

}  // namespace rabbet::kernel
