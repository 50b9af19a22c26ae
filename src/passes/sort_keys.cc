#include "passes/sort_keys.h"

#include <algorithm>
#include <limits>

// Recovers the sort keys from a comparator. From `abs(a) < abs(b)`, for example, it builds the one key abs(operand).
//
// Whatever depends on only one of the two elements is rebuilt on whole arrays. The builder does CSE, so a comparison of
// key(a) with key(b) is one whose operands become the same value. The rest is logic on such comparisons. However that
// is written, evaluating it on supposed outcomes shows which key decides first.

namespace rabbet::passes {
namespace {

// Which of the two elements a value depends on.
constexpr uint8_t kLeft = 1, kRight = 2, kBoth = kLeft | kRight;

enum class Outcome : uint8_t { Unknown, Less, Equal, Greater, Unordered };
enum class Truth : uint8_t { Unknown, False, True };

Truth truth(bool value) { return value ? Truth::True : Truth::False; }
Truth negated(Truth a) { return a == Truth::Unknown ? a : truth(a == Truth::False); }
Truth both(Truth a, Truth b) {
  if (a == Truth::False || b == Truth::False) return Truth::False;
  return a == b ? a : Truth::Unknown;
}
Truth either(Truth a, Truth b) { return negated(both(negated(a), negated(b))); }

Truth holds(Comparison direction, Outcome outcome, bool swapped) {
  if (outcome == Outcome::Unknown) return Truth::Unknown;
  const bool equal = outcome == Outcome::Equal;
  const bool less = outcome == (swapped ? Outcome::Greater : Outcome::Less);
  const bool greater = outcome == (swapped ? Outcome::Less : Outcome::Greater);
  switch (direction) {
    case Comparison::Eq: return truth(equal);
    case Comparison::Ne: return truth(!equal);
    case Comparison::Ge: return truth(greater || equal);
    case Comparison::Gt: return truth(greater);
    case Comparison::Le: return truth(less || equal);
    case Comparison::Lt: return truth(less);
  }
  return Truth::Unknown;
}

struct Key {
  Value values;
  bool partial = false;  // The key is of floats, and is not compared in total order.
  Outcome supposed = Outcome::Unknown;
};

class Analysis {
 public:
  Analysis(Builder& builder, const Graph& comparator) : builder_(builder), graph_(comparator) {}

  // Fails if a node is not elementwise.
  bool hoist(const Values& operands) {
    return std::ranges::all_of(graph_.nodes, [&](const auto& node) { return hoist(*node, operands); });
  }

  std::optional<std::vector<SortKey>> find_keys() {
    std::vector<SortKey> found;
    while (answer() != Truth::False) {
      const std::optional<SortKey> next = next_key();
      if (!next) return std::nullopt;
      found.push_back(*next);
    }
    return found;
  }

 private:
  struct Fact {
    uint8_t sides = 0;
    Value hoisted;  // The value on whole arrays. Null if it depends on both sides.
    int key = -1;   // For a comparison of keys, the index of the key.
    Truth truth = Truth::Unknown;
  };

  Fact& fact(Value value) { return facts_[value.id()]; }

  bool hoist(const Node& node, const Values& operands) {
    const Dims& dims = operands[0].dims();
    if (node.op == Op::Parameter) {
      const int64_t number = node.attrs<ParameterAttrs>().number;
      fact(node.result()) = {number % 2 == 0 ? kLeft : kRight, operands[number / 2]};
      return true;
    }
    if ((node.op != Op::Constant && !has(node.op, kElementwise)) || node.type().rank() != 0) return false;
    Fact& result = fact(node.result());
    if (node.op == Op::Constant) {
      const auto& scalar = node.attrs<Literal>();
      result.hoisted = builder_.splat(dims, scalar);
      if (node.type().element == ElementType::Pred) result.truth = truth(scalar.integer(0) != 0);
      return true;
    }
    Node whole{.op = node.op, .types = {{node.type().element, dims}}, .attributes = node.attributes};
    for (const Value operand : node.operands) {
      result.sides |= fact(operand).sides;
      whole.operands.push_back(fact(operand).hoisted);
    }
    if (result.sides != kBoth) {
      result.hoisted = builder_.add(std::move(whole)).result();
      return true;
    }
    logic_.push_back(&node);
    if (node.op == Op::Compare && whole.operands[0] && whole.operands[0] == whole.operands[1]) {
      result.key = key_number(whole.operands[0], node.attrs<CompareAttrs>().total_order);
    }
    return true;
  }

