#include "formats/known_integers.h"

#include <algorithm>
#include <unordered_map>

#include "ir/comparison.h"
#include "ir/open_size.h"

namespace rabbet::formats {
namespace {

constexpr int64_t kMaxElements = 1024;

using Known = std::optional<int64_t>;

Known apply(const Node& node, int64_t a, int64_t b, int64_t c) {
  int64_t result = 0;
  switch (node.op) {
    case Op::Convert: return node.type().element == ElementType::Pred ? a != 0 : a;
    case Op::Negate: return -a;
    case Op::Abs: return std::abs(a);
    case Op::Sign: return (a > 0) - (a < 0);
    case Op::Not: return node.type().element == ElementType::Pred ? 1 - a : ~a;
    case Op::Add: return __builtin_add_overflow(a, b, &result) ? Known{} : result;
    case Op::Subtract: return __builtin_sub_overflow(a, b, &result) ? Known{} : result;
    case Op::Multiply: return __builtin_mul_overflow(a, b, &result) ? Known{} : result;
    case Op::Divide: return b == 0 ? Known{} : a / b;
    case Op::Remainder: return b == 0 ? Known{} : a % b;
    case Op::Maximum: return std::max(a, b);
    case Op::Minimum: return std::min(a, b);
    case Op::And: return a & b;
    case Op::Or: return a | b;
    case Op::Compare: return holds(node.attrs<CompareAttrs>().direction, a <=> b);
    case Op::Select: return a != 0 ? b : c;
    case Op::Clamp: return std::min(std::max(a, b), c);
    default: return {};
  }
}

// Shape arithmetic never wraps around, so a value that would is treated as unknown. So is INT64_MIN, whose negation
// overflows.
bool fits(int64_t value, ElementType element) {
  const int bits = bit_width(element);
  if (is(element, kSigned)) return value != INT64_MIN && (value < 0 ? ~value : value) >> (bits - 1) == 0;
  return value >= 0 && (bits == 64 || value >> bits == 0);
}

// Element `i` of `node`, given all elements of its operands.
Known element_of(const Node& node, const std::vector<const Dims*>& operands, int64_t i) {
  const auto at = [&](size_t k) { return k < operands.size() ? (*operands[k])[i] : 0; };
  const bool is_vector = node.type().rank() == 1;
  switch (node.op) {
    case Op::Constant: return node.attrs<Literal>().integer(i);
    case Op::Iota: return is_vector ? i : Known{};
    case Op::Reshape: return at(0);
    case Op::Broadcast:
      if (operands[0]->size() == 1) return operands[0]->front();
      return node.operand(0).type().rank() == 1 && std::ssize(*operands[0]) == node.type().size() ? at(0) : Known{};
    case Op::Slice: {
      const auto& slice = node.attrs<SliceAttrs>();
      return is_vector ? (*operands[0])[slice.starts[0] + i * slice.strides[0]] : Known{};
    }
    case Op::Concatenate:
      if (node.attrs<AxisAttrs>().axis != 0) return {};
      for (const Dims* part : operands) {
        if (i < std::ssize(*part)) return (*part)[i];
        i -= std::ssize(*part);
      }
      return {};
    default: return has(node.op, kElementwise) ? apply(node, at(0), at(1), at(2)) : Known{};
  }
}

class Evaluator {
 public:
  // Returns the elements of `value`, or null if they cannot be folded.
  const Dims* evaluate(Value value, int depth_left) {
    if (depth_left < 0) return nullptr;
    if (is_open_size(value)) return evaluate(value->operand(0), depth_left);
    if (value.op() == Op::Call) return evaluate(value->regions[0]->results[value.index], depth_left - 1);
    if (const auto found = known_.find(value.node); found != known_.end()) return &found->second;
    const Type& type = value.type();
    if (value->types.size() != 1) return nullptr;
    if (!is(type.element, kPred | kInteger) || type.size() > kMaxElements) return nullptr;

    std::vector<const Dims*> operands;
    for (Value operand : value->operands) {
      if (operands.emplace_back(evaluate(operand, depth_left - 1)) == nullptr) return nullptr;
    }
    Dims elements(type.size());
    for (int64_t i = 0; i < std::ssize(elements); ++i) {
      const Known element = element_of(*value.node, operands, i);
      if (!element || !fits(*element, type.element)) return nullptr;
      elements[i] = *element;
    }
    return &(known_[value.node] = std::move(elements));
  }

 private:
  std::unordered_map<const Node*, Dims> known_;
};

}  // namespace

std::optional<Dims> known_integers(Value value, int max_depth) {
  Evaluator evaluator;
  const Dims* elements = evaluator.evaluate(value, max_depth);
  return elements != nullptr ? std::optional(*elements) : std::nullopt;
}

Dims known_slopes(Value value) {
  if (value.op() == Op::Call) return known_slopes(value->regions[0]->results[value.index]);
  Dims slopes = slopes_of(value);
  if (is_open_size(value) || value->operands.empty()) return slopes;
  std::vector<Dims> given;
  std::vector<const Dims*> operands;
  for (const Value operand : value->operands) given.push_back(known_slopes(operand));
  for (const Dims& operand : given) operands.push_back(&operand);
  const Op op = value.op();
  const bool is_linear = !has(op, kElementwise) || op == Op::Add || op == Op::Subtract ||
                         (op == Op::Convert && value.element() != ElementType::Pred);
  // An element that is not linear in the symbolic sizes gets a large slope that is unique to its value, so that the
  // slopes of two such values do not cancel.
  const int64_t tangled = (int64_t{value.id()} + 1) << 32;
  for (int64_t i = 0; i < std::ssize(slopes); ++i) {
    if (is_linear) {
      slopes[i] = element_of(*value.node, operands, i).value_or(tangled);
    } else if (std::ranges::any_of(given, [&](const Dims& operand) { return operand[i] != 0; })) {
      slopes[i] = tangled;
    }
  }
  return slopes;
}

}  // namespace rabbet::formats
