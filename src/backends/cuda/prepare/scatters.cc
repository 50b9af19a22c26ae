// Deterministic scatters. Updates may collide, and atomics on floats would add them in any order. So each update gets a
// key, the number of the place that it goes to, and they are sorted by that:
//
//   keys      2 0 2 1 2        sorted   0 1 2   2     2
//   updates   a b c d e                 b d a   c     e
//                              scanned  b d a  a+c  a+c+e
//
// One thread then applies each run of equal keys in order. Where a run could be too long for that, a segmented scan
// leaves each run's total in its last update, and only those are applied.

#include <algorithm>
#include <bit>

#include "backends/cuda/prepare/rules.h"
#include "backends/cuda/prepare/trees.h"
#include "ir/reducer.h"
#include "ir/term.h"
#include "passes/rewriting.h"
#include "plan/access.h"
#include "plan/threads.h"

namespace rabbet::cuda::rules {
namespace {

// One thread applies this many updates, one after another, in the time that it takes to sort them.
constexpr int64_t kMostUnsorted = 64;
// The longest run that is left to one thread. Rows that fill a warp cost more to scan, and their runs are shorter.
constexpr int64_t kLongestRun = 1024, kLongestRunOfRows = 8192;

// A scatter as a list of updates, each of which goes to one place along the operand's indexed and batching axes. A
// window along such an axis becomes an update for each of its offsets.
class Updates {
 public:
  Updates(Builder& builder, const Node& scatter)
      : builder_(builder),
        scatter_(scatter),
        axes_(scatter.attrs<ScatterAttrs>().axes),
        dims_(scatter.operands.back().dims()),
        keyed_(concatenated(axes_.indexed, axes_.operand_batching)),
        windowed_(other_axes(scatter.type().rank(), concatenated(axes_.collapsed, axes_.operand_batching))),
        batch_(other_axes(std::ssize(dims_), axes_.window)) {
    std::ranges::sort(keyed_);
    for (size_t i = 0; i < windowed_.size(); ++i) {
      if (!contains(axes_.indexed, windowed_[i])) row_.push_back(axes_.window[i]);
    }
    listed_ = other_axes(std::ssize(dims_), row_);
  }

  int64_t count() const { return product(pick(dims_, listed_)); }
  int64_t row_size() const { return product(pick(dims_, row_)); }
  int64_t places() const { return product(pick(scatter_.type().dims, keyed_)); }
  // Updates of different batches never collide, nor do those of one window.
  int64_t in_batch() const { return count() / product(pick(scatter_.type().dims, axes_.operand_batching)); }
  int64_t most_that_meet() const {
    return product(pick(dims_, batch_)) / product(pick(scatter_.type().dims, axes_.operand_batching));
  }

  // Each update's key: the number of the place that it goes to. A window that is not wholly inside the operand gets
  // places(), which is out of range.
  Term keys() const {
    const Dims& extents = scatter_.type().dims;
    const Dims sizes = plan::window_extents(axes_, scatter_.type(), scatter_.operands.back().type());
    const Type type = {position_type(places()), pick(dims_, listed_)};
    const auto along = [&](int64_t axis) {
      return Term(builder_, builder_.iota(type, passes::positions_in(listed_, {axis}).front()));
    };
    Term key(builder_, builder_.splat(type, 0)), is_inside = key.filled(1).to(ElementType::Pred);
    for (const int64_t axis : keyed_) {
      key = key * static_cast<double>(extents[axis]);
      if (contains(axes_.operand_batching, axis)) {
        const int64_t of_indices = axes_.indices_batching[passes::positions_in(axes_.operand_batching, {axis}).front()];
        key = key + along(batch_[of_indices < axes_.index_vector ? of_indices : of_indices - 1]);
        continue;
      }
      const Term start = starts_along(axis).broadcast(type.dims, passes::positions_in(listed_, batch_));
      is_inside = is_inside & (start > -1) & (start < static_cast<double>(extents[axis] - sizes[axis] + 1));
      key = key + start.to(type.element);
      if (contains(windowed_, axis)) key = key + along(axes_.window[passes::positions_in(windowed_, {axis}).front()]);
    }
    return is_inside.select(key, key.filled(static_cast<double>(places()))).reshaped({count()});
  }

