#include "kernel/gpu/for_all.h"

#include <algorithm>
#include <numeric>

#include "base/arithmetic.h"
#include "kernel/code/operators.h"
#include "kernel/lower/graph.h"

namespace rabbet::kernel::gpu {
namespace {

// Small blocks spread a modest batch over more multiprocessors.
constexpr int64_t kTripsInBlock = 2 * plan::kWarp;

int64_t trips_of(const plan::Step& step) { return step.node->type().dims[0]; }

// The threads that one iteration needs. Only its loops and branches count, as the other steps run just once.
int64_t threads_of_trip(const plan::ProgramPlan& program, const plan::Step& step) {
  int64_t threads = 1;
  for (const plan::Step& inner : step.regions.front().steps) {
    if (!inner.regions.empty()) threads = std::max(threads, threads_for(program, inner).value_or(plan::kBlock));
  }
  return threads;
}

}  // namespace

Grid grid_of_for_all(const plan::ProgramPlan& program, const plan::Step& step) {
  const int64_t threads = threads_of_trip(program, step);
  return threads > 1 ? Grid{trips_of(step), threads} : Grid{ceil_divide(trips_of(step), kTripsInBlock), kTripsInBlock};
}

void lower_for_all(Kernel& kernel, Frame& frame, const plan::Step& step, plan::BufferId workspaces) {
  const Graph& body = *step.node->regions[0];
  const bool has_block = threads_of_trip(kernel.plan, step) > 1;
  const Index index = has_block ? kernel.block() : kernel.block() * kTripsInBlock + kernel.thread();
  const Val number = kernel.builder.resize(kernel.indexer.value_of(index), Scalar::I64, true);
  // An iteration's slice of a stacked array is only as aligned as its size in bytes.
  for (size_t i = 0; i < step.node->operands.size(); ++i) {
    if (is_mapped(*step.node, i)) kernel.alignment = std::gcd(kernel.alignment, body.parameters[i + 1].type().bytes());
  }
  for (const Value result : body.results) kernel.alignment = std::gcd(kernel.alignment, result.type().bytes());

  frame.refresh();
  kernel.builder.when(kernel.indexer.holds({index, trips_of(step)}), [&] {
    kernel.as_trip({number, workspaces, step.trip_bytes, has_block}, [&] {
      lower_trip(
          frame, step, number, [&](Value stack) { return frame.array(stack).address; },
          [&](FunctionRef<void()> store_results) {
            // A slower thread may still be reading the operand that a result overwrites.
            kernel.synchronize();
            kernel.alone(store_results);
          });
    });
  });
}

}  // namespace rabbet::kernel::gpu
