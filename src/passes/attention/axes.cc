// Follows the axes of the keys and of the heads from a loop's products back to its inputs.

#include <algorithm>

#include "passes/attention/loop.h"
#include "passes/rewriting.h"

namespace rabbet::passes::attention {
namespace {

// Propagates one axis backwards through the loop's ops. It fails if two paths give one part different axes.
class AxisPropagator {
 public:
  AxisPropagator(const Loop& loop, const std::vector<Role>& roles, int64_t length)
      : loop_(loop), roles_(roles), length_(length) {}

  // `choose` says where the axis is in a product: which of its operands or result, and which axis of that array.
  std::optional<Axis> run(FunctionRef<std::pair<size_t, int64_t>(const Parts& product)> choose, bool is_reduced) {
    for (const Parts& product : loop_.products) {
      const auto [array, axis] = choose(product);
      agree_ &= axis != kWhole;
      spread(*product.back().value.node, product, array, axis);
    }
    for (auto entry = loop_.recomputed.rbegin(); entry != loop_.recomputed.rend() && agree_; ++entry) {
      const auto& [part, sources] = *entry;
      const Node& node = *part.value.node;
      if (is_reduced && node.op == Op::Reduce && roles_[node.operand(0).id()] == Role::Scores) {
        const Dims& reduced = node.attrs<AxesAttrs>().axes;
        const auto axis = std::ranges::find(reduced, length_, [&](int64_t i) { return node.operand(0).dims()[i]; });
        if (axis == reduced.end() || axes_.at(part) != kWhole) return std::nullopt;
        assign(sources[0], *axis);
        assign(sources[1], kWhole);
      } else if (!sources.empty()) {
        // Scores that lack the axis depend on its whole length, so they could not be computed from a slice.
        agree_ &= axes_.at(part) != kWhole || roles_[part.value.id()] != Role::Scores;
        spread(node, sources, sources.size(), axes_.at(part));
      }
    }
    std::erase_if(axes_, [](const auto& entry) { return entry.second == kWhole; });
    return agree_ ? std::optional(Axis{length_, axes_}) : std::nullopt;
  }

 private:
  void assign(const Part& part, int64_t axis) {
    const bool fits = axis == kWhole || (axis != part.axis && part.value.dims()[axis] == length_);
    agree_ &= axes_.try_emplace(part, axis).first->second == axis && fits;
  }

  void spread(const Node& node, const Parts& parts, size_t array, int64_t axis) {
    const Parts along = axis == kWhole ? Parts(parts.size()) : parts_along(node, array, axis);
    agree_ &= !along.empty();
    for (size_t i = 0; i < parts.size() && agree_; ++i) assign(parts[i], along[i].axis);
  }

  const Loop& loop_;
  const std::vector<Role>& roles_;
  int64_t length_;
  std::map<Part, int64_t> axes_;
  bool agree_ = true;
};

// The longest of the given axes of `x`, or kWhole if there are none.
int64_t longest_of(Value x, const Dims& axes) {
  return axes.empty() ? kWhole : std::ranges::max(axes, {}, [&](int64_t axis) { return x.dims()[axis]; });
}

std::optional<Axis> follow(const Loop& loop, const std::vector<Role>& roles,
                           FunctionRef<std::pair<size_t, int64_t>(const Parts& product)> choose, bool is_reduced) {
  const auto [array, axis] = choose(loop.products.front());
  if (axis == kWhole) return std::nullopt;
  return AxisPropagator(loop, roles, loop.products.front()[array].value.dims()[axis]).run(choose, is_reduced);
}

}  // namespace

std::optional<Axis> find_keys(const Loop& loop, const std::vector<Role>& roles) {
  const auto in_scores = [&](const Parts& product) {
    const size_t operand = roles[product[0].value.id()] == Role::Scores ? 0 : 1;
    const auto [scores, queries] = product[operand];
    return std::pair(operand, longest_of(scores, other_axes(scores.type().rank(), Dims{queries})));
  };
  return follow(loop, roles, in_scores, /*is_reduced=*/true);
}

std::optional<Axis> find_heads(const Loop& loop, const std::vector<Role>& roles) {
  const auto in_batch = [](const Parts& product) {
    return std::pair(size_t{0}, longest_of(product[0].value, product.back().value->attrs<DotAttrs>().lhs_batch));
  };
  return follow(loop, roles, in_batch, /*is_reduced=*/false);
}

}  // namespace rabbet::passes::attention
