// Parallelises scatters. Any two updates may collide, so threads cannot simply divide them. A scatter that adds, or
// takes maxima or the like, over much of its array has two parallel forms. For `segment_sum(data, ids)`:
//
//  - By segments. Once the updates are in order of their rows, each row is a reduction, as in a CSR matrix:
//
//      offsets, order = bucket(ids)
//      parallel for each row r: result[r] += data[order[offsets[r] : offsets[r + 1]]]
//
//    Ordering costs a few cycles for each update. So it pays if an update is a whole row, if several scatters have the
//    same ids, or if a loop leaves them unchanged. Ids that are said to be sorted are only checked.
//  - In parts. If the result is small, each part of the updates gets a copy of it, and those are combined at the end.
//
// Both depend on shapes alone, so the bits do not depend on the number of threads. The planner shares out the other
// scatters by destination: see plan/shares.h.

#include <algorithm>
#include <bit>

#include "backends/cpu/prepare/rules.h"
#include "backends/cpu/routines/call.h"
#include "base/arithmetic.h"
#include "ir/reducer.h"
#include "ir/term.h"
#include "passes/batch/separation.h"
#include "passes/excerpt.h"
#include "passes/rewriting.h"
#include "support/segments.h"

namespace rabbet::cpu::rules {
namespace {

constexpr int64_t kLeastUpdatedElements = 4096, kLeastOrderedRow = 16;
constexpr int64_t kLeastUpdatesInPart = 8192, kMostParts = 128;
// This many updates are work for many threads, so they get the most parts even if those are smaller than usual.
constexpr int64_t kUpdatesForMostParts = 384'000;
// How many updates each element of a part's own copy must get, to pay for filling and combining it.
constexpr int64_t kLeastCopyUse = 8;

// A scatter of whole rows, with its arrays as [rows, ...] and [updates, ...].
class RowScatter {
 public:
  explicit RowScatter(const Node& node)
      : node_(node),
        axes_(node.attrs<ScatterAttrs>().axes),
        window_axes_(other_axes(node.type().rank(), axes_.indexed)),
        update_axes_(other_axes(node.operands.back().type().rank(), axes_.window)),
        row_(pick(node.type().dims, window_axes_)) {}

  bool has_that_form() const {
    const std::optional<Op> op = node_.types.size() == 1 ? combiner_of(*node_.regions[0]) : std::nullopt;
    const bool multiplies_floats = op == Op::Multiply && is(node_.type().element, kFloat | kComplex);
    if (!op || multiplies_floats || !axes_.operand_batching.empty() || axes_.indexed.empty()) return false;
    // An indexed axis may have a window of one element, as well as none.
    const Dims spanned = other_axes(node_.type().rank(), axes_.collapsed);
    Dims window(node_.type().rank(), 1);
    for (size_t i = 0; i < spanned.size(); ++i) window[spanned[i]] = node_.operand(2).dims()[axes_.window[i]];
    return pick(window, window_axes_) == row_ && product(window) == width() && std::max(rows(), count()) < INT32_MAX;
  }

  int64_t rows() const { return product(pick(node_.type().dims, axes_.indexed)); }
  int64_t count() const { return product(pick(node_.operands.back().dims(), update_axes_)); }
  int64_t width() const { return product(row_); }
  const Dims& update_axes() const { return update_axes_; }
  Op combiner() const { return *combiner_of(*node_.regions[0]); }

  ElementType working_type() const {
    return combiner() == Op::Add ? sum_type(node_.type().element) : node_.type().element;
  }
  Value array_rows(Builder& builder, Value array) const { return as_rows(builder, array, axes_.indexed, rows()); }
  Value update_rows(Builder& builder, Value updates) const { return as_rows(builder, updates, update_axes_, count()); }
  Value result_of(Builder& builder, Value rows) const {
    const Dims order = concatenated(axes_.indexed, window_axes_);
    const Value narrow = builder.convert(rows, node_.type().element);
    return builder.transpose(builder.reshape(narrow, pick(node_.type().dims, order)), inverse_permutation(order));
  }

  // The row of each update, as an s32. One that is dropped gets a number that no row has.
  Value row_numbers(Builder& builder, Value indices) const {
    const int64_t components = std::ssize(axes_.indexed);
    if (components == 1 && indices.element() == ElementType::S32) return builder.reshape(indices, {count()});
    Term row(builder, builder.splat(Type{ElementType::S64, {count()}}, 0)), is_inside = row.is(Comparison::Eq, 0);
    for (int64_t i = 0; i < components; ++i) {
      const Value column = components == 1 ? indices : builder.slice_axis(indices, axes_.index_vector, i, i + 1);
      const Term index = row.with(builder.reshape(column, {count()})).to(ElementType::S64);
      const auto extent = static_cast<double>(node_.type().dims[axes_.indexed[i]]);
      is_inside = is_inside & (index > -1) & (index < extent);
      row = row * extent + index;
    }
    return is_inside.select(row, row.filled(static_cast<double>(rows()))).to(ElementType::S32);
  }

