// A program for each kind of kernel, at a size that calls for it. The differential test has many more, but small ones.

#include <gmock/gmock.h>

#include "backends/cuda/backend.h"
#include "backends/cuda/steps.h"
#include "cuda/harness.h"
#include "cuda/ptxas.h"
#include "eval/evaluate.h"
#include "formats/hlo_text.h"
#include "testing/compare.h"
#include "testing/errors.h"

namespace rabbet::cuda {
namespace {

using ::testing::HasSubstr;

constexpr std::string_view kRegions = R"(
  sum { a = f32[] parameter(0)  b = f32[] parameter(1)  ROOT c = f32[] add(a, b) }
  count { a = s32[] parameter(0)  b = s32[] parameter(1)  ROOT c = s32[] add(a, b) }
  largest { a = f32[] parameter(0)  b = f32[] parameter(1)  ROOT c = f32[] maximum(a, b) }
  halve_and_add { a = f32[] parameter(0)  b = f32[] parameter(1)  h = f32[] constant(0.5)
                  m = f32[] multiply(a, h)  ROOT c = f32[] add(m, b) }
  by_key { a = f32[] parameter(0)  b = f32[] parameter(1)  c = s32[] parameter(2)  d = s32[] parameter(3)
           ROOT e = pred[] compare(a, b), direction=LT }
)";

Module module_with(std::string_view entry, std::string_view regions = "") {
  return formats::read_hlo_text(text("{}{} ENTRY main {{ zero = f32[] constant(0) {} }}", kRegions, regions, entry));
}

// Fifty trips of x = `next`.
Module loop_of(std::string_view type, std::string_view next) {
  const std::string regions = fill_in(R"(
    condition {{ s = (s32[], {x}) parameter(0)  i = s32[] get-tuple-element(s), index=0  n = s32[] constant(50)
                 ROOT c = pred[] compare(i, n), direction=LT }}
    body {{ s = (s32[], {x}) parameter(0)  i = s32[] get-tuple-element(s), index=0  one = s32[] constant(1)
            x = {x} get-tuple-element(s), index=1  j = s32[] add(i, one)  {next}
            ROOT t = (s32[], {x}) tuple(j, next) }})",
                                      {{"x", std::string(type)}, {"next", std::string(next)}});
  return module_with(fill_in(R"(x = {x} parameter(0)  i = s32[] constant(0)  s = (s32[], {x}) tuple(i, x)
                                w = (s32[], {x}) while(s), condition=condition, body=body
                                ROOT r = {x} get-tuple-element(w), index=1)",
                             {{"x", std::string(type)}}),
                     regions);
}

// Small whole numbers, whose sums are exact in any order.
Literal argument_of(const Type& type, uint64_t state) {
  Literal literal(type);
  for (int64_t i = 0; i < type.size(); ++i) {
    state = state * 6364136223846793005 + 1442695040888963407;
    literal.set_bits(i, Literal::scalar(type.element, static_cast<double>(state >> 60) - 3).bits(0));
  }
  return literal;
}

class Kernels : public OnStandIn {
 protected:
  // Holds `module` to the interpreter and its kernels to ptxas, and keeps what it was compiled to.
  void check(const Module& module, testing::Tolerance tolerance = {}, bool runs = true) {
    const auto backend = make_backend();
    const Module optimized = backend->optimize(module, {});
    program_ =
        compile(optimized, {.has_blas = true, .has_fft = true}, {.dump = [&](std::string_view kind, auto contents) {
                  if (kind == "plan") plan_ = contents();
                }});
    if (!runs) return;
    std::vector<Literal> arguments;
    for (const Type& type : module.entry->parameter_types()) arguments.push_back(argument_of(type, arguments.size()));
    const std::vector<Literal> expected = eval::evaluate(*module.entry, arguments, {});
    EXPECT_EQ(
        testing::difference(expected, run(*backend->generate(optimized, {}), arguments, *module.entry), tolerance), "");
    static const bool has_assembler = has_ptxas();
    EXPECT_EQ(has_assembler ? check_with_ptxas(optimized) : "", "");
  }

  Program program_;
  std::string plan_;

