#include "plan/schedule.h"

#include <algorithm>
#include <bit>
#include <limits>

#include "base/arithmetic.h"
#include "plan/access.h"
#include "plan/schedule_cost.h"
#include "plan/tree.h"

namespace rabbet::plan {
namespace {

// A schedule of this many instructions has to be twice as fast as one of none, as it takes longer to compile.
constexpr double kInstructionsPerDoubling = 1500;
// Hardware prefetchers stay within a page. Memory also delivers about that much while one line is on its way.
constexpr int64_t kPageBytes = 4096;
// Inner axes may be fully unrolled if they have at most this many points together.
constexpr int64_t kShortAxes = 32;
// Likewise for the axes outside the vector loop.
constexpr int64_t kMostJammed = 9;
// A loop is split at its cuts only if the stage stays within this many instructions, or concatenates many pieces.
constexpr double kSplitInstructions = 300;
// About as many instructions fill the queue in which a core's vector instructions wait for their operands.
constexpr double kLongChain = 20;

int64_t vectors_in(const Loop& loop) { return ceil_divide(loop.extent, loop.lanes); }

// Scalar loops over `extents`, with the axes from `last` on run as one.
Loops plain_loops(const Dims& extents, int64_t last) {
  Loops loops;
  for (int64_t axis = 0; axis < last; ++axis) loops.loops.push_back({extents[axis]});
  if (!extents.empty()) loops.loops.push_back({product(std::span(extents).subspan(last))});
  loops.order = all_axes(std::ssize(loops.loops));
  return loops;
}

Loops plain_loops(const Dims& extents) { return plain_loops(extents, std::ssize(extents) - 1); }

Loops with_lanes(Loops loops, int64_t loop, int64_t lanes) {
  loops.loops[loop].lanes = static_cast<int>(std::min(lanes, loops.loops[loop].extent));
  return loops;
}

int64_t most_accumulators(const Node& anchor, const Target& target) {
  const int64_t parts = std::ssize(anchor.types) * (is(anchor.type().element, kComplex) ? 2 : 1);
  const int64_t registers = is_product(anchor.op) ? target.vector_registers * 3 / 4 : target.vector_registers / 2;
  return std::max<int64_t>(registers / parts, 1);
}

// Beside its rows of accumulators, a tile holds a row of one operand and an element of the other. A single accumulator
// that spills halves the speed.
int64_t most_rows(int64_t wide, const Target& target) {
  return std::clamp<int64_t>((target.vector_registers - 1) / wide - 1, 1, 12);
}

class Search {
 public:
  Search(const Stage& stage, const Dims& extents, double price, const Target& target, IndexSpace& space)
      : stage_(stage),
        extents_(extents),
        price_(price * static_cast<double>(product(extents)) / static_cast<double>(product(stage.dims))),
        target_(target),
        space_(space),
        width_(widest_lanes(stage.element_bytes, target)) {
    if (stage.anchor) most_accumulators_ = most_accumulators(*stage.anchor, target);
  }

  Schedule run() {
    try_shapes();
    if (has_long_chains()) {
      width_ *= 2;
      most_accumulators_ = std::max<int64_t>(most_accumulators_ / 2, 1);
      try_shapes();
    }
    split_index_sets(best_.terms, stage_.terms, stage_.terms, stage_.first_term);
    split_index_sets(best_.points, extents_, stage_.dims, 0);
    if (stage_.anchor && is_product(stage_.anchor->op)) choose_prefetch();
    return std::move(best_);
  }

 private:
  // Out-of-order execution cannot reach the next trip past a long chain of dependent instructions, such as a few math
  // functions. Doubling the lanes interleaves two independent chains, one for each vector.
  bool has_long_chains() const {
    const auto is_long = [](const Work& work) { return work.instructions >= kLongChain; };
    return !target_.card && stage_.may_repeat() && !stage_.scans() && std::ranges::any_of(stage_.work, is_long);
  }

