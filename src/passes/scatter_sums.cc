// Bounds the rounding error of long scatter-adds. Only the indices say how many updates land on an element, so a
// scatter cannot keep subtotals as other sums do. It carries a second array instead, of each element's rounding error:
//
//   total, excess = scatter((array, zeros), indices, updates)   with, for each update u:
//     y = u - excess    t = total + y    excess = (t - total) - y    total = t
//
// That is Kahan's summation, and its total is within two roundings of the true sum at every step. Nothing reads the
// excess afterwards, so the planner clears only the elements that updates land on, and the cost does not grow with the
// array. There are two cheaper ways:
//
//  - Where each update is a whole row, counting how many meet costs little. Only crowded rows are then compensated.
//  - With as many updates as elements, a pass over the array costs little, so it is widened if there is a wider type.

#include <bit>

#include "ir/reducer.h"
#include "ir/term.h"
#include "passes/passes.h"
#include "passes/rewriting.h"

namespace rabbet::passes {
namespace {

// Counting an update costs about as much as adding this many elements.
constexpr int64_t kLeastCountedWindow = 16;

int64_t longest_plain_sum(const Node& scatter) {
  return is_narrow_float(scatter.type().element) ? kShortSum : kLongestChain;
}

bool could_drift(const Node& node) {
  return node.op == Op::Scatter && colliding_float_terms(node) > longest_plain_sum(node);
}

Values widen(Builder& builder, const Node& node, ElementType wide) {
  const Node& sum = builder.add(
      {.op = Op::Scatter,
       .operands = {builder.convert(node.operand(0), wide), node.operand(1), builder.convert(node.operand(2), wide)},
       .attributes = node.attributes,
       .regions = {combining_region(Op::Add, wide)}});
  return {builder.convert(sum.result(), node.type().element)};
}

// Replaces infinities and NaNs with zero. An infinite total has no meaningful excess.
Term finite_or_zero(Term x) {
  if (!is(x.element(), kComplex)) return x.apply(Op::IsFinite).select(x, x.filled(0));
  return finite_or_zero(x.apply(Op::Real)).apply(Op::Complex, finite_or_zero(x.apply(Op::Imag)));
}

// With `feeds_back`, this is Kahan's summation. Without, the excess is only accumulated, by Knuth's two-sum, and is
// subtracted at the end. Each update then waits for one addition of the previous update, and not for six.
GraphPtr compensated_addition(ElementType element, ElementType wide, bool feeds_back) {
  Builder builder("compensated_add");
  const auto parameter = [&](ElementType type) { return Term(builder, builder.parameter({type, {}})).to(wide); };
  const Term total = parameter(element), excess = parameter(wide), update = parameter(element);
  parameter(wide);
  const Term term = feeds_back ? update - excess : update;
  const Term sum = (total + term).to(element), added = sum.to(wide) - total;
  return builder.finish(
      {sum, feeds_back ? finite_or_zero(added - term) : excess + ((sum - added - total) + (added - term))});
}

// Builds a scatter whose two results are the total and its excess.
const Node& add_compensated(Builder& builder, const Node& scatter, Value array, Value indices, bool feeds_back) {
  const ElementType wide = sum_type(array.element());
  const auto zeros_like = [&](Value x) { return builder.splat(x.type().with(wide), 0); };
  const Value updates = scatter.operand(2);
  return builder.add({.op = Op::Scatter,
                      .operands = {array, zeros_like(array), indices, updates, zeros_like(updates)},
                      .attributes = scatter.attributes,
                      .regions = {compensated_addition(array.element(), wide, feeds_back)}});
}

// Whether the updates are long rows, each with one index, and the average row gets few of them.
bool pays_to_count(const Node& scatter) {
  const IndexingAxes& axes = scatter.attrs<ScatterAttrs>().axes;
  const Value indices = scatter.operand(1), updates = scatter.operand(2);
  const bool has_rows =
      axes.indexed.size() == 1 && contains(axes.collapsed, axes.indexed[0]) && axes.operand_batching.empty();
  const int64_t affordable = is_narrow_float(updates.element()) ? 1 : kLongestChain / 2;
  return has_rows && is(indices.element(), kSigned) && bit_width(indices.element()) >= 32 &&
         product(pick(updates.dims(), axes.window)) >= kLeastCountedWindow &&
         updates.type().size() / affordable < scatter.type().size();
}

// Whether each index may occur too often for a plain sum. Indices may share a counter, which can only overestimate.
Term is_crowded(Term indices, int64_t rows, int64_t most) {
  Builder& builder = indices.builder();
  const int64_t count = indices.type().size();
  const auto size = static_cast<int64_t>(std::bit_ceil<uint64_t>(std::min(rows, count)));
  const Term counter = (indices & indices.filled(static_cast<double>(size - 1))).reshaped({count});
  const IndexingAxes axes = {.collapsed = {0}, .indexed = {0}, .index_vector = 1};
  const Value counts =
      builder
          .add({.op = Op::Scatter,
                .operands = {builder.splat(Type{counter.element(), {size}}, 0), counter, counter.filled(1)},
                .attributes = ScatterAttrs{axes},
                .regions = {combining_region(Op::Add, counter.element())}})
          .result();
  const Value own =
      builder.add({.op = Op::Gather, .operands = {counts, counter}, .attributes = GatherAttrs{axes, {1}}}).result();
  return (indices.with(own) > static_cast<double>(most)).reshaped(indices.dims());
}

// A scatter skips the updates whose index is -1.
Value compensate_crowded_rows(Builder& builder, Node scatter) {
  ScatterAttrs attrs = scatter.attrs<ScatterAttrs>();
  const Term indices(builder, scatter.operand(1)), skipped = indices.filled(-1);
  const Term crowded = is_crowded(indices, scatter.type().dims[attrs.axes.indexed[0]], longest_plain_sum(scatter));
  attrs.sorted = false;
  scatter.attributes = std::move(attrs);
  const Value plain =
      builder.copy(scatter, {scatter.operand(0), crowded.select(skipped, indices), scatter.operand(2)}).result();
  return add_compensated(builder, scatter, plain, crowded.select(indices, skipped), /*feeds_back=*/true).result(0);
}

Values compensate(Builder& builder, const Node& node) {
  if (pays_to_count(node)) return {compensate_crowded_rows(builder, node)};
  const ElementType element = node.type().element;
  const bool is_sparse = is_sparse_scatter(node);
  if (!is_sparse && is_narrow_float(element)) return widen(builder, node, ElementType::F32);
  if (!is_sparse && real_type(element) == ElementType::F32)
    return widen(builder, node, is(element, kComplex) ? ElementType::C128 : ElementType::F64);
  const Node& both = add_compensated(builder, node, node.operand(0), node.operand(1), /*feeds_back=*/is_sparse);
  const Term total(builder, both.result(0));
  return {is_sparse ? total : total - finite_or_zero(total.with(both.result(1)))};
}

}  // namespace

GraphPtr compensate_scatters(const GraphPtr& graph) { return expand_where(graph, &could_drift, &compensate); }

}  // namespace rabbet::passes
