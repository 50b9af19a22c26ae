#include "backends/cpu/routines/sort.h"

#include <algorithm>

#include "backends/cpu/routines/call.h"
#include "base/arithmetic.h"
#include "ir/term.h"
#include "passes/decompose.h"
#include "passes/rewriting.h"
#include "passes/sort_keys.h"
#include "plan/nest.h"
#include "support/sort.h"

namespace rabbet::cpu::routines {
namespace {

// The elements that make about ten microseconds of work.
constexpr int64_t kSortGrain = 8192, kScanGrain = 32768;
// A shorter row is sorted in a few steps, so there is little to skip.
constexpr int64_t kShortestSelectedRow = 128;

// How the elements of one type become the routines' keys, which are words of 32 or 64 bits.
class Words {
 public:
  Words(ElementType element, int bits) : element_(element), bits_(bits), exact_(element) {
    // These formats have no NaN, so a conversion loses nothing, and some have no integer type of their width.
    if (is(element, kFloat) && info(element).format.specials == Specials::None) exact_ = ElementType::F32;
  }

  Value widen(Builder& builder, Value x) const {
    x = builder.convert(x, exact_);
    if (bit_width(exact_) == bits_) return x;
    x = builder.convert(builder.bitcast(x, integer()), signed_type(bits_));
    if (info(exact_).format.specials != Specials::NanNegativeZero) return x;
    // In this format the NaN has the bits of -0, but must sort lowest. An extra high bit puts it there, and narrowing
    // drops that bit.
    const auto sign = static_cast<double>(1 << (bit_width(exact_) - 1));
    const Value is_nan = builder.compare(Comparison::Eq, x, builder.splat(x.type(), -sign));
    return builder.select(is_nan, builder.splat(x.type(), -3 * sign), x);
  }

  Value narrow(Builder& builder, Value x) const {
    if (bit_width(exact_) < bits_) x = builder.bitcast(builder.convert(x, integer()), exact_);
    return builder.convert(x, element_);
  }

  support::KeyOrder order(bool descending) const {
    const uint64_t sign = uint64_t{1} << (bit_width(exact_) - 1);
    const uint64_t flip = is(exact_, kUnsigned) && bit_width(exact_) == bits_ ? sign : 0;
    return {static_cast<int64_t>(is_signed_float() ? sign - 1 : 0), static_cast<int64_t>(descending ? ~flip : flip)};
  }

 private:
  bool is_signed_float() const { return is(exact_, kFloat) && info(exact_).format.has_sign; }

  ElementType integer() const {
    if (!is(exact_, kFloat)) return exact_;
    return is_signed_float() ? signed_type(bit_width(exact_)) : unsigned_type(bit_width(exact_));
  }

