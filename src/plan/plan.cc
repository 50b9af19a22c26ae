#include "plan/plan.h"

#include <algorithm>
#include <limits>
#include <map>
#include <utility>

#include "ir/cost.h"
#include "plan/buffers.h"
#include "plan/equal_nests.h"
#include "plan/flush.h"
#include "plan/forks.h"
#include "plan/steps.h"

namespace rabbet::plan {
namespace {

constexpr double kUnbounded = std::numeric_limits<double>::infinity();
constexpr double kCopyCyclesPerByte = 0.1, kRoutineCyclesPerElement = 30;

// A low estimate of the cycles in the graph's loops, whose bodies are not yet planned.
double rough_loop_cycles(const Graph& graph) {
  constexpr int64_t kFewTrips = 8;
  double cycles = 0;
  for (const auto& node : graph.nodes) {
    if (node->op != Op::While) continue;
    cycles += static_cast<double>(trip_count(*node).value_or(kFewTrips)) *
              static_cast<double>(node->regions[1]->nodes.size());
  }
  return cycles;
}

class Planner {
 public:
  Planner(ProgramPlan& program, const Target& target) : program_(program), target_(target), arena_(program) {}

  void plan_entry(const Module& module) {
    Boundary boundary;
    for (const Value value : module.entry->parameters) boundary.parameters.push_back(argument_for(value));
    for (const Value value : module.entry->results) boundary.results.push_back(argument_for(value));
    for (const auto [result, parameter] : module.aliases) {
      if (boundary.results[result] == kNoBuffer) continue;
      if (boundary.parameters[parameter] == kNoBuffer) {
        program_.overwritten.push_back(parameter);
      } else {
        boundary.results[result] = boundary.parameters[parameter];
      }
    }
    program_.entry = plan(*module.entry, boundary, kCallCycles);
  }

 private:
  BufferId argument_for(Value value) {
    const BufferId buffer = arena_.argument(value.type().bytes());
    return is_tiny(value.type()) ? kNoBuffer : buffer;
  }

  Plan plan(const Graph& graph, const Boundary& boundary, double other_cycles = 0) {
    Fusion fusion = fuse(graph, *program_.space);
    const double price = instruction_price(fusion.stages, other_cycles + rough_loop_cycles(graph), target_);
    Plan plan = {.graph = &graph, .steps = make_steps(graph, fusion, target_, *program_.space)};
    plan.placements = std::move(fusion.placements);
    order_steps(graph, plan.steps, boundary.reuses());
    EqualNests equal_nests(plan.placements, forms_);
    for (Step& step : plan.steps) {
      if (!step.nest) continue;
      if (target_.card) {
        choose_blocks(*step.nest, target_, *program_.space);
      } else if (!equal_nests.take_tiles(*step.nest)) {
        choose_tiles(*step.nest, price, target_, *program_.space);
      }
      step.nest->is_parallel &= !target_.is_serial;
      for (TiledStage& stage : step.nest->stages) stage.flush = choose_flush(stage, plan.placements, target_);
    }

    Lifetimes lifetimes = assign_buffers(plan, boundary, arena_);
    if (!target_.card) find_forks(plan, lifetimes);
    for (const Swap swap : plan.swaps) arena_.open(swap.next);
    for (size_t i = 0; i <= plan.steps.size(); ++i) {
      for (const BufferId buffer : lifetimes.opens[i]) arena_.open(buffer);
      if (i < plan.steps.size()) {
        plan_regions(plan, plan.steps[i]);
        plan.cycles += cycles_of(plan.steps[i]) + cycles_of(plan.steps[i].copies);
      }
      for (const BufferId buffer : lifetimes.closes[i]) arena_.close(buffer);
    }
    plan.cycles += cycles_of(plan.copies);
    return plan;
  }

