// Holds the compiler to the interpreter on random programs.
//
// RABBET_TEST_SEEDS=first:count picks the programs. Each is checked in a child process, so that crashes are reported
// and shrunk like wrong answers. With a count of 1 the check stays in this process, for a debugger's sake.

#include <gtest/gtest.h>

#include <cstdlib>
#include <set>

#include "backends/cpu/backend.h"
#include "backends/cpu/prepare.h"
#include "backends/cuda/backend.h"
#include "backends/cuda/driver/driver.h"
#include "backends/interpreter/backend.h"
#include "client/saved.h"
#include "differential/amx_stand_in.h"
#include "differential/seeds.h"
#include "differential/steps.h"
#include "formats/hlo_text.h"
#include "ir/builder.h"
#include "passes/passes.h"
#include "passes/rewriting.h"
#include "plan/multiply_units.h"
#include "testing/targets.h"

namespace rabbet::differential {
namespace {

constexpr uint64_t kCpuPrograms = 500, kCudaPrograms = 150, kProductPrograms = 60;

// Sums that round, most of modest length and some of a million terms or more.
void check_long_sums(uint64_t modest_count, uint64_t huge_count, Check check) {
  check_programs(modest_count, check, [](uint64_t seed) { return generate_long_sum(seed, /*is_huge=*/false); });
  check_programs(huge_count, check, [](uint64_t seed) { return generate_long_sum(seed, /*is_huge=*/true); });
}

bool uses(const Program& program, Op op) {
  return any_node(*program.module.entry, [&](const Node& node) { return node.op == op; });
}

// The interpreter, on a program whose maxima have become minima.
class FaultyBackend final : public runtime::Backend {
 public:
  std::string_view name() const override { return "faulty"; }

  Module optimize(const Module& module, const runtime::CompileOptions& /*options*/) const override {
    Module changed = module;
    changed.entry = rewrite(module.entry,
                            [](Builder& builder, const Node& node, const Values& operands,
                               const std::vector<GraphPtr>&) -> std::optional<Values> {
                              if (node.op != Op::Maximum) return std::nullopt;
                              return Values{builder.binary(Op::Minimum, operands[0], operands[1])};
                            });
    return changed;
  }

  std::unique_ptr<runtime::Executable> generate(const Module& module,
                                                const runtime::CompileOptions& options) const override {
    return interpreter::make_backend()->generate(module, options);
  }
};

// The CPU back end, by way of a serialised executable: its code, or else the program that it holds for other releases.
class SavingBackend final : public runtime::Backend {
 public:
  explicit SavingBackend(bool keeps_code) : keeps_code_(keeps_code) {}

  std::string_view name() const override { return "saving"; }
  Module optimize(const Module& module, const runtime::CompileOptions& options) const override {
    return cpu_->optimize(module, options);
  }

  std::unique_ptr<runtime::Executable> generate(const Module& module,
                                                const runtime::CompileOptions& options) const override {
    const std::string bytes = client::serialize({cpu_, options.floats, module, cpu_->generate(module, options)});
    const client::Serialized serialized(bytes);
    if (!keeps_code_) return cpu_->generate(cpu_->optimize(serialized.module(), options), options);
    const client::Compiled loaded = serialized.code_for(cpu_).value();
    if (formats::print_hlo_text(loaded.optimized) != formats::print_hlo_text(module)) throw bug("the module changed");
    return std::make_unique<Loaded>(loaded.code);
  }

 private:
  struct Loaded : runtime::Executable {
    explicit Loaded(std::shared_ptr<const runtime::Executable> shared) : code(std::move(shared)) {}
    runtime::Footprint footprint() const override { return code->footprint(); }
    bool is_short() const override { return code->is_short(); }
    bool keeps_packs() const override { return code->keeps_packs(); }
    void run(const runtime::Invocation& invocation) const override { code->run(invocation); }

    std::shared_ptr<const runtime::Executable> code;
  };

