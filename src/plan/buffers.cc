// Gives each stored value a buffer, and updates arrays in place where it can. In a loop's body
//
//   b = dynamic-update-slice(a, ...)    c = scatter(b, ...)    return c
//
// a, b and c form a chain, and share the carry's buffer. If something read a after the update, b would start as a copy.

#include "plan/buffers.h"

#include <algorithm>
#include <unordered_map>

#include "plan/steps.h"

namespace rabbet::plan {
namespace {

// A smaller carry is not double-buffered, as copying it costs less than the registers that two addresses take.
constexpr int64_t kLeastSwapBytes = 512;

// Values that follow one another in one buffer, each made from the last in place.
struct Chain {
  int64_t bytes = 0;
  int first = 0;  // `first` and `last` are step numbers. This is -1 if the chain starts outside the graph.
  int last = 0;
  Value start, end;
  BufferId buffer = kNoBuffer;
  bool is_writable = true;
};

class Assigner {
 public:
  Assigner(Plan& plan, const Boundary& boundary, Arena& arena)
      : plan_(plan),
        graph_(*plan.graph),
        boundary_(boundary),
        arena_(arena),
        end_(static_cast<int>(plan.steps.size())),
        last_reads_(graph_.value_count, -1),
        chain_of_(graph_.value_count, -1) {}

  Lifetimes run() {
    for (int i = 0; i < end_; ++i) {
      for (const Value read : plan_.steps[i].reads) last_reads_[read.id()] = i;
    }
    for (const Value result : graph_.results) last_reads_[storage_of(result).id()] = end_;
    for (const Alias reuse : boundary_.reuses())
      replaced_[boundary_.results[reuse.result]] = graph_.parameters[reuse.operand];
    for (int i = 0; i < end_; ++i) chain_outputs(i);
    for (size_t i = 0; i < graph_.results.size(); ++i) place_result(i);

    Lifetimes lifetimes = {std::vector<std::vector<BufferId>>(end_ + 1), std::vector<std::vector<BufferId>>(end_ + 1)};
    for (Chain& chain : chains_) {
      if (chain.buffer != kNoBuffer) continue;
      chain.buffer = arena_.temporary(chain.bytes);
      lifetimes.opens[chain.first].push_back(chain.buffer);
      lifetimes.closes[chain.last].push_back(chain.buffer);
    }
    plan_.buffers.assign(graph_.value_count, kNoBuffer);
    for (int id = 0; id < graph_.value_count; ++id) {
      if (chain_of_[id] >= 0) plan_.buffers[id] = chains_[chain_of_[id]].buffer;
    }
    for (auto& [step, from, to, copy] : copies_) {
      copy.from = from ? plan_.buffer_of(from) : kNoBuffer;
      copy.to = plan_.buffer_of(to);
      plan_.steps[step].copies.push_back(copy);
    }
    copy_results(lifetimes);
    return lifetimes;
  }

 private:
  struct PendingCopy {
    int step = 0;
    Value from, to;
    Copy copy;
  };

  Chain& chain_of(Value value) { return chains_[chain_of_[storage_of(value).id()]]; }

  void extend(int chain, Value value, int step) {
    chain_of_[value.id()] = chain;
    chains_[chain].last = std::max(step, last_reads_[value.id()]);
    chains_[chain].end = value;
  }

  Chain& start_chain(Value value, int step) {
    chains_.push_back({.bytes = value.type().bytes(), .first = step, .start = value});
    extend(static_cast<int>(chains_.size()) - 1, value, step);
    return chains_.back();
  }

  void chain_outputs(int number) {
    const Step& step = plan_.steps[number];
    const Node& node = *step.node;
    if (node.types.size() == 1 && is_tiny(node.type()) && !step.nest) return;
    if (node.op == Op::Parameter || node.op == Op::Constant) {
      Chain& chain = start_chain(node.result(), -1);
      chain.buffer = node.op == Op::Constant ? arena_.constant(node.attrs<Literal>())
                                             : boundary_.parameters[node.attrs<ParameterAttrs>().number];
      chain.is_writable = replaced_.contains(chain.buffer);
      return;
    }
    for (const Alias tie : ties_of(node))
      chain_tie(number, node.operand(tie.operand), node.result(static_cast<int>(tie.result)));
    for (const Value written : step.writes) {
      const bool is_scratch = step.nest && std::ranges::count(step.nest->scratch, written) > 0;
      if (!is_tiny(written.type()) && chain_of_[written.id()] < 0 && !is_scratch) start_chain(written, number);
    }
  }

  void chain_tie(int step, Value operand, Value result) {
    if (!has_optional_ties(*result.node) && is_filled(operand)) {
      const std::optional<Nest>& nest = plan_.steps[step].nest;
      if (nest && std::ranges::count(nest->stages.front().sparse_outputs, result) > 0) return;
      copies_.push_back({step, {}, result, {.fill = splat_of(operand), .reason = "it starts as a constant"}});
      return;
    }
    const Value source = storage_of(operand);
    std::string_view reason;
    if (!chain_of(source).is_writable) {
      reason = "the original is not this graph's to change";
    } else if (last_reads_[source.id()] > step) {
      reason = "the original is read later";
    } else if (std::ranges::count(plan_.steps[step].reads, source) > 1 && !rewrites_what_it_reads(step, source)) {
      reason = "the original is read while it is changed";
    }
    if (reason.empty()) {
      extend(chain_of_[source.id()], result, step);
    } else if (!has_optional_ties(*result.node)) {
      copies_.push_back({step, source, result, {.reason = reason}});
    }
  }

