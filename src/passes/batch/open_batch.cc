#include "passes/batch/open_batch.h"

#include <algorithm>
#include <utility>

#include "ir/open_size.h"
#include "passes/batch/separation.h"
#include "passes/passes.h"
#include "passes/rewriting.h"

namespace rabbet::passes {
namespace {

// The prime is too large for the simplifier to fold anything with that many rows. Times the other sizes of an array, it
// still fits the 32 bits in which JAX computes shapes.
constexpr int64_t kPrimeRows = 10'007, kFewRows = 2;

std::vector<bool> find_rows(const Values& few, const Values& many, const std::vector<Port>& ports,
                            std::string_view role) {
  std::vector<bool> has_rows;
  for (size_t i = 0; i < few.size(); ++i) {
    Dims dims = few[i].dims();
    has_rows.push_back(dims != many[i].dims());
    if (!has_rows.back()) continue;
    const bool leads = std::exchange(dims[0], kPrimeRows) == kFewRows;
    if (leads && dims == many[i].dims()) continue;
    throw unimplemented(
        {}, "only a first axis can be left open, and it must be the batch itself; but with {} rows, {} {} is {}",
        kPrimeRows, role, ports[i].name.empty() ? std::to_string(i) : ports[i].name, many[i].type());
  }
  return has_rows;
}

GraphPtr replace_marks(const GraphPtr& graph, FunctionRef<Value(Builder&, Value mark)> replace) {
  const auto is_mark = [](const Node& node) { return !node.types.empty() && is_open_size(node.result()); };
  return expand_where(graph, is_mark, [&](Builder& builder, const Node& node) {
    return Values{replace(builder, builder.copy(node, node.operands).result()), node.operand(1)};
  });
}

// Of a shape such as [b, 5], the program may pick out the 5. So only the elements that vary stay marked. They
// become scalars, which the simplifier leaves as constants.
Value marked_by_element(Builder& builder, Value mark) {
  const Dims slopes = slopes_of(mark);
  const Literal& numbers = mark->operand(0)->attrs<Literal>();
  Values elements;
  for (int64_t i = 0; i < std::ssize(slopes); ++i) {
    const Value number = builder.constant(Literal::scalar_bits(mark.element(), numbers.bits(i)));
    elements.push_back(builder.reshape(with_slopes(builder, number, {slopes[i]}), {1}));
  }
  return builder.reshape(builder.concatenate(std::move(elements), 0), mark.dims());
}

void refuse_uses_of_size(const Graph& optimized) {
  for_each_node(optimized, [](const Node& node) {
    const auto yields_size = [](const GraphPtr& region) { return std::ranges::any_of(region->results, &is_open_size); };
    if (std::ranges::none_of(node.operands, &is_open_size) && std::ranges::none_of(node.regions, yields_size)) return;
    throw unimplemented(node.location, "{}: this depends on the size of the batch, so that cannot be left open",
                        node.op);
  });
}

}  // namespace

std::vector<bool> prove_rows_independent(const ModuleForRows& with_rows) {
  const Module few = with_rows(kFewRows), many = with_rows(kPrimeRows);
  std::vector<bool> has_rows = find_rows(few.entry->parameters, many.entry->parameters, many.parameters, "argument");
  const GraphPtr graph = optimize(replace_marks(many.entry, &marked_by_element));
  if (const Node* node = find_inseparable(*graph, kPrimeRows)) {
    throw unimplemented(node->location, "{}: this does not treat each row alone, so the batch size cannot be left open",
                        node->op);
  }
  const std::vector<bool> results = find_rows(few.entry->results, many.entry->results, many.results, "result");
  for (size_t i = 0; i < results.size(); ++i) {
    const Value result = many.entry->results[i];
    if (results[i] || result.element() == ElementType::Token) continue;
    throw unimplemented(result->location, "result {} is {} for any batch, but it must have a row for each", i,
                        result.type());
  }
  refuse_uses_of_size(*graph);
  return has_rows;
}

Module without_size_marks(Module module) {
  module.entry = replace_marks(module.entry, [](Builder&, Value mark) { return mark->operand(0); });
  return module;
}

}  // namespace rabbet::passes
