// Lowers While and Case to machine control flow, which carries their tiny arrays in registers.
//
// A loop that may run for any length of time is made *resumable*, which serves as on-stack replacement (OSR). It
// becomes a function that returns after a number of trips, and that the entry point calls until the loop has ended:
//
//   state = first                           loop(state, budget):
//   do loop(state, budget)                    carried = state
//   while (state.was_cut_short)               while (budget-- > 0 && goes_on(carried)) carried = next(carried)
//   last = state                              state = carried
//
// So it can start on code that is quick to compile, and move to better code as soon as that is ready.

#include <algorithm>
#include <limits>
#include <utility>

#include "ir/cost.h"
#include "kernel/code/operators.h"
#include "kernel/lower/graph.h"
#include "kernel/scalar/assists.h"

namespace rabbet::kernel {
namespace {

void append_tiny(Procedure& procedure, const Type& type, const Tiny& tiny, Vals& parts) {
  append_parts(to_chunks(procedure, type.element, load_tiny(procedure, type, tiny)), parts);
}

Tiny take_tiny(const Type& type, std::span<const Val>& parts) {
  Elements chunks;
  for (int64_t taken = 0; taken < element_count(type); taken += chunks.back().real.lanes()) {
    const bool is_complex = is(type.element, kComplex);
    chunks.push_back({parts[0], is_complex ? parts[1] : Val()});
    parts = parts.subspan(is_complex ? 2 : 1);
  }
  return {.elements = from_chunks(chunks)};
}

std::vector<Tiny> tinies_of(Frame& frame, std::span<const Value> values) {
  std::vector<Tiny> tinies;
  for (const Value value : values) tinies.push_back(is_tiny(value.type()) ? frame.tiny(value) : Tiny());
  return tinies;
}

// Whether a loop is so short that it may leave polling for cancellation to the loop around it. Its long steps poll by
// themselves.
bool is_brief(const Node& loop, std::optional<int64_t> trips) {
  constexpr int64_t kMostTrips = 1024;
  const auto has_loop = [](const GraphPtr& region) {
    return any_node(*region, [](const Node& node) { return node.op == Op::While; });
  };
  return trips && *trips <= kMostTrips && std::ranges::none_of(loop.regions, has_loop);
}

// A loop with a known, small number of trips would return too seldom, so the loops within it are made resumable
// instead.
constexpr int64_t kFewestTrips = 16;

bool should_resume(const Procedure& procedure, const Node& loop) {
  // The condition is evaluated again on resuming, which a callback would see.
  if (!procedure.is_entry() || procedure.runs > kFewestTrips ||
      any_node(*loop.regions[0], [](const Node& node) { return node.op == Op::CustomCall; }))
    return false;
  const std::optional<int64_t> trips = trip_count(loop);
  const auto is_open_ended = [](const Node& node) { return node.op == Op::While && !trip_count(node); };
  return !trips || (*trips >= kFewestTrips && any_node(*loop.regions[1], is_open_ended));
}

// What a loop carries, in memory. Each value has a line of its own, which any vector fits.
constexpr int64_t kSlotBytes = 64;

void store_state(const Vals& values, Val state) {
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    const Val value =
        values[i].scalar() == Scalar::I1 ? state.builder().resize(values[i], Scalar::I8, false) : values[i];
    state.builder().store(value, state, i * kSlotBytes);
  }
}

Vals load_state(const Vals& like, Val state) {
  Builder& builder = state.builder();
  const Val epoch = builder.epoch();
  Vals values;
  for (int64_t i = 0; i < std::ssize(like); ++i) {
    const bool is_mask = like[i].scalar() == Scalar::I1;
    const Val value =
        builder.load(is_mask ? Kind{Scalar::I8, like[i].lanes()} : like[i].kind(), state, i * kSlotBytes, epoch);
    values.push_back(is_mask ? ne(value, 0) : value);
  }
  return values;
}

class WhileLowering {
 public:
  WhileLowering(Frame& frame, const plan::Step& step)
      : frame_(frame),
        procedure_(frame.procedure),
        step_(step),
        node_(*step.node),
        condition_(step.regions[0]),
        body_(step.regions[1]),
        trips_(trip_count(node_)),
        initial_(tinies_of(frame, node_.operands)) {}

