#include "backends/cpu/tune.h"

#include <algorithm>
#include <chrono>
#include <deque>
#include <map>
#include <mutex>

#include "backends/cpu/executable.h"
#include "base/thread_pool.h"
#include "base/trace.h"
#include "passes/excerpt.h"
#include "plan/access.h"
#include "plan/gemm.h"
#include "runtime/buffer.h"

namespace rabbet::cpu {
namespace {

using plan::Nest;
using Executables = std::vector<std::unique_ptr<runtime::Executable>>;

constexpr double kLargeCycles = 200'000;
// A candidate must be this much faster than the default, as timing is noisy.
constexpr double kLeastGain = 1.03;
constexpr int kHeats = 3, kFinals = 9;
constexpr std::chrono::microseconds kShortestTiming(500);

// The stage of `nest` that computes a product with ordinary loops instead of the GEMM microkernel, if any.
std::optional<size_t> direct_product_of(const Nest& nest) {
  for (size_t i = 0; i < nest.stages.size(); ++i) {
    if (nest.stages[i].anchor && plan::is_product(nest.stages[i].anchor->op)) return i;
  }
  return std::nullopt;
}

bool has_large_product(const plan::Step& step) {
  return step.nest && step.nest->cycles >= kLargeCycles && (step.nest->is_gemm || direct_product_of(*step.nest));
}

// `nest`, followed by the candidates that keep the order of each sum: other tilings for a GEMM, and other register
// tiles for any other product.
std::vector<Nest> variants_of(const Nest& nest, const plan::Target& target, plan::IndexSpace& space) {
  const std::optional<size_t> product = direct_product_of(nest);
  if (!product) return plan::other_gemm_tilings(nest, target, space);
  std::vector<Nest> variants;
  const plan::TiledStage& stage = nest.stages[*product];
  for (const plan::Schedule& schedule : plan::other_register_tiles(stage, stage.full.schedule, target))
    variants.emplace_back(nest).stages[*product].full.schedule = schedule;
  return variants;
}

bool are_alike(const Nest& a, const Nest& b) {
  const std::optional<size_t> first = direct_product_of(a), second = direct_product_of(b);
  if (!first || !second) return a.is_gemm && b.is_gemm && a.tiles == b.tiles && a.stages.size() == b.stages.size();
  return a.stages[*first].full.schedule.has_loops_of(b.stages[*second].full.schedule);
}

// One nest, extracted and planned as a program of its own, so that it can be timed.
struct Probe {
  Probe(const Graph& graph, const plan::Step& step, const plan::Target& target) {
    const auto is_read = [&](const Node& node) { return std::ranges::count(step.reads, &node, &Value::node) > 0; };
    Values results = step.writes;
    std::erase_if(results, [&](Value value) { return step.nest && std::ranges::count(step.nest->scratch, value) > 0; });
    module = module_of(passes::excerpt_of(graph, results, is_read).graph, "tuning");
    program = plan::plan_program(module, target);
    for (plan::Step& own : program.entry.steps) {
      if (own.nest && has_large_product(own)) nest = &*own.nest;
    }
    if (nest != nullptr) candidates = variants_of(*nest, target, *program.space);
  }

  Module module;
  plan::ProgramPlan program;
  Nest* nest = nullptr;
  std::vector<Nest> candidates;
};

// Buffers for timing a probe. The arguments are chosen so that a change in summation order would change the results.
class Benchmark {
 public:
  Benchmark(const Graph& graph, int64_t workspace_bytes, runtime::Allocator& allocator) : graph_(graph) {
    for (const Value value : graph.parameters) fill(take(allocator, value.type().bytes()), value.type());
    for (const Value value : graph.results) take(allocator, value.type().bytes());
    take(allocator, workspace_bytes);
  }

  Digest results_of(const runtime::Executable& executable) const {
    run(executable);
    std::string digests;
    size_t next = graph_.parameters.size();
    for (const Value result : graph_.results) {
      digests += to_string(digest_of(Literal::borrowing(result.type(), addresses_[next++]).bytes()));
    }
    return digest_of(digests);
  }

  // The median time of each of `runners`. They take turns, so that other work on the machine slows them alike.
  std::vector<double> race(const Executables& executables, const Dims& runners, int rounds) const {
    std::vector<std::vector<double>> times(runners.size());
    for (int round = 0; round < rounds; ++round) {
      for (size_t i = 0; i < runners.size(); ++i) times[i].push_back(seconds_of(*executables[runners[i]]));
    }
    std::vector<double> medians;
    for (std::vector<double>& own : times) {
      std::ranges::sort(own);
      medians.push_back(own[rounds / 2]);
    }
    return medians;
  }

 private:
  std::byte* take(runtime::Allocator& allocator, int64_t bytes) {
    addresses_.push_back(storage_.emplace_back(allocator, std::max<int64_t>(bytes, 1)).data());
    return storage_.back().data();
  }

