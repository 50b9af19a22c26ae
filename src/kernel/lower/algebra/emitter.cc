#include "kernel/lower/algebra/emitter.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace rabbet::kernel::algebra {
namespace {

constexpr Kind kPointer = {Scalar::Ptr}, kIndex = {Scalar::I64};
constexpr int64_t kWord = 8;

Variables variables_of(Globals& globals) {
  return {globals.context, globals.buffers, globals.scratch, globals.first, globals.count, globals.team};
}

Val store_words(Builder& builder, const Vals& words) {
  const Val address = builder.stack(std::ssize(words) * kWord);
  for (int64_t i = 0; i < std::ssize(words); ++i) builder.store(words[i], address, i * kWord);
  return address;
}

}  // namespace

Vals Variables::get() const {
  Vals values;
  for (const Val* place : places_) values.push_back(*place);
  return values;
}

void Variables::set(const Vals& values) const {
  for (size_t i = 0; i < places_.size(); ++i) *places_[i] = values[i];
}

void Emitter::repeated(double times, Body body) {
  const double outer = std::exchange(runs_, runs_ * times);
  body();
  runs_ = outer;
}

double Emitter::typical(Val index) const {
  const auto of = [&](int i) { return typical({&builder(), index->operands[i]}); };
  switch (index->opcode) {
    case Opcode::Constant: return static_cast<double>(index.as_integer().value_or(0));
    case Opcode::Add: return of(0) + of(1);
    case Opcode::Sub: return of(0) - of(1);
    case Opcode::Neg: return -of(0);
    case Opcode::Mul: return of(0) * of(1);
    case Opcode::Div:
    case Opcode::UDiv: return of(0) / std::max(of(1), 1.0);
    case Opcode::LShr: return of(0) / std::exp2(of(1));
    case Opcode::Min: return std::min(of(0), of(1));
    case Opcode::Max: return std::max(of(0), of(1));
    case Opcode::Select: return std::max(of(1), of(2));
    default: return scope_->typical[index.get()];
  }
}

void Emitter::loop(Int begin, Int end, int64_t step, const Variables& carried, FunctionRef<void(Val)> body) {
  const Val first = index(begin), last = index(end);
  const double distance = std::max(typical(last) - typical(first), 1.0);
  const double trips = std::max(distance / static_cast<double>(step), 1.0);
  const auto trip = [&](Val counter, const Vals& values) {
    if (counter != first) scope_->typical[counter.get()] = typical(first) + (trips - 1) / 2 * static_cast<double>(step);
    carried.set(values);
    repeated(trips, [&] { body(counter); });
    return carried.get();
  };
  // A counted loop runs at least once.
  const Val size = last - first;
  when(size.is_constant() ? size > 0 : first < last, carried,
       [&] { carried.set(builder().counted_loop(first, last, step, carried.get(), trip, trips)); });
}

void Emitter::loop_while(const Variables& carried, double trips, FunctionRef<Val()> condition, Body body) {
  const auto head = [&](const Vals& values) {
    carried.set(values);
    return condition();
  };
  const auto rest = [&](const Vals&) {
    body();
    return carried.get();
  };
  repeated(trips, [&] { carried.set(builder().while_loop(carried.get(), head, rest, trips)); });
}

void Emitter::for_each_piece(Range range, int64_t length, FunctionRef<void(Val, int64_t)> visit, Order order) {
  const std::optional<int64_t> size = range.size().as_integer();
  if (size.value_or(1) <= 0) return;
  const int64_t rest = size.value_or(range.limit) % length;
  // The whole pieces end here.
  const Val middle = rest == 0 ? range.end : range.end - apply(Opcode::Rem, range.size(), length);
  const auto visit_rest = [&] {
    if (rest == 0) return;
    when(range.end - middle > 0, [&] { visit(middle, rest); }, 0.5);
  };
  if (order == Order::Backward) visit_rest();
  if (size.value_or(range.limit) >= length || rest == 0) {
    loop(range.begin, middle, length, {},
         [&](Val i) { visit(order == Order::Forward ? i : range.begin + middle - length - i, length); });
  }
  if (order == Order::Forward) visit_rest();
}

void Emitter::specialize(Val count, int64_t most, FunctionRef<void(int64_t)> body) {
  for (int64_t value = most; value > 0; --value)
    when(eq(count, value), [&] { body(value); }, 1 / static_cast<double>(most));
}

