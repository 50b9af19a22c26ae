#include "kernel/lower/stage.h"

#include <algorithm>

#include "kernel/code/operators.h"
#include "kernel/lower/stage_body.h"

namespace rabbet::kernel {
namespace {

using plan::Atom;
using Update = StageBody::Update;

// A loop body of fewer instructions gets separate code for its remainder, which costs less to compile than an
// overlapping last trip costs to run.
constexpr double kLeastOverlapInstructions = 30;
// scatter_runs() needs this many updates for each element. With fewer, the branch at the end of each run costs more
// than it saves.
constexpr int64_t kLongRun = 10;

bool has_atom(const Index& index, Atom::Kind kind) {
  return std::ranges::any_of(
      index.terms(), [&](const plan::Term& term) { return term.atom->kind == kind || has_atom(term.atom->of, kind); });
}

class StageLowering {
 public:
  StageLowering(Frame& frame, const plan::TiledStage& stage, const plan::Schedule& schedule, bool in_registers,
                const plan::Plan* region)
      : frame_(frame),
        procedure_(frame.procedure),
        stage_(stage),
        root_(*stage.root),
        schedule_(schedule),
        in_registers_(in_registers),
        region_(region),
        body_(frame, stage, in_registers, region) {}

  void run(const Box& box) {
    const bool is_unrolled = schedule_.points.is_unrolled() && schedule_.terms.is_unrolled();
    for (const auto& [source, offset] : stage_.reads) {
      body_.evaluator().expect_neighbours(source, neighbours_at(offset));
      // A tiny array with a variable index is spilled to memory ahead of the loops.
      const bool is_indexed = has_atom(offset, Atom::Kind::Unknown) || (!is_unrolled && !offset.is_constant());
      if (is_tiny(source.type()) && is_indexed) frame_.array(source);
    }
    body_.evaluator().prefetch_ahead(schedule_.streamed, schedule_.prefetch_distance);
    for (const Value output : stage_.outputs) {
      if (in_registers_) frame_.define(output, {.elements = Elements(output.type().size())});
    }
    frame_.refresh();
    if (!stage_.sparse_outputs.empty()) {
      visit_points(box, Overlap::None, [&](const Places& places) { body_.fill_sparse_outputs(places); });
    }
    if (scatters_in_runs()) return scatter_runs(box);
    const auto walk_points = [&] {
      visit_points(box, overlap(), [&](const Places& places) {
        body_.run(places, schedule_, box.share, stage_.flush == plan::Flush::Terms);
      });
      return Vals();
    };
    stage_.flush == plan::Flush::Stage ? procedure_.builder.flushed(walk_points) : walk_points();
  }

 private:
  void visit_points(const Box& box, Overlap overlap, FunctionRef<void(const Places&)> visit) {
    const auto walk_box = [&](const Box& part) {
      walk(procedure_, schedule_.points, part, overlap, {}, [&](const Places& places, const Vals&) {
        visit(places);
        return Vals();
      });
    };
    box.share.kind == plan::Share::Kind::Destinations ? for_each_owned_window(box, walk_box) : walk_box(box);
  }

  // Goes through the updates of a scatter's full box in order, and visits those that land in the cells of `window`'s
  // share.
  void for_each_owned_window(const Box& window, FunctionRef<void(const Box&)> visit) {
    Builder& builder = procedure_.builder;
    Indexer& indexer = procedure_.indexer;
    body_.assume_inside();
    Dims counts = stage_.full.extents;
    for (size_t axis = 0; axis < counts.size(); ++axis) counts[axis] /= window.extents[axis];
    const Val first = indexer.value_of(window.share.first), cells = indexer.value_of(window.share.count);
    builder.counted_loop(builder.index(0), builder.index(product(counts)), 1, {}, [&](Val number, const Vals&) {
      if (procedure_.is_in_long_tile) procedure_.return_if_cancelled();
      Point origin = plan::unflatten(indexer.space(), indexer.index_of(number, {0, product(counts) - 1}), counts);
      for (size_t axis = 0; axis < origin.size(); ++axis) origin[axis] = origin[axis] + window.origin[axis];
      const Update update = body_.target_at(origin);
      builder.when(update.is_inside, [&] {
        const Val cell =
            apply(Opcode::UDiv, indexer.value_of(update.offset), window.share.cell_size) & (plan::Share::kCells - 1);
        builder.when(ule(cell - first, cells - 1), [&] { visit({origin, window.extents}); });
      });
      return Vals();
    });
  }

