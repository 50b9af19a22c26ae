#include "kernel/gpu/kernel.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "base/arithmetic.h"
#include "kernel/code/operators.h"
#include "kernel/gpu/sort.h"
#include "kernel/gpu/stage.h"
#include "kernel/lower/graph.h"
#include "kernel/lower/stage.h"

namespace rabbet::kernel::gpu {
namespace {

// These are CUDA's limits.
constexpr int64_t kMostArguments = 4095, kMostBlocks = INT32_MAX;
// A single block copies this many bytes in about the time that another launch takes.
constexpr int64_t kBytesInBlock = 32 << 10;

int64_t word_bytes(int64_t bytes) { return std::gcd<int64_t>(bytes, plan::kGpuVectorBytes); }

std::optional<int64_t> threads_for(const plan::ProgramPlan& program, const plan::Plan& plan) {
  int64_t threads = 1;
  const auto takes = [&](std::optional<int64_t> more) {
    threads = std::max(threads, more.value_or(0));
    return more.has_value();
  };
  const auto takes_copy = [&](const plan::Copy& copy) {
    const Grid grid = grid_for_bytes(program.buffers[copy.to].bytes);
    return grid.blocks == 1 && takes(grid.threads);
  };
  const auto takes_step = [&](const plan::Step& step) {
    return std::ranges::all_of(step.copies, takes_copy) && takes(gpu::threads_for(program, step));
  };
  const bool fits = std::ranges::all_of(plan.steps, takes_step) && std::ranges::all_of(plan.copies, takes_copy);
  return fits ? std::optional(threads) : std::nullopt;
}

}  // namespace

Kernel::Kernel(const plan::ProgramPlan& plan, const plan::Target& target, Lowered& lowered, std::string name, Grid grid)
    : Procedure(plan, target, lowered, std::move(name)), grid_(grid) {}

Val Kernel::locate(plan::BufferId buffer) {
  if (const plan::Buffer& own = plan.buffers.at(buffer); own.depth > 0) {
    const Trip& trip = trip_.value();
    return own.stack != plan::kNoBuffer
               ? builder.offset(address_of(own.stack), trip.number * own.bytes)
               : builder.offset(address_of(trip.workspaces), trip.number * trip.bytes + own.offset);
  }
  const size_t place = std::ranges::find(arguments_, buffer) - arguments_.begin();
  if (place == arguments_.size()) {
    arguments_.push_back(buffer);
    parameters_.push_back(builder.parameter({Scalar::Ptr}));
  }
  return parameters_[place];
}

std::string Kernel::finish() {
  if (most_shared_bytes_ > target.card.value().shared_bytes || std::ssize(arguments_) > kMostArguments ||
      grid_.blocks > kMostBlocks) {
    throw unimplemented({}, "no GPU runs a kernel of {} blocks, with {} arrays and {} bytes of shared memory",
                        grid_.blocks, arguments_.size(), most_shared_bytes_);
  }
  std::unique_ptr<Function> function = builder.finish();
  // Trailing barriers are redundant, as the end of the kernel synchronises too.
  std::vector<Instruction*>& body = function->blocks[0].body;
  while (!body.empty() && body.back()->opcode == Opcode::Barrier) body.pop_back();
  function->threads = grid_.threads;
  function->shared_bytes = most_shared_bytes_;
  return lowered.program.functions[lowered.program.add_function(std::move(function))]->name;
}

void Kernel::deal(int64_t total, int64_t in_block, const Index& hand, int64_t hands,
                  FunctionRef<void(const Index&, Val)> visit) {
  const int64_t rounds = ceil_divide(in_block, hands);
  builder.counted_loop(builder.index(0), builder.index(rounds), 1, {}, [&](Val round, const Vals&) {
    Val exists = builder.boolean(true);
    const auto held_below = [&](const Index& number, int64_t count) {
      if (!number.range().is_below(count)) exists = exists & indexer.holds({number, count});
      return indexer.space().clamp(number, count - 1);
    };
    const Index local = held_below(indexer.index_of(round, {0, rounds - 1}) * hands + hand, in_block);
    const Index number = held_below(block() * in_block + local, total);
    visit(number, exists);
    return Vals();
  });
}

void Kernel::deal(int64_t total, int64_t in_block, FunctionRef<void(const Index&)> visit) {
  deal(total, in_block, thread(), grid_.threads,
       [&](const Index& number, Val exists) { builder.when(exists, [&] { visit(number); }); });
}

void Kernel::alone(FunctionRef<void()> body) {
  const Val is_first = eq(indexer.value_of(thread()), 0);
  const int64_t threads = std::exchange(grid_.threads, 1);
  builder.when(is_first, body);
  grid_.threads = threads;
}

void Kernel::as_trip(const Trip& trip, FunctionRef<void()> body) {
  const Grid whole = std::exchange(grid_, {1, trip.has_block ? grid_.threads : 1});
  trip_ = trip;
  body();
  trip_.reset();
  grid_ = whole;
}

void Kernel::synchronize() {
  if (grid_.threads > 1) builder.barrier();
}

Array Kernel::shared_array(ElementType type, int64_t size) {
  // An iteration that has a single thread uses its stack instead.
  if (trip_ && !trip_->has_block)
    return {type, builder.stack(round_up(size * byte_width(type), target.vector_bytes)), {}, size};
  const Val address = builder.offset(builder.shared(), builder.index(shared_bytes_));
  shared_bytes_ += round_up(size * byte_width(type), target.vector_bytes);
  most_shared_bytes_ = std::max(most_shared_bytes_, shared_bytes_);
  return {type, address, {}, size};
}

void Kernel::piece(FunctionRef<void()> body) {
  const int64_t taken = shared_bytes_;
  body();
  synchronize();
  shared_bytes_ = taken;
}

// In a one-block kernel, tiny results are broadcast to every thread's registers through shared memory. With several
// blocks they already have their own memory. `body` must end with the threads synchronised.
void Kernel::with_tiny_results(Frame& frame, const plan::Step& step, FunctionRef<void()> body) {
  Values results = step.writes;
  std::erase_if(results, [&](Value result) { return !is_tiny(result.type()) || grid_.blocks > 1; });
  if (results.empty()) return body();
  piece([&] {
    for (const Value result : results)
      frame.define(result, {.address = shared_array(result.element(), result.type().size()).address});
    for (const Alias alias : plan::updated_operands(*step.node)) {
      const Value operand = step.node->operand(alias.operand),
                  result = step.node->result(static_cast<int>(alias.result));
      const Elements& elements = frame.elements(operand);
      piece([&] { alone([&] { store_tiny(*this, operand.type(), elements, frame.tiny(result).address); }); });
    }
    body();
    for (const Value result : results) {
      frame.publish(result);
      frame.define(result, {.elements = frame.elements(result)});
    }
  });
}

void Kernel::run_nest(Frame& frame, const plan::Step& step) {
  const plan::Nest& nest = step.nest.value();
  const plan::Plan* region = step.regions.empty() ? nullptr : &step.regions.front();
  const plan::TiledStage& first = nest.stages.front();
  note_work(plan::elements_per_thread(nest) * ceil_divide(nest.threads, grid_.threads));
  if (nest.threads == 1 && !region && stays_in_registers(first)) {
    return piece([&] { lower_stage(frame, first, first.full, {}, /*in_registers=*/true, nullptr); });
  }
  with_tiny_results(frame, step, [&] {
    if (region) return piece([&] { alone([&] { map_stage(*this, frame, first, region); }); });
    const int64_t taken = shared_bytes_;
    for (const plan::TiledStage& stage : nest.stages) {
      for (const Value output : stage.outputs) {
        if (std::ranges::count(nest.scratch, output) == 0) continue;
        const int64_t points = stage.map.boxes * product(stage.full.extents);
        Array tile = shared_array(output.element(), output.type().size() / product(stage.dims) * points);
        tile.origin = block() * tile.size;
        frame.set_scratch(output, std::move(tile));
      }
      piece([&] { map_stage(*this, frame, stage, nullptr); });
    }
    shared_bytes_ = taken;
  });
}

void Kernel::run_sort(Frame& frame, const plan::Step& step) {
  with_tiny_results(frame, step, [&] { lower_sort_pass(*this, frame, step, passes_of_sort(*step.node).front()); });
}

void Kernel::store_words(Val to, int64_t bytes, FunctionRef<Val(Kind, Val)> word_at) {
  const int size = static_cast<int>(word_bytes(bytes));
  const Kind word = {integer_scalar(8 * std::min(size, 4)), std::max(size / 4, 1)};
  note_work(ceil_divide(bytes / size, grid_.blocks * grid_.threads));
  piece([&] {
    deal(bytes / size, grid_.blocks == 1 ? bytes / size : grid_.threads, [&](const Index& number) {
      const Val offset = builder.resize(indexer.value_of(number), Scalar::I64, true) * size;
      builder.store(word_at(word, offset), builder.offset(to, offset), 0);
    });
  });
}

void Kernel::copy(Val to, Val from, int64_t bytes) {
  store_words(to, bytes, [&](Kind word, Val offset) {
    return builder.load(word, builder.offset(from, offset), 0, builder.epoch());
  });
}

void Kernel::fill(Val to, const Literal& scalar, int64_t bytes) {
  store_words(to, bytes, [&](Kind word, Val) {
    Vals lanes;
    for (int lane = 0; lane < word.lanes; ++lane) {
      uint64_t bits = 0;
      for (int i = 0; i < 4; ++i)
        bits |= std::to_integer<uint64_t>(scalar.data()[(4 * lane + i) % scalar.type().bytes()]) << 8 * i;
      lanes.push_back(builder.bits(word.scalar, bits));
    }
    return builder.pack(lanes);
  });
}

Grid grid_for_bytes(int64_t bytes) {
  const int64_t words = bytes / word_bytes(bytes);
  if (bytes > kBytesInBlock) return {ceil_divide(words, plan::kBlock), plan::kBlock};
  return {1, std::clamp<int64_t>(static_cast<int64_t>(std::bit_ceil<uint64_t>(words)), plan::kWarp, plan::kBlock)};
}

std::optional<int64_t> threads_for(const plan::ProgramPlan& program, const plan::Step& step) {
  const Node& node = *step.node;
  if (node.op == Op::CustomCall || node.op == Op::Routine || node.op == Op::ForAll) return std::nullopt;
  if (node.op == Op::Sort) {
    if (!std::ranges::all_of(step.regions.front().steps, [](const plan::Step& inner) {
          return !inner.nest && inner.regions.empty() && inner.node->op != Op::CustomCall;
        }))
      throw unimplemented(node.location,
                          "on a GPU, the comparator of a sort must be straight-line code on tiny arrays");
    const Grid grid = passes_of_sort(node).front().grid;
    return grid.blocks == 1 ? std::optional(grid.threads) : std::nullopt;
  }
  int64_t threads = 1;
  for (const plan::Plan& region : step.regions) {
    const std::optional<int64_t> needed = threads_for(program, region);
    if (!needed && step.nest)
      throw unimplemented(node.location, "the region of this {} is too large for a GPU's thread", node.op);
    if (!needed) return std::nullopt;
    threads = std::max(threads, *needed);
  }
  if (!step.nest) return threads;
  return step.nest->tiles == 1 ? std::optional(step.nest->threads) : std::nullopt;
}

void store(Procedure& procedure, const Array& array, const Index& offset, Element element) {
  Stores stores(procedure, array);
  stores.add(offset, element);
  stores.flush();
}

}  // namespace rabbet::kernel::gpu
