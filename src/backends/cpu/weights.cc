#include "backends/cpu/weights.h"

#include <algorithm>
#include <map>

#include "ir/archive.h"
#include "ir/builder.h"
#include "plan/access.h"

namespace rabbet::cpu {
namespace {

constexpr size_t kMostPackingOps = 32;

// Whether the entry point's buffer with this number holds the same bytes throughout a run.
bool is_read_only(const Module& module, int64_t argument) {
  const auto parameters = std::ssize(module.entry->parameters);
  if (argument >= parameters) return argument >= parameters + std::ssize(module.entry->results);
  return argument >= 0 && std::ranges::count(module.aliases, argument, &Alias::operand) == 0;
}

void choose_in(const Module& module, plan::Plan& plan, plan::ProgramPlan& program) {
  for (plan::Step& step : plan.steps) {
    // The parallel iterations of a ForAll would race to fill a pack.
    if (step.node->op == Op::ForAll) continue;
    for (plan::Plan& region : step.regions) choose_in(module, region, program);
    if (!step.nest || !step.nest->is_gemm) continue;
    plan::Nest& nest = *step.nest;
    const Value packed =
        std::ranges::find(nest.stages, Op::Gemm, [](const auto& stage) { return stage.root->op; })->root->operand(1);
    const std::optional<Packing> packing =
        std::ranges::count(nest.scratch, packed) > 0 ? packing_of(packed) : std::nullopt;
    const plan::BufferId buffer = packing ? plan.buffer_of(packing->source) : plan::kNoBuffer;
    if (!packing || buffer == plan::kNoBuffer || !is_read_only(module, program.buffers[buffer].argument)) continue;
    nest.kept_pack = static_cast<int>(program.kept_packs.size());
    program.kept_packs.push_back(
        {program.buffers[buffer].argument, packed.type().bytes(), fingerprint_of(module_of(packing->graph)).program});
  }
}

}  // namespace

std::optional<Packing> packing_of(Value packed) {
  std::map<int, const Node*> nodes;
  Value source;
  for (Values pending = {packed}; !pending.empty();) {
    const Value value = pending.back();
    pending.pop_back();
    const Op op = value.op();
    if (!plan::is_view(op) && op != Op::Pad && !has(op, kElementwise) && !splat_of(value)) {
      if (source && source != value) return std::nullopt;
      source = value;
    } else if (nodes.emplace(value.id(), value.node).second) {
      pending.insert(pending.end(), value->operands.begin(), value->operands.end());
    }
    if (nodes.size() > kMostPackingOps) return std::nullopt;
  }
  // Padding may add a little.
  if (!source || nodes.empty() || packed.type().bytes() > source.type().bytes() / 4 * 5) return std::nullopt;

  Builder builder("pack");
  std::map<int, Value> copies = {{source.id(), builder.parameter(source.type())}};
  for (const auto& [id, node] : nodes) {
    Values operands;
    for (const Value operand : node->operands) operands.push_back(copies.at(operand.id()));
    copies[id] = builder.copy(*node, std::move(operands)).result();
  }
  return Packing{source, builder.finish({copies.at(packed.id())})};
}

void choose_kept_packs(const Module& module, plan::ProgramPlan& program) { choose_in(module, program.entry, program); }

}  // namespace rabbet::cpu
