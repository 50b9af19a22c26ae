// Sharding propagation. Each op relates the axes of its operands and results by its factors (factors.h), and a work
// list spreads the annotations along those relations until nothing changes. In y = dot(x, w), for example, an
// annotation that shards the rows of x gives y the preference to shard its rows in the same way.

#include "passes/partition/propagate.h"

#include <algorithm>
#include <array>
#include <deque>
#include <unordered_map>

#include "ir/collectives.h"
#include "passes/partition/factors.h"
#include "passes/rewriting.h"

namespace rabbet::passes {
namespace {

// The longest chain of ops that each user may recompute for itself (see Preference::is_free).
constexpr int kDeepestFree = 8;

// Some arrays, and how their axes go together.
struct Relation {
  Factoring factoring;
  std::vector<Preference*> preferences;
  Dims weights;  // Where arrays disagree, the heaviest is followed.
  bool is_tie = false;
  // Set at a manual region's boundary: the manual digits, which come first on the axes of the outer array. That array
  // is the first of `preferences`.
  std::optional<Split> boundary;
  bool is_pending = true;
};

class Propagator {
 public:
  Propagator(const Module& module, const Digits& digits) : module_(module), digits_(digits) {
    for_each_node(*module.entry, [&](const Node& node) {
      if (node.op == Op::ToLocal || node.op == Op::ToGlobal) manual_ |= manual_digits(node);
    });
    if (manual_ == 0) manual_ = digits.all();
  }

  Propagation run() {
    const Graph& entry = *module_.entry;
    Propagation found = {.results = std::vector<Preference>(entry.results.size())};
    describe(entry, found.entry, 0);
    for (size_t i = 0; i < entry.parameters.size(); ++i) {
      annotate(found.entry.values[entry.parameters[i].id()], module_.parameters[i].sharding,
               entry.parameters[i].type());
    }
    relate(entry, found.entry);
    for (size_t i = 0; i < entry.results.size(); ++i) {
      annotate(found.results[i], module_.results[i].sharding, entry.results[i].type());
      found.results[i].is_given = true;
      add_tie(entry.results[i].dims(), {&found.results[i], &found.entry.values[entry.results[i].id()]});
    }
    spread();
    return found;
  }

 private:
  DigitSet manual_digits(const Node& boundary) const {
    const auto reading = digits_.read(boundary.attrs<Sharding>(), boundary.type().rank());
    return reading ? reading->split.digits() | reading->manual : digits_.all();
  }

  // The digits along which a collective's result may vary even if its operands do not. Groups of equal size act alike.
  DigitSet involved_digits(const Node& node) const {
    if (node.op != Op::AllReduce && node.op != Op::AllGather && node.op != Op::ReduceScatter) return manual_;
    const std::vector<Dims> groups = ranks_of(node, module_.grid);
    DigitSet involved = 0;
    for (const Dims& group : groups) {
      if (group.size() != groups.front().size()) return manual_;
      for (const int64_t rank : group) involved |= digits_.differing(rank, group.front());
    }
    return involved;
  }

  void annotate(Preference& preference, const Sharding& sharding, const Type& type) const {
    const auto reading = digits_.read(sharding, type.rank());
    const bool is_usable = reading && (reading->split.digits() & preference.varying) == 0;
    preference.split = is_usable ? digits_.fitted(reading->split, type.dims) : Split::whole(type.rank());
    preference.closed = sharding.closed;
    preference.is_given = sharding != Sharding();
  }

  // Finds which values vary and which are free. All vary along `inherited`. Returns the digits along which results do.
  DigitSet describe(const Graph& graph, Preferences& preferences, DigitSet inherited) const {
    preferences.values.assign(graph.value_count, {});
    std::vector<int> depths(graph.value_count, kDeepestFree);
    for (const auto& node : graph.nodes) {
      DigitSet varying = inherited | (has(node->op, kCollective) ? involved_digits(*node) : 0);
      int depth = 0;
      for (const Value operand : node->operands) {
        varying |= preferences.values[operand.id()].varying;
        depth = std::max(depth, depths[operand.id()] + 1);
      }
      if (node->op == Op::ToLocal) varying |= manual_digits(*node);
      if (node->op == Op::ToGlobal) varying = inherited | (varying & ~manual_digits(*node));
      if (is_control_flow(*node)) varying = describe_regions(*node, preferences.regions[node->id], varying);
      if (node->op == Op::Broadcast && node->operand(0).type().rank() == 0) depth = 0;
      const bool is_cheap =
          node->op == Op::Constant || node->op == Op::Iota || has(node->op, kElementwise | kRearranges);
      for (const Value result : node->results()) {
        if (is_cheap) depths[result.id()] = std::min(depth, kDeepestFree);
        preferences.values[result.id()] = {.split = Split::whole(result.type().rank()),
                                           .varying = varying,
                                           .is_free = depths[result.id()] < kDeepestFree};
      }
    }
    for (const Value result : graph.results) inherited |= preferences.values[result.id()].varying;
    return inherited;
  }

