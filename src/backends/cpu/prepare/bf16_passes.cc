// Runs an f32 product on a bf16 unit, where its algorithm allows that. Each operand is a sum of bf16 parts, and the
// products of parts become one product with more terms. For BF16_BF16_F32_X3:
//
//   a = a0 + a1,  b = b0 + b1      a . b  =  [a1, a0, a0] . [b0, b1, b0]

#include <algorithm>
#include <utility>

#include "backends/cpu/prepare/rules.h"
#include "ir/term.h"
#include "plan/multiply_units.h"

namespace rabbet::cpu::rules {
namespace {

using enum ElementType;

// Which part of each operand a pass takes, with the largest products first.
constexpr int kPasses[][2] = {{0, 0}, {0, 1}, {1, 0}, {1, 1}, {0, 2}, {2, 0}, {1, 2}, {2, 1}, {2, 2}};
// Splitting and packing cost time too, so the bf16 passes have to be this many times as fast as multiply-adds.
constexpr double kLeastGain = 2;
constexpr int64_t kLeastSide = 64;

// Concatenates along `axis` the bf16 part of `x` that each pass takes. An infinity or a NaN goes into the first pass
// only, as in any other it could meet a part that is zero.
Value in_passes(Term x, int operand, int64_t passes, int64_t axis) {
  const auto upper_half = [](Term y) {
    const Term bits = y.with(y.builder().bitcast(y, U32));
    return y.with(y.builder().bitcast(bits >> 16 << 16, F32));
  };
  const Term is_finite = x.apply(Op::IsFinite), finite = is_finite.select(x, x.filled(0)),
             rest = finite - upper_half(finite);
  const Term parts[] = {upper_half(finite), passes == 3 ? rest : upper_half(rest), rest - upper_half(rest)};
  Values pieces;
  for (int64_t pass = passes - 1; pass > 0; --pass) pieces.push_back(parts[kPasses[pass][operand]].to(BF16));
  pieces.push_back(is_finite.select(parts[0], x).to(BF16));
  return x.builder().concatenate(std::move(pieces), axis);
}

}  // namespace

bool pays_in_bf16_passes(const Node& node, const plan::Target& target) {
  if (node.op != Op::Dot) return false;
  const auto& attrs = node.attrs<DotAttrs>();
  if (attrs.bf16_passes == 0 || attrs.lhs_contracting.empty() || node.type().element != F32) return false;
  const passes::DotOperand lhs(node.operand(0), attrs.lhs_batch, attrs.lhs_contracting);
  const passes::DotOperand rhs(node.operand(1), attrs.rhs_batch, attrs.rhs_contracting);
  const auto rate = [&](ElementType left, ElementType right) {
    return plan::fastest_unit(target, left, right, F32, attrs.keeps_subnormals).products_per_cycle(target);
  };
  return std::min(lhs.size_of(lhs.free), rhs.size_of(rhs.free)) >= kLeastSide &&
         rate(BF16, BF16) >=
             kLeastGain * static_cast<double>(attrs.bf16_passes) * rate(lhs.array.element(), rhs.array.element());
}

Values in_bf16_passes(Builder& builder, const Node& dot) {
  DotAttrs attrs = dot.attrs<DotAttrs>();
  const int64_t passes = std::exchange(attrs.bf16_passes, 0);
  const Value lhs = in_passes(Term(builder, dot.operand(0)).to(F32), 0, passes, attrs.lhs_contracting.front());
  const Value rhs = in_passes(Term(builder, dot.operand(1)).to(F32), 1, passes, attrs.rhs_contracting.front());
  return {builder.dot(lhs, rhs, std::move(attrs), F32)};
}

}  // namespace rabbet::cpu::rules