  Value reduce_segments(Builder& builder, Value terms, Value array, Value offsets) const {
    const Node& rows = builder.add({.op = Op::SegmentReduce,
                                    .operands = {terms, array_rows(builder, array), offsets},
                                    .regions = {combining_region(combiner(), working_type())}});
    return result_of(builder, rows.result());
  }

 private:
  Value as_rows(Builder& builder, Value x, const Dims& leading, int64_t count) const {
    const Value ordered = builder.transpose(x, concatenated(leading, other_axes(x.type().rank(), leading)));
    return builder.convert(builder.reshape(ordered, passes::prepended(count, row_)), working_type());
  }

  const Node& node_;
  const IndexingAxes& axes_;
  Dims window_axes_, update_axes_, row_;
};

// x[order] along `axis`.
Value reordered(Builder& builder, Value x, int64_t axis, Value order) {
  GatherAttrs attrs = {
      {.window = other_axes(x.type().rank(), Dims{axis}), .collapsed = {axis}, .indexed = {axis}, .index_vector = 1},
      passes::replaced(x.dims(), axis, 1)};
  return builder.add({.op = Op::Gather, .operands = {x, order}, .attributes = std::move(attrs)}).result();
}

bool is_fusable(const Node& node) { return has(node.op, kElementwise | kRearranges) || node.op == Op::Gather; }

// Reorders the inputs of the updates and not the updates themselves. Those that a loop leaves unchanged, such as the
// values and columns of a sparse matrix, are then reordered before it.
Value reordered_at_source(Builder& builder, const Node& node, int64_t axis, Value order,
                          const passes::Surroundings& around) {
  const Value updates = node.operand(2);
  const auto [cone, inputs] = passes::exclusive_cone({updates}, around.uses, [&](const Node& maker) {
    return is_fusable(maker) && maker.op != Op::Iota && !around.is_invariant[maker.first_value];
  });
  const int64_t count = updates.dims()[axis];
  const std::optional<passes::Separation> lanes = passes::separate(*cone, cone->results[0], axis, count, true);
  Values arguments = passes::looked_up(around.table, inputs);
  const auto is_plain = [&](Value input) {
    const int64_t along = lanes->axes[input.id()];
    return along == passes::kWhole || input.dims()[along] == count;
  };
  if (!lanes || !std::ranges::all_of(cone->parameters, is_plain))
    return reordered(builder, around.table[updates.id()], axis, order);
  for (size_t i = 0; i < arguments.size(); ++i) {
    const int64_t along = lanes->axes[cone->parameters[i].id()];
    if (along != passes::kWhole) arguments[i] = reordered(builder, arguments[i], along, order);
  }
  return builder.splice(*cone, arguments).front();
}

Value by_ordered_segments(Builder& builder, const Node& node, const RowScatter& form,
                          const passes::Surroundings& around) {
  const Values operands = passes::looked_up(around.table, node.operands);
  const int64_t rows = form.rows(), count = form.count();
  const support::Segments shape = {
      count, rows, std::clamp<int64_t>(std::min(count / (4 * rows), count / (2 * kLeastUpdatesInPart)), 1, kMostParts)};
  const Values bucketed = routines::call(
      builder, {"rabbet_bucket", routines::words_of(shape)}, {form.row_numbers(builder, operands[1])},
      {{ElementType::S32, {rows + 1}}, {ElementType::U32, {count}}, {ElementType::S32, {shape.parts, rows + 1}}});
  const bool hoists = around.is_invariant[node.operand(1).id()] && form.update_axes().size() == 1;
  const Value terms =
      hoists ? form.update_rows(builder, reordered_at_source(builder, node, form.update_axes()[0], bucketed[1], around))
             : reordered(builder, form.update_rows(builder, operands[2]), 0, bucketed[1]);
  return form.reduce_segments(builder, terms, operands[0], bucketed[0]);
}

// Each branch computes the updates for itself, so that they are fused and not stored.
Value by_sorted_segments(Builder& builder, const Node& node, const RowScatter& form,
                         const passes::Surroundings& around) {
  const auto [cone, inputs] = passes::exclusive_cone({node.operand(0), node.operand(2)}, around.uses, &is_fusable);
  const int64_t rows = form.rows(), count = form.count();
  const Term numbers(builder, form.row_numbers(builder, around.table[node.operand(1).id()]));
  const Term ascends = numbers.with(builder.slice_axis(numbers, 0, 0, count - 1))
                           .is(Comparison::Le, numbers.with(builder.slice_axis(numbers, 0, 1, count)));
  Node choice = {.op = Op::Case, .operands = passes::looked_up(around.table, inputs)};
  choice.operands.insert(choice.operands.begin(), {builder.reduce(Op::And, ascends, {0}), numbers});
  for (const bool is_sorted : {false, true}) {
    Builder branch(is_sorted ? "sorted" : "unsorted");
    const Value ids = branch.parameter(numbers.type());
    Values arguments;
    for (const Value input : inputs) arguments.push_back(branch.parameter(input.type()));
    const Values arrays = branch.splice(*cone, arguments);
    Value terms = form.update_rows(branch, arrays[1]);
    const Dims shape = routines::words_of(support::Segments{count, rows, 1});
    const Type offsets = {ElementType::S32, {rows + 1}};
    const Values found = is_sorted ? routines::call(branch, {"rabbet_find_segments", shape}, {ids}, {offsets})
                                   : routines::call(branch, {"rabbet_bucket", shape}, {ids},
                                                    {offsets, ids.type().with(ElementType::U32), offsets});
    if (!is_sorted) terms = reordered(branch, terms, 0, found[1]);
    choice.regions.push_back(branch.finish({form.reduce_segments(branch, terms, arrays[0], found[0])}));
  }
  return builder.add(std::move(choice)).result();
}

Value in_parts(Builder& builder, const RowScatter& form, const Values& operands, int64_t parts) {
  const Op op = form.combiner();
  const Value array = form.array_rows(builder, operands[0]);
  const Value updates = form.update_rows(builder, operands[2]), numbers = form.row_numbers(builder, operands[1]);
  const GraphPtr combine = combining_region(op, array.element());
  const Dims window = other_axes(array.type().rank(), Dims{0});
  Dims shifted = window;
  for (int64_t& axis : shifted) ++axis;
  const Value copies =
      builder
          .add({.op = Op::Scatter,
                .operands = {builder.splat(passes::prepended(parts, array.dims()), *identity_of(op, array.element())),
                             passes::split_axis(builder, numbers, 0, parts),
                             passes::split_axis(builder, updates, 0, parts)},
                .attributes = ScatterAttrs{{shifted, {1}, {0}, {0}, {1}, 2}},
                .regions = {combine}})
          .result();
  const Value total = builder.binary(op, array, builder.reduce(op, copies, {0}));
  const int64_t count = form.count(), done = count - count % parts;
  if (done == count) return form.result_of(builder, total);
  const Node& with_rest = builder.add(
      {.op = Op::Scatter,
       .operands = {total, builder.slice_axis(numbers, 0, done, count), builder.slice_axis(updates, 0, done, count)},
       .attributes = ScatterAttrs{{window, {0}, {}, {}, {0}, 1}},
       .regions = {combine}});
  return form.result_of(builder, with_rest.result());
}

// How many scatters of the graph have these indices.
int64_t count_sharers(Value indices, const passes::Surroundings& around) {
  if (around.uses[indices.id()] == 1) return 1;
  return std::ranges::count_if(
      around.graph.nodes, [&](const auto& node) { return node->op == Op::Scatter && node->operand(1) == indices; });
}

Replacement decompose(Builder& builder, const Node& node, const passes::Surroundings& around) {
  const RowScatter form(node);
  if (!form.has_that_form()) return std::nullopt;
  const auto& attrs = node.attrs<ScatterAttrs>();
  const int64_t updates = form.count() * form.width();
  const int64_t most_parts = std::min(form.count() / (kLeastCopyUse * form.rows()),
                                      updates >= kUpdatesForMostParts ? kMostParts : updates / kLeastUpdatesInPart);
  const bool is_invariant = around.is_invariant[node.operand(1).id()];
  const bool has_rows_for_threads = form.rows() >= kMostParts;
  if (has_rows_for_threads && attrs.sorted && !is_invariant && form.width() < kLeastOrderedRow)
    return Values{by_sorted_segments(builder, node, form, around)};
  const bool ordering_pays = is_invariant || form.width() * count_sharers(node.operand(1), around) >= kLeastOrderedRow;
  if (ordering_pays && (has_rows_for_threads || most_parts < 2))
    return Values{by_ordered_segments(builder, node, form, around)};
  if (most_parts < 2) return std::nullopt;
  const int64_t even = largest_divisor(form.count(), most_parts);
  const int64_t parts = most_parts < kMostParts && even > most_parts / 4 && even % 2 == 0
                            ? even
                            : static_cast<int64_t>(std::bit_floor<uint64_t>(most_parts));
  return Values{in_parts(builder, form, passes::looked_up(around.table, node.operands), parts)};
}

}  // namespace

GraphPtr without_serial_scatters(const GraphPtr& graph) {
  // Both ways pass over the whole array, which a scatter of a few updates would not.
  const auto is_large_and_dense = [](const Node& node) {
    if (node.op != Op::Scatter || node.attrs<ScatterAttrs>().unique) return false;
    const int64_t updated = node.operands.back().type().size();
    return updated >= kLeastUpdatedElements && 2 * updated >= node.type().size();
  };
  return passes::expand_outermost(graph, is_large_and_dense, &decompose);
}

}  // namespace rabbet::cpu::rules