  void try_shapes() {
    const Loops scalar_terms = plain_loops(stage_.terms);
    if (has_general_region(*stage_.root) || !stage_.may_repeat()) {
      Loops points = plain_loops(extents_);
      const int64_t axis = stage_.innermost_lanes();
      try_unroll_factors({axis < 0 ? points : with_lanes(points, axis, width_), scalar_terms});
    } else if (is_flat()) {
      try_unroll_factors({with_lanes(plain_loops(extents_, 0), 0, width_)});
    } else {
      for (Loops& points : vector_shapes(extents_, 0)) {
        if (stage_.axes[points.vector_loop()].may_have_lanes) try_unroll_factors({std::move(points), scalar_terms});
      }
      try_unroll_factors({plain_loops(extents_), scalar_terms});
      if (stage_.reassociates && !stage_.is_ragged()) try_along_terms();
    }
  }

  // A register tile reads several rows side by side. The hardware prefetcher follows only one stream in a page, and
  // loses it at the end of a short row, so each load prefetches the same place in a later tile.
  void choose_prefetch() {
    for (const auto& [source, offset] : stage_.reads) {
      const int64_t bytes = byte_width(source.element());
      const bool is_read_once = 2 * source.type().size() > product(stage_.dims) * product(stage_.terms);
      if (!is_read_once || source.type().bytes() <= target_.l2_bytes || offset.complexity() > 0) continue;
      int64_t step = 0;
      for (int64_t axis = 0; axis < std::ssize(best_.points.loops); ++axis)
        step = std::max(step, offset.stride(axis) * best_.points.loops[axis].block());
      const bool is_along_terms = best_.terms.vector_loop() >= 0;
      const int64_t row =
          is_along_terms ? product(stage_.terms) : offset.stride(stage_.first_term + std::ssize(stage_.terms) - 1);
      const bool has_short_rows = row * bytes < kPageBytes;
      if (!has_short_rows || step < product(stage_.terms) || step * bytes > target_.l2_bytes / 4) continue;
      best_.streamed = source;
      best_.prefetch_distance = round_up(kPageBytes / bytes, step);
    }
  }

  // Whether the stage accesses all its arrays at the same offset, so that its loops can be collapsed into one.
  bool is_flat() const {
    const auto in_step = [&](const Read& read) { return read.offset.is_constant() || read.offset == stage_.written; };
    const auto varies_with_all = [&](const Work& work) { return work.variables == stage_.written.variables(); };
    return !stage_.anchor && !updates_in_place(*stage_.root) && stage_.split_points.empty() && !extents_.empty() &&
           std::all_of(stage_.reads.begin(), stage_.reads.end(), in_step) &&
           std::all_of(stage_.work.begin(), stage_.work.end(), varies_with_all) &&
           (!stage_.reads.empty() || stage_.work.empty());
  }

  bool has_split_points(int64_t variable) const {
    return std::any_of(stage_.split_points.begin(), stage_.split_points.end(),
                       [&](SplitPoint point) { return point.variable == variable; });
  }

  // The ways to vectorise loops over `extents`, whose variables start at `first`.
  std::vector<Loops> vector_shapes(const Dims& extents, int64_t first) const {
    std::vector<Loops> shapes;
    int64_t inner = 1;
    bool may_merge = true;
    for (int64_t axis = std::ssize(extents); axis-- > 0; inner *= extents[axis]) {
      if (extents[axis] == 1) continue;
      shapes.push_back(with_lanes(plain_loops(extents), axis, width_));
      may_merge &= !has_split_points(first + axis);
      if (inner == 1 || !may_merge) continue;
      shapes.push_back(with_lanes(plain_loops(extents, axis), axis, width_));
      if (inner < width_ && width_ % inner != 0) {
        shapes.push_back(with_lanes(plain_loops(extents, axis), axis, width_ - width_ % inner));
      }
    }
    return shapes;
  }

