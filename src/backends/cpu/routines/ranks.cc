#include "backends/cpu/routines/ranks.h"

#include <algorithm>

#include "ir/term.h"

namespace rabbet::cpu::routines {
namespace {

// With more runs than this, few partitions would be skipped.
constexpr int64_t kMostRuns = 64;
// This keeps the searches short, however many sorts share the nodes.
constexpr size_t kMostNodes = 64;

std::optional<RankRun> run_read_by(const Node& reader, int64_t axis) {
  if (reader.op == Op::Slice) {
    const auto& slice = reader.attrs<SliceAttrs>();
    return RankRun{.first = slice.starts[axis], .width = slice.limits[axis] - slice.starts[axis]};
  }
  if (reader.op == Op::DynamicSlice) return RankRun{reader.operand(1 + axis), 0, reader.type().dims[axis]};
  if (reader.op != Op::Gather || reader.attrs<GatherAttrs>().axes.indexed != Dims{axis}) return std::nullopt;
  return RankRun{reader.operand(1), 0, reader.attrs<GatherAttrs>().slice_sizes[axis]};
}

}  // namespace

RankFinder::RankFinder(const Graph& graph) : readers_(graph.value_count) {
  for (const auto& node : graph.nodes) {
    for (const Value operand : node->operands) readers_[operand.id()].push_back(node.get());
  }
  for (const Value result : graph.results) readers_[result.id()].push_back(nullptr);
}

std::vector<RankRun> RankFinder::ranks_read(const Node& sort) const {
  const int64_t axis = sort.op == Op::Sort ? sort.attrs<SortAttrs>().axis : sort.type().rank() - 1;
  std::vector<RankRun> runs;
  int64_t count = 0;
  // An elementwise op keeps each rank in its place, so what is read of its result is read of the sort's.
  Values ranked = sort.results();
  for (size_t next = 0; next < ranked.size(); ++next) {
    for (const Node* reader : readers_[ranked[next].id()]) {
      if (reader == nullptr || ranked.size() > kMostNodes) return {};
      if (has(reader->op, kElementwise)) {
        if (std::ranges::count(ranked, reader->result()) == 0) ranked.push_back(reader->result());
        continue;
      }
      // This also rejects a gather whose indices are the sorted array.
      const std::optional<RankRun> run = run_read_by(*reader, axis);
      if (!run || (run->starts && !needed_ahead(run->starts, sort))) return {};
      count += run->starts ? run->starts.type().size() : 1;
      if (count > kMostRuns) return {};
      runs.push_back(*run);
    }
  }
  return runs;
}

std::optional<std::vector<const Node*>> needed_ahead(Value starts, const Node& sort) {
  std::vector<const Node*> needed;
  const auto need = [&](Value value) {
    const bool is_later = value->id >= sort.id && value.op() != Op::Parameter;
    if (is_later && std::ranges::count(needed, value.node) == 0) needed.push_back(value.node);
  };
  need(starts);
  for (size_t next = 0; next < needed.size(); ++next) {
    const Node& node = *needed[next];
    const bool is_plain = has(node.op, kElementwise | kRearranges) || node.op == Op::Constant || node.op == Op::Iota;
    if (!is_plain || needed.size() > kMostNodes) return std::nullopt;
    std::ranges::for_each(node.operands, need);
  }
  std::ranges::sort(needed, {}, &Node::id);
  return needed;
}

Value rank_bounds(Builder& builder, const std::vector<RankRun>& runs, int64_t length) {
  Values firsts, limits;
  for (const auto& [starts, first, width] : runs) {
    // An f64 keeps the order of any integers, and holds every rank.
    const Value given = starts ? starts : builder.splat(Type{ElementType::F64, {}}, static_cast<double>(first));
    const Term wide = Term(builder, given).to(ElementType::F64).reshaped({given.type().size()});
    const Term clamped =
        wide.apply(Op::Maximum, wide.filled(0)).apply(Op::Minimum, wide.filled(static_cast<double>(length - width)));
    firsts.push_back(clamped.to(ElementType::S32));
    limits.push_back((clamped + static_cast<double>(width)).to(ElementType::S32));
  }
  firsts.insert(firsts.end(), limits.begin(), limits.end());
  return builder.concatenate(std::move(firsts), 0);
}

}  // namespace rabbet::cpu::routines
