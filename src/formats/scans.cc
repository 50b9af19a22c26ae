#include "formats/scans.h"

#include "ir/reducer.h"

namespace rabbet::formats {
namespace {

// Returns the scalar combiner that computes `next` from a carry and an input, or null if there is none.
GraphPtr region_of(Value next, Value input, Value carry, bool is_associative) {
  // The HLO printer writes the step of an Op::Scan as such a map.
  if (next.op() == Op::Map && next->operands == Values{carry, input}) return next->regions.front();
  const bool joins_them = next->operands == Values{carry, input} || next->operands == Values{input, carry};
  const bool may_reassociate = is_associative && identity_of(next.op(), next.element());
  return joins_them && may_reassociate ? combining_region(next.op(), next.element()) : nullptr;
}

}  // namespace

std::optional<Values> as_running_reduction(Builder& builder, const Graph& step, const Values& operands, ScanAttrs attrs,
                                           bool is_associative) {
  if (operands.size() != 2 || step.results.size() != 2 || step.has_effects) return std::nullopt;
  const Value input = operands[0], carry = operands[1], next = step.results[0];
  const int64_t length = input.dims()[attrs.axis];
  const Type slice = {input.element(), pick(input.dims(), other_axes(input.type().rank(), Dims{attrs.axis}))};
  if (length == 0 || carry.type() != slice || step.parameter_types() != std::vector{slice, slice} ||
      step.results[1] != next) {
    return std::nullopt;
  }
  const Literal* constant = splat_of(carry);
  const Value initial = carry.op() == Op::Broadcast ? carry->operand(0)
                        : constant                  ? builder.constant(*constant)
                                                    : carry;
  const GraphPtr region = region_of(next, step.parameters[0], step.parameters[1], is_associative);
  if (!region || initial.type().rank() != 0) return std::nullopt;

  const Value scanned =
      builder.add({.op = Op::Scan, .operands = {input, initial}, .attributes = attrs, .regions = {region}}).result();
  const int64_t last = attrs.reverse ? 0 : length - 1;
  return Values{scanned, builder.reshape(builder.slice_axis(scanned, attrs.axis, last, last + 1), slice.dims)};
}

}  // namespace rabbet::formats
