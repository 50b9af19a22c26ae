#include "kernel/lower/arms.h"

#include <queue>

#include "plan/stage.h"

namespace rabbet::kernel {
namespace {

// This many instructions take about as long as a mispredicted branch, so even a random condition loses little.
constexpr double kLeastSkippedInstructions = 30;

bool may_be_owned(Op op) { return has(op, kElementwise) || op == Op::Reshape || op == Op::Gather; }

}  // namespace

// Works from the last node back, so that each is placed when all its uses are known.
Arms::Arms(const std::vector<const Node*>& roots, FunctionRef<bool(const Node&)> computes) {
  std::priority_queue<std::pair<int, const Node*>> pending;
  const auto use = [&](const Node& node, int arm) {
    if (!computes(node)) return;
    if (!may_be_owned(node.op)) arm = 0;
    const auto [owner, is_new] = owners_.try_emplace(node.id, arm);
    if (is_new) pending.emplace(node.id, &node);
    owner->second = common_ancestor(owner->second, arm);
  };
  for (const Node* root : roots) use(*root, 0);
  while (!pending.empty()) {
    const Node& node = *pending.top().second;
    pending.pop();
    const int owner = owners_[node.id], first_arm = static_cast<int>(arms_.size());
    arms_[owner].instructions += plan::instructions_of(node);
    if (node.op == Op::Select) {
      first_arms_[node.id] = first_arm;
      arms_.resize(first_arm + 2, {.parent = owner, .depth = arms_[owner].depth + 1});
    }
    for (int i = 0; i < std::ssize(node.operands); ++i) {
      const bool is_arm = node.op == Op::Select && i > 0, is_table = node.op == Op::Gather && i == 0;
      use(*node.operand(i).node, is_arm ? first_arm + i - 1 : is_table ? 0 : owner);
    }
  }
  for (size_t arm = arms_.size(); arm-- > 1;) arms_[arms_[arm].parent].instructions += arms_[arm].instructions;
}

bool Arms::is_worth_skipping(const Node& select, int operand) const {
  return arms_[first_arms_.at(select.id) + operand - 1].instructions >= kLeastSkippedInstructions;
}

bool Arms::owns(const Node& select, int operand, const Node& node) const {
  const int arm = first_arms_.at(select.id) + operand - 1;
  const auto owner = owners_.find(node.id);
  return owner != owners_.end() && common_ancestor(owner->second, arm) == arm;
}

int Arms::common_ancestor(int first, int second) const {
  while (first != second) {
    int& deeper = arms_[first].depth > arms_[second].depth ? first : second;
    deeper = arms_[deeper].parent;
  }
  return first;
}

}  // namespace rabbet::kernel
