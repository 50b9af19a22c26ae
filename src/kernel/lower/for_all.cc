// A ForAll is a parallel loop whose body is a whole graph, with loops and nests of its own. The body becomes a function
// much like the entry point, and rabbet_for_all gives each call of it a workspace in the worker's scratch.

#include <algorithm>
#include <utility>

#include "kernel/code/operators.h"
#include "kernel/lower/graph.h"

namespace rabbet::kernel {

void lower_trip(Frame& frame, const plan::Step& step, Val number, FunctionRef<Val(Value)> address_of,
                FunctionRef<void(FunctionRef<void()>)> once) {
  const Node& node = *step.node;
  const Graph& body = *node.regions[0];
  Procedure& trip = frame.procedure;
  // The plan has no buffers for tiny elements.
  const auto address_in = [&](Value stack, const Type& element) {
    return trip.builder.offset(address_of(stack), number * element.bytes());
  };
  std::vector<Tiny> arguments = {{.elements = {{trip.builder.resize(number, Scalar::I32, true)}}}};
  for (size_t i = 0; i < node.operands.size(); ++i) {
    const Type& type = body.parameters[i + 1].type();
    Tiny& argument = arguments.emplace_back();
    if (!is_tiny(type)) continue;
    argument = is_mapped(node, i) ? Tiny{.address = address_in(node.operand(i), type)} : frame.tiny(node.operand(i));
  }

  const std::vector<Tiny> results = lower_graph(trip, step.regions.front(), std::move(arguments));
  once([&] {
    for (const Value stack : node.results()) {
      const Type& type = body.results[stack.index].type();
      if (is_tiny(type)) store_tiny(trip, type, load_tiny(trip, type, results[stack.index]), address_in(stack, type));
    }
  });
}

void lower_for_all(Frame& frame, const plan::Step& step) {
  const Node& node = *step.node;
  Procedure& caller = frame.procedure;
  allocate_tiny_results(frame, node, node.results());

  Procedure trip(caller, "trip");
  int64_t workspace_bytes = step.trip_bytes;
  const Val number = trip.start_trip(workspace_bytes);
  trip.runs *= static_cast<double>(node.type().dims[0]);
  Frame outside(trip, frame);
  const int64_t outer_scratch_bytes = std::exchange(caller.lowered.scratch_bytes, 0);
  lower_trip(
      outside, step, number, [&](Value stack) { return trip.capture(frame.array(stack).address); },
      [](FunctionRef<void()> store_results) { store_results(); });
  caller.lowered.scratch_bytes = std::max(outer_scratch_bytes, workspace_bytes + caller.lowered.scratch_bytes);

  Builder& builder = caller.builder;
  const int function = caller.lowered.program.add_function(trip.finish());
  builder.call_external("rabbet_for_all", {},
                        {caller.context(), builder.function_address(function), trip.closure(),
                         builder.index(node.type().dims[0]), builder.index(workspace_bytes)});
  caller.return_if_cancelled();
  publish_tiny_results(frame, node.results());
}

}  // namespace rabbet::kernel
