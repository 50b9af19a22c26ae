// Proves (a . b) . c = a . (b . c) by trying a few inputs, which are chosen so that they stand for all. Integers that
// flow into one another make a *web*, and each web must be used in only one of three ways:
//
//   compared    Only the order of its inputs and constants matters, so every order is tried.
//   bitwise     Each bit goes alone, so all zeros and all ones are tried.
//   arithmetic  If no product has two factors from one side, results are affine in each of a, b and c. Two affine maps
//               that agree on zeros and ones are equal, in wrapping arithmetic too.
//
// For (key, sum) -> the greater key, with the sum of all that have it, the keys are compared and the sums are added. So
// it takes 3 values for each of three keys and 2 for each of three sums, which is 216 trials.

#include "ir/associativity.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "ir/comparison.h"

namespace rabbet {
namespace {

// So many trials take a few milliseconds.
constexpr double kMostTrials = 1 << 17;

using Words = std::vector<uint64_t>;

uint64_t ones_of(ElementType element) { return ~uint64_t{0} >> (64 - bit_width(element)); }

// Sorts the values of a region into webs, and gives the inputs that each needs.
class Webs {
 public:
  explicit Webs(const Graph& region)
      : region_(region), width_(region.results.size()), leaders_(region.value_count), sides_(region.value_count) {
    std::iota(leaders_.begin(), leaders_.end(), 0);
  }

  // For each of the region's results, the values to try. Empty if the proof does not apply.
  std::vector<Words> samples() {
    for (size_t i = 0; i < 2 * width_; ++i) {
      sides_[region_.parameters[i].id()] = i < width_ ? kLeft : kRight;
      join(region_.parameters[i], region_.results[i % width_]);
    }
    if (!std::ranges::all_of(region_.nodes, [&](const auto& node) { return add(*node); })) return {};
    for (const auto& [a, a_use] : uses_) {
      for (const auto& [b, b_use] : uses_) {
        if (a_use != b_use && are_related(a, b)) return {};
      }
    }
    std::vector<Words> samples;
    for (size_t i = 0; i < width_; ++i) samples.push_back(samples_of(region_.parameters[i]));
    return samples;
  }

 private:
  enum class Use : uint8_t { Compared, Bitwise, Arithmetic };
  static constexpr int kLeft = 1, kRight = 2;

  int leader_of(int id) { return leaders_[id] == id ? id : leaders_[id] = leader_of(leaders_[id]); }
  bool are_related(Value a, Value b) { return leader_of(a.id()) == leader_of(b.id()); }

  // A constant joins no web, as unrelated ones may share it.
  void join(Value member, Value other) {
    if (other.op() == Op::Constant) {
      constants_.emplace_back(member, other->attrs<Literal>().bits(0));
    } else {
      leaders_[leader_of(other.id())] = leader_of(member.id());
    }
  }

  // Preds need no web, as both of their values are tried.
  bool use(Value member, std::span<const Value> others, std::optional<Use> use) {
    for (const Value other : others) {
      join(member, other);
      sides_[member.id()] |= sides_[other.id()];
    }
    if (use && member.element() != ElementType::Pred) uses_.emplace_back(member, *use);
    return true;
  }

  bool add(const Node& node) {
    if (node.types.size() != 1 || node.type().rank() != 0 || !is(node.type().element, kInteger | kPred)) return false;
    const Value result = node.result();
    const bool is_pred = result.element() == ElementType::Pred;
    switch (node.op) {
      case Op::Parameter:
      case Op::Constant: return true;
      case Op::Select: return use(result, std::span(node.operands).subspan(1), {});
      case Op::Convert:
        constants_.insert(constants_.end(), {{result, 0}, {result, 1}});
        return node.operand(0).element() == ElementType::Pred;
      case Op::Compare: {
        const size_t first = node.operand(0).op() == Op::Constant ? 1 : 0;
        return use(node.operand(first), std::span(node.operands).subspan(1 - first, 1), Use::Compared);
      }
      case Op::Minimum:
      case Op::Maximum: return use(result, node.operands, Use::Compared);
      case Op::And:
      case Op::Or:
      case Op::Xor:
      case Op::Not: return use(result, node.operands, Use::Bitwise);
      case Op::Multiply:
        if ((sides_[node.operand(0).id()] & sides_[node.operand(1).id()]) != 0) return false;
        [[fallthrough]];
      case Op::Add:
      case Op::Subtract:
      case Op::Negate: return !is_pred && use(result, node.operands, Use::Arithmetic);
      default: return false;
    }
  }

