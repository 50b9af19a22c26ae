// The differential test shows that GEMMs are right. These show that their plans are good, on each kind of processor.

#include "plan/gemm.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <ranges>

#include "backends/cpu/prepare.h"
#include "codegen/codegen.h"
#include "formats/hlo_text.h"
#include "kernel/lower/lower.h"
#include "passes/passes.h"
#include "testing/targets.h"

namespace rabbet::cpu {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr int64_t kMegabyte = 1 << 20;

const plan::Nest* last_gemm_nest(const plan::Plan& plan) {
  const plan::Nest* found = nullptr;
  for (const plan::Step& step : plan.steps) {
    const auto is_gemm = [](const plan::Stage& stage) { return stage.root->op == Op::Gemm; };
    if (step.nest && std::ranges::any_of(step.nest->stages, is_gemm)) found = &*step.nest;
    for (const plan::Plan& region : step.regions) {
      if (const plan::Nest* inner = last_gemm_nest(region)) found = inner;
    }
  }
  return found;
}

struct Planned {
  Planned(std::string_view entry, const plan::Target& target)
      : module(formats::read_hlo_text(text(R"(
      sum {{ a = f32[] parameter(0)  b = f32[] parameter(1)  c = add(a, b) }}
      largest {{ a = f32[] parameter(0)  b = f32[] parameter(1)  c = maximum(a, b) }}
      ENTRY main {{ {} }})",
                                           entry))) {
    module.entry = prepare(passes::optimize(module.entry), target);
    program = plan::plan_program(module, target);
    kernel::lower(program, target, lowered);
  }

  // The last one.
  const plan::Nest& gemm_nest() const {
    const plan::Nest* found = last_gemm_nest(program.entry);
    if (found == nullptr) throw bug("there is no GEMM in {}", program);
    return *found;
  }

  Module module;
  plan::ProgramPlan program;
  kernel::Lowered lowered;
};

std::string product(std::string_view lhs, std::string_view rhs, std::string_view result, int left = 1, int right = 0) {
  return text(
      "a = {} parameter(0)  b = {} parameter(1) c = {} dot(a, b), lhs_contracting_dims={{{}}}, "
      "rhs_contracting_dims={{{}}}",
      lhs, rhs, result, left, right);
}

class GemmPlans : public ::testing::TestWithParam<testing::NamedTarget> {
 protected:
  static Planned plan(std::string_view entry) { return {entry, GetParam().target}; }
};

TEST_P(GemmPlans, NarrowWeightsStayNarrowWhenPacked) {
  for (const std::string element : {"bf16", "s8", "s4"}) {
    const Planned planned = plan(text(R"(x = f32[16,2048] parameter(0)  w = {}[2048,1024] parameter(1)
        y = f32[16,1024] dot(x, f32[2048,1024] convert(w)), lhs_contracting_dims={{1}}, rhs_contracting_dims={{0}})",
                                      element));
    EXPECT_EQ(to_string(plan::Gemm(*planned.gemm_nest().stages.back().root).rhs_element), element);
  }
}

TEST_P(GemmPlans, DequantisedWeightsAreNeverStoredWhole) {
  for (const int rows : {1, 2, 4, 8, 16, 64, 1024}) {
    for (const int axis : {0, 1}) {
      const Planned planned =
          plan(text(R"(x = f32[{0},4096] parameter(0)  w = s8[4096,4096] parameter(1)  s = f32[4096] parameter(2)
          scales = f32[4096,4096] broadcast(s), dimensions={{0}}  scaled = multiply(f32[4096,4096] convert(w), scales)
          y = f32[{0},4096] dot(x, scaled), lhs_contracting_dims={{1}}, rhs_contracting_dims={{{1}}}  z = tanh(y))",
                    rows, axis));
      // A wide copy would take 64. The fewest rows have partial sums, and the most may be packed themselves.
      EXPECT_LE(planned.program.workspace_bytes, (rows <= 2 || rows > 64 ? 33 : 8) * kMegabyte)
          << rows << " rows, along axis " << axis;
    }
  }
}

TEST_P(GemmPlans, NarrowOperandsHaveNoWideCopy) {
  const Planned planned = plan(product("bf16[128,4096]", "bf16[4096,4096]", "bf16[128,4096]"));
  EXPECT_LE(planned.program.workspace_bytes, 3 * kMegabyte);
  EXPECT_LE(planned.lowered.scratch_bytes, 2 * GetParam().target.l2_bytes);
  EXPECT_GE(planned.gemm_nest().tiles, 8);
}

