// The differential test shows that plans are right. These show that they are good.

#include "plan/plan.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "formats/hlo_text.h"

namespace rabbet::plan {
namespace {

constexpr std::string_view kRegions = R"(
  sum { a = f32[] parameter(0)  b = f32[] parameter(1)  ROOT c = f32[] add(a, b) }
  largest { a = f32[] parameter(0)  b = f32[] parameter(1)  ROOT c = f32[] maximum(a, b) }
)";

struct Planned {
  explicit Planned(std::string_view entry, std::string_view regions = "", std::vector<Alias> aliases = {})
      : module(formats::read_hlo_text(text("{}{} ENTRY main {{ {} }}", kRegions, regions, entry))) {
    module.aliases = std::move(aliases);
    program = plan_program(module, {});
  }

  const Plan& body() const {
    return std::ranges::find(program.entry.steps, Op::While, [](const Step& step) { return step.node->op; })
        ->regions[1];
  }

  Module module;
  ProgramPlan program;
};

std::vector<Nest> nests_of(const Plan& plan) {
  std::vector<Nest> nests;
  for (const Step& step : plan.steps) {
    if (step.nest.has_value()) nests.push_back(step.nest.value());
  }
  return nests;
}

size_t copies_in(const Plan& plan) {
  size_t count = plan.copies.size();
  for (const Step& step : plan.steps) count += step.copies.size();
  return count;
}

// A loop over (i, x), whose body makes `next` of them.
Planned loop_over(std::string_view type, std::string_view body) {
  const std::string state = text(
      "s = (s32[], {0}) parameter(0)  i = s32[] get-tuple-element(s), index=0 "
      "x = {0} get-tuple-element(s), index=1",
      type);
  return Planned(
      text("x = {0} parameter(0)  i = s32[] parameter(1)  t = (s32[], {0}) tuple(i, x) "
           "ROOT w = (s32[], {0}) while(t), condition=test, body=step",
           type),
      text("test {{ {0}  n = s32[] constant(99)  ROOT c = pred[] compare(i, n), direction=LT }} "
           "step {{ {0}  one = s32[] constant(1)  j = s32[] add(i, one) {2} ROOT t = (s32[], {1}) tuple(j, next) }}",
           state, type, body));
}

TEST(Index, ReshapesCancel) {
  IndexSpace space;
  const Index offset = space.variable(0, 360);
  EXPECT_EQ(flatten(unflatten(space, offset, Dims{3, 8, 15}), Dims{3, 8, 15}), offset);
}

TEST(Index, QuotientsAndClampsKeepTheirValuesAndRanges) {
  IndexSpace space;
  const Index x = space.variable(0, 7) * 12 - space.variable(1, 5) * 3 + 2;
  for (int64_t divisor = 1; divisor < 30; ++divisor) {
    const Index index = space.quotient(space.quotient(x, 2) + space.clamp(x, 40), divisor);
    Dims at(2);
    do {
      const int64_t value = at[0] * 12 - at[1] * 3 + 2;
      const double sum =
          std::floor(static_cast<double>(value) / 2) + std::clamp<double>(static_cast<double>(value), 0, 40);
      const auto expected = static_cast<int64_t>(std::floor(sum / static_cast<double>(divisor)));
      const Index actual = space.substitute(index, [&](const Atom& atom) {
        return atom.kind == Atom::Kind::Variable ? std::optional<Index>(at[atom.number]) : std::nullopt;
      });
      ASSERT_EQ(actual, expected) << to_string(index);
      ASSERT_TRUE(index.range().low <= expected && expected <= index.range().high);
    } while (advance(at, Dims{7, 5}));
  }
}

// Each round multiplies the coefficients by a tenth of the size, so they soon pass 64 bits.
TEST(Index, KeepsItsValueWhenCoefficientsWrap) {
  for (const int64_t size : {int64_t{1'000'000}, int64_t{1'000'000'000'000'000}}) {
    IndexSpace space;
    Index index = space.variable(0, size);
    const Dims places = {0, 1, 9, 12345, size / 3, size - 1};
    Dims expected = places;
    for (int round = 0; round < 8; ++round) {
      const Point point = unflatten(space, index, Dims{size / 10, 10});
      index = flatten({point[1], point[0]}, Dims{10, size / 10});
      EXPECT_TRUE(index.range().is_below(size));
      for (size_t i = 0; i < places.size(); ++i) {
        expected[i] = expected[i] % 10 * (size / 10) + expected[i] / 10;
        const auto place = [&](const Atom& atom) {
          return atom.kind == Atom::Kind::Variable ? std::optional<Index>(places[i]) : std::nullopt;
        };
        EXPECT_EQ(space.substitute(index, place), expected[i]) << "round " << round;
      }
    }
  }
}

TEST(Fusion, AChainOfShufflesIsStoredEveryFewRounds) {
  constexpr int kRounds = 60;
  std::string chain = "x0 = f32[50,30] parameter(0)";
  for (int i = 0; i < kRounds; ++i) {
    chain += text("  x{} = f32[50,30] transpose(f32[30,50] reshape(x{})), dimensions={{1,0}}", i + 1, i);
  }
  int stages = 0;
  const Planned planned(chain);
  for (const Nest& nest : nests_of(planned.program.entry)) {
    for (const Stage& stage : nest.stages) {
      ++stages;
      for (const Read& read : stage.reads) EXPECT_LT(read.offset.complexity(), 64);
    }
  }
  EXPECT_LE(stages, kRounds / 2);
}

TEST(Fusion, TinyArraysNeedNoLoopsOrMemory) {
  const Planned planned(R"(x = f32[4,8] parameter(0)  t = f32[8,4] transpose(x), dimensions={1,0}
    ROOT y = f32[4,4] dot(x, t), lhs_contracting_dims={1}, rhs_contracting_dims={0})");
  EXPECT_TRUE(nests_of(planned.program.entry).empty());
  EXPECT_EQ(planned.program.workspace_bytes, 0);
}

TEST(Fusion, PairwiseIntermediatesAreNeverStored) {
  const Planned planned(R"(x = f32[3000] parameter(0)  zero = f32[] constant(0)
    a = f32[3000,3000] broadcast(x), dimensions={0}  b = f32[3000,3000] broadcast(x), dimensions={1}
    d = f32[3000,3000] subtract(a, b)  e = f32[3000,3000] exponential(d)
    ROOT r = f32[3000] reduce(e, zero), dimensions={1}, to_apply=sum)");
  ASSERT_EQ(nests_of(planned.program.entry).size(), 1);
  EXPECT_TRUE(nests_of(planned.program.entry)[0].is_parallel);
  EXPECT_EQ(planned.program.workspace_bytes, 0);
}

TEST(Fusion, SoftmaxKeepsItsRowsInScratch) {
  const Planned planned(R"(x = f32[2000,900] parameter(0)  zero = f32[] constant(0)
    m = f32[2000] reduce(x, zero), dimensions={1}, to_apply=largest  mb = f32[2000,900] broadcast(m), dimensions={0}
    d = f32[2000,900] subtract(x, mb)  e = f32[2000,900] exponential(d)
    s = f32[2000] reduce(e, zero), dimensions={1}, to_apply=sum  sb = f32[2000,900] broadcast(s), dimensions={0}
    ROOT y = f32[2000,900] divide(e, sb))");
  EXPECT_EQ(nests_of(planned.program.entry).size(), 1);
  EXPECT_EQ(planned.program.workspace_bytes, 0);
}

TEST(Fusion, ACostlyValueIsStoredRatherThanRecomputed) {
  const Planned planned(R"(x = f32[100] parameter(0)  y = f32[50,100] parameter(1)  e = f32[100] exponential(x)
    b = f32[50,100] broadcast(e), dimensions={1}  ROOT z = f32[50,100] add(b, y))");
  EXPECT_EQ(nests_of(planned.program.entry).size(), 2);
}

TEST(Schedule, AProductFillsTheRegistersWithoutSpilling) {
  for (const int64_t rows : {3, 33, 600}) {
    for (const int64_t columns : {32, 48, 64}) {
      SCOPED_TRACE(text("{} by {}", rows, columns));
      const Planned planned(
          text("a = f32[{},300] parameter(0)  b = f32[300,{}] parameter(1) "
               "ROOT c = dot(a, b), lhs_contracting_dims={{1}}, rhs_contracting_dims={{0}}",
               rows, columns));
      const Loops points = nests_of(planned.program.entry)[0].stages[0].full.schedule.points;
      ASSERT_EQ(points.vector_loop(), 1);
      const int64_t tall = points.loops[0].unroll, wide = points.loops[1].unroll;
      EXPECT_GE(tall * wide, rows == 600 ? 8 : 6);
      EXPECT_LE(tall * wide + wide + 1, Target().vector_registers);
    }
  }
}

TEST(Schedule, ShortFloatSumsStayInOrder) {
  for (const int64_t terms : {32, 33}) {
    const Planned planned(
        text("x = f32[40,{}] parameter(0)  zero = f32[] constant(0) "
             "ROOT r = f32[40] reduce(x, zero), dimensions={{1}}, to_apply=sum",
             terms));
    EXPECT_EQ(nests_of(planned.program.entry)[0].stages[0].reassociates, terms > 32);
  }
}

TEST(Schedule, ALoopIsSplitWhereAStridedReadLeavesItsPadding) {
  // Elements 30 to 3029 are not padding. Every third from the front, those are 10 to 1009; from the back, 20 to 1019.
  for (const auto& [source, first] : {std::pair("padded", 10), {"reversed", 20}}) {
    const Planned planned(text(
        "x = f32[3000] parameter(0)  padded = f32[3090] pad(x, f32[] constant(0)), padding=30_60 "
        "reversed = f32[3090] reverse(padded), dimensions={{0}}  ROOT y = f32[1030] slice({}), slice={{[0:3090:3]}}",
        source));
    const std::vector<SplitPoint> expected = {{0, first}, {0, first + 1000}};
    EXPECT_EQ(nests_of(planned.program.entry).at(0).stages.at(0).split_points, expected) << source;
  }
}

TEST(Buffers, ALoopUpdatesInPlaceThoughItReadsFirst) {
  const Planned planned = loop_over("f32[9000]", R"(part = f32[100] dynamic-slice(x, j), dynamic_slice_sizes={100}
    next = f32[9000] dynamic-update-slice(x, part, i))");
  EXPECT_EQ(copies_in(planned.body()), 0);
  EXPECT_TRUE(planned.body().swaps.empty());
}

TEST(Buffers, AnUpdateMayReadOnlyTheElementsThatItReplaces) {
  for (const int first : {1, 0}) {
    const Planned planned =
        loop_over("f32[9000]", text("part = f32[8999] slice(x), slice={{[{}:{}]}} "
                                    "u = f32[8999] negate(part)  next = f32[9000] dynamic-update-slice(x, u, one)",
                                    first, first + 8999));
    EXPECT_EQ(copies_in(planned.body()), first == 1 ? 0 : 1);
  }
}

TEST(Buffers, ALoopThatMovesItsElementsSwapsTwoBuffers) {
  const Planned planned = loop_over("f32[9000]", "next = f32[9000] reverse(x), dimensions={0}");
  EXPECT_EQ(copies_in(planned.body()), 0);
  EXPECT_EQ(planned.body().swaps.size(), 1);
}

TEST(Buffers, OnlyADonatedArgumentIsUpdatedWithoutACopy) {
  const std::string_view entry = R"(x = f32[9000] parameter(0)  u = f32[3] parameter(1)  i = s32[] parameter(2)
    ROOT y = f32[9000] dynamic-update-slice(x, u, i))";
  EXPECT_EQ(copies_in(Planned(entry).program.entry), 1);
  EXPECT_EQ(copies_in(Planned(entry, "", {{0, 0}}).program.entry), 0);
}

TEST(Buffers, AScattersUnreadArrayIsFilledOnlyWhereUpdatesLand) {
  const Planned planned(
      R"(x = f32[9000] parameter(0)  i = s32[100,1] parameter(1)  u = f32[100] parameter(2)
      both = (f32[9000], f32[9000]) scatter(x, f32[9000] broadcast(f32[] constant(0)), i, u, u), update_window_dims={},
          inserted_window_dims={0}, scatter_dims_to_operand_dims={0}, index_vector_dim=1, to_apply=pairs
      y = f32[9000] get-tuple-element(both), index=0)",
      R"(pairs { a = f32[] parameter(0)  b = f32[] parameter(1)  c = f32[] parameter(2)  d = f32[] parameter(3)
          ROOT t = (f32[], f32[]) tuple(add(a, b), add(c, d)) })",
      {{0, 0}});
  for (const Step& step : planned.program.entry.steps) EXPECT_TRUE(step.copies.empty());
}

