#include "ir/graph.h"

#include <algorithm>
#include <unordered_set>
#include <utility>

namespace rabbet {

bool ConfigEntry::operator==(const ConfigEntry& other) const { return name == other.name && value == other.value; }

template <typename T>
  requires kIsAlternative<T, Attributes>
SharedAttributes::SharedAttributes(T attributes) {
  if constexpr (!std::is_same_v<T, std::monostate>) {
    attributes_ = std::make_shared<const Attributes>(std::in_place_type<T>, std::move(attributes));
  }
}

template SharedAttributes::SharedAttributes(std::monostate);
template SharedAttributes::SharedAttributes(ParameterAttrs);
template SharedAttributes::SharedAttributes(Literal);
template SharedAttributes::SharedAttributes(AxisAttrs);
template SharedAttributes::SharedAttributes(AxesAttrs);
template SharedAttributes::SharedAttributes(CompareAttrs);
template SharedAttributes::SharedAttributes(PrecisionAttrs);
template SharedAttributes::SharedAttributes(SliceAttrs);
template SharedAttributes::SharedAttributes(PadAttrs);
template SharedAttributes::SharedAttributes(GatherAttrs);
template SharedAttributes::SharedAttributes(ScatterAttrs);
template SharedAttributes::SharedAttributes(Window);
template SharedAttributes::SharedAttributes(ScanAttrs);
template SharedAttributes::SharedAttributes(SortAttrs);
template SharedAttributes::SharedAttributes(TopKAttrs);
template SharedAttributes::SharedAttributes(DotAttrs);
template SharedAttributes::SharedAttributes(GemmAttrs);
template SharedAttributes::SharedAttributes(ConvolutionAttrs);
template SharedAttributes::SharedAttributes(FftAttrs);
template SharedAttributes::SharedAttributes(CholeskyAttrs);
template SharedAttributes::SharedAttributes(TriangularSolveAttrs);
template SharedAttributes::SharedAttributes(SpectrumAttrs);
template SharedAttributes::SharedAttributes(BatchNormAttrs);
template SharedAttributes::SharedAttributes(RngAttrs);
template SharedAttributes::SharedAttributes(RngBitsAttrs);
template SharedAttributes::SharedAttributes(CustomCallAttrs);
template SharedAttributes::SharedAttributes(RoutineAttrs);
template SharedAttributes::SharedAttributes(CollectiveAttrs);
template SharedAttributes::SharedAttributes(Sharding);

const Attributes& SharedAttributes::operator*() const {
  static const Attributes kNone;
  return attributes_ ? *attributes_ : kNone;
}

bool SharedAttributes::operator==(const SharedAttributes& other) const {
  return attributes_ == other.attributes_ || **this == *other;
}

Values Node::results() const {
  Values values(types.size());
  for (size_t i = 0; i < values.size(); ++i) values[i] = result(static_cast<int>(i));
  return values;
}

bool Node::has_effects() const {
  if (op == Op::CustomCall) return attrs<CustomCallAttrs>().has_side_effect;
  if (has(op, kCollective)) return true;
  return std::any_of(regions.begin(), regions.end(), [](const GraphPtr& region) { return region->has_effects; });
}

bool Node::is_random() const {
  return op == Op::Rng ||
         std::any_of(regions.begin(), regions.end(), [](const GraphPtr& region) { return region->is_random; });
}

void Node::throw_wrong_attributes() const { throw bug("{} lacks the attributes that were asked of it", op); }

std::vector<Type> Graph::parameter_types() const { return types_of(parameters); }

std::vector<Type> Graph::result_types() const { return types_of(results); }

std::vector<Type> types_of(const Values& values) {
  std::vector<Type> types;
  types.reserve(values.size());
  for (const Value value : values) types.push_back(value.type());
  return types;
}

bool any_node(const Graph& graph, NodeFilter filter) {
  std::vector<const Graph*> pending = {&graph};
  std::unordered_set<const Graph*> seen;
  while (!pending.empty()) {
    const Graph& next = *pending.back();
    pending.pop_back();
    for (const auto& node : next.nodes) {
      if (filter(*node)) return true;
      for (const GraphPtr& region : node->regions) {
        if (seen.insert(region.get()).second) pending.push_back(region.get());
      }
    }
  }
  return false;
}

void for_each_node(const Graph& graph, FunctionRef<void(const Node&)> visit) {
  any_node(graph, [&](const Node& node) {
    visit(node);
    return false;
  });
}

std::vector<int> count_uses(const Graph& graph) {
  std::vector<int> uses(graph.value_count, 0);
  for (const auto& node : graph.nodes) {
    for (const Value operand : node->operands) ++uses[operand.id()];
  }
  for (const Value result : graph.results) ++uses[result.id()];
  return uses;
}

const Literal* splat_of(Value value) {
  while (value.op() == Op::Broadcast || value.op() == Op::Reshape) value = value->operand(0);
  if (value.op() != Op::Constant || value.type().size() != 1) return nullptr;
  return &value->attrs<Literal>();
}

}  // namespace rabbet
