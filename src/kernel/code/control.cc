#include <algorithm>

#include "base/arithmetic.h"
#include "base/error.h"
#include "kernel/code/builder_state.h"
#include "kernel/code/operators.h"

namespace rabbet::kernel {
namespace {

void check_condition(Val condition) {
  if (condition.kind() != Kind{Scalar::I1}) throw bug("a condition must be i1, not {}", condition.kind());
}

Vals fit_to(Vals values, std::span<const Val> models) {
  if (values.size() != models.size()) throw bug("a block must yield {} values, not {}", models.size(), values.size());
  for (size_t i = 0; i < values.size(); ++i) {
    if (!values[i] || values[i].scalar() != models[i].scalar()) throw bug("value {} must be {}", i, models[i].kind());
    values[i] = values[i].builder().splat(values[i], models[i].lanes());
  }
  return values;
}

// Throughout `block`, replaces each use of parameter i of `head` by `replacements[i]`, where that is not null.
void replace_parameters(Block& block, const Block& head, std::span<Instruction* const> replacements) {
  const auto replace_in = [&](std::vector<Instruction*>& uses) {
    for (Instruction*& use : uses) {
      if (use->opcode == Opcode::Parameter && use->parent == &head && replacements[use->immediate]) {
        use = replacements[use->immediate];
      }
    }
  };
  for (Instruction* instruction : block.body) {
    replace_in(instruction->operands);
    for (Block* inner : instruction->blocks) {
      if (inner) replace_parameters(*inner, head, replacements);
    }
  }
  replace_in(block.results);
}

void replace_unchanged_parameters(Block& head, Block& body, const Vals& initial) {
  std::vector<Instruction*> replacements;
  for (size_t i = 0; i < initial.size(); ++i) {
    if (body.results[i] != head.parameters[i] && body.results[i] != initial[i].get()) continue;
    replacements.resize(initial.size());
    replacements[i] = initial[i].get();
  }
  if (replacements.empty()) return;
  replace_parameters(head, head, replacements);
  replace_parameters(body, head, replacements);
}

}  // namespace

void Builder::State::yield(Block& block, std::span<const Val> values) const {
  for (const Val value : values) {
    check_visible(value);
    block.results.push_back(value.get());
  }
}

Val Builder::State::append_structure(const Recipe& recipe, Block& first, Block& second) {
  const Val structure = append(recipe);
  structure->blocks[0] = &first;
  structure->blocks[1] = &second;
  first.owner = second.owner = structure.get();
  return structure;
}

Vals Builder::State::finish_loop(Block& head, Block& body, const Vals& initial) {
  replace_unchanged_parameters(head, body, initial);
  const Val loop = append_structure({Opcode::Loop, {}, initial}, head, body);
  Vals results;
  results.reserve(head.results.size() - 1);
  for (int i = 1; i < head.results.size(); ++i) {
    const Val value(&builder, head.results[i]);
    results.push_back(is_open(*value->parent) ? value : append({Opcode::Result, value.kind(), {loop}, i - 1}));
  }
  return results;
}

Vals Builder::counted_loop(Val begin, Val end, int64_t step, const Vals& initial, CountedBody body, double trips) {
  if (begin.kind() != Kind{Scalar::I64} || step <= 0) throw bug("a loop must count upwards in i64");
  if (const std::optional<int64_t> distance = (end - begin).as_integer()) {
    if (*distance <= step) return fit_to(body(begin, initial), initial);
    trips = static_cast<double>(ceil_divide(*distance, step));
  }

  Block& head = state_->open(State::Role::LoopHead, trips);
  Vals carried;
  carried.reserve(initial.size());
  for (const Val value : initial) carried.push_back(state_->add_parameter(head, value.kind()));
  const Val counter = state_->add_parameter(head, begin.kind());
  Vals next = fit_to(body(counter, carried), initial);
  const Val next_counter = counter + step;
  state_->yield(head, Vals{next_counter < end});
  state_->yield(head, next);

  Block& latch = state_->open(State::Role::LoopBody, 1);
  next.push_back(next_counter);
  state_->yield(latch, next);
  state_->close();
  state_->close();

  Vals first = initial;
  first.push_back(begin);
  return state_->finish_loop(head, latch, first);
}

Vals Builder::while_loop(const Vals& initial, FunctionRef<Val(const Vals&)> condition,
                         FunctionRef<Vals(const Vals&)> body, double trips) {
  Block& head = state_->open(State::Role::LoopHead, trips);
  Vals carried;
  carried.reserve(initial.size());
  for (const Val value : initial) carried.push_back(state_->add_parameter(head, value.kind()));
  const Val goes_on = condition(carried);
  check_condition(goes_on);
  state_->yield(head, Vals{goes_on});
  state_->yield(head, carried);

  Block& rest = state_->open(State::Role::LoopBody, 1);
  state_->yield(rest, goes_on.as_integer() == 0 ? carried : fit_to(body(carried), initial));
  state_->close();
  state_->close();
  return state_->finish_loop(head, rest, initial);
}

Vals Builder::branch(Val condition, FunctionRef<Vals()> on_true, FunctionRef<Vals()> on_false, bool is_unlikely) {
  check_condition(condition);
  if (condition.is_constant()) return condition->immediate ? on_true() : on_false();

  Block& first = state_->open(State::Role::Arm, 0.5);
  const State::Scope first_scope = state_->scopes.back();
  Vals if_true = on_true();
  state_->close();

  Block& second = state_->open(State::Role::Arm, 0.5);
  Vals if_false = on_false();
  for (size_t i = 0; i < std::min(if_true.size(), if_false.size()); ++i) {
    if (if_false[i].lanes() == 1) if_false[i] = splat(if_false[i], if_true[i].lanes());
  }
  state_->yield(second, if_false);
  // Reopens the first arm to splat its results, as only now is it known how many lanes they need.
  state_->scopes.back() = first_scope;
  if_true = fit_to(std::move(if_true), if_false);
  state_->yield(first, if_true);
  state_->close();

  const Val choice = state_->append_structure({Opcode::If, {}, {condition}, is_unlikely ? 1 : 0}, first, second);
  Vals results(if_true.size());
  for (int i = 0; i < results.size(); ++i) {
    const bool is_settled = if_true[i] == if_false[i];
    results[i] = is_settled ? if_true[i] : state_->append({Opcode::Result, if_true[i].kind(), {choice}, i});
  }
  if (first.body.empty() && second.body.empty()) {
    for (size_t i = 0; i < results.size(); ++i) results[i] = select(condition, if_true[i], if_false[i]);
  }
  return results;
}

void Builder::when(Val condition, FunctionRef<void()> body) {
  const auto on_true = [&] {
    body();
    return Vals();
  };
  branch(condition, on_true, [] { return Vals(); });
}

Vals Builder::build_once(std::string name, Val x, FunctionRef<Vals()> build) {
  Vals& known = state_->built_once[{std::move(name), x->id}];
  if (known.empty() || !std::ranges::all_of(known, [&](Val value) { return is_visible(value); })) known = build();
  return known;
}

Vals Builder::flushed(FunctionRef<Vals()> body) {
  if (is_flushing()) return body();
  Block& block = state_->open(State::Role::Arm, 1);
  state_->is_flushing = true;
  Vals results = body();
  state_->is_flushing = false;
  state_->yield(block, results);
  state_->close();

  const Val region = state_->append({Opcode::Flushed, {}});
  region->blocks[0] = &block;
  block.owner = region.get();
  for (int i = 0; i < results.size(); ++i) {
    if (!is_visible(results[i])) results[i] = state_->append({Opcode::Result, results[i].kind(), {region}, i});
  }
  return results;
}

bool Builder::is_flushing() const { return state_->is_flushing; }

}  // namespace rabbet::kernel
