// JAX turns the pivots of an LU into a permutation with this loop, on gathers and scatters if there is a batch:
//
//   order = iota
//   for i < k:  j = pivots[i];  order[i], order[j] = order[j], order[i]
//
// An Lu gives the same for next to nothing. The loop is matched from its result backwards.

#include <algorithm>
#include <optional>

#include "ir/cost.h"
#include "passes/algebra/matrices.h"
#include "passes/rewriting.h"

namespace rabbet::passes {
namespace {

std::optional<int64_t> integer_splat(Value x) {
  return splat_of(x) != nullptr && is(x.element(), kSigned) ? std::optional(splat_of(x)->integer(0)) : std::nullopt;
}

// Whether `x` is `base` plus `offset`.
bool is_sum(Value x, Value base, int64_t offset) {
  return x.op() == Op::Add && x->operand(0) == base && integer_splat(x->operand(1)) == offset;
}

// The Lu for which `x` is (pivots + 1) - 1, a round trip through LAPACK's numbering from 1. Null if there is none.
const Node* lu_of(Value x) {
  if (x.op() != Op::Add || x->operand(0).op() != Op::Add) return nullptr;
  const Value pivots = x->operand(0)->operand(0);
  const bool cancels = is_sum(x, x->operand(0), -1) && is_sum(x->operand(0), pivots, 1);
  return cancels && pivots.op() == Op::Lu && pivots.index == 1 ? pivots.node : nullptr;
}

// A read or a write of one element for each matrix, at `place` along the last axis of `array`.
struct Access {
  Value array, place, written;
};

// Matches the loop's body. The values that it follows have one element for each matrix, or one for all of them, so it
// can ignore reshapes.
class Body {
 public:
  Body(Values counters, Value pivots, Value order) : counters_(std::move(counters)), pivots_(pivots), order_(order) {}

  bool swaps(Value result) const {
    const std::optional<Access> second = access(result);
    const std::optional<Access> first = second && second->written ? access(second->array) : std::nullopt;
    return first && first->written && first->array == order_ && is_counter(first->place) && is_pivot(second->place) &&
           reads(first->written, order_, &Body::is_pivot) && reads(second->written, order_, &Body::is_counter);
  }

 private:
  // Strips from `x` any reshapes, and the checks for a negative or too large index, which can never fail here.
  Value plain(Value x) const {
    while (x.op() == Op::Reshape) x = x->operand(0);
    const std::optional<bool> choice = x.op() == Op::Select ? decide(x->operand(0)) : std::nullopt;
    return choice ? plain(x->operand(*choice ? 1 : 2)) : x;
  }

  std::optional<bool> decide(Value test) const {
    while (test.op() == Op::Reshape || (test.op() == Op::Broadcast && test->operand(0).type().rank() == 0))
      test = test->operand(0);
    if (test.op() == Op::And && decide(test->operand(0)) == true) return decide(test->operand(1));
    if (test.op() != Op::Compare || !(is_counter(test->operand(0)) || is_pivot(test->operand(0)))) return std::nullopt;
    const Comparison direction = test->attrs<CompareAttrs>().direction;
    const std::optional<int64_t> bound = integer_splat(test->operand(1));
    if (bound == 0 && (direction == Comparison::Lt || direction == Comparison::Ge)) return direction == Comparison::Ge;
    return direction == Comparison::Le && bound == order_.dims().back() - 1 ? std::optional(true) : std::nullopt;
  }

  bool is_counter(Value x) const {
    x = plain(x);
    return std::ranges::count(counters_, x) > 0 || (x.op() == Op::Convert && is(x.element(), kSigned) &&
                                                    bit_width(x.element()) >= 32 && is_counter(x->operand(0)));
  }
  bool is_pivot(Value x) const { return reads(x, pivots_, &Body::is_counter); }

  bool reads(Value x, Value array, bool (Body::*is_place)(Value) const) const {
    const std::optional<Access> read = access(plain(x));
    return read && !read->written && read->array == array && (this->*is_place)(read->place);
  }

  std::optional<Access> access(Value x) const {
    const int64_t last = order_.type().rank() - 1;
    const Dims column = replaced(order_.dims(), last, 1), batch = all_axes(last);
    const Values& operands = x->operands;
    const auto is_batched = [&](const IndexingAxes& axes) {
      return axes.operand_batching == batch && axes.indices_batching == batch && axes.indexed == Dims{last} &&
             axes.index_vector == last && operands[1].dims() == column;
    };
    switch (x.op()) {
      case Op::DynamicSlice:
        if (x.dims() != column) break;
        return Access{operands[0], operands.back()};
      case Op::DynamicUpdateSlice:
        if (operands[1].dims() != column) break;
        return Access{operands[0], operands.back(), operands[1]};
      case Op::Gather:
        if (!is_batched(x->attrs<GatherAttrs>().axes) || x.type().size() != product(column)) break;
        return Access{operands[0], operands[1]};
      case Op::Scatter: {
        const Graph& region = *x->regions[0];
        if (operands.size() != 3 || !is_batched(x->attrs<ScatterAttrs>().axes)) break;
        if (operands[2].type().size() != product(column) || region.results[0] != region.parameters[1]) break;
        return Access{operands[0], operands[1], operands[2]};
      }
      default: break;
    }
    return std::nullopt;
  }

  Values counters_;
  Value pivots_, order_;
};

}  // namespace

Values with_permutation_from_lu(Builder& builder, const Node& loop) {
  const Graph& body = *loop.regions[1];
  const auto find = [&](FunctionRef<bool(size_t)> fits) {
    size_t carry = 0;
    while (carry < loop.operands.size() && !fits(carry)) ++carry;
    return carry;
  };
  const size_t pivots = find([&](size_t i) { return lu_of(loop.operand(i)) != nullptr && passes_through(body, i); });
  if (pivots == loop.operands.size()) return {};
  const Value permutation = lu_of(loop.operand(pivots))->result(2);
  Values counters;
  for (size_t i = 0; i < loop.operands.size(); ++i) {
    if (integer_splat(loop.operand(i)) == 0 && is_sum(body.results[i], body.parameters[i], 1))
      counters.push_back(body.parameters[i]);
  }
  const size_t order = find([&](size_t i) {
    const Value start = loop.operand(i);
    return start.op() == Op::Iota && start.type() == permutation.type() &&
           start->attrs<AxisAttrs>().axis == column_axis(start);
  });
  if (order == loop.operands.size() || trip_count(loop) != loop.operand(pivots).dims().back()) return {};
  if (!Body(std::move(counters), body.parameters[pivots], body.parameters[order]).swaps(body.results[order])) return {};
  Values results = builder.add(loop).results();
  results[order] = permutation;
  return results;
}

}  // namespace rabbet::passes