  void run() {
    const auto relocated_outside = procedure_.relocated;
    Vals homes;
    for (const plan::Swap swap : body_.swaps) {
      homes.insert(homes.end(), {procedure_.address_of(swap.current), procedure_.address_of(swap.next)});
    }
    const Vals first = with_tinies(homes, initial_);
    const Vals last = should_resume(procedure_, node_) ? iterate_resumably(first) : iterate(first);
    procedure_.is_open_ended |= !trips_;

    std::vector<Tiny> results = enter(last);
    for (const Value result : node_.results()) frame_.define(result, std::move(results[result.index]));
    procedure_.relocated = relocated_outside;
    for (size_t i = 0; i < body_.swaps.size(); ++i) {
      const int64_t bytes = procedure_.plan.buffers[body_.swaps[i].current].bytes;
      procedure_.builder.when(ne(last[2 * i], homes[2 * i]),
                              [&] { procedure_.copy(homes[2 * i], last[2 * i], bytes); });
    }
  }

 private:
  static constexpr int64_t kUsualTrips = 64;

  double expected_trips() const { return static_cast<double>(trips_.value_or(kUsualTrips)); }

  // With `has_budget`, the last of the values is the number of trips that the loop may still take.
  Vals iterate(const Vals& first, bool has_budget = false) {
    const bool polls = procedure_.loop_depth == 0 || !is_brief(node_, trips_);
    const auto goes_on = [&](const Vals& carried) {
      const std::vector<Tiny> results = lower_graph(procedure_, condition_, enter(carried));
      const Val holds = load_tiny(procedure_, condition_.graph->results[0].type(), results[0]).front().real;
      return has_budget ? holds & ne(carried.back(), 0) : holds;
    };
    const auto next = [&](const Vals& carried) {
      if (polls) procedure_.return_if_cancelled();
      const std::vector<Tiny> results = lower_graph(procedure_, body_, enter(carried));
      Vals addresses;
      for (size_t i = 0; i < 2 * body_.swaps.size(); ++i) addresses.push_back(carried[i ^ 1]);
      Vals values = with_tinies(std::move(addresses), results);
      for (size_t i = 0; i < values.size(); ++i) values[i] = predict_unchanged(carried[i], values[i]);
      if (has_budget) values.push_back(carried.back() - 1);
      return values;
    };
    ++procedure_.loop_depth;
    const double runs = std::exchange(procedure_.runs, procedure_.runs * expected_trips());
    const Vals last = procedure_.builder.while_loop(first, goes_on, next, expected_trips());
    procedure_.spend(procedure_.target.costs.loop_trip + static_cast<double>(first.size()));
    procedure_.runs = runs;
    --procedure_.loop_depth;
    procedure_.cycles = std::numeric_limits<double>::infinity();
    return last;
  }

