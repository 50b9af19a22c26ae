#include <algorithm>

#include "ir/reducer.h"
#include "passes/simplify/rules.h"

// The gradient of reading a part of an array is an array of zeros with that part filled in, added to a total. These
// rules make such a sum cost as much as the parts, not as much as the whole array for each part.

namespace rabbet::passes {
namespace {

constexpr size_t kMaxPatches = 64;
constexpr int kMaxScatters = 64;
// An update in place fuses with nothing, so it pays only for a block that is this many times smaller than its array.
constexpr int64_t kLeastSparsity = 4;

struct Patch {
  int64_t start = 0;
  Value part;
};

// An array that is zero but for some whole slices along `axis`.
struct SparseSlices {
  int64_t axis = 0;
  std::vector<Patch> patches;
};

bool is_zero_padded(Value x) {
  return x.op() == Op::Pad && is_splat(x->operand(1), 0) && only_adds_edges(x->attrs<PadAttrs>());
}

std::optional<SparseSlices> patchwork_of(Value x) {
  if (is_zero_padded(x)) {
    const std::optional<int64_t> axis = only_differing_axis(x.dims(), x->operand(0).dims());
    if (!axis) return std::nullopt;
    return SparseSlices{*axis, {{x->attrs<PadAttrs>().low[*axis], x->operand(0)}}};
  }
  if (x.op() != Op::Concatenate || x->operands.size() > 2 * kMaxPatches) return std::nullopt;
  SparseSlices found{axis_of(x)};
  int64_t start = 0;
  for (Value part : x->operands) {
    if (!is_splat(part, 0)) found.patches.push_back({start, part});
    start += part.dims()[found.axis];
  }
  return found.patches.size() < x->operands.size() ? std::optional(std::move(found)) : std::nullopt;
}

// One array with the patches of both, unless they overlap.
Value overlay(Simplifier& s, Value x, const SparseSlices& other) {
  std::optional<SparseSlices> both = patchwork_of(x);
  if (!both || both->axis != other.axis || both->patches.size() + other.patches.size() > kMaxPatches) return {};
  both->patches.insert(both->patches.end(), other.patches.begin(), other.patches.end());
  std::ranges::sort(both->patches, {}, &Patch::start);

  const int64_t axis = other.axis;
  Values parts;
  int64_t end = 0;
  const auto fill_to = [&](int64_t position) {
    if (position > end) parts.push_back(s.splat({x.element(), replaced(x.dims(), axis, position - end)}, 0));
  };
  for (const auto& [start, part] : both->patches) {
    if (start < end) return {};
    fill_to(start);
    parts.push_back(part);
    end = start + part.dims()[axis];
  }
  fill_to(x.dims()[axis]);
  return s.concatenate(std::move(parts), axis);
}

// (t + p) + q = (t + overlay(p, q)) + 0. Each element meets at least one zero either way, and it does not matter when.
Value add_overlaid(Simplifier& s, Value total, Value sparse) {
  const std::optional<SparseSlices> patchwork = patchwork_of(sparse);
  if (!patchwork) return {};
  const auto plus_zero = [&](Value x) { return s.binary(Op::Add, x, s.splat(x.type(), 0)); };
  const bool is_partial_sum = total.op() == Op::Add && s.has_one_use(total);
  if (is_partial_sum && is_splat(total->operand(1), 0)) total = total->operand(0);
  if (const Value both = overlay(s, total, *patchwork)) return plus_zero(both);
  if (!is_partial_sum || total.op() != Op::Add) return {};
  for (size_t i = 0; i < 2; ++i) {
    const Value both = overlay(s, total->operand(i), *patchwork);
    if (both) return plus_zero(s.binary(Op::Add, total->operand(1 - i), both));
  }
  return {};
}

Value add_to_block(Simplifier& s, Value total, Value block, const Values& starts) {
  if (block.type().size() * kLeastSparsity > total.type().size()) return {};
  const Value sum = s.binary(Op::Add, s.dynamic_slice(total, starts, block.dims()), block);
  return s.dynamic_update_slice(total, sum, starts);
}

// total + scatter(zeros, i, u) = scatter(total, i, u). The updates and the array that they are added to are one sum,
// which may be reassociated. Several lookups in one table make a chain of scatters, and that moves as a whole.
Value scatter_into(Simplifier& s, Value total, Value sparse, int depth = kMaxScatters) {
  if (is_splat(sparse, 0)) return total;
  if (depth == 0 || !s.has_one_use(sparse)) return {};
  if (sparse.op() == Op::Reshape && sparse->operand(0).op() == Op::Scatter) {
    const Value sum = scatter_into(s, s.reshape(total, sparse->operand(0).dims()), sparse->operand(0), depth - 1);
    return sum ? s.reshape(sum, total.dims()) : Value{};
  }
  if (sparse.op() != Op::Scatter || sparse->types.size() != 1 || combiner_of(*sparse->regions[0]) != Op::Add) return {};
  const Value before = scatter_into(s, total, sparse->operand(0), depth - 1);
  return before ? s.like(*sparse.node, {before, sparse->operand(1), sparse->operand(2)}, total.dims()) : Value{};
}

// Leaves alone the elements of `total` to which `sparse` adds zero.
Value add_in_place(Simplifier& s, Value total, Value sparse) {
  if (is_tiny(total.type()) || is_splat(sparse, 0)) return {};
  if (const Value sum = scatter_into(s, total, sparse)) return sum;
  // Any other addition is exact, and has to turn a -0 into +0.
  if (!s.has_no_minus_zero(total) && !s.facts_of(sparse).is_scatter_add) return {};
  if (sparse.op() == Op::DynamicUpdateSlice && is_splat(sparse->operand(0), 0)) {
    return add_to_block(s, total, sparse->operand(1), {sparse->operands.begin() + 2, sparse->operands.end()});
  }
  // A pad fuses into the sum, which is better unless the total is in memory anyway.
  const bool is_stored = total.op() == Op::Parameter || total.op() == Op::DynamicUpdateSlice;
  if (!is_stored || !is_zero_padded(sparse)) return {};
  Values starts;
  for (int64_t low : sparse->attrs<PadAttrs>().low) starts.push_back(s.integer({ElementType::S64, {}}, low));
  return add_to_block(s, total, sparse->operand(0), starts);
}

}  // namespace

// The reverse of the rules above. An update of most of an array that is not in memory yet, as in zeros.at[1:].add(u),
// is better fused. So it becomes a pad of u, or else the array plus such a pad.
Value update_as_pad(Simplifier& s, Value x, Value update, const Dims& starts) {
  if (is_tiny(x.type()) || 2 * update.type().size() <= x.type().size()) return {};
  PadAttrs edges = {starts, x.dims(), Dims(starts.size())};
  for (size_t axis = 0; axis < starts.size(); ++axis) edges.high[axis] -= starts[axis] + update.dims()[axis];
  if (const Literal* splat = splat_of(x)) return s.pad(update, s.constant(*splat), edges);

  const bool is_fusable = has(x.op(), kElementwise) || x.op() == Op::Pad;
  if (!is_fusable || update.op() != Op::Add || bit_width(x.element()) < 16) return {};
  for (const int i : {0, 1}) {
    const Value part = update->operand(i);
    if (part.op() != Op::Slice || part->operand(0) != x || part->attrs<SliceAttrs>() != block_at(starts, update.dims()))
      continue;
    // Adding -0 changes nothing, not even a -0.
    const Value nothing = s.unary(Op::Negate, s.splat(Type{x.element(), {}}, 0));
    return s.binary(Op::Add, x, s.pad(update->operand(1 - i), nothing, edges));
  }
  return {};
}

Value simplify_sparse_sum(Simplifier& s, Value x, Value y) {
  if (is_zero_padded(x) && is_zero_padded(y) && x->attributes == y->attributes) {
    return s.pad(s.binary(Op::Add, x->operand(0), y->operand(0)), x->operand(1), x->attrs<PadAttrs>());
  }
  for (const auto rule : {&add_in_place, &add_overlaid}) {
    if (const Value sum = rule(s, x, y)) return sum;
    if (const Value sum = rule(s, y, x)) return sum;
  }
  return {};
}

}  // namespace rabbet::passes
