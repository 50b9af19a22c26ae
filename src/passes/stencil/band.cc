#include "passes/stencil/band.h"

#include <algorithm>

#include "passes/partition/factors.h"
#include "passes/rewriting.h"

namespace rabbet::passes {
namespace {

constexpr int64_t kNone = -1;
// No shift, and no piece at an end, may have more rows.
constexpr int64_t kMostShift = 16;

// Which rows of a long value may be wrong.
struct Errors {
  int64_t low = 0, high = 0;    // Around a seam, relative to where that is in the carries.
  int64_t top = 0, bottom = 0;  // At the ends of a window, from being treated as boundaries.

  // The errors once `before` and `after` rows are added at the two ends. Negative numbers take rows away.
  Errors framed(int64_t before, int64_t after) const {
    return {low + before, high + before, std::max<int64_t>(top + before, 0), std::max<int64_t>(bottom + after, 0)};
  }
  Errors operator|(const Errors& other) const {
    return {std::min(low, other.low), std::max(high, other.high), std::max(top, other.top),
            std::max(bottom, other.bottom)};
  }
};

// The start of an update along `axis`, if that is a constant at which the update fits.
std::optional<int64_t> start_of_update(const Node& update, int64_t axis) {
  const Literal* start = splat_of(update.operand(2 + axis));
  const int64_t last = update.type().dims[axis] - update.operand(1).dims()[axis];
  return start && start->integer(0) >= 0 && start->integer(0) <= last ? std::optional(start->integer(0)) : std::nullopt;
}

// The axis of each of the node's arrays along which its rows run, given that of one operand.
std::optional<Dims> row_axes(const Node& node, size_t operand, int64_t axis, int64_t rows) {
  std::vector<Type> types = types_of(node.operands);
  types.insert(types.end(), node.types.begin(), node.types.end());
  Dims axes(types.size(), kNone);
  const bool shifts = node.op == Op::Slice || node.op == Op::Pad || node.op == Op::Concatenate ||
                      node.op == Op::DynamicUpdateSlice || node.op == Op::ReduceWindow;
  if (shifts) {
    for (size_t i = 0; i < types.size(); ++i) {
      if (axis < types[i].rank() && 2 * types[i].dims[axis] > rows) axes[i] = axis;
    }
    return axes;
  }
  if (node.op == Op::Convolution && operand == 0) {
    const auto& attrs = node.attrs<ConvolutionAttrs>();
    const int64_t spatial = positions_in(attrs.input_spatial, {axis})[0];
    if (spatial < std::ssize(attrs.window)) return Dims{axis, kNone, attrs.output_spatial[spatial]};
  }
  const Factoring factoring = factoring_of(node);
  const Dims& factors = factoring.arrays[operand][axis];
  if (factors.size() != 1 || factoring.sizes[factors[0]] != types[operand].dims[axis]) return std::nullopt;
  for (size_t i = 0; i < types.size(); ++i) {
    for (int64_t other = 0; other < types[i].rank(); ++other) {
      if (factoring.arrays[i][other] == factors && types[i].dims[other] == factoring.sizes[factors[0]]) axes[i] = other;
    }
    if (i >= node.operands.size() && axes[i] == kNone) return std::nullopt;
  }
  return axes;
}

std::optional<Dims> row_axes(const Node& node, const Band& band) {
  const auto is_long = [&](Value x) { return band.axes[x.id()] != kNone; };
  const auto first = std::ranges::find_if(node.operands, is_long);
  if (first == node.operands.end()) return Dims(node.operands.size() + node.types.size(), kNone);
  return row_axes(node, first - node.operands.begin(), band.axes[first->id()], band.rows);
}

class Analysis {
 public:
  Analysis(const Graph& body, int64_t rows)
      : body_(body),
        band_{Dims(body.value_count, kNone), std::vector<bool>(body.value_count), rows},
        errors_(body.value_count) {}

