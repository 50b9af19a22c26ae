#pragma once

#include <unordered_map>

#include "passes/simplify/rules.h"

// Regions are rebuilt with what is known of their arguments. What nothing uses is left for prune_control_flow.

namespace rabbet::passes {

// The values that regions capture from the graph around them. Each is passed once. Those that are cheaper to
// rematerialise than to pass are rebuilt inside, where rules can see them.
class Captures {
 public:
  explicit Captures(Simplifier& outer) : outer_(outer) {}

  void add(Value x) {
    if (is_spread(x)) x = x->operand(0);
    if (!is_remade(x) && positions_.try_emplace(x.id(), passed_.size()).second) passed_.push_back(x);
  }
  const Values& passed() const { return passed_; }

  Values declare_parameters(Simplifier& inner) const {
    Values parameters;
    for (Value x : passed_) parameters.push_back(inner.parameter(x.type(), outer_.facts_of(x)));
    return parameters;
  }
  // What stands for a captured `x` in a region with these parameters.
  Value inside(Simplifier& inner, const Values& parameters, Value x) const {
    if (is_spread(x)) return inner.like(*x.node, {source_inside(inner, parameters, x->operand(0))}, x.dims());
    return source_inside(inner, parameters, x);
  }

 private:
  static bool is_spread(Value x) { return x.op() == Op::Broadcast || (x.op() == Op::Reshape && splat_of(x)); }
  static bool is_remade(Value x) {
    return x.op() == Op::Iota || (x.op() == Op::Constant && x.type().size() <= kSmallConstant);
  }
  Value source_inside(Simplifier& inner, const Values& parameters, Value x) const {
    return is_remade(x) ? inner.like(*x.node, {}, x.dims()) : parameters[positions_.at(x.id())];
  }

  Simplifier& outer_;
  Values passed_;
  std::unordered_map<int, size_t> positions_;
};

}  // namespace rabbet::passes