  client::BackendPtr cpu_ = cpu::make_backend();
  bool keeps_code_;
};

TEST(Differential, Serialized) {
  for (const bool keeps_code : {true, false}) {
    check_programs(60, [&](const Program& program) { return check_backend(SavingBackend(keeps_code), program); });
  }
}

TEST(Differential, Passes) { check_programs(1000, &check_passes); }

// Failures are reported as HLO text, which is of use only if it means the same.
TEST(Differential, HloText) { check_programs(200, &check_hlo_text); }

std::string check_cpu(const Program& program) { return check_backend(*cpu::make_backend(), program); }

// The plans and kernels of an AVX-512 machine, on any.
std::string check_cpu_at_512_bits(const Program& program) {
  return check_backend(*cpu::make_backend({{.vector_bytes = 64, .vector_registers = 32, .has_cheap_masks = true}}),
                       program);
}

TEST(Differential, Cpu) { check_programs(kCpuPrograms, &check_cpu); }

TEST(Differential, CpuAt512Bits) { check_programs(kCpuPrograms / 2, &check_cpu_at_512_bits); }

// With caches this small, the products of random programs are blocked and packed as large ones are. Each target has its
// own register tiles and multiply units, whose instructions are spelt out or emulated if this processor lacks them.
plan::Target with_small_caches(plan::Target target) {
  target.l1_bytes = 256;
  target.l2_bytes = 8192;
  return target;
}

std::string check_with_small_caches(const plan::Target& target, const Program& program) {
  if (target.dot_instructions.has(plan::DotInstruction::TilesOfS8)) emulate_missing_amx();
  return check_backend(*cpu::make_backend(with_small_caches(target)), program);
}

class Gemms : public ::testing::TestWithParam<testing::NamedTarget> {};

TEST_P(Gemms, AgreeWithTheInterpreter) {
  check_programs(
      kProductPrograms, [](const Program& program) { return check_with_small_caches(GetParam().target, program); },
      &generate_products);
}

INSTANTIATE_TEST_SUITE_P(Differential, Gemms, ::testing::ValuesIn(testing::kTargets),
                         ::testing::PrintToStringParamName());

#ifdef __x86_64__
// The factors of random programs are whole numbers, which one bf16 holds. These need every part.
TEST(Differential, Bf16PassesKeepTheirDigits) {
  for (const auto& [passes, bound] : {std::pair(3, 1e-4), {6, 1e-6}}) {
    Random random(passes);
    Builder builder("main");
    const Type type = {ElementType::F32, {64, 64}};
    const Value lhs = builder.parameter(type), rhs = builder.parameter(type);
    const GraphPtr graph = builder.finish({builder.dot(lhs, rhs, {{}, {}, {1}, {0}, false, passes})});
    Program program = {.module = module_of(graph), .reference = graph, .bound = bound};
    for (int i = 0; i < 2; ++i)
      program.arguments.push_back(testing::generate_literal(
          type, [&](ElementType element) { return encode_float(element, random.uniform(1, 2)); }));
    const plan::Target& amx = std::end(testing::kTargets)[-1].target;
    EXPECT_EQ(check_in_child([&](const Program& given) { return check_with_small_caches(amx, given); }, program), "");
    EXPECT_TRUE(uses({module_of(cpu::prepare(graph, amx))}, Op::Concatenate));
  }
}
#endif

TEST(Differential, CpuWithSmallCaches) {
  check_programs(kCpuPrograms / 2, [](const Program& program) { return check_with_small_caches({}, program); });
}

// Checks the programs of one generator, of which at least `share` have to get `op` from the CPU's rules.
void check_rules(uint64_t count, Program (*make)(uint64_t), const plan::Target& target, Op op, double share) {
  const auto backend = cpu::make_backend(target);
  check_programs(count, [&](const Program& program) { return check_backend(*backend, program); }, make);
  int reached = 0;
  for (uint64_t seed = 0; seed < count; ++seed)
    reached += uses({module_of(cpu::prepare(passes::optimize(make(seed).module.entry), target))}, op) ? 1 : 0;
  EXPECT_GE(reached, share * static_cast<double>(count));
}

TEST(Differential, BatchedLoops) { check_rules(60, &generate_batched_loop, {}, Op::ForAll, 0.6); }

TEST(Differential, BatchedLoopsAt512Bits) {
  check_rules(20, &generate_batched_loop, testing::avx512_with({}), Op::ForAll, 0.5);
}

TEST(Differential, Stencils) { check_rules(40, &generate_stencil, with_small_caches({}), Op::ForAll, 0.5); }

TEST(Differential, Segments) { check_rules(60, &generate_segments, {}, Op::SegmentReduce, 0.4); }

TEST(Differential, TiersGiveTheSameBits) {
  const auto on = [](std::optional<plan::Target> target) {
    return [backend = client::BackendPtr(cpu::make_backend(target))](const Program& program) {
      return check_tiers(*backend, program);
    };
  };
  check_programs(150, on({}));
  check_programs(10, on({}), &generate_batched_loop);
  check_programs(20, on({}), [](uint64_t seed) { return generate_long_sum(seed, /*is_huge=*/false); });
#ifdef __x86_64__
  check_programs(15, on(with_small_caches({.has_slow_subnormals = true})), &generate_products);
  // The baseline generator has templates for two lengths of vector, and for their multiply units.
  check_programs(50, on(testing::kTargets[0].target));
  for (const testing::NamedTarget& x86 : std::span(testing::kTargets).first(2))
    check_programs(20, on(with_small_caches(x86.target)), &generate_products);
#endif
}

// The same work on other numbers, which gives nests that are equal.
Program twice(Program program) {
  const Graph& once = *program.module.entry;
  Builder builder("main");
  Values parameters[2], results;
  for (Values& copy : parameters) {
    for (const Value parameter : once.parameters) copy.push_back(builder.parameter(parameter.type()));
  }
  for (const Values& copy : parameters) std::ranges::copy(builder.splice(once, copy), std::back_inserter(results));
  for (const Literal& argument : std::vector(program.arguments)) {
    Literal& other = program.arguments.emplace_back(argument.type());
    const int64_t bytes = argument.type().bytes(),
                  shift = std::min<int64_t>(byte_width(argument.type().element), bytes);
    // Integers may be indices that are promised to be sorted.
    const std::byte* const middle = argument.data() + (is(argument.type().element, kFloat) ? shift : 0);
    std::rotate_copy(argument.data(), middle, argument.data() + bytes, other.data());
  }
  return {module_of(builder.finish(results)), program.arguments};
}

TEST(Differential, EqualNests) {
  check_programs(120, &check_cpu, [](uint64_t seed) { return twice(generate(seed)); });
  check_programs(
      20, [](const Program& program) { return check_with_small_caches({}, program); },
      [](uint64_t seed) { return twice(generate_products(seed)); });
}

TEST(Differential, LongOps) { check_programs(27, &check_cpu, &generate_long_op); }

TEST(Differential, LongChains) { check_programs(6, &check_cpu, &generate_long_chain); }

TEST(Differential, LongSums) { check_long_sums(150, 14, &check_cpu); }

TEST(Differential, LongSumsAt512Bits) { check_long_sums(50, 0, &check_cpu_at_512_bits); }

TEST(Differential, LongSumsOnTheInterpreter) {
  check_long_sums(50, 0, [](const Program& program) { return check_backend(*interpreter::make_backend(), program); });
}

#ifdef __x86_64__
// The flushed products and assist-free arithmetic of an Intel machine, on any x86.
TEST(Differential, CpuWithSlowSubnormals) {
  const auto backend = cpu::make_backend({{.has_slow_subnormals = true, .avoids_assists = true}});
  check_programs(kCpuPrograms / 2, [&](const Program& program) { return check_backend(*backend, program); });
}
#endif

std::string check_cuda(const Program& program) { return check_backend(*cuda::make_backend(), program); }

// Whether there is no driver or no GPU. Any other fault in looking for them, a crash included, fails the test.
bool lacks_gpu() {
  const auto look = [](const Program&) -> std::string {
    try {
      cuda::hardware();
      return {};
    } catch (const Error& error) {
      return error.code() == ErrorCode::Unimplemented ? "absent" : error.message();
    }
  };
  const std::string fault = check_in_child(look, {});
  EXPECT_TRUE(fault.empty() || fault == "absent") << fault;
  return !fault.empty();
}

// On a GPU, or on the stand-in for its driver. A driver does not survive a fork, so only children load it. That is
// slow, so one child takes all the programs, and they get one each only to be reported.
void check_on_gpu(uint64_t default_count, Program (*make)(uint64_t), const char* graphs = "1") {
  if (lacks_gpu()) GTEST_SKIP() << "there is no GPU";
  setenv("RABBET_CUDA_GRAPHS", graphs, /*overwrite=*/1);
  setenv("RABBET_CUDA_STRICT", "1", /*overwrite=*/1);
  const Seeds seeds = chosen_seeds(default_count);
  const auto check_all = [&](const Program&) -> std::string {
    for (uint64_t seed = seeds.first; seed < seeds.first + seeds.count; ++seed) {
      if (const std::string fault = check_cuda(make(seed)); !fault.empty()) return text("seed {}: {}", seed, fault);
    }
    return {};
  };
  const std::string fault = check_in_child(check_all, {});
  EXPECT_EQ(fault, "");
  if (!fault.empty()) check_programs(default_count, &check_cuda, make);
}

TEST(Differential, CudaWithGraphs) { check_on_gpu(kCudaPrograms, &generate); }

TEST(Differential, CudaWithoutGraphs) { check_on_gpu(kCudaPrograms, &generate, "0"); }

TEST(Differential, CudaProducts) { check_on_gpu(20, &generate_products); }

TEST(Differential, CudaBatchedLoops) { check_on_gpu(20, &generate_batched_loop); }

TEST(Differential, CudaLongOps) { check_on_gpu(54, &generate_long_op); }

TEST(Differential, CudaLongSums) {
  check_on_gpu(42, [](uint64_t seed) { return generate_long_sum(seed, /*is_huge=*/seed % 20 == 1); });
}

TEST(Differential, Partitioned) { check_programs(400, &check_partitioned); }

TEST(Differential, InterpreterBackend) {
  check_programs(50, [](const Program& program) { return check_backend(*interpreter::make_backend(), program); });
}

TEST(Harness, ProgramsCoverEveryOpAndElementType) {
  std::set<Op> ops = {Op::Rng, Op::RngBitGenerator, Op::AfterAll};
  for (const OpInfo& row : all_ops()) {
    if (has(row.op, kCollective | kAnnotation | kInternal)) ops.insert(row.op);  // The programs are for one device.
  }
  std::set<ElementType> elements = {ElementType::Token};
  for (uint64_t seed = 0; seed < 3000 && (ops.size() < kOpCount || elements.size() < kElementTypeCount); ++seed) {
    for_each_node(*generate(seed).module.entry, [&](const Node& node) {
      ops.insert(node.op);
      elements.insert(node.type().element);
    });
  }
  for (const OpInfo& row : all_ops()) EXPECT_TRUE(ops.contains(row.op)) << to_string(row.op);
  EXPECT_EQ(elements.size(), kElementTypeCount);
}

TEST(Harness, MostProgramsOfProductsHaveAGemm) {
  int count = 0;
  for (uint64_t seed = 0; seed < kProductPrograms; ++seed) {
    Program program = generate_products(seed);
    program.module.entry = cpu::prepare(passes::optimize(program.module.entry), with_small_caches({}));
    count += uses(program, Op::Gemm) ? 1 : 0;
  }
  EXPECT_GT(count, kProductPrograms / 2);
}

TEST_P(Gemms, ProgramsUseEachUnitThatServesFirst) {
  const plan::Target target = with_small_caches(GetParam().target);
  std::set<int64_t> used;
  for (uint64_t seed = 0; seed < kProductPrograms; ++seed) {
    for_each_node(*cpu::prepare(passes::optimize(generate_products(seed).module.entry), target), [&](const Node& node) {
      if (node.op == Op::Gemm) used.insert(node.attrs<GemmAttrs>().instruction);
    });
  }
  using enum ElementType;
  for (const auto& [operand, sum] : {std::pair(F32, F32), {BF16, F32}, {S8, S32}}) {
    const plan::MultiplyUnit unit = plan::fastest_unit(target, operand, operand, sum, /*keeps_subnormals=*/false);
    EXPECT_TRUE(used.contains(static_cast<int64_t>(unit.instruction))) << unit.name;
  }
}

TEST(Harness, SomeProgramsOfProductsSkipMaskedKeys) {
  int count = 0;
  for (uint64_t seed = 0; seed < kProductPrograms; ++seed) {
    const GraphPtr prepared =
        cpu::prepare(passes::optimize(generate_products(seed).module.entry), with_small_caches({}));
    for_each_node(*prepared, [&](const Node& node) {
      count += node.op == Op::Case && node.regions[0]->name.starts_with("attend") ? 1 : 0;
    });
  }
  EXPECT_GT(count, 2);
}

TEST(Harness, SomeProgramsOfProductsKeepTheirPacks) {
  register_custom_calls();
  const auto backend = cpu::make_backend(with_small_caches({}));
  const auto keeps_packs = [&](uint64_t seed) {
    return backend->generate(backend->optimize(generate_products(seed).module, {}), {})->keeps_packs();
  };
  uint64_t count = 0;
  for (uint64_t seed = 0; seed < kProductPrograms / 2; ++seed) count += keeps_packs(seed) ? 1 : 0;
  EXPECT_GT(count, 2);
}

TEST(Harness, ProgramsHaveSizesOnBothSidesOfThresholds) {
  std::set<int64_t> sizes;
  for (uint64_t seed = 0; seed < kCpuPrograms; ++seed) {
    for_each_node(*generate(seed).module.entry, [&](const Node& node) { sizes.insert(node.type().size()); });
  }
  for (const int64_t size : {0, 1, 3, 4, 5, 7, 8, 9, 10, 15, 16, 17, 31, 32, 33, 8191, 8192, 8193}) {
    EXPECT_TRUE(sizes.contains(size)) << size;
  }
  EXPECT_GT(*sizes.rbegin(), 250'000);
}

TEST(Harness, AnEmptyArrayHasNoMoreRoomThanAnother) {
  Random random(0);
  const Profile profile{.elements = {ElementType::F32}, .lengths = {8191}, .size_limit = 9000};
  Program program;
  Scope scope(random, profile, program.arguments);
  scope.keep(scope.of({ElementType::F32, {0, 1, 1, 1, 1, 1}}));
  EXPECT_NO_THROW(add_broadcast(scope));
}

TEST(Harness, FindsAndShrinksAPlantedFault) {
  const auto check = [](const Program& program) { return check_backend(FaultyBackend(), program); };
  for (uint64_t seed = 0; seed < 100; ++seed) {
    const Program program = generate(seed);
    if (program.module.entry->nodes.size() < 30 || check(program).empty()) continue;
    const Program smaller = shrink(program, check);
    EXPECT_NE(check(smaller), "");
    EXPECT_TRUE(uses(smaller, Op::Maximum));
    EXPECT_LE(smaller.module.entry->nodes.size(), 8) << to_string(smaller);
    return;
  }
  FAIL() << "no program showed the fault";
}

TEST(Harness, ReportsACrash) {
  const std::string fault = check_in_child([](const Program&) -> std::string { std::abort(); }, generate(0));
  EXPECT_EQ(fault.substr(0, 7), "crashed");
}

}  // namespace
}  // namespace rabbet::differential