  std::optional<Band> run(const Dims& carry_axes) && {
    for (size_t i = 0; i < carry_axes.size(); ++i) {
      band_.axes[body_.parameters[i].id()] = carry_axes[i];
      band_.varies[body_.parameters[i].id()] = carry_axes[i] != kNone;
    }
    for (const auto& node : body_.nodes) {
      if (!visit(*node)) return std::nullopt;
    }
    for (size_t i = 0; i < carry_axes.size(); ++i) {
      const int id = body_.results[i].id();
      if (band_.axes[id] != carry_axes[i] || band_.varies[id] != (carry_axes[i] != kNone)) return std::nullopt;
      const auto [low, high, top, bottom] = errors_[id];
      band_.reach = std::max({band_.reach, -low, high, top, bottom});
    }
    return std::move(band_);
  }

 private:
  bool visit(const Node& node) {
    if (node.has_effects() || node.op == Op::CustomCall) return false;
    if (std::ranges::none_of(node.operands, [&](Value x) { return band_.varies[x.id()]; })) return true;
    const std::optional<Dims> axes = row_axes(node, band_);
    if (!axes) return false;
    std::optional<Errors> errors;
    for (size_t i = 0; i < node.operands.size(); ++i) {
      const Value operand = node.operand(i);
      const int64_t axis = (*axes)[i];
      if (band_.varies[operand.id()] && band_.axes[operand.id()] != axis) return false;
      // A short piece of the carries may go to an end of a long array, but not along it.
      const bool goes_to_an_end = node.op == Op::Concatenate || (node.op == Op::DynamicUpdateSlice && i == 1);
      if (band_.varies[operand.id()] && axis == kNone && axes->back() != kNone && !goes_to_an_end) return false;
      if (axis == kNone) continue;
      const std::optional<Errors> moved = move(node, i, axis, errors_[operand.id()]);
      if (!moved) return false;
      errors = errors ? *errors | *moved : *moved;
      note(operand.dims()[axis] - band_.rows);
    }
    for (const Value result : node.results()) {
      const int64_t axis = (*axes)[node.operands.size() + result.index];
      band_.varies[result.id()] = true;
      band_.axes[result.id()] = axis;
      if (axis == kNone && errors && node.op != Op::Slice) return false;
      if (axis == kNone) continue;
      errors_[result.id()] = *errors;
      for (const int64_t rows :
           {result.dims()[axis] - band_.rows, errors->low, errors->high, errors->top, errors->bottom})
        note(rows);
    }
    return band_.margin <= 4 * kMostShift;
  }

  void note(int64_t rows) { band_.margin = std::max(band_.margin, std::abs(rows)); }

  // What the errors of a long operand become in the result.
  std::optional<Errors> move(const Node& node, size_t operand, int64_t axis, const Errors& errors) {
    const int64_t length = node.operand(operand).dims()[axis];
    const auto placed_at = [&](int64_t start) { return errors.framed(start, node.type().dims[axis] - start - length); };
    // Whether rows `start` to `end` of the operand lie at one of its ends.
    const auto is_at_an_end = [&](int64_t start, int64_t end) {
      note(std::min(end, length - start));
      return std::min(end, length - start) <= kMostShift;
    };
    switch (node.op) {
      case Op::Slice: {
        const auto& [starts, limits, strides] = node.attrs<SliceAttrs>();
        if (strides[axis] != 1) return std::nullopt;
        if (2 * node.type().dims[axis] > band_.rows) return placed_at(-starts[axis]);
        return is_at_an_end(starts[axis], limits[axis]) ? std::optional(errors) : std::nullopt;
      }
      case Op::Pad:
        if (node.attrs<PadAttrs>().interior[axis] != 0) return std::nullopt;
        return placed_at(node.attrs<PadAttrs>().low[axis]);
      case Op::Concatenate: {
        int64_t start = 0;
        for (size_t i = 0; i < operand && node.attrs<AxisAttrs>().axis == axis; ++i)
          start += node.operand(i).dims()[axis];
        return placed_at(start);
      }
      case Op::DynamicUpdateSlice: {
        const std::optional<int64_t> start = start_of_update(node, axis);
        if (!start) return std::nullopt;
        const int64_t end = *start + node.operand(1).dims()[axis];
        if (operand == 1) return placed_at(*start);
        if (2 * (end - *start) > band_.rows) return errors;
        if (!is_at_an_end(*start, end)) return std::nullopt;
        return errors | (end <= kMostShift ? Errors{errors.low, errors.high, end, 0}
                                           : Errors{errors.low, errors.high, 0, length - *start});
      }
      case Op::ReduceWindow: return through_window(node.attrs<Window>()[axis], errors);
      case Op::Convolution: {
        const auto& attrs = node.attrs<ConvolutionAttrs>();
        const int64_t spatial = positions_in(attrs.input_spatial, {axis})[0];
        return operand == 0 && spatial < std::ssize(attrs.window) ? through_window(attrs.window[spatial], errors)
                                                                  : errors;
      }
      default: return errors;
    }
  }

