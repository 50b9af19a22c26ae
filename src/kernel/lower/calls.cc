// Lowers the steps that hand whole arrays to other code: custom calls, routines and sorts.

#include <cmath>
#include <cstddef>
#include <cstring>

#include "base/arithmetic.h"
#include "kernel/lower/algebra/algebra.h"
#include "kernel/lower/graph.h"
#include "support/merge_sort.h"

namespace rabbet::kernel {
namespace {

constexpr double kComparatorCallCycles = 5;

// Builds the callee's array of addresses: those of the operands, and then those of the results.
Val pass_buffers(Frame& frame, const Node& node) {
  allocate_tiny_results(frame, node, node.results());
  Values values = node.operands;
  for (const Alias alias : plan::updated_operands(node))
    values[alias.operand] = node.result(static_cast<int>(alias.result));
  for (const Value result : node.results()) values.push_back(result);
  Vals addresses;
  for (const Value value : values) addresses.push_back(frame.array(value).address);
  return frame.procedure.pass(addresses);
}

// Builds a support::Comparator, and gives its address and its closure.
std::pair<Val, Val> make_comparator(Procedure& caller, const plan::Plan& region, const std::vector<Array>& operands) {
  Procedure comparator(caller, "comparator");
  comparator.runs *= static_cast<double>(operands[0].size) * std::log2(operands[0].size);
  comparator.spend(kComparatorCallCycles);
  Builder& builder = comparator.builder;
  const Val positions[] = {builder.parameter({Scalar::I64}), builder.parameter({Scalar::I64})};
  Elements arguments;
  for (const Array& operand : operands) {
    const Array array = {operand.type, comparator.capture(operand.address), {}, operand.size};
    for (const Val position : positions) {
      arguments.push_back(load(comparator, array, comparator.indexer.index_of(position, {0, array.size - 1})));
    }
  }
  const Val is_before = lower_scalar_graph(comparator, region, arguments).front().real;
  const int number =
      caller.lowered.program.add_function(comparator.finish(builder.resize(is_before, Scalar::I32, false)));
  return {caller.builder.function_address(number), comparator.closure()};
}

// Generates the code of a factorisation or a solve, unless an equal one has it, and calls that.
void call_algebra(Procedure& procedure, const Dims& words, Val buffers) {
  Spending& spending = procedure.lowered.algebra[words];
  if (spending.empty()) {
    algebra::Parameters parameters;
    std::memcpy(static_cast<void*>(&parameters), words.data(), sizeof(parameters));
    spending = algebra::generate(parameters, procedure.target, procedure.lowered.program);
  }
  double cycles = 0;
  for (const auto& share : spending) cycles += share.second;
  procedure.spend_in_callees(spending, cycles);
  procedure.builder.call(spending.back().first, {buffers, procedure.context()});
}

}  // namespace

void lower_custom_call(Frame& frame, const Node& node) {
  Procedure& procedure = frame.procedure;
  Builder& builder = procedure.builder;
  const Val site = builder.index(std::ssize(procedure.lowered.custom_calls));
  procedure.lowered.custom_calls.push_back(&node);
  builder.bail(builder.call_external("rabbet_custom_call", {Scalar::I32},
                                     {procedure.context(), site, pass_buffers(frame, node)}));
  publish_tiny_results(frame, node.results());
}

void lower_routine(Frame& frame, const Node& node) {
  Builder& builder = frame.procedure.builder;
  const auto& routine = node.attrs<RoutineAttrs>();
  const Val buffers = pass_buffers(frame, node);
  if (routine.symbol.starts_with(algebra::kPrefix)) {
    call_algebra(frame.procedure, routine.parameters, buffers);
  } else {
    const Val parameters = builder.data(
        {reinterpret_cast<const char*>(routine.parameters.data()), routine.parameters.size() * sizeof(int64_t)});
    builder.call_external(routine.symbol, {}, {parameters, buffers, frame.procedure.context()});
  }
  frame.procedure.return_if_cancelled();
  publish_tiny_results(frame, node.results());
}

// Sorts the positions in each row by the comparator, and then moves the elements.
void lower_sort(Frame& frame, const plan::Step& step) {
  const Node& node = *step.node;
  Procedure& procedure = frame.procedure;
  Builder& builder = procedure.builder;
  Indexer& indexer = procedure.indexer;
  const int64_t size = node.type().size(), length = node.type().dims.back();
  allocate_tiny_results(frame, node, node.results());
  frame.refresh();
  std::vector<Array> operands;
  for (const Value operand : node.operands) operands.push_back(frame.array(operand));
  const std::pair<Val, Val> comparator = make_comparator(procedure, step.regions.front(), operands);
  // Enough rows at a time for all the threads, but not so many that their positions take much memory.
  constexpr int64_t kElementsAtATime = 1 << 20;
  const bool is_pure = plan::is_lanewise(*node.regions.front());
  const int64_t rows = is_pure ? largest_divisor(size / length, std::max<int64_t>(kElementsAtATime / length, 1)) : 1;
  const int64_t batch = rows * length;
  Array order = {ElementType::S64, procedure.reserve(batch * 8), {}, batch};
  const Val spare = procedure.reserve(batch * 8), index_rows = builder.stack(sizeof(support::IndexRows));
  builder.store(builder.index(rows), index_rows, offsetof(support::IndexRows, count));
  builder.store(builder.index(length), index_rows, offsetof(support::IndexRows, length));
  builder.store(builder.index(is_pure ? 1 : 0), index_rows, offsetof(support::IndexRows, is_pure));

  const auto repeat = [&](int64_t count, FunctionRef<void(const Index&)> body) {
    builder.counted_loop(builder.index(0), builder.index(count), 1, {}, [&](Val counter, const Vals&) {
      body(indexer.index_of(counter, {0, count - 1}));
      return Vals();
    });
  };
  repeat(size / batch, [&](const Index& number) {
    builder.store(indexer.value_of(number * batch), index_rows, offsetof(support::IndexRows, first));
    builder.call_external("rabbet_sort_indices", {},
                          {procedure.context(), comparator.first, comparator.second, index_rows, order.address, spare});
    order.epoch = builder.epoch();
    repeat(batch, [&](const Index& place) {
      const Index source = indexer.index_of(load(procedure, order, place).real, {0, size - 1});
      for (const Value result : node.results()) {
        Stores stores(procedure, frame.array(result));
        stores.add(number * batch + place, load(procedure, operands[result.index], source));
        stores.flush();
      }
    });
  });
  procedure.spend(static_cast<double>(size * std::ssize(operands)));
  publish_tiny_results(frame, node.results());
}

}  // namespace rabbet::kernel
