#include "backends/cpu/export/packs.h"

#include <algorithm>

#include "eval/evaluate.h"
#include "ir/archive.h"
#include "passes/rewriting.h"

namespace rabbet::cpu {
namespace {

// A pack ends in a transpose. If its GEMM is in a loop, the pack has been hoisted and is an operand of the While.
bool takes_packs(const Node& node) { return node.op == Op::Gemm || node.op == Op::While; }

std::optional<Packing> packing_of_constant(Value operand) {
  std::optional<Packing> packing = operand.op() == Op::Transpose ? packing_of(operand) : std::nullopt;
  return packing && packing->source.op() == Op::Constant ? packing : std::nullopt;
}

Literal pack(const Packing& packing) {
  return eval::evaluate(*packing.graph, {{packing.source->attrs<Literal>()}}).front();
}

std::pair<Digest, std::string> key_of(const Node& constant) {
  return {digest_of(constant.attrs<Literal>().bytes()), to_string(constant.type())};
}

bool can_be_undone(const Graph& packing) {
  const auto is_zero = [](int64_t count) { return count == 0; };
  for (Value step = packing.results[0]; step.op() != Op::Parameter; step = step->operand(0)) {
    if (step.op() == Op::Reshape || step.op() == Op::Transpose) continue;
    if (step.op() != Op::Pad) return false;
    const auto& [low, high, interior] = step->attrs<PadAttrs>();
    if (!std::ranges::all_of(concatenated(low, interior), is_zero) || std::ranges::min(high) < 0) return false;
  }
  return true;
}

Value undo(Builder& builder, const Graph& packing, Value x) {
  for (Value step = packing.results[0]; step.op() != Op::Parameter; step = step->operand(0)) {
    const Dims& before = step->operand(0).dims();
    switch (step.op()) {
      case Op::Reshape: x = builder.reshape(x, before); break;
      case Op::Transpose: x = builder.transpose(x, inverse_permutation(step->attrs<AxesAttrs>().axes)); break;
      default: x = builder.slice(x, Dims(before.size()), before);
    }
  }
  return x;
}

bool are_alike(const GraphPtr& a, const GraphPtr& b) {
  return fingerprint_of(module_of(a)).program == fingerprint_of(module_of(b)).program;
}

}  // namespace

void Packs::keep_from(const Graph& prepared) {
  for_each_node(prepared, [&](const Node& node) {
    for (const Value operand : takes_packs(node) ? node.operands : Values()) {
      const std::optional<Packing> packing = packing_of_constant(operand);
      if (packing && can_be_undone(*packing->graph) && find(*packing->source.node) == nullptr)
        kept_[key_of(*packing->source.node)] = {packing->graph, pack(*packing)};
    }
  });
}

const Packs::Kept* Packs::find(const Node& constant) const {
  const auto found = kept_.empty() ? kept_.end() : kept_.find(key_of(constant));
  return found == kept_.end() ? nullptr : &found->second;
}

GraphPtr Packs::apply(const GraphPtr& prepared) const {
  const GraphPtr packed = passes::expand_where(prepared, &takes_packs, [&](Builder& builder, const Node& node) {
    Values operands = node.operands;
    for (Value& operand : operands) {
      const std::optional<Packing> packing = packing_of_constant(operand);
      if (!packing) continue;
      const Kept* const kept = find(*packing->source.node);
      if (kept == nullptr) operand = builder.constant(pack(*packing));
      if (kept != nullptr && are_alike(kept->packing, packing->graph)) operand = builder.constant(kept->packed);
    }
    return builder.copy(node, std::move(operands)).results();
  });
  return passes::expand_where(
      packed, [&](const Node& node) { return node.op == Op::Constant && find(node) != nullptr; },
      [&](Builder& builder, const Node& node) {
        const Kept& kept = *find(node);
        return Values{undo(builder, *kept.packing, builder.constant(kept.packed))};
      });
}

}  // namespace rabbet::cpu
