#include "passes/partition/strategy.h"

#include <algorithm>

#include "ir/reducer.h"

namespace rabbet::passes {
namespace {

// The operands in which the op is jointly linear, given that `operand` holds partial sums. If it is among them, the
// all-reduce can wait until after the op.
Dims linear_operands(const Node& node, int64_t operand) {
  switch (node.op) {
    case Op::Multiply:
    case Op::Dot:
    case Op::Convolution: return {operand};
    case Op::DynamicSlice:
    case Op::Gather: return {0};
    case Op::DynamicUpdateSlice: return {0, 1};
    case Op::Select: return {1, 2};
    case Op::Divide:
    case Op::Convert:
      return is(node.type().element, kFloat) && is(node.operand(0).element(), kFloat) ? Dims{0} : Dims();
    case Op::Reduce: return combiner_of(*node.regions[0]) == Op::Add ? Dims{0, 1} : Dims();
    case Op::Add:
    case Op::Subtract:
    case Op::Negate: return all_axes(std::ssize(node.operands));
    default: return has(node.op, kRearranges) ? all_axes(std::ssize(node.operands)) : Dims();
  }
}

class Chooser {
 public:
  Chooser(const Node& node, std::span<const Split* const> held, DigitSet varying, const Digits& digits)
      : node_(node),
        held_(held),
        digits_(digits),
        factoring_(factoring_of(node)),
        factors_(factoring_.sizes.size()),
        taken_(varying) {
    for (size_t i = 0; i < held.size(); ++i) {
      seen_.push_back(held[i] != nullptr ? project(factoring_, i, *held[i], digits) : FactorSplits(factors_.size()));
    }
  }

  Strategy choose(std::span<const Split> preferred) {
    keep_unreduced();
    keep_agreed_contractions();
    int64_t result_bytes = 0;
    for (size_t i = 0; i < preferred.size(); ++i) {
      follow(project(factoring_, held_.size() + i, preferred[i], digits_));
      result_bytes += node_.types[i].bytes();
    }
    // It is better to move the results than an operand that is no smaller.
    for (size_t i = 0; i < held_.size(); ++i) {
      if (node_.operand(i).type().bytes() * std::ssize(node_.types) >= result_bytes) follow(seen_[i]);
    }
    while (drop_unreachable_factor()) {
    }
    return strategy();
  }

 private:
  void keep_unreduced() {
    for (int64_t i = 0; i < std::ssize(held_) && unreduced_ == 0; ++i) {
      if (held_[i] == nullptr || held_[i]->unreduced == 0) continue;
      linear_ = linear_operands(node_, i);
      if (contains(linear_, i)) unreduced_ = held_[i]->unreduced & ~taken_;
    }
    taken_ |= unreduced_;
  }

  // If all operands that have a contracted factor are sharded alike along it, keep that: nothing then moves until the
  // partial results are combined.
  void keep_agreed_contractions() {
    for (const int64_t factor : factoring_.contracted) {
      std::vector<const Dims*> lists;
      for (size_t i = 0; i < held_.size(); ++i) {
        const auto has_factor = [&](const Dims& along) { return contains(along, factor); };
        if (held_[i] != nullptr && std::ranges::any_of(factoring_.arrays[i], has_factor))
          lists.push_back(&seen_[i][factor]);
      }
      if (lists.empty() || std::ranges::any_of(lists, [&](const Dims* list) { return *list != *lists[0]; })) continue;
      extend(factors_[factor], *lists[0], taken_);
    }
  }

  void follow(const FactorSplits& wanted) {
    for (size_t factor = 0; factor < factors_.size(); ++factor) extend(factors_[factor], wanted[factor], taken_);
  }

  // Splitting a minor factor while a major one is not wholly split would give each device a scattered piece.
  bool drop_unreachable_factor() {
    for (const Factoring::Array& array : factoring_.arrays) {
      for (const Dims& along : array) {
        bool is_reached = true;
        for (const int64_t factor : along) {
          if (!is_reached && !std::exchange(factors_[factor], {}).empty()) return true;
          is_reached = is_reached && digits_.count(factors_[factor]) == factoring_.sizes[factor];
        }
      }
    }
    return false;
  }

  Strategy strategy() const {
    Strategy chosen = {.combiner = factoring_.combiner, .counted_once = factoring_.counted_once};
    for (const int64_t factor : factoring_.contracted) chosen.contracted |= set_of(factors_[factor]);
    for (int64_t array = 0; array < std::ssize(factoring_.arrays); ++array) {
      const bool is_result = array >= std::ssize(held_);
      Split& split =
          (is_result ? chosen.results : chosen.operands).emplace_back(compose(factoring_, array, factors_, digits_));
      if (is_result || contains(linear_, array)) split.unreduced = unreduced_;
    }
    return chosen;
  }

  const Node& node_;
  const std::span<const Split* const> held_;
  const Digits& digits_;
  const Factoring factoring_;
  std::vector<FactorSplits> seen_;  // How each operand's present split shards the factors.
  FactorSplits factors_;
  DigitSet taken_;
  DigitSet unreduced_ = 0;
  Dims linear_;
};

}  // namespace

Strategy choose_strategy(const Node& node, std::span<const Split* const> held, std::span<const Split> preferred,
                         DigitSet varying, const Digits& digits) {
  return Chooser(node, held, varying, digits).choose(preferred);
}

}  // namespace rabbet::passes
