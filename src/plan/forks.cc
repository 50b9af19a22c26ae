#include "plan/forks.h"

#include <algorithm>
#include <set>

#include "support/fork.h"

namespace rabbet::plan {
namespace {

bool are_tiny(const Values& values) {
  return std::ranges::all_of(values, [](Value value) { return is_tiny(value.type()); });
}

// A nest with a tiny result may not fork, as the steps that follow would load that result before the join.
bool may_fork(const Step& step) {
  return step.nest && step.nest->is_parallel && step.nest->tiles < kManyThreads && step.regions.empty() &&
         std::ranges::none_of(step.writes, [](Value value) { return is_tiny(value.type()); });
}

bool touches_no_buffer(const Step& step) {
  const Op op = step.node->op;
  return op == Op::Parameter || op == Op::Constant ||
         (!step.nest && step.regions.empty() && !step.node->has_effects() && are_tiny(step.reads) &&
          are_tiny(step.writes));
}

// The buffers that the nests of a fork touch. Two values may share a buffer, so nests can conflict without having a
// value in common.
class Accesses {
 public:
  explicit Accesses(const Plan& plan) : plan_(plan) {}

  bool admits(const Step& step) const {
    const auto is_in = [&](const std::set<BufferId>& buffers) {
      return [&](Value value) { return buffers.contains(plan_.buffer_of(value)); };
    };
    return step.copies.empty() && std::ranges::none_of(step.reads, is_in(written_)) &&
           std::ranges::none_of(step.writes, is_in(touched_));
  }

  void add(const Step& step) {
    for (const Value value : step.reads) touched_.insert(plan_.buffer_of(value));
    for (const Value value : step.writes) written_.insert(plan_.buffer_of(value));
    touched_.insert(written_.begin(), written_.end());
    for (std::set<BufferId>* buffers : {&touched_, &written_}) buffers->erase(kNoBuffer);
  }

 private:
  const Plan& plan_;
  std::set<BufferId> touched_, written_;
};

}  // namespace

void find_forks(Plan& plan, Lifetimes& lifetimes) {
  std::vector<Step>& steps = plan.steps;
  for (size_t first = 0; first < steps.size(); ++first) {
    if (!may_fork(steps[first])) continue;
    Accesses accesses(plan);
    accesses.add(steps[first]);
    size_t last = first;
    for (size_t next = first + 1, count = 1; next < steps.size() && count < support::Fork::kMostBranches; ++next) {
      if (touches_no_buffer(steps[next])) continue;
      if (!may_fork(steps[next]) || !accesses.admits(steps[next])) break;
      accesses.add(steps[next]);
      steps[last].branching = Branching::Forks;
      steps[last = next].branching = Branching::Joins;
      ++count;
    }
    for (; first < last; ++first) {
      std::ranges::copy(lifetimes.closes[first], std::back_inserter(lifetimes.closes[last]));
      lifetimes.closes[first].clear();
    }
  }
}

}  // namespace rabbet::plan
