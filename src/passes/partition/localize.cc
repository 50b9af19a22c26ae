#include "passes/partition/localize.h"

#include <algorithm>

#include "ir/collectives.h"
#include "ir/reducer.h"
#include "ir/term.h"
#include "passes/partition/mover.h"
#include "passes/partition/strategy.h"
#include "passes/rewriting.h"

namespace rabbet::passes {
namespace {

struct Context {
  const Digits& digits;
  Grid grid;
  const Observers& observers;
};

// Whether the call runs on each device's shard, as `jax.debug.callback` does with `partitioned=True`.
bool takes_pieces(const Node& call) {
  return call.attrs<CustomCallAttrs>().target == "xla_ffi_partitioned_python_cpu_callback" &&
         std::ranges::all_of(call.types, [](const Type& type) { return type.rank() == 0; });
}

// Builds the per-device program for one use of a graph.
class Localizer {
 public:
  Localizer(const Context& context, const Graph& graph, const Preferences& preferences)
      : context_(context),
        digits_(context.digits),
        graph_(graph),
        preferences_(preferences),
        builder_(graph.name),
        mover_(builder_, digits_, context.grid),
        pieces_(graph.value_count) {}

  GraphPtr region(const std::vector<Split>& parameters, const std::vector<Split>& results) && {
    for (size_t i = 0; i < parameters.size(); ++i)
      hold(graph_.parameters[i], {parameter(i, parameters[i]), parameters[i]});
    visit_nodes();
    return builder_.finish(pieces_of(graph_.results, results));
  }

  // Builds the entry graph, and finalises the shardings of the module's parameters and results.
  GraphPtr entry(Module& module, const std::vector<Preference>& preferred) && {
    Values arguments, results;
    std::vector<std::optional<Split>> splits;
    for (size_t i = 0; i < graph_.parameters.size(); ++i) {
      const Value whole = graph_.parameters[i];
      splits.push_back(settle(module.parameters[i].sharding, whole.type(), preference_of(whole)));
      builder_.set_location(whole->location);
      arguments.push_back(builder_.parameter(piece_of(whole.type(), module.parameters[i].sharding)));
    }
    for (size_t i = 0; i < arguments.size(); ++i) {
      const Value whole = graph_.parameters[i];
      hold(whole,
           splits[i] ? Piece{arguments[i], *splits[i]} : assembled(arguments[i], module.parameters[i].sharding, whole));
    }
    visit_nodes();
    for (size_t i = 0; i < graph_.results.size(); ++i) {
      const Value whole = graph_.results[i];
      Sharding& sharding = module.results[i].sharding;
      const std::optional<Split> split = settle(sharding, whole.type(), preferred[i]);
      builder_.set_location(whole->location);
      results.push_back(split ? piece(whole, *split) : mover_.take_piece(all_of(whole), sharding));
    }
    return builder_.finish(std::move(results));
  }

 private:
  const Preference& preference_of(Value value) const { return preferences_.values[value.id()]; }
  void hold(Value value, Piece piece) { pieces_[value.id()].push_back(std::move(piece)); }
  // The split in which `value` was computed. A free value has none yet, so this gives its preference.
  const Split& split_of(Value value) const {
    return preference_of(value).is_free ? preference_of(value).split : pieces_[value.id()].front().split;
  }

  Value parameter(size_t i, const Split& split) {
    builder_.set_location(graph_.parameters[i]->location);
    return builder_.parameter(digits_.piece_of(graph_.parameters[i].type(), split));
  }

  // Completes `sharding` with what propagation found, and returns its split. Returns nothing if no split describes it.
  std::optional<Split> settle(Sharding& sharding, const Type& type, const Preference& preference) const {
    const auto given = digits_.read(sharding, type.rank());
    if (!given || digits_.fitted(given->split, type.dims) != given->split) return std::nullopt;
    Split split = digits_.along_mesh(preference.split);
    for (size_t axis = 0; axis < split.axes.size(); ++axis) {
      if (split.axes[axis].size() < given->split.axes[axis].size()) split.axes[axis] = given->split.axes[axis];
    }
    split.unreduced = given->split.unreduced;
    sharding = digits_.sharding_of(split);
    return split;
  }

