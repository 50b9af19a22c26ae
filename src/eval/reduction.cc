#include <optional>

#include "eval/elements.h"
#include "eval/ops.h"
#include "eval/region.h"
#include "ir/reducer.h"

namespace rabbet::eval {
namespace {

// The op, if `terms` terms are to be combined with more digits than the element type has.
std::optional<Op> wide_combiner(const Node& node, int64_t terms) {
  if (terms <= kShortSum || node.types.size() != 1) return std::nullopt;
  const ElementType element = node.type().element;
  const std::optional<Op> op = combiner_of(*node.regions[0]);
  if (op == Op::Add && is(element, kFloat | kComplex)) return op;
  if (op == Op::Multiply && is_narrow_float(element)) return op;
  return std::nullopt;
}

// The running value of a reduction, from elements of `inputs` to elements of the node's results.
class Fold {
 public:
  Fold(const Node& node, Operands inputs, Operands inits, int64_t terms, const Hooks& hooks)
      : body_(*node.regions[0], hooks),
        element_(node.type().element),
        wide_op_(wide_combiner(node, terms)),
        inputs_(elements_of(inputs)),
        results_(elements_of(node.types)) {
    for (const Literal& init : inits) inits_.push_back(Elements(init).get(0));
  }

  void restart() {
    values_ = inits_;
    if (wide_op_) wide_value_ = widen(element_, inits_[0]);
  }

  void include(int64_t offset) {
    if (wide_op_) {
      const WideComplex term = widen(element_, inputs_[0].get(offset));
      wide_value_ = wide_op_ == Op::Add ? wide_value_ + term : wide_value_.real() * term.real();
      return;
    }
    const size_t count = values_.size();
    for (size_t k = 0; k < count; ++k) {
      body_.set_argument(k, values_[k]);
      body_.set_argument(count + k, inputs_[k].get(offset));
    }
    body_.run();
    for (size_t k = 0; k < count; ++k) values_[k] = body_.result(k);
  }

  void store(int64_t offset) {
    if (wide_op_) values_[0] = narrow(element_, wide_value_);
    for (size_t k = 0; k < values_.size(); ++k) results_[k].set(offset, values_[k]);
  }

  Literals results() const { return literals_of(results_); }

 private:
  Region body_;
  ElementType element_;
  std::optional<Op> wide_op_;
  std::vector<Elements> inputs_, results_;
  std::vector<Scalar> inits_, values_;
  WideComplex wide_value_;
};

// Each result combines the elements at the offsets of `terms` from one of `origins`.
Literals fold_each(const Node& node, Operands inputs, Operands inits, Walk origins, Walk terms, const Hooks& hooks) {
  Fold fold(node, inputs, inits, terms.size(), hooks);
  for (int64_t i = 0; i < origins.size(); ++i) {
    const int64_t origin = origins.next();
    fold.restart();
    for (int64_t k = 0; k < terms.size(); ++k) fold.include(origin + terms.next());
    fold.store(i);
  }
  return fold.results();
}

// Over the first elements of the windows that make an array of `result_dims` from a padded one of `dims`.
Walk window_origins(const Window& window, const Dims& dims, const Dims& result_dims) {
  Dims strides = strides_of(dims);
  for (size_t axis = 0; axis < dims.size(); ++axis) strides[axis] *= window[axis].stride;
  return {result_dims, strides};
}

// Over one window of a padded array of `dims`.
Walk window_elements(const Window& window, const Dims& dims) {
  Dims sizes(dims.size());
  Dims strides = strides_of(dims);
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    sizes[axis] = window[axis].size;
    strides[axis] *= window[axis].window_dilation;
  }
  return {sizes, strides};
}

}  // namespace

Literals reduce(const Node& node, Operands operands, const Hooks& hooks) {
  const size_t count = node.types.size();
  const Type& type = operands[0].type();
  const Dims& axes = node.attrs<AxesAttrs>().axes;
  return fold_each(node, operands.first(count), operands.last(count),
                   Walk::along(type.dims, other_axes(type.rank(), axes)), Walk::along(type.dims, axes), hooks);
}

Literals reduce_window(const Node& node, Operands operands, const Hooks& hooks) {
  const size_t count = node.types.size();
  const Window& window = node.attrs<Window>();
  Literals padded;
  for (size_t k = 0; k < count; ++k) padded.push_back(pad_for_window(operands[k], operands[count + k], window));
  const Dims& dims = padded[0].type().dims;
  return fold_each(node, padded, operands.last(count), window_origins(window, dims, node.type().dims),
                   window_elements(window, dims), hooks);
}

Literals scan(const Node& node, Operands operands, const Hooks& hooks) {
  const size_t count = node.types.size();
  const auto [axis, reverse] = node.attrs<ScanAttrs>();
  const Type& type = node.type();
  const int64_t length = type.dims[axis];
  const int64_t stride = strides_of(type.dims)[axis];
  Fold fold(node, operands.first(count), operands.last(count), length, hooks);
  Walk lines = Walk::along(type.dims, other_axes(type.rank(), Dims{axis}));
  for (int64_t i = 0; i < lines.size(); ++i) {
    const int64_t origin = lines.next();
    fold.restart();
    for (int64_t k = 0; k < length; ++k) {
      const int64_t offset = origin + (reverse ? length - 1 - k : k) * stride;
      fold.include(offset);
      fold.store(offset);
    }
  }
  return fold.results();
}

Literal select_and_scatter(const Node& node, Operands operands, const Hooks& hooks) {
  constexpr uint64_t kPadding = ~uint64_t{0};
  const Window& window = node.attrs<Window>();
  const Type& type = node.type();
  const Elements input(operands[0]);
  const Elements source(operands[1]);
  Elements result(broadcast(operands[2], type.dims, {}));
  if (operands[1].type().size() == 0) return result.literal();

  // Windows slide over the offsets of the operand's elements, so that padding is told apart and never selected.
  const Literal counted = iota({ElementType::U64, {type.size()}}, 0).viewed_as(type.with(ElementType::U64));
  const Elements offsets(pad_for_window(counted, Literal::scalar_bits(ElementType::U64, kPadding), window));
  const Dims& padded_dims = offsets.literal().type().dims;
  Walk origins = window_origins(window, padded_dims, operands[1].type().dims);
  Walk candidates = window_elements(window, padded_dims);
  Region keeps_first(*node.regions[0], hooks);
  Region combine(*node.regions[1], hooks);
  for (int64_t i = 0; i < origins.size(); ++i) {
    const int64_t origin = origins.next();
    uint64_t selected = kPadding;
    for (int64_t k = 0; k < candidates.size(); ++k) {
      const uint64_t candidate = offsets.get(origin + candidates.next()).real;
      if (candidate == kPadding) continue;
      if (selected == kPadding || keeps_first(input.get(selected), input.get(candidate)).real == 0)
        selected = candidate;
    }
    if (selected != kPadding) result.set(selected, combine(result.get(selected), source.get(i)));
  }
  return result.literal();
}

}  // namespace rabbet::eval
