#include <gmock/gmock.h>

#include "formats/hlo_text.h"
#include "ir/builder.h"
#include "ir/cost.h"
#include "ir/reducer.h"
#include "testing/errors.h"

namespace rabbet {
namespace {

using ::testing::EndsWith;
using testing::error_of;
using ::testing::HasSubstr;
using enum ElementType;

constexpr std::string_view kPrelude = R"(
  sum { y = add(f32[] parameter(0), f32[] parameter(1)) }
  noise { zero = f32[] constant(0)  y = f32[] rng(zero, zero), distribution=rng_normal }
  logs { y = () custom-call(), custom_call_target="log", custom_call_has_side_effect=true }
  main { x = f32[4,6] parameter(0)  s = f32[] parameter(1)  i = s32[] parameter(2)
)";

GraphPtr graph_of(std::string_view body) { return formats::read_hlo_text(text("{} {} }}", kPrelude, body)).entry; }

int count(const Graph& graph, Op op) {
  int found = 0;
  for (const auto& node : graph.nodes) found += node->op == op;
  return found;
}

TEST(Builder, BuildsEqualNodesOnceAndDropsDeadOnes) {
  Builder builder;
  const Value x = builder.parameter({F32, {}}), unused = builder.parameter({F32, {}});
  EXPECT_TRUE(builder.unary(Op::Sin, x) == builder.unary(Op::Sin, x));
  EXPECT_FALSE(builder.unary(Op::Sin, x) == builder.unary(Op::Sin, unused));
  EXPECT_TRUE(builder.splat(x.type(), 0) == builder.splat(x.type(), 0));
  EXPECT_FALSE(builder.splat(x.type(), 0) == builder.splat(x.type(), -0.0));
  const GraphPtr graph = builder.finish({builder.unary(Op::Cos, x)});
  EXPECT_EQ(graph->nodes.size(), 3);
  EXPECT_EQ(count_uses(*graph), (std::vector{1, 0, 1}));
  verify(*graph);
}

TEST(Builder, NeverMergesEffectsOrRandomness) {
  const GraphPtr graph = graph_of(R"(
    a = call(), to_apply=logs  b = call(), to_apply=logs
    c = call(), to_apply=noise  d = call(), to_apply=noise  unused = call(), to_apply=noise  y = add(c, d))");
  EXPECT_EQ(count(*graph, Op::Call), 4);
  EXPECT_TRUE(graph->has_effects && graph->is_random);
}

TEST(Builder, TakesALongChainButNotDeepRegions) {
  Builder builder;
  Value x = builder.parameter({F32, {}});
  for (int i = 0; i < 100000; ++i) x = builder.unary(Op::Sin, x);
  GraphPtr graph = builder.finish({x});
  verify(*graph);
  const auto nest = [&] {
    const Node& call = builder.add({.op = Op::Call, .operands = {builder.parameter({F32, {}})}, .regions = {graph}});
    graph = builder.finish(call.results());
  };
  for (int depth = 0; depth < kMaxNesting; ++depth) nest();
  EXPECT_EQ(error_of(nest), "call: calls and regions may nest at most 500 deep");
}

TEST(Builder, RefusesAValueOfAnotherGraph) {
  Builder one, other;
  const Value x = one.parameter({F32, {}});
  other.parameter({F32, {}});
  EXPECT_THAT(error_of([&] { other.unary(Op::Sin, x); }, ErrorCode::Internal), HasSubstr("not its own"));
}

TEST(Rewrite, VisitsASharedRegionOnceAndKeepsAnUnchangedGraph) {
  const GraphPtr graph = graph_of("a = reduce(x, s), dimensions={0}, to_apply=sum  y = map(a, a), to_apply=sum");
  int replaced = 0;
  const auto to_product = [&](Builder& builder, const Node& node, const Values& operands, const auto&) {
    if (node.op != Op::Add) return std::optional<Values>();
    ++replaced;
    return std::optional(Values{builder.binary(Op::Multiply, operands[0], operands[1])});
  };
  const GraphPtr rewritten = rewrite(graph, to_product);
  EXPECT_EQ(replaced, 1);
  EXPECT_TRUE(combiner_of(*rewritten->results[0]->regions[0]) == Op::Multiply);
  EXPECT_TRUE(rewrite(rewritten, to_product) == rewritten);
}

TEST(TypeRules, NameTheConstraintThatFails) {
  const std::pair<std::string_view, std::string_view> cases[] = {
      {"add(x, s)", "add: operands must have one type, got f32[4,6] and f32[] (C1)"},
      {"sine(i)", "sine: the operand must hold floats or complex numbers, got s32[]"},
      {"negate(x, x)", "negate: the number of operands must be 1, got 2"},
      {"compare(s, i), direction=LT", "(C1)"},
      {"f32[4,6] iota(), iota_dimension=2", "(C1)"},
      {"f32[4,7] broadcast(x), dimensions={0,1}", "(C5)"},
      {"f32[25] reshape(x)", "(C2)"},
      {"f32[4,6] broadcast(x), dimensions={1,1}", "(C4)"},
      {"transpose(x), dimensions={0,0}", "(C2)"},
      {"slice(x), slice={[0:5], [0:6]}", "(C3)"},
      {"slice(x), slice={[0:4:0], [0:6]}", "(C4)"},
      {"pad(x, s), padding=-3_-2x0_0", "(C4)"},
      {"pad(x, s), padding=0_0_9223372036854775807x0_0", "between"},
      {"concatenate(x, x), dimensions={2}", "(C4)"},
      {"dynamic-slice(x, i, i), dynamic_slice_sizes={5,1}", "(C4)"},
      {"dynamic-update-slice(x, x, i)", "(C4)"},
      {"gather(x, i), offset_dims={0}, collapsed_slice_dims={0}, start_index_map={0}, index_vector_dim=0, "
       "slice_sizes={2,6}",
       "(C9)"},
      {"reduce(x, i), dimensions={0}, to_apply=sum", "(C2)"},
      {"reduce(i, i), dimensions={}, to_apply=sum", "(C6)"},
      {"reduce-window(x, s), window={size=2x2 stride=0x1}, to_apply=sum", "(C7)"},
      {"sort(x), dimensions={0}, to_apply=sum", "(C5)"},
      {"dot(x, x), lhs_contracting_dims={1}, rhs_contracting_dims={0}", "(C10)"},
      {"f32[4,4] convolution(x, x), dim_labels=bf_io->bf", "(C14)"},
      {"fft(x), fft_type=RFFT, fft_length={5}", "(C4)"},
      {"cholesky(x)", "(C3)"},
      {"while(tuple(s, s)), condition=sum, body=sum", "(C1)"},
  };
  for (const auto& [instruction, ending] : cases) {
    EXPECT_THAT(error_of([body = text("y = {}", instruction)] { graph_of(body); }), EndsWith(std::string(ending)));
  }
}

TEST(Verify, ChecksTheAliasesOfAModule) {
  Module module = module_of(graph_of("y = tuple(x, s)"));
  const auto error_with = [&](std::vector<Alias> aliases) {
    module.aliases = std::move(aliases);
    return error_of([&] { verify(module); });
  };
  EXPECT_EQ(error_with({{0, 0}, {1, 2}}), "no error");
  EXPECT_THAT(error_with({{0, 1}}), HasSubstr("must be as large as"));
  EXPECT_THAT(error_with({{1, 1}, {1, 2}}), HasSubstr("in two aliases"));
  EXPECT_THAT(error_with({{2, 0}}), HasSubstr("has 2 results"));
}

TEST(Cost, CountsArithmeticAndBytes) {
  const Cost dot = cost_of(*graph_of("y = dot(x, x), lhs_contracting_dims={1}, rhs_contracting_dims={1}"));
  EXPECT_EQ(dot.flops, 2 * 4 * 4 * 6);
  EXPECT_EQ(dot.bytes_accessed, 4 * (24 + 24 + 16));
  const Cost sum = cost_of(*graph_of("y = reduce(sine(x), s), dimensions={1}, to_apply=sum"));
  EXPECT_EQ(sum.flops, 4 * 5);
  EXPECT_EQ(sum.transcendentals, 24);
  // Two of the 18 taps fall on padding.
  const GraphPtr convolution = graph_of(R"(
    y = f32[4,1,6] convolution(f32[4,1,6] reshape(x), f32[1,1,3] broadcast(s)), window={size=3 pad=1_1},
        dim_labels=bf0_oi0->bf0)");
  EXPECT_EQ(cost_of(*convolution).flops, 2 * 4 * 16);
}

// What a loop on an s8 does, unless it wraps around or never ends.
std::optional<int64_t> simulate(int counter, int step, std::string_view direction, int bound) {
  for (int64_t trips = 0; -128 <= counter && counter <= 127 && trips < 300; ++trips, counter += step) {
    const bool holds = counter == bound  ? direction == "EQ" || direction == "GE" || direction == "LE"
                       : counter < bound ? direction[0] == 'L' || direction == "NE"
                                         : direction[0] == 'G' || direction == "NE";
    if (!holds) return trips;
  }
  return std::nullopt;
}

TEST(TripCount, AgreesWithRunningTheLoop) {
  constexpr std::string_view kLoop = R"(
    test {{ y = compare(s8[] parameter(0), s8[] constant({})), direction={} }}
    step {{ y = add(s8[] parameter(0), s8[] constant({})) }}
    main {{ y = while(s8[] constant({})), condition=test, body=step }})";
  for (const std::string_view direction : {"EQ", "NE", "GE", "GT", "LE", "LT"}) {
    for (const int start : {-128, 0, 9, 127}) {
      for (const int step : {-3, -1, 0, 1, 2, 100}) {
        for (const int bound : {-128, -9, 0, 10, 127}) {
          const std::string source = text(kLoop, bound, direction, step, start);
          const GraphPtr graph = formats::read_hlo_text(source).entry;
          ASSERT_EQ(trip_count(*graph->results[0].node), simulate(start, step, direction, bound)) << source;
        }
      }
    }
  }
}

TEST(Reducer, KnowsIdentitiesAndCombiners) {
  EXPECT_EQ(to_string(*identity_of(Op::Add, F32)), "-0");
  EXPECT_EQ(to_string(*identity_of(Op::Maximum, F8E4M3FN)), "-448");
  EXPECT_EQ(to_string(*identity_of(Op::Minimum, S4)), "7");
  EXPECT_EQ(to_string(*identity_of(Op::And, Pred)), "true");
  EXPECT_FALSE(identity_of(Op::Add, F8E8M0FNU));
  EXPECT_TRUE(combiner_of(*combining_region(Op::Maximum, Pred)) == Op::Or);
  EXPECT_FALSE(combiner_of(*combining_region(Op::Subtract, F32)));
}

TEST(Reducer, RecognisesArgmaxOnlyIfTiesGoToTheLowerIndex) {
  const auto extremum_of = [](std::string_view better, std::string_view tie) {
    constexpr std::string_view kRegion = R"(f {{
      v = f32[] parameter(0)  i = s32[] parameter(1)  w = f32[] parameter(2)  j = s32[] parameter(3)
      better = compare(v, w), direction={}  nan = compare(v, v), direction=NE  wins = or(better, nan)
      equal = compare(v, w), direction=EQ  first = compare(i, j), direction={}
      y = tuple(select(wins, v, w), select(or(wins, and(equal, first)), i, j)) }})";
    return arg_extremum_of(*formats::read_hlo_text(text(kRegion, better, tie)).entry);
  };
  EXPECT_TRUE(extremum_of("GT", "LT") == Extremum::Maximum);
  EXPECT_TRUE(extremum_of("LT", "LT") == Extremum::Minimum);
  EXPECT_FALSE(extremum_of("GT", "GT"));
  EXPECT_FALSE(extremum_of("GE", "LT"));
}

}  // namespace
}  // namespace rabbet
