// Turns a nest's tree of loops (plan/tree.h) into code.

#include "kernel/lower/tree.h"

#include <algorithm>
#include <cstddef>
#include <map>

#include "base/arithmetic.h"
#include "kernel/code/operators.h"
#include "kernel/lower/microkernel.h"
#include "kernel/lower/stage.h"
#include "support/context.h"

namespace rabbet::kernel {
namespace {

constexpr int64_t kAbsent = support::KeptPack::kAbsent, kFilled = support::KeptPack::kFilled;

// What `of` gives for the size of tile that suits the context's threads.
Val for_threads(Procedure& procedure, const plan::Grid& grid, FunctionRef<int64_t(const plan::Grid::Size&)> of) {
  Builder& builder = procedure.builder;
  const Val threads = builder.load({Scalar::I64}, procedure.context(), offsetof(support::Context, threads), {});
  Val chosen = builder.index(of(grid.sizes.front()));
  for (const plan::Grid::Size& size : std::span(grid.sizes).subspan(1))
    chosen = select(threads >= size.least_threads, of(size), chosen);
  return chosen;
}

class TreeLowering {
 public:
  TreeLowering(Frame& frame, const plan::Nest& nest, KeptPack kept, Val worker)
      : frame_(frame), procedure_(frame.procedure), builder_(procedure_.builder), nest_(nest), kept_(kept) {
    if (nest.scratch.empty()) return;
    const Val table = builder_.load({Scalar::Ptr}, procedure_.context(), offsetof(support::Context, scratch), {});
    scratch_ = builder_.load({Scalar::Ptr}, builder_.offset(table, worker * int64_t{sizeof(char*)}), 0, {});
  }

  void loop(int64_t variable, Val begin, Val end, int64_t limit, const plan::Block& body) {
    if (limit == 1) return lower_with(variable, {builder_.index(0), {}}, body);
    builder_.counted_loop(begin, end, 1, {}, [&](Val counter, const Vals&) {
      if (procedure_.is_in_long_tile) procedure_.return_if_cancelled();
      lower_with(variable, {counter, {0, limit - 1}}, body);
      return Vals();
    });
  }

  void loop_over_grid(const plan::Grid& grid, Val begin, Val end, const plan::Block& body) {
    using plan::Grid;
    builder_.counted_loop(begin, end, 1, {}, [&](Val tile, const Vals&) {
      if (procedure_.is_in_long_tile) procedure_.return_if_cancelled();
      for (int axis = Grid::kAxes; axis-- > 0;) {
        const Val span = for_threads(procedure_, grid, [&](const Grid::Size& size) { return size.cells[axis]; });
        const Val tiles =
            for_threads(procedure_, grid, [&](const Grid::Size& size) { return grid.tiles_along(size)[axis]; });
        const Val place = axis == 0 ? tile : apply(Opcode::URem, tile, tiles);
        tile = apply(Opcode::UDiv, tile, tiles);
        const int64_t cells = grid.cells[axis];
        const Val first = min(place * span, cells);
        counters_[Grid::first_variable(axis)] = {first, {0, grid.extent(axis) - 1}};
        counters_[Grid::more_variable(axis)] = {min(cells - first, span) - 1, {0, grid.sizes.front().cells[axis] - 1}};
      }
      lower(body);
      return Vals();
    });
  }

 private:
  struct Counter {
    Val value;
    plan::Range range;
  };

  struct Allocation {
    const plan::Allocate* statement;
    Val address;
  };

  void lower(const plan::Block& block) {
    const int64_t scratch_bytes = scratch_bytes_;
    for (const plan::Statement& statement : block) visit(statement, [&](const auto& node) { lower(node); });
    scratch_bytes_ = scratch_bytes;
  }

  void lower_with(int64_t variable, Counter counter, const plan::Block& block) {
    std::swap(counters_[variable], counter);
    lower(block);
    counters_[variable] = counter;
  }

  // Rewrites an index of the plan in terms of the current loop counters. It may also use the starts of the dynamic
  // slices of `stage`.
  Index here(const Index& index, const plan::Stage* stage = nullptr) {
    const auto counter_of = [&](const plan::Atom& atom) -> std::optional<Index> {
      if (const Value start = stage ? plan::slice_start_of(*stage, atom) : Value())
        return procedure_.indexer.start_of(frame_.read(start, 0).real, start.element(), atom.range.high);
      if (atom.kind != plan::Atom::Kind::Variable) return std::nullopt;
      const Counter& counter = counters_.at(atom.number);
      return procedure_.indexer.index_of(counter.value, counter.range);
    };
    return procedure_.indexer.space().substitute(index, counter_of).within(index.range());
  }

  void lower(const plan::For& statement) {
    const Index count = here(statement.count);
    const Val first = procedure_.indexer.value_of(statement.limit > 0 ? here(statement.first) : 0);
    loop(statement.variable, first, first + procedure_.indexer.value_of(count),
         statement.limit > 0 ? statement.limit : count.range().high, statement.body);
  }