  void try_along_terms() {
    for (const Loops& terms : vector_shapes(stage_.terms, stage_.first_term)) {
      if (!std::has_single_bit(static_cast<unsigned>(terms.loops[terms.vector_loop()].lanes)) &&
          terms.loops[terms.vector_loop()].extent > width_) {
        continue;
      }
      try_unroll_factors({plain_loops(extents_), terms});
      if (stage_.scans()) continue;
      for (int64_t axis = 0; axis < std::ssize(extents_); ++axis) {
        for (const int64_t lanes : {4, 8}) {
          if (lanes > std::min({extents_[axis], most_accumulators_, int64_t{width_}})) break;
          try_unroll_factors({with_lanes(plain_loops(extents_), axis, lanes), terms});
        }
      }
    }
  }

  void try_unroll_factors(Schedule schedule) {
    const ScheduleCost cost(stage_, extents_, schedule, target_, space_);
    if (has_general_region(*stage_.root)) {
      consider(schedule, cost);
    } else if (stage_.anchor) {
      try_register_tiles(schedule, cost);
    } else {
      try_unrolling(schedule, cost);
    }
  }

  void consider(const Schedule& schedule, const ScheduleCost& cost) {
    const auto [cycles, instructions] = cost(schedule);
    const double score = cycles + instructions * (price_ + cycles / kInstructionsPerDoubling);
    if (score >= best_score_) return;
    best_score_ = score;
    best_ = schedule;
    best_.instructions = instructions;
    best_.cycles = cycles;
  }

  void try_unrolling(Schedule& schedule, const ScheduleCost& cost) {
    std::vector<Loop>& loops = schedule.points.loops;
    const int64_t vector = schedule.points.vector_loop();
    if (product(stage_.dims) <= kTinySize && stage_.may_repeat()) {
      // Full unrolling makes the indices constant, so the stage's tiny operands and results stay in registers.
      for (Loop& loop : loops) loop.unroll = vectors_in(loop);
      consider(schedule, cost);
      return;
    }
    consider(schedule, cost);
    if (vector >= 0 && stage_.may_repeat()) {
      // A square block, for a transpose.
      for (int64_t loop = 0; loop < std::ssize(loops); ++loop) {
        if (loop == vector || loops[loop].extent < width_ || width_ > 16 || !cost.transposes_along(loop)) continue;
        loops[loop].unroll = width_;
        consider(schedule, cost);
        loops[loop].unroll = 1;
      }
      try_jamming(schedule, cost);
    }
    int64_t unroll_factor = 1;
    for (int64_t loop = std::ssize(loops); loop-- > 0;) {
      unroll_factor *= vectors_in(loops[loop]);
      if (unroll_factor > (vector >= 0 && loop > vector ? kShortAxes : 4)) break;
      loops[loop].unroll = vectors_in(loops[loop]);
      consider(schedule, cost);
    }
  }

  // Unroll-and-jam of the short axes outside the vector loop, which then share the work that does not depend on them. A
  // slice with its batch last has such stages: for x[3,B], each lane solves one system and stores its three unknowns.
  void try_jamming(Schedule schedule, const ScheduleCost& cost) {
    std::vector<Loop>& loops = schedule.points.loops;
    const Variables along = variable_bit(schedule.points.vector_loop());
    int64_t unroll_factor = 1;
    for (int64_t loop = schedule.points.vector_loop(); loop-- > 0;) {
      const auto is_shared = [&](const Work& work) { return (work.variables & (along | variable_bit(loop))) == along; };
      unroll_factor *= loops[loop].extent;
      if (unroll_factor > kMostJammed || std::ranges::none_of(stage_.work, is_shared)) return;
      loops[loop].unroll = loops[loop].extent;
      consider(schedule, cost);
    }
  }