  // Devices that may take different paths must not wait for each other in a collective. So if anything varies along a
  // digit, every value in the regions is taken to.
  DigitSet describe_regions(const Node& node, std::vector<Preferences>& regions, DigitSet varying) const {
    regions.resize(node.regions.size());
    for (DigitSet before = ~varying; before != varying;) {
      before = varying;
      for (size_t i = 0; i < regions.size(); ++i) varying |= describe(*node.regions[i], regions[i], before);
    }
    return varying;
  }

  void add(Relation relation, bool is_urgent) {
    Relation& added = relations_.emplace_back(std::move(relation));
    for (const Preference* preference : added.preferences) {
      if (!preference->is_free) users_[preference].emplace_back(&added, is_urgent);
    }
    pending_[is_urgent ? 0 : 1].push_back(&added);
  }

  void add_tie(const Dims& dims, std::vector<Preference*> preferences, std::optional<Split> boundary = {}) {
    const size_t count = preferences.size();
    add({tie(dims, count), std::move(preferences), Dims(count, 0), /*is_tie=*/!boundary, std::move(boundary)}, true);
  }

  void relate(const Graph& graph, Preferences& preferences) {
    const auto preference = [&](Value value) { return &preferences.values[value.id()]; };
    for (const auto& node : graph.nodes) {
      if (is_control_flow(*node)) {
        relate_regions(*node, preferences);
      } else if (node->op == Op::ToLocal || node->op == Op::ToGlobal) {
        const bool enters = node->op == Op::ToLocal;
        const Value outside = enters ? node->operand(0) : node->result(),
                    inside = enters ? node->result() : node->operand(0);
        const auto reading = digits_.read(node->attrs<Sharding>(), inside.type().rank());
        if (reading) add_tie(inside.dims(), {preference(outside), preference(inside)}, reading->split);
      } else if (hands_on(*node)) {
        if (node->op == Op::Constrain) annotate(*preference(node->result()), node->attrs<Sharding>(), node->type());
        for (const Value result : node->results())
          add_tie(result.dims(), {preference(result), preference(node->operand(result.index))});
      } else if (!node->operands.empty() && !node->types.empty()) {
        Relation relation = {factoring_of(*node)};
        for (const Values& values : {node->operands, node->results()}) {
          for (const Value value : values) {
            relation.preferences.push_back(preference(value));
            relation.weights.push_back(value.type().size());
          }
        }
        // Ops that only pass a sharding along are visited before those that must choose between their operands.
        add(std::move(relation), has(node->op, kElementwise | kRearranges) && node->op != Op::Broadcast);
      }
    }
  }

  void relate_regions(const Node& node, Preferences& preferences) {
    std::vector<Preferences>& regions = preferences.regions.at(node.id);
    const size_t first = node.op == Op::Case ? 1 : 0;
    for (size_t i = 0; first + i < node.operands.size(); ++i) {
      std::vector<Preference*> alike = {&preferences.values[node.operand(first + i).id()]};
      for (size_t r = 0; r < regions.size(); ++r)
        alike.push_back(&regions[r].values[node.regions[r]->parameters[i].id()]);
      if (node.op == Op::While) alike.push_back(&preferences.values[node.first_value + i]);
      add_tie(node.operand(first + i).dims(), std::move(alike));
    }
    for (const Value result : node.results()) {
      std::vector<Preference*> alike = {&preferences.values[result.id()]};
      for (size_t r = 1 - first; r < regions.size(); ++r) {
        alike.push_back(&regions[r].values[node.regions[r]->results[result.index].id()]);
      }
      add_tie(result.dims(), std::move(alike));
    }
    for (size_t r = 0; r < regions.size(); ++r) relate(*node.regions[r], regions[r]);
  }

