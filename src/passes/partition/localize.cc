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
  Localizer(const Context& context, const Graph& graph, const Wishes& wishes)
      : context_(context),
        digits_(context.digits),
        graph_(graph),
        wishes_(wishes),
        builder_(graph.name),
        mover_(builder_, digits_, context.grid),
        pieces_(graph.value_count) {}

  GraphPtr region(const std::vector<Cut>& parameters, const std::vector<Cut>& results) && {
    for (size_t i = 0; i < parameters.size(); ++i)
      hold(graph_.parameters[i], {parameter(i, parameters[i]), parameters[i]});
    visit_nodes();
    return builder_.finish(pieces_of(graph_.results, results));
  }

  // Builds the entry graph, and finalises the shardings of the module's parameters and results.
  GraphPtr entry(Module& module, const std::vector<Wish>& wished) && {
    Values arguments, results;
    std::vector<std::optional<Cut>> cuts;
    for (size_t i = 0; i < graph_.parameters.size(); ++i) {
      const Value whole = graph_.parameters[i];
      cuts.push_back(settle(module.parameters[i].sharding, whole.type(), wish_of(whole)));
      builder_.set_location(whole->location);
      arguments.push_back(builder_.parameter(piece_of(whole.type(), module.parameters[i].sharding)));
    }
    for (size_t i = 0; i < arguments.size(); ++i) {
      const Value whole = graph_.parameters[i];
      hold(whole,
           cuts[i] ? Piece{arguments[i], *cuts[i]} : assembled(arguments[i], module.parameters[i].sharding, whole));
    }
    visit_nodes();
    for (size_t i = 0; i < graph_.results.size(); ++i) {
      const Value whole = graph_.results[i];
      Sharding& sharding = module.results[i].sharding;
      const std::optional<Cut> cut = settle(sharding, whole.type(), wished[i]);
      builder_.set_location(whole->location);
      results.push_back(cut ? piece(whole, *cut) : mover_.take_piece(all_of(whole), sharding));
    }
    return builder_.finish(std::move(results));
  }

 private:
  const Wish& wish_of(Value value) const { return wishes_.values[value.id()]; }
  void hold(Value value, Piece piece) { pieces_[value.id()].push_back(std::move(piece)); }
  // The cut in which `value` was computed. A free value has none yet, so this gives its wish.
  const Cut& cut_of(Value value) const {
    return wish_of(value).is_free ? wish_of(value).cut : pieces_[value.id()].front().cut;
  }

  Value parameter(size_t i, const Cut& cut) {
    builder_.set_location(graph_.parameters[i]->location);
    return builder_.parameter(digits_.piece_of(graph_.parameters[i].type(), cut));
  }

  // Completes `sharding` with what propagation found, and returns its cut. Returns nothing if no cut describes it.
  std::optional<Cut> settle(Sharding& sharding, const Type& type, const Wish& wish) const {
    const auto given = digits_.read(sharding, type.rank());
    if (!given || digits_.fitted(given->cut, type.dims) != given->cut) return std::nullopt;
    Cut cut = digits_.along_mesh(wish.cut);
    for (size_t axis = 0; axis < cut.axes.size(); ++axis) {
      if (cut.axes[axis].size() < given->cut.axes[axis].size()) cut.axes[axis] = given->cut.axes[axis];
    }
    cut.unreduced = given->cut.unreduced;
    sharding = digits_.sharding_of(cut);
    return cut;
  }

  Piece assembled(Value piece, const Sharding& sharding, Value whole) {
    return {mover_.assemble(piece, sharding, whole.dims()), Cut::whole(whole.type().rank())};
  }

  // This device's shard of `value` under `cut`. A value is resharded to each cut at most once, and from a replicated
  // copy if there is one.
  Value piece(Value value, const Cut& cut) {
    const std::vector<Piece>& known = pieces_[value.id()];
    if (const auto found = std::ranges::find(known, cut, &Piece::cut); found != known.end()) return found->value;
    const auto whole = std::ranges::find(known, 0U, [](const Piece& other) { return other.cut.digits(); });
    const bool has_source = whole != known.end() && cut.unreduced == 0;
    const Value moved = mover_.move(wish_of(value).is_free ? make(value, cut)
                                    : has_source           ? *whole
                                                           : known.front(),
                                    cut);
    hold(value, {moved, cut});
    return moved;
  }

  Value all_of(Value value) { return piece(value, Cut::whole(value.type().rank())); }

  Values pieces_of(const Values& values, const std::vector<Cut>& cuts) {
    Values pieces;
    for (size_t i = 0; i < values.size(); ++i) pieces.push_back(piece(values[i], cuts[i]));
    return pieces;
  }

  // Recomputes a free value (see Wish::is_free), in a cut as close to `cut` as is easy.
  Piece make(Value value, const Cut& cut) {
    if (value.op() == Op::Constant) return {builder_.copy(*value.node, {}).result(), Cut::whole(value.type().rank())};
    if (value.op() != Op::Iota) return compute(*value.node, {&cut, 1}).front();
    const Type type = digits_.piece_of(value.type(), cut);
    const int64_t axis = value->attrs<AxisAttrs>().axis;
    if (cut.axes[axis].empty()) return {builder_.iota(type, axis), {cut.axes}};
    const ElementType counter = value.dims()[axis] > INT32_MAX ? ElementType::S64 : ElementType::S32;
    const Term first =
        Term(builder_, mover_.place_along(cut.axes[axis])).to(counter) * static_cast<double>(type.dims[axis]);
    return {(first.broadcast(type.dims) + first.with(builder_.iota(type.with(counter), axis))).to(type.element),
            {cut.axes}};
  }

  void visit_nodes() {
    for (const auto& node : graph_.nodes) {
      if (node->op == Op::Parameter || (node->types.size() == 1 && wish_of(node->result()).is_free)) continue;
      builder_.set_location(node->location);
      std::vector<Cut> wished;
      for (const Value result : node->results()) wished.push_back(wish_of(result).cut);
      std::vector<Piece> results = visit(*node, wished);
      for (const Value result : node->results()) hold(result, std::move(results[result.index]));
    }
  }

  std::vector<Piece> visit(const Node& node, const std::vector<Cut>& wished) {
    switch (node.op) {
      case Op::Constrain: return {{piece(node.operand(0), wished[0]), wished[0]}};
      case Op::Barrier: return add({.op = node.op, .operands = pieces_of(node.operands, wished)}, wished);
      case Op::ToLocal: return {enter(node, wished[0])};
      case Op::ToGlobal: return {leave(node)};
      case Op::While: return loop(node, wished);
      case Op::Case: return branch(node, wished);
      case Op::CustomCall:
        if (node.attrs<CustomCallAttrs>().target == kInspection) return inspect(node);
        if (takes_pieces(node)) return call_on_each(node);
        if (node.attrs<CustomCallAttrs>().partition >= 0) return call_on_one(node);
        [[fallthrough]];
      default: return compute(node, wished);
    }
  }

  std::vector<Piece> add(Node node, const std::vector<Cut>& cuts) {
    std::vector<Piece> pieces;
    for (const Value result : builder_.add(std::move(node)).results()) pieces.push_back({result, cuts[result.index]});
    return pieces;
  }

  std::vector<Piece> compute(const Node& node, std::span<const Cut> wished) {
    std::vector<const Cut*> held;
    const DigitSet varying = node.types.empty() ? 0 : wish_of(node.result()).varying;
    for (const Value operand : node.operands) held.push_back(wish_of(operand).is_free ? nullptr : &cut_of(operand));
    const Strategy strategy = choose_strategy(node, held, wished, varying, digits_);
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
    Cut partial = strategy.results[0], joined = wished[0];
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

  void report_gathering(const Node& node, size_t operand, const Cut& from, const Cut& to) const {
    if (!context_.observers.on_gathering || (Cut{from.axes}.digits() & ~to.digits()) == 0) return;
    const Type& whole = node.operand(operand).type();
    context_.observers.on_gathering(node, operand, digits_.piece_of(whole, from), digits_.piece_of(whole, to));
  }

  // How an array is cut outside a manual region, if it is cut by `inside` within.
  static Cut outside(Cut boundary, const Cut& inside) {
    for (size_t axis = 0; axis < inside.axes.size(); ++axis)
      boundary.axes[axis] = concatenated(boundary.axes[axis], inside.axes[axis]);
    boundary.unreduced |= inside.unreduced;
    return boundary;
  }

  Piece enter(const Node& node, Cut inside) {
    const auto& sharding = node.attrs<Sharding>();
    const auto boundary = digits_.read(sharding, node.type().rank());
    if (!boundary) return {mover_.take_piece(all_of(node.operand(0)), sharding), inside};
    inside.unreduced = cut_of(node.operand(0)).unreduced & ~wish_of(node.result()).varying & ~Cut{inside.axes}.digits();
    return {piece(node.operand(0), outside(boundary->cut, inside)), inside};
  }

  Piece leave(const Node& node) {
    const auto& sharding = node.attrs<Sharding>();
    const Value x = node.operand(0);
    const auto boundary = digits_.read(sharding, node.type().rank());
    if (!boundary) return assembled(all_of(x), sharding, node.result());
    // A value that does not vary across the region's devices may have been sharded along a manual digit.
    const bool clashes = (cut_of(x).digits() & (boundary->cut.digits() | boundary->manual)) != 0;
    const Cut inside = clashes ? Cut::whole(x.type().rank()) : cut_of(x);
    return {piece(x, inside), outside(boundary->cut, inside)};
  }

  GraphPtr localized_region(const Node& node, size_t i, const std::vector<Cut>& parameters,
                            const std::vector<Cut>& results) const {
    return Localizer(context_, *node.regions[i], wishes_.regions.at(node.id)[i]).region(parameters, results);
  }

  std::vector<Piece> loop(const Node& node, const std::vector<Cut>& carried) {
    return add({.op = Op::While,
                .operands = pieces_of(node.operands, carried),
                .regions = {localized_region(node, 0, carried, {Cut()}), localized_region(node, 1, carried, carried)}},
               carried);
  }

  std::vector<Piece> branch(const Node& node, const std::vector<Cut>& wished) {
    std::vector<Cut> cuts;
    for (const Value parameter : node.regions[0]->parameters)
      cuts.push_back(wishes_.regions.at(node.id)[0].values[parameter.id()].cut);
    Node local = {.op = Op::Case, .operands = pieces_of(node.operands, prepended(Cut(), cuts))};
    for (size_t i = 0; i < node.regions.size(); ++i) local.regions.push_back(localized_region(node, i, cuts, wished));
    return add(std::move(local), wished);
  }

  std::vector<Piece> inspect(const Node& node) {
    const Value x = node.operand(0);
    const Cut cut = cut_of(x);
    if (const auto& observer = context_.observers.on_inspection) {
      observer(node.attrs<CustomCallAttrs>().opaque, digits_.sharding_of(digits_.along_mesh(cut)));
    }
    return {{piece(x, cut), cut}};
  }

  std::vector<Piece> call_on_each(const Node& node) {
    CustomCallAttrs attrs = node.attrs<CustomCallAttrs>();
    attrs.partition = -1;
    Values operands;
    for (const Value operand : node.operands) operands.push_back(piece(operand, {cut_of(operand).axes}));
    return add({Op::CustomCall, operands, node.types, attrs, {}, node.location}, std::vector<Cut>(node.types.size()));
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
      report_gathering(node, i, cut_of(operand), Cut::whole(operand.type().rank()));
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
          {x.element() == ElementType::Token ? x : mover_.from_partition(x, partition), Cut::whole(x.type().rank())});
    }
    return pieces;
  }

  const Context& context_;
  const Digits& digits_;
  const Graph& graph_;
  const Wishes& wishes_;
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
