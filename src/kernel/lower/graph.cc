#include "kernel/lower/graph.h"

#include <algorithm>

#include "support/context.h"

namespace rabbet::kernel {
namespace {

void lower_constant(Frame& frame, const Node& node) {
  if (!is_tiny(node.type())) return;
  Elements elements;
  for (int64_t i = 0; i < element_count(node.type()); ++i) {
    elements.push_back(constant_element(frame.procedure.builder, node.attrs<Literal>(), i));
  }
  frame.define(node.result(), {.elements = std::move(elements)});
}

// A large array passes through memory, which is barrier enough.
void lower_barrier(Frame& frame, const Node& node) {
  Builder& builder = frame.procedure.builder;
  for (const Value result : node.results()) {
    if (!is_tiny(result.type())) continue;
    Elements chunks = to_chunks(frame.procedure, result.element(), frame.elements(node.operand(result.index)));
    for (auto& [real, imag] : chunks) {
      real = builder.opaque(real);
      if (imag) imag = builder.opaque(imag);
    }
    frame.define(result, {.elements = from_chunks(chunks)});
  }
}

// The poll keeps LLVM from removing a store that the next one overwrites.
template <typename Part>
void announce_site(Procedure& procedure, const std::unordered_map<const Part*, int64_t>& sites, const Part& part) {
  const auto site = sites.find(&part);
  if (site == sites.end()) return;
  Builder& builder = procedure.builder;
  const Val host = builder.load({Scalar::Ptr}, procedure.context(), offsetof(support::Context, host), {});
  const Val word = builder.load({Scalar::Ptr}, host, 0, {});
  builder.store(builder.index(site->second), word, 0);
  builder.poll(word);
}

void lower_timed_step(Frame& frame, const plan::Step& step) {
  Procedure& procedure = frame.procedure;
  const auto timed = procedure.lowered.timed_steps.find(&step);
  const bool is_timed = timed != procedure.lowered.timed_steps.end();
  const auto mark = [&](int64_t number) {
    procedure.builder.call_external(kMarkName, {}, {procedure.context(), procedure.builder.index(number)});
  };
  if (is_timed) mark(timed->second);
  announce_site(procedure, procedure.lowered.sites_of_steps, step);
  for (const plan::Copy& copy : step.copies) lower_copy(procedure, copy);
  lower_step(frame, step);
  if (is_timed) mark(kLeave);
}

}  // namespace

void lower_copy(Procedure& procedure, const plan::Copy& copy) {
  const int64_t bytes = procedure.plan.buffers[copy.to].bytes;
  if (copy.fill) {
    procedure.fill(procedure.address_of(copy.to), *copy.fill, bytes);
  } else {
    procedure.copy(procedure.address_of(copy.to), procedure.address_of(copy.from), bytes);
  }
}

void lower_step(Frame& frame, const plan::Step& step) {
  const Node& node = *step.node;
  if (step.nest) return frame.procedure.run_nest(frame, step);
  switch (node.op) {
    case Op::Parameter:
    case Op::AfterAll: return;
    case Op::Constant: return lower_constant(frame, node);
    case Op::Barrier: return lower_barrier(frame, node);
    case Op::While: return lower_while(frame, step);
    case Op::Case: return lower_case(frame, step);
    case Op::ForAll: return lower_for_all(frame, step);
    case Op::CustomCall: return lower_custom_call(frame, node);
    case Op::Routine: return lower_routine(frame, node);
    case Op::Sort: return frame.procedure.run_sort(frame, step);
    default: return lower_tiny(frame, node);
  }
}

std::vector<Tiny> lower_graph(Procedure& procedure, const plan::Plan& plan, std::vector<Tiny> arguments) {
  Frame frame(procedure, plan);
  for (size_t i = 0; i < arguments.size(); ++i) frame.define(plan.graph->parameters[i], std::move(arguments[i]));
  for (const plan::Step& step : plan.steps) lower_timed_step(frame, step);
  announce_site(procedure, procedure.lowered.sites_of_copies, plan);
  for (const plan::Copy& copy : plan.copies) lower_copy(procedure, copy);
  std::vector<Tiny> results;
  for (const Value result : plan.graph->results) results.push_back(frame.tiny(result));
  return results;
}

Elements lower_scalar_graph(Procedure& procedure, const plan::Plan& plan, const Elements& arguments) {
  std::vector<Tiny> tinies;
  for (const Element& argument : arguments) tinies.push_back({.elements = {argument}});
  ++procedure.loop_depth;
  tinies = lower_graph(procedure, plan, std::move(tinies));
  --procedure.loop_depth;
  Elements results;
  for (size_t i = 0; i < tinies.size(); ++i)
    results.push_back(load_tiny(procedure, plan.graph->results[i].type(), tinies[i]).front());
  return results;
}

void allocate_tiny_results(Frame& frame, const Node& node, const Values& results) {
  for (const Value result : results) {
    if (is_tiny(result.type())) frame.allocate(result);
  }
  for (const Alias alias : plan::updated_operands(node)) {
    const Value result = node.result(static_cast<int>(alias.result)), operand = node.operand(alias.operand);
    if (!is_tiny(result.type())) continue;
    store_tiny(frame.procedure, operand.type(), frame.elements(operand), frame.tiny(result).address);
  }
}

void publish_tiny_results(Frame& frame, const Values& results) {
  for (const Value result : results) {
    if (is_tiny(result.type())) frame.publish(result);
  }
}

bool is_negligible(const plan::ProgramPlan& program, double cycles) {
  // The share of the whole is capped, as that may be unknown.
  constexpr double kShare = 1e-3, kMostCycles = 2000;
  return program.entry.cycles <= plan::kCallCycles / 4 ||
         cycles <= std::min(program.entry.cycles * kShare, kMostCycles);
}

}  // namespace rabbet::kernel
