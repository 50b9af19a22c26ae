#include <algorithm>
#include <set>
#include <utility>

#include "plan/steps.h"

namespace rabbet::plan {
namespace {

// The parameter of which `value` is an update in place, or -1.
int64_t updated_parameter(Value value) {
  while (true) {
    value = storage_of(value);
    if (value.op() == Op::Parameter) return value->attrs<ParameterAttrs>().number;
    const std::vector<Alias> ties = ties_of(*value.node);
    const auto tie = std::ranges::find(ties, value.index, &Alias::result);
    if (tie == ties.end()) return -1;
    value = value->operand(tie->operand);
  }
}

std::vector<Alias> ties_of_case(const Node& node) {
  std::vector<Alias> ties;
  for (int64_t result = 0; result < std::ssize(node.types); ++result) {
    if (is_tiny(node.types[result])) continue;
    for (const GraphPtr& branch : node.regions) {
      const int64_t operand = updated_parameter(branch->results[result]) + 1;
      if (operand == 0 || std::ranges::count(ties, operand, &Alias::operand) > 0) continue;
      ties.push_back({result, operand});
      break;
    }
  }
  return ties;
}

class Sequencer {
 public:
  Sequencer(const Graph& graph, const std::vector<Step>& steps, const std::vector<Alias>& reuses)
      : tasks_(steps.size()), arrays_(graph.value_count) {
    for (int i = 0; i < std::ssize(steps); ++i) {
      for (const Value written : steps[i].writes) arrays_[written.id()].writer = i;
    }
    int last_effect = -1;
    for (int i = 0; i < std::ssize(steps); ++i) {
      for (const Value read : steps[i].reads) {
        std::vector<int>& readers = arrays_[read.id()].readers;
        if (!readers.empty() && readers.back() == i) continue;
        readers.push_back(i);
        ++arrays_[read.id()].unread;
        tasks_[i].reads.push_back(read.id());
        depend(i, arrays_[read.id()].writer);
      }
      if (steps[i].node->has_effects()) depend(i, std::exchange(last_effect, i));
      for (const Alias tie : ties_of(*steps[i].node)) overwrite(i, storage_of(steps[i].node->operand(tie.operand)));
    }
    for (const auto [result, parameter] : reuses) {
      overwrite(arrays_[storage_of(graph.results[result]).id()].writer, graph.parameters[parameter]);
    }
  }

  std::vector<int> run() {
    for (int i = 0; i < std::ssize(tasks_); ++i) {
      if (tasks_[i].waiting == 0) ready_.insert(i);
    }
    std::vector<int> order;
    while (!ready_.empty() || !held_.empty()) {
      const bool is_forced = ready_.empty();
      std::set<int>& source = is_forced ? held_ : ready_;
      const int next = source.extract(source.begin()).value();
      if (!is_forced && would_clobber(next)) {
        held_.insert(next);
      } else {
        order.push_back(next);
        retire(next);
      }
    }
    return order;
  }

 private:
  struct Task {
    int waiting = 0;
    std::vector<int> dependants, reads, overwrites;
  };

  struct Array {
    int writer = -1;
    int unread = 0;
    std::vector<int> readers, overwriters;
  };

  void depend(int task, int on) {
    if (on < 0) return;
    ++tasks_[task].waiting;
    tasks_[on].dependants.push_back(task);
  }

  void overwrite(int task, Value array) {
    if (is_tiny(array.type()) || arrays_[array.id()].writer == task) return;
    tasks_[task].overwrites.push_back(array.id());
    arrays_[array.id()].overwriters.push_back(task);
  }

  bool would_clobber(int task) const {
    return std::ranges::any_of(tasks_[task].overwrites, [&](int array) {
      return arrays_[array].unread > (std::ranges::binary_search(arrays_[array].readers, task) ? 1 : 0);
    });
  }

  void retire(int task) {
    for (const int dependant : tasks_[task].dependants) {
      if (--tasks_[dependant].waiting == 0) ready_.insert(dependant);
    }
    for (const int array : tasks_[task].reads) {
      if (--arrays_[array].unread > 1) continue;
      for (const int overwriter : arrays_[array].overwriters) ready_.insert(held_.extract(overwriter));
    }
  }

  std::vector<Task> tasks_;
  std::vector<Array> arrays_;
  std::set<int> ready_, held_;
};

}  // namespace

std::vector<Alias> ties_of(const Node& node) {
  if (node.op == Op::Case) return ties_of_case(node);
  std::vector<Alias> ties = updated_operands(node);
  std::erase_if(ties, [&](Alias tie) { return is_tiny(node.types[tie.result]); });
  return ties;
}

void order_steps(const Graph& graph, std::vector<Step>& steps, const std::vector<Alias>& reuses) {
  std::vector<Step> ordered;
  ordered.reserve(steps.size());
  for (const int step : Sequencer(graph, steps, reuses).run()) ordered.push_back(std::move(steps[step]));
  steps = std::move(ordered);
}

}  // namespace rabbet::plan