  // Tries register tiles: accumulators for `wide` vectors of points, times `tall` places along one other axis.
  void try_register_tiles(Schedule& schedule, const ScheduleCost& cost) {
    std::vector<Loop>& loops = schedule.points.loops;
    const int64_t vector = schedule.points.vector_loop();
    const bool along_terms = schedule.terms.vector_loop() >= 0;
    const int64_t room = most_accumulators_ / (along_terms && vector >= 0 ? loops[vector].lanes : 1);
    const int64_t vectors = vector < 0 || along_terms ? 1 : vectors_in(loops[vector]);
    const int64_t grain = vectors == 1 ? 1 : grain_of(stage_, vector) / loops[vector].lanes;
    for (int64_t wide = 1; wide <= std::min(room, vectors); ++wide) {
      if (wide > 4 && wide != vectors && wide % 4 != 0) continue;
      if (grain > 1 && grain % wide != 0 && wide % grain != 0) continue;
      if (vector >= 0) loops[vector].unroll = wide;
      try_unrolling_terms(schedule, cost, room / wide);
      for (int64_t loop = 0; loop < std::ssize(loops); ++loop) {
        if (loop == vector || stage_.axes[loop].is_ragged) continue;
        const int64_t most = std::min({room / wide, loops[loop].extent, most_rows(wide, target_)});
        if (most < 2) continue;
        keep_wide_operand_cached(schedule.points, loop);
        for (const int64_t tall : {most, largest_divisor(loops[loop].extent, most)}) {
          loops[loop].unroll = tall;
          try_unrolling_terms(schedule, cost, room / wide / tall);
        }
        loops[loop].unroll = 1;
        std::sort(schedule.points.order.begin(), schedule.points.order.end());
      }
    }
  }

  // Interchanges loops so that the vector loop is outside the tall one. A product's tile reads far more of the operand
  // that it loads in vectors, so that operand should stay in the cache while the other moves on.
  void keep_wide_operand_cached(Loops& points, int64_t tall_loop) const {
    const int64_t vector = points.vector_loop();
    if (!is_product(stage_.anchor->op) || vector < tall_loop) return;
    std::rotate(points.order.begin() + tall_loop, points.order.begin() + vector, points.order.begin() + vector + 1);
  }

  void try_unrolling_terms(Schedule& schedule, const ScheduleCost& cost, int64_t room) {
    consider(schedule, cost);
    if (stage_.is_ragged()) return;
    std::vector<Loop>& loops = schedule.terms.loops;
    const bool along_terms = schedule.terms.vector_loop() >= 0;
    const auto try_partials = [&](int64_t unroll_factor) {
      consider(schedule, cost);
      if (!stage_.reassociates || stage_.scans() || room < 2 || unroll_factor < (along_terms ? 2 : 4)) return;
      schedule.partials = room >= 4 && unroll_factor >= 4 && (along_terms || unroll_factor != 6) ? 4 : 2;
      consider(schedule, cost);
      schedule.partials = 1;
    };
    // Unrolling an outer loop would take the terms out of order unless the loops inside it are fully unrolled.
    int64_t unroll_factor = 1;
    for (int64_t loop = std::ssize(loops); loop-- > 0;) {
      const int64_t whole = vectors_in(loops[loop]);
      if (whole == 1) continue;
      for (const int64_t part : {int64_t{4}, int64_t{width_}}) {
        if (part >= whole || unroll_factor * part > kShortAxes) continue;
        loops[loop].unroll = part;
        try_partials(unroll_factor * part);
      }
      unroll_factor *= whole;
      if (unroll_factor > kShortAxes) break;
      loops[loop].unroll = whole;
      try_partials(unroll_factor);
    }
    for (Loop& loop : loops) loop.unroll = 1;
  }

  // Splits loops where a pad or concatenation changes its operand, so that its tests fold away in each part.
  void split_index_sets(Loops& loops, const Dims& extents, const Dims& whole, int64_t first) {
    for (int64_t axis = std::ssize(loops.loops); axis-- > 0;) {
      Loop& loop = loops.loops[axis];
      if (loop.extent != whole[axis] || extents[axis] != whole[axis] || loop.block() >= loop.extent) continue;
      Dims splits;
      for (const auto [variable, position] : stage_.split_points) {
        if (variable != first + axis) continue;
        for (const int64_t edge : {position / loop.lanes * loop.lanes, round_up(position, loop.lanes)}) {
          if (edge > (splits.empty() ? 0 : splits.back()) && edge < loop.extent) splits.push_back(edge);
        }
      }
      const auto segments = static_cast<double>(splits.size() + 1);
      const bool is_needed = stage_.root->op == Op::Concatenate && splits.size() > 2;
      const bool pays = best_.instructions * segments <= kSplitInstructions &&
                        best_.instructions * (segments - 1) * price_ < best_.cycles;
      if (splits.empty() || (!is_needed && !pays)) continue;
      loop.splits = std::move(splits);
      best_.instructions *= segments;
    }
  }

