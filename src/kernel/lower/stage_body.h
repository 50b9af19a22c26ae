#pragma once

#include "kernel/lower/combiner.h"
#include "kernel/lower/evaluator.h"
#include "kernel/lower/walk.h"

namespace rabbet::kernel {

// What a stage does at its points, whichever loops or threads bring it there.
class StageBody {
 public:
  // One update of a scatter.
  struct Update {
    Val is_inside;  // A window that is out of bounds anywhere is skipped.
    Index offset;
    Elements values;
  };

  // See lower_stage.
  StageBody(Frame& frame, const plan::Stage& stage, bool in_registers = false, const plan::Plan* region = nullptr)
      : frame_(frame),
        procedure_(frame.procedure),
        stage_(stage),
        root_(*stage.root),
        in_registers_(in_registers),
        region_(region),
        evaluator_(frame, stage) {}

  Evaluator& evaluator() { return evaluator_; }

  // With `flushes_terms`, the anchor's terms are summed with subnormals taken as zero.
  void run(const Places& places, const plan::Schedule& schedule, const plan::Share& share, bool flushes_terms);
  // Computes and stores the outputs. `anchors` holds the anchor's results at each place, if there is an anchor.
  void write_outputs(const Places& places, std::vector<Elements> anchors);

  // These are for a scatter. Its totals are an element of each of its results.
  Update update_at(const Point& point);
  Update target_at(const Point& point);  // Like update_at(), but leaves `values` empty.
  Elements load_totals(const Index& offset);
  void store_totals(const Index& offset, const Elements& totals);
  void fill_sparse_outputs(const Places& places);
  // Says that the caller has tested the bounds of each window.
  void assume_inside() { is_inside_ = true; }

 private:
  void update(const Places& places);
  void scatter(const Places& places);
  void for_updates_inside(const Places& places, FunctionRef<void(const Index& offset, const Point&)> visit);
  Elements values_at(const Point& point);
  void store_total(Value result, const Index& offset, Element total);

  plan::IndexSpace& space() { return procedure_.indexer.space(); }

  Frame& frame_;
  Procedure& procedure_;
  const plan::Stage& stage_;
  const Node& root_;
  bool in_registers_;
  const plan::Plan* region_;
  Evaluator evaluator_;
  bool is_inside_ = false;
};

}  // namespace rabbet::kernel