  Words samples_of(Value input) {
    const uint64_t ones = ones_of(input.element());
    const auto found = std::ranges::find_if(uses_, [&](const auto& use) { return are_related(use.first, input); });
    if (found == uses_.end() || found->second == Use::Arithmetic) return {0, 1};
    if (found->second == Use::Bitwise) return {0, ones};
    // All the web's inputs must fit side by side, on either side of each constant.
    const uint64_t inputs = 3 * std::ranges::count_if(std::span(region_.parameters).first(width_),
                                                      [&](Value other) { return are_related(other, input); });
    std::set<uint64_t> samples;
    for (const auto& [member, constant] : constants_) {
      for (uint64_t i = 0; i <= 2 * inputs && are_related(member, input); ++i)
        samples.insert((constant - inputs + i) & ones);
    }
    const bool has_constants = !samples.empty();
    for (uint64_t i = 0; i < inputs && !has_constants; ++i) samples.insert(i & ones);
    return {samples.begin(), samples.end()};
  }

  const Graph& region_;
  size_t width_;
  std::vector<int> leaders_;  // Union-find, by value.
  std::vector<int> sides_;    // By value: whether it is made of the left operand's inputs, the right's or both.
  std::vector<std::pair<Value, Use>> uses_;
  std::vector<std::pair<Value, uint64_t>> constants_;
};

// Runs a region of the ops that Webs accepts. Values have no bits above their type's width.
class Trial {
 public:
  explicit Trial(const Graph& region) : region_(region), values_(region.value_count) {}

  void combine(std::span<const uint64_t> left, std::span<const uint64_t> right, Words& results) {
    for (size_t i = 0; i < left.size(); ++i) {
      values_[region_.parameters[i].id()] = left[i];
      values_[region_.parameters[left.size() + i].id()] = right[i];
    }
    for (const auto& node : region_.nodes) values_[node->first_value] = evaluate(*node) & ones_of(node->type().element);
    for (size_t i = 0; i < left.size(); ++i) results[i] = values_[region_.results[i].id()];
  }

 private:
  uint64_t evaluate(const Node& node) const {
    const auto x = [&](size_t i) { return values_[node.operand(i).id()]; };
    // Flipping the sign bits makes signed numbers compare as unsigned ones.
    const auto order = [&] {
      const ElementType element = node.operand(0).element();
      const uint64_t sign = is(element, kSigned) ? ones_of(element) / 2 + 1 : 0;
      return (x(0) ^ sign) <=> (x(1) ^ sign);
    };
    switch (node.op) {
      case Op::Parameter: return values_[node.first_value];
      case Op::Constant: return node.attrs<Literal>().bits(0);
      case Op::Select: return x(0) != 0 ? x(1) : x(2);
      case Op::Convert: return x(0);
      case Op::Compare: return holds(node.attrs<CompareAttrs>().direction, order()) ? 1 : 0;
      case Op::Minimum: return std::is_lt(order()) ? x(0) : x(1);
      case Op::Maximum: return std::is_gt(order()) ? x(0) : x(1);
      case Op::And: return x(0) & x(1);
      case Op::Or: return x(0) | x(1);
      case Op::Xor: return x(0) ^ x(1);
      case Op::Not: return ~x(0);
      case Op::Add: return x(0) + x(1);
      case Op::Subtract: return x(0) - x(1);
      case Op::Multiply: return x(0) * x(1);
      case Op::Negate: return -x(0);
      default: throw bug("no trial of {}", node.op);
    }
  }

  const Graph& region_;
  Words values_;
};

}  // namespace

bool is_proved_associative(const Graph& region) {
  const std::vector<Words> samples = Webs(region).samples();
  const size_t width = samples.size();
  Dims counts;
  double trials = 1;
  for (size_t i = 0; i < 3 * width; ++i) trials *= static_cast<double>(counts.emplace_back(samples[i % width].size()));
  if (samples.empty() || trials > kMostTrials) return false;

  Trial trial(region);
  Words inputs(3 * width), inner(width), left(width), right(width);
  const auto operand = [&](size_t i) { return std::span(inputs).subspan(i * width, width); };
  Dims choice(counts.size());
  do {
    for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = samples[i % width][choice[i]];
    trial.combine(operand(0), operand(1), inner);
    trial.combine(inner, operand(2), left);
    trial.combine(operand(1), operand(2), inner);
    trial.combine(operand(0), inner, right);
  } while (left == right && advance(choice, counts));
  return left == right;
}

bool may_regroup(const Graph& region) {
  const auto is_float = [](Value result) { return is(result.element(), kFloat | kComplex); };
  return std::ranges::any_of(region.results, is_float) || is_proved_associative(region);
}

}  // namespace rabbet
