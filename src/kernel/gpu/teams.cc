// Reductions and scans in which a team of threads shares the terms of each output. The partial results are combined in
// a fixed order, so every run gives the same bits.
//
// For example, a team of 64 adjacent threads sums a row as follows. Each thread adds up every 64th run of terms. Five
// butterfly shuffles then give each warp's total, and member 0 adds the other warp's total from shared memory.

#include <algorithm>

#include "base/arithmetic.h"
#include "kernel/code/operators.h"
#include "kernel/gpu/stage.h"
#include "kernel/lower/reduction.h"
#include "kernel/lower/stage_body.h"

namespace rabbet::kernel::gpu {
namespace {

using plan::kWarp;

Elements select_each(Val condition, Elements on_true, const Elements& on_false) {
  for (size_t i = 0; i < on_true.size(); ++i) on_true[i] = select(condition, on_true[i], on_false[i]);
  return on_true;
}

Elements exchange(Elements elements, Val lane) {
  for (auto& [real, imag] : elements) {
    real = lane.builder().exchange(real, lane);
    if (imag) imag = lane.builder().exchange(imag, lane);
  }
  return elements;
}

class Teams {
 public:
  Teams(Kernel& kernel, Frame& frame, const plan::TiledStage& stage)
      : kernel_(kernel),
        builder_(kernel.builder),
        space_(kernel.indexer.space()),
        frame_(frame),
        stage_(stage),
        anchor_(*stage.anchor),
        body_(frame, stage),
        combiner_(kernel, anchor_, /*reassociates=*/true),
        size_(std::min(stage.map.team, kernel.grid().threads)),
        teams_(kernel.grid().threads / size_),
        spacing_(stage.map.is_along_terms ? 1 : teams_) {
    const bool is_along = stage.map.is_along_terms;
    const Point place = plan::unflatten(space_, kernel.thread(), is_along ? Dims{teams_, size_} : Dims{size_, teams_});
    team_ = place[is_along ? 0 : 1];
    member_ = place[is_along ? 1 : 0];
  }

  void run() {
    for (const plan::Read& read : stage_.reads) {
      if (read.offset.variables() >= plan::variable_bit(stage_.first_term))
        body_.evaluator().expect_neighbours(read.source, stage_.map.term_run);
    }
    frame_.refresh();
    kernel_.deal(product(stage_.dims), stage_.map.boxes, team_, teams_, [&](const Index& number, Val exists) {
      const Point point = plan::unflatten(space_, number, stage_.dims);
      stage_.scans() ? scan(point, exists) : reduce(point, exists);
    });
  }

 private:
  // Members take runs of terms round-robin. Past the end they get the last run again, with `exists` false.
  Elements over_runs(
      const Elements& initial,
      FunctionRef<Elements(const Index& first, Val exists, const Elements& total, const Cascade&)> visit) {
    const int64_t runs = product(stage_.terms) / stage_.map.term_run, trips = ceil_divide(runs, size_);
    Cascade cascade(builder_, combiner_, {initial});
    const auto take_run = [&](Val trip, const Vals& carried) {
      const Index run = kernel_.indexer.index_of(trip, {0, trips - 1}) * size_ + member_;
      const Val exists = runs % size_ == 0 ? builder_.boolean(true) : kernel_.indexer.holds({run, runs});
      const Index first = space_.clamp(run, runs - 1) * stage_.map.term_run;
      return parts_of({visit(first, exists, cascade.totals_of(carried).front(), cascade)});
    };
    const int64_t strip = cascade.longest_strip(stage_.map.term_run);
    return cascade.totals_of(cascade.loop(trips, strip, parts_of({initial}), take_run)).front();
  }

  Elements terms_at(const Point& point, const Index& term) {
    return body_.evaluator().terms_at(anchor_, anchor_point_at(space_, stage_, point),
                                      plan::unflatten(space_, term, stage_.terms));
  }

  Val lane() { return builder_.thread_number() & (kWarp - 1); }
  Val member() { return kernel_.indexer.value_of(member_); }

  void reduce(const Point& point, Val exists) {
    Elements total = over_runs(combiner_.identity(1),
                               [&](const Index& first, Val has_terms, const Elements& before, const Cascade&) {
                                 Elements after = before;
                                 for (int64_t i = 0; i < stage_.map.term_run; ++i)
                                   after = combiner_.include(after, terms_at(point, first + i));
                                 return select_each(has_terms, after, before);
                               });
    int64_t distance = spacing_;
    for (; distance < std::min(spacing_ * size_, kWarp); distance *= 2)
      total = combiner_.merge(total, exchange(total, lane() ^ distance));

    // What remains is a total in each of the team's warps, `distance` threads apart.
    const int64_t warps = spacing_ * size_ / distance;
    std::vector<Array> totals;
    for (size_t i = 0; i < total.size() && warps > 1; ++i) {
      totals.push_back(kernel_.shared_array(anchor_.types[i].element, kernel_.grid().threads));
      store(kernel_, totals[i], kernel_.thread(), total[i]);
    }
    if (warps > 1) kernel_.synchronize();
    for (Array& array : totals) array.epoch = builder_.epoch();
    builder_.when(exists & eq(member(), 0), [&] {
      for (int64_t warp = 1; warp < warps; ++warp) {
        Elements other;
        for (const Array& array : totals) other.push_back(load(kernel_, array, kernel_.thread() + warp * distance));
        total = combiner_.merge(total, other);
      }
      body_.write_outputs({{point}}, {combiner_.finish(body_.evaluator().initial_of(anchor_), total)});
    });
    if (warps > 1 && stage_.map.boxes > teams_) kernel_.synchronize();
  }

  // A Hillis-Steele scan by warp shuffles: each round doubles the number of earlier members in each member's total.
  void scan(const Point& point, Val exists) {
    over_runs(body_.evaluator().initial_of(anchor_),
              [&](const Index& term, Val has_term, const Elements& before, const Cascade& cascade) {
                Elements local = terms_at(point, term);
                for (int64_t distance = 1; distance < size_; distance *= 2) {
                  const Elements earlier = exchange(local, (lane() - distance) & (kWarp - 1));
                  local = select_each(member() >= distance, combiner_.merge(earlier, local), local);
                }
                const Elements running = combiner_.include(before, local);
                const Element result = cascade.running_total(0, running).front();
                const Point target = plan::term_source(space_, anchor_, 0, point, {term});
                builder_.when(exists & has_term, [&] {
                  store(kernel_, frame_.array(anchor_.result()), plan::flatten(target, anchor_.type().dims), result);
                });
                return size_ == 1 ? running : exchange(running, lane() | (size_ - 1));
              });
  }

  Kernel& kernel_;
  Builder& builder_;
  plan::IndexSpace& space_;
  Frame& frame_;
  const plan::TiledStage& stage_;
  const Node& anchor_;
  StageBody body_;
  Combiner combiner_;
  int64_t size_, teams_;
  int64_t spacing_;  // The distance between the thread numbers of a team's neighbouring members.
  Index team_, member_;
};

}  // namespace

void map_teams(Kernel& kernel, Frame& frame, const plan::TiledStage& stage) { Teams(kernel, frame, stage).run(); }

}  // namespace rabbet::kernel::gpu
