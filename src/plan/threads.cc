#include "plan/threads.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "base/arithmetic.h"
#include "ir/reducer.h"
#include "plan/access.h"
#include "plan/nest.h"

namespace rabbet::plan {
namespace {

using Kind = ThreadMap::Kind;

// When a block runs several stages on the same rows, it takes enough rows to give the largest about this much work.
constexpr int64_t kWorkInRows = 1024;
// A thread takes neighbouring points only up to this much work. With more, the GPU might wait for the last threads.
constexpr int64_t kMostInBox = 8192;
constexpr int64_t kLeastSquare = 16;
constexpr int64_t kProductRows = 4, kUnrolledTerms = 4;

int64_t power_below(int64_t n) { return static_cast<int64_t>(std::bit_floor<uint64_t>(std::max<int64_t>(n, 1))); }
int64_t power_above(int64_t n) { return static_cast<int64_t>(std::bit_ceil<uint64_t>(n)); }

// The rest of a kernel's shared memory is for teams.
int64_t scratch_bytes_of(const Card& card) { return card.shared_bytes * 3 / 4; }

int64_t work_of(const Stage& stage) { return product(stage.dims) * product(stage.terms); }

// The last axis that is longer than 1, or -1.
int64_t fastest_axis(const Dims& dims) {
  return std::ranges::find_if(dims.rbegin(), dims.rend(), [](int64_t size) { return size > 1; }).base() - dims.begin() -
         1;
}

// Whether the anchor reads its terms from an array that it passes over about once, and in which the terms have a
// smaller stride than the points.
bool streams_terms(const Stage& stage, IndexSpace& space) {
  const int64_t term = fastest_axis(stage.terms), point = fastest_axis(stage.dims);
  if (term < 0 || point < 0) return true;
  return std::ranges::any_of(stage.reads, [&](const Read& read) {
    const int64_t along = step_of(read.offset, stage.first_term + term, space);
    return 2 * read.source.type().size() >= work_of(stage) && along != 0 && along < step_of(read.offset, point, space);
  });
}

bool is_known_ahead(const Index& index) {
  return std::ranges::all_of(index.terms(), [](const Term& term) {
    return term.atom->kind != Atom::Kind::Unknown && is_known_ahead(term.atom->of);
  });
}

// A map of Kind::Squares, if some read is contiguous along a different axis from the outputs.
std::optional<ThreadMap> map_squares(const Stage& stage, const Card& card, IndexSpace& space) {
  ThreadMap map = {.kind = Kind::Squares, .written_axis = fastest_axis(stage.dims)};
  if (stage.anchor || !stage.may_repeat() || map.written_axis < 1) return std::nullopt;
  if (stage.dims[map.written_axis] < kLeastSquare) return std::nullopt;
  int64_t bytes = 0;
  for (map.read_axis = map.written_axis - 1; map.read_axis >= 0; --map.read_axis) {
    if (stage.dims[map.read_axis] < kLeastSquare) continue;
    for (const Read& read : stage.reads) {
      if (read.offset.variables() >= variable_bit(std::ssize(stage.dims)) || !is_known_ahead(read.offset)) continue;
      if (step_of(read.offset, map.read_axis, space) != 1) continue;
      if (step_of(read.offset, map.written_axis, space) < kLeastSquare) continue;
      bytes += kWarp * (kWarp + 1) * byte_width(read.source.element());
      if (bytes <= scratch_bytes_of(card)) map.transposed.push_back(read);
    }
    if (!map.transposed.empty()) return map;
  }
  return std::nullopt;
}

// The longest run, of those that one access can hold, that divides `extent`.
int64_t run_in(const Stage& stage, int64_t extent) {
  return std::gcd(extent, std::min<int64_t>(kWidestAccess, kGpuVectorBytes / stage.element_bytes));
}

// Maps a stage to threads, given that about `threads` threads run about `points` of its points at a time.
class Mapper {
 public:
  Mapper(TiledStage& stage, int64_t points, int64_t threads, IndexSpace& space)
      : stage_(stage), map_(stage.map), box_(stage.full.extents), points_(points), threads_(threads), space_(space) {}

  // Boxes stay within the nest's tiles of rows, unless `is_alone` says that the stage need not keep to them.
  void run(bool is_alone) {
    box_.assign(stage_.dims.size(), 1);
    if (stage_.root->op == Op::Scatter) {
      map_scatter();
    } else {
      if (stage_.reassociates && threads_ > 1) form_teams();
      if (map_.kind == Kind::Boxes) widen(is_alone);
    }
    schedule(/*is_unrolled=*/stage_.may_repeat());
  }

