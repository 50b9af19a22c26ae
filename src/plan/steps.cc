// Groups stages into nests, so that what one writes is still in the cache when the next reads it. In a softmax over
// f32[2000,900], row r of each stage needs only row r of the earlier ones:
//
//   max[r] = ...x[r, :]    e[r, :] = ...max[r]    sum[r] = ...e[r, :]    y[r, :] = ...sum[r]
//
// So the four make one nest of 2,000 rows, which runs a few rows at a time. A sum over the columns would need all rows,
// and so starts another nest. A GEMM's nest holds its packs and its epilogue instead.

#include "plan/steps.h"

#include <algorithm>
#include <numeric>

#include "base/arithmetic.h"
#include "plan/access.h"
#include "plan/gemm.h"

namespace rabbet::plan {
namespace {

// Stages on smaller arrays gain nothing from sharing a nest.
constexpr int64_t kLargeBytes = 32 << 10;
// A nest needs this many rows to share out among threads.
constexpr int64_t kFewestRows = 4, kFewestGpuRows = 64;
// A stage does not join a nest if its rows would then be too long for the cache.
constexpr int64_t kMostRowBytes = 128 << 10;
constexpr int64_t kFewRows = 16, kFewPieces = 4;
// A stage with this many multiply-adds takes some 300,000 cycles, and is usually one of several in its nest.
constexpr int64_t kLongStageTerms = 4 << 20;
constexpr size_t kMostStages = 32;

bool is_large(const Stage& stage) {
  const auto is_large_array = [](Value value) { return value.type().bytes() >= kLargeBytes; };
  return std::ranges::any_of(stage.outputs, is_large_array) ||
         std::ranges::any_of(stage.reads, is_large_array, &Read::source);
}

// Into how many runs of consecutive points a stage can be cut, each of which writes consecutive elements.
int64_t rows_of(const Stage& stage, const Target& target) {
  if (updates_in_place(*stage.root) || has_general_region(*stage.root) || is_tiny(stage.root->type())) return 1;
  if (stage.root->op == Op::Gemm) return stage.dims[0] * stage.dims[1];
  // A scan of a few rows that overflow the cache gains less from sharing a nest than from parts (scan_parts.h).
  if (stage.scans() && !target.card && !target.is_serial) {
    const int64_t rows = product(std::span(stage.dims).first(stage.scanned_axis()));
    if (rows < kManyThreads && stage.root->type().bytes() / rows > target.l2_bytes) return 1;
  }
  // A product of a few rows is better cut along its columns, as each tile of rows would read all of a large matrix.
  int64_t axes = stage.scanned_axis();
  // A run of rows would have to test for each piece of a long concatenation.
  if (stage.root->op == Op::Concatenate && std::ssize(stage.split_points) > kFewPieces)
    axes = stage.root->attrs<AxisAttrs>().axis;
  for (const Read& read : stage.reads) {
    if (!stage.anchor || !is_product(stage.anchor->op) || read.source.type().bytes() <= 2 * target.l2_bytes) continue;
    const int64_t users = product(stage.dims) * product(stage.terms) / read.source.type().size();
    for (int64_t axis = 0; axis < axes && users <= kFewRows; ++axis) {
      if (stage.dims[axis] > 1 && (read.offset.variables() & variable_bit(axis)) == 0) axes = axis;
    }
  }
  return product(std::span(stage.dims).first(axes));
}

// The most rows such that each row of `stage` reads only the same row of the source.
int64_t rows_of(const Stage& stage, const Read& read, IndexSpace& space) {
  const int64_t size = read.source.type().size();
  int64_t rows = 1, best = 1;
  Index row;
  for (int64_t axis = 0; axis < std::ssize(stage.dims); ++axis) {
    rows *= stage.dims[axis];
    if (size % rows != 0) break;
    row = row * stage.dims[axis] + space.variable(axis, stage.dims[axis]);
    if ((read.offset - row * (size / rows)).range().is_below(size / rows)) best = rows;
  }
  return best;
}

// Merges stages into nests. Each step has a level above the levels of all the steps that it depends on, so merging
// steps of one level makes no cycle.
class Grouper {
 public:
  Grouper(const Graph& graph, const Target& target, IndexSpace& space)
      : graph_(graph),
        target_(target),
        space_(space),
        use_counts_(count_uses(graph)),
        writers_(graph.value_count, -1) {}

  void add(const Node& node) {
    Group group;
    group.step.node = &node;
    group.step.writes = node.results();
    std::erase_if(group.step.writes, [](Value value) { return storage_of(value) != value; });
    read_operands(group.step, node.operands.size());
    if (node.op == Op::Barrier) std::erase_if(group.step.reads, [](Value read) { return !is_tiny(read.type()); });
    for (const int writer : writers_of(group.step)) group.level = std::max(group.level, groups_[writer].level + 1);
    if (node.has_effects()) group.level = effect_level_ = std::max(group.level, effect_level_ + 1);
    append(std::move(group));
  }