  // Each array of updates as a matrix, with a row for each key.
  Values rows() const {
    Values rows;
    for (const Value x : std::span(scatter_.operands).last(scatter_.types.size()))
      rows.push_back(builder_.reshape(builder_.transpose(x, concatenated(listed_, row_)), {count(), row_size()}));
    return rows;
  }

  // keys() and rows(), sorted by the keys.
  std::pair<Term, Values> sorted() const {
    const Term unsorted = keys();
    const auto [words, order] = sorted_with_positions(
        builder_, unsorted.to(unsigned_type(bit_width(unsorted.element()))), std::bit_width<uint64_t>(places()));
    Values moved = rows();
    for (Value& x : moved) x = reordered(builder_, x, order);
    return {unsorted.with(words).to(unsorted.element()), moved};
  }

  // Builds the scatter with these keys and rows in place of its own indices and updates.
  Values apply(Term keys, const Values& rows, bool are_sorted) const {
    const int64_t count = keys.dims().front();
    Values starts(keyed_.size());
    for (size_t i = keyed_.size(); i-- > 0;) {
      const Term extent = keys.filled(static_cast<double>(scatter_.type().dims[keyed_[i]]));
      starts[i] = (i > 0 ? keys.apply(Op::Remainder, extent) : keys).reshaped({count, 1});
      keys = keys / extent;
    }
    Values operands(scatter_.operands.begin(), scatter_.operands.begin() + std::ssize(rows));
    operands.push_back(builder_.concatenate(std::move(starts), 1));
    for (const Value x : rows) operands.push_back(builder_.reshape(x, passes::prepended(count, pick(dims_, row_))));
    Dims collapsed = concatenated(axes_.collapsed, keyed_);
    std::ranges::sort(collapsed);
    collapsed.erase(std::ranges::unique(collapsed).begin(), collapsed.end());
    const IndexingAxes axes = {.window = other_axes(std::ssize(row_) + 1, Dims{0}),
                               .collapsed = collapsed,
                               .indexed = keyed_,
                               .index_vector = 1};
    return builder_
        .add({.op = Op::Scatter,
              .operands = std::move(operands),
              .attributes = ScatterAttrs{axes, are_sorted, /*unique=*/!are_sorted},
              .regions = scatter_.regions})
        .results();
  }

 private:
  Term starts_along(int64_t axis) const {
    Value starts = scatter_.operands[scatter_.types.size()];
    const int64_t component = passes::positions_in(axes_.indexed, {axis}).front();
    if (axes_.index_vector < starts.type().rank())
      starts = builder_.slice_axis(starts, axes_.index_vector, component, component + 1);
    return Term(builder_, starts).reshaped(pick(dims_, batch_)).to(ElementType::S64);
  }

