#include "backends/cuda/graphs/instance.h"

#include <algorithm>
#include <utility>

#include "backends/cuda/graphs/conditions.h"
#include "backends/cuda/steps.h"

namespace rabbet::cuda {
namespace {

bool has_moved(const Step& step, const Addresses& before, const Addresses& now) {
  return std::ranges::any_of(spans_of(step),
                             [&](const Span& span) { return span.bytes > 0 && before[span] != now[span]; });
}

abi::CopyParams params_of(const Copy& copy, const Addresses& addresses) {
  const auto bytes = static_cast<size_t>(copy.to.bytes);
  const auto side = [&](const Span& span) {
    return abi::CopyParams::Side{.memory = abi::MemoryType::Device, .address = addresses[span]};
  };
  return {.from = side(copy.from), .to = side(copy.to), .bytes = bytes, .height = 1, .depth = 1};
}

}  // namespace

Instance::Instance(const Cluster& cluster, const Resident& resident, Recordings& recordings, const Addresses& addresses,
                   abi::Stream* idle)
    : resident_(resident), recordings_(recordings), addresses_(addresses), idle_(idle) {
  abi::Graph* graph = nullptr;
  driver().create_graph(&graph, 0);
  graph_.reset(graph);
  add(cluster, graph, {});
  abi::GraphExec* exec = nullptr;
  driver().instantiate(&exec, graph, 0);
  exec_.reset(exec);
}

void Instance::update(const Addresses& addresses, abi::Stream* idle) {
  const Addresses before = std::exchange(addresses_, addresses);
  idle_ = idle;
  abi::GraphExec* exec = exec_.get();
  for (const Binding& binding : bindings_) {
    if (!has_moved(*binding.step, before, addresses)) continue;
    describe(
        binding, [&](const abi::KernelParams* params) { driver().update_kernel(exec, binding.node, params); },
        [&](const abi::CopyParams* params) { driver().update_copy(exec, binding.node, params, context()); },
        [&](abi::Graph* child) { driver().update_child(exec, binding.node, child); });
  }
}

void Instance::launch(abi::Stream* stream) const { driver().launch_graph(exec_.get(), stream); }

Instance::Nodes Instance::add(const Cluster& cluster, abi::Graph* graph, const Nodes& after) {
  Nodes nodes, last;
  for (const Member& member : cluster.members) {
    Nodes earlier;
    for (const int64_t i : member.after) {
      earlier.push_back(nodes[i]);
      last[i] = nullptr;
    }
    last.push_back(nodes.emplace_back(add(member, graph, earlier.empty() ? after : earlier)));
  }
  std::erase(last, nullptr);
  return last;
}

Instance::Nodes Instance::add(const Clusters& region, abi::Graph* graph, Nodes after) {
  for (const Cluster& cluster : region) after = add(cluster, graph, after);
  return after;
}

abi::Node* Instance::add(const Member& member, abi::Graph* graph, const Nodes& after) {
  if (member.regions.empty()) return add(Binding{member.step}, graph, after);

  const bool is_loop = std::holds_alternative<Loop>(member.step->action);
  Binding setter = {member.step};
  driver().create_condition(&setter.condition, graph, context(), 0, 0);
  abi::Node* const decided = add(setter, graph, is_loop ? add(member.regions[0], graph, after) : after);

  abi::NodeParams params = {.type = abi::NodeType::Conditional,
                            .condition = setter.condition,
                            .conditional_type = is_loop ? abi::ConditionalType::While : abi::ConditionalType::Switch,
                            .body_count = is_loop ? 1 : static_cast<unsigned>(member.regions.size()),
                            .context = context()};
  abi::Node* node = nullptr;
  driver().add_node(&node, graph, &decided, nullptr, 1, &params);
  if (is_loop) {
    add(setter, params.bodies[0], add(member.regions[1], params.bodies[0], {}));
  } else {
    for (size_t i = 0; i < member.regions.size(); ++i) add(member.regions[i], params.bodies[i], {});
  }
  return node;
}

abi::Node* Instance::add(Binding binding, abi::Graph* graph, const Nodes& after) {
  abi::Node** node = &binding.node;
  describe(
      binding,
      [&](const abi::KernelParams* params) { driver().add_kernel(node, graph, after.data(), after.size(), params); },
      [&](const abi::CopyParams* params) {
        driver().add_copy(node, graph, after.data(), after.size(), params, context());
      },
      [&](abi::Graph* child) { driver().add_child(node, graph, after.data(), after.size(), child); });
  return bindings_.emplace_back(binding).node;
}

void Instance::describe(const Binding& binding, FunctionRef<void(const abi::KernelParams*)> kernel,
                        FunctionRef<void(const abi::CopyParams*)> copy, FunctionRef<void(abi::Graph*)> child) const {
  const auto& action = binding.step->action;
  if (const auto* launch = std::get_if<Launch>(&action)) {
    kernel(resident_.call_of(*launch, addresses_).params());
  } else if (const auto* move = std::get_if<Copy>(&action)) {
    const abi::CopyParams params = params_of(*move, addresses_);
    copy(&params);
  } else if (calls_library(*binding.step)) {
    child(recordings_.get(*binding.step, addresses_, idle_));
  } else {
    const Span value = spans_of(*binding.step).front();
    kernel(set_condition(resident_.gpu(), binding.condition, addresses_[value], value.bytes).params());
  }
}

}  // namespace rabbet::cuda
