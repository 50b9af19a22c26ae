// Finds the instruction at which a back end diverges from the interpreter, by bisecting the program twice. Take
//
//   a = add(x, y);  b = dot(a, w);  c = exp(b)
//
// with a miscompiled dot. The first bisection finds the shortest prefix whose live values differ, which ends at b. The
// second drops instructions from the front, and feeds in the interpreter's values in their place, for as long as the
// difference remains. That leaves dot(a, w) as the reproducer.

#include <algorithm>

#include "ir/builder.h"
#include "passes/excerpt.h"
#include "passes/passes.h"
#include "replay/diagnosis.h"
#include "replay/spread.h"
#include "runtime/checks.h"

namespace rabbet::replay {
namespace {

struct Trial {
  GraphPtr graph;
  Literals arguments;
};

// Random ops are expanded once, so that every excerpt draws the same numbers, and calls are inlined, so that fusions
// show their instructions.
GraphPtr flattened(const GraphPtr& graph) {
  return rewrite(passes::expand_intrinsics(graph),
                 [](Builder& builder, const Node& node, const Values& operands, const std::vector<GraphPtr>& regions) {
                   return node.op == Op::Call ? std::optional(builder.splice(*regions[0], operands)) : std::nullopt;
                 });
}

// The values to compare: the results, and the first operand of each test assertion.
Values observed_in(const Graph& graph) {
  Values values = graph.results;
  for (const auto& node : graph.nodes) {
    if (runtime::is_check(*node)) values.push_back(node->operand(0));
  }
  return values;
}

// The values defined up to node `last` that later nodes use or that the graph returns.
Values live_after(const Graph& graph, int last) {
  Values live;
  std::vector<bool> is_listed(graph.value_count);
  const auto add = [&](const Values& values) {
    for (const Value value : values) {
      if (value->id > last || value.op() == Op::Parameter || is_listed[value.id()]) continue;
      is_listed[value.id()] = true;
      live.push_back(value);
    }
  };
  for (size_t id = last + 1; id < graph.nodes.size(); ++id) add(graph.nodes[id]->operands);
  add(graph.results);
  return live;
}

// Bisects between a number at which `fails` holds and one at which it does not, and returns the failing boundary.
int bisect(int failing, int passing, FunctionRef<bool(int)> fails) {
  while (std::abs(failing - passing) > 1) {
    const int middle = (failing + passing) / 2;
    (fails(middle) ? failing : passing) = middle;
  }
  return failing;
}

class Investigation {
 public:
  Investigation(const client::Options& options, std::optional<double> tolerance)
      : options_(options),
        tolerance_(tolerance),
        subject_(options),
        interpreter_({.backends = client::backends_named("interpreter")}) {}

  std::optional<Finding> run(const Module& module, const Literals& arguments) const {
    // Compile first, as that rejects a program that would be too large once it is flattened.
    subject_.compile(module);
    const Trial whole = {flattened(module.entry), arguments};
    const Trial observed = narrowed(whole, observed_in(*whole.graph));
    return differs(observed) ? std::optional(explain(observed)) : std::nullopt;
  }

 private:
  static Literals run_on(const client::Client& client, const Trial& trial) {
    return execute(*client.compile(module_of(trial.graph)), trial.arguments);
  }

  std::string symptom_of(const Trial& trial) const {
    return difference(run_on(interpreter_, trial), run_on(subject_, trial), tolerance_);
  }

  bool differs(const Trial& trial) const { return !symptom_of(trial).empty(); }

  // An excerpt that computes `results`. The values of nodes before `first` become arguments, computed by the
  // interpreter.
  Trial narrowed(const Trial& trial, const Values& results, int first = 0) const {
    const auto [graph, inputs] = passes::excerpt_of(*trial.graph, results, first);
    if (first > 0) return {graph, run_on(interpreter_, narrowed(trial, inputs))};
    Literals arguments;
    for (const Value input : inputs) arguments.push_back(trial.arguments[input->attrs<ParameterAttrs>().number]);
    return {graph, arguments};
  }

  // Minimises a `trial` that is known to differ: cuts off its end while it still differs, and then its start.
  Finding explain(const Trial& trial) const {
    const Graph& graph = *trial.graph;
    const int last = bisect(static_cast<int>(graph.nodes.size()) - 1, -1,
                            [&](int id) { return differs(narrowed(trial, live_after(graph, id))); });
    const Node& node = *graph.nodes[last];
    const Values results = differs(narrowed(trial, node.results())) ? node.results() : live_after(graph, last);
    const auto differs_from = [&](int id) { return differs(narrowed(trial, results, id)); };
    const int first = differs_from(last) ? last : bisect(0, last, differs_from);
    if (first == last && (node.op == Op::While || node.op == Op::Case)) {
      if (const auto inner = differing_region(node, run_on(interpreter_, narrowed(trial, node.operands))))
        return explain(*inner);
    }
    const Trial least = narrowed(trial, results, first);
    const Literals expected = run_on(interpreter_, least);
    return {node.op,
            node.location,
            symptom_of(least),
            pass_to_blame(least, expected),
            {module_of(least.graph, "reproducer"), least.arguments, expected}};
  }

  // The taken branch, or the first iteration of the loop, if it differs when run by itself.
  std::optional<Trial> differing_region(const Node& node, Literals operands) const {
    if (node.op == Op::Case) {
      const uint64_t index = std::min<uint64_t>(operands[0].integer(0), node.regions.size() - 1);
      const Trial branch = {node.regions[index], {operands.begin() + 1, operands.end()}};
      return differs(branch) ? std::optional(branch) : std::nullopt;
    }
    const Module body = module_of(node.regions[1]);
    const auto goes_on = interpreter_.compile(module_of(node.regions[0]));
    const auto reference = interpreter_.compile(body), compiled = subject_.compile(body);
    while (execute(*goes_on, operands).front().integer(0) != 0) {
      Literals next = execute(*reference, operands);
      if (!difference(next, execute(*compiled, operands), tolerance_).empty()) return Trial{body.entry, operands};
      operands = std::move(next);
    }
    return std::nullopt;
  }

  std::string pass_to_blame(const Trial& trial, const Literals& expected) const {
    std::string blamed;
    client::Options watched = options_;
    watched.compile.after_pass = [&](std::string_view pass, const GraphPtr& graph) {
      if (!blamed.empty()) return;
      if (!difference(expected, run_on(interpreter_, {graph, trial.arguments}), tolerance_).empty()) blamed = pass;
    };
    client::Client(watched).compile(module_of(trial.graph));
    return blamed;
  }

  const client::Options& options_;
  std::optional<double> tolerance_;
  client::Client subject_, interpreter_;
};

}  // namespace

std::optional<Finding> find_difference(const client::Options& options, const Module& module, const Literals& arguments,
                                       std::optional<double> tolerance) {
  return Investigation(options, tolerance).run(module, arguments);
}

}  // namespace rabbet::replay
