#include "passes/collectives.h"

#include <algorithm>

#include "ir/collectives.h"
#include "ir/reducer.h"
#include "ir/term.h"
#include "passes/rewriting.h"

namespace rabbet::passes {
namespace {

bool is_collective(const Node& node) { return has(node.op, kCollective); }

// The order that moves the first of `rank` axes to `axis`.
Dims first_moved_to(int64_t rank, int64_t axis) {
  Dims order = all_axes(rank);
  std::rotate(order.begin(), order.begin() + 1, order.begin() + axis + 1);
  return order;
}

// Lowers one collective that has an operand and a result to the forms that the run time has.
class CollectiveLowering {
 public:
  CollectiveLowering(Builder& builder, const Node& node, const Grid& grid)
      : builder_(builder),
        node_(node),
        grid_(grid),
        attrs_(node.attrs<CollectiveAttrs>()),
        groups_(ranks_of(node, grid)) {
    for (const Dims& group : groups_) size_ = std::max(size_, std::ssize(group));
  }

  Value spell() {
    const Value x = node_.operand(0);
    if (groups_.empty() || x.type().size() == 0) return builder_.splat(node_.type(), 0);
    if (grid_.size() == 1 || (size_ == 1 && std::ssize(groups_) == grid_.size())) return x;
    switch (node_.op) {
      case Op::AllGather: return joined(gathered(x));
      case Op::AllToAll: return joined(add(Op::AllToAll, parts_of(x)));
      case Op::AllReduce: return is_plain_sum() ? summed(x, x.dims()) : folded_by_group(x);
      case Op::ReduceScatter:
        if (!is_plain_sum()) return folded(add(Op::AllToAll, parts_of(x)));
        return builder_.reshape(summed(parts_of(x), prepended<int64_t>(1, node_.type().dims)), node_.type().dims);
      default: return builder_.copy(node_, {x}).result();
    }
  }

 private:
  // Adds a collective on the node's groups. A reduction's group mode may be one that an all-to-all lacks, and then the
  // groups are restated.
  Value add(Op op, Value x, std::optional<Dims> dims = {}, std::vector<GraphPtr> regions = {}) {
    const bool keeps_groups = op != Op::AllToAll || op == node_.op || attrs_.mode == GroupMode::Replicas;
    CollectiveAttrs attrs =
        keeps_groups ? CollectiveAttrs{attrs_.mode, attrs_.groups} : CollectiveAttrs{GroupMode::Ranks, groups_};
    if (!keeps_groups && grid_.replicas == 1) attrs.mode = GroupMode::Partitions;
    return builder_.add({op, {x}, {{x.element(), dims.value_or(x.dims())}}, std::move(attrs), std::move(regions)})
        .result();
  }

  // parts_of splits the op's axis into a leading axis with an entry for each member of the group. joined undoes that.
  Value parts_of(Value x) {
    const Value split = builder_.reshape(x, with_axis_split(x.dims(), attrs_.axis, size_));
    return builder_.transpose(split, inverse_permutation(first_moved_to(split.type().rank(), attrs_.axis)));
  }
  Value joined(Value parts) {
    return builder_.reshape(builder_.transpose(parts, first_moved_to(parts.type().rank(), attrs_.axis)),
                            node_.type().dims);
  }

  Value gathered(Value x) {
    return add(Op::AllGather, builder_.reshape(x, prepended<int64_t>(1, x.dims())), prepended(size_, x.dims()));
  }

  bool is_plain_sum() const { return combiner_of(*node_.regions[0]) == Op::Add; }

  // Sums in at least 32 bits. Narrow integers wrap to the same result, and narrow floats are rounded only once.
  Value summed(Value x, const Dims& dims) {
    const ElementType element = x.element();
    const ElementType wide = bit_width(element) >= 32 ? element
                             : is(element, kFloat)    ? ElementType::F32
                                                      : ElementType::S32;
    return builder_.convert(add(node_.op, builder_.convert(x, wide), dims, {combining_region(Op::Add, wide)}), element);
  }

  // Combines the members' parts with the node's region, in the order of the group.
  Value folded(Value parts) {
    const auto part = [&](int64_t i) {
      return builder_.reshape(builder_.slice_axis(parts, 0, i, i + 1), node_.type().dims);
    };
    Value total = part(0);
    for (int64_t i = 1; i < parts.dims()[0]; ++i) {
      total = builder_.add({.op = Op::Map, .operands = {total, part(i)}, .regions = node_.regions}).result();
    }
    return total;
  }

  // An all-gather needs groups of equal size. If they differ, all devices gather together, and each then combines the
  // parts of its own group.
  Value folded_by_group(Value x) {
    if (size_ * std::ssize(groups_) == grid_.size()) return folded(gathered(x));
    attrs_ = {};
    size_ = grid_.size();
    const Value all = gathered(x);
    const auto id = [&](Op op) { return Term(builder_, builder_.add({.op = op}).result()); };
    const Term rank = id(Op::ReplicaId) * static_cast<double>(grid_.partitions) + id(Op::PartitionId);
    Value own = x;
    for (const Dims& group : groups_) {
      Values parts;
      Term is_member = rank < 0;
      for (const int64_t member : group) {
        parts.push_back(builder_.slice_axis(all, 0, member, member + 1));
        is_member = is_member | rank.is(Comparison::Eq, static_cast<double>(member));
      }
      own = builder_.select(is_member.broadcast(x.dims()), folded(builder_.concatenate(parts, 0)), own);
    }
    return own;
  }

  Builder& builder_;
  const Node& node_;
  const Grid grid_;
  CollectiveAttrs attrs_;
  const std::vector<Dims> groups_;
  int64_t size_ = 0;  // The number of devices in the largest group.
};

ConfigEntry entry_of(const char* name, const Dims& numbers) {
  return {name, Literal::of<int64_t>({ElementType::S64, {std::ssize(numbers)}}, numbers)};
}

}  // namespace

GraphPtr make_collectives_plain(const GraphPtr& graph, const Grid& grid) {
  return expand_where(graph, &is_collective, [&](Builder& builder, const Node& node) -> Values {
    if (node.op == Op::ReplicaId || node.op == Op::PartitionId) {
      if ((node.op == Op::ReplicaId ? grid.replicas : grid.partitions) == 1) return {builder.splat(node.type(), 0)};
    } else if (node.op == Op::Send || node.op == Op::Receive) {
      ranks_of(node, grid);
      if (node.op == Op::Send && node.operand(0).type().size() == 0) return {};
      if (node.op == Op::Receive && node.type().size() == 0) return {builder.splat(node.type(), 0)};
    } else {
      return {CollectiveLowering(builder, node, grid).spell()};
    }
    return builder.copy(node, node.operands).results();
  });
}

GraphPtr call_collectives(const GraphPtr& graph, const Grid& grid) {
  return expand_where(graph, &is_collective, [&](Builder& builder, const Node& node) {
    CustomCallAttrs call = {.target = text("rabbet.{}", node.op), .has_side_effect = true, .laid_out = true};
    if (const auto* attrs = std::get_if<CollectiveAttrs>(&*node.attributes)) {
      Dims ranks, sizes;
      for (const Dims& group : ranks_of(node, grid)) {
        ranks.insert(ranks.end(), group.begin(), group.end());
        sizes.push_back(std::ssize(group));
      }
      call.config = {entry_of("channel", {attrs->channel}), entry_of("ranks", ranks), entry_of("sizes", sizes)};
    }
    return builder.add({Op::CustomCall, node.operands, node.types, std::move(call)}).results();
  });
}

}  // namespace rabbet::passes
