// Rewrites a Dot so that it makes a good loop nest. dot(), at the end, tries each rule in turn: a GEMM first, and then
// split-K and changes of layout for products that are too thin or too small for one.

#include <algorithm>
#include <set>

#include "backends/cpu/prepare/rules.h"
#include "base/arithmetic.h"

namespace rabbet::cpu::rules {
namespace {

using passes::free_axes;

// About this many results make enough work for one thread.
constexpr int64_t kResultsInShare = 256;
// How many rows of a matrix a thin product reads side by side. A Zen 3 reached its memory's speed with 8, and fell
// short with 4 or 16.
constexpr int64_t kStreams = 8;
// Streaming applies to products of up to this many rows, whose partial results stay small beside the matrix. A matrix
// whose rows have fewer bytes than this is read well enough without it.
constexpr int64_t kMostStreamingRows = 3, kLeastStreamedRowBytes = 1024;

// Split-K: a dot with few results and many terms becomes a batch of partial dots, which threads can share.
Replacement split_k(Builder& builder, const Node& node) {
  const auto& attrs = node.attrs<DotAttrs>();
  if (attrs.lhs_contracting.empty()) return std::nullopt;
  const Value lhs = node.operand(0), rhs = node.operand(1);
  const int64_t left = attrs.lhs_contracting.front();
  const int64_t results = node.type().size(), terms = product(pick(lhs.dims(), attrs.lhs_contracting));
  const bool along_terms =
      contains(attrs.lhs_contracting, innermost_axis(lhs)) && contains(attrs.rhs_contracting, innermost_axis(rhs));
  const int64_t shares = along_terms ? results / 2 : results / kResultsInShare;
  const int64_t parts =
      parts_for_threads(shares, terms / 8, std::max(lhs.type().size(), rhs.type().size()), lhs.dims()[left]);
  if (parts == 1) return std::nullopt;
  return Values{passes::dot_in_parts(builder, node, parts)};
}

// With too few columns to fill a vector, the loops vectorise along K. So this makes K contiguous in the right operand.
Replacement transpose_columns(Builder& builder, const Node& node, const plan::Target& target) {
  DotAttrs attrs = node.attrs<DotAttrs>();
  const Value lhs = node.operand(0), rhs = node.operand(1);
  const Dims free = free_axes(rhs, attrs.rhs_batch, attrs.rhs_contracting);
  const int64_t lanes = target.vector_bytes / byte_width(node.type().element);
  const int64_t rows = product(pick(lhs.dims(), free_axes(lhs, attrs.lhs_batch, attrs.lhs_contracting)));
  if (2 * product(pick(rhs.dims(), free)) > lanes || rows < kRowsToTranspose || attrs.lhs_contracting.empty())
    return std::nullopt;
  const int64_t terms = attrs.lhs_contracting.back();
  if (terms != innermost_axis(lhs) || lhs.dims()[terms] < 4 * lanes) return std::nullopt;
  if (attrs.rhs_contracting.back() == innermost_axis(rhs)) return builder.copy(node, node.operands).results();

  const Dims leading = concatenated(attrs.rhs_batch, free);
  const Value transposed = stored(builder, builder.transpose(rhs, concatenated(leading, attrs.rhs_contracting)));
  attrs.rhs_batch = all_axes(std::ssize(attrs.rhs_batch));
  attrs.rhs_contracting = other_axes(rhs.type().rank(), all_axes(std::ssize(leading)));
  return Values{builder.dot(lhs, transposed, std::move(attrs), node.type().element)};
}

// A register tile loads the columns of a small right operand as vectors, so this makes the columns contiguous.
Replacement lay_out_columns(Builder& builder, const Node& node) {
  DotAttrs attrs = node.attrs<DotAttrs>();
  const Value lhs = node.operand(0), rhs = node.operand(1);
  const Dims free = free_axes(rhs, attrs.rhs_batch, attrs.rhs_contracting);
  const int64_t rows = product(pick(lhs.dims(), free_axes(lhs, attrs.lhs_batch, attrs.lhs_contracting)));
  const int64_t columns = product(pick(rhs.dims(), free)), terms = product(pick(rhs.dims(), attrs.rhs_contracting));
  const bool is_laid_out = contains(free, innermost_axis(rhs)) && rhs.op() != Op::Transpose;
  if (is_laid_out || columns < kFewestColumns || terms == 1 || rows < kRowsToTranspose) return std::nullopt;

  const Dims leading = concatenated(attrs.rhs_batch, attrs.rhs_contracting);
  const Value matrix = builder.reshape(builder.transpose(rhs, concatenated(leading, free)),
                                       concatenated(pick(rhs.dims(), leading), Dims{columns}));
  attrs.rhs_batch = all_axes(std::ssize(attrs.rhs_batch));
  attrs.rhs_contracting = other_axes(std::ssize(leading), attrs.rhs_batch);
  const ElementType sum = node.type().element;
  const Value laid_out = stored(builder, builder.convert(matrix, sum));
  return Values{builder.reshape(builder.dot(lhs, laid_out, std::move(attrs), sum), node.type().dims)};
}

// A vector times a large matrix would go down one strip of columns after another, which no prefetcher follows. Split
// along K into parts of a few rows, it reads those rows from end to end.
Replacement stream_rows(Builder& builder, const Node& node, const plan::Target& target) {
  const auto& attrs = node.attrs<DotAttrs>();
  const bool is_lhs_larger = node.operand(0).type().size() > node.operand(1).type().size();
  const Value matrix = node.operand(is_lhs_larger ? 0 : 1);
  const Dims& contracting = is_lhs_larger ? attrs.lhs_contracting : attrs.rhs_contracting;
  if (contracting.size() != 1 || contracting.front() >= innermost_axis(matrix)) return std::nullopt;
  const int64_t terms = matrix.dims()[contracting.front()], row = strides_of(matrix.dims())[contracting.front()];
  const int64_t even = largest_divisor(terms, kStreams), parts = terms / (2 * even > kStreams ? even : kStreams);
  const bool is_wide = row * byte_width(matrix.element()) >= kLeastStreamedRowBytes;
  const bool is_thin = node.type().size() * terms <= kMostStreamingRows * matrix.type().size();
  if (!is_wide || !is_thin || parts < 2 || terms * row * byte_width(matrix.element()) <= target.l2_bytes)
    return std::nullopt;
  return Values{passes::dot_in_parts(builder, node, parts)};
}

// Adds to `runs` the strides of the broadcasts and concatenations from which `x` is computed by elementwise ops and
// reshapes.
void find_runs(Value x, std::set<int64_t>& runs, int depth = kMostUnpackingOps) {
  if (x.op() != Op::Reshape && !has(x.op(), kElementwise)) return;
  for (const Value operand : x->operands) {
    if (operand.op() == Op::Broadcast || operand.op() == Op::Concatenate) {
      for (const int64_t stride : strides_of(operand.dims())) runs.insert(stride);
    }
    if (depth > 0) find_runs(operand, runs, depth - 1);
  }
}

// Quantised weights are unpacked in runs: two from each byte, say, and 128 for each scale. If the terms of a thin
// product have an axis for each, here [32, 64, 2] for 4,096, its loops load whole vectors of bytes and hoist the
// scales.
Replacement split_terms_into_runs(Builder& builder, const Node& node) {
  DotAttrs attrs = node.attrs<DotAttrs>();
  const int large = node.operand(0).type().size() > node.operand(1).type().size() ? 0 : 1;
  const Value matrix = node.operand(large);
  Dims* const contracting[] = {&attrs.lhs_contracting, &attrs.rhs_contracting};
  for (const int i : {0, 1}) {
    if (*contracting[i] != Dims{node.operand(i).type().rank() - 1}) return std::nullopt;
  }
  std::set<int64_t> runs;
  find_runs(matrix, runs);
  Dims axes = {matrix.dims().back()};
  int64_t inner = 1;
  for (const int64_t run : runs) {
    if (run == inner || run % inner != 0 || run >= matrix.dims().back() || matrix.dims().back() % run != 0) continue;
    axes.front() /= run / inner;
    axes.insert(axes.begin() + 1, run / inner);
    inner = run;
  }
  if (axes.size() == 1) return std::nullopt;

  Values operands;
  for (const int i : {0, 1}) {
    const Dims leading(node.operand(i).dims().begin(), node.operand(i).dims().end() - 1);
    Value x = builder.reshape(node.operand(i), concatenated(leading, axes));
    *contracting[i] = other_axes(x.type().rank(), all_axes(std::ssize(leading)));
    if (i != large && axes.back() < kFewestColumns) {
      // Vectors will run along the last axis but one, so the other operand is stored to match.
      std::iter_swap(contracting[i]->rbegin(), contracting[i]->rbegin() + 1);
      x = builder.transpose(builder.convert(x, node.type().element),
                            concatenated(all_axes(std::ssize(leading)), *contracting[i]));
      x = stored(builder, x);
    }
    operands.push_back(x);
  }
  return Values{builder.dot(operands[0], operands[1], std::move(attrs), node.type().element)};
}

}  // namespace

Replacement dot(Builder& builder, const Node& node, const plan::Target& target) {
  if (Replacement blocked = gemm(builder, node, target)) return blocked;
  if (Replacement streamed = stream_rows(builder, node, target)) return streamed;
  if (Replacement split = split_terms_into_runs(builder, node)) return split;
  if (Replacement cut = split_k(builder, node)) return cut;
  if (Replacement transposed = transpose_columns(builder, node, target)) return transposed;
  return lay_out_columns(builder, node);
}

}  // namespace rabbet::cpu::rules
