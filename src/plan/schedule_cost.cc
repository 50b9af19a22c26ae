#include "plan/schedule_cost.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/arithmetic.h"
#include "plan/access.h"

namespace rabbet::plan {
namespace {

// About this many instructions compute the offsets of a gather.
constexpr double kGatherSetup = 16;
// How much longer a long chain of instructions takes on two vectors at once than on one, both to run and to compile.
// On a Zen 3 it was from 1.1 to 1.8.
constexpr double kTwinChains = 1.4;

// The variables that a loop moves, when its axes start at the variable `first`.
Variables variables_of(const Loops& loops, size_t loop, int64_t first, size_t rank) {
  Variables variables = 0;
  const size_t end = loop + 1 == loops.loops.size() ? rank : loop + 1;
  for (size_t axis = loop; axis < end; ++axis) variables |= variable_bit(first + static_cast<int64_t>(axis));
  return variables;
}

// `offset` with its clamps taken away, as they are in the interior of a pad or concatenation.
Index unclamped(const Index& offset, IndexSpace& space) {
  return space.substitute(offset, [&](const Atom& atom) {
    return atom.kind == Atom::Kind::Clamp ? std::optional(unclamped(atom.of, space)) : std::nullopt;
  });
}

// How `offset` differs between the lanes of `loops`; nothing if that is not known until run time.
std::optional<Dims> lane_pattern(const Index& offset, const Loops& loops, const Dims& extents, int64_t first,
                                 IndexSpace& space) {
  const int64_t axis = loops.vector_loop();
  if (axis < 0) return Dims{};
  const Variables moved = variables_of(loops, axis, first, extents.size());
  if ((offset.variables() & moved) == 0) return Dims{};
  const Loop& loop = loops.loops[axis];
  const size_t count = axis + 1 == std::ssize(loops.loops) ? extents.size() - axis : 1;
  if (count == 1 && offset.is_linear()) {
    Dims pattern = all_axes(loop.lanes);
    for (int64_t& lane : pattern) lane *= offset.stride(first + axis);
    return pattern;
  }
  const Index trip = space.unknown(-1, {0, std::max<int64_t>(loop.extent / loop.lanes - 1, 0)});
  const Point point =
      unflatten(space, trip * loop.lanes + space.lane_numbers(loop.lanes), std::span(extents).subspan(axis, count));
  const LaneSplit split = split_by_lanes(space.substitute(unclamped(offset, space), [&](const Atom& atom) {
    std::optional<Index> image;
    if ((atom.variables & moved) == 0) return image;
    if (atom.kind == Atom::Kind::Unknown) image = space.unknown(atom.number, atom.range, loop.lanes);
    const int64_t place = atom.number - first - axis;
    if (atom.kind == Atom::Kind::Variable && place >= 0 && place < std::ssize(point)) image = point[place];
    return image;
  }));
  return split.varying.is_constant() ? std::optional(split.pattern) : std::nullopt;
}

int lanes_of(const Loops& loops) { return loops.vector_loop() < 0 ? 1 : loops.loops[loops.vector_loop()].lanes; }

}  // namespace

ScheduleCost::ScheduleCost(const Stage& stage, const Dims& extents, const Schedule& shape, const Target& target,
                           IndexSpace& space)
    : stage_(stage), extents_(extents), shape_(shape), target_(target), costs_(target.costs), space_(space) {
  for (int64_t i = 0; i < std::ssize(stage.extents); ++i) {
    const bool is_point = i < std::ssize(extents);
    const bool is_term = i >= stage.first_term && i < stage.first_term + std::ssize(stage.terms);
    if (!is_point) (is_term ? terms_ : unrolled_) |= variable_bit(i);
    if (is_point ? extents[i] > 1 : is_term && stage.extents[i] > 1) moving_ |= variable_bit(i);
  }
  const bool has_twins =
      std::max(lanes_of(shape.points), lanes_of(shape.terms)) > widest_lanes(stage.element_bytes, target);
  const double factor = has_twins ? kTwinChains : 1;
  for (const auto& [variables, instructions] : stage.work) {
    add({variables, instructions * costs_.instruction * factor, instructions * factor});
  }
  for (const Read& read : stage.reads) {
    if (!read.offset.is_constant()) add_access(read.offset, read.source.type(), false);
  }
  for (const Value output : stage.outputs) add_access(stage.written, output.type(), true);
  if (stage.anchor) latency_ = costs_.latency * std::min(instructions_of(*stage.anchor), 3.0);
}

void ScheduleCost::add_access(const Index& offset, const Type& type, bool is_store) {
  const Variables variables = offset.variables();
  const bool by_terms = (variables & terms_) != 0 && shape_.terms.vector_loop() >= 0;
  const Loops& loops = by_terms ? shape_.terms : shape_.points;
  const std::optional<Dims> pattern =
      lane_pattern(offset, loops, by_terms ? stage_.terms : extents_, by_terms ? stage_.first_term : 0, space_);
  const int lanes = lanes_of(loops);
  const int width = widest_lanes(stage_.element_bytes, target_);
  const double plain =
      (is_store ? costs_.store : costs_.load) * (is(type.element, kComplex) ? (stage_.anchor ? 4 : 2) : 1);
  const auto twins = static_cast<double>(ceil_divide(lanes, width));
  Item item{variables, plain * twins, twins};
  if (!pattern) {
    item.cycles = lanes * costs_.gather_per_lane + kGatherSetup * costs_.instruction;
    item.instructions = 6;
  } else if (!pattern->empty() && *pattern != all_axes(lanes)) {
    const auto [low, high] = std::minmax_element(pattern->begin(), pattern->end());
    const auto vectors = static_cast<double>(ceil_divide(*high - *low + 1, width));
    item.cycles = std::min(vectors * (plain + costs_.shuffle), lanes * costs_.gather_per_lane);
    if (is_store && vectors > 1) item.cycles = lanes * costs_.gather_per_lane * 1.5;
    item.instructions = std::min(2 * vectors, 8.0);
    const int64_t stride = (*pattern)[1];
    if (stride > 1 && pattern->back() == stride * (lanes - 1)) {
      item.neighbours = std::min<int64_t>(stride, lanes);
      const bool has_tree = stride >= lanes || std::has_single_bit(static_cast<uint64_t>(stride));
      const auto neighbours = static_cast<double>(item.neighbours);
      item.transposed_cycles = twins * (plain + costs_.shuffle * (has_tree ? std::log2(neighbours) : neighbours - 1));
      for (const auto& [atom, coefficient] : offset.terms()) item.adjacent |= coefficient == 1 ? atom->variables : 0;
    }
  } else if (!std::has_single_bit(static_cast<unsigned>(lanes)) && !pattern->empty()) {
    item.cycles *= costs_.partial_vector;
  }
  // A collapsed loop needs divisions to recover its axes, unless the array is contiguous across them.
  const int64_t first = by_terms ? stage_.first_term : 0;
  const Dims& extents = by_terms ? stage_.terms : extents_;
  for (int64_t axis = std::ssize(loops.loops); axis < std::ssize(extents); ++axis) {
    if (offset.stride(first + axis - 1) == offset.stride(first + axis) * extents[axis] || extents[axis] == 1) continue;
    add({variables_of(loops, loops.loops.size() - 1, first, extents.size()), 3 * costs_.instruction, 3});
  }
  if (type.bytes() > target_.l2_bytes / 2 && (moving_ & ~variables) == 0 && offset.is_linear()) item.streamed = &offset;
  add(item);
}

void ScheduleCost::add(Item item) {
  if ((item.adjacent & unrolled_) != 0) item.cycles = std::min(item.cycles, item.transposed_cycles);
  for (int64_t i = std::ssize(extents_); i < std::ssize(stage_.extents); ++i) {
    if ((item.variables & unrolled_ & variable_bit(i)) == 0) continue;
    for (double* figure : {&item.cycles, &item.transposed_cycles, &item.instructions}) {
      *figure *= static_cast<double>(stage_.extents[i]);
    }
  }
  for (Item& known : items_) {
    if (known.variables != item.variables || known.adjacent || item.adjacent || known.streamed || item.streamed)
      continue;
    known.cycles += item.cycles;
    known.instructions += item.instructions;
    return;
  }
  items_.push_back(item);
}

bool ScheduleCost::transposes_along(int64_t loop) const {
  const Variables moved = variables_of(shape_.points, loop, 0, extents_.size());
  return std::ranges::any_of(items_, [&](const Item& item) { return (item.adjacent & moved) != 0; });
}

ScheduleCost::Estimate ScheduleCost::operator()(const Schedule& schedule) const {
  struct Level {
    Variables variables;
    double runs;           // How many times the loop's body runs in all.
    double unroll_factor;  // Whatever depends on this loop is copied this many times.
    double lanes;          // A further factor, for whatever also depends on the terms.
    int64_t block;
    int64_t last_variable;
    bool repeats;
  };
  thread_local std::vector<Level> levels;
  levels.clear();
  const bool along_terms = schedule.terms.vector_loop() >= 0;
  Estimate total;
  double runs = 1;
  const auto add_levels = [&](const Loops& loops, int64_t first, size_t rank, bool spreads_lanes) {
    for (const int64_t number : loops.order) {
      const Loop& loop = loops.loops[number];
      if (loop.extent == 1) continue;
      const int64_t trips = ceil_divide(loop.extent, loop.block());
      if (trips > 1) total.cycles += runs * (costs_.loop_exit + static_cast<double>(trips) * costs_.loop_trip);
      runs *= static_cast<double>(trips);
      const int64_t last = number + 1 == std::ssize(loops.loops) ? static_cast<int64_t>(rank) - 1 : number;
      levels.push_back({variables_of(loops, number, first, rank), runs, static_cast<double>(loop.unroll),
                        spreads_lanes ? loop.lanes : 1.0, loop.block(), first + last, trips > 1});
    }
  };
  add_levels(schedule.points, 0, extents_.size(), along_terms);
  const double blocks = runs;
  double accumulators = schedule.partials;
  for (const Level& level : levels) accumulators *= level.unroll_factor * level.lanes;
  add_levels(schedule.terms, stage_.first_term, stage_.terms.size(), false);
  const auto innermost = std::find_if(levels.rbegin(), levels.rend(), [](const Level& level) { return level.repeats; });

  double term_cycles = 0;
  for (const Item& item : items_) {
    const bool in_terms = (item.variables & terms_) != 0;
    double item_runs = 1, unroll_factor = 1, cycles = item.cycles, streams = 1;
    int64_t run_length = 1;
    for (const Level& level : levels) {
      if ((item.variables & level.variables) == 0) continue;
      const double level_unroll = level.unroll_factor * (in_terms ? level.lanes : 1);
      if (level.repeats) item_runs = level.runs;
      unroll_factor *= level_unroll;
      if ((item.adjacent & level.variables) != 0 && level_unroll > 1) {
        const double unused = std::max(static_cast<double>(item.neighbours) / level_unroll, 1.0);
        cycles = std::min(cycles, item.transposed_cycles * unused);
      }
      if (item.streamed && item.streamed->stride(level.last_variable) == run_length) run_length *= level.block;
      if (item.streamed && item.streamed->stride(level.last_variable) > run_length) streams *= level_unroll;
    }
    (in_terms ? term_cycles : total.cycles) += item_runs * unroll_factor * cycles;
    // LLVM takes long over each shuffle of a transpose.
    total.instructions += unroll_factor * (cycles < item.cycles ? 2 * cycles / costs_.shuffle : item.instructions);
    // Prefetchers follow a stream that runs on, but not one that jumps at each trip.
    if (item.streamed && innermost != levels.rend()) {
      const int64_t step = std::abs(item.streamed->stride(innermost->last_variable)) * innermost->block;
      if (step > 2 * run_length && step * stage_.element_bytes > 512)
        total.cycles += item_runs * streams * costs_.stream_start;
    }
  }
  if (!stage_.anchor) return total;

  double steps = runs / schedule.partials;
  for (const Loop& loop : schedule.terms.loops) steps *= static_cast<double>(loop.unroll);
  // The processor overlaps short chains of successive blocks.
  const double exposed = blocks > 1 && steps / blocks <= 16 ? 0.5 : 1;
  const double combine = instructions_of(*stage_.anchor) * costs_.instruction;
  double fold = (accumulators - accumulators / schedule.partials) * combine;
  if (along_terms) {
    const double depth = std::log2(lanes_of(schedule.terms));
    fold += (accumulators / schedule.partials + depth) * (combine + 2 * costs_.shuffle);
    // A scan combines the lanes of every vector.
    if (stage_.scans()) term_cycles += steps * accumulators * depth * (combine + costs_.shuffle);
  }
  // The work on a product's operands is often overestimated, which would hide the latency of a single chain of sums. So
  // a single chain is penalised: a second accumulator costs little.
  const double chains = steps * latency_ * exposed;
  const bool has_one_chain = accumulators == 1 && is_product(stage_.anchor->op);
  total.cycles += std::max(term_cycles, chains) + (has_one_chain ? chains / 4 : 0) + blocks * fold;
  total.instructions += 2 * fold;
  return total;
}

}  // namespace rabbet::plan
