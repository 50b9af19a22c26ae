// Lowers a large Dot to an Op::Gemm, whose layouts plan/gemm.h describes. For f32[64,1000] by bf16[1000,100] with AVX2:
//
//   lhs = reshape(x, [1, 1, 64, 1000])                             // It is read where it lies.
//   rhs = transpose(reshape(pad(w)), [1, 5, 7, 200, 16, 1])   // 5 blocks of K, and 7 panels of 16 columns.
//   y   = reshape(gemm(lhs, rhs), [64, 100])
//
// The weights stay narrow, and the microkernel converts them. For many rows it is quicker to convert each just once, so
// there the pack does that, a block at a time on their way into the cache.

#include "plan/gemm.h"

#include <algorithm>
#include <numeric>

#include "backends/cpu/prepare/rules.h"
#include "base/arithmetic.h"
#include "ir/reducer.h"
#include "ir/term.h"

namespace rabbet::cpu::rules {
namespace {

using plan::MultiplyUnit;

// With fewer terms, the microkernel spends its time on storing sums.
constexpr int64_t kFewestTerms = 16;
// A right operand whose columns are already contiguous is packed from kRowsToPack rows on, or from kRowsToStream if it
// does not stay in the cache.
constexpr int64_t kRowsToPack = 96, kRowsToStream = 4;
// Up to this many rows, narrow weights are converted in the register tile.
constexpr int64_t kRowsToConvertInRegisters = 128;
// Blocks of K are added up one after another, and so count towards the longest chain of roundings.
constexpr int64_t kMostBlocks = 512;
constexpr int64_t kFewPanels = 4;
// The number of parts should divide K, so it may be as little as half of this.
constexpr int64_t kMostParts = 2 * plan::kManyThreads, kLeastTermsInPart = 512;

struct Factor : passes::DotOperand {
  using DotOperand::DotOperand;

  // Whether the operand is contiguous along K.
  bool runs_along_terms() const {
    const bool is_transposed = array.op() == Op::Transpose;
    const int64_t axis = innermost_axis(is_transposed ? array->operand(0) : array);
    return contains(is_transposed ? pick(array->attrs<AxesAttrs>().axes, contracting) : contracting, axis);
  }

  // As [batch, free, terms].
  Value matrices(Builder& builder) const {
    return builder.reshape(builder.transpose(array, concatenated(concatenated(batch, free), contracting)),
                           {size_of(batch), size_of(free), size_of(contracting)});
  }
};

// What to subtract from any value of `from` so that `to` holds it.
int64_t zero_point(ElementType from, ElementType to) {
  if (from == to || is(from, kSigned) == is(to, kSigned)) return 0;
  const int64_t half = int64_t{1} << (bit_width(to) - 1);
  return is(to, kSigned) ? (bit_width(from) < bit_width(to) ? 0 : half) : -half;
}

// Whether `x` is made by a few elementwise ops from given arrays that each have fewer than `bytes`, as narrow weights
// are widened or dequantised.
bool is_expanded(Value x, int64_t bytes, int depth = kMostUnpackingOps) {
  const Op op = x.op();
  if (op == Op::Parameter || op == Op::Constant || op == Op::DynamicSlice) return x.type().bytes() < bytes;
  const bool only_moves = op == Op::Reshape || op == Op::Broadcast || op == Op::Transpose || op == Op::Concatenate;
  return depth > 0 && (only_moves || has(op, kElementwise)) &&
         std::ranges::all_of(x->operands, [&](Value operand) { return is_expanded(operand, bytes, depth - 1); });
}

// Whether the microkernel can read the rows of `matrices` in place. It cannot if they are transposed, dequantised or a
// convolution's patches, which is work for a pack.
bool is_laid_out(Value matrices) {
  if (is_expanded(matrices, matrices.type().bytes())) return false;
  while (matrices.op() == Op::Reshape) matrices = matrices->operand(0);
  if (matrices.op() != Op::Transpose) return matrices.op() != Op::Patches;
  Dims moved = matrices->attrs<AxesAttrs>().axes;
  std::erase_if(moved, [&](int64_t axis) { return matrices->operand(0).dims()[axis] == 1; });
  return std::ranges::is_sorted(moved) && is_laid_out(matrices->operand(0));
}

// How many terms in a row are neighbours in memory, if `x` is a convolution's patches. Otherwise 0.
int64_t run_of(Value x) {
  if (x.op() != Op::Patches) return 0;
  const Window& window = x->attrs<Window>();
  const WindowAxis& across = window[window.size() - 2];
  return window.back().size * (across.window_dilation == 1 ? across.size : 1);
}

class GemmBuilder {
 public:
  // Blocks of K that divide `run` let the left operand be read where it lies.
  GemmBuilder(Builder& builder, const plan::Target& target, bool keeps_subnormals, int64_t run, bool may_split = true)
      : builder_(builder), target_(target), keeps_subnormals_(keeps_subnormals), run_(run), may_split_(may_split) {}