  const Stage& stage_;
  const Dims& extents_;
  double price_;
  const Target& target_;
  IndexSpace& space_;
  int width_;
  int64_t most_accumulators_ = 1;
  Schedule best_;
  double best_score_ = std::numeric_limits<double>::infinity();
};

}  // namespace

int64_t Loops::vector_loop() const {
  const auto found = std::find_if(loops.begin(), loops.end(), [](const Loop& loop) { return loop.lanes > 1; });
  return found == loops.end() ? -1 : found - loops.begin();
}

bool Loops::is_unrolled() const {
  return std::all_of(loops.begin(), loops.end(), [](const Loop& loop) { return loop.block() >= loop.extent; });
}

int widest_lanes(int element_bytes, const Target& target) { return target.vector_bytes / element_bytes; }

Schedule choose_schedule(const Stage& stage, const Dims& extents, double price, const Target& target,
                         IndexSpace& space) {
  return Search(stage, extents, price, target, space).run();
}

std::vector<Schedule> other_register_tiles(const Stage& stage, const Schedule& schedule, const Target& target) {
  std::vector<Schedule> tiles = {schedule};
  const auto add = [&](const Schedule& tile) {
    if (std::ranges::none_of(tiles, [&](const Schedule& other) { return other.has_loops_of(tile); }))
      tiles.push_back(tile);
  };
  const std::vector<Loop>& loops = schedule.points.loops;
  const int64_t vector = schedule.points.vector_loop();
  if (vector < 0 || schedule.terms.vector_loop() >= 0) return tiles;
  // The loop along which the tile is tall, or else the longest.
  int64_t other = -1;
  const auto height = [&](int64_t loop) { return std::pair(loops[loop].unroll, loops[loop].extent); };
  for (int64_t loop = 0; loop < std::ssize(loops); ++loop) {
    if (loop != vector && (other < 0 || height(loop) > height(other))) other = loop;
  }
  if (other < 0 || !loops[vector].splits.empty() || !loops[other].splits.empty()) return tiles;

  const int64_t room = most_accumulators(*stage.anchor, target) / schedule.partials;
  for (int64_t wide = 1; wide <= std::min({room, vectors_in(loops[vector]), int64_t{4}}); ++wide) {
    const int64_t most = std::min({room / wide, loops[other].extent, most_rows(wide, target)});
    for (const int64_t tall : {most, largest_divisor(loops[other].extent, most), std::max<int64_t>(most * 2 / 3, 1)}) {
      Schedule tile = schedule;
      tile.points.loops[vector].unroll = wide;
      tile.points.loops[other].unroll = tall;
      add(tile);
      Dims& order = tile.points.order;
      std::iter_swap(std::ranges::find(order, vector), std::ranges::find(order, other));
      if (tall == most) add(tile);
    }
  }
  return tiles;
}

double instruction_price(std::span<const Stage> stages, double other_cycles, const Target& target) {
  // Running 1% sooner is worth compiling 10% longer.
  constexpr double kWeight = 0.1, kInstructionsInStage = 30, kFixedInstructions = 60;
  double cycles = other_cycles, code = kFixedInstructions;
  for (const Stage& stage : stages) {
    double instructions = stage.anchor ? 0 : static_cast<double>(stage.reads.size() + stage.outputs.size());
    for (const Work& work : stage.work) instructions += work.instructions;
    const double points = static_cast<double>(product(stage.dims)) * static_cast<double>(product(stage.terms));
    cycles += points * instructions / 2 / widest_lanes(stage.element_bytes, target);
    code += std::max(instructions, kInstructionsInStage);
  }
  return kWeight * cycles / code;
}

}  // namespace rabbet::plan