  void add(Stage stage) {
    Group group;
    Step& step = group.step;
    step.node = stage.root;
    step.writes = stage.outputs;
    if (updates_in_place(*stage.root)) read_operands(step, stage.root->types.size());
    for (const Read& read : stage.reads) step.reads.push_back(read.source);
    step.nest.emplace().rows =
        !target_.card || runs_along_rows(stage, *target_.card, space_) ? rows_of(stage, target_) : 1;
    step.nest->stages.emplace_back(std::move(stage));

    if (start_gemm(group) || join_gemm(group)) return;

    std::vector<int> writers = writers_of(step);
    std::ranges::sort(writers, std::greater(), [&](int writer) { return groups_[writer].level; });
    const int top = writers.empty() ? 0 : groups_[writers.front()].level;
    const auto is_top = [&](int writer) { return groups_[writer].level == top; };
    std::vector<int> merged;
    const auto try_merging = [&](std::span<const int> candidates) {
      int64_t rows = step.nest->rows;
      for (const int writer : candidates) rows = std::gcd(rows, shared_rows(step.nest->stages.back(), writer));
      if (rows < (target_.card ? kFewestGpuRows : kFewestRows) || candidates.empty()) return false;
      if (target_.card ? idles_card(rows, candidates) : idles_cores(rows, step, candidates, merged)) return false;
      const auto has_longer_rows = [&](const Step& other) {
        const auto is_long = [&](Value value) { return value.type().bytes() / rows > kMostRowBytes; };
        return rows < other.nest->rows && std::ranges::any_of(other.writes, is_long);
      };
      const auto lengthens = [&](int writer) { return has_longer_rows(groups_[writer].step); };
      if (has_longer_rows(step) || std::ranges::any_of(candidates, lengthens) || std::ranges::any_of(merged, lengthens))
        return false;
      step.nest->rows = rows;
      merged.insert(merged.end(), candidates.begin(), candidates.end());
      return true;
    };
    const size_t tops = std::ranges::count_if(writers, is_top);
    const bool joins_top = try_merging(std::span(writers).first(tops));
    group.level = joins_top ? top : top + 1;
    // A writer that has no other reader yet can move up to this level, and so may be merged too.
    for (size_t i = joins_top ? tops : 0; i < writers.size(); ++i) {
      if (!groups_[writers[i]].is_needed) try_merging(std::span(writers).subspan(i, 1));
    }
    for (const int writer : merged) absorb(group, groups_[writer]);
    append(std::move(group));
  }

  // Whether a block for each of `rows` would leave multiprocessors idle for longer than another launch takes.
  bool idles_card(int64_t rows, std::span<const int> writers) const {
    const auto is_long = [&](const Stage& stage) {
      return product(stage.dims) * product(stage.terms) / rows > kPointsInBlock;
    };
    return rows < 2 * target_.card.value().multiprocessors &&
           std::ranges::any_of(
               writers,
               [&](int writer) {
                 const std::optional<Nest>& nest = groups_[writer].step.nest;
                 return nest && std::ranges::any_of(nest->stages, is_long);
               });
  }

  // Whether a merge would leave a large product with too few `rows` for many threads. That happens if it takes in the
  // stage that makes its other operand, such as attention's keys, of which each row needs a whole matrix.
  bool idles_cores(int64_t rows, const Step& step, std::span<const int> writers, std::span<const int> merged) const {
    const auto loses_rows = [&](const Step& other) {
      const auto is_long = [](const Stage& stage) {
        const int64_t terms = stage.root->op == Op::Gemm ? Gemm(*stage.root).terms : product(stage.terms);
        return product(stage.dims) * terms >= kLongStageTerms;
      };
      return other.nest->rows > rows && std::ranges::any_of(other.nest->stages, is_long);
    };
    const auto writer_loses_rows = [&](int writer) { return loses_rows(groups_[writer].step); };
    return !target_.is_serial && rows < kManyThreads &&
           (loses_rows(step) || std::ranges::any_of(writers, writer_loses_rows) ||
            std::ranges::any_of(merged, writer_loses_rows));
  }

  std::vector<Step> finish() {
    std::vector<bool> escapes(graph_.value_count);
    for (const Value result : graph_.results) escapes[storage_of(result).id()] = true;
    for (const Group& group : groups_) {
      for (const Value read : group.step.reads) escapes[read.id()] = true;
    }
    std::vector<Step> steps;
    for (Group& group : groups_) {
      if (!group.step.node) continue;
      Step& step = steps.emplace_back(std::move(group.step));
      if (!step.nest) continue;
      if (step.nest->stages.size() == 1) {
        step.nest->is_gemm = step.node->op == Op::Gemm;
        continue;
      }
      std::ranges::sort(step.nest->stages, {}, [](const Stage& stage) { return stage.root->id; });
      std::ranges::copy_if(step.writes, std::back_inserter(step.nest->scratch),
                           [&](Value value) { return !escapes[value.id()]; });
    }
    return steps;
  }

 private:
  struct Group {
    Step step;
    int level = 0;
    bool is_needed = false;
  };