  // Multiplies [batch, rows, terms] by [batch, columns, terms], into [batch, rows, columns]. The operands may be
  // narrower than `sum`.
  Value multiply(Value lhs, Value rhs, ElementType sum) {
    if (is(sum, kComplex)) return multiply_complex(lhs, rhs);
    const MultiplyUnit unit = plan::fastest_unit(target_, lhs.element(), rhs.element(), sum, keeps_subnormals_);
    const bool is_narrow = unit.group > 1 && is(sum, kInteger);
    const int64_t left = is_narrow ? zero_point(lhs.element(), unit.lhs) : 0;
    const int64_t right = is_narrow ? zero_point(rhs.element(), unit.rhs) : 0;
    const auto shifted = [&](Value x, int64_t zero, ElementType type) {
      return zero == 0 ? Term(builder_, x).to(type) : (Term(builder_, x).to(sum) - static_cast<double>(zero)).to(type);
    };
    // Floats of under 16 bits take too many instructions to convert again for each register tile.
    const bool stays_narrow = unit.group == 1 && lhs.dims()[1] <= kRowsToConvertInRegisters &&
                              (is(rhs.element(), kInteger) || bit_width(rhs.element()) >= 16);
    const Term a = shifted(lhs, left, unit.lhs), b = shifted(rhs, right, stays_narrow ? rhs.element() : unit.rhs);
    Term product = a.with(multiply_in_parts(a, b, unit));
    // (a + left) . (b + right) = a . b + right * sum(a) + left * sum(b + right)
    const auto sums = [&](Value x, int64_t axis) {
      return a.with(builder_.reduce(Op::Add, builder_.convert(x, sum), {2})).broadcast(product.dims(), {0, axis});
    };
    if (right != 0) product = product + sums(a, 1) * static_cast<double>(right);
    if (left != 0) product = product + sums(rhs, 2) * static_cast<double>(left);
    return product;
  }

 private:
  // One real product of twice the terms and twice the columns: [re a, im a] by [re b, -im b] and [im b, re b].
  Value multiply_complex(Value lhs, Value rhs) {
    const auto joined = [&](Value first, Value second, int64_t axis) {
      return builder_.concatenate({first, second}, axis);
    };
    const Term a(builder_, lhs), real = a.with(rhs).apply(Op::Real), imaginary = a.with(rhs).apply(Op::Imag);
    const Value columns = stored(builder_, joined(joined(real, -imaginary, 2), joined(imaginary, real, 2), 1));
    const Value both = multiply(joined(a.apply(Op::Real), a.apply(Op::Imag), 2), columns, real.element());
    const int64_t count = rhs.dims()[1];
    return builder_.binary(Op::Complex, builder_.slice_axis(both, 2, 0, count),
                           builder_.slice_axis(both, 2, count, 2 * count));
  }

  // The shortest block of K. Six rows of this many f32 take a fifth of L1.
  int64_t least_depth() const { return target_.l1_bytes / 128; }

  // The best length for a block of K. Few columns leave room in L2 for longer blocks.
  int64_t ideal_depth(int64_t columns, const MultiplyUnit& unit) const {
    // The 32 rows of AMX's register tile take two thirds of L1.
    if (unit.has_tiles()) return round_up(ceil_divide(target_.l1_bytes / 48, byte_width(unit.lhs)), unit.terms);
    const int64_t filling = target_.l2_bytes / 2 / (columns * byte_width(unit.accumulator));
    const int64_t most = kLongestProductChain / 2 * (is(unit.accumulator, kFloat) ? 1 : unit.group);
    return std::min(std::max(least_depth(), filling / 2) * unit.group, most);
  }

  // A length near the ideal for a block of K. One that divides K is preferred, as it needs no padding.
  int64_t depth_for(int64_t terms, int64_t columns, const MultiplyUnit& unit) const {
    const int64_t ideal = ideal_depth(columns, unit), step = std::max(8 * unit.group, unit.terms);
    if (3 * run_ >= least_depth() && terms % run_ == 0 && unit.group == 1) terms = run_;
    if (2 * terms <= 3 * ideal) return round_up(terms, unit.terms);
    for (int64_t away = 0; 2 * away <= ideal; away += step) {
      for (const int64_t depth : {round_up(ideal, step) - away, round_up(ideal, step) + away}) {
        if (depth > 0 && terms % depth == 0) return depth;
      }
    }
    return round_up(ceil_divide(terms, ceil_divide(terms, ideal)), step);
  }