  // Preferences only grow, so this ends after a few visits of each relation.
  void spread() {
    while (!pending_[0].empty() || !pending_[1].empty()) {
      std::deque<Relation*>& queue = pending_[pending_[0].empty() ? 1 : 0];
      Relation& relation = *queue.front();
      queue.pop_front();
      relation.is_pending = false;
      relation.boundary ? cross(relation) : agree(relation);
    }
  }

  void grow(Preference& preference, const Split& wanted, const Dims& axes) {
    if (preference.is_free) return;
    DigitSet taken = preference.split.digits() | preference.varying;
    bool has_grown = !preference.is_given && wanted.unreduced != 0 && (wanted.unreduced & taken) == 0;
    if (has_grown) taken |= preference.split.unreduced |= wanted.unreduced;
    for (const int64_t axis : axes) {
      if (!contains(preference.closed, axis))
        has_grown |= extend(preference.split.axes[axis], wanted.axes[axis], taken);
    }
    if (!has_grown) return;
    for (const auto& [user, is_urgent] : users_[&preference]) {
      if (!std::exchange(user->is_pending, true)) pending_[is_urgent ? 0 : 1].push_back(user);
    }
  }

  void agree(const Relation& relation) {
    const Factoring& factoring = relation.factoring;
    Dims order = all_axes(std::ssize(relation.preferences));
    std::ranges::sort(order, {}, [&](int64_t array) { return std::pair(-relation.weights[array], array); });
    FactorSplits factors(factoring.sizes.size());
    Dims claims(factors.size(), std::ssize(order));  // The place in `order` of the array that first split each factor.
    DigitSet unreduced = 0;
    for (int64_t place = 0; place < std::ssize(order); ++place) {
      const Split& split = relation.preferences[order[place]]->split;
      if (split.digits() == 0) continue;
      if (relation.is_tie) unreduced |= split.unreduced;
      const FactorSplits seen = project(factoring, order[place], split, digits_);
      for (size_t factor = 0; factor < factors.size(); ++factor) {
        if (DigitSet taken = 0; extend(factors[factor], seen[factor], taken))
          claims[factor] = std::min(claims[factor], place);
      }
    }
    for (size_t array = 0; array < relation.preferences.size(); ++array) {
      const Factoring::Array& along = factoring.arrays[array];
      Dims axes = all_axes(std::ssize(along));
      std::erase_if(axes, [&](int64_t axis) { return along[axis].empty(); });
      std::ranges::sort(axes, {}, [&](int64_t axis) { return std::pair(claims[along[axis].front()], axis); });
      Split wanted = compose(factoring, array, factors, digits_);
      wanted.unreduced = unreduced;
      grow(*relation.preferences[array], wanted, axes);
    }
  }

  void cross(const Relation& relation) {
    Preference &outside = *relation.preferences[0], &inside = *relation.preferences[1];
    Split outer = *relation.boundary, inner = Split::whole(std::ssize(outer.axes));
    for (size_t axis = 0; axis < outer.axes.size(); ++axis) {
      const Dims &manual = outer.axes[axis], &given = outside.split.axes[axis];
      if (given.size() >= manual.size() && std::equal(manual.begin(), manual.end(), given.begin())) {
        inner.axes[axis].assign(given.begin() + std::ssize(manual), given.end());
      }
      outer.axes[axis] = concatenated(manual, inside.split.axes[axis]);
    }
    const Dims axes = all_axes(std::ssize(outer.axes));
    grow(outside, outer, axes);
    grow(inside, inner, axes);
  }

  const Module& module_;
  const Digits& digits_;
  DigitSet manual_ = 0;  // The digits along which the result of a collective may vary.
  std::deque<Relation> relations_;
  std::unordered_map<const Preference*, std::vector<std::pair<Relation*, bool>>> users_;
  std::array<std::deque<Relation*>, 2> pending_;  // The urgent, and the rest.
};

}  // namespace

Propagation propagate(const Module& module, const Digits& digits) { return Propagator(module, digits).run(); }

}  // namespace rabbet::passes
