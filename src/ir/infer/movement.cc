#include <utility>

#include "base/arithmetic.h"
#include "ir/infer/checks.h"

namespace rabbet::infer {
namespace {

// The operands from `first` on are one start index for each axis of operand 0.
void require_start_indices(const Node& node, size_t first, std::string_view count_constraint,
                           std::string_view type_constraint) {
  require_count(node, count_constraint, "start indices", node.operands.size() - first, node.operand(0).type().rank());
  for (size_t i = first; i < node.operands.size(); ++i) {
    const Type& start = node.operand(i).type();
    require_family(node, "each start index", start, kInteger);
    require_type(node, type_constraint, "each start index", start, {node.operand(first).element(), {}});
  }
}

void require_fits(const Node& node, std::string_view constraint, const Type& part, const Type& whole) {
  for (int64_t axis = 0; axis < whole.rank(); ++axis) {
    require(part.dims[axis] <= whole.dims[axis], node, constraint, "{} does not fit in {} along axis {}", part, whole,
            axis);
  }
}

}  // namespace

Types broadcast(const Node& node) {
  const Type& operand = node.operand(0).type();
  const Type& result = declared(node);
  const Dims& axes = node.attrs<AxesAttrs>().axes;
  require_same_element(node, "C1", operand, result);
  require_count(node, "C2", "broadcast_dimensions", axes.size(), operand.rank());
  require_axes(node, "C3", "broadcast_dimensions", axes, result.rank());
  require_unique(node, "C4", "broadcast_dimensions", axes);
  for (int64_t axis = 0; axis < operand.rank(); ++axis) {
    require(operand.dims[axis] == 1 || operand.dims[axis] == result.dims[axes[axis]], node, "C5",
            "axis {} of {} must have size 1 or match axis {} of {}", axis, operand, axes[axis], result);
  }
  return node.types;
}

Types reshape(const Node& node) {
  const Type& operand = node.operand(0).type();
  const Type& result = declared(node);
  require_same_element(node, "C1", operand, result);
  require(operand.size() == result.size(), node, "C2", "the number of elements must not change, got {} to {}", operand,
          result);
  return node.types;
}

Types transpose(const Node& node) {
  const Type& operand = node.operand(0).type();
  const Dims& permutation = node.attrs<AxesAttrs>().axes;
  require_permutation(node, "C2", "the permutation", permutation, operand.rank());
  return one({operand.element, pick(operand.dims, permutation)});
}

Types reverse(const Node& node) {
  const Type& operand = node.operand(0).type();
  const Dims& axes = node.attrs<AxesAttrs>().axes;
  require_axes(node, "C3", "dimensions", axes, operand.rank());
  require_unique(node, "C2", "dimensions", axes);
  return one(operand);
}

Types slice(const Node& node) {
  const Type& operand = node.operand(0).type();
  const auto& [starts, limits, strides] = node.attrs<SliceAttrs>();
  require_count(node, "C2", "start_indices", starts.size(), operand.rank());
  require_count(node, "C2", "limit_indices", limits.size(), operand.rank());
  require_count(node, "C2", "strides", strides.size(), operand.rank());
  Type result = operand;
  for (int64_t axis = 0; axis < operand.rank(); ++axis) {
    require(0 <= starts[axis] && starts[axis] <= limits[axis] && limits[axis] <= operand.dims[axis], node, "C3",
            "[{}:{}] is not a range within axis {} of {}", starts[axis], limits[axis], axis, operand);
    require(strides[axis] > 0, node, "C4", "strides must be positive, got {}", strides[axis]);
    result.dims[axis] = ceil_divide(limits[axis] - starts[axis], strides[axis]);
  }
  return one(std::move(result));
}

Types pad(const Node& node) {
  const Type& operand = node.operand(0).type();
  const auto& [low, high, interior] = node.attrs<PadAttrs>();
  require_type(node, "C1", "the padding value", node.operand(1).type(), {operand.element, {}});
  require_count(node, "C2", "low paddings", low.size(), operand.rank());
  require_count(node, "C2", "high paddings", high.size(), operand.rank());
  require_count(node, "C2", "interior paddings", interior.size(), operand.rank());
  Type result = operand;
  for (int64_t axis = 0; axis < operand.rank(); ++axis) {
    require(interior[axis] >= 0, node, "C3", "interior padding must not be negative, got {}", interior[axis]);
    result.dims[axis] = padded_size(node, operand.dims[axis], low[axis], high[axis], interior[axis]);
    require(result.dims[axis] >= 0, node, "C4", "padding of {} and {} removes more than axis {} of {} has", low[axis],
            high[axis], axis, operand);
  }
  return one(std::move(result));
}

Types concatenate(const Node& node) {
  require(!node.operands.empty(), node, "C3", "there must be an input");
  const Type& first = node.operand(0).type();
  const int64_t joined = node.attrs<AxisAttrs>().axis;
  require_axis(node, "C4", "dimension", joined, first.rank());
  Type result = first;
  for (size_t i = 1; i < node.operands.size(); ++i) {
    const Type& part = node.operand(i).type();
    require_same_element(node, "C1", first, part);
    bool matches = part.rank() == first.rank();
    for (int64_t axis = 0; matches && axis < first.rank(); ++axis) {
      matches = axis == joined || part.dims[axis] == first.dims[axis];
    }
    require(matches, node, "C2", "inputs may differ only along axis {}, got {} and {}", joined, first, part);
    require(!__builtin_add_overflow(result.dims[joined], part.dims[joined], &result.dims[joined]), node, "",
            "the result is too large: the size of axis {} overflows 64 bits", joined);
  }
  return one(std::move(result));
}

Types dynamic_slice(const Node& node) {
  require(!node.operands.empty(), node, "", "there must be an operand");
  const Type& operand = node.operand(0).type();
  const Type& result = declared(node);
  require_same_element(node, "C1", operand, result);
  require_count(node, "C2", "slice_sizes", result.dims.size(), operand.rank());
  require_start_indices(node, 1, "C2", "C3");
  require_fits(node, "C4", result, operand);
  return node.types;
}

Types dynamic_update_slice(const Node& node) {
  require(node.operands.size() >= 2, node, "", "there must be an operand and an update");
  const Type& operand = node.operand(0).type();
  const Type& update = node.operand(1).type();
  require_same_element(node, "C2", operand, update);
  require_count(node, "C3", "the update's axes", update.dims.size(), operand.rank());
  require_start_indices(node, 2, "C4", "C5");
  require_fits(node, "C6", update, operand);
  return one(operand);
}

}  // namespace rabbet::infer