  static void fill(std::byte* memory, const Type& type) {
    constexpr int64_t kPeriod = 1021;
    Literal pattern({real_type(type.element), {kPeriod}});
    for (int64_t i = 0; i < kPeriod; ++i) {
      const ElementType element = pattern.type().element;
      const double number = static_cast<double>(i * i % kPeriod + 1) / kPeriod;
      pattern.set_bits(i, is(element, kFloat) ? encode_float(element, i % 3 == 0 ? -number : number) : i * i / 5 % 2);
    }
    const int64_t period = pattern.type().bytes(), bytes = type.bytes();
    for (int64_t at = 0; at < bytes; at += period)
      std::copy_n(pattern.data(), std::min(period, bytes - at), memory + at);
  }

  void run(const runtime::Executable& executable) const {
    executable.run({.buffers = std::span(addresses_).first(addresses_.size() - 1), .workspace = addresses_.back()});
  }

  double seconds_of(const runtime::Executable& executable) const {
    const auto start = std::chrono::steady_clock::now();
    std::chrono::duration<double> taken = {};
    int runs = 0;
    for (; taken < kShortestTiming; taken = std::chrono::steady_clock::now() - start, ++runs) run(executable);
    return taken.count() / runs;
  }

  const Graph& graph_;
  std::deque<runtime::Storage> storage_;
  std::vector<void*> addresses_;  // The parameters, then the results and the workspace.
};

class Tuner {
 public:
  Tuner(const codegen::Machine& machine, const runtime::CompileOptions& options)
      : machine_(machine), options_(options) {}

  void tune(plan::Plan& plan, plan::IndexSpace& space) {
    for (plan::Step& step : plan.steps) {
      for (plan::Plan& region : step.regions) tune(region, space);
      if (!step.nest || !has_large_product(step)) continue;
      Nest& nest = *step.nest;
      const std::vector<Nest> candidates = variants_of(nest, machine_.target, space);
      Probe probe(*plan.graph, step, machine_.target);
      // The extracted nest may have been planned differently, and its timings would then not apply.
      if (candidates.size() == 1 || !std::ranges::equal(candidates, probe.candidates, &are_alike)) continue;
      try {
        nest = candidates[recall_or_choose(probe)];
        nest.form = -1;  // It may no longer match the nests that had the same form.
      } catch (const Error& error) {
        if (error.code() != ErrorCode::ResourceExhausted) throw;
        is_complete = false;
      }
    }
  }

  bool is_complete = true;

 private:
  int64_t recall_or_choose(Probe& probe) {
    const Digest key = digest_of(text("tuning {} {} {} {} {}", build_digest(), machine_, ThreadPool::shared().threads(),
                                      static_cast<int>(options_.floats), fingerprint_of(probe.module).program));
    if (const auto known = choices_.find(key); known != choices_.end()) return known->second;
    const std::optional<std::string> stored = options_.store ? options_.store->find(key) : std::nullopt;
    const int64_t choice = stored ? std::stoll(*stored) : choose(probe);
    if (options_.store && !stored) options_.store->keep(key, std::to_string(choice));
    return choices_[key] = choice;
  }

  int64_t choose(Probe& probe) const {
    // Concurrent tuning would distort the timings.
    static std::mutex timing;
    const std::lock_guard lock(timing);
    const Span span("compile", "tune");
    const std::vector<Nest>& candidates = probe.candidates;
    Executables executables;
    const auto compile = [&](const Nest& candidate) -> const runtime::Executable& {
      *probe.nest = candidate;
      Image image = make_image(probe.module.name, probe.program, machine_, {.floats = options_.floats});
      return *executables.emplace_back(load_image(std::move(image)));
    };
    const int64_t workspace_bytes = compile(candidates.front()).footprint().workspace_bytes;
    const Benchmark benchmark(*probe.module.entry, workspace_bytes,
                              options_.allocator != nullptr ? *options_.allocator : runtime::PoolAllocator::shared());
    const Digest expected = benchmark.results_of(*executables.front());
    Dims correct = {0};
    for (int64_t i = 1; i < std::ssize(candidates); ++i) {
      const runtime::Executable& executable = compile(candidates[i]);
      if (executable.footprint().workspace_bytes > workspace_bytes) continue;
      if (benchmark.results_of(executable) == expected) correct.push_back(i);
    }
    const std::vector<double> heats = benchmark.race(executables, correct, kHeats);
    const int64_t best = correct[std::ranges::min_element(heats) - heats.begin()];
    if (best == 0) return 0;
    // The fastest of many is partly the luckiest, so it is timed again against the default.
    const std::vector<double> finals = benchmark.race(executables, {0, best}, kFinals);
    return finals[0] > kLeastGain * finals[1] ? best : 0;
  }

  const codegen::Machine& machine_;
  const runtime::CompileOptions& options_;
  std::map<Digest, int64_t> choices_;
};

}  // namespace

bool tune(plan::ProgramPlan& program, const codegen::Machine& machine, const runtime::CompileOptions& options) {
  Tuner tuner(machine, options);
  tuner.tune(program.entry, *program.space);
  return tuner.is_complete;
}

}  // namespace rabbet::cpu
