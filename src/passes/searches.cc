// Binary searches of many queries at once, as in searchsorted, digitize, histogram and interp:
//
//   low = 0, high = n
//   repeat ceil(log2(n + 1)) times:
//     middle = low + (high - low) / 2
//     low, high = query < key(table[middle]) ? (low, middle) : (middle, high)
//
// As a loop, each trip loads and stores whole arrays. Unrolled, the search fuses into one pass over the queries.
//
// Where the keys are about evenly spaced there is no need to search at all. Let place(x) be the index that a straight
// line from the first key to the last puts nearest to x. It never falls as x rises. So if place(key[i]) == i for every
// i, then the keys before place(query) are less than the query and those after it are greater, and one comparison
// settles the answer. That is checked when the program runs, and any other table gets the search, whether it is sorted
// or not.

#include <algorithm>
#include <bit>

#include "ir/cost.h"
#include "ir/term.h"
#include "passes/excerpt.h"
#include "passes/rewriting.h"
#include "passes/simplify/rules.h"
#include "passes/stages.h"

namespace rabbet::passes {
namespace {

constexpr int64_t kMostTrips = 32;
// Fewer queries are not worth the longer code.
constexpr int64_t kFewestQueries = 256;
// Checking a key costs about as much as a step of one search.
constexpr int64_t kMostKeysPerQuery = 2;
constexpr size_t kMostBodyNodes = 64;

// The values in a loop's body that make it a binary search.
struct Search {
  Value low, high, middle;
  Value goes_left;
};

int64_t number_of(Value parameter) { return parameter->attrs<ParameterAttrs>().number; }

Value without_reshapes(Value x) {
  while (x.op() == Op::Reshape) x = x->operand(0);
  return x;
}

bool is_midpoint(Value middle, Value low, Value high) {
  if (middle.op() != Op::Add) return false;
  const Value half = middle->operand(middle->operand(0) == low ? 1 : 0);
  if (std::ranges::count(middle->operands, low) != 1 || half.op() != Op::ShiftRightLogical) return false;
  const Value span = half->operand(0);
  return is_splat(half->operand(1), 1) && span.op() == Op::Subtract && span->operands == Values{high, low};
}

std::optional<Search> search_in(const Node& loop) {
  if (loop.op != Op::While || loop.has_effects()) return std::nullopt;
  const Graph& body = *loop.regions[1];
  const std::optional<int64_t> trips = trip_count(loop);
  if (!trips || *trips > kMostTrips || body.nodes.size() > kMostBodyNodes) return std::nullopt;
  if (std::ranges::any_of(body.nodes, [](const auto& node) { return !node->regions.empty(); })) return std::nullopt;
  for (const Value high : body.parameters) {
    const Value next = body.results[number_of(high)];
    if (next.op() != Op::Select || next->operand(2) != high || high.type().size() < kFewestQueries) continue;
    const Value goes_left = next->operand(0), middle = next->operand(1);
    for (const Value low : body.parameters) {
      const Value next_low = body.results[number_of(low)];
      const bool is_partner = next_low.op() == Op::Select && next_low->operands == Values{goes_left, low, middle};
      if (is_partner && is_midpoint(middle, low, high)) return Search{low, high, middle, goes_left};
    }
  }
  return std::nullopt;
}

// A search of the whole of one table. The values are operands of the loop.
struct Lookup {
  Value table, queries;
  GraphPtr key;  // Computes the keys, elementwise, from table entries in the shape of the queries.
  CompareAttrs order;
};

std::optional<Lookup> lookup_in(const Node& loop, const Search& search) {
  const Graph& body = *loop.regions[1];
  const auto given = [&](Value x) {
    return x.op() == Op::Parameter && passes_through(body, number_of(x)) ? loop.operand(number_of(x)) : Value();
  };
  const Value test = search.goes_left;
  if (test.op() != Op::Compare || !given(test->operand(0))) return std::nullopt;
  const auto order = test->attrs<CompareAttrs>();
  const ElementType element = test->operand(0).element();
  const bool is_ordered = is(element, kInteger) || (order.total_order && bit_width(element) >= 16);
  if (!is_ordered || (order.direction != Comparison::Lt && order.direction != Comparison::Le)) return std::nullopt;

  const Excerpt key =
      excerpt_of(body, {test->operand(1)}, [](const Node& node) { return !has(node.op, kElementwise); });
  if (key.inputs.size() != 1) return std::nullopt;
  const Value entry = without_reshapes(key.inputs[0]);
  if (entry.op() != Op::Gather || without_reshapes(entry->operand(1)) != search.middle) return std::nullopt;
  const Value table = given(entry->operand(0));
  const auto& gather = entry->attrs<GatherAttrs>();
  if (!table || gather.slice_sizes != Dims{1} || gather.axes.indexed != Dims{0}) return std::nullopt;

  const int64_t length = table.dims()[0];
  const bool is_whole = is_splat(loop.operand(number_of(search.low)), 0) &&
                        is_splat(loop.operand(number_of(search.high)), static_cast<double>(length)) &&
                        trip_count(loop) >= std::bit_width(static_cast<uint64_t>(length));
  if (!is_whole || length < 2 || length > std::min<int64_t>(kMostKeysPerQuery * test.type().size(), INT32_MAX))
    return std::nullopt;
  return Lookup{table, given(test->operand(0)), key.graph, order};
}

Value keys_of(Builder& builder, const Lookup& lookup) {
  Values built(lookup.key->value_count);
  for (const auto& node : lookup.key->nodes) {
    Value& value = built[node->first_value];
    if (node->op == Op::Parameter) {
      value = lookup.table;
    } else if (const Literal* splat = splat_of(node->result())) {
      value = builder.splat(lookup.table.dims(), *splat);
    } else {
      Node resized = respecified(*node, looked_up(built, node->operands), {});
      resized.types[0].dims = lookup.table.dims();
      value = builder.add(std::move(resized)).result();
    }
  }
  return built[lookup.key->results[0].id()];
}

// The result of `lookup`: by interpolation if the table turns out to be evenly spaced, and otherwise `searched`.
Value interpolated(Builder& builder, const Lookup& lookup, Value searched) {
  const Term keys(builder, keys_of(builder, lookup)), queries(builder, lookup.queries);
  const int64_t length = keys.dims()[0];
  const auto last = static_cast<double>(length - 1);
  const ElementType real = bit_width(keys.element()) > 32 ? ElementType::F64 : ElementType::F32;
  const auto key_at = [&](int64_t i) { return keys.with(builder.slice_axis(keys, 0, i, i + 1)).reshaped({}).to(real); };
  const Term first = key_at(0), slope = last / (key_at(length - 1) - first);
  const auto place = [&](Term x) {
    const Term wide = x.to(real), offset = wide - first.broadcast(x.dims());
    const Node line = {.op = Op::Fma, .operands = {offset, slope.broadcast(x.dims()), wide.filled(0.5)}};
    const Term index = x.with(builder.add(line).result()).to(ElementType::S32);
    const Term inside = index.apply(Op::Maximum, index.filled(0)).apply(Op::Minimum, index.filled(last));
    if (!is(x.element(), kFloat)) return inside;
    // A NaN has been converted to index 0. In the total order, that is right only for a negative NaN.
    const Value is_above_all = builder.compare(Comparison::Gt, x, x.filled(0), /*total_order=*/true);
    return (x.is(Comparison::Ne, x) & x.with(is_above_all)).select(index.filled(last), inside);
  };
  const Term in_place = place(keys).is(Comparison::Eq, keys.with(builder.iota({ElementType::S32, {length}}, 0)));
  const Term is_even = keys.with(builder.reduce(Op::And, in_place, {0})) & (slope > 0) & slope.apply(Op::IsFinite);

  const Term nearest = place(queries);
  const GatherAttrs attrs = {{.collapsed = {0}, .indexed = {0}, .index_vector = queries.type().rank()}, {1}};
  const Value key = builder.add({.op = Op::Gather, .operands = {keys, nearest}, .attributes = attrs}).result();
  const Value goes_left = builder.compare(lookup.order.direction, queries, key, lookup.order.total_order);
  const Term count = keys.with(goes_left).select(nearest, nearest + 1).to(searched.element());
  return is_even.broadcast(queries.dims()).select(count, keys.with(searched));
}

}  // namespace

GraphPtr unroll_searches(const GraphPtr& graph) {
  const auto is_search = [](const Node& node) { return search_in(node).has_value(); };
  return expand_where(graph, is_search, [](Builder& builder, const Node& loop) {
    Values state = loop.operands;
    for (int64_t trips = trip_count(loop).value(); trips > 0; --trips) state = builder.splice(*loop.regions[1], state);
    const Search search = search_in(loop).value();
    Value& high = state[number_of(search.high)];
    if (const std::optional<Lookup> lookup = lookup_in(loop, search)) high = interpolated(builder, *lookup, high);
    return state;
  });
}

}  // namespace rabbet::passes