TEST_P(GemmPlans, AnyTranspositionOfALargeProductNeedsNoWholeCopy) {
  for (const int left : {0, 1}) {
    for (const int right : {0, 1}) {
      const Planned planned = plan(product("f32[4096,4096]", "f32[4096,4096]", "f32[4096,4096]", left, right));
      EXPECT_EQ(planned.program.workspace_bytes, 0);
      EXPECT_GE(planned.gemm_nest().tiles, 16);
    }
  }
}

TEST_P(GemmPlans, FewResultsOfManyTermsAreSplitAlongK) {
  const Planned planned = plan(product("f32[100000,50]", "f32[100000,50]", "f32[50,50]", 0, 0));
  EXPECT_GE(planned.gemm_nest().tiles, 128);
  // The workspace holds a result of 10 kB for each part, and no copy of the operands, which take 40 MB.
  EXPECT_LE(planned.program.workspace_bytes, 2 * kMegabyte);
}

TEST_P(GemmPlans, LongDotsAndSumsHaveTilesFor128Threads) {
  for (const std::string& entry :
       {product("f32[16000000]", "f32[16000000]", "f32[]", 0, 0),
        std::string("y = f32[] reduce(f32[16000000] parameter(0), f32[] constant(0)), dimensions={0}, to_apply=sum"),
        std::string(
            "y = f32[8] reduce(f32[8,2000000] parameter(0), f32[] constant(0)), dimensions={1}, to_apply=sum")}) {
    const Planned planned = plan(entry);
    const auto tiles_of = [](const plan::Step& step) { return step.nest ? step.nest->tiles : 0; };
    EXPECT_GE(std::ranges::max(planned.program.entry.steps | std::views::transform(tiles_of)), 128) << entry;
  }
}

TEST_P(GemmPlans, AnEpilogueOfAnyLengthRunsInTheTile) {
  const Planned planned =
      plan(product("f32[256,1024]", "f32[1024,1024]", "f32[256,1024]") + " y = multiply(c, tanh(exponential(c)))");
  EXPECT_EQ(planned.program.workspace_bytes, 0);
}

TEST_P(GemmPlans, APackWithAShortSumRunsOnceForAllTiles) {
  const Planned planned = plan(R"(a = f32[128,1024] parameter(0)  terms = f32[1024,3,1024] parameter(1)
      b = reduce(terms, f32[] constant(0)), dimensions={1}, to_apply=sum
      c = f32[128,1024] dot(a, b), lhs_contracting_dims={1}, rhs_contracting_dims={0})");
  EXPECT_EQ(planned.gemm_nest().stages.size(), 1);
}

TEST_P(GemmPlans, AConvolutionStoresNoPatches) {
  const Planned planned = plan(R"(x = f32[32,56,56,128] parameter(0)  w = f32[3,3,128,128] parameter(1)
      y = f32[32,54,54,128] convolution(x, w), window={size=3x3}, dim_labels=b01f_01io->b01f)");
  EXPECT_LE(planned.program.workspace_bytes, kMegabyte);
  EXPECT_GE(planned.gemm_nest().tiles, 32);
}

TEST_P(GemmPlans, AttentionStoresNeitherItsScoresNorItsMask) {
  const Planned planned =
      plan(R"(q = f32[8,8192,64] parameter(0)  k = f32[8,8192,64] parameter(1)  v = f32[8,8192,64] parameter(2)
      s = f32[8,8192,8192] dot(q, k), lhs_batch_dims={0}, rhs_batch_dims={0}, lhs_contracting_dims={2}, rhs_contracting_dims={2}
      row = s32[8192,8192] iota(), iota_dimension=0  column = s32[8192,8192] iota(), iota_dimension=1
      causal = compare(row, column), direction=GE  mask = pred[8,8192,8192] broadcast(causal), dimensions={1,2}
      lowest = f32[] constant(-inf)  m = select(mask, s, f32[8,8192,8192] broadcast(lowest))
      top = reduce(m, lowest), dimensions={2}, to_apply=largest  tops = f32[8,8192,8192] broadcast(top), dimensions={0,1}
      e = exponential(subtract(m, tops))
      total = reduce(e, f32[] constant(0)), dimensions={2}, to_apply=sum  totals = f32[8,8192,8192] broadcast(total), dimensions={0,1}
      y = f32[8,8192,64] dot(divide(e, totals), v), lhs_batch_dims={0}, rhs_batch_dims={0}, lhs_contracting_dims={2}, rhs_contracting_dims={1})");
  EXPECT_LE(planned.program.workspace_bytes, 40 * kMegabyte);
  EXPECT_LE(planned.lowered.scratch_bytes, 4 * kMegabyte);
  EXPECT_GE(planned.gemm_nest().tiles, 64);
}