  Builder& builder_;
  const Node& scatter_;
  const IndexingAxes& axes_;
  const Dims& dims_;           // The shape of the updates.
  Dims keyed_, windowed_;      // Axes of the operand.
  Dims batch_, row_, listed_;  // Axes of the updates.
};

// Whether a region returns the updates, whatever was there.
bool overwrites(const Graph& region) {
  return std::ranges::equal(region.results, std::span(region.parameters).last(region.results.size()));
}

// Privatisation. Atomics on one address are serialised, so neighbouring updates go to different copies of the result,
// which are then reduced.
Values by_copies(Builder& builder, const Updates& updates, Op op, int64_t copies) {
  const Term keys = updates.keys();
  const Value rows = updates.rows().front();
  const auto count = static_cast<double>(copies);
  const Term spread = keys * count + keys.with(builder.iota(keys.type(), 0)).apply(Op::Remainder, keys.filled(count));
  const Value empty =
      builder.splat({updates.places() * copies, updates.row_size()}, identity_of(op, rows.element()).value());
  const Value partials =
      builder
          .add({.op = Op::Scatter,
                .operands = {empty, spread, rows},
                .attributes = ScatterAttrs{{.window = {1}, .collapsed = {0}, .indexed = {0}, .index_vector = 1}},
                .regions = {combining_region(op, rows.element())}})
          .result();
  const Value totals =
      builder.reduce(op, builder.reshape(partials, {updates.places(), copies, updates.row_size()}), {1});
  return updates.apply(keys.with(builder.iota({keys.element(), {updates.places()}}, 0)), {totals},
                       /*are_sorted=*/false);
}

// The running total of each run of equal keys.
Value scanned_in_runs(Builder& builder, Term keys, Value rows, Op op) {
  const ElementType element = rows.element();
  const Value terms =
      builder.convert(builder.reshape(rows, passes::prepended<int64_t>(1, rows.dims())), sum_type(element));
  const auto combine = [&](const Values& earlier, const Values& later) {
    const Term is_same_run = keys.with(earlier[0]).is(Comparison::Eq, keys.with(later[0]));
    return Values{later[0], builder.select(is_same_run.broadcast(later[1].dims(), {0, 1, 2}),
                                           builder.binary(op, earlier[1], later[1]), later[1])};
  };
  const Value totals = scanned(builder, {keys.reshaped({1, keys.dims()[0], 1}), terms}, combine)[1];
  return builder.convert(builder.reshape(totals, rows.dims()), element);
}

bool may_collide(const Node& node) {
  const auto& attrs = node.attrs<ScatterAttrs>();
  return !attrs.axes.indexed.empty() && !plan::has_general_region(node) &&
         !(attrs.unique && plan::has_whole_windows(node));
}

}  // namespace

Values crowded_scatter(Builder& builder, const Node& node) {
  if (!may_collide(node)) return unchanged(builder, node);
  const Updates updates(builder, node);
  if (const std::optional<Op> op = plan::atomic_combiner_of(node)) {
    constexpr int64_t kUpdatesInCopy = 64, kMostAddresses = 1 << 16, kFewestCopies = 8;
    const int64_t copies =
        std::min(updates.count() / kUpdatesInCopy, kMostAddresses / updates.row_size()) / updates.places();
    const bool pays = copies >= kFewestCopies && updates.count() > kLongestRunOfRows && updates.count() < INT32_MAX;
    return pays ? by_copies(builder, updates, *op, copies) : unchanged(builder, node);
  }
  const Graph& region = *node.regions.front();
  const std::optional<Op> op = combiner_of(region);
  const int64_t longest_run = updates.row_size() >= plan::kWarp ? kLongestRunOfRows : kLongestRun;
  // A product of floats keeps its order: regrouped, it might overflow before a zero factor, and give NaN for 0.
  const bool regroups = op ? *op != Op::Multiply || !is(node.type().element, kFloat | kComplex) : overwrites(region);
  if (updates.most_that_meet() <= longest_run || !regroups) return unchanged(builder, node);

  auto [keys, rows] = updates.sorted();
  if (op) rows = {scanned_in_runs(builder, keys, rows.front(), *op)};
  const Term nowhere = keys.filled(static_cast<double>(updates.places()));
  const Term next = keys.with(builder.pad(keys, builder.splat(Type{keys.element(), {}}, -1), {{-1}, {1}, {0}}));
  return updates.apply(keys.is(Comparison::Ne, next).select(keys, nowhere), rows, /*are_sorted=*/false);
}

Values scatter(Builder& builder, const Node& node) {
  if (may_collide(node) && !plan::atomic_combiner_of(node)) {
    const Updates updates(builder, node);
    if (updates.in_batch() > kMostUnsorted) {
      if (updates.most_that_meet() == 1) return updates.apply(updates.keys(), updates.rows(), /*are_sorted=*/false);
      const auto [keys, rows] = updates.sorted();
      return updates.apply(keys, rows, /*are_sorted=*/true);
    }
  }
  Node unsorted = passes::respecified(node, node.operands, node.regions);
  ScatterAttrs attrs = node.attrs<ScatterAttrs>();
  attrs.sorted = false;
  unsorted.attributes = std::move(attrs);
  return builder.add(std::move(unsorted)).results();
}

}  // namespace rabbet::cuda::rules