  // Split-K: a product with few results and many terms is a batch of shorter ones, which threads can share.
  Value multiply_in_parts(Value lhs, Value rhs, const MultiplyUnit& unit) {
    const int64_t batch = lhs.dims()[0], rows = lhs.dims()[1], terms = lhs.dims()[2], columns = rhs.dims()[1];
    // The partial results are an eighth of the operands at most.
    const int64_t affordable = terms * (rows + columns) / (8 * rows * columns);
    // Tall matrices, as attention's weights are, have enough rows to share out.
    const bool is_tall = rows >= 2 * columns && batch * rows >= 512;
    const bool has_few_tiles = !is_tall && rows <= 1024 && columns <= 1024 && batch * rows * columns <= 1 << 20;
    const int64_t wanted =
        may_split_ && has_few_tiles ? std::min({affordable, terms / kLeastTermsInPart, kMostParts / batch}) : 1;
    int64_t even = largest_divisor(terms / std::gcd(terms, int64_t{8}), std::max<int64_t>(wanted, 1));
    // If there are terms for many threads, reaching their number matters more than parts that are whole vectors.
    if (wanted * batch >= plan::kManyThreads && even * batch < plan::kManyThreads)
      even = largest_divisor(terms, wanted);
    // AMX continues from the previous block's sums, with one rounding for each instruction.
    const int64_t needed = ceil_divide(
        terms, unit.has_tiles() ? kLongestProductChain * unit.terms : kMostBlocks * ideal_depth(columns, unit) / 2);
    const int64_t parts = std::max(wanted < 4 ? 1 : 2 * even >= wanted ? even : wanted, needed);
    if (parts == 1) return multiply_packed(lhs, rhs, unit);

    const auto in_parts = [&](Value x) {
      const Value cut = passes::split_axis(builder_, padded(x, 2, round_up(terms, parts)), 2, parts);
      return builder_.reshape(builder_.transpose(cut, {2, 0, 1, 3}), {parts * batch, x.dims()[1], cut.dims()[3]});
    };
    const Value partials = multiply_packed(in_parts(lhs), in_parts(rhs), unit);
    return builder_.reduce(Op::Add, builder_.reshape(partials, {parts, batch, rows, columns}), {0});
  }

  Value multiply_packed(Value lhs, Value rhs, const MultiplyUnit& unit) {
    const int64_t batch = lhs.dims()[0], rows = lhs.dims()[1], terms = lhs.dims()[2], columns = rhs.dims()[1];
    const int64_t depth = depth_for(terms, columns, unit), blocks = ceil_divide(terms, depth);
    const int64_t panel = plan::panel_columns(unit, columns, target_), panels = ceil_divide(columns, panel);
    // AMX reads 32 rows again for each panel. If those lie far apart, they may conflict in a few sets of the cache.
    const bool suits_unit = terms % unit.terms == 0 && (!unit.has_tiles() || blocks == 1 || panels <= kFewPanels);
    if (is_laid_out(lhs) && suits_unit) {
      lhs = builder_.reshape(lhs, {batch, 1, rows, terms});
    } else {
      lhs = builder_.transpose(builder_.reshape(padded(lhs, 2, blocks * depth), {batch, rows, blocks, depth}),
                               {0, 2, 1, 3});
    }
    rhs = builder_.reshape(padded(padded(rhs, 1, panels * panel), 2, blocks * depth),
                           {batch, panels, panel, blocks, depth / unit.group, unit.group});
    return builder_
        .add({.op = Op::Gemm,
              .operands = {lhs, builder_.transpose(rhs, {0, 3, 1, 4, 2, 5})},
              .types = {{unit.accumulator, {batch, rows, columns}}},
              .attributes = GemmAttrs{static_cast<int64_t>(unit.instruction), keeps_subnormals_}})
        .result();
  }

  Value padded(Value x, int64_t axis, int64_t length) { return passes::pad_axis(builder_, x, axis, length); }