INSTANTIATE_TEST_SUITE_P(Targets, GemmPlans, ::testing::ValuesIn(testing::kTargets),
                         ::testing::PrintToStringParamName());

std::string assembly_of(const codegen::Machine& machine, std::string_view operand, std::string_view attributes = "") {
  const std::string result = operand == "s8" ? "s32[96,256]" : "f32[96,256]";
  const Planned planned(product(text("{}[96,512]", operand), text("{}[512,256]", operand), result) += attributes,
                        machine.target);
  return codegen::print_assembly(planned.lowered.program, machine);
}

TEST(MultiplyUnits, ServeNarrowProductsOnTheProcessorsThatHaveThem) {
  const std::array<std::string, 4> cases[] = {
      {"x86_64", "haswell", "s8", "vpmaddwd\t%ymm"},     {"x86_64", "alderlake", "s8", "vpdpbusd\t%ymm"},
      {"x86_64", "cascadelake", "s8", "vpdpbusd\t%zmm"}, {"x86_64", "cooperlake", "bf16", "vfmadd"},
      {"x86_64", "znver4", "bf16", "vdpbf16ps\t%zmm"},   {"x86_64", "sapphirerapids", "s8", "tdpbssd"},
      {"x86_64", "sapphirerapids", "bf16", "tdpbf16ps"}, {"aarch64", "neoverse-n1", "s8", "sdot\tv"},
      {"aarch64", "neoverse-v1", "s8", "smmla\tv"},      {"aarch64", "neoverse-v1", "bf16", "bfmmla\tv"}};
  for (const auto& [architecture, cpu, operand, instruction] : cases)
    EXPECT_THAT(assembly_of(codegen::machine_named(architecture, cpu), operand), HasSubstr(instruction)) << cpu;
}

TEST(MultiplyUnits, TakeFourBitWeightsFromATableWithAvx512) {
  const codegen::Machine machine = codegen::machine_named("x86_64", "x86-64-v4");
  const Planned planned(
      R"(x = bf16[1,32,128] parameter(0)  w = s4[512,32,128] parameter(1)  s = bf16[512,32] parameter(2)
      scales = bf16[512,32,128] broadcast(s), dimensions={0,1}  scaled = multiply(bf16[512,32,128] convert(w), scales)
      y = f32[1,512] dot(x, scaled), lhs_contracting_dims={1,2}, rhs_contracting_dims={1,2})",
      machine.target);
  EXPECT_THAT(codegen::print_assembly(planned.lowered.program, machine), ::testing::ContainsRegex("vperm(d|ps)\t%zmm"));
}

TEST(MultiplyUnits, TheNextServesIfTheSystemRefusesAmx) {
  const codegen::Machine machine = codegen::without_tiles(codegen::machine_named("x86_64", "sapphirerapids"));
  EXPECT_THAT(assembly_of(machine, "s8"), AllOf(HasSubstr("vpdpbusd"), Not(HasSubstr("tmm"))));
  EXPECT_THAT(assembly_of(machine, "bf16"), AllOf(HasSubstr("vfmadd"), Not(HasSubstr("tmm"))));
}

TEST(MultiplyUnits, FollowThePrecisionAndTheAlgorithm) {
  const codegen::Machine machine = codegen::machine_named("x86_64", "sapphirerapids");
  EXPECT_THAT(assembly_of(machine, "f32", ", algorithm=dot_bf16_bf16_f32"), HasSubstr("tdpbf16ps"));
  EXPECT_THAT(assembly_of(machine, "f32", ", algorithm=dot_bf16_bf16_f32_x3"), HasSubstr("tdpbf16ps"));
  EXPECT_THAT(assembly_of(machine, "f32", ", algorithm=dot_bf16_bf16_f32_x6"), HasSubstr("tdpbf16ps"));
  EXPECT_THAT(assembly_of(machine, "f32"), Not(HasSubstr("tmm")));
  EXPECT_THAT(assembly_of(machine, "bf16", ", operand_precision={highest,highest}"), Not(HasSubstr("tmm")));
}

}  // namespace
}  // namespace rabbet::cpu