  ElementType element_;
  int bits_;
  ElementType exact_;
};

int word_bits(ElementType element) { return std::max(32, bit_width(element)); }

support::Rows rows_of(const Type& type, int key_bits) {
  return {.count = type.size() / type.dims.back(), .length = type.dims.back(), .key_bytes = key_bits / 8};
}

support::Rows with_workers(support::Rows rows, int64_t grain, int threads) {
  const int64_t blocks = ceil_divide(rows.count, support::rows_per_block(rows));
  rows.workers = affordable_workers(std::min(blocks, useful_threads(rows.count * rows.length, grain, threads)),
                                    support::scratch_elements(rows) * support::kSortScratchPerElement);
  return rows;
}

support::Rows with_sorting_threads(support::Rows rows, int threads) {
  rows.threads_per_row = useful_threads(rows.length, kSortGrain, threads);
  return with_workers(rows, kSortGrain, threads);
}

bool counts_positions(Value x, int64_t axis) {
  return x.op() == Op::Iota && x->attrs<AxisAttrs>().axis == axis && is(x.element(), kInteger) &&
         bit_width(x.element()) >= 32;
}

// What is permuted into the order of the keys, along the last axis.
struct Carried {
  Values payloads;
  bool wants_positions = false;
  std::vector<RankRun> ranks;
};

// Returns the sorted payloads, and then the positions if they are wanted.
Values call_sort(Builder& builder, const std::vector<passes::SortKey>& keys, Carried carried, int threads) {
  int bits = 0;
  for (const passes::SortKey& key : keys) bits = std::max(bits, word_bits(key.values.element()));
  const Type& type = keys[0].values.type();
  const int64_t length = type.dims.back();
  Values operands;
  if (!carried.ranks.empty() && length >= kShortestSelectedRow)
    operands.push_back(rank_bounds(builder, carried.ranks, length));
  const support::SortParameters sort{.rows = with_sorting_threads(rows_of(type, bits), threads),
                                     .keys = std::ssize(keys),
                                     .payloads = std::ssize(carried.payloads),
                                     .wants_positions = carried.wants_positions ? 1 : 0,
                                     .runs = operands.empty() ? 0 : operands[0].type().size() / 2};
  // A lone payload that is stored as its key is lets the routine see when they are the same.
  const bool lone =
      sort.keys == 1 && sort.payloads == 1 && !carried.wants_positions && carried.payloads[0].element() == type.element;
  const Words lone_words(type.element, bits);
  if (lone) carried.payloads[0] = lone_words.widen(builder, carried.payloads[0]);

  Dims parameters = words_of(sort);
  for (const passes::SortKey& key : keys) {
    const Words words(key.values.element(), bits);
    operands.push_back(words.widen(builder, key.values));
    for (const int64_t word : words_of(words.order(key.descending))) parameters.push_back(word);
  }
  for (const Value payload : carried.payloads) {
    operands.push_back(payload);
    parameters.push_back(byte_width(payload.element()));
  }
  std::vector<Type> types = types_of(carried.payloads);
  if (carried.wants_positions) types.push_back(type.with(ElementType::S32));
  types.push_back(scratch_type(support::scratch_bytes(sort)));
  Values sorted = call(builder, {"rabbet_sort", std::move(parameters)}, std::move(operands), std::move(types));
  sorted.pop_back();
  if (lone) sorted[0] = lone_words.narrow(builder, sorted[0]);
  return sorted;
}

// `rows` are the `operands` with `axis` moved to the end.
Values sort_by_keys(Builder& builder, const std::vector<passes::SortKey>& keys, const Values& operands, int64_t axis,
                    Values rows, const Demand& demand, int threads) {
  if (keys.empty()) return rows;
  const std::span<const int> uses = demand.uses;
  Carried carried = {.ranks = demand.ranks};
  for (size_t i = 0; i < rows.size(); ++i) {
    if (uses[i] == 0) continue;
    if (counts_positions(operands[i], axis)) {
      carried.wants_positions = true;
    } else {
      carried.payloads.push_back(rows[i]);
    }
  }
  const Values sorted = call_sort(builder, keys, std::move(carried), threads);
  for (size_t i = 0, next = 0; i < rows.size(); ++i) {
    if (uses[i] == 0) continue;
    rows[i] = counts_positions(operands[i], axis) ? builder.convert(sorted.back(), rows[i].element()) : sorted[next++];
  }
  return rows;
}

// A top-k as a partial sort, for a `k` that is a large part of a long row. It sorts the first k ranks, or those among
// them that are read.
Values top_k_by_selection(Builder& builder, Value x, Value positions, const TopKAttrs& attrs, Demand demand,
                          int threads) {
  const int64_t axis = x.type().rank() - 1;
  // A start that is out of range would be clamped to k, and not to the length of the row.
  if (demand.ranks.empty() || std::ranges::any_of(demand.ranks, [](const RankRun& run) { return bool(run.starts); }))
    demand.ranks = {{.width = attrs.k}};
  const Values operands = {x, positions};
  Values sorted = sort_by_keys(builder, {{x, attrs.largest}}, operands, axis, operands, demand, threads);
  for (Value& result : sorted) result = builder.slice_axis(result, axis, 0, attrs.k);
  return sorted;
}

bool mostly_sorts(int64_t k, int64_t length) { return 16 * k > length; }

// Scans each row for the terms that beat the k best so far.
Values top_k_by_scan(Builder& builder, Value x, const TopKAttrs& attrs, int threads) {
  const int bits = word_bits(x.element());
  const Words words(x.element(), bits);
  const support::Rows rows = rows_of(x.type(), bits);
  const support::TopKParameters top{.rows = mostly_sorts(attrs.k, rows.length)
                                                ? with_sorting_threads(rows, threads)
                                                : with_workers(rows, kScanGrain, threads),
                                    .order = words.order(attrs.largest),
                                    .k = attrs.k};
  const Value keys = words.widen(builder, x);
  const Type positions = {ElementType::S32, passes::replaced(x.dims(), x.type().rank() - 1, attrs.k)};
  const Values chosen = call(builder, {"rabbet_top_k", words_of(top)}, {keys},
                             {positions.with(keys.element()), positions, scratch_type(support::scratch_bytes(top))});
  return {words.narrow(builder, chosen[0]), chosen[1]};
}

// Into how many parts threads should cut each row of a top-k. Each part has many terms for each that it keeps.
int64_t parts_of_rows(const support::Rows& rows, int64_t k) {
  constexpr int64_t kLeastTerms = 1 << 15, kTermsForEachKept = 1024;
  const int64_t most =
      std::min(2 * plan::kManyThreads / rows.count, rows.length / std::max(kLeastTerms, kTermsForEachKept * k));
  // Parts that divide the row need no copy.
  const int64_t even = largest_divisor(rows.length, std::max<int64_t>(most, 1));
  return rows.count >= plan::kManyThreads || most < 4 ? 1 : 3 * even >= most ? even : most;
}

// Finds the top k of each part, and then selects among those and any terms left over. They are in the order of their
// parts, so ties still go to the first.
Values top_k_in_parts(Builder& builder, Value x, int64_t parts, const TopKAttrs& attrs, const Demand& demand,
                      int threads) {
  const int64_t axis = x.type().rank() - 1, length = x.dims()[axis], part = length / parts;
  Values found = top_k_by_scan(builder, passes::split_axis(builder, x, axis, parts), attrs, threads);
  const Term within(builder, found[1]);
  found[1] = within + within.with(builder.iota(within.type(), axis)) * static_cast<double>(part);
  const Values whole = {x, builder.iota(x.type().with(ElementType::S32), axis)};
  for (const int i : {0, 1}) {
    found[i] = builder.reshape(found[i], passes::replaced(x.dims(), axis, parts * attrs.k));
    if (length % parts != 0)
      found[i] = builder.concatenate({found[i], builder.slice_axis(whole[i], axis, parts * part, length)}, axis);
  }
  return top_k_by_selection(builder, found[0], found[1], attrs, demand, threads);
}

}  // namespace

Values sort(Builder& builder, const Values& operands, const SortAttrs& attrs, const GraphPtr& comparator,
            const Demand& demand, int threads) {
  const Type& type = operands[0].type();
  const int64_t length = type.dims[attrs.axis];
  if (length == 1 || type.size() == 0) return operands;
  const Dims permutation = axis_last(type.rank(), attrs.axis);
  Values rows = operands;
  for (Value& x : rows) x = builder.transpose(x, permutation);
  const auto keys = length <= support::kLongestRow ? passes::build_sort_keys(builder, *comparator, rows) : std::nullopt;
  if (keys) {
    rows = sort_by_keys(builder, *keys, operands, attrs.axis, rows, demand, threads);
  } else {
    const SortAttrs last{type.rank() - 1};
    rows = builder.add({.op = Op::Sort, .operands = rows, .attributes = last, .regions = {comparator}}).results();
  }
  for (Value& x : rows) x = builder.transpose(x, inverse_permutation(permutation));
  return rows;
}

Values top_k(Builder& builder, Value x, const TopKAttrs& attrs, const Demand& demand, int threads) {
  Type positions = x.type().with(ElementType::S32);
  positions.dims.back() = attrs.k;
  if (positions.size() == 0) {
    return {builder.constant(Literal(positions.with(x.element()))), builder.constant(Literal(positions))};
  }
  const support::Rows rows = rows_of(x.type(), word_bits(x.element()));
  // Carrying positions makes a sort slower, so with them the scan for candidates pays up to a larger k.
  const bool selects = demand.uses[1] == 0 ? mostly_sorts(attrs.k, rows.length) : 4 * attrs.k > rows.length;
  if (selects && rows.length >= kShortestSelectedRow) {
    const Value iota = builder.iota(x.type().with(ElementType::S32), x.type().rank() - 1);
    return top_k_by_selection(builder, x, iota, attrs, demand, threads);
  }
  const int64_t parts = threads > 1 ? parts_of_rows(rows, attrs.k) : 1;
  return parts > 1 ? top_k_in_parts(builder, x, parts, attrs, demand, threads)
                   : top_k_by_scan(builder, x, attrs, threads);
}

}  // namespace rabbet::cpu::routines