 private:
  std::vector<Literal> run(const runtime::Executable& executable, const std::vector<Literal>& arguments,
                           const Graph& graph) {
    std::deque<runtime::Storage> memory;
    std::vector<void*> buffers;
    const auto allocate = [&](int64_t bytes) { return memory.emplace_back(gpu_, bytes).data(); };
    for (const Literal& argument : arguments) {
      buffers.push_back(allocate(argument.type().bytes()));
      gpu_.upload(memory.back().data(), argument.data(), argument.type().bytes());
    }
    for (const Value result : graph.results) buffers.push_back(allocate(result.type().bytes()));
    executable.run({.buffers = buffers, .workspace = allocate(executable.footprint().workspace_bytes)});
    std::vector<Literal> results;
    for (const Value result : graph.results) {
      const std::byte* from = memory[arguments.size() + results.size()].data();
      gpu_.download(results.emplace_back(result.type()).data(), from, result.type().bytes());
    }
    return results;
  }
};

TEST_F(Kernels, ElementwiseOpsFuseAndMoveSixteenBytesAtOnce) {
  check(module_with(R"(x = f32[260,256] parameter(0)  y = f32[256] parameter(1)  s = f32[] parameter(2)
      t = f32[] multiply(s, s)  ts = f32[260,256] broadcast(t), dimensions={}
      ys = f32[260,256] broadcast(y), dimensions={1}  m = f32[260,256] multiply(x, ts)
      ROOT r = f32[260,256] add(m, ys))"));
  EXPECT_EQ(program_.steps.size(), 1);
  EXPECT_THAT(program_.ptx, AllOf(HasSubstr("ld.global.v4"), HasSubstr("st.global.v4"), Not(HasSubstr("fma"))));
}

TEST_F(Kernels, AWarpReducesARow) {
  check(module_with("x = f32[2100,72] parameter(0)  ROOT r = f32[2100] reduce(x, zero), dimensions={1}, to_apply=sum"));
  EXPECT_THAT(program_.ptx, AllOf(HasSubstr("shfl.sync"), HasSubstr("ld.global.v4"), Not(HasSubstr("bar.sync"))));
}

TEST_F(Kernels, ColumnsAreReducedThroughSharedMemory) {
  check(module_with("x = f32[1001,70] parameter(0)  ROOT r = f32[70] reduce(x, zero), dimensions={0}, to_apply=sum"));
  EXPECT_THAT(plan_, HasSubstr("teams of 8 along the points"));
}

TEST_F(Kernels, ManyBlocksReduceAWholeArray) {
  check(module_with("x = f32[100003] parameter(0)  ROOT r = f32[] reduce(x, zero), dimensions={0}, to_apply=sum"));
  ASSERT_EQ(program_.steps.size(), 2);
  EXPECT_GT(std::get<Launch>(program_.steps[0].action).grid[0], 16);
}

TEST_F(Kernels, RowsStayInSharedMemoryBetweenReductions) {
  check(module_with(R"(x = f32[203,100] parameter(0)  m = f32[203] reduce(x, zero), dimensions={1}, to_apply=largest
      ms = f32[203,100] broadcast(m), dimensions={0}  d = f32[203,100] subtract(x, ms)
      s = f32[203] reduce(d, zero), dimensions={1}, to_apply=sum  ss = f32[203,100] broadcast(s), dimensions={0}
      ROOT r = f32[203,100] multiply(d, ss))"));
  EXPECT_EQ(program_.steps.size(), 1);
  EXPECT_EQ(program_.workspace_bytes, 0);
}

TEST_F(Kernels, TransposesGoBySquares) {
  check(module_with(R"(x = f32[3,70,45] parameter(0)  y = f32[3,45,70] parameter(1)
      t = f32[3,45,70] transpose(x), dimensions={0,2,1}  ROOT r = f32[3,45,70] add(t, y))"));
  EXPECT_THAT(program_.ptx, AllOf(HasSubstr("st.shared"), HasSubstr("ld.shared")));
}

TEST_F(Kernels, LongScansRunInParts) {
  check(module_with(R"(x = f32[5000] parameter(0)
      ROOT r = f32[5000] reduce-window(x, zero), window={size=5000 pad=0_4999}, to_apply=sum)"));
  EXPECT_THAT(plan_, HasSubstr("f32[5,1024]"));
  EXPECT_THAT(program_.ptx, HasSubstr("shfl.sync"));
}

TEST_F(Kernels, SortsLongerThanABlockAreStable) {
  check(module_with(R"(x = f32[4500,2] parameter(0)  y = s32[4500,2] parameter(1)
      ROOT r = (f32[4500,2], s32[4500,2]) sort(x, y), dimensions={0}, to_apply=by_key, is_stable=true)"));
  EXPECT_GT(program_.steps.size(), 4);
}

TEST_F(Kernels, UpdatesOfFloatsKeepTheirOrder) {
  check(module_with(R"(x = f32[10,20] parameter(0)  i = s32[600,1] parameter(1)  u = f32[600,20] parameter(2)
      ROOT r = f32[10,20] scatter(x, i, u), update_window_dims={1}, inserted_window_dims={0},
               scatter_dims_to_operand_dims={0}, index_vector_dim=1, to_apply=halve_and_add)"));
  EXPECT_THAT(plan_, HasSubstr("sorted updates"));
}

TEST_F(Kernels, UpdatesOfIntegersAreAtomic) {
  check(module_with(R"(x = s32[10] parameter(0)  i = s32[9000,1] parameter(1)  u = s32[9000] parameter(2)
      ROOT r = s32[10] scatter(x, i, u), update_window_dims={}, inserted_window_dims={0},
               scatter_dims_to_operand_dims={0}, index_vector_dim=1, to_apply=count)"));
  EXPECT_THAT(program_.ptx, HasSubstr("atom.global.add"));
}

TEST_F(Kernels, ALargeProductOfHalvesGoesToTheLibraryAsItIs) {
  check(module_with(R"(x = bf16[2,80,64] parameter(0)  y = bf16[2,48,80] parameter(1)
      ROOT r = f32[2,64,48] dot(x, y), lhs_batch_dims={0}, rhs_batch_dims={0}, lhs_contracting_dims={1},
               rhs_contracting_dims={2})"));
  ASSERT_EQ(program_.steps.size(), 1);
  const auto& product = std::get<Product>(program_.steps[0].action);
  EXPECT_EQ(product.lhs.element, ElementType::BF16);
  EXPECT_TRUE(product.lhs.is_transposed && product.rhs.is_transposed);
}

TEST_F(Kernels, ALongProductOfHalvesIsSplitAlongK) {
  check(module_with(R"(x = bf16[16,4000] parameter(0)  y = bf16[4000,16] parameter(1)
      ROOT r = f32[16,16] dot(x, y), lhs_contracting_dims={1}, rhs_contracting_dims={0})"),
        {.of_largest = 1e-5});
  const auto is_product = [](const Step& step) { return std::holds_alternative<Product>(step.action); };
  const auto& product = std::get<Product>(std::ranges::find_if(program_.steps, is_product)->action);
  EXPECT_EQ(product.lhs.element, ElementType::BF16);
  EXPECT_EQ(product.batch, 4);
}

TEST_F(Kernels, ALongProductWithManyResultsAddsItsPartsInPlace) {
  check(module_with(R"(x = f32[2,520,1600] parameter(0)  y = f32[2,1600,1800] parameter(1)
      ROOT r = f32[2,520,1800] dot(x, y), lhs_batch_dims={0}, rhs_batch_dims={0}, lhs_contracting_dims={2},
               rhs_contracting_dims={1})"),
        {}, /*runs=*/false);
  ASSERT_EQ(program_.steps.size(), 1);
  EXPECT_EQ(std::get<Product>(program_.steps[0].action).calls, 2);
}

TEST_F(Kernels, TheLibraryRoundsAProductOrAddsToIt) {
  constexpr std::string_view kProduct =
      "x = {0}[72,64] parameter(0)  y = {0}[64,80] parameter(1)  b = f32[80] parameter(2)  a = f32[72,80] parameter(3)"
      "d = {0}[72,80] dot(x, y), lhs_contracting_dims={{1}}, rhs_contracting_dims={{0}}  {1}";
  for (const auto& [element, last, epilogue] :
       {std::tuple("bf16", "", Epilogue::None),
        {"f32", "r = f32[72,80] add(a, d)", Epilogue::Addend},
        {"f32", "bs = f32[72,80] broadcast(b), dimensions={1}  r = f32[72,80] add(d, bs)", Epilogue::Bias}}) {
    check(module_with(text(kProduct, element, last)));
    ASSERT_EQ(program_.steps.size(), 1);
    EXPECT_EQ(std::get<Product>(program_.steps[0].action).epilogue, epilogue);
  }
}

TEST_F(Kernels, ProductsOfBytesArePaddedForTheTensorCores) {
  check(module_with(R"(x = s8[70,67] parameter(0)  y = s8[67,75] parameter(1)
      ROOT r = s32[70,75] dot(x, y), lhs_contracting_dims={1}, rhs_contracting_dims={0})"));
  EXPECT_TRUE(has<Product>(program_.steps));
}

TEST_F(Kernels, ConvolutionsAreProductsOfPatchesInAnyGroups) {
  for (const auto& [kernel, groups, result] : {std::tuple("3,3,8,32", "", "4,6,12,32"),
                                               {"3,3,4,64", ", feature_group_count=2", "4,6,12,64"},
                                               {"3,3,8,64", ", batch_group_count=2", "2,6,12,64"}}) {
    check(module_with(
        text("x = f32[4,12,12,8] parameter(0)  w = f32[{}] parameter(1)  ROOT r = f32[{}] convolution(x, w),"
             "window={{size=3x3 stride=2x1 pad=0_1x1_1 rhs_reversal=1x0}}, dim_labels=b01f_01io->b01f{}",
             kernel, result, groups)));
    EXPECT_TRUE(has<Product>(program_.steps));
  }
}

TEST_F(Kernels, RadixSortsTakeFloatsInTotalOrder) {
  check(module_with(R"(x = bf16[33000] parameter(0)  y = s32[33000] parameter(1)
      ROOT r = (bf16[33000], s32[33000]) sort(x, y), dimensions={0}, to_apply=falling, is_stable=true)",
                    R"(falling { a = bf16[] parameter(0)  b = bf16[] parameter(1)  c = s32[] parameter(2)
      d = s32[] parameter(3)  ROOT e = pred[] compare(a, b), direction=GT, type=TOTALORDER })"));
  EXPECT_THAT(program_.ptx, HasSubstr("move_by_digits"));
}

TEST_F(Kernels, ASeparableLoopIsOneKernelWithAThreadOrABlockForEachLane) {
  check(loop_of("f32[300,3]", "r = f32[300,3] reverse(x), dimensions={1}  next = f32[300,3] subtract(r, x)"));
  ASSERT_EQ(program_.steps.size(), 1);
  EXPECT_EQ(std::get<Launch>(program_.steps[0].action).grid[0], 5);
  check(loop_of("f32[7,101]", "r = f32[7,101] reverse(x), dimensions={1}  next = f32[7,101] subtract(r, x)"));
  ASSERT_EQ(program_.steps.size(), 1);
  EXPECT_EQ(std::get<Launch>(program_.steps[0].action).grid[0], 7);
}

TEST_F(Kernels, AThreadHasATileOfALargeProduct) {
  check(module_with(R"(x = s32[512,5] parameter(0)  y = s32[5,512] parameter(1)
      ROOT r = s32[512,512] dot(x, y), lhs_contracting_dims={1}, rhs_contracting_dims={0})"));
  EXPECT_THAT(plan_, HasSubstr("over [4,4]"));
}

TEST_F(Kernels, TransformsHaveAnyLength) {
  check(module_with("x = f32[3,74] parameter(0)  ROOT r = c64[3,38] fft(x), fft_type=RFFT, fft_length={74}"),
        {.of_largest = 1e-6});
}

TEST_F(Kernels, ALoopOverTinyArraysIsOneThread) {
  check(loop_of("f32[3]", "r = f32[3] reverse(x), dimensions={0}  next = f32[3] subtract(r, x)"));
  ASSERT_EQ(program_.steps.size(), 1);
  EXPECT_EQ(std::get<Launch>(program_.steps[0].action).block[0], 1);
}

TEST_F(Kernels, ALoopOverSmallArraysIsOneBlock) {
  check(loop_of("f32[1000]", "r = f32[1000] reverse(x), dimensions={0}  next = f32[1000] subtract(r, x)"));
  ASSERT_EQ(program_.steps.size(), 1);
  EXPECT_EQ(std::get<Launch>(program_.steps[0].action).grid[0], 1);
}

TEST_F(Kernels, ALoopOverLargeArraysTestsItsConditionInItsBodyAndCopiesNothing) {
  check(loop_of("f32[9000]", "r = f32[9000] reverse(x), dimensions={0}  next = f32[9000] subtract(r, x)"));
  const auto& loop = std::get<Loop>(program_.steps.back().action);
  EXPECT_EQ(loop.condition.size(), 0);
  EXPECT_EQ(loop.body.size(), 4);
  EXPECT_FALSE(has<Copy>(loop.body));
}

TEST_F(Kernels, OlderCardsAreRefused) {
  const Module module = module_with("ROOT r = f32[] add(zero, zero)");
  EXPECT_THAT(testing::error_of([&] { compile(module, {.card = {75}}, {}); }, ErrorCode::Unimplemented),
              HasSubstr("sm_75"));
}

}  // namespace
}  // namespace rabbet::cuda