void Emitter::when(Val condition, const Variables& changed, Body body, double chance) {
  const Vals before = changed.get();
  const auto taken = [&] {
    repeated(condition.is_constant() ? 1 : chance, body);
    return changed.get();
  };
  changed.set(builder().branch(condition, taken, [&] { return before; }, /*is_unlikely=*/chance == 0));
}

// The flag is the context's first field.
void Emitter::return_if_cancelled() {
  builder().bail(builder().poll(builder().load(kPointer, globals().context, 0, {})));
}

Val Emitter::load(Kind kind, Val address, Val mask) {
  scope_->cycles += runs_;
  return builder().load(kind, address, 0, builder().epoch(), mask);
}

void Emitter::store(Val value, Val address) {
  scope_->cycles += runs_;
  builder().store(value, address, 0);
}

void Emitter::set_globals(const Globals& globals) {
  scope_->globals = globals;
  scope_->stored_globals = store_words(builder(), variables_of(scope_->globals).get());
}

int Emitter::finish(Scope& scope) {
  std::unique_ptr<Function> function = scope.builder.finish();
  // The caller of `generate` sets these, as only it knows how often the code runs.
  function->cycles = 0;
  function->cold = true;
  const int number = scope.builder.program().add_function(std::move(function));
  spending_.emplace_back(number, scope.cycles);
  return number;
}

std::pair<int, Vals> Emitter::define(std::string name, const Variables& arguments, FunctionRef<Val(Kind)> receive,
                                     Body body) {
  Scope callee(builder().program(), std::move(name));
  Scope& caller = *scope_;
  const Vals outer = arguments.get();
  std::vector<double> estimates;
  for (const Val x : outer) estimates.push_back(typical(x));
  scope_ = &callee;
  const auto copy_of_constant = [&](Val x) { return callee.builder.bits(x.scalar(), x->immediate); };

  callee.stored_globals = receive(kPointer);
  callee.globals = caller.globals;
  Vals globals = variables_of(callee.globals).get();
  for (int64_t i = 0; i < std::ssize(globals); ++i) {
    globals[i] = globals[i].is_constant() ? copy_of_constant(globals[i])
                                          : builder().load(globals[i].kind(), callee.stored_globals, i * kWord, {});
  }
  variables_of(callee.globals).set(globals);

  Vals passed = {caller.stored_globals}, inner;
  for (size_t i = 0; i < outer.size(); ++i) {
    inner.push_back(outer[i].is_constant() ? copy_of_constant(outer[i]) : receive(outer[i].kind()));
    if (!outer[i].is_constant()) passed.push_back(outer[i]);
    callee.typical[inner[i].get()] = estimates[i];
  }
  arguments.set(inner);
  body();
  arguments.set(outer);
  scope_ = &caller;
  return {finish(callee), passed};
}

void Emitter::outline(std::string name, const Variables& arguments, Body body) {
  const auto [function, passed] =
      define(std::move(name), arguments, [&](Kind kind) { return builder().parameter(kind); }, body);
  builder().call(function, passed);
}

void Emitter::parallel_for(std::string name, Int jobs, Val threads, const Variables& arguments, Job body) {
  const Val count = index(jobs);
  if (count.as_integer() == 1) return body(index(0), index(0));
  const auto run_jobs = [&](Val member, Val begin, Val end) {
    loop(begin, end, [&](Val job) {
      return_if_cancelled();
      body(member, job);
    });
  };
  if (threads) {
    // The function is a support::Task, and its closure has a word for each argument.
    const double estimate = typical(count);
    Val closure;
    int64_t words = 0;
    const auto receive = [&](Kind kind) {
      if (!closure) closure = builder().parameter(kPointer);
      return builder().load(kind, closure, words++ * kWord, {});
    };
    const auto [task, passed] = define(std::move(name), arguments, receive, [&] {
      const Val member = builder().parameter(kIndex), begin = builder().parameter(kIndex),
                end = builder().parameter(kIndex);
      scope_->typical[end.get()] = estimate;
      run_jobs(member, begin, end);
    });
    builder().call_external(
        "rabbet_share", {},
        {globals().context, builder().function_address(task), store_words(builder(), passed), count, threads});
  } else {
    run_jobs(index(0), index(0), count);
  }
  return_if_cancelled();
}

Spending Emitter::emit(Program& program, std::string name, Body body) {
  Scope outermost(program, std::move(name));
  scope_ = &outermost;
  const Val buffers = builder().parameter(kPointer);
  set_globals({.context = builder().parameter(kPointer), .buffers = buffers});
  body();
  finish(outermost);
  scope_ = nullptr;
  return std::move(spending_);
}

}  // namespace rabbet::kernel::algebra
