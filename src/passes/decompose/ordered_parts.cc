// Splits a reduction or a scan whose combiner is only known to be associative. It may not commute, and it has no
// identity to start a part from. So each part starts from its own first term:
//
//   x        a b c | d e f | g        What is left over from the equal parts stays as it is.
//   totals     abc |   def | g
//   reduce   the original reduction of the totals
//   scan     each part alone, as a trip of a ForAll, and then each element is combined with the totals before it

#include "passes/decompose.h"
#include "passes/rewriting.h"

namespace rabbet::passes {
namespace {

// `x` as a matrix, whose rows run along `axes`.
Value as_rows(Builder& builder, Value x, const Dims& axes) {
  const int64_t length = product(pick(x.dims(), axes));
  return builder.reshape(builder.transpose(x, concatenated(other_axes(x.type().rank(), axes), axes)),
                         {x.type().size() / length, length});
}

// Applies `body` to each row of the `operands`, which all have two leading axes to count their rows by.
Values for_each_part(Builder& builder, const Values& operands, FunctionRef<Values(Builder&, const Values&)> body) {
  const Dims counts = {operands[0].dims()[0], operands[0].dims()[1]};
  Builder trip("part");
  trip.parameter({ElementType::S32, {}});
  Node loop = {.op = Op::ForAll};
  Values parts;
  for (const Value x : operands) {
    const Dims rest(x.dims().begin() + 2, x.dims().end());
    loop.operands.push_back(builder.reshape(x, prepended(product(counts), rest)));
    parts.push_back(trip.parameter({x.element(), rest}));
  }
  const Values results = body(trip, parts);
  for (const Value x : results) loop.types.push_back({x.element(), prepended(product(counts), x.dims())});
  loop.regions = {trip.finish(results)};
  Values stacked = builder.add(std::move(loop)).results();
  for (Value& x : stacked) x = builder.reshape(x, concatenated(counts, Dims(x.dims().begin() + 1, x.dims().end())));
  return stacked;
}

Values reduced(Builder& builder, GraphPtr region, Values terms, const Values& initial, int64_t axis) {
  terms.insert(terms.end(), initial.begin(), initial.end());
  return builder
      .add({.op = Op::Reduce, .operands = terms, .attributes = AxesAttrs{{axis}}, .regions = {std::move(region)}})
      .results();
}

// Gives `region` an identity, by a last element that is true unless a total has no terms.
GraphPtr with_flag(const Graph& region) {
  Builder builder(region.name);
  const size_t count = region.results.size();
  Values sides, flags;
  for (const Value parameter : region.parameters) {
    sides.push_back(builder.parameter(parameter.type()));
    if (sides.size() % count == 0) flags.push_back(builder.parameter({ElementType::Pred, {}}));
  }
  Values results = builder.splice(region, sides);
  for (size_t i = 0; i < count; ++i)
    results[i] = builder.select(flags[0], builder.select(flags[1], results[i], sides[i]), sides[count + i]);
  results.push_back(builder.binary(Op::Or, flags[0], flags[1]));
  return builder.finish(std::move(results));
}

// The first element of a vector, as a scalar, and the others.
std::pair<Value, Value> peeled(Builder& builder, Value x) {
  return {builder.reshape(builder.slice_axis(x, 0, 0, 1), {}), builder.slice_axis(x, 0, 1, x.dims()[0])};
}

}  // namespace

Values reduce_in_ordered_parts(Builder& builder, const Node& reduce, int64_t parts) {
  const auto middle = reduce.operands.begin() + std::ssize(reduce.types);
  Values rows(reduce.operands.begin(), middle);
  for (Value& x : rows) x = as_rows(builder, x, reduce.attrs<AxesAttrs>().axes);
  const int64_t length = rows[0].dims()[1];
  Values terms;
  // Parts come first, so that a tile of a reduction of columns reads whole rows of memory.
  for (const Value x : rows) terms.push_back(builder.transpose(split_axis(builder, x, 1, parts), {1, 0, 2}));
  terms.push_back(builder.splat(terms[0].type().with(ElementType::Pred), 1));
  const Values initial(middle, reduce.operands.end());
  Values empty = initial;
  empty.push_back(builder.splat({ElementType::Pred, {}}, 0));
  terms = reduced(builder, with_flag(*reduce.regions.front()), terms, empty, 2);
  terms.pop_back();
  for (Value& x : terms) x = builder.transpose(x, {1, 0});
  for (size_t i = 0; i < terms.size() && length % parts != 0; ++i)
    terms[i] = builder.concatenate({terms[i], builder.slice_axis(rows[i], 1, length - length % parts, length)}, 1);
  Values results = reduced(builder, reduce.regions.front(), terms, initial, 1);
  for (Value& x : results) x = builder.reshape(x, reduce.type().dims);
  return results;
}

Value scan_in_ordered_parts(Builder& builder, const Node& scan, int64_t parts) {
  const auto [axis, reverse] = scan.attrs<ScanAttrs>();
  const Dims mirrored = reverse ? Dims{axis} : Dims{};
  const Value rows = as_rows(builder, builder.reverse(scan.operand(0), mirrored), {axis});
  const int64_t count = rows.dims()[0], length = rows.dims()[1], rest = length % parts;
  const auto scanned = [&](Builder& in, const Values& operands) {
    const ScanAttrs last = {operands[0].type().rank() - 1};
    return in.add({.op = Op::Scan, .operands = operands, .attributes = last, .regions = scan.regions}).results();
  };
  const Value within =
      for_each_part(builder, {split_axis(builder, rows, 1, parts)}, [&](Builder& trip, const Values& part) {
        const auto [first, later] = peeled(trip, part[0]);
        return Values{trip.concatenate({trip.reshape(first, {1}), scanned(trip, {later, first})[0]}, 0)};
      })[0];
  const Value totals =
      builder.reshape(builder.slice_axis(within, 2, length / parts - 1, length / parts), {count, parts});
  const Value after = scanned(builder, {totals, scan.operand(1)})[0];
  const Value before = builder.concatenate(
      {builder.broadcast(scan.operand(1), {count, 1}, {}), builder.slice_axis(after, 1, 0, parts - 1)}, 1);
  Value result = builder.splice(*vectorized(*scan.regions.front(), within.dims()),
                                {builder.broadcast(before, within.dims(), {0, 1}), within})[0];
  result = builder.reshape(result, {count, length - rest});
  if (rest > 0) {
    const Value tail = builder.reshape(builder.slice_axis(rows, 1, length - rest, length), {count, 1, rest});
    const Value last = for_each_part(builder, {tail, builder.slice_axis(after, 1, parts - 1, parts)}, scanned)[0];
    result = builder.concatenate({result, builder.reshape(last, {count, rest})}, 1);
  }
  const Dims order = concatenated(other_axes(scan.type().rank(), Dims{axis}), Dims{axis});
  result = builder.transpose(builder.reshape(result, pick(scan.type().dims, order)), inverse_permutation(order));
  return builder.reverse(result, mirrored);
}

}  // namespace rabbet::passes