  void plan_regions(const Plan& outer, Step& step) {
    const Node& node = *step.node;
    const auto buffers_of = [&](std::span<const Value> values) {
      std::vector<BufferId> buffers;
      for (const Value value : values) buffers.push_back(outer.buffer_of(value));
      return buffers;
    };
    if (node.op == Op::While) {
      Boundary body = {.parameters = buffers_of(node.results()), .results = body.parameters, .may_swap = true};
      for (size_t i = 0; i < body.results.size(); ++i) {
        if (passes_through(*node.regions[1], i)) body.results[i] = kNoBuffer;
      }
      // The condition runs while either buffer of a swap may be in use.
      Plan body_plan = plan(*node.regions[1], body);
      step.regions.push_back(plan(*node.regions[0], {body.parameters, {kNoBuffer}}));
      for (const Swap swap : body_plan.swaps) arena_.close(swap.next);
      step.regions.push_back(std::move(body_plan));
    } else if (node.op == Op::Case) {
      const Boundary boundary = {buffers_of(std::span(node.operands).subspan(1)), buffers_of(node.results())};
      for (const GraphPtr& branch : node.regions) step.regions.push_back(plan(*branch, boundary));
    } else if (node.op == Op::ForAll) {
      const bool was_serial = std::exchange(target_.is_serial, true);
      step.trip_bytes = arena_.with_own_workspace(
          [&] { step.regions.push_back(plan(*node.regions[0], trip_boundary(outer, node))); });
      target_.is_serial = was_serial;
    } else if (node.op == Op::Sort || (step.nest && has_general_region(node))) {
      const Graph& region = *node.regions.front();
      step.regions.push_back(plan(
          region, {std::vector(region.parameters.size(), kNoBuffer), std::vector(region.results.size(), kNoBuffer)}));
    }
  }

  // The buffers of one trip of a ForAll. A result that shares a mapped operand's buffer gets the same element of it,
  // and so is updated in place.
  Boundary trip_boundary(const Plan& outer, const Node& for_all) {
    std::map<BufferId, BufferId> elements;
    const auto element_of = [&](Value stack, const Type& type) {
      if (is_tiny(type)) return kNoBuffer;
      const auto [known, is_new] = elements.try_emplace(outer.buffer_of(stack));
      return is_new ? known->second = arena_.element(known->first, type.bytes()) : known->second;
    };
    const Graph& body = *for_all.regions[0];
    Boundary boundary = {.parameters = {kNoBuffer}};
    for (size_t i = 0; i < for_all.operands.size(); ++i) {
      const Value operand = for_all.operand(i);
      boundary.parameters.push_back(is_mapped(for_all, i) ? element_of(operand, body.parameters[i + 1].type())
                                                          : outer.buffer_of(operand));
    }
    for (const Value result : for_all.results())
      boundary.results.push_back(element_of(result, body.results[result.index].type()));
    return boundary;
  }

  double cycles_of(const std::vector<Copy>& copies) const {
    double cycles = 0;
    for (const Copy& copy : copies) cycles += kCopyCyclesPerByte * static_cast<double>(arena_.bytes_of(copy.to));
    return cycles;
  }

  static double cycles_of(const Step& step) {
    const Node& node = *step.node;
    double regions = 0;
    for (const Plan& region : step.regions)
      regions = node.op == Op::Case ? std::max(regions, region.cycles) : regions + region.cycles;
    if (step.nest) return step.nest->cycles * (1 + regions);
    const auto size = node.types.empty() ? 0 : static_cast<double>(node.type().size());
    switch (node.op) {
      case Op::Parameter:
      case Op::Constant: return 0;
      case Op::Case: return regions;
      case Op::ForAll: return static_cast<double>(node.type().dims[0]) * regions;
      case Op::CustomCall: return kUnbounded;
      case Op::Sort:
      case Op::Routine:
        return kRoutineCyclesPerElement * static_cast<double>(node.operand(0).type().size()) * (1 + regions);
      case Op::While: {
        const std::optional<int64_t> trips = trip_count(node);
        return trips ? static_cast<double>(*trips + 1) * (regions + 1) : kUnbounded;
      }
      default: return size * instructions_of(node) / 2;
    }
  }

  ProgramPlan& program_;
  Target target_;
  Arena arena_;
  int64_t forms_ = 0;
};

}  // namespace

ProgramPlan plan_program(const Module& module, const Target& target) {
  ProgramPlan program = {.costs = target.costs};
  Planner(program, target).plan_entry(module);
  return program;
}

}  // namespace rabbet::plan
