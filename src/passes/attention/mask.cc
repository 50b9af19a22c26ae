// Finds the keys that a block of queries can skip without changing any result.
//
// A mask makes some logits hugely negative, by a select or by adding a bias. Their exponentials are then exactly zero:
//
//   logits = select(mask, Q K' / 8, -1e30)      These are within a radius of select(mask, 0, -1e30).
//   e = exp(logits - max(logits))               So e is zero where that is far below the largest of its row.
//   P = e / sum(e)                              The zeros stay zeros, and add nothing to a sum,
//   O = P V                                     as long as what they multiply is finite.
//
// The compiler proves the last three lines from the graph. The mask, the radius and the finiteness are looked at when
// the program runs, so the mask may be any array. A row that is masked whole, or an infinity in V, keeps every key.

#include <algorithm>
#include <cmath>

#include "ir/reducer.h"
#include "ir/term.h"
#include "passes/attention/loop.h"
#include "passes/rewriting.h"

namespace rabbet::passes::attention {
namespace {

// The exponential of minus this is zero in every type.
constexpr double kUnderflow = 1000;
// Logits may have been rounded a few times, to as few digits as a bf16 has.
constexpr double kRoundingSlack = 1.0 / 16;
// Programs mask with a constant that is at least this large.
constexpr double kLeastMaskingValue = 9000;
constexpr int kMostDepth = 24;

double constant_of(Value x) {
  const Literal* literal = is(x.element(), kFloat) ? splat_of(x) : nullptr;
  return literal != nullptr ? decode_float(x.element(), literal->bits(0)) : NAN;
}

// Whether the elements of a value may differ along an axis. The answer is conservative: true if in doubt.
class Variation {
 public:
  bool operator()(const Part& part, int depth = kMostDepth) {
    const Node& node = *part.value.node;
    if (part.axis == kWhole || part.value.dims()[part.axis] == 1) return false;
    if (node.op == Op::Iota) return node.attrs<AxisAttrs>().axis == part.axis;
    if (depth == 0 || !keeps_elements_apart(node.op)) return true;
    if (const auto found = known_.find(part); found != known_.end()) return found->second;
    const Parts parts = parts_along(node, node.operands.size(), part.axis);
    const auto varies = [&](const Part& source) { return (*this)(source, depth - 1); };
    const bool result = parts.empty() || std::any_of(parts.begin(), parts.end() - 1, varies);
    return known_[part] = result;
  }

 private:
  std::map<Part, bool> known_;
};

// What is known of scores at the keys that are left out.
struct Fact {
  enum Kind : uint8_t {
    Unknown,
    Bounded,  // Within gain * m^degree of what they would be if the products were zero.
    Finite,
    Shifted,  // The logits, less the largest of their row.
    Zero,
  };

  Kind kind = Unknown;
  double gain = 1;
  int degree = 0;
  bool has_bias = false;   // Something that may be huge has been added or selected.
  bool is_masked = false;  // The bias looks like a mask that depends on both the query and the key.

  bool is_finite() const { return kind == Zero || kind == Finite || (kind == Bounded && !has_bias); }
};

class Prover {
 public:
  Prover(const Loop& loop, const std::vector<Role>& roles) : loop_(loop), roles_(roles) {}

  std::optional<Mask> run(Axis keys) {
    mask_ = {.keys = std::move(keys), .limit = INFINITY};
    for (const auto& [part, sources] : loop_.recomputed) {
      if (role_of(part) != Role::Scores) continue;
      facts_[part] = infer(part, sources);
      if (!is(part.value.element(), kFloat)) continue;
      // The fourth root of the type's range leaves room for a long sum of products.
      mask_.limit = std::min(mask_.limit, std::ldexp(0.5, (info(part.value.element()).format.bias + 1) / 4));
    }
    const auto ignores_masked_keys = [&](const auto& entry) {
      const auto& [part, sources] = entry;
      if (part.value.op() != Op::Reduce || mask_.keys.of(sources[0]) == kWhole) return true;
      const std::optional<Op> combiner = combiner_of(*part.value->regions[0]);
      return combiner == Op::Add ? fact_of(sources[0]).kind == Fact::Zero
                                 : combiner == Op::Maximum && sources[0].value == mask_.logits.value;
    };
    const auto adds_zeros = [&](const Parts& product) { return multiply(product[0], product[1]).kind == Fact::Zero; };
    if (!std::ranges::all_of(loop_.recomputed, ignores_masked_keys) || !std::ranges::all_of(loop_.products, adds_zeros))
      return std::nullopt;
    return mask_;
  }

 private:
  Role role_of(const Part& part) const { return roles_[part.value.id()]; }
  Fact fact_of(const Part& part) const {
    const auto found = facts_.find(part);
    return found == facts_.end() ? Fact() : found->second;
  }

