#include "passes/simplify/range.h"

#include <optional>

#include "ir/comparison.h"
#include "ir/reducer.h"

namespace rabbet::passes {
namespace {

using MaybeRange = std::optional<Range>;

constexpr int64_t kMaxScannedConstant = 4096;
constexpr Range kFalse{0, 0};
constexpr Range kTrue{1, 1};

MaybeRange range_of_literal(const Literal& literal) {
  const int64_t size = literal.type().size();
  if (size == 0 || size > kMaxScannedConstant) return std::nullopt;
  Range range{integer_at(literal, 0), integer_at(literal, 0)};
  for (int64_t i = 1; i < size; ++i) range = range | Range{integer_at(literal, i), integer_at(literal, i)};
  return range;
}

MaybeRange compare(Comparison direction, Range x, Range y) {
  const auto decide = [](bool always, bool never) {
    return always ? MaybeRange(kTrue) : never ? MaybeRange(kFalse) : std::nullopt;
  };
  const bool differ = x.high < y.low || y.high < x.low;
  const bool equal = x.is_exact() && y.is_exact() && !differ;
  switch (direction) {
    case Comparison::Eq: return decide(equal, differ);
    case Comparison::Ne: return decide(differ, equal);
    case Comparison::Lt: return decide(x.high < y.low, x.low >= y.high);
    case Comparison::Le: return decide(x.high <= y.low, x.low > y.high);
    default: return compare(mirrored(direction), y, x);
  }
}

Range minimum(Range x, Range y) { return {std::min(x.low, y.low), std::min(x.high, y.high)}; }
Range maximum(Range x, Range y) { return -minimum(-x, -y); }

MaybeRange multiply(Range x, Range y) {
  const Range narrow = limits_of(ElementType::S64);  // So that the products fit.
  if (!x.within(narrow) || !y.within(narrow)) return std::nullopt;
  const auto [low, high] = std::minmax({x.low * y.low, x.low * y.high, x.high * y.low, x.high * y.high});
  return Range{low, high};
}

// The range of a binary op's exact result, before it wraps.
MaybeRange arithmetic(Op op, Range x, Range y, int bits) {
  const bool is_plain_shift = x.low >= 0 && y.is_exact() && y.within({0, bits - 1});
  switch (op) {
    case Op::Add: return x + y;
    case Op::Subtract: return x + -y;
    case Op::Multiply: return multiply(x, y);
    case Op::Minimum: return minimum(x, y);
    case Op::Maximum: return maximum(x, y);
    case Op::Divide:
      if (y.is_exact() && y.low > 0) return Range{x.low / y.low, x.high / y.low};
      break;
    case Op::Remainder:
      if (y.low > 0) return Range{x.low >= 0 ? 0 : 1 - y.high, std::clamp<Wide>(x.high, 0, y.high - 1)};
      break;
    case Op::And:
      if (x.low >= 0 && y.low >= 0) return Range{0, std::min(x.high, y.high)};
      if (x.low >= 0 || y.low >= 0) return Range{0, x.low >= 0 ? x.high : y.high};
      break;
    case Op::ShiftRightArithmetic:
      // An arithmetic shift copies the top bit even of an unsigned number.
      if (x.high >> (bits - 1) > 0) break;
      [[fallthrough]];
    case Op::ShiftRightLogical:
      if (is_plain_shift) return Range{x.low >> static_cast<int>(y.low), x.high >> static_cast<int>(y.low)};
      break;
    default: break;
  }
  return std::nullopt;
}

MaybeRange unwrapped_range(const Node& node, FunctionRef<Range(Value)> range_of) {
  const auto operand = [&](size_t i) { return range_of(node.operand(i)); };
  if (node.op == Op::Constant) return range_of_literal(node.attrs<Literal>());
  if (node.op == Op::Iota) return Range{0, std::max<int64_t>(node.type().dims[node.attrs<AxisAttrs>().axis] - 1, 0)};
  if (node.operands.empty() || !has_range(node.operand(0).element())) return std::nullopt;
  if (has(node.op, kRearranges)) {
    Range all = operand(0);
    for (Value other : node.operands) all = all | range_of(other);
    return all;
  }
  switch (node.op) {
    case Op::Convert:
    case Op::Bitcast:
    case Op::DynamicSlice: return operand(0);
    case Op::Gather: return operand(0) | (contains(node.attrs<GatherAttrs>().slice_sizes, 0) ? Range{} : operand(0));
    case Op::DynamicUpdateSlice: return operand(0) | operand(1);
    case Op::Negate: return -operand(0);
    case Op::Abs: return maximum(maximum(operand(0), -operand(0)), {0, 0});
    case Op::Sign: return minimum(maximum(operand(0), {-1, -1}), {1, 1});
    case Op::Clz:
    case Op::Popcnt: return Range{0, bit_width(node.type().element)};
    case Op::Select: return operand(1) | operand(2);
    case Op::Clamp: return minimum(maximum(operand(0), operand(1)), operand(2));
    case Op::Compare: return compare(node.attrs<CompareAttrs>().direction, operand(0), operand(1));
    default: break;
  }
  if (node.operands.size() != 2 || !has(node.op, kElementwise)) return std::nullopt;
  return arithmetic(node.op, operand(0), operand(1), bit_width(node.type().element));
}

// The range of a result other than the node's first. Most of those are indices, as of a sort, a top-k or an argmax.
MaybeRange range_of_indices(Value value, FunctionRef<Range(Value)> range_of) {
  const Node& node = *value.node;
  if (node.op == Op::Sort) return range_of(node.operand(value.index));
  if (node.op == Op::TopK) return Range{0, std::max<int64_t>(node.operand(0).dims().back() - 1, 0)};
  if (node.op == Op::Lu) return Range{0, std::max<int64_t>(node.type().dims.end()[-2] - (value.index == 3 ? 0 : 1), 0)};
  if (node.op == Op::Reduce && arg_extremum_of(*node.regions[0]))
    return range_of(node.operand(1)) | range_of(node.operand(3));
  return std::nullopt;
}

}  // namespace

Range limits_of(ElementType element) {
  const Wide count = Wide{1} << bit_width(element);
  if (element == ElementType::Pred) return {0, 1};
  return is(element, kSigned) ? Range{-count / 2, count / 2 - 1} : Range{0, count - 1};
}

Wide integer_at(const Literal& literal, int64_t index) {
  const int64_t value = literal.integer(index);
  return literal.type().element == ElementType::U64 ? Wide{static_cast<uint64_t>(value)} : Wide{value};
}

Literal integer_scalar(ElementType element, Wide value) {
  const Range limits = limits_of(element);
  return Literal::scalar_bits(element, static_cast<uint64_t>(value & (limits.high - limits.low)));
}

Range infer_range(Value value, FunctionRef<Range(Value)> range_of) {
  const Range limits = limits_of(value.element());
  const MaybeRange range =
      value.index == 0 ? unwrapped_range(*value.node, range_of) : range_of_indices(value, range_of);
  return range && range->within(limits) ? *range : limits;
}

}  // namespace rabbet::passes