  int key_number(Value values, bool total_order) {
    if (is(values.element(), kComplex)) return -1;
    const bool partial = is(values.element(), kFloat) && !total_order;
    for (int i = static_cast<int>(keys_.size()) - 1; i >= 0; --i) {
      if (keys_[i].values == values && keys_[i].partial == partial) return i;
    }
    keys_.push_back({values, partial});
    return static_cast<int>(keys_.size()) - 1;
  }

  Truth evaluate(const Node& node) {
    const auto operand = [&](int i) { return fact(node.operand(i)).truth; };
    if (const int key = fact(node.result()).key; key >= 0) {
      return holds(node.attrs<CompareAttrs>().direction, keys_[key].supposed, fact(node.operand(0)).sides == kRight);
    }
    if (node.type().element != ElementType::Pred) return Truth::Unknown;
    switch (node.op) {
      case Op::Not: return negated(operand(0));
      case Op::And: return both(operand(0), operand(1));
      case Op::Or: return either(operand(0), operand(1));
      case Op::Xor: return both(either(operand(0), operand(1)), negated(both(operand(0), operand(1))));
      case Op::Select: return either(both(operand(0), operand(1)), both(negated(operand(0)), operand(2)));
      case Op::Compare:
        if (operand(0) == Truth::Unknown || operand(1) == Truth::Unknown) return Truth::Unknown;
        return holds(node.attrs<CompareAttrs>().direction, operand(0) == operand(1) ? Outcome::Equal : Outcome::Less,
                     operand(0) == Truth::True);
      default: return Truth::Unknown;
    }
  }

  // What the comparator says under the present suppositions.
  Truth answer() {
    for (const Node* node : logic_) fact(node->result()).truth = evaluate(*node);
    steps_left_ -= static_cast<int64_t>(logic_.size());
    return fact(graph_.results[0]).truth;
  }

  Truth answer_if(Key& key, Outcome outcome) {
    key.supposed = outcome;
    const Truth result = answer();
    key.supposed = Outcome::Unknown;
    return result;
  }

  // Finds the key that decides the order whenever it differs, and from then on supposes it equal. A chain of
  // comparisons is built from the inside out, so the latest key is tried first.
  std::optional<SortKey> next_key() {
    for (auto key = keys_.rbegin(); key != keys_.rend() && steps_left_ > 0; ++key) {
      if (key->supposed != Outcome::Unknown) continue;
      const Truth if_less = answer_if(*key, Outcome::Less);
      if (if_less == Truth::Unknown || answer_if(*key, Outcome::Greater) != negated(if_less)) continue;
      // An earlier key may have set the NaNs apart. They tie in the canonical key, so they must in the comparator.
      const auto ties_if = [&](Outcome outcome) { return answer_if(*key, outcome) == Truth::False; };
      if (key->partial && !(ties_if(Outcome::Equal) && ties_if(Outcome::Unordered))) return std::nullopt;
      key->supposed = Outcome::Equal;
      return SortKey{key->partial ? canonical(key->values) : key->values, if_less == Truth::False};
    }
    return std::nullopt;
  }

  // Maps both zeros to +0 and all NaNs to one, so that keys which tie have equal bits.
  Value canonical(Value x) {
    const Value zero = builder_.splat(x.type(), 0);
    const Value nan = builder_.splat(x.type(), std::numeric_limits<double>::quiet_NaN());
    const Value number = builder_.select(builder_.compare(Comparison::Eq, x, zero), zero, x);
    return builder_.select(builder_.compare(Comparison::Ne, x, x), nan, number);
  }

  Builder& builder_;
  const Graph& graph_;
  std::vector<Fact> facts_ = std::vector<Fact>(graph_.value_count);
  std::vector<const Node*> logic_;  // The nodes that depend on both sides.
  std::vector<Key> keys_;
  int64_t steps_left_ = 10'000'000;
};

}  // namespace

std::optional<std::vector<SortKey>> build_sort_keys(Builder& builder, const Graph& comparator, const Values& operands) {
  Analysis analysis(builder, comparator);
  if (!analysis.hoist(operands)) return std::nullopt;
  return analysis.find_keys();
}

}  // namespace rabbet::passes