  static std::optional<Errors> through_window(const WindowAxis& window, const Errors& errors) {
    if (window.stride != 1 || window.base_dilation != 1) return std::nullopt;
    Errors padded = errors.framed(window.pad_low, window.pad_high);
    padded.low -= (window.size - 1) * window.window_dilation;
    return padded;
  }

  const Graph& body_;
  Band band_;
  std::vector<Errors> errors_;  // By value.
};

// Once `cut` rows are removed, positions in the second half of a long array move up by that many.
void shorten_attributes(Builder& builder, Node& node, const Node& original, const Dims& axes, int64_t cut) {
  const int64_t axis = axes[0];
  if (axis == kNone) return;
  if (node.op == Op::Slice) {
    SliceAttrs attrs = node.attrs<SliceAttrs>();
    for (int64_t* bound : {&attrs.starts[axis], &attrs.limits[axis]})
      *bound -= 2 * *bound > original.operand(0).dims()[axis] ? cut : 0;
    node.attributes = std::move(attrs);
  } else if (node.op == Op::DynamicUpdateSlice) {
    const int64_t start = start_of_update(original, axis).value_or(0);
    Value& operand = node.operands[2 + axis];
    if (2 * start > original.type().dims[axis])
      operand = builder.splat(operand.type(), static_cast<double>(start - cut));
  }
}

}  // namespace

std::optional<Band> find_band(const Graph& body, const Dims& carry_axes, int64_t rows) {
  return Analysis(body, rows).run(carry_axes);
}

Values build_shorter(Builder& builder, const Graph& body, const Band& band, int64_t cut, const Values& carries,
                     FunctionRef<Value(Value, int64_t)> window_of) {
  Values table(body.value_count);
  for (size_t i = 0; i < carries.size(); ++i) table[body.parameters[i].id()] = carries[i];
  for (const auto& node : body.nodes) {
    if (node->op == Op::Parameter) continue;
    builder.set_location(node->location);
    if (!band.varies[node->first_value]) {
      copy_node(builder, *node, table);
      continue;
    }
    const Dims axes = row_axes(*node, band).value();
    Values operands = looked_up(table, node->operands);
    for (size_t i = 0; i < operands.size(); ++i) {
      if (axes[i] != kNone && !band.varies[node->operand(i).id()]) operands[i] = window_of(operands[i], axes[i]);
    }
    Node shorter = respecified(*node, std::move(operands), node->regions);
    for (size_t i = 0; i < shorter.types.size(); ++i) {
      if (const int64_t axis = axes[node->operands.size() + i]; axis != kNone) shorter.types[i].dims[axis] -= cut;
    }
    shorten_attributes(builder, shorter, *node, axes, cut);
    std::ranges::copy(builder.add(shrunk(shorter, shorter.operands, shorter.types)).results(),
                      table.begin() + node->first_value);
  }
  return looked_up(table, body.results);
}

}  // namespace rabbet::passes