  // A statistic of a row is finite if the row's live scores are.
  bool is_of_row(const Part& part) {
    return role_of(part) == Role::Statistic && !varies_({part.value, mask_.keys.of(part)});
  }

  // Whether `part` is known to be finite, or can be checked for that when the program runs.
  bool require_finite(const Part& part) {
    if (role_of(part) == Role::Scores) return fact_of(part).is_finite();
    if (role_of(part) == Role::Statistic) {
      if (is_of_row(part)) return true;
      // The gradient of a masked sum selects between a statistic and zero.
      const Op op = part.value.op();
      const auto sources = std::span(loop_.recomputed.at(part)).subspan(op == Op::Select ? 1 : 0);
      return (op == Op::Select || !has(op, kElementwise)) &&
             std::ranges::all_of(sources, [&](const Part& source) { return require_finite(source); });
    }
    Value factor = part.value;
    while (factor.op() == Op::Broadcast || factor.op() == Op::Transpose || factor.op() == Op::Reshape)
      factor = factor->operand(0);
    if (std::isfinite(constant_of(factor))) return true;
    // The check comes before the loop, and so before some of the ops that the loop repeats.
    if (factor.id() > loop_.products.front().back().value.id()) return false;
    if (std::ranges::count(mask_.factors, factor) == 0) mask_.factors.push_back(factor);
    return true;
  }

  Fact multiply(const Part& x, const Part& y) {
    if (role_of(x) != Role::Scores && role_of(y) == Role::Scores) return multiply(y, x);
    Fact fact = fact_of(x);
    if (fact.kind == Fact::Bounded && role_of(y) == Role::Other && require_finite(y)) {
      const double constant = constant_of(y.value);
      std::isnan(constant) ? ++fact.degree : fact.gain *= std::abs(constant);
      return fact;
    }
    if (!fact.is_finite() || !require_finite(y)) return {};
    return {fact.kind == Fact::Zero || fact_of(y).kind == Fact::Zero ? Fact::Zero : Fact::Finite};
  }

  // The fact for a sum, a difference or a select of `x` and `y`. `decider` is the select's predicate, if any.
  Fact mix(const Part& result, const Part& x, const Part& y, const Part& decider) {
    if (role_of(x) != Role::Scores) return role_of(y) == Role::Scores ? mix(result, y, x, decider) : Fact();
    Fact fact = fact_of(x);
    if (fact.kind == Fact::Zero && (constant_of(y.value) == 0 || fact_of(y).kind == Fact::Zero)) return fact;
    if (fact.kind != Fact::Bounded || role_of(y) != Role::Other)
      return fact.is_finite() && require_finite(y) ? Fact{Fact::Finite} : Fact();
    if (decider.value && role_of(decider) != Role::Other) return {};
    const Value pattern = decider.value ? decider.value : y.value;
    fact.has_bias |= !(std::abs(constant_of(y.value)) < kLeastMaskingValue);
    fact.is_masked |= may_mask(y.value) && varies_({pattern, result.axis}) && varies_({pattern, mask_.keys.of(result)});
    return fact;
  }

  // Whether `bias` involves a huge constant, or is given from outside. Skipping keys costs compile time, so it is not
  // tried for other biases.
  static bool may_mask(Value bias, int depth = kMostDepth / 3) {
    if (const double constant = constant_of(bias); !std::isnan(constant))
      return std::abs(constant) >= kLeastMaskingValue;
    if (bias.op() == Op::Parameter || bias.op() == Op::Constant)
      return is(bias.element(), kFloat) && bias.type().rank() > 1;
    return depth > 0 &&
           std::ranges::any_of(bias->operands, [&](Value operand) { return may_mask(operand, depth - 1); });
  }

  // Whether each element of `top` is at least the largest of its row of `logits`.
  bool is_row_maximum(const Part& top, const Part& logits) {
    if (!is_of_row(top)) return false;
    for (Value x = top.value;;) {
      if (x.op() == Op::Reduce) {
        return x->operand(0) == logits.value && combiner_of(*x->regions[0]) == Op::Maximum &&
               x.type().size() * mask_.keys.length == logits.value.type().size();
      }
      const bool keeps_order =
          x.op() == Op::Reshape || (x.op() == Op::Broadcast && std::ranges::is_sorted(x->attrs<AxesAttrs>().axes));
      if (!keeps_order && (x.op() != Op::Maximum || !splat_of(x->operand(1)))) return false;
      x = x->operand(0);
    }
  }

