#include <optional>

#include "eval/elements.h"
#include "eval/ops.h"
#include "eval/region.h"
#include "ir/reducer.h"

namespace rabbet::eval {
namespace {

// The op, if `terms` terms are to be combined with more digits than the element type has.
std::optional<Op> wide_combiner(const Node& node, int64_t terms) {
  if (terms <= kShortSum || node.types.size() != 1 || !is(node.type().element, kFloat | kComplex)) return std::nullopt;
  const std::optional<Op> op = combiner_of(*node.regions[0]);
  return op == Op::Add || (op == Op::Multiply && is(node.type().element, kFloat)) ? op : std::nullopt;
}

// The running value of a reduction, from elements of `inputs` to elements of the node's results.
//
// A long floating-point reduction would accumulate rounding error, so it is done pairwise. Terms are combined in
// blocks, and two subtotals of equally many blocks are merged as soon as there are two. After 7 blocks the subtotals
// are of 4, 2 and 1. Terms keep their order.
class Fold {
 public:
  Fold(const Node& node, Operands inputs, Operands inits, int64_t terms, const Hooks& hooks)
      : body_(*node.regions[0], hooks),
        element_(node.type().element),
        wide_op_(wide_combiner(node, terms)),
        block_(rounds(*node.regions[0]) && !node.has_effects() ? kLongestChain : INT64_MAX),
        inputs_(elements_of(inputs)),
        results_(elements_of(node.types)) {
    for (const Literal& init : inits) init_.values.push_back(Elements(init).get(0));
    if (wide_op_) init_.wide = widen(element_, init_.values[0]);
    term_ = init_;
  }

  void restart() {
    current_ = init_;
    count_ = 0;
    finished_.clear();
  }

  void include(int64_t offset) {
    for (size_t k = 0; k < inputs_.size(); ++k) term_.values[k] = inputs_[k].get(offset);
    if (wide_op_) term_.wide = widen(element_, term_.values[0]);
    if (count_ > 0 && count_ % block_ == 0) {
      finish_block();
      current_ = term_;
    } else {
      combine(current_, term_, current_);
    }
    ++count_;
  }

  void store(int64_t offset) {
    result_ = current_;
    if (!finished_.empty()) combine(finished_.back().so_far, current_, result_);
    if (wide_op_) result_.values[0] = narrow(element_, result_.wide);
    for (size_t k = 0; k < results_.size(); ++k) results_[k].set(offset, result_.values[k]);
  }

  Literals results() const { return literals_of(results_); }

 private:
  struct Total {
    std::vector<Scalar> values;
    WideComplex wide;  // Used instead of `values` if there is a wide op.
  };

  struct Subtotal {
    Total own;
    Total so_far;  // `own` combined with all the subtotals before it.
  };

  void combine(const Total& first, const Total& second, Total& result) {
    if (wide_op_) {
      result.wide = wide_op_ == Op::Add ? first.wide + second.wide : first.wide.real() * second.wide.real();
      return;
    }
    const size_t count = inputs_.size();
    for (size_t k = 0; k < count; ++k) {
      body_.set_argument(k, first.values[k]);
      body_.set_argument(count + k, second.values[k]);
    }
    body_.run();
    for (size_t k = 0; k < count; ++k) result.values[k] = body_.result(k);
  }

  void finish_block() {
    for (int64_t blocks = count_ / block_; blocks % 2 == 0; blocks /= 2) {
      combine(finished_.back().own, current_, current_);
      finished_.pop_back();
    }
    Subtotal next = {current_, current_};
    if (!finished_.empty()) combine(finished_.back().so_far, current_, next.so_far);
    finished_.push_back(std::move(next));
  }

  Region body_;
  ElementType element_;
  std::optional<Op> wide_op_;
  int64_t block_;
  std::vector<Elements> inputs_, results_;
  Total init_, term_, current_, result_;
  int64_t count_ = 0;
  std::vector<Subtotal> finished_;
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

// A walk over the first element of each window, for a padded operand of `dims` and a result of `result_dims`.
Walk window_origins(const Window& window, const Dims& dims, const Dims& result_dims) {
  Dims strides = strides_of(dims);
  for (size_t axis = 0; axis < dims.size(); ++axis) strides[axis] *= window[axis].stride;
  return {result_dims, strides};
}

// A walk over the elements of one window, in a padded array of `dims`.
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
