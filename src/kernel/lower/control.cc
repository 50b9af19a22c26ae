// Lowers While and Case to machine control flow, which carries their tiny arrays in registers.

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
  for (const Value value : values) tinies.push_back(frame.tiny(value));
  return tinies;
}

// Whether a loop is so short that it may leave polling for cancellation to the loop around it. Its long steps poll by
// themselves.
bool is_brief(const Node& loop, std::optional<int64_t> trips) {
  constexpr int64_t kMostTrips = 1024;
  if (!trips || *trips > kMostTrips) return false;
  bool has_loop = false;
  for (const GraphPtr& region : loop.regions)
    for_each_node(*region, [&](const Node& node) { has_loop |= node.op == Op::While; });
  return !has_loop;
}

class WhileLowering {
 public:
  WhileLowering(Frame& frame, const plan::Step& step)
      : frame_(frame),
        procedure_(frame.procedure),
        node_(*step.node),
        condition_(step.regions[0]),
        body_(step.regions[1]),
        initial_(tinies_of(frame, node_.operands)) {}

  void run() {
    const auto relocated_outside = procedure_.relocated;
    Vals homes;
    for (const plan::Swap swap : body_.swaps) {
      homes.insert(homes.end(), {procedure_.address_of(swap.current), procedure_.address_of(swap.next)});
    }
    const std::optional<int64_t> trips = trip_count(node_);
    const bool polls = procedure_.loop_depth == 0 || !is_brief(node_, trips);
    const auto goes_on = [&](const Vals& carried) {
      const std::vector<Tiny> results = lower_graph(procedure_, condition_, enter(carried));
      return load_tiny(procedure_, condition_.graph->results[0].type(), results[0]).front().real;
    };
    const auto next = [&](const Vals& carried) {
      if (polls) procedure_.return_if_cancelled();
      const std::vector<Tiny> results = lower_graph(procedure_, body_, enter(carried));
      Vals addresses;
      for (size_t i = 0; i < homes.size(); ++i) addresses.push_back(carried[i ^ 1]);
      Vals values = with_tinies(std::move(addresses), results);
      for (size_t i = 0; i < values.size(); ++i) values[i] = predict_unchanged(carried[i], values[i]);
      return values;
    };
    const Vals first = with_tinies(homes, initial_);
    ++procedure_.loop_depth;
    const auto expected_trips = static_cast<double>(trips.value_or(kUsualTrips));
    const double runs = std::exchange(procedure_.runs, procedure_.runs * expected_trips);
    const Vals last = procedure_.builder.while_loop(first, goes_on, next, expected_trips);
    procedure_.spend(procedure_.target.costs.loop_trip + static_cast<double>(first.size()));
    procedure_.runs = runs;
    procedure_.is_open_ended |= !trips;
    --procedure_.loop_depth;
    procedure_.cycles = std::numeric_limits<double>::infinity();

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
  const Node& node_;
  const plan::Plan& condition_;
  const plan::Plan& body_;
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
