// Ops on tiny arrays: straight-line code, in scalars or in a few vectors.

#include <algorithm>

#include "kernel/lower/combiner.h"
#include "kernel/lower/evaluator.h"
#include "kernel/lower/graph.h"

namespace rabbet::kernel {
namespace {

// An op of this many instructions is worth vectorising even for two elements.
constexpr double kCostlyInstructions = 16;
constexpr int64_t kFewestFoldedTerms = 8;

int64_t lanes_for(const Procedure& procedure, const Node& node) {
  int lanes = procedure.lanes_of(ElementType::F32);
  for (const Type& type : node.types) lanes = std::min(lanes, procedure.lanes_of(type.element));
  for (const Value operand : node.operands) lanes = std::min(lanes, procedure.lanes_of(operand.element()));
  return lanes;
}

bool is_better_in_vectors(Frame& frame, const Node& node) {
  if (plan::instructions_of(node) >= kCostlyInstructions) return true;
  if (node.type().size() <= kMostScalars) return false;
  int64_t packing = 0;
  for (const Value operand : node.operands) packing += assembly_cost(frame.tiny(operand).elements);
  return packing <= node.type().size();
}

// Calls `chunk_at(first, count)` for each run of `lanes` elements of `value`.
void define_by_chunks(Frame& frame, Value value, int64_t lanes, FunctionRef<Element(int64_t, int)> chunk_at) {
  Elements chunks;
  const int64_t size = value.type().size();
  for (int64_t first = 0; first < size; first += lanes) {
    const int count = static_cast<int>(std::min(lanes, size - first));
    chunks.push_back(splat(chunk_at(first, count), count));
  }
  frame.define(value, {.elements = from_chunks(chunks)});
}

void lower_elementwise_op(Frame& frame, const Node& node) {
  const int64_t lanes = is_better_in_vectors(frame, node) ? lanes_for(frame.procedure, node) : 1;
  define_by_chunks(frame, node.result(), lanes, [&](int64_t first, int count) {
    Element operands[3];
    for (size_t i = 0; i < node.operands.size(); ++i) {
      operands[i] = assemble(std::span(frame.elements(node.operand(i))).subspan(first, count));
    }
    return lower_elementwise(node, std::span(operands, node.operands.size()));
  });
}

// Lowers a reduction with many terms for each result by putting each result's terms in one vector and reducing that
// horizontally. Returns false if the reduction does not qualify.
bool fold_terms(Frame& frame, Evaluator& evaluator, const Node& node) {
  const Dims extents = plan::term_extents(node);
  const int terms = static_cast<int>(product(extents));
  if (terms < kFewestFoldedTerms || node.types.size() > 1 || !plan::may_reassociate(node, true)) return false;
  plan::IndexSpace& space = frame.procedure.indexer.space();
  const Combiner combiner(frame.procedure, node, true);
  const Point term = plan::unflatten(space, space.lane_numbers(terms), extents);
  define_by_chunks(frame, node.result(), 1, [&](int64_t offset, int) {
    const Elements values = evaluator.terms_at(node, plan::unflatten(space, offset, node.type().dims), term);
    const Element row = splat(combiner.include(combiner.identity(terms), values).front(), terms);
    return combiner.finish(evaluator.initial_of(node), combiner.fold({{row}})).front();
  });
  return true;
}

}  // namespace

void lower_tiny(Frame& frame, const Node& node) {
  const int64_t size = node.type().size();
  frame.procedure.spend(static_cast<double>(size) * plan::instructions_of(node) / 2);
  if (node.op == Op::Reshape) return frame.define(node.result(), frame.tiny(node.operand(0)));
  if (has(node.op, kElementwise)) return lower_elementwise_op(frame, node);
  if (node.op == Op::Broadcast && node.operand(0).type().size() == 1) {
    return frame.define(node.result(), {.elements = Elements(size, frame.elements(node.operand(0)).front())});
  }

  // Whole vectors are loaded and shuffled, unless only a part is wanted.
  const bool takes_part =
      node.op == Op::DynamicSlice || node.op == Op::Gather || (node.op == Op::Slice && size <= kMostScalars);
  for (const Value operand : std::span(node.operands).subspan(takes_part ? 1 : 0)) frame.elements(operand);
  Evaluator evaluator(frame, node);
  if (plan::is_reduction(node.op) && !frame.procedure.target.card && fold_terms(frame, evaluator, node)) return;
  const bool only_moves = has(node.op, kRearranges) || node.op == Op::Iota;
  const int64_t lanes = only_moves || size <= kMostScalars ? 1 : lanes_for(frame.procedure, node);
  plan::IndexSpace& space = frame.procedure.indexer.space();
  for (const Value result : node.results()) {
    define_by_chunks(frame, result, lanes, [&](int64_t first, int count) {
      return evaluator.at(result, plan::unflatten(space, space.lane_numbers(count) + first, result.dims()));
    });
  }
}

}  // namespace rabbet::kernel
