#include "backends/cuda/compile/sequence.h"

#include "backends/cuda/compile/alternate.h"
#include "backends/cuda/compile/launcher.h"
#include "backends/cuda/prepare/rules.h"
#include "base/trace.h"
#include "ir/cost.h"
#include "passes/excerpt.h"
#include "passes/rewriting.h"

namespace rabbet::cuda {
namespace {

using plan::BufferId;
using plan::kNoBuffer;

// Where a graph finds its tiny parameters and leaves its tiny results. The plan says where the others are.
struct Homes {
  std::vector<BufferId> parameters, results;
  std::vector<bool> is_taken;  // For each result: whether its home holds a parameter until the graph ends.
};

// Whether copying the buffer would be a launch of its own.
bool is_large(const plan::ProgramPlan& program, plan::Swap swap) {
  return kernel::gpu::grid_for_bytes(program.buffers[swap.current].bytes).blocks > 1;
}

// Turns the plan of one graph into steps. It makes the loops, branches and library calls itself, and its Launcher makes
// the kernels between them.
class Sequencer {
 public:
  Sequencer(Compilation& compilation, const plan::Plan& plan, Homes homes)
      : compilation_(compilation),
        memory_(compilation.memory),
        plan_(plan),
        graph_(*plan.graph),
        homes_(std::move(homes)),
        launcher_(compilation, plan, steps_) {
    for (size_t i = 0; i < graph_.parameters.size(); ++i) {
      if (is_tiny(graph_.parameters[i].type())) launcher_.set_home(graph_.parameters[i], homes_.parameters[i]);
    }
    for (size_t i = 0; i < homes_.is_taken.size(); ++i) {
      if (!homes_.is_taken[i]) launcher_.offer_home(graph_.results[i], homes_.results[i]);
    }
  }

  // Copies these tiny parameters to new buffers, as results that alias them will overwrite their memory.
  void rescue(const Dims& parameters) {
    std::vector<BufferId> homes;
    for (const int64_t i : parameters)
      launcher_.move(graph_.parameters[i], homes.emplace_back(memory_.add(graph_.parameters[i].type())));
    launcher_.settle();
    for (size_t i = 0; i < homes.size(); ++i) launcher_.set_home(graph_.parameters[parameters[i]], homes[i]);
  }

  // Makes the graph's steps. `test` is evaluated on its results. If a loop's body `alternates` (alternate.h), its large
  // arrays are not copied back for the next iteration.
  Steps run(std::optional<Test> test = {}, bool alternates = false) {
    for (size_t i = 0; i < plan_.steps.size(); ++i) {
      const plan::Step& step = plan_.steps[i];
      launcher_.reach(i);
      for (const plan::Copy& copy : step.copies) launcher_.add(copy);
      if (launcher_.add(step)) continue;
      launcher_.reach(i + 1);
      for (Step& made : make(step)) {
        if (!made.location) made.location = step.node->location;
        steps_.push_back(std::move(made));
      }
    }
    launcher_.reach(plan_.steps.size());
    for (const plan::Copy& copy : plan_.copies) launcher_.add(copy);
    for (const plan::Swap swap : plan_.swaps) {
      if (!alternates || !is_large(memory_.plan(), swap))
        launcher_.add({.from = swap.next, .to = swap.current, .reason = "the next trip reads it"});
    }

    launcher_.reach(plan_.steps.size() + 1);
    for (size_t i = 0; i < graph_.results.size(); ++i) launcher_.move(graph_.results[i], homes_.results[i]);
    if (test) launcher_.test({test->condition, graph_.results, test->verdict});
    launcher_.settle();
    return std::move(steps_);
  }

 private:
  Steps make(const plan::Step& step) {
    switch (step.node->op) {
      case Op::While: return make_loop(step);
      case Op::Case: return {make_branch(step)};
      case Op::Routine: return {make_library_call(*step.node)};
      default: return {make_host_call(*step.node)};
    }
  }

  Steps run_region(const plan::Plan& region, Homes homes, std::optional<Test> test = {}, bool alternates = false) {
    return Sequencer(compilation_, region, std::move(homes)).run(std::move(test), alternates);
  }

  BufferId place_for(Value result) {
    return is_tiny(result.type()) ? launcher_.make_home(result) : plan_.buffer_of(result);
  }

  // The buffer of a result that starts as a copy of `operand`. This copies only a tiny one, as the plan copies the
  // others.
  BufferId place_for(Value result, Value operand) {
    const BufferId buffer = place_for(result);
    launcher_.move(operand, buffer);
    return buffer;
  }