  void lower(const plan::If& statement) {
    const Counter counter = counters_.at(statement.variable);
    const auto arm = [&](plan::Range range, const plan::Block& block) {
      lower_with(statement.variable, {counter.value, range}, block);
      return Vals();
    };
    builder_.branch(
        counter.value < statement.limit, [&] { return arm({counter.range.low, statement.limit - 1}, statement.below); },
        [&] { return arm({statement.limit, counter.range.high}, statement.rest); });
  }

  void lower(const plan::Allocate& statement) {
    scratch_arrays_[statement.value.id()] = {&statement, builder_.offset(scratch_, builder_.index(scratch_bytes_))};
    scratch_bytes_ += round_up(statement.size * byte_width(statement.value.element()), support::kScratchAlignment);
    procedure_.lowered.scratch_bytes = std::max(procedure_.lowered.scratch_bytes, scratch_bytes_);
  }

  void lower(const plan::Pack& pack) {
    lower(pack.block);
    if (!kept_.data) return lower(pack.body);
    Val& address = scratch_arrays_.at(pack.block.value.id()).address;
    const Val in_kept =
        address_at(procedure_, kept_.data, memory_scalar(pack.block.value.element()), here(pack.block.origin));
    address =
        builder_.branch(ne(kept_.state, kAbsent), [&] { return Vals{in_kept}; }, [&] { return Vals{address}; }).front();
    builder_.when(ne(kept_.state, kFilled), [&] { lower(pack.body); });
  }

  void lower(const plan::Compute& statement) {
    const plan::TiledStage& stage = nest_.stages[statement.stage];
    locate_scratch(stage);
    Point origin;
    for (const Index& index : statement.origin) origin.push_back(here(index));
    plan::Share share = statement.share;
    share.first = here(share.first);
    share.count = here(share.count);
    lower_stage(frame_, stage, statement.is_ragged ? stage.ragged : stage.full, origin, false, nullptr, share);
  }

  void lower(const plan::Prefetch& run) {
    const Array array = frame_.array(run.value);
    const int64_t width = byte_width(array.type);
    const Val first =
        builder_.offset(array.address, procedure_.indexer.value_of(here(run.offset, &nest_.stages[run.stage]) * width));
    builder_.counted_loop(builder_.index(0), builder_.index(run.count * width), plan::kCacheLine, {},
                          [&](Val at, const Vals&) {
                            builder_.prefetch(builder_.offset(first, at), 0);
                            return Vals();
                          });
  }

  void lower(plan::Multiply call) {
    locate_scratch(nest_.stages[call.stage]);
    for (Index& row : call.lhs) row = here(row);
    for (Index* index : {&call.panels, &call.rhs, &call.rhs_ahead, &call.share, &call.result, &call.last_row,
                         &call.depth, &call.block})
      *index = here(*index);
    // The next block can be prefetched only if the whole operand is packed, and that pays only if the operand is large.
    const Value rhs = nest_.stages[call.stage].root->operand(1);
    const bool is_stored = !scratch_arrays_.contains(rhs.id()) && rhs.type().bytes() > 2 * procedure_.target.l2_bytes;
    const Val is_whole = kept_.data ? eq(kept_.state, kFilled) : builder_.boolean(is_stored);
    call_microkernel(frame_, nest_.stages[call.stage], call, is_whole);
  }

  // Tells the frame where the stage's scratch arrays are. A branch narrows a counter's range, and an origin cancels
  // against an offset only if both use the same atoms, so each origin is recomputed where it is used.
  void locate_scratch(const plan::Stage& stage) {
    const auto locate = [&](Value value) {
      const auto found = scratch_arrays_.find(value.id());
      if (found == scratch_arrays_.end()) return;
      const auto [scratch, address] = found->second;
      frame_.set_scratch(value, {.type = value.element(),
                                 .address = address,
                                 .size = scratch->size,
                                 .origin = here(scratch->origin),
                                 .row_length = scratch->pitch == 0 ? 0 : value.dims().back(),
                                 .pitch = scratch->pitch});
    };
    for (const plan::Read& read : stage.reads) locate(read.source);
    std::ranges::for_each(stage.outputs, locate);
  }

  Frame& frame_;
  Procedure& procedure_;
  Builder& builder_;
  const plan::Nest& nest_;
  KeptPack kept_;
  Val scratch_;                // The start of the worker's scratch.
  int64_t scratch_bytes_ = 0;  // What the open blocks have taken of it.
  std::map<int64_t, Counter> counters_;
  std::map<int, Allocation> scratch_arrays_;  // By value.
};

}  // namespace

void lower_tiles(Frame& frame, const plan::Nest& nest, const plan::Block& block, KeptPack kept, Val worker, Val begin,
                 Val end) {
  TreeLowering lowering(frame, nest, kept, worker);
  nest.grid ? lowering.loop_over_grid(*nest.grid, begin, end, block) : lowering.loop(0, begin, end, nest.tiles, block);
}

Val count_tiles(Procedure& procedure, const plan::Nest& nest) {
  if (!nest.grid) return procedure.builder.index(nest.tiles);
  return for_threads(procedure, *nest.grid, [&](const plan::Grid::Size& size) { return nest.grid->count_tiles(size); });
}

}  // namespace rabbet::kernel