  Piece assembled(Value piece, const Sharding& sharding, Value whole) {
    return {mover_.assemble(piece, sharding, whole.dims()), Split::whole(whole.type().rank())};
  }

  // This device's shard of `value` under `split`. A value is resharded to each split at most once, and from a
  // replicated copy if there is one.
  Value piece(Value value, const Split& split) {
    const std::vector<Piece>& known = pieces_[value.id()];
    if (const auto found = std::ranges::find(known, split, &Piece::split); found != known.end()) return found->value;
    const auto whole = std::ranges::find(known, 0U, [](const Piece& other) { return other.split.digits(); });
    const bool has_source = whole != known.end() && split.unreduced == 0;
    const Value moved = mover_.move(preference_of(value).is_free ? make(value, split)
                                    : has_source                 ? *whole
                                                                 : known.front(),
                                    split);
    hold(value, {moved, split});
    return moved;
  }

  Value all_of(Value value) { return piece(value, Split::whole(value.type().rank())); }

  Values pieces_of(const Values& values, const std::vector<Split>& splits) {
    Values pieces;
    for (size_t i = 0; i < values.size(); ++i) pieces.push_back(piece(values[i], splits[i]));
    return pieces;
  }

  // Recomputes a free value (see Preference::is_free), in a split as close to `split` as is easy.
  Piece make(Value value, const Split& split) {
    if (value.op() == Op::Constant) return {builder_.copy(*value.node, {}).result(), Split::whole(value.type().rank())};
    if (value.op() != Op::Iota) return compute(*value.node, {&split, 1}).front();
    const Type type = digits_.piece_of(value.type(), split);
    const int64_t axis = value->attrs<AxisAttrs>().axis;
    if (split.axes[axis].empty()) return {builder_.iota(type, axis), {split.axes}};
    const ElementType counter = value.dims()[axis] > INT32_MAX ? ElementType::S64 : ElementType::S32;
    const Term first =
        Term(builder_, mover_.place_along(split.axes[axis])).to(counter) * static_cast<double>(type.dims[axis]);
    return {(first.broadcast(type.dims) + first.with(builder_.iota(type.with(counter), axis))).to(type.element),
            {split.axes}};
  }

  void visit_nodes() {
    for (const auto& node : graph_.nodes) {
      if (node->op == Op::Parameter || (node->types.size() == 1 && preference_of(node->result()).is_free)) continue;
      builder_.set_location(node->location);
      std::vector<Split> preferred;
      for (const Value result : node->results()) preferred.push_back(preference_of(result).split);
      std::vector<Piece> results = visit(*node, preferred);
      for (const Value result : node->results()) hold(result, std::move(results[result.index]));
    }
  }

  std::vector<Piece> visit(const Node& node, const std::vector<Split>& preferred) {
    switch (node.op) {
      case Op::Constrain: return {{piece(node.operand(0), preferred[0]), preferred[0]}};
      case Op::Barrier: return add({.op = node.op, .operands = pieces_of(node.operands, preferred)}, preferred);
      case Op::ToLocal: return {enter(node, preferred[0])};
      case Op::ToGlobal: return {leave(node)};
      case Op::While: return loop(node, preferred);
      case Op::Case: return branch(node, preferred);
      case Op::CustomCall:
        if (node.attrs<CustomCallAttrs>().target == kInspection) return inspect(node);
        if (takes_pieces(node)) return call_on_each(node);
        if (node.attrs<CustomCallAttrs>().partition >= 0) return call_on_one(node);
        [[fallthrough]];
      default: return compute(node, preferred);
    }
  }

  std::vector<Piece> add(Node node, const std::vector<Split>& splits) {
    std::vector<Piece> pieces;
    for (const Value result : builder_.add(std::move(node)).results()) pieces.push_back({result, splits[result.index]});
    return pieces;
  }

