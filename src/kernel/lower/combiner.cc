#include "kernel/lower/combiner.h"

#include <algorithm>
#include <bit>

#include "kernel/code/operators.h"
#include "kernel/lower/graph.h"

namespace rabbet::kernel {
namespace {

Elements apply_lanewise(Builder& builder, const Graph& region, const Elements& arguments) {
  Elements values(region.value_count);
  Elements operands;
  for (const auto& node : region.nodes) {
    Element& result = values[node->first_value];
    if (node->op == Op::Parameter) {
      result = arguments[node->attrs<ParameterAttrs>().number];
    } else if (node->op == Op::Constant) {
      result = constant_element(builder, node->attrs<Literal>());
    } else {
      operands.clear();
      for (const Value operand : node->operands) operands.push_back(values[operand.id()]);
      result = lower_elementwise(*node, operands);
    }
  }
  Elements results;
  for (const Value result : region.results) results.push_back(values[result.id()]);
  return results;
}

Elements shuffle_each(const Elements& a, const Elements& b, const std::vector<int>& pattern) {
  Elements shuffled;
  for (size_t i = 0; i < a.size(); ++i) shuffled.push_back(shuffle_lanes(a[i], b.empty() ? Element{} : b[i], pattern));
  return shuffled;
}

int lanes_of(const Elements& total) { return total.front().real.lanes(); }

}  // namespace

Combiner::Combiner(Procedure& procedure, const Node& node, bool reassociates, const plan::Plan* region)
    : procedure_(procedure), node_(node), region_(region), type_(node.type().element), reassociates_(reassociates) {
  if (reassociates && node.types.size() == 2) extremum_ = arg_extremum_of(*node.regions.front());
}

Elements Combiner::apply_region(const Elements& first, const Elements& second) const {
  Elements arguments = first;
  arguments.insert(arguments.end(), second.begin(), second.end());
  if (region_) return lower_scalar_graph(procedure_, *region_, arguments);
  return apply_lanewise(procedure_.builder, *node_.regions.front(), arguments);
}

Val Combiner::is_no_better(Element a, Element b) const {
  return lower_compare({extremum_ == Extremum::Maximum ? Comparison::Le : Comparison::Ge}, type_, a, b);
}

Val Combiner::is_number(Element x) const { return lower_compare({Comparison::Eq}, type_, x, x); }

Elements Combiner::include(const Elements& total, const Elements& terms) const {
  if (plan::is_product(node_.op)) {
    // A large product that keeps subnormals is not flushed, and guarding each of its steps would cost more than it
    // saves.
    if (reassociates_) return {multiply_add(type_, terms[0], terms[1], total[0], plan::keeps_subnormals(node_))};
    // A short, unrolled product uses no FMA, so that it rounds as the same sum of elementwise ops would.
    return merge(total, {lower_binary(Op::Multiply, type_, terms[0], terms[1])});
  }
  if (!extremum_) return merge(total, terms);
  // Terms arrive in rising order of index, so a tie keeps the total without comparing indices.
  const Val takes = ~is_no_better(terms[0], total[0]) & is_number(total[0]);
  return {select(takes, terms[0], total[0]), select(takes, terms[1], total[1])};
}

Elements Combiner::identity(int lanes) const {
  const auto constant = [&](const Literal& literal) {
    return splat(constant_element(procedure_.builder, literal), lanes);
  };
  if (plan::is_product(node_.op)) return {constant(Literal::scalar(type_, 0))};
  const Op extreme = extremum_ == Extremum::Maximum ? Op::Maximum : Op::Minimum;
  const std::optional<Literal> neutral = identity_of(combiner_of(*node_.regions.front()).value_or(extreme), type_);
  if (!neutral) throw bug("{} reassociates without an identity", node_.op);
  Elements total = {constant(*neutral)};
  // The initial index 0 survives only if every value equals the identity, and then 0 is the right answer.
  if (extremum_) total.push_back(constant(Literal::scalar(node_.types[1].element, 0)));
  return total;
}

int64_t Combiner::longest_chain() const {
  if (plan::is_product(node_.op)) return is(type_, kFloat | kComplex) ? kLongestProductChain : 0;
  const Graph& region = *node_.regions.front();
  return rounds(region) && !region.has_effects ? kLongestChain : 0;
}

Elements Combiner::fresh_subtotal(const Elements& total) const {
  if (reassociates_) return identity(lanes_of(total));
  // The empty subtotal's values are never selected, but the region is applied to them, so they are copied from `total`
  // to be values that it could meet.
  Elements fresh = total;
  fresh.resize(node_.types.size());
  fresh.push_back(splat({procedure_.builder.boolean(false)}, lanes_of(total)));
  return fresh;
}

Elements Combiner::merge_flagged(Elements a, Elements b) const {
  const size_t count = node_.types.size();
  const bool keeps_flag = a.size() > count;
  const auto has_terms = [&](const Elements& x) {
    return x.size() > count ? x.back().real : procedure_.builder.boolean(true);
  };
  const Val in_a = has_terms(a), in_b = has_terms(b);
  a.resize(count);
  b.resize(count);
  Elements merged = apply_region(a, b);
  for (size_t i = 0; i < count; ++i) merged[i] = select(in_a, select(in_b, merged[i], a[i]), b[i]);
  if (keeps_flag) merged.push_back({in_a | in_b});
  return merged;
}

Elements Combiner::merge(const Elements& a, const Elements& b) const {
  if (plan::is_product(node_.op)) return {lower_binary(Op::Add, type_, a[0], b[0])};
  if (std::max(a.size(), b.size()) > node_.types.size()) return merge_flagged(a, b);
  if (!extremum_) return apply_region(a, b);
  const Val a_wins = ~is_no_better(a[0], b[0]) & is_number(b[0]);
  const Val b_wins = ~is_no_better(b[0], a[0]) & is_number(a[0]);
  const Val keeps = a_wins | (~b_wins & lower_compare({Comparison::Lt}, node_.types[1].element, a[1], b[1]));
  return {select(keeps, a[0], b[0]), select(keeps, a[1], b[1])};
}

// Each round halves the lanes of every row, and packs the rows of two vectors into one while there are two.
Elements Combiner::fold(std::vector<Elements> rows) const {
  const int count = static_cast<int>(rows.size());
  const int lanes = lanes_of(rows.front());
  const int whole = static_cast<int>(std::bit_ceil<unsigned>(lanes));
  if (whole != lanes) {
    for (Elements& row : rows) row = shuffle_each(row, identity(lanes), lane_run(0, whole));
  }
  rows.resize(std::bit_ceil(rows.size()), rows.back());
  for (int width = whole; width > 1 || rows.size() > 1; width = std::max(width / 2, 1)) {
    const bool pairs = rows.size() > 1;
    std::vector<int> low, high;
    for (int lane = 0; lane < lanes_of(rows.front()) * (pairs ? 2 : 1); ++lane) {
      (width == 1 || lane % width < width / 2 ? low : high).push_back(lane);
    }
    std::vector<Elements> halved;
    for (size_t i = 0; i < rows.size(); i += 2) {
      const Elements second = pairs ? rows[i + 1] : Elements();
      const Elements first_half = shuffle_each(rows[i], second, low);
      halved.push_back(width == 1 ? first_half : merge(first_half, shuffle_each(rows[i], second, high)));
      for (Element& part : halved.back()) part = splat(part, static_cast<int>(low.size()));
    }
    rows = std::move(halved);
  }
  return shuffle_each(rows.front(), {}, lane_run(0, count));
}

Elements Combiner::finish(const Elements& initial, const Elements& total) const {
  return plan::is_product(node_.op) ? total : apply_region(initial, total);
}

}  // namespace rabbet::kernel
