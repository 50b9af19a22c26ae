#include <algorithm>

#include "backends/cpu/prepare/rules.h"
#include "base/arithmetic.h"

namespace rabbet::cpu::rules {
namespace {

using passes::free_axes;

// A thread wants about this many results.
constexpr int64_t kResultsInShare = 256;
// How many rows of a matrix a thin product reads side by side. A Zen 3 reached its memory's speed with 8, and fell
// short with 4 or 16.
constexpr int64_t kStreams = 8;
// The partial results of a thin product stay small beside the matrix up to this many rows, and shorter rows than this
// are close enough together as they are.
constexpr int64_t kMostStreamingRows = 3, kLeastStreamedRowBytes = 1024;

// Few results of many terms are computed in parts, as a batch.
Replacement cut_terms(Builder& builder, const Node& node) {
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

// Too few columns to fill a vector are each run along their terms, which should then be side by side.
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

// A register tile loads the columns of a small right operand as vectors, so they should be side by side.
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

}  // namespace

Replacement dot(Builder& builder, const Node& node, const plan::Target& target) {
  if (Replacement blocked = gemm(builder, node, target)) return blocked;
  if (Replacement streamed = stream_rows(builder, node, target)) return streamed;
  if (Replacement cut = cut_terms(builder, node)) return cut;
  if (Replacement transposed = transpose_columns(builder, node, target)) return transposed;
  return lay_out_columns(builder, node);
}

}  // namespace rabbet::cpu::rules
