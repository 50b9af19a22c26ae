// Orders a graph's steps by list scheduling, to keep few arrays live and to let updates run in place. With
//
//   b = dynamic-update-slice(a, ...)    c = reduce(a)
//
// the update is held back until the reduction has run, and so needs no copy of a. steps.h gives the priorities.

#include <algorithm>
#include <set>
#include <utility>

#include "plan/steps.h"

namespace rabbet::plan {
namespace {

// The operand that `result` updates in place, or -1. For an op with regions, an update in any one region counts.
int64_t updated_operand(Value result);

// The number of the graph's parameter that `value` is, or updates in place through a chain of ops, or -1.
int64_t updated_parameter(Value value) {
  for (value = storage_of(value); value.op() != Op::Parameter;) {
    const int64_t operand = updated_operand(value);
    if (operand < 0) return -1;
    value = storage_of(value->operand(operand));
  }
  return value->attrs<ParameterAttrs>().number;
}

int64_t updated_operand(Value result) {
  if (result.op() == Op::Case) {
    for (const GraphPtr& branch : result->regions) {
      if (const int64_t parameter = updated_parameter(branch->results[result.index]); parameter >= 0)
        return parameter + 1;
    }
    return -1;
  }
  if (result.op() == Op::ForAll) {
    const Value element = result->regions[0]->results[result.index];
    const int64_t operand = is_tiny(element.type()) ? -1 : updated_parameter(element) - 1;
    return operand >= 0 && is_mapped(*result.node, operand) ? operand : -1;
  }
  const std::vector<Alias> aliases = updated_operands(*result.node);
  const auto alias = std::ranges::find(aliases, result.index, &Alias::result);
  return alias == aliases.end() ? -1 : alias->operand;
}

std::vector<Alias> optional_ties(const Node& node) {
  std::vector<Alias> ties;
  for (const Value result : node.results()) {
    const int64_t operand = is_tiny(result.type()) ? -1 : updated_operand(result);
    if (operand >= 0 && std::ranges::count(ties, operand, &Alias::operand) == 0)
      ties.push_back({result.index, operand});
  }
  return ties;
}

class Sequencer {
 public:
  Sequencer(const Graph& graph, const std::vector<Step>& steps, const std::vector<Alias>& reuses)
      : tasks_(steps.size()), arrays_(graph.value_count) {
    for (int i = 0; i < std::ssize(steps); ++i) note_writes(i, steps[i]);
    for (const Value result : graph.results) arrays_[storage_of(result).id()].bytes = 0;
    int last_effect = -1;
    for (int i = 0; i < std::ssize(steps); ++i) {
      note_reads(i, steps[i]);
      if (steps[i].node->has_effects()) depend(i, std::exchange(last_effect, i));
      for (const Alias tie : ties_of(*steps[i].node)) overwrite(i, storage_of(steps[i].node->operand(tie.operand)));
    }
    for (const auto [result, parameter] : reuses) {
      overwrite(arrays_[storage_of(graph.results[result]).id()].writer, graph.parameters[parameter]);
    }
    for (int i = static_cast<int>(steps.size()); i-- > 0;) tasks_[i].turn = turn_of(i, steps[i]);
  }

  std::vector<int> run() {
    for (int i = 0; i < std::ssize(tasks_); ++i) {
      if (tasks_[i].waiting == 0) ready_.insert(entry(i));
    }
    std::vector<int> order;
    while (!ready_.empty() || !held_.empty()) {
      const bool is_forced = ready_.empty();
      std::set<Entry>& source = is_forced ? held_ : ready_;
      const int next = source.extract(source.begin()).value().second;
      if (!is_forced && would_clobber(next)) {
        held_.insert(entry(next));
      } else {
        order.push_back(next);
        retire(next);
      }
    }
    return order;
  }

 private:
  struct Task {
    int turn = 0;  // The priority: of the tasks that are ready, the one with the lowest turn runs.
    int waiting = 0;
    std::vector<int> dependants, reads, writes, overwrites;
  };

  struct Array {
    int writer = -1;
    int unread = 0;
    int64_t bytes = 0;  // The workspace that the array takes.
    std::vector<int> readers, overwriters;
  };

  using Entry = std::pair<int, int>;
  Entry entry(int task) const { return {tasks_[task].turn, task}; }

  void note_writes(int task, const Step& step) {
    const bool is_given = step.node->op == Op::Parameter || step.node->op == Op::Constant;
    for (const Value written : step.writes) {
      const bool is_scratch = step.nest && std::ranges::count(step.nest->scratch, written) > 0;
      arrays_[written.id()] = {.writer = task,
                               .bytes = is_given || is_scratch || is_tiny(written.type()) ? 0 : written.type().bytes()};
      tasks_[task].writes.push_back(written.id());
    }
  }

  void note_reads(int task, const Step& step) {
    for (const Value read : step.reads) {
      Array& array = arrays_[read.id()];
      if (!array.readers.empty() && array.readers.back() == task) continue;
      array.readers.push_back(task);
      ++array.unread;
      tasks_[task].reads.push_back(read.id());
      depend(task, array.writer);
    }
  }

  // The task's priority. A nest that takes memory and can free none waits until just before its first reader.
  int turn_of(int task, const Step& step) const {
    const auto takes_memory = [&](int array) { return arrays_[array].bytes > 0; };
    if (!step.nest || std::ranges::any_of(tasks_[task].reads, takes_memory)) return task;
    int turn = static_cast<int>(tasks_.size());
    for (const int dependant : tasks_[task].dependants) turn = std::min(turn, tasks_[dependant].turn);
    return std::ranges::any_of(tasks_[task].writes, takes_memory) ? turn : task;
  }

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

  void hurry_if_it_frees(int task) {
    if (!ready_.contains(entry(task))) return;
    int64_t freed = 0;
    for (const int array : tasks_[task].reads) freed += arrays_[array].unread == 1 ? arrays_[array].bytes : 0;
    for (const int array : tasks_[task].writes) freed -= arrays_[array].bytes;
    if (freed <= 0) return;
    ready_.erase(entry(task));
    tasks_[task].turn = -1;
    ready_.insert(entry(task));
  }

  void retire(int task) {
    for (const int id : tasks_[task].reads) {
      Array& array = arrays_[id];
      if (--array.unread > 1) continue;
      for (const int overwriter : array.overwriters) ready_.insert(held_.extract(entry(overwriter)));
      for (const int reader : array.readers) hurry_if_it_frees(reader);
    }
    for (const int dependant : tasks_[task].dependants) {
      if (--tasks_[dependant].waiting > 0) continue;
      ready_.insert(entry(dependant));
      hurry_if_it_frees(dependant);
    }
  }

  std::vector<Task> tasks_;
  std::vector<Array> arrays_;
  std::set<Entry> ready_, held_;
};

}  // namespace

std::vector<Alias> ties_of(const Node& node) {
  if (has_optional_ties(node)) return optional_ties(node);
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