  Steps make_loop(const plan::Step& step) {
    const Node& node = *step.node;
    std::vector<BufferId> carried;
    for (const Value result : node.results()) {
      const Value operand = node.operand(result.index);
      const bool is_unchanged = passes_through(*node.regions[1], result.index);
      carried.push_back(is_unchanged ? launcher_.buffer_of(operand) : place_for(result, operand));
      if (is_unchanged && is_tiny(result.type())) launcher_.set_home(result, carried.back());
    }
    // A condition that only computes on tiny values needs no launch of its own: the kernels that give it its arguments
    // evaluate it.
    const plan::Plan& condition = step.regions[0];
    const BufferId verdict = memory_.add({ElementType::Pred, {}});
    std::optional<Test> test;
    if (std::ranges::all_of(condition.steps, [&](const plan::Step& inner) { return is_light(condition, inner); })) {
      test = {&condition, node.operands, verdict};
      launcher_.test(*test);
    }
    launcher_.settle();

    const plan::Plan& body = step.regions[1];
    std::vector<Swap> swaps;
    for (const plan::Swap swap : body.swaps) {
      if (is_large(memory_.plan(), swap)) swaps.push_back({memory_[swap.current], memory_[swap.next]});
    }
    const std::optional<int64_t> trips = trip_count(node);
    // Only innermost loops alternate. Nested ones would double in size at each level, and gain little.
    const bool alternates = test && !swaps.empty() && (trips || compilation_.has_branches) &&
                            !any_node(*body.graph, [](const Node& inner) { return inner.op == Op::While; });
    Loop loop = {.goes_on = memory_[verdict], .body = run_region(body, {carried, carried}, test, alternates)};
    if (alternates) return alternate(std::move(loop), swaps, trips);
    if (!test) loop.condition = run_region(condition, {carried, {verdict}, {false}});
    return {step_of(std::move(loop))};
  }

  Step make_branch(const plan::Step& step) {
    const Node& node = *step.node;
    Branch branch = {.index = memory_[launcher_.buffer_of(node.operand(0))]};
    Homes homes = {.is_taken = std::vector<bool>(node.types.size())};
    for (const Value operand : std::span(node.operands).subspan(1))
      homes.parameters.push_back(launcher_.buffer_of(operand));
    for (const Value result : node.results()) homes.results.push_back(place_for(result));
    launcher_.settle();

    for (const plan::Plan& region : step.regions) branch.branches.push_back(run_region(region, homes));
    return step_of(std::move(branch));
  }

  // A step that reads the operands of a call and writes its results, with no action yet.
  Step start_call(const Node& node, const std::vector<Alias>& aliases) {
    Step made;
    for (const Value result : node.results()) {
      const auto alias = std::ranges::find(aliases, result.index, &Alias::result);
      made.writes.push_back(
          memory_[alias == aliases.end() ? place_for(result) : place_for(result, node.operand(alias->operand))]);
    }
    for (int64_t i = 0; i < std::ssize(node.operands); ++i) {
      const auto alias = std::ranges::find(aliases, i, &Alias::operand);
      made.reads.push_back(alias == aliases.end() ? memory_[launcher_.buffer_of(node.operand(i))]
                                                  : made.writes[alias->result]);
    }
    launcher_.settle();
    return made;
  }

  Step make_library_call(const Node& node) {
    const auto& attrs = node.attrs<RoutineAttrs>();
    Step made = start_call(node, attrs.aliases);
    if (attrs.symbol == rules::kSolverRoutine) {
      Factorisation factorisation = rules::factorisation_of(node);
      factorisation.arrays = made.writes;
      made.name = to_string(factorisation.op);
      made.action = std::move(factorisation);
      return made;
    }
    if (attrs.symbol == rules::kTransformRoutine) {
      Transform transform = rules::transform_of(node);
      transform.operand = made.reads[0];
      transform.result = made.writes[0];
      made.action = std::move(transform);
      made.name = "fft";
      return made;
    }
    Product product = rules::product_of(node);
    product.lhs.span = made.reads[0];
    product.rhs.span = made.reads[1];
    if (product.epilogue != Epilogue::None) product.added = made.reads[2];
    product.result.span = made.writes[0];
    made.action = product;
    made.name = text("dot to {}", node.type().element);
    for (const Value operand : std::span(node.operands).first(2)) {
      if (const std::optional<ElementType> narrow = rules::widened_from(operand))
        made.name += text(", of widened {}", *narrow);
    }
    return made;
  }

  Step make_host_call(const Node& node) {
    const auto& attrs = node.attrs<CustomCallAttrs>();
    Step made = start_call(node, attrs.aliases);
    made.name = attrs.target;
    HostCall call = {passes::holder_of(node), made.reads};
    call.buffers.insert(call.buffers.end(), made.writes.begin(), made.writes.end());
    made.action = std::move(call);
    return made;
  }

  Compilation& compilation_;
  Memory& memory_;
  const plan::Plan& plan_;
  const Graph& graph_;
  Homes homes_;
  Steps steps_;
  Launcher launcher_;
};

}  // namespace

Steps sequence(const Module& module, plan::ProgramPlan& plan, const Setup& setup, kernel::Lowered& lowered) {
  const rabbet::Span span("compile", "lower");
  // The plan's first buffers are the parameters and then the results.
  Homes homes = {.is_taken = std::vector<bool>(module.results.size())};
  BufferId next = 0;
  while (homes.parameters.size() < module.parameters.size()) homes.parameters.push_back(next++);
  while (homes.results.size() < module.results.size()) homes.results.push_back(next++);
  for (const Alias alias : module.aliases) homes.is_taken[alias.result] = true;

  Compilation compilation = {Memory(module, plan), lowered, plan::target_of(setup.card), setup.has_branches};
  Sequencer sequencer(compilation, plan.entry, std::move(homes));
  sequencer.rescue(plan.overwritten);
  return sequencer.run();
}

}  // namespace rabbet::cuda