  // Makes a tiny stage one fully unrolled box, so that its offsets are constants.
  void run_unrolled() {
    box_ = stage_.dims;
    schedule(/*is_unrolled=*/true);
  }

 private:
  void map_scatter() {
    const Node& scatter = *stage_.root;
    const auto& attrs = scatter.attrs<ScatterAttrs>();
    if (attrs.sorted) {
      map_.kind = Kind::Runs;
    } else if (threads_ > 1 && atomic_combiner_of(scatter)) {
      map_.kind = Kind::Atomics;
    } else if (threads_ == 1 || !attrs.unique || !has_whole_windows(scatter)) {
      for (int64_t axis = 0; axis < std::ssize(box_); ++axis)
        box_[axis] = stage_.axes[axis].is_parallel ? 1 : stage_.dims[axis];
    }
  }

  // A team puts idle threads to work, and makes the reads of a long row coalesce.
  void form_teams() {
    const int64_t terms = product(stage_.terms);
    const bool is_along = streams_terms(stage_, space_), is_scan = stage_.scans();
    const int64_t run = is_along && !is_scan && terms >= 2 * kWarp ? run_in(stage_, terms) : 1;
    int64_t team = std::min({threads_ / points_, terms / kWidestAccess, kBlock});
    if (is_along && terms >= 2 * kWarp) team = std::max(team, std::min(terms / run, kWarp));
    if (!is_along) team = std::min(team, kBlock / std::min(power_above(points_), kWarp));
    if (is_scan) team = is_along ? std::min(team, kWarp) : 1;
    if (team < 2) return;
    map_ = {.kind = Kind::Teams, .team = power_below(team), .is_along_terms = is_along, .term_run = run};
  }

  // Thread coarsening: with points to spare, a thread takes several neighbours, so that its accesses are wide and a
  // product reuses its loads.
  void widen(bool is_alone) {
    const int64_t last = fastest_axis(stage_.dims);
    const int64_t least_threads = threads_ > kBlock ? threads_ / 4 : threads_;
    if (last < 0 || has_general_region(*stage_.root) || points_ < kWidestAccess * least_threads) return;
    box_[last] = run_in(stage_, is_alone ? stage_.dims[last] : std::gcd(stage_.dims[last], points_));
    if (box_[last] * product(stage_.terms) > kMostInBox) box_[last] = 1;
    if (!is_alone || !stage_.anchor || !is_product(stage_.anchor->op) || points_ < kProductRows * threads_) return;
    if (kProductRows * box_[last] * product(stage_.terms) > kMostInBox && points_ < kBlock * threads_) return;
    const int64_t rows = fastest_axis({stage_.dims.begin(), stage_.dims.begin() + last});
    if (rows >= 0) box_[rows] = largest_divisor(stage_.dims[rows], kProductRows);
  }

  void schedule(bool is_unrolled) {
    Schedule& schedule = stage_.full.schedule;
    for (const int64_t extent : box_)
      schedule.points.loops.push_back({.extent = extent, .unroll = is_unrolled ? extent : 1});
    for (const int64_t extent : stage_.terms) schedule.terms.loops.push_back({.extent = extent});
    schedule.points.order = all_axes(std::ssize(box_));
    schedule.terms.order = all_axes(std::ssize(stage_.terms));
    const int64_t last = fastest_axis(stage_.terms);
    if (last >= 0 && map_.kind == Kind::Boxes && !has_general_region(*stage_.root))
      schedule.terms.loops[last].unroll = std::min(kUnrolledTerms, stage_.terms[last]);
  }