  Vals iterate_resumably(Vals first) {
    // A call is about this long, which makes its cost negligible.
    constexpr double kCyclesInCall = 1e5;
    Builder& builder = procedure_.builder;
    const Val state = procedure_.reserve((std::ssize(first) + 1) * kSlotBytes);
    store_state(first, state);
    // The state ends with what is left of the budget.
    first.push_back(builder.index(0));

    Procedure part(procedure_, "loop");
    part.start_part_of_entry();
    const Val budget = part.builder.parameter({Scalar::I64}), own_state = part.capture(state);
    Frame outside(part, frame_);
    Vals carried = load_state(first, own_state);
    carried.back() = budget;
    store_state(WhileLowering(outside, step_).iterate(carried, /*has_budget=*/true), own_state);
    std::unique_ptr<Function> function = part.finish(part.builder.integer(Scalar::I32, 0));
    // One trip of a loop of unknown length may be all of its time.
    function->is_open_ended &= !trips_;
    function->is_resumable = true;
    const double trip_cycles = function->cycles.value() / procedure_.runs / expected_trips();
    const auto trips_in_call = std::max(static_cast<int64_t>(kCyclesInCall / trip_cycles), trips_ ? 1 : kFewestTrips);
    const int number = procedure_.lowered.program.add_function(std::move(function));

    Vals arguments = procedure_.entry_arguments();
    arguments.insert(arguments.begin(), part.lasting_closure());
    arguments.push_back(builder.index(trips_in_call));
    builder.while_loop(
        {builder.index(0)}, [](const Vals& left) { return eq(left.front(), 0); },
        [&](const Vals&) -> Vals {
          builder.bail(builder.call(number, arguments));
          return {load_state(first, state).back()};
        },
        /*trips=*/1);
    procedure_.is_open_ended = true;
    first.pop_back();
    return load_state(first, state);
  }

  bool is_carried(size_t i) const { return is_tiny(node_.types[i]) && !passes_through(*node_.regions[1], i); }

  // The loop carries the two addresses of each swap, and then its tiny arrays.
  Vals with_tinies(Vals addresses, const std::vector<Tiny>& tinies) {
    for (size_t i = 0; i < tinies.size(); ++i) {
      if (is_carried(i)) append_tiny(procedure_, node_.types[i], tinies[i], addresses);
    }
    return addresses;
  }

  std::vector<Tiny> enter(const Vals& carried) {
    for (size_t i = 0; i < body_.swaps.size(); ++i) {
      procedure_.relocated[body_.swaps[i].current] = carried[2 * i];
      procedure_.relocated[body_.swaps[i].next] = carried[2 * i + 1];
    }
    std::span<const Val> parts = std::span(carried).subspan(2 * body_.swaps.size());
    std::vector<Tiny> tinies = initial_;
    for (size_t i = 0; i < tinies.size(); ++i) {
      if (is_carried(i)) tinies[i] = take_tiny(node_.types[i], parts);
    }
    return tinies;
  }

  Frame& frame_;
  Procedure& procedure_;
  const plan::Step& step_;
  const Node& node_;
  const plan::Plan& condition_;
  const plan::Plan& body_;
  const std::optional<int64_t> trips_;
  std::vector<Tiny> initial_;
};

// A binary search among the branches [first, end). An index that is out of range picks the last.
Vals lower_branches(Frame& frame, const plan::Step& step, Val index, size_t first, size_t end) {
  const Node& node = *step.node;
  if (end - first > 1) {
    const size_t middle = (first + end) / 2;
    return frame.procedure.builder.branch(
        index.scalar() == Scalar::I1 ? ~index : ult(index, middle),
        [&] { return lower_branches(frame, step, index, first, middle); },
        [&] { return lower_branches(frame, step, index, middle, end); });
  }
  const std::vector<Tiny> results =
      lower_graph(frame.procedure, step.regions[first], tinies_of(frame, std::span(node.operands).subspan(1)));
  Vals parts;
  for (size_t i = 0; i < results.size(); ++i) {
    if (is_tiny(node.types[i])) append_tiny(frame.procedure, node.types[i], results[i], parts);
  }
  return parts;
}

}  // namespace

void lower_while(Frame& frame, const plan::Step& step) { WhileLowering(frame, step).run(); }

void lower_case(Frame& frame, const plan::Step& step) {
  const Vals all_parts = lower_branches(frame, step, frame.read(step.node->operand(0), 0).real, 0, step.regions.size());
  std::span<const Val> parts = all_parts;
  for (const Value result : step.node->results()) {
    if (is_tiny(result.type())) frame.define(result, take_tiny(result.type(), parts));
  }
}

}  // namespace rabbet::kernel
