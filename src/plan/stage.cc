#include "plan/stage.h"

#include <algorithm>

#include "ir/reducer.h"
#include "plan/access.h"

namespace rabbet::plan {
namespace {

// Whether an arg-reduction's indices are an iota along the reduced axis. Ties can then be settled after reassociation.
bool indexes_by_position(const Node& reduce) {
  const Dims& axes = reduce.attrs<AxesAttrs>().axes;
  if (axes.size() != 1) return false;
  Value index = reduce.operand(1);
  int64_t axis = axes.front();
  if (index.op() == Op::Broadcast && index->operand(0).type().rank() == 1) {
    if (index->attrs<AxesAttrs>().axes.front() != axis || index->operand(0).dims()[0] == 1) return false;
    index = index->operand(0);
    axis = 0;
  }
  return index.op() == Op::Iota && index->attrs<AxisAttrs>().axis == axis && bit_width(index.element()) >= 32;
}

double elementwise_instructions(const Node& node) {
  const ElementType operand = node.operands.back().element();
  double instructions = 1;
  if (has(node.op, kApproximate) && is(operand, kFloat | kComplex)) {
    instructions = 20;
  } else if (has(node.op, kCostly)) {
    instructions = 8;
  } else if ((node.op == Op::Maximum || node.op == Op::Minimum) && is(operand, kFloat)) {
    instructions = 3;
  }
  if (node.op == Op::Real || node.op == Op::Imag || node.op == Op::Complex) return 0;
  if (is(operand, kComplex))
    instructions *= node.op == Op::Multiply ? 6 : has(node.op, kCostly) || node.op == Op::Abs ? 3 : 2;
  const bool is_exact = node.op == Op::Convert && holds_all(node.type().element, operand);
  if (is_narrow_float(node.type().element) && !is_exact) instructions += 5;
  return instructions;
}

// An index costs this much to check and use, but it serves all the consecutive elements that are taken with it.
constexpr double kGatherInstructions = 4;

double gathered_run(const Node& gather) {
  const Dims& window = gather.attrs<GatherAttrs>().axes.window;
  int64_t run = 1;
  for (int64_t axis = gather.type().rank() - 1; contains(window, axis); --axis) run *= gather.type().dims[axis];
  return static_cast<double>(std::max<int64_t>(run, 1));
}

// The properties of one axis of a scatter's updates. Windows may overlap along an axis that the indices move them on,
// and may coincide unless they are in different batches.
Axis scatter_axis(const Node& scatter, int64_t axis) {
  const IndexingAxes& axes = scatter.attrs<ScatterAttrs>().axes;
  if (const auto window = std::ranges::find(axes.window, axis); window != axes.window.end()) {
    const Dims windowed = other_axes(scatter.type().rank(), concatenated(axes.collapsed, axes.operand_batching));
    return {.is_parallel = !contains(axes.indexed, windowed[window - axes.window.begin()]), .may_repeat = false};
  }
  const Dims batch = other_axes(scatter.operands.back().type().rank(), axes.window);
  const int64_t place = std::ranges::find(batch, axis) - batch.begin();
  return {.is_parallel = contains(axes.indices_batching, place < axes.index_vector ? place : place + 1),
          .may_have_lanes = false,
          .may_repeat = false};
}

}  // namespace

bool updates_in_place(const Node& node) {
  return node.op == Op::Scatter || (node.op == Op::DynamicUpdateSlice && !is_tiny(node.type()));
}

bool is_lanewise(const Graph& region) {
  return std::all_of(region.nodes.begin(), region.nodes.end(), [](const auto& node) {
    return (has(node->op, kElementwise) || node->op == Op::Parameter || node->op == Op::Constant) &&
           node->type().rank() == 0;
  });
}

bool has_general_region(const Node& node) { return !node.regions.empty() && !is_lanewise(*node.regions.front()); }

bool is_sequential(const Node& node) {
  return node.op == Op::Scan || node.op == Op::Scatter || node.op == Op::SegmentReduce;
}

Domain domain_of(const Node& root) {
  const Value counted = root.op == Op::Scatter   ? root.operands.back()
                        : updates_in_place(root) ? root.operand(1)
                                                 : root.result();
  Domain domain = {counted.dims(), std::vector<Axis>(counted.dims().size())};
  for (int64_t axis = 0; axis < std::ssize(domain.dims); ++axis) {
    Axis& properties = domain.axes[axis];
    if (root.op == Op::Scatter) properties = scatter_axis(root, axis);
    if (root.op == Op::SegmentReduce && axis == 0) properties = {.may_have_lanes = false, .is_ragged = true};
    if (root.op == Op::Scan && axis == root.attrs<ScanAttrs>().axis) {
      properties.is_scanned = true;
      domain.dims[axis] = 1;
    }
    if (has_general_region(root)) properties.is_parallel = properties.may_have_lanes = false;
  }
  return domain;
}

int64_t Stage::scanned_axis() const { return std::ranges::find_if(axes, &Axis::is_scanned) - axes.begin(); }

bool Stage::may_repeat() const { return std::ranges::all_of(axes, &Axis::may_repeat); }

bool Stage::is_ragged() const { return std::ranges::any_of(axes, &Axis::is_ragged); }

int64_t Stage::innermost_lanes() const {
  int64_t axis = std::ssize(dims) - 1;
  while (axis >= 0 && dims[axis] == 1) --axis;
  return axis >= 0 && axes[axis].may_have_lanes ? axis : -1;
}

bool may_reassociate(const Node& reduction, bool is_first_used) {
  if (is_product(reduction.op) || reduction.op == Op::SegmentReduce) return true;
  const Graph& region = *reduction.regions.front();
  const ElementType element = reduction.type().element;
  if (const std::optional<Op> combiner = combiner_of(region)) {
    const bool rounds = is(element, kFloat | kComplex) && (combiner == Op::Add || combiner == Op::Multiply);
    return identity_of(*combiner, element) && (!rounds || product(term_extents(reduction)) > kShortSum);
  }
  // Which of two zeros an arg-reduction keeps depends on the order.
  return reduction.op == Op::Reduce && arg_extremum_of(region) && indexes_by_position(reduction) &&
         identity_of(Op::Maximum, element) && !(is_first_used && is(element, kFloat));
}

int64_t step_of(const Index& offset, int64_t variable, IndexSpace& space) {
  const auto at = [&](int64_t position) {
    return space.substitute(offset, [&](const Atom& atom) -> std::optional<Index> {
      if (atom.kind == Atom::Kind::Variable) return atom.number == variable ? position : 0;
      return atom.kind == Atom::Kind::Unknown ? std::optional(Index(0)) : std::nullopt;
    });
  };
  return std::abs((at(1) - at(0)).constant());
}

int64_t grain_of(const Stage& stage, int64_t variable) {
  int64_t grain = 1;
  for (const Read& read : stage.reads) {
    for (const auto& [atom, coefficient] : read.offset.terms()) {
      if (atom->kind == Atom::Kind::Quotient && atom->of.stride(variable) == 1) grain = std::max(grain, atom->number);
    }
  }
  return grain;
}

Index offset_at(const Index& offset, const Point& point, IndexSpace& space) {
  return space.substitute(offset, [&](const Atom& atom) {
    const bool is_given = atom.kind == Atom::Kind::Variable && atom.number < std::ssize(point);
    return is_given ? std::optional(point[atom.number]) : std::nullopt;
  });
}

Value slice_start_of(const Stage& stage, const Atom& atom) {
  const auto found = std::ranges::find(stage.reads, atom.number, [](const Read& read) { return read.source.id(); });
  const bool is_start = atom.kind == Atom::Kind::Unknown && found != stage.reads.end() && found->source.dims().empty();
  return is_start ? found->source : Value();
}

double instructions_of(const Node& node) {
  if (has(node.op, kElementwise)) return elementwise_instructions(node);
  if (is_product(node.op)) return is(node.type().element, kComplex) ? 4 : 1;
  if (!node.regions.empty()) {
    double instructions = 0;
    for (const auto& inner : node.regions.front()->nodes) instructions += instructions_of(*inner);
    return instructions;
  }
  switch (node.op) {
    case Op::Iota: return 0.5;
    case Op::Pad:
    case Op::Concatenate:
    case Op::DynamicUpdateSlice: return 2;
    case Op::Gather: return kGatherInstructions / gathered_run(node);
    default: return 0;
  }
}

}  // namespace rabbet::plan