  std::vector<Piece> compute(const Node& node, std::span<const Split> preferred) {
    std::vector<const Split*> held;
    const DigitSet varying = node.types.empty() ? 0 : preference_of(node.result()).varying;
    for (const Value operand : node.operands)
      held.push_back(preference_of(operand).is_free ? nullptr : &split_of(operand));
    const Strategy strategy = choose_strategy(node, held, preferred, varying, digits_);
    for (size_t i = 0; i < held.size(); ++i) {
      if (held[i] != nullptr) report_gathering(node, i, *held[i], strategy.operands[i]);
    }
    Values operands = pieces_of(node.operands, strategy.operands);
    std::vector<Type> types;
    for (size_t i = 0; i < node.types.size(); ++i)
      types.push_back(digits_.piece_of(node.types[i], strategy.results[i]));
    if (strategy.contracted == 0) return add(shrunk(node, std::move(operands), std::move(types)), strategy.results);

    const ElementType element = node.type().element;
    if (strategy.counted_once >= 0) {
      Value& once = operands[strategy.counted_once];
      once = mover_.only_on_first(once, strategy.contracted, *identity_of(strategy.combiner, element));
    }
    Split partial = strategy.results[0], joined = preferred[0];
    joined.unreduced = partial.unreduced | (strategy.combiner == Op::Add ? joined.unreduced & strategy.contracted : 0);
    for (Dims& axis : joined.axes) {
      if ((set_of(axis) & joined.unreduced) != 0) axis.clear();
    }
    partial.unreduced |= strategy.contracted;
    Node share = shrunk(node, std::move(operands), std::move(types));
    if (is_narrow_float(element)) accumulate_in_f32(share, strategy.combiner);
    const Value result = builder_.add(std::move(share)).result();
    return {{builder_.convert(mover_.move({result, partial}, joined, strategy.combiner), element), joined}};
  }

  // Computes the partial product or sum in f32, so that a narrow result is rounded only once, as on one device.
  void accumulate_in_f32(Node& share, Op combiner) {
    if (share.op == Op::Reduce && (combiner == Op::Add || combiner == Op::Multiply)) {
      for (Value& operand : share.operands) operand = builder_.convert(operand, ElementType::F32);
      share.regions = {combining_region(combiner, ElementType::F32)};
    } else if (!share.regions.empty()) {
      return;
    }
    share.types[0].element = ElementType::F32;
  }

  void report_gathering(const Node& node, size_t operand, const Split& from, const Split& to) const {
    if (!context_.observers.on_gathering || (Split{from.axes}.digits() & ~to.digits()) == 0) return;
    const Type& whole = node.operand(operand).type();
    context_.observers.on_gathering(node, operand, digits_.piece_of(whole, from), digits_.piece_of(whole, to));
  }

  // How an array is split outside a manual region, if it is split by `inside` within.
  static Split outside(Split boundary, const Split& inside) {
    for (size_t axis = 0; axis < inside.axes.size(); ++axis)
      boundary.axes[axis] = concatenated(boundary.axes[axis], inside.axes[axis]);
    boundary.unreduced |= inside.unreduced;
    return boundary;
  }

  Piece enter(const Node& node, Split inside) {
    const auto& sharding = node.attrs<Sharding>();
    const auto boundary = digits_.read(sharding, node.type().rank());
    if (!boundary) return {mover_.take_piece(all_of(node.operand(0)), sharding), inside};
    inside.unreduced =
        split_of(node.operand(0)).unreduced & ~preference_of(node.result()).varying & ~Split{inside.axes}.digits();
    return {piece(node.operand(0), outside(boundary->split, inside)), inside};
  }

  Piece leave(const Node& node) {
    const auto& sharding = node.attrs<Sharding>();
    const Value x = node.operand(0);
    const auto boundary = digits_.read(sharding, node.type().rank());
    if (!boundary) return assembled(all_of(x), sharding, node.result());
    // A value that does not vary across the region's devices may have been sharded along a manual digit.
    const bool clashes = (split_of(x).digits() & (boundary->split.digits() | boundary->manual)) != 0;
    const Split inside = clashes ? Split::whole(x.type().rank()) : split_of(x);
    return {piece(x, inside), outside(boundary->split, inside)};
  }

