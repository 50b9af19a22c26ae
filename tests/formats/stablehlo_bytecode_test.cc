#include "formats/stablehlo_bytecode.h"

#include <gmock/gmock.h>

#include <fstream>
#include <iterator>
#include <random>

namespace rabbet::formats {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using enum ElementType;

// The programs are the .mlir files beside the artifacts.
std::string artifact(std::string_view name) {
  std::ifstream file(text("{}/artifacts/{}.bc", RABBET_TEST_DIR, name), std::ios::binary);
  EXPECT_TRUE(file) << name;
  return {std::istreambuf_iterator<char>(file), {}};
}

Module read(std::string_view name) {
  Module module = read_stablehlo_bytecode(artifact(name));
  verify(module);
  return module;
}

const Node& first(const Graph& graph, Op op) {
  for (const auto& node : graph.nodes) {
    if (node->op == op) return *node;
  }
  throw bug("{} has no {}", graph.name, op);
}

std::optional<Error> error_of(std::string_view bytes) {
  try {
    verify(read_stablehlo_bytecode(bytes));
  } catch (const Error& error) {
    return error;
  }
  return {};
}

class StablehloRegions : public testing::TestWithParam<const char*> {
 protected:
  const Module module_ = read(GetParam());
  const Graph& entry_ = *module_.entry;
};
INSTANTIATE_TEST_SUITE_P(Versions, StablehloRegions, testing::Values("regions", "regions-0.14.0", "regions-0.9.0"));

TEST_P(StablehloRegions, LoopCarriesCapturedValuesButNotConstants) {
  const Node& loop = first(entry_, Op::While);
  ASSERT_EQ(loop.operands.size(), 3);
  EXPECT_EQ(loop.operand(2), entry_.parameters[1]);
  const Graph& body = *loop.regions[1];
  EXPECT_EQ(body.results[2], body.parameters[2]);
  EXPECT_EQ(*splat_of(first(body, Op::Multiply).operand(1)), Literal::scalar(F32, 2));
}

TEST_P(StablehloRegions, IfPutsItsFalseBranchFirst) {
  const Node& branch = first(entry_, Op::Case);
  EXPECT_THAT(branch.operands,
              ElementsAre(entry_.parameters[2], entry_.parameters[0], first(entry_, Op::While).result(1)));
  EXPECT_EQ(branch.regions[0]->results[0], branch.regions[0]->parameters[1]);
  EXPECT_EQ(branch.regions[1]->results[0].op(), Op::Call);
}

TEST_P(StablehloRegions, FunctionsAndConstantsAreShared) {
  const Node& in_loop = first(*first(entry_, Op::While).regions[1], Op::Call);
  const Node& in_branch = first(*first(entry_, Op::Case).regions[1], Op::Call);
  EXPECT_EQ(in_loop.regions[0], in_branch.regions[0]);
  EXPECT_EQ(in_loop.operand(1)->attrs<Literal>().data(), in_branch.operand(1)->attrs<Literal>().data());
}

TEST_P(StablehloRegions, ReducerCopiesCapturedConstant) {
  const Graph& reducer = *first(entry_, Op::Reduce).regions[0];
  EXPECT_EQ(reducer.parameters.size(), 2);
  EXPECT_EQ(first(reducer, Op::Constant).attrs<Literal>(), Literal::scalar(F32, 9));
}

TEST(StablehloBytecode, DecodesConstants) {
  const Module module = read("constants");
  const Values& results = module.entry->results;
  const auto elements = [&](int i, int part = 0) {
    const auto& literal = results[i]->attrs<Literal>();
    std::vector<double> values(literal.type().size());
    for (size_t k = 0; k < values.size(); ++k) values[k] = literal.real(k, part);
    return values;
  };
  EXPECT_THAT(elements(0), ElementsAre(1, 0, 0));
  EXPECT_THAT(elements(1), ElementsAre(0, 1, 1, 0, 0, 0, 0, 0, 0, 1));
  EXPECT_EQ(*splat_of(results[2]), Literal::scalar(Pred, 1));
  EXPECT_EQ(*splat_of(results[3]), Literal::scalar(Pred, 1));
  EXPECT_THAT(elements(4), ElementsAre(-8, -1, 7));
  EXPECT_THAT(elements(5), ElementsAre(3, 1));
  EXPECT_THAT(elements(6), ElementsAre(-6, 0.5));
  EXPECT_THAT(elements(7), ElementsAre(1.5, -2));
  EXPECT_THAT(elements(8), ElementsAre(-1, 0x1p40));
  EXPECT_THAT(elements(9, 1), ElementsAre(2, 4));
  EXPECT_EQ(results[10].op(), Op::Broadcast);
  EXPECT_EQ(*splat_of(results[10]), Literal::scalar(F32, 0.25));
  EXPECT_EQ(results[11].type(), (Type{F32, {0, 3}}));
}

TEST(StablehloBytecode, DescribesSignature) {
  const Module module = read("signature");
  EXPECT_EQ(module.name, "jit_step");
  const Port donated{.donated = true};
  EXPECT_THAT(module.parameters, ElementsAre(donated, donated, Port{"pinned_host", true}, Port{}, Port{}));
  EXPECT_THAT(module.results, ElementsAre(Port{}, Port{}, Port{}, Port{"pinned_host"}));
  EXPECT_THAT(module.aliases, ElementsAre(Alias{.result = 0, .operand = 1}, Alias{.result = 1, .operand = 0}));
  const TupleTree leaf, single{false, {leaf}};
  EXPECT_THAT(module.parameter_trees, ElementsAre(leaf, leaf, leaf, TupleTree{false, {leaf, single}}));
  EXPECT_THAT(module.result_tree.children, ElementsAre(leaf, leaf, single, leaf));
  EXPECT_EQ(module.entry->results[2], module.entry->parameters[4]);
}

TEST(StablehloBytecode, ReadsTypedCustomCall) {
  const Module module = read("signature");
  const auto& call = first(*module.entry, Op::CustomCall).attrs<CustomCallAttrs>();
  const Config config = {{"fast", Literal::scalar(Pred, 1)},  {"inner", Config{{"depth", Literal::scalar(S64, 2)}}},
                         {"mode", std::string("lower")},      {"scale", Literal::scalar(F64, 0.5)},
                         {"shift", Literal::scalar(S32, -3)}, {"sizes", Literal::of<int64_t>({S64, {2}}, Dims{7, 7})},
                         {"uplo", Literal::scalar(U8, 76)}};
  EXPECT_EQ(call, (CustomCallAttrs{.target = "solve",
                                   .config = config,
                                   .has_side_effect = true,
                                   .operand_layouts = {{0}, {0, 1}},
                                   .result_layouts = {{}, {0, 1}},
                                   .aliases = {{.result = 1, .operand = 1}}}));
}

TEST(StablehloBytecode, KeepsInnermostSourceLine) {
  const Module module = read("signature");
  const Node& sine = first(*module.entry, Op::Sin);
  EXPECT_EQ(sine.operand(0), module.entry->parameters[0]);
  EXPECT_THAT(to_string(sine.location), HasSubstr("model.py:12:4"));
  EXPECT_EQ(sine.location->name, "jit(step)/sin");
  const Node& cosine = first(*first(*module.entry, Op::Call).regions[0], Op::Cos);
  EXPECT_THAT(to_string(cosine.location), HasSubstr("train.py:41:2"));
}

TEST(StablehloBytecode, ComputesShapesFromConstants) {
  EXPECT_EQ(read("ops").entry->results.back().type(), (Type{F32, {12, 2}}));
}

TEST(StablehloBytecode, RejectsOtherFormats) {
  EXPECT_THAT(error_of("module {}").value().message(), HasSubstr("not MLIR bytecode"));
  std::string newer = artifact("ops");
  newer[4] = 50 << 1 | 1;
  EXPECT_EQ(error_of(newer).value().code(), ErrorCode::Unimplemented);
}

constexpr const char* kArtifacts[] = {"constants", "ops", "regions", "regions-0.9.0", "signature"};

TEST(StablehloBytecode, RejectsEveryTruncation) {
  for (const char* name : kArtifacts) {
    const std::string bytes = artifact(name);
    for (size_t size = 0; size < bytes.size(); ++size) {
      EXPECT_EQ(error_of(bytes.substr(0, size)).value().code(), ErrorCode::InvalidArgument) << name << " at " << size;
    }
  }
}

// Damage either leaves a valid program or is reported as the input's fault.
TEST(StablehloBytecode, SurvivesCorruption) {
  constexpr int kTrials = 2000;
  std::mt19937 random(1);
  for (const char* name : kArtifacts) {
    const std::string original = artifact(name);
    int rejected = 0;
    for (int trial = 0; trial < kTrials; ++trial) {
      std::string bytes = original;
      for (int edits = 1 + trial % 3; edits > 0; --edits) {
        char& byte = bytes[random() % bytes.size()];
        byte = static_cast<char>(trial % 2 == 0 ? random() : byte ^ 1 << random() % 8);
      }
      const std::optional<Error> error = error_of(bytes);
      if (!error) continue;
      ++rejected;
      EXPECT_NE(error->code(), ErrorCode::Internal) << name << ", trial " << trial << ": " << error->what();
    }
    EXPECT_GT(rejected, kTrials / 2) << name;
  }
}

}  // namespace
}  // namespace rabbet::formats
