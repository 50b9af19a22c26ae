// A long scan is serial, unless it is cut into parts that each know what came before them:
//
//   x       1 2 3 | 4 5 6 | 7 8 9
//   totals      6 |    15 |    24      A reduction of each part.
//   before      0 |     6 |    21      A scan of those, which is short.
//   result  before + the scan of each part alone

#include "base/arithmetic.h"
#include "ir/reducer.h"
#include "passes/decompose.h"
#include "passes/rewriting.h"

namespace rabbet::passes {
namespace {

Value scan_forwards(Builder& builder, const Node& node, Value x, Value initial, PartLength part_length) {
  const int64_t axis = node.attrs<ScanAttrs>().axis, length = x.dims()[axis], rank = x.type().rank();
  const auto scanned = [&](Value terms, Value start, int64_t along) {
    return builder
        .add({.op = Op::Scan, .operands = {terms, start}, .attributes = ScanAttrs{along}, .regions = node.regions})
        .result();
  };
  const int64_t part = part_length(x.dims(), axis), parts = ceil_divide(length, part);
  if (parts <= 1) return scanned(x, initial, axis);

  const Op op = combiner_of(*node.regions.front()).value();
  const Value identity = builder.constant(identity_of(op, x.element()).value());
  const auto padded = [&](Value array, int64_t low, int64_t high) {
    const Dims none(rank);
    return builder.pad(array, identity, {replaced(none, axis, low), replaced(none, axis, high), none});
  };
  const Value whole = padded(x, 0, parts * part - length), cut = split_axis(builder, whole, axis, parts);
  const Value before =
      scan_forwards(builder, node, padded(builder.reduce(op, cut, {axis + 1}), 1, -1), initial, part_length);
  const Value running = builder.binary(op, builder.broadcast(before, cut.dims(), other_axes(rank + 1, Dims{axis + 1})),
                                       scanned(cut, identity, axis + 1));
  return builder.slice_axis(builder.reshape(running, whole.dims()), axis, 0, length);
}

}  // namespace

Value scan_in_parts(Builder& builder, const Node& scan, PartLength part_length) {
  const auto [axis, reverse] = scan.attrs<ScanAttrs>();
  const Dims mirrored = reverse ? Dims{axis} : Dims{};
  const Value x = builder.reverse(scan.operand(0), mirrored);
  return builder.reverse(scan_forwards(builder, scan, x, scan.operand(1), part_length), mirrored);
}

}  // namespace rabbet::passes
