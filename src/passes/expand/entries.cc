#include "passes/expand/entries.h"

#include <algorithm>
#include <map>

#include "passes/rewriting.h"

namespace rabbet::passes {
namespace {

// How many ops to look through. Each costs a copy for every entry, and as much again if the whole array is needed too.
constexpr int kMaxDepth = 16;

Dims whole_axes(const Dims& index) {
  Dims axes;
  for (int64_t axis = 0; axis < std::ssize(index); ++axis) {
    if (index[axis] == kWhole) axes.push_back(axis);
  }
  return axes;
}

// The index into an array of `to` that names the same elements, in row-major order, as `index` into one of `from`.
std::optional<Dims> reshaped_index(const Dims& index, const Dims& from, const Dims& to) {
  // The axes that are taken whole must cover the same ranges of strides in both shapes.
  using Run = std::pair<int64_t, int64_t>;
  const auto runs = [](const Dims& at, const Dims& dims, const Dims& strides) {
    std::vector<Run> merged;
    for (int64_t axis : whole_axes(at)) {
      if (dims[axis] == 1) continue;
      const Run run{strides[axis], strides[axis] * dims[axis]};
      if (merged.empty() || merged.back().first != run.second) merged.push_back(run);
      merged.back().first = run.first;
    }
    return merged;
  };
  const Dims from_strides = strides_of(from);
  const Dims to_strides = strides_of(to);
  const std::vector<Run> spanned = runs(index, from, from_strides);
  int64_t offset = 0;
  for (size_t axis = 0; axis < from.size(); ++axis) offset += std::max<int64_t>(index[axis], 0) * from_strides[axis];

  Dims result(to.size());
  for (size_t axis = 0; axis < to.size(); ++axis) {
    const int64_t stride = to_strides[axis];
    const bool is_whole =
        std::ranges::any_of(spanned, [&](Run run) { return run.first <= stride && stride < run.second; });
    result[axis] = is_whole && to[axis] > 1 ? kWhole : offset / stride % to[axis];
  }
  if (runs(result, to, to_strides) != spanned) return std::nullopt;
  return result;
}

class EntryReader {
 public:
  explicit EntryReader(Builder& builder) : builder_(builder) {}

  Value read(Value x, const Dims& index, int depth = 0) {
    const Dims dims = pick(x.dims(), whole_axes(index));
    if (product(dims) == x.type().size() && x.op() != Op::Reshape) return builder_.reshape(x, dims);
    Value& entry = known_[{x.id(), index}];
    if (entry) return entry;
    if (depth < kMaxDepth) entry = read_through(*x.node, index, dims, depth + 1);
    if (!entry) entry = slice(x, index, dims);
    return entry;
  }

 private:
  Value slice(Value x, const Dims& index, const Dims& dims) {
    Dims starts(index.size(), 0);
    Dims limits = x.dims();
    for (size_t axis = 0; axis < index.size(); ++axis) {
      if (index[axis] == kWhole) continue;
      starts[axis] = index[axis];
      limits[axis] = index[axis] + 1;
    }
    return builder_.reshape(builder_.slice(x, std::move(starts), std::move(limits)), dims);
  }

  Value read_through(const Node& node, const Dims& index, const Dims& dims, int depth) {
    switch (node.op) {
      case Op::Broadcast: return read_broadcast(node, index, dims, depth);
      case Op::Transpose: return read_transpose(node, index, depth);
      case Op::Concatenate: return read_concatenate(node, index, depth);
      case Op::Reshape: {
        const auto source = reshaped_index(index, node.type().dims, node.operand(0).dims());
        return source ? builder_.reshape(read(node.operand(0), *source, depth), dims) : Value{};
      }
      default: break;
    }
    if (!has(node.op, kElementwise) || has(node.op, kApproximate)) return {};
    Node entrywise = respecified(node, node.operands, {});
    for (Value& operand : entrywise.operands) operand = read(operand, index, depth);
    entrywise.types[0].dims = dims;
    return builder_.add(std::move(entrywise)).result();
  }

  Value read_broadcast(const Node& node, const Dims& index, const Dims& dims, int depth) {
    const Value source = node.operand(0);
    const Dims& axes = node.attrs<AxesAttrs>().axes;
    Dims source_index = pick(index, axes);
    for (size_t axis = 0; axis < axes.size(); ++axis) {
      if (source.dims()[axis] == 1) source_index[axis] = 0;
    }
    const Dims kept = positions_in(whole_axes(index), pick(axes, whole_axes(source_index)));
    return builder_.broadcast(read(source, source_index, depth), dims, kept);
  }

  Value read_transpose(const Node& node, const Dims& index, int depth) {
    const Dims& permutation = node.attrs<AxesAttrs>().axes;
    const Dims source_index = pick(index, inverse_permutation(permutation));
    const Dims remaining = positions_in(whole_axes(source_index), pick(permutation, whole_axes(index)));
    return builder_.transpose(read(node.operand(0), source_index, depth), remaining);
  }

  Value read_concatenate(const Node& node, Dims index, int depth) {
    const int64_t axis = node.attrs<AxisAttrs>().axis;
    if (index[axis] == kWhole) return {};
    const Value* part = node.operands.data();
    while (index[axis] >= part->dims()[axis]) index[axis] -= part++->dims()[axis];
    return read(*part, index, depth);
  }

  Builder& builder_;
  std::map<std::pair<int, Dims>, Value> known_;
};

}  // namespace

Term entry_at(Term x, const Dims& index) { return x.with(EntryReader(x.builder()).read(x, index)); }

Entries take_apart(Term matrices) {
  EntryReader reader(matrices.builder());
  const int64_t rows = matrices.type().rank() - 2;
  Dims index(rows + 2, kWhole);
  Entries entries(matrices.dims()[rows]);
  for (index[rows] = 0; index[rows] < std::ssize(entries); ++index[rows]) {
    for (index.back() = 0; index.back() < matrices.dims().back(); ++index.back()) {
      entries[index[rows]].push_back(matrices.with(reader.read(matrices, index)));
    }
  }
  return entries;
}

Term put_together(const Entries& entries) {
  std::vector<Term> flat;
  for (const auto& row : entries) flat.insert(flat.end(), row.begin(), row.end());
  const Dims& batch = flat[0].dims();
  return stack(flat, std::ssize(batch))
      .reshaped(concatenated(batch, Dims{std::ssize(entries), std::ssize(entries[0])}));
}

Term stack(const std::vector<Term>& parts, int64_t axis) {
  Dims dims = parts[0].dims();
  dims.insert(dims.begin() + axis, 1);
  Values slices;
  for (const Term& part : parts) slices.push_back(part.reshaped(dims));
  return parts[0].with(parts[0].builder().concatenate(std::move(slices), axis));
}

Entries transposed(const Entries& entries) {
  Entries columns(entries[0].size());
  for (const auto& row : entries) {
    for (size_t j = 0; j < row.size(); ++j) columns[j].push_back(row[j]);
  }
  return columns;
}

}  // namespace rabbet::passes
