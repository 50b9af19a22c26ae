#include <algorithm>

#include "differential/program.h"
#include "ir/builder.h"

namespace rabbet::differential {
namespace {

// What the interpreter makes of each value of the entry graph, by id.
std::vector<Literal> trace(const Program& program) {
  const Graph& graph = *program.module.entry;
  std::vector<Literal> values(graph.value_count);
  for (size_t i = 0; i < graph.parameters.size(); ++i) values[graph.parameters[i].id()] = program.arguments[i];
  for (const auto& node : graph.nodes) {
    if (node->op == Op::Parameter) continue;
    std::vector<Literal> operands;
    for (const Value operand : node->operands) operands.push_back(values[operand.id()]);
    std::ranges::copy(eval::evaluate(*node, operands, interpreter_hooks()), values.begin() + node->first_value);
  }
  return values;
}

// Tries smaller and smaller programs, and holds on to the last that failed.
class Shrinker {
 public:
  Shrinker(Program program, Check check) : check_(check) { hold(std::move(program)); }

  Program run() {
    drop_aliases();
    do {
      drop_results();
      stop_at_first_fault();
      cut_operands();
    } while (enter_region());
    return program_;
  }

 private:
  const Graph& graph() const { return *program_.module.entry; }

  void hold(Program program) {
    program_ = std::move(program);
    values_ = trace(program_);
  }

  bool attempt(Program smaller) {
    if (check_(smaller).empty()) return false;
    hold(std::move(smaller));
    return true;
  }

  // Just what `results` need. The values of `cut`, if any, become parameters.
  Program excerpt(const Values& results, const Node* cut = nullptr) const {
    std::vector<bool> needed(graph().nodes.size());
    for (const Value result : results) needed[result->id] = true;
    for (auto node = graph().nodes.rbegin(); node != graph().nodes.rend(); ++node) {
      if (!needed[(*node)->id] || node->get() == cut) continue;
      for (const Value operand : (*node)->operands) needed[operand->id] = true;
    }

    Program smaller;
    Builder builder("main");
    Values copies(graph().value_count);
    const auto copies_of = [&](Values values) {
      for (Value& value : values) value = copies[value.id()];
      return values;
    };
    for (const auto& node : graph().nodes) {
      if (!needed[node->id]) continue;
      if (node->op != Op::Parameter && node.get() != cut) {
        std::ranges::copy(builder.copy(*node, copies_of(node->operands)).results(), copies.begin() + node->first_value);
        continue;
      }
      for (const Value value : node->results()) {
        copies[value.id()] = builder.parameter(value.type());
        smaller.arguments.push_back(values_[value.id()]);
      }
    }

    std::vector<Alias> aliases;
    for (const Alias& alias : program_.module.aliases) {
      const Value donor = copies[graph().parameters[alias.operand].id()];
      const int64_t result = std::ranges::find(results, graph().results[alias.result]) - results.begin();
      const bool is_taken = std::ranges::any_of(aliases, [&](const Alias& other) { return other.result == result; });
      if (donor && result < std::ssize(results) && !is_taken) {
        aliases.push_back({result, donor->attrs<ParameterAttrs>().number});
      }
    }
    smaller.module = module_of(builder.finish(copies_of(results)));
    smaller.module.aliases = aliases;
    for (const Alias& alias : aliases) smaller.module.parameters[alias.operand].donated = true;
    return smaller;
  }

  void drop_aliases() {
    for (size_t i = program_.module.aliases.size(); i-- > 0;) {
      Program smaller = program_;
      smaller.module.parameters[smaller.module.aliases[i].operand].donated = false;
      smaller.module.aliases.erase(smaller.module.aliases.begin() + i);
      attempt(std::move(smaller));
    }
  }

  void drop_results() {
    for (size_t i = graph().results.size(); i-- > 0 && graph().results.size() > 1;) {
      Values results = graph().results;
      results.erase(results.begin() + i);
      attempt(excerpt(results));
    }
  }

  void stop_at_first_fault() {
    for (const auto& node : graph().nodes) {
      if (node->operands.empty()) continue;
      for (const Value value : node->results()) {
        if (attempt(excerpt({value}))) return;
      }
    }
  }

  // A cut leaves the last nodes in place, so they are counted from the end.
  void cut_operands() {
    for (size_t kept = 0; kept < graph().nodes.size(); ++kept) {
      const Node& node = *graph().nodes[graph().nodes.size() - 1 - kept];
      if (node.op != Op::Parameter && node.op != Op::Constant) attempt(excerpt(graph().results, &node));
    }
  }

  // Tries the first run of a loop's body, a branch or a function as a program of its own.
  bool enter_region() {
    for (const auto& node : graph().nodes) {
      if (node->op != Op::While && node->op != Op::Case && node->op != Op::Call) continue;
      std::vector<Literal> arguments;
      for (const Value operand : std::span(node->operands).subspan(node->op == Op::Case ? 1 : 0)) {
        arguments.push_back(values_[operand.id()]);
      }
      for (const GraphPtr& region : node->regions) {
        if (attempt({module_of(region), arguments})) return true;
      }
    }
    return false;
  }

  Check check_;
  Program program_;
  std::vector<Literal> values_;
};

}  // namespace

Program shrink(Program program, Check check) { return Shrinker(std::move(program), check).run(); }

}  // namespace rabbet::differential
