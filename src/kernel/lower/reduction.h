#pragma once

#include "kernel/lower/combiner.h"
#include "kernel/lower/evaluator.h"
#include "kernel/lower/walk.h"

namespace rabbet::kernel {

// The point of the anchor's result that the stage needs at its own `point`.
Point anchor_point_at(plan::IndexSpace& space, const plan::Stage& stage, const Point& point);

// The loops over the terms of a stage's anchor, for a block of the stage's points at a time.
class Reduction {
 public:
  Reduction(Procedure& procedure, Evaluator& evaluator, const Combiner& combiner, const plan::Stage& stage,
            const plan::Schedule& schedule);

  // The anchor's results at each place.
  std::vector<Elements> reduce(const Places& places);
  // The same for a SegmentReduce. The places are all in one row.
  std::vector<Elements> reduce_segment(const Places& places);
  // Writes a scan's running totals. If it is in parts, `share` says which, or asks for their subtotals instead.
  void scan(const Places& places, const plan::Share& share, Stores& output);

 private:
  Places anchor_places(const Places& places) const;
  Elements include(const Elements& total, const Place& place, const Place& term);
  Elements scan_lanes(Elements terms, int lanes) const;
  // Takes in `count` terms from `first`, and writes the running totals if there is an `output`.
  Vals scan_terms(const Places& points, const Index& first, int64_t count, Cascade& cascade, const Vals& carried,
                  Stores* output);

  Procedure& procedure_;
  Evaluator& evaluator_;
  const Combiner& combiner_;
  const plan::Stage& stage_;
  const plan::Schedule& schedule_;
  const Node& anchor_;
  int term_lanes_ = 1;
};

}  // namespace rabbet::kernel