TEST(Order, WhatOnlyTakesMemoryWaitsUntilItIsNeeded) {
  constexpr int kLayers = 10;
  std::string entry = "y0 = f32[64,64] parameter(0)\n";
  for (int i = 1; i <= kLayers; ++i)
    entry += text("w{0} = f32[64,64] parameter({0})  e{0} = f32[64,64] exponential(w{0})\n", i);
  for (int i = 1; i <= kLayers; ++i) {
    entry +=
        text("y{0} = f32[64,64] dot(y{1}, e{0}), lhs_contracting_dims={{1}}, rhs_contracting_dims={{0}}\n", i, i - 1);
  }
  EXPECT_LT(Planned(entry).program.workspace_bytes, 4 * 64 * 64 * 4);
}

TEST(Plan, ForksOnlyNestsThatAreIndependent) {
  const Planned planned(R"(
      x = f32[50000] parameter(0)  y = f32[40000] parameter(1)
      a = sine(x)  b = cosine(y)
      mirrored = reverse(a), dimensions={0}
      c = tanh(mirrored)
      ROOT r = tuple(a, b, c))");
  std::vector<Branching> parts;
  for (const Step& step : planned.program.entry.steps) {
    if (step.nest) parts.push_back(step.branching);
  }
  EXPECT_EQ(parts, (std::vector{Branching::Forks, Branching::Joins, Branching::None}));
}

TEST(Plan, NestsHaveOneFormOnlyIfTheyDoTheSameWork) {
  const Planned planned(R"(
      a = f32[90,90] parameter(0)  b = f32[90,90] parameter(1)  c = f32[90,90] parameter(2)  d = f32[90,90] parameter(3)
      first = f32[90,89] slice(subtract(a, b)), slice={[0:90], [0:89]}
      same = f32[90,89] slice(subtract(c, d)), slice={[0:90], [0:89]}
      shifted = f32[90,89] slice(subtract(b, c)), slice={[0:90], [1:90]}
      added = f32[90,89] slice(add(a, b)), slice={[0:90], [0:89]}
      aliased = f32[90,89] slice(subtract(a, a)), slice={[0:90], [0:89]}
      ROOT r = tuple(first, same, shifted, added, aliased))");
  Dims forms;
  for (const Value result : planned.module.entry->results)
    forms.push_back(std::ranges::find(planned.program.entry.steps, result.node, &Step::node)->nest.value().form);
  EXPECT_EQ(forms[0], forms[1]);
  EXPECT_EQ(std::set(forms.begin(), forms.end()).size(), 4);
}

}  // namespace
}  // namespace rabbet::plan