  // How many values of `variable` are side by side in a block, other than as lanes.
  int64_t unroll_factor_of(int64_t variable) const {
    const bool is_point = variable < std::ssize(stage_.dims);
    const int64_t axis = variable - (is_point ? 0 : stage_.first_term);
    if (!is_point && (axis < 0 || axis >= std::ssize(stage_.terms))) return stage_.extents[variable];
    const std::vector<plan::Loop>& loops = (is_point ? schedule_.points : schedule_.terms).loops;
    const plan::Loop& loop = loops[std::min(axis, std::ssize(loops) - 1)];
    if (is_point && schedule_.terms.vector_loop() >= 0) return loop.block();
    return loop.lanes > 1 ? 1 : loop.unroll;
  }

  int64_t neighbours_at(const Index& offset) const {
    int64_t neighbours = 1;
    for (bool grew = true; grew;) {
      grew = false;
      for (const auto& [atom, coefficient] : offset.terms()) {
        if (atom->kind != Atom::Kind::Variable || coefficient != neighbours || unroll_factor_of(atom->number) == 1)
          continue;
        neighbours *= unroll_factor_of(atom->number);
        grew = true;
      }
    }
    return neighbours;
  }

  Overlap overlap() const {
    if (stage_.overwrites_input || !stage_.may_repeat() || schedule_.instructions < kLeastOverlapInstructions) {
      return Overlap::None;
    }
    // Indices that are divided stay simple only while vectors start at multiples of their length.
    const bool merges_axes = schedule_.points.loops.size() < stage_.dims.size();
    const auto divides = [&](const plan::Read& read) {
      return merges_axes ? !read.offset.is_constant() && read.offset != stage_.written
                         : has_atom(read.offset, Atom::Kind::Quotient);
    };
    const bool is_aligned =
        std::ranges::any_of(stage_.reads, divides) || (merges_axes && plan::updates_in_place(root_));
    return is_aligned ? Overlap::ScalarLoops : Overlap::All;
  }

  // Whether the stage is a scatter in which many updates in a row are likely to go to one element, as in a sorted
  // segment sum.
  bool scatters_in_runs() const {
    if (root_.op != Op::Scatter || !root_.attrs<ScatterAttrs>().sorted) return false;
    const Type &array = root_.type(), &updates = root_.operands.back().type();
    const Dims window = plan::window_extents(root_.attrs<ScatterAttrs>().axes, array, updates);
    return product(window) == 1 && updates.size() >= kLongRun * array.size() && !region_ &&
           std::ranges::none_of(root_.types, [](const Type& type) { return is(type.element, kComplex); });
  }

  // Keeps the last total that was stored in a register too, so that the next update to the same element need not wait
  // to load it. The result is right even if the indices are not sorted.
  void scatter_runs(const Box& box) {
    Builder& builder = procedure_.builder;
    const Combiner combiner(procedure_, root_);
    const auto apply_after = [&](const Update& update, const Vals& last) {
      const Val offset = procedure_.indexer.value_of(update.offset);
      const auto load_totals = [&] { return parts_of({body_.load_totals(update.offset)}); };
      const Vals old =
          builder.branch(eq(offset, last.back()), [&] { return Vals(last.begin(), last.end() - 1); }, load_totals);
      Elements total;
      for (const Val part : old) total.push_back({part});
      total = combiner.include(total, update.values);
      body_.store_totals(update.offset, total);
      Vals next = parts_of({total});
      next.push_back(offset);
      return next;
    };
    // The totals that were stored last, and then their offset.
    Vals initial;
    for (const Type& type : root_.types) initial.push_back(builder.bits(register_scalar(type.element), 0));
    initial.push_back(builder.index(-1));
    walk(procedure_, schedule_.points, box, Overlap::None, initial, [&](const Places& places, Vals last) {
      for (const Place& place : places) {
        const Update update = body_.update_at(place.point);
        last = builder.branch(update.is_inside, [&] { return apply_after(update, last); }, [&] { return last; });
      }
      return last;
    });
  }

  Frame& frame_;
  Procedure& procedure_;
  const plan::TiledStage& stage_;
  const Node& root_;
  const plan::Schedule& schedule_;
  bool in_registers_;
  const plan::Plan* region_;
  StageBody body_;
};

}  // namespace

bool stays_in_registers(const plan::TiledStage& stage) {
  const Node& root = *stage.root;
  return is_tiny(root.type()) && !plan::is_sequential(root) && stage.full.schedule.points.is_unrolled();
}

void lower_stage(Frame& frame, const plan::TiledStage& stage, const plan::TileSchedule& tile, const Point& origin,
                 bool in_registers, const plan::Plan* region, const plan::Share& share) {
  StageLowering(frame, stage, tile.schedule, in_registers, region).run({origin, tile.extents, share});
}

}  // namespace rabbet::kernel
