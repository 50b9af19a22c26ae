#include "ir/infer/checks.h"

namespace rabbet::infer {
namespace {

void check_aliases(const Node& node, const std::vector<Alias>& aliases) {
  std::vector<bool> aliased(node.types.size(), false);
  for (const auto& [result, operand] : aliases) {
    require_axis(node, "", "an aliased result", result, std::ssize(node.types));
    require_axis(node, "", "an aliased operand", operand, std::ssize(node.operands));
    require(!aliased[result], node, "", "result {} aliases two operands", result);
    aliased[result] = true;
    require(node.types[result].bytes() == node.operand(operand).type().bytes(), node, "",
            "a result must be as large as the operand that it aliases, got {} and {}", node.types[result],
            node.operand(operand).type());
  }
}

void check_layouts(const Node& node, const std::vector<Dims>& layouts, const Types& types) {
  if (layouts.empty()) return;
  require_count(node, "", "layouts", layouts.size(), std::ssize(types));
  for (size_t i = 0; i < types.size(); ++i) require_permutation(node, "", "a layout", layouts[i], types[i].rank());
}

}  // namespace

Types while_loop(const Node& node) {
  Types state = types_of(node.operands);
  require_signature(node, "C1", "the condition", *node.regions[0], state, one({ElementType::Pred, {}}));
  require_signature(node, "C2", "the body", *node.regions[1], state, state);
  return state;
}

Types branch(const Node& node) {
  require(!node.regions.empty(), node, "C1", "there must be a branch");
  require(!node.operands.empty(), node, "", "there must be an index");
  Types arguments = types_of(node.operands);
  if (arguments[0] == Type{ElementType::Pred, {}}) {
    require_count(node, "", "branches on a pred", node.regions.size(), 2);
  } else {
    require_type(node, "", "the index", arguments[0], {ElementType::S32, {}});
  }
  arguments.erase(arguments.begin());
  Types results = node.regions[0]->result_types();
  for (const GraphPtr& region : node.regions) require_signature(node, "C3", "each branch", *region, arguments, results);
  return results;
}

Types call(const Node& node) {
  Types results = node.regions[0]->result_types();
  require_signature(node, "", "the callee", *node.regions[0], types_of(node.operands), results);
  return results;
}

Types for_all(const Node& node) {
  const auto element_of = [&](Type stack) {
    require(stack.rank() > 0 && stack.dims[0] == node.type().dims[0], node, "",
            "results and mapped operands must have the same first axis, got {} and {}", node.type(), stack);
    stack.dims.erase(stack.dims.begin());
    return stack;
  };
  const Graph& body = *node.regions[0];
  require(!node.types.empty() && !body.has_effects, node, "", "the body must have results, and no effects");
  require_count(node, "", "the body's parameters", body.parameters.size(), node.operands.size() + 1);
  Types parameters = {{ElementType::S32, {}}}, results;
  for (size_t i = 0; i < node.operands.size(); ++i)
    parameters.push_back(is_mapped(node, i) ? element_of(node.operand(i).type()) : node.operand(i).type());
  for (const Type& type : node.types) results.push_back(element_of(type));
  require_signature(node, "", "the body", body, parameters, results);
  return node.types;
}

Types custom_call(const Node& node) {
  const CustomCallAttrs& attrs = node.attrs<CustomCallAttrs>();
  check_layouts(node, attrs.operand_layouts, types_of(node.operands));
  check_layouts(node, attrs.result_layouts, node.types);
  check_aliases(node, attrs.aliases);
  return node.types;
}

Types routine(const Node& node) {
  check_aliases(node, node.attrs<RoutineAttrs>().aliases);
  return node.types;
}

Types barrier(const Node& node) { return types_of(node.operands); }

Types after_all(const Node& node) {
  for (const Value operand : node.operands) require_family(node, "each operand", operand.type(), kToken);
  return one({ElementType::Token, {}});
}

}  // namespace rabbet::infer
