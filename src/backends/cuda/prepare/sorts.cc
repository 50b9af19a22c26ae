#include <algorithm>
#include <bit>

#include "backends/cuda/prepare/rules.h"
#include "base/arithmetic.h"
#include "ir/reducer.h"
#include "ir/term.h"
#include "kernel/gpu/radix.h"
#include "kernel/gpu/sort.h"
#include "passes/rewriting.h"
#include "passes/sort_keys.h"

namespace rabbet::cuda::rules {
namespace {

using kernel::gpu::kDigitBits;
using kernel::gpu::kLongestSortTile;

Value positions_of(Builder& builder, const Type& type, int64_t axis) {
  return builder.iota(type.with(position_type(type.dims[axis])), axis);
}

// Extends `comparator` to break ties by position. `positions` is the index of the operand that holds those, which
// `comparator` may lack.
GraphPtr settling_ties(const Graph& comparator, const Values& operands, size_t positions) {
  Builder region(comparator.name);
  Values parameters, swapped;
  for (size_t i = 0; i < 2 * operands.size(); ++i)
    parameters.push_back(region.parameter({operands[i / 2].element(), {}}));
  const Value is_earlier = region.compare(Comparison::Lt, parameters[2 * positions], parameters[2 * positions + 1]);
  parameters.resize(comparator.parameters.size());
  for (size_t i = 0; i < parameters.size(); ++i) swapped.push_back(parameters[i ^ 1]);
  const Value precedes = region.splice(comparator, parameters)[0], follows = region.splice(comparator, swapped)[0];
  return region.finish({region.select(region.binary(Op::Xor, precedes, follows), precedes, is_earlier)});
}

Values sort_by_network(Builder& builder, const Values& operands, int64_t axis, const Graph& comparator,
                       size_t positions) {
  const GraphPtr total = settling_ties(comparator, operands, positions);
  return builder.add({.op = Op::Sort, .operands = operands, .attributes = SortAttrs{axis}, .regions = {total}})
      .results();
}

// Sorts (keys, positions) along the last axis, by the keys in total order and then by the positions.
Values sort_pairs_by_network(Builder& builder, const Values& pairs, bool descending) {
  Builder region("by_key");
  const Type key = {pairs[0].element(), {}};
  const Value first = region.parameter(key), second = region.parameter(key);
  const GraphPtr comparator = region.finish(
      {region.compare(descending ? Comparison::Gt : Comparison::Lt, first, second, is(key.element, kFloat))});
  return sort_by_network(builder, pairs, pairs[0].type().rank() - 1, *comparator, 1);
}

// Whether a radix sort beats the network, whose passes grow as the square of the length's logarithm. A digit takes
// about four launches, or on a large array as much traffic as two of those passes.
bool pays_by_radix(const Type& rows, int bits) {
  constexpr int64_t kLarge = 1 << 22;
  const int64_t length = rows.dims.back(), levels = std::bit_width<uint64_t>((length - 1) / kLongestSortTile);
  return length > 4 * kernel::gpu::kRadixTile && length < INT32_MAX &&
         1 + levels * (levels + 3) / 2 > (rows.size() < kLarge ? 4 : 2) * ceil_divide(bits, kDigitBits);
}

// Sorts (keys, positions), which are matrices, by one digit after another from the least. See kernel/gpu/radix.h.
Values sort_pairs_by_radix(Builder& builder, Values pairs, int bits) {
  const Dims dims = pairs[0].dims();
  const Type counts = {ElementType::S32, {dims[0], ceil_divide(dims[1], kernel::gpu::kRadixTile) << kDigitBits}};
  for (int shift = 0; shift < bits; shift += kDigitBits) {
    const auto call = [&](std::string_view pass, Values operands, std::vector<Type> types) {
      return builder.add({Op::Routine, std::move(operands), std::move(types), RoutineAttrs{std::string(pass), {shift}}})
          .results();
    };
    const Value ends = builder
                           .add({.op = Op::Scan,
                                 .operands = {call(kernel::gpu::kCountDigits, {pairs[0]}, {counts})[0],
                                              builder.splat(Type{counts.element, {}}, 0)},
                                 .attributes = ScanAttrs{1},
                                 .regions = {combining_region(Op::Add, counts.element)}})
                           .result();
    pairs = call(kernel::gpu::kMoveByDigits, {pairs[0], pairs[1], ends}, types_of(pairs));
  }
  return pairs;
}

bool has_radix_order(const passes::SortKey& key) {
  return !is(key.values.element(), kFloat) || bit_width(key.values.element()) >= 16;
}

// A u32 or u64 whose low bits, as many as the key has, ascend in its order.
Value as_unsigned(Builder& builder, const passes::SortKey& key) {
  const ElementType element = key.values.element();
  const int bits = bit_width(element);
  const ElementType word = bits > 32 ? ElementType::U64 : ElementType::U32;
  Term x(builder, key.values);
  if (is(element, kFloat | kSigned)) x = x.with(builder.bitcast(x, unsigned_type(bits)));
  x = x.to(word);
  const auto constant = [&](uint64_t value) {
    return x.with(builder.splat(x.dims(), Literal::scalar_bits(word, value)));
  };
  const uint64_t top = uint64_t{1} << (bits - 1);
  const Term sign = constant(top), all = constant(top | (top - 1));
  if (is(element, kFloat)) x = x ^ x.is(Comparison::Ge, sign).select(all, sign);
  if (is(element, kSigned)) x = x ^ sign;
  return key.descending ? x ^ all : x;
}

// Each row of the matrix `x`, in the order of the same row of `positions`.
Value permuted(Builder& builder, Value x, Value positions) {
  const GatherAttrs attrs = {
      {.collapsed = {1}, .operand_batching = {0}, .indices_batching = {0}, .indexed = {1}, .index_vector = 2}, {1, 1}};
  return builder.add({.op = Op::Gather, .operands = {x, positions}, .attributes = attrs}).result();
}

// Sorts the rows of matrices by `keys`, the least significant first. Only positions travel with a key.
std::optional<Values> sort_rows_by_radix(Builder& builder, Values rows, const std::vector<passes::SortKey>& keys) {
  int bits = 0;
  for (const passes::SortKey& key : keys) bits += bit_width(key.values.element());
  if (keys.empty() || !std::ranges::all_of(keys, &has_radix_order) || !pays_by_radix(rows[0].type(), bits))
    return std::nullopt;
  const Value unsorted = positions_of(builder, rows[0].type(), 1);
  Value positions = unsorted;
  for (auto key = keys.rbegin(); key != keys.rend(); ++key) {
    const Value words = as_unsigned(builder, *key);
    positions =
        sort_pairs_by_radix(builder, {positions == unsorted ? words : permuted(builder, words, positions), positions},
                            bit_width(key->values.element()))[1];
  }
  for (Value& row : rows) row = row == unsorted ? positions : permuted(builder, row, positions);
  return rows;
}

Dims as_matrix(const Type& type) { return {type.size() / type.dims.back(), type.dims.back()}; }

}  // namespace

std::pair<Value, Value> sorted_with_positions(Builder& builder, Value keys, int bits) {
  const Value rows = builder.reshape(keys, as_matrix(keys.type()));
  const Values pairs = {rows, positions_of(builder, rows.type(), 1)};
  const Values sorted = pays_by_radix(rows.type(), bits) ? sort_pairs_by_radix(builder, pairs, bits)
                                                         : sort_pairs_by_network(builder, pairs, /*descending=*/false);
  return {builder.reshape(sorted[0], keys.dims()), builder.reshape(sorted[1], keys.dims())};
}

Value reordered(Builder& builder, Value x, Value order) {
  GatherAttrs attrs = {
      {.window = other_axes(x.type().rank(), Dims{0}), .collapsed = {0}, .indexed = {0}, .index_vector = 1}, x.dims()};
  attrs.slice_sizes.front() = 1;
  return builder.add({.op = Op::Gather, .operands = {x, order}, .attributes = std::move(attrs)}).result();
}

// The best k of a row are among the best k of each of its runs, and a block sorts a run in its shared memory.
Values top_k(Builder& builder, const Node& node) {
  constexpr int64_t kShortestRun = 512, kAimedShrinkage = 16, kLeastShrinkage = 2;
  const auto [k, largest] = node.attrs<TopKAttrs>();
  const Value x = builder.reshape(node.operand(0), as_matrix(node.operand(0).type()));
  const int64_t rows = x.dims()[0];
  const int64_t run = std::clamp<int64_t>(std::bit_ceil<uint64_t>(kAimedShrinkage * k), kShortestRun, kLongestSortTile);
  Values pairs = {x, positions_of(builder, x.type(), 1)};
  while (kLeastShrinkage * k <= run && pairs[0].dims()[1] > kLongestSortTile) {
    const int64_t length = pairs[0].dims()[1], runs = length / run;
    Values cut;
    for (const Value array : pairs)
      cut.push_back(builder.reshape(builder.slice_axis(array, 1, 0, runs * run), {rows, runs, run}));
    cut = sort_pairs_by_network(builder, cut, largest);
    for (size_t i = 0; i < pairs.size(); ++i) {
      Values parts = {builder.reshape(builder.slice_axis(cut[i], 2, 0, k), {rows, runs * k})};
      if (length % run != 0) parts.push_back(builder.slice_axis(pairs[i], 1, runs * run, length));
      pairs[i] = builder.concatenate(std::move(parts), 1);
    }
  }
  const std::optional<Values> by_radix = sort_rows_by_radix(builder, pairs, {{pairs[0], largest}});
  pairs = by_radix ? *by_radix : sort_pairs_by_network(builder, pairs, largest);
  for (size_t i = 0; i < pairs.size(); ++i) {
    const Value best = builder.reshape(builder.slice_axis(pairs[i], 1, 0, k), node.type().dims);
    pairs[i] = builder.convert(best, node.types[i].element);
  }
  return pairs;
}

Values sort(Builder& builder, const Node& node) {
  const Type& type = node.type();
  const int64_t axis = node.attrs<SortAttrs>().axis;
  if (type.dims[axis] == 1) return node.operands;
  // The builder does CSE, so if an argsort already has an operand of positions, this is that operand.
  const Value positions = positions_of(builder, type, axis);

  if (type.dims[axis] > kernel::gpu::kRadixTile) {
    const Dims order = concatenated(other_axes(type.rank(), Dims{axis}), Dims{axis}), moved = pick(type.dims, order);
    const Type matrix = {type.element, as_matrix({type.element, moved})};
    Values rows;
    for (const Value x : node.operands)
      rows.push_back(x == positions ? positions_of(builder, matrix, 1)
                                    : builder.reshape(builder.transpose(x, order), matrix.dims));
    const auto keys = passes::build_sort_keys(builder, *node.regions.front(), rows);
    if (std::optional<Values> sorted = keys ? sort_rows_by_radix(builder, rows, *keys) : std::nullopt) {
      for (Value& x : *sorted) x = builder.transpose(builder.reshape(x, moved), inverse_permutation(order));
      return *sorted;
    }
  }
  Values operands = node.operands;
  const size_t place = std::ranges::find(operands, positions) - operands.begin();
  if (place == operands.size()) operands.push_back(positions);
  Values sorted = sort_by_network(builder, operands, axis, *node.regions.front(), place);
  sorted.resize(node.types.size());
  return sorted;
}

}  // namespace rabbet::cuda::rules
