#include "backends/cpu/export/plans.h"

#include <algorithm>
#include <bit>

#include "backends/cpu/export/packs.h"
#include "backends/cpu/export/sum_order.h"
#include "backends/cpu/prepare.h"
#include "backends/cpu/routines.h"
#include "base/trace.h"
#include "ir/cost.h"
#include "passes/batch/open_batch.h"
#include "passes/collectives.h"
#include "passes/decompose.h"
#include "passes/pipeline.h"
#include "passes/rewriting.h"

namespace rabbet::cpu {
namespace {

// Sorts, FFTs and factorisations have scratch for this many threads. It is part of the workspace that callers provide.
constexpr int kRoutineThreads = 8;
// The main slice gets enough rows to do kFlopsPerSharedByte flops for each byte that its rows share, such as weights,
// which makes it compute-bound. It also does at least kLeastFlops, which dwarfs the cost of a call. A small batch may
// be padded to the main slice, so kMostMainRows caps its size.
constexpr double kFlopsPerSharedByte = 8, kLeastFlops = 16'384;
constexpr int64_t kMostMainRows = 64, kLargeSliceFactor = 8;

GraphPtr without_sinks(const GraphPtr& graph) {
  return passes::expand_where(graph, &runtime::is_sink, [](Builder&, const Node&) { return Values(); });
}

GraphPtr without_routines(GraphPtr graph, const passes::Controls& controls) {
  const auto apply = [&](Op op, passes::Expander rule) {
    graph = passes::expand_where(graph, [op](const Node& node) { return node.op == op; }, rule);
  };
  // The first round of passes turned JAX's LAPACK calls into ops, and this second round expands those into basic ops.
  if (any_node(*graph, [](const Node& node) { return is_linear_algebra(node.op); }))
    graph = passes::optimize(graph, {controls.disabled, controls.observer, &passes::expand_all});
  for_each_node(*graph, [](const Node& node) {
    if (is_linear_algebra(node.op))
      throw unimplemented(node.location, "{}: portable code has no routine for this, of {}", node.op,
                          node.operand(0).type());
  });
  apply(Op::Fft, &passes::fft_as_products);
  apply(Op::TopK, &passes::top_k_as_sort);
  apply(Op::Sort, &passes::sort_along_last_axis);
  return graph;
}

// Chooses the main slice's rows. Costs are linear in the rows, so two sizes separate the per-row from the shared cost.
int64_t main_rows(const Graph& one_row, const Graph& two_rows) {
  if (rows_may_sway_each_other(two_rows)) return 1;
  const Cost one = cost_of(one_row), two = cost_of(two_rows);
  const double flops = two.flops + two.transcendentals - one.flops - one.transcendentals;
  const double shared_bytes = 2 * one.bytes_accessed - two.bytes_accessed;
  const double wanted = std::max(kFlopsPerSharedByte * shared_bytes, kLeastFlops) / std::max(flops, 1.0);
  return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(std::clamp<double>(wanted, 1, kMostMainRows))));
}

passes::ModuleForRows reader_of(const runtime::Export::Function& source) {
  if (!source.with_rows) return {};
  return [&](int64_t rows) { return passes::without_size_marks(source.with_rows(rows)); };
}

class Planner {
 public:
  Planner(const runtime::CompileOptions& options, const ExportTarget& target, bool shares_constants)
      : controls_{options.disabled_passes, options.after_pass}, target_(target), shares_constants_(shares_constants) {}

  // Returns the function with its main slice prepared, but not yet planned.
  Function start(const runtime::Export::Function& source) const {
    const passes::ModuleForRows read = reader_of(source);
    const std::vector<bool> has_rows = read ? passes::prove_rows_independent(source.with_rows) : std::vector<bool>();
    Function function = {identifier_from(source.name), CSignature(source.module, has_rows)};
    const int64_t rows = read ? main_rows(*optimized(read(1)), *optimized(read(2))) : 0;
    function.slices.push_back(prepared(read ? read(rows) : source.module, rows));
    return function;
  }

  void finish(Function& function, const passes::ModuleForRows& read) const {
    Slice main = planned(std::move(function.slices.front()));
    function.slices.clear();
    const auto with_rows = [&](int64_t rows) { return planned(prepared(read(rows), rows)); };
    while (main.rows > 1 && !sum_order_of(main.plan)) main = with_rows(main.rows / 2);
    const int64_t rows = main.rows;
    const std::optional<SumOrder> order = sum_order_of(main.plan);
    function.slices.push_back(std::move(main));
    // A larger slice only helps by amortising the reading of weights, so it needs a GEMM.
    const bool has_gemm =
        any_node(*function.slices.front().module.entry, [](const Node& node) { return node.op == Op::Gemm; });
    for (const int64_t other : rows <= 1 ? Dims() : has_gemm ? Dims{rows * kLargeSliceFactor, 1} : Dims{1}) {
      if (Slice slice = with_rows(other); sum_order_of(slice.plan) == order)
        function.slices.push_back(std::move(slice));
    }
    std::ranges::sort(function.slices, std::greater(), &Slice::rows);
  }

  Packs packs;

 private:
  GraphPtr optimized(const Module& module) const {
    const Span span("compile", "optimise");
    return without_sinks(passes::optimize(module.entry, controls_));
  }

  Slice prepared(Module module, int64_t rows) const {
    GraphPtr graph = passes::call_collectives(optimized(module), module.grid);
    if (!target_.has_routines) graph = without_routines(graph, controls_);
    module.entry = prepare(graph, target_.target, shares_constants_);
    return {rows, std::move(module)};
  }

  Slice planned(Slice slice) const {
    const Span span("compile", "plan");
    GraphPtr& graph = slice.module.entry;
    graph = packs.apply(graph);
    if (target_.has_routines) graph = call_routines(graph, kRoutineThreads, target_.target);
    slice.plan = plan::plan_program(slice.module, target_.target);
    return slice;
  }

  passes::Controls controls_;
  const ExportTarget& target_;
  bool shares_constants_;
};

}  // namespace

void plan_functions(Library& library, const runtime::Export& request, const runtime::CompileOptions& options,
                    const ExportTarget& target) {
  // Sharing packs may change the order of a sum. A single program of fixed shapes therefore keeps its own layouts, and
  // gives the same bits as the JIT.
  const bool shares_constants = request.functions.size() > 1 || request.functions.front().with_rows;
  Planner planner(options, target, shares_constants);
  for (const runtime::Export::Function& source : request.functions) library.functions.push_back(planner.start(source));
  if (shares_constants) {
    for (const Function& function : library.functions) planner.packs.keep_from(*function.slices.front().module.entry);
  }
  for (size_t i = 0; i < library.functions.size(); ++i) {
    planner.finish(library.functions[i], reader_of(request.functions[i]));
    for (Slice& slice : library.functions[i].slices) {
      for (const Literal& constant : slice.plan.constants) slice.constants.push_back(library.weights.add(constant));
    }
  }
}

}  // namespace rabbet::cpu