  Fact infer(const Part& part, const Parts& sources) {
    const Fact first = fact_of(sources[0]);
    switch (part.value.op()) {
      case Op::Dot: {
        const auto terms = product(pick(sources[0].value.dims(), part.value->attrs<DotAttrs>().lhs_contracting));
        const auto is_factor = [&](const Part& source) {
          return role_of(source) == Role::Other && require_finite(source);
        };
        const auto size_of = [](const Part& source) { return std::fmax(std::abs(constant_of(source.value)), 1); };
        const double gain = static_cast<double>(terms) * size_of(sources[0]) * size_of(sources[1]);
        return std::ranges::all_of(sources, is_factor) ? Fact{Fact::Bounded, gain, 2} : Fact();
      }
      case Op::Convert:
        if (!is(part.value.element(), kFloat) || bit_width(part.value.element()) < 16) return {};
        return first;
      case Op::Transpose:
      case Op::Reshape: return first;
      case Op::Negate:
      case Op::Tanh: return first.kind == Fact::Shifted ? Fact() : first;
      case Op::Multiply: return multiply(sources[0], sources[1]);
      case Op::Divide: {
        if (is_of_row(sources[1]))
          return {first.kind == Fact::Zero ? Fact::Zero : first.is_finite() ? Fact::Finite : Fact::Unknown};
        Fact fact = first;
        fact.gain /= std::abs(constant_of(sources[1].value));
        return std::isfinite(fact.gain) && fact.kind != Fact::Shifted ? fact : Fact();
      }
      case Op::Select: return mix(part, sources[1], sources[2], sources[0]);
      case Op::Subtract:
        if (first.kind == Fact::Bounded && first.is_masked && !mask_.logits.value &&
            is_row_maximum(sources[1], sources[0])) {
          mask_.logits = sources[0];
          mask_.gain = first.gain;
          mask_.degree = first.degree;
          return {Fact::Shifted};
        }
        [[fallthrough]];
      case Op::Add: return mix(part, sources[0], sources[1], {});
      case Op::Exp: return {first.kind == Fact::Shifted ? Fact::Zero : Fact::Unknown};
      default: return {};
    }
  }

  const Loop& loop_;
  const std::vector<Role>& roles_;
  Mask mask_;
  std::map<Part, Fact> facts_;
  Variation varies_;
};

}  // namespace

std::optional<Mask> find_mask(const Loop& loop, const std::vector<Role>& roles) {
  std::optional<Axis> keys = find_keys(loop, roles);
  return keys && keys->length >= 2 * kLeastBlock ? Prover(loop, roles).run(*std::move(keys)) : std::nullopt;
}

Value radius_of(Builder& builder, const Mask& mask, const Values& table) {
  Term largest(builder, builder.splat(Type{ElementType::F32, {}}, 1));
  for (const Value factor : mask.factors) {
    const Term sizes = largest.with(table[factor.id()]).to(ElementType::F32).apply(Op::Abs);
    largest =
        largest.apply(Op::Maximum, largest.with(builder.reduce(Op::Maximum, sizes, all_axes(factor.type().rank()))));
  }
  Term radius = largest.filled(mask.gain);
  for (int i = 0; i < mask.degree; ++i) radius = radius * largest;
  return (largest < mask.limit).select(radius, radius.filled(INFINITY));
}

// Any comparison with a NaN fails, and so keeps the key.
std::pair<Value, Value> live_keys(Builder& builder, const Mask& mask, Value bias, Value radius) {
  // A mask is usually the same for all heads, and then only one head need be examined.
  Variation varies;
  Dims dims = bias.dims();
  const int64_t key_axis = mask.keys.of(mask.logits);
  const Dims row_axes = other_axes(std::ssize(dims), Dims{key_axis});
  for (const int64_t axis : row_axes) dims[axis] = varies({bias, axis}) ? dims[axis] : 1;
  const Term distinct = Term(builder, builder.slice(bias, Dims(dims.size()), dims)).to(ElementType::F32);

  const Term top = distinct.with(builder.reduce(Op::Maximum, distinct, {key_axis}));
  const Term margin = (top.with(radius) * 2 + kUnderflow).broadcast(top.dims());
  const Term floor = top - margin - (top.apply(Op::Abs) + margin) * kRoundingSlack;
  const Term is_dead =
      top.with(builder.reduce(Op::And, distinct.is(Comparison::Lt, floor.broadcast(dims, row_axes)), row_axes));
  const Term keys = top.with(builder.iota({ElementType::S32, {mask.keys.length}}, 0));
  return {builder.reduce(Op::Minimum, is_dead.select(keys.filled(static_cast<double>(mask.keys.length)), keys), {0}),
          builder.reduce(Op::Maximum, is_dead.select(keys.filled(0), keys), {0})};
}

}  // namespace rabbet::passes::attention