  // Whether the step is an update that reads each element of `array` only to make the one that replaces it.
  bool rewrites_what_it_reads(int number, Value array) {
    Step& step = plan_.steps[number];
    if (step.node->op != Op::DynamicUpdateSlice || !step.nest || step.nest->stages.size() > 1) return false;
    TiledStage& stage = step.nest->stages.front();
    const auto is_elsewhere = [&](const Read& read) { return read.source == array && read.offset != stage.written; };
    stage.overwrites_input = std::ranges::none_of(stage.reads, is_elsewhere);
    return stage.overwrites_input;
  }

  void place_result(size_t result) {
    const BufferId destination = boundary_.results[result];
    if (destination == kNoBuffer) return;
    Chain& chain = chain_of(graph_.results[result]);
    if (chain.buffer != kNoBuffer) return;
    const auto replaced = replaced_.find(destination);
    if (replaced == replaced_.end() || may_follow(chain_of(replaced->second), chain)) {
      chain.buffer = destination;
    } else if (boundary_.may_swap && chain.bytes >= kLeastSwapBytes) {
      chain.buffer = arena_.temporary(chain.bytes);
      plan_.swaps.push_back({destination, chain.buffer});
    }
  }

  // Whether `later` can take over the buffer of `earlier`. If one step both ends `earlier` and starts `later`, it must
  // read each element only to compute the one that replaces it.
  bool may_follow(const Chain& earlier, const Chain& later) {
    if (earlier.last != later.first) return earlier.last < later.first;
    Step& step = plan_.steps[later.first];
    if (!step.nest || updates_in_place(*step.node) || earlier.end.type().size() != later.start.type().size())
      return false;
    TiledStage* writer = nullptr;
    for (TiledStage& stage : step.nest->stages) {
      const bool writes = std::ranges::count(stage.outputs, later.start) > 0;
      for (const Read& read : stage.reads) {
        if (read.source != earlier.end) continue;
        // The tiles of other columns also read the inputs of a GEMM and of its packs.
        if (step.nest->is_gemm && !writes) return false;
        if (!writer && !writes && step.nest->tiles == 1) continue;
        const bool is_in_step = read.offset == stage.written && product(stage.dims) == read.source.type().size();
        if (writer || !is_in_step) return false;
      }
      if (writes) writer = &stage;
    }
    writer->overwrites_input = true;
    return true;
  }

  // Copies each result to its buffer. This is a parallel move, so no copy may overwrite what another has yet to read.
  void copy_results(Lifetimes& lifetimes) {
    std::vector<Copy> pending;
    for (size_t i = 0; i < graph_.results.size(); ++i) {
      BufferId to = boundary_.results[i];
      if (to == kNoBuffer) continue;
      if (const auto swap = std::ranges::find(plan_.swaps, to, &Swap::current); swap != plan_.swaps.end())
        to = swap->next;
      const Chain& chain = chain_of(graph_.results[i]);
      if (chain.buffer == to) continue;
      pending.push_back(
          {.from = chain.buffer,
           .to = to,
           .reason = chain.first < 0 ? "the result is an array from outside" : "the result's place was taken"});
    }
    while (!pending.empty()) {
      const auto is_free = [&](const Copy& copy) { return std::ranges::count(pending, copy.to, &Copy::from) == 0; };
      if (const auto next = std::ranges::find_if(pending, is_free); next != pending.end()) {
        plan_.copies.push_back(*next);
        pending.erase(next);
        continue;
      }
      const BufferId blocked = pending.front().to;
      const BufferId spare = arena_.temporary(arena_.bytes_of(blocked));
      lifetimes.opens[end_].push_back(spare);
      lifetimes.closes[end_].push_back(spare);
      plan_.copies.push_back({.from = blocked, .to = spare, .reason = "results trade places"});
      for (Copy& copy : pending) copy.from = copy.from == blocked ? spare : copy.from;
    }
  }

  Plan& plan_;
  const Graph& graph_;
  const Boundary& boundary_;
  Arena& arena_;
  const int end_;
  std::vector<int> last_reads_;  // By value.
  std::vector<int> chain_of_;    // By value.
  std::vector<Chain> chains_;
  std::vector<PendingCopy> copies_;
  std::unordered_map<BufferId, Value> replaced_;  // The parameter that a result's buffer holds at first.
};

}  // namespace

std::vector<Alias> Boundary::reuses() const {
  std::unordered_map<BufferId, int64_t> holders;
  for (int64_t i = 0; i < std::ssize(parameters); ++i) {
    if (parameters[i] != kNoBuffer) holders.emplace(parameters[i], i);
  }
  std::vector<Alias> reuses;
  for (int64_t i = 0; i < std::ssize(results); ++i) {
    if (const auto holder = holders.find(results[i]); holder != holders.end()) reuses.push_back({i, holder->second});
  }
  return reuses;
}

Lifetimes assign_buffers(Plan& plan, const Boundary& boundary, Arena& arena) {
  return Assigner(plan, boundary, arena).run();
}

}  // namespace rabbet::plan