  TiledStage& stage_;
  ThreadMap& map_;
  Dims& box_;
  int64_t points_, threads_;
  IndexSpace& space_;
};

int64_t count_boxes(const TiledStage& stage) { return product(stage.dims) / product(stage.full.extents); }

void map_one_thread(Nest& nest, IndexSpace& space) {
  TiledStage& stage = nest.stages.front();
  const Node& root = *stage.root;
  Mapper mapper(stage, product(stage.dims), 1, space);
  const bool stays_tiny = is_tiny(root.type()) && !updates_in_place(root) && !has_general_region(root);
  stays_tiny ? mapper.run_unrolled() : mapper.run(true);
  stage.map.boxes = count_boxes(stage);
  nest.threads = 1;
}

// Gives each block `rows` of the nest's rows.
void map_rows(Nest& nest, int64_t rows, const Card& card, IndexSpace& space) {
  nest.tiles = ceil_divide(nest.rows, rows);
  for (TiledStage& stage : nest.stages) {
    const int64_t points = product(stage.dims) / nest.rows * rows;
    Mapper(stage, points, kBlock, space).run(nest.tiles == 1);
    stage.map.boxes = points / product(stage.full.extents);
    nest.threads = std::clamp(std::max(nest.threads, power_above(stage.map.boxes) * stage.map.team), kWarp, kBlock);
  }
  int64_t bytes = 0;
  std::erase_if(nest.scratch, [&](Value value) {
    bytes += round_up(value.type().bytes() / nest.rows * rows, kGpuVectorBytes);
    return bytes > scratch_bytes_of(card);
  });
}

void map_grid(Nest& nest, const Card& card, IndexSpace& space) {
  TiledStage& stage = nest.stages.front();
  nest.threads = kBlock;
  if (std::optional<ThreadMap> squares = map_squares(stage, card, space)) {
    Mapper(stage, 1, kBlock, space).run(true);
    stage.map = *std::move(squares);
    Dims counts = stage.dims;
    for (const int64_t axis : {stage.map.read_axis, stage.map.written_axis})
      counts[axis] = ceil_divide(counts[axis], kWarp);
    nest.tiles = product(counts);
    return;
  }
  Mapper(stage, product(stage.dims), card.busy_threads(), space).run(true);
  nest.threads = std::clamp(power_above(count_boxes(stage)) * stage.map.team, kWarp, kBlock);
  stage.map.boxes = nest.threads / stage.map.team;
  nest.tiles = ceil_divide(count_boxes(stage), stage.map.boxes);
}

}  // namespace

void choose_blocks(Nest& nest, const Target& target, IndexSpace& space) {
  const Card& card = target.card.value();
  int64_t points = 0, work = 0;
  for (const Stage& stage : nest.stages) {
    points = std::max(points, product(stage.dims));
    work = std::max(work, work_of(stage));
  }
  if (nest.stages.size() > 1) {
    const int64_t rows = target.is_serial ? nest.rows : power_below(kWorkInRows * nest.rows / work);
    map_rows(nest, std::min(rows, nest.rows), card, space);
  } else if (work <= kTinySize || has_general_region(*nest.stages.front().root)) {
    map_one_thread(nest, space);
  } else if (target.is_serial || (points <= kPointsInBlock && work <= kWorkInBlock)) {
    map_rows(nest, nest.rows, card, space);
  } else {
    map_grid(nest, card, space);
  }
}

int64_t elements_per_thread(const Nest& nest) {
  int64_t most = 0;
  for (const TiledStage& stage : nest.stages) {
    const ThreadMap& map = stage.map;
    // All the updates of a sorted scatter may go to one place.
    const int64_t box = map.kind == Kind::Runs ? stage.dims.front() : product(stage.full.extents);
    const int64_t boxes = map.kind == Kind::Squares ? kWarp * kWarp : map.boxes;
    most =
        std::max(most, ceil_divide(boxes * map.team, nest.threads) * box * ceil_divide(product(stage.terms), map.team));
  }
  return most;
}

std::string to_string(const ThreadMap& map) {
  switch (map.kind) {
    case Kind::Boxes: return text("{} such tiles to a block", map.boxes);
    case Kind::Teams:
      return text("{} points to a block, in teams of {} along the {}", map.boxes, map.team,
                  map.is_along_terms ? "terms" : "points");
    case Kind::Squares:
      return text("squares of axes {} and {}, with {} reads transposed", map.read_axis, map.written_axis,
                  map.transposed.size());
    case Kind::Atomics: return text("{} atomic updates to a block", map.boxes);
    default: return text("{} sorted updates to a block", map.boxes);
  }
}

bool runs_along_rows(const Stage& stage, const Card& card, IndexSpace& space) {
  if (!stage.anchor) return !map_squares(stage, card, space);
  return !is_product(stage.anchor->op) && stage.reassociates && streams_terms(stage, space);
}

bool has_whole_windows(const Node& scatter) {
  const IndexingAxes& axes = scatter.attrs<ScatterAttrs>().axes;
  return product(pick(window_extents(axes, scatter.type(), scatter.operands.back().type()), axes.indexed)) == 1;
}

std::optional<Op> atomic_combiner_of(const Node& scatter) {
  const ElementType element = scatter.type().element;
  if (scatter.types.size() > 1 || !is(element, kInteger) || bit_width(element) < 32) return std::nullopt;
  const std::optional<Op> combiner = combiner_of(*scatter.regions.front());
  return combiner == Op::Multiply ? std::nullopt : combiner;
}

}  // namespace rabbet::plan