  Builder& builder_;
  const plan::Target& target_;
  bool keeps_subnormals_;
  int64_t run_;
  bool may_split_;  // Along K, for the sake of threads.
};

// (a b)' = b' a'. That pays if it saves transposing an operand that is much larger than the result.
bool pays_to_swap(const Factor& lhs, const Factor& rhs) {
  const auto transposed = [](const Factor& left, const Factor& right) {
    return (left.runs_along_terms() ? 0 : left.array.type().size()) +
           (right.runs_along_terms() ? right.array.type().size() : 0);
  };
  const int64_t rows = lhs.size_of(lhs.free), results = lhs.size_of(lhs.batch) * rows * rhs.size_of(rhs.free);
  return rows >= kFewestColumns && transposed(rhs, lhs) + 2 * results < transposed(lhs, rhs);
}

}  // namespace

bool pays_as_gemm(int64_t rows, const Type& rhs, bool is_laid_out, const plan::Target& target) {
  const int64_t terms = rhs.dims[0], columns = rhs.dims[1];
  if (!is(rhs.element, kFloat | kComplex | kInteger) || bit_width(rhs.element) < 16) return false;
  if (columns < kFewestColumns || terms < kFewestTerms || rows * columns <= kTinySize) return false;
  // A small right operand stays in L1 whatever its layout, and the planner's own loops then do as well.
  if (rhs.bytes() <= 2 * target.l1_bytes) return false;
  return rows >= (!is_laid_out ? kRowsToTranspose : 2 * rhs.bytes() > target.l2_bytes ? kRowsToStream : kRowsToPack);
}

Replacement gemm(Builder& builder, const Node& node, const plan::Target& target) {
  const auto& attrs = node.attrs<DotAttrs>();
  Factor lhs(node.operand(0), attrs.lhs_batch, attrs.lhs_contracting);
  Factor rhs(node.operand(1), attrs.rhs_batch, attrs.rhs_contracting);
  const ElementType sum = node.type().element;
  const Type matrix = {sum, {rhs.size_of(rhs.contracting), rhs.size_of(rhs.free)}};
  const int64_t rows = lhs.size_of(lhs.free);
  // Only a microkernel uses the dot instructions, so a small product of narrow numbers gains from one too.
  const bool has_dot_unit =
      plan::fastest_unit(target, lhs.array.element(), rhs.array.element(), sum, attrs.keeps_subnormals).group > 1;
  const bool pays_for_unit = has_dot_unit && std::min({rows, matrix.dims[0], matrix.dims[1]}) >= 2 * kFewestTerms;
  // The planner's own loops would go down the columns of a large left operand, a page at each step.
  const bool is_strided = !lhs.runs_along_terms() && rows * matrix.dims[0] * byte_width(sum) > target.l2_bytes &&
                          std::min(matrix.dims[0], matrix.dims[1]) >= 2 * kFewestTerms && is(sum, kFloat);
  if (!pays_for_unit && !is_strided && !pays_as_gemm(rows, matrix, !rhs.runs_along_terms(), target))
    return std::nullopt;
  const bool swaps = pays_to_swap(lhs, rhs);
  if (swaps) std::swap(lhs, rhs);
  const Value product = GemmBuilder(builder, target, attrs.keeps_subnormals, run_of(lhs.array))
                            .multiply(lhs.matrices(builder), rhs.matrices(builder), sum);
  return Values{builder.reshape(swaps ? builder.transpose(product, {0, 2, 1}) : product, node.type().dims)};
}

Replacement gemm_of_constant(Builder& builder, const Node& node, const plan::Target& target) {
  const auto is_constant = [](Value x) {
    while (x.op() == Op::Reshape || x.op() == Op::Transpose) x = x->operand(0);
    return x.op() == Op::Constant;
  };
  const auto& attrs = node.attrs<DotAttrs>();
  Factor lhs(node.operand(0), attrs.lhs_batch, attrs.lhs_contracting);
  Factor rhs(node.operand(1), attrs.rhs_batch, attrs.rhs_contracting);
  const bool swaps = !is_constant(rhs.array);
  if (swaps) std::swap(lhs, rhs);
  const Type matrix = {node.type().element, {rhs.size_of(rhs.contracting), rhs.size_of(rhs.free)}};
  const bool is_tiny = lhs.size_of(lhs.free) * matrix.dims[1] <= kTinySize;
  if (!is_constant(rhs.array) || is_tiny || !pays_as_gemm(kRowsToPack, matrix, true, target)) return std::nullopt;
  const Value product = GemmBuilder(builder, target, attrs.keeps_subnormals, run_of(lhs.array), /*may_split=*/false)
                            .multiply(lhs.matrices(builder), rhs.matrices(builder), matrix.element);
  return Values{builder.reshape(swaps ? builder.transpose(product, {0, 2, 1}) : product, node.type().dims)};
}

}  // namespace rabbet::cpu::rules