  GraphPtr localized_region(const Node& node, size_t i, const std::vector<Split>& parameters,
                            const std::vector<Split>& results) const {
    return Localizer(context_, *node.regions[i], preferences_.regions.at(node.id)[i]).region(parameters, results);
  }

  std::vector<Piece> loop(const Node& node, const std::vector<Split>& carried) {
    return add(
        {.op = Op::While,
         .operands = pieces_of(node.operands, carried),
         .regions = {localized_region(node, 0, carried, {Split()}), localized_region(node, 1, carried, carried)}},
        carried);
  }

  std::vector<Piece> branch(const Node& node, const std::vector<Split>& preferred) {
    std::vector<Split> splits;
    for (const Value parameter : node.regions[0]->parameters)
      splits.push_back(preferences_.regions.at(node.id)[0].values[parameter.id()].split);
    Node local = {.op = Op::Case, .operands = pieces_of(node.operands, prepended(Split(), splits))};
    for (size_t i = 0; i < node.regions.size(); ++i)
      local.regions.push_back(localized_region(node, i, splits, preferred));
    return add(std::move(local), preferred);
  }

  std::vector<Piece> inspect(const Node& node) {
    const Value x = node.operand(0);
    const Split split = split_of(x);
    if (const auto& observer = context_.observers.on_inspection) {
      observer(node.attrs<CustomCallAttrs>().opaque, digits_.sharding_of(digits_.along_mesh(split)));
    }
    return {{piece(x, split), split}};
  }

  std::vector<Piece> call_on_each(const Node& node) {
    CustomCallAttrs attrs = node.attrs<CustomCallAttrs>();
    attrs.partition = -1;
    Values operands;
    for (const Value operand : node.operands) operands.push_back(piece(operand, {split_of(operand).axes}));
    return add({Op::CustomCall, operands, node.types, attrs, {}, node.location}, std::vector<Split>(node.types.size()));
  }

  std::vector<Piece> call_on_one(const Node& node) {
    CustomCallAttrs attrs = node.attrs<CustomCallAttrs>();
    const int64_t partition = std::exchange(attrs.partition, -1);
    if (partition >= context_.grid.partitions)
      throw invalid(node.location, "custom_call: there is no partition {}", partition);
    const Term id(builder_, mover_.place_along(digits_.list(digits_.all())));
    Values operands = {id.is(Comparison::Eq, static_cast<double>(partition))}, arguments, blanks;
    Builder calling, idle;
    for (size_t i = 0; i < node.operands.size(); ++i) {
      const Value operand = node.operand(i);
      report_gathering(node, i, split_of(operand), Split::whole(operand.type().rank()));
      operands.push_back(all_of(operand));
      arguments.push_back(calling.parameter(operand.type()));
      idle.parameter(operand.type());
    }
    for (const Type& type : node.types) blanks.push_back(blank(idle, type));
    const Values results = calling.add({Op::CustomCall, arguments, node.types, attrs, {}, node.location}).results();
    std::vector<Piece> pieces;
    for (const Value x :
         builder_.add({.op = Op::Case, .operands = operands, .regions = {idle.finish(blanks), calling.finish(results)}})
             .results()) {
      pieces.push_back(
          {x.element() == ElementType::Token ? x : mover_.from_partition(x, partition), Split::whole(x.type().rank())});
    }
    return pieces;
  }

  const Context& context_;
  const Digits& digits_;
  const Graph& graph_;
  const Preferences& preferences_;
  Builder builder_;
  Mover mover_;
  std::vector<std::vector<Piece>> pieces_;  // For each value: its shard as computed, and then its resharded copies.
};

}  // namespace

Module localize(Module module, const Propagation& propagation, const Digits& digits, const Observers& observers) {
  const GraphPtr global = module.entry;
  const Context context = {digits, module.grid, observers};
  module.entry = Localizer(context, *global, propagation.entry).entry(module, propagation.results);
  return module;
}

}  // namespace rabbet::passes