  static void read_operands(Step& step, size_t count) {
    Values operands(step.node->operands.begin(), step.node->operands.begin() + static_cast<ptrdiff_t>(count));
    for (const Alias alias : updated_operands(*step.node)) {
      if (is_filled(operands[alias.operand])) operands[alias.operand] = {};
    }
    for (const Value operand : operands) {
      if (operand) step.reads.push_back(storage_of(operand));
    }
  }

  std::vector<int> writers_of(const Step& step) const {
    std::vector<int> writers;
    for (const Value read : step.reads) writers.push_back(writers_[read.id()]);
    std::ranges::sort(writers);
    writers.erase(std::unique(writers.begin(), writers.end()), writers.end());
    return writers;
  }

  // A GEMM gets a nest of its own, which absorbs the packs of its operands, unless it is better run by rows.
  bool start_gemm(Group& group) {
    const Node& node = *group.step.node;
    if (node.op != Op::Gemm) return false;
    const Gemm gemm(node);
    const Values sources = group.step.reads;
    const std::optional<Nest>& lhs_nest = writer_of(sources[0]).step.nest;
    const bool follows_rows = lhs_nest && !lhs_nest->is_gemm && lhs_nest->stages.size() > 1;
    if (spreads_rows(gemm, target_) || (follows_rows && gathers_rows(gemm, target_))) return false;
    group.step.nest->is_gemm = true;
    for (const int operand : {0, 1}) {
      const Value packed = node.operand(operand);
      Group& writer = writer_of(sources[operand]);
      const std::optional<Nest>& nest = writer.step.nest;
      const bool is_private = use_counts_[packed.id()] == 1 && nest && nest->stages.size() == 1 &&
                              nest->stages.front().root == packed.node && packed.op() == Op::Transpose;
      if (is_private && packs_in_tiles(node, operand, nest->stages.front(), target_)) {
        absorb(group, writer);
        std::erase(group.step.reads, packed);
      }
    }
    append_after_writers(std::move(group));
    return true;
  }

  // The first stage to read a GEMM's result may be its epilogue.
  bool join_gemm(Group& group) {
    TiledStage& stage = group.step.nest->stages.front();
    for (const Read& read : stage.reads) {
      Group& writer = writer_of(read.source);
      if (read.source.op() != Op::Gemm || writer.is_needed || writer.step.node != read.source.node) continue;
      std::optional<Nest>& nest = writer.step.nest;
      if (!nest || !nest->is_gemm) continue;
      std::optional<Stage> epilogue = as_epilogue(stage, *read.source.node, space_);
      if (!epilogue) continue;
      std::erase(group.step.reads, read.source);
      stage = TiledStage(*std::move(epilogue));
      group.step.nest->is_gemm = true;
      absorb(group, writer);
      append_after_writers(std::move(group));
      return true;
    }
    return false;
  }

  Group& writer_of(Value value) { return groups_[writers_[storage_of(value).id()]]; }

  void append_after_writers(Group group) {
    for (const int writer : writers_of(group.step)) group.level = std::max(group.level, groups_[writer].level + 1);
    append(std::move(group));
  }

  // How many rows a nest could have if it held both `stage` and the group `writer`.
  int64_t shared_rows(const Stage& stage, int writer) const {
    const std::optional<Nest>& nest = groups_[writer].step.nest;
    if (!nest || nest->is_gemm || nest->stages.size() >= kMostStages) return 1;
    if (!is_large(stage) && std::ranges::none_of(nest->stages, is_large)) return 1;
    int64_t rows = nest->rows;
    for (const Read& read : stage.reads) {
      if (writers_[read.source.id()] == writer) rows = std::gcd(rows, rows_of(stage, read, space_));
    }
    return rows;
  }

  static void absorb(Group& group, Group& other) {
    const auto move_all = [](auto& to, auto& from) { std::ranges::move(from, std::inserter(to, to.begin())); };
    move_all(group.step.nest->stages, other.step.nest->stages);
    move_all(group.step.reads, other.step.reads);
    move_all(group.step.writes, other.step.writes);
    group.is_needed |= other.is_needed;
    other = {};
  }

  void append(Group group) {
    const auto number = static_cast<int>(groups_.size());
    for (const Value written : group.step.writes) writers_[written.id()] = number;
    std::erase_if(group.step.reads, [&](Value read) { return writers_[read.id()] == number; });
    for (const Value read : group.step.reads) groups_[writers_[read.id()]].is_needed = true;
    groups_.push_back(std::move(group));
  }

  const Graph& graph_;
  const Target& target_;
  IndexSpace& space_;
  std::vector<int> use_counts_;
  std::vector<int> writers_;  // The group that writes each value.
  std::vector<Group> groups_;
  int effect_level_ = 0;
};

}  // namespace

std::vector<Step> make_steps(const Graph& graph, Fusion& fusion, const Target& target, IndexSpace& space) {
  Grouper grouper(graph, target, space);
  auto stage = fusion.stages.begin();
  for (const auto& node : graph.nodes) {
    const Placement placement = fusion.placements[node->id];
    if (placement == Placement::Registers || placement == Placement::Whole) grouper.add(*node);
    if (stage != fusion.stages.end() && stage->root == node.get()) grouper.add(std::move(*stage++));
  }
  return grouper.finish();
}

}  // namespace rabbet::plan
