#include "formats/scans.h"

#include <optional>

#include "ir/counted_loop.h"
#include "ir/reducer.h"
#include "ir/term.h"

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

std::optional<Values> as_running_reduction(Builder& builder, const SteppedScan& scan) {
  const Graph& step = *scan.step;
  const ScanAttrs attrs = scan.attrs;
  if (scan.inputs.size() != 1 || scan.carries.size() != 1 || step.results.size() != 2 || step.has_effects)
    return std::nullopt;
  const Value input = scan.inputs[0], carry = scan.carries[0], next = step.results[0];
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
  const GraphPtr region = region_of(next, step.parameters[0], step.parameters[1], scan.is_associative);
  if (!region || initial.type().rank() != 0) return std::nullopt;

  const Value scanned =
      builder.add({.op = Op::Scan, .operands = {input, initial}, .attributes = attrs, .regions = {region}}).result();
  const int64_t last = attrs.reverse ? 0 : length - 1;
  return Values{scanned, builder.reshape(builder.slice_axis(scanned, attrs.axis, last, last + 1), slice.dims)};
}

// The loop's state is the outputs and the carries, followed by the captures and the inputs, which it leaves unchanged.
Values as_loop(Builder& builder, const SteppedScan& scan, const Location& where) {
  const int64_t axis = scan.attrs.axis, length = scan.inputs.front().dims()[axis];
  const int64_t input_count = std::ssize(scan.inputs);
  const int64_t output_count = std::ssize(scan.step->results) - std::ssize(scan.carries);
  Values state;
  for (const Value slice : std::span(scan.step->results).first(output_count)) {
    Type type = slice.type();
    if (axis > type.rank()) throw invalid(where, "scan: slices of {} cannot be stacked along axis {}", type, axis);
    type.dims.insert(type.dims.begin() + axis, length);
    state.push_back(builder.splat(type, 0));
  }
  for (const Values* part : {&scan.carries, &scan.captures, &scan.inputs})
    state.insert(state.end(), part->begin(), part->end());

  const auto advance = [&](Builder& body, Value counter, Values next) {
    const Term trip(body, counter), position = scan.attrs.reverse ? static_cast<double>(length - 1) - trip : trip;
    const auto starts_in = [&](Value array) {
      Values starts(array.dims().size(), position.filled(0));
      starts[axis] = position;
      return starts;
    };
    const auto slice_dims = [&](Value array) {
      Dims dims = array.dims();
      dims[axis] = 1;
      return dims;
    };
    Values arguments;
    for (const Value input : std::span(next).last(input_count)) {
      const Value slice = body.dynamic_slice(input, starts_in(input), slice_dims(input));
      arguments.push_back(body.reshape(slice, pick(input.dims(), other_axes(input.type().rank(), Dims{axis}))));
    }
    arguments.insert(arguments.end(), next.begin() + output_count, next.end() - input_count);
    const Values results = body.add({.op = Op::Call, .operands = arguments, .regions = {scan.step}}).results();
    std::copy(results.begin() + output_count, results.end(), next.begin() + output_count);
    for (int64_t i = 0; i < output_count; ++i)
      next[i] = body.dynamic_update_slice(next[i], body.reshape(results[i], slice_dims(next[i])), starts_in(next[i]));
    return next;
  };
  if (length > 0) state = counted_loop(builder, length, state, advance);
  state.resize(scan.step->results.size());
  return state;
}

}  // namespace

Values add_scan(Builder& builder, const SteppedScan& scan, const Location& where) {
  const int64_t axis = scan.attrs.axis;
  for (const Value input : scan.inputs) {
    if (axis < 0 || axis >= input.type().rank() || input.dims()[axis] != scan.inputs.front().dims()[axis])
      throw invalid(where, "scan: each input must have an axis {}, all of one size, got {}", axis, input.type());
  }
  if (scan.step->results.size() < scan.carries.size()) throw invalid(where, "scan: the step must return the carries");
  if (std::optional<Values> scanned = as_running_reduction(builder, scan)) return *std::move(scanned);
  return as_loop(builder, scan, where);
}

}  // namespace rabbet::formats
