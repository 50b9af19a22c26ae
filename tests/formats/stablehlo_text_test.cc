#include "formats/stablehlo_text.h"

#include <gmock/gmock.h>

#include <fstream>
#include <iterator>

#include "eval/evaluate.h"
#include "formats/hlo_text.h"
#include "formats/jax_export.h"
#include "formats/stablehlo_bytecode.h"
#include "passes/passes.h"
#include "testing/errors.h"

namespace rabbet::formats {
namespace {

using ::testing::ElementsAre;
using testing::error_of;
using ::testing::HasSubstr;
using enum ElementType;

std::string artifact(const std::string& name) {
  std::ifstream file(RABBET_TEST_DIR "/artifacts/" + name, std::ios::binary);
  EXPECT_TRUE(file) << name;
  return {std::istreambuf_iterator<char>(file), {}};
}

Module read(std::string_view source, const std::optional<std::vector<Type>>& arguments = std::nullopt) {
  Module module = read_stablehlo_text({source}, "f.mlir", arguments).at(0);
  verify(module);
  return module;
}

std::string results_of(const Module& module, const std::vector<Literal>& arguments = {}) {
  return join(eval::evaluate(*passes::expand_intrinsics(module.entry), arguments), " ");
}

std::string in_main(std::string_view body) {
  return text("func.func @main(%x: tensor<2xf32>) {{\n{}\nreturn\n}}", body);
}

std::string repeated(std::string_view part, int count) { return join(std::vector(count, part), ""); }

Literal counting(int64_t count) {
  Literal literal({F32, {count}});
  for (int64_t i = 0; i < count; ++i) literal.set_bits(i, encode_float(F32, static_cast<double>(i)));
  return literal;
}

// The bytecode is what MLIR's own parser made of the text.
TEST(StablehloText, DescribesWhatBytecodeDoes) {
  for (const std::string name : {"constants", "signature"}) {
    const Module ours = read(artifact(name + ".mlir")), theirs = read_stablehlo_bytecode(artifact(name + ".bc"));
    EXPECT_EQ(print_hlo_text(ours.entry), print_hlo_text(theirs.entry)) << name;
    EXPECT_EQ(std::tie(ours.parameters, ours.results, ours.aliases, ours.parameter_trees, ours.result_tree),
              std::tie(theirs.parameters, theirs.results, theirs.aliases, theirs.parameter_trees, theirs.result_tree))
        << name;
  }
}

TEST(StablehloText, ComputesWhatBytecodeDoes) {
  for (const std::string name : {"ops", "pretty", "regions"}) {
    const Module ours = read(artifact(name + ".mlir"));
    std::vector<Literal> arguments;
    for (const Type& type : ours.entry->parameter_types()) {
      Literal& argument = arguments.emplace_back(type);
      for (int64_t i = 0; i < type.size(); ++i)
        argument.set_bits(i, Literal::scalar(type.element, (5 * i + 3) % 7 + 1).bits(0));
    }
    EXPECT_EQ(results_of(ours, arguments), results_of(read_stablehlo_bytecode(artifact(name + ".bc")), arguments))
        << name;
  }
}

TEST(StablehloText, SplitsChunksAndCountsTheirLines) {
  const std::vector<Chunk> chunks =
      split_chunks("\xEF\xBB\xBF// RUN: this\r\n// -----\r\na\r\n// ------\n  // ----- \n\n// -----\nb");
  ASSERT_EQ(chunks.size(), 2);
  EXPECT_EQ(chunks[0].text, "a\r\n// ------\n");
  EXPECT_EQ(chunks[0].first_line, 3);
  EXPECT_THAT(error_of([&] { read_stablehlo_text(chunks[1], "f.mlir"); }), HasSubstr("f.mlir:8:1: expected an op"));
}

TEST(StablehloText, WithoutMainEachUncalledFunctionIsAProgram) {
  const auto names = [](const std::string& source) {
    std::vector<std::string> found;
    for (const Module& module : read_stablehlo_text({source}, "")) found.push_back(module.name);
    return found;
  };
  const std::string functions = R"(
    func.func @a() { call @b() : () -> ()  return }
    func.func @b() { return }
    func.func @c() { return }
    func.func private @declared(tensor<f32>) -> tensor<f32>
  )";
  EXPECT_THAT(names(functions), ElementsAre("a", "c"));
  EXPECT_THAT(names("module @all {" + functions + "func.func @main() { return } }"), ElementsAre("all"));
}

TEST(StablehloText, OpsKeepTheirPlaceAndName) {
  const Module module = read(R"(func.func @main(%x: tensor<f32> loc("x")) -> tensor<f32> {
    %y = stablehlo.sine %x : tensor<f32> loc(#outer)
    return %y : tensor<f32> loc(unknown)
  } loc(#file)
  #file = loc("model.py":3:4 to :9)
  #inner = loc("jit(f)/sin"(#file))
  #outer = loc("sin:"(#inner)))");
  const Location& where = module.entry->results[0]->location;
  EXPECT_EQ(to_string(where), "f.mlir:2:5");
  EXPECT_EQ(where->name, "jit(f)/sin");
}

TEST(StablehloText, ChecksBecomeCustomCalls) {
  const Module module = read(in_main(R"(
    check.expect_almost_eq_const %x, dense<[1.0, 2.0]> : tensor<2xf32>, tolerance = 0.5
    check.expect_almost_eq %x, %x : tensor<2xf32>
    check.expect_close %x, %x, max_ulp_difference = 18446744073709551615 : tensor<2xf32>, tensor<2xf32>
    check.expect_eq_const %x, dense<7.0> : tensor<2xf32>)"));
  std::vector<std::string> calls;
  const auto note = [&](const Node& node, std::span<void* const> buffers) {
    const auto& call = node.attrs<CustomCallAttrs>();
    std::string& line = calls.emplace_back(text("{} {}", call.target, static_cast<float*>(buffers[1])[1]));
    for (const ConfigEntry& entry : call.config) line += text(" {}={}", entry.name, std::get<Literal>(entry.value));
  };
  eval::evaluate(*module.entry, std::vector{counting(2)}, {note});
  EXPECT_THAT(calls, ElementsAre("check.expect_almost_eq 2 tolerance=0.5", "check.expect_almost_eq 1 tolerance=1e-04",
                                 "check.expect_close 1 max_ulp_difference=18446744073709551615 min_ulp_difference=0",
                                 "check.expect_eq 7"));
}

TEST(StablehloText, ReportsMistakesWhereTheyAre) {
  const std::pair<std::string, std::string_view> cases[] = {
      {"%y = stablehlo.add %x, %z : tensor<2xf32>", "2:24: %z is not defined"},
      {"%y = stablehlo.negate %x#1 : tensor<2xf32>", "2:23: %x has no result 1"},
      {"%x = stablehlo.negate %x : tensor<2xf32>", "2:1: %x is defined twice"},
      {"%y:2 = stablehlo.negate %x : tensor<2xf32>", "2:1: stablehlo.negate has 1 results, but 2 are named"},
      {"%y = stablehlo.negate %x : (tensor<?xf32>) -> tensor<2xf32>", "operand 0 is a f32[2], but is used as a f32[?]"},
      {"%y = stablehlo.negate %x : tensor<3xf32>", "2:1: negate: a value of type f32[2] is declared as f32[3]"},
      {"%y = stablehlo.reverse %x, axes = [0] : tensor<2xf32>", "2:28: expected an operand or a clause of"},
      {"%y = stablehlo.constant dense<[1, 2]> : tensor<3xi8>", "2:36: expected ',', as axis 0 of s8[3] has size 3"},
      {"%y = stablehlo.constant dense<[255, -129]> : tensor<2xi8>", "2:37: expected a value that s8 can hold"},
      {"%y = stablehlo.constant dense<-1> : tensor<ui8>", "2:31: expected a value that u8 can hold"},
      {"%y = stablehlo.constant dense<\"0x010203\"> : tensor<2xi8>", "2:31: a constant of type s8[2] cannot have 3"},
      {"%y = stablehlo.constant dense<[1]> : tensor<1000000000000xi8>", "2:31: the text is too short"},
      {"%y = stablehlo.negate %x {a = #b} : tensor<2xf32>", "2:32: #b is not defined"},
      {"%y = stablehlo.negate %x : tensor<" + repeated("1x", 257) + "f32>", "at most 256 axes"},
      {"%y = stablehlo.negate %x {a = " + repeated("[", 100000), "may nest at most 64 deep"},
      {"%y = stablehlo.negate %x : " + repeated("tuple<", 100000), "may nest at most 64 deep"},
      {repeated("\"stablehlo.case\"() ({", 100000), "regions may nest at most 500 deep"},
  };
  for (const auto& row : cases) EXPECT_THAT(error_of([&] { read(in_main(row.first)); }), HasSubstr(row.second));
}

TEST(StablehloText, NamesWhatItLacks) {
  const std::pair<std::string_view, std::string_view> cases[] = {
      {"%y = math.absf %x : tensor<2xf32>", "2:1: math.absf: this op is not supported"},
      {"%y = stablehlo.convert %x : (tensor<2xf32>) -> tensor<2xf80>", "no support for f80"},
      {"%y = stablehlo.uniform_quantize %x : (tensor<2xf32>) -> tensor<2x!quant.any<i8:f32>>", "quantized"},
  };
  for (const auto& row : cases) {
    EXPECT_THAT(error_of([&] { read(in_main(row.first)); }, ErrorCode::Unimplemented), HasSubstr(row.second));
  }
}

TEST(StablehloText, AliasesCannotSpellAVastTree) {
  std::string source = "#a0 = 1\n";
  for (int i = 1; i < 30; ++i) source += text("#a{0} = [#a{1}, #a{1}, #a{1}]\n", i, i - 1);
  EXPECT_THAT(error_of([&] { read(source); }), HasSubstr("aliases make this text too long"));
}

TEST(StablehloText, RejectsEveryTruncation) {
  const std::string source = artifact("signature.mlir");
  for (size_t size = 0; size <= source.rfind('}'); ++size) {
    EXPECT_THROW(read(source.substr(0, size)), Error) << size;
  }
}

TEST(Chlo, ScansBackwardsWithACapture) {
  EXPECT_EQ(results_of(read(R"(func.func @main(%k: tensor<f32>) -> (tensor<3xf32>, tensor<f32>) {
    %x = stablehlo.constant dense<[1.0, 2.0, 3.0]> : tensor<3xf32>
    %r:2 = chlo.scan(%x) inits(%k) dimension=0 attributes {is_reverse = true} {
    ^bb0(%next: tensor<f32>, %carry: tensor<f32>):
      %scaled = stablehlo.multiply %carry, %k : tensor<f32>
      %sum = stablehlo.add %scaled, %next : tensor<f32>
      stablehlo.return %carry, %sum : tensor<f32>, tensor<f32>
    } : (tensor<3xf32>, tensor<f32>) -> (tensor<3xf32>, tensor<f32>)
    return %r#0, %r#1 : tensor<3xf32>, tensor<f32>
  })"),
                       {Literal::scalar(F32, 10)}),
            "{1032, 103, 10} 10321");
}

TEST(Chlo, AnAssociativeScanNeedsNoLoop) {
  for (const bool is_associative : {true, false}) {
    const Module module = read(text(R"(func.func @main(%k: tensor<f32>) -> (tensor<3xf32>, tensor<f32>) {{
      %x = stablehlo.constant dense<[1.0, 2.0, 3.0]> : tensor<3xf32>
      %r:2 = chlo.scan(%x) inits(%k) dimension=0 attributes {{is_associative = {}}} {{
      ^bb0(%next: tensor<f32>, %carry: tensor<f32>):
        %sum = stablehlo.add %next, %carry : tensor<f32>
        stablehlo.return %sum, %sum : tensor<f32>, tensor<f32>
      }} : (tensor<3xf32>, tensor<f32>) -> (tensor<3xf32>, tensor<f32>)
      return %r#0, %r#1 : tensor<3xf32>, tensor<f32>
    }})",
                                    is_associative));
    EXPECT_EQ(module.entry->results[0].op(), is_associative ? Op::Scan : Op::While);
    EXPECT_EQ(results_of(module, {Literal::scalar(F32, 10)}), "{11, 13, 16} 16");
  }
}

TEST(Chlo, BroadcastsOperands) {
  EXPECT_EQ(results_of(read(R"(func.func @main(%x: tensor<2xf32>) -> (tensor<2x2xf32>, tensor<2x2xi1>) {
    %m = chlo.constant dense<[[10.0], [0.5]]> : tensor<2x1xf32>
    %a = chlo.broadcast_subtract %m, %x : (tensor<2x1xf32>, tensor<2xf32>) -> tensor<2x2xf32>
    %b = chlo.broadcast_compare %a, %x {broadcast_dimensions = array<i64: 0>, comparison_direction = #chlo<comparison_direction GT>}
      : (tensor<2x2xf32>, tensor<2xf32>) -> tensor<2x2xi1>
    return %a, %b : tensor<2x2xf32>, tensor<2x2xi1>
  })"),
                       {counting(2)}),
            "{ {10, 9}, {0.5, -0.5} } { {true, true}, {false, false} }");
}

TEST(Chlo, MultipliesRaggedRowsOrSums) {
  EXPECT_EQ(results_of(read(R"(func.func @main() -> (tensor<4x1xi32>, tensor<2x1x1xi32>) {
    %x = stablehlo.constant dense<[[1], [2], [3], [4]]> : tensor<4x1xi32>
    %w = stablehlo.constant dense<[[[10]], [[100]]]> : tensor<2x1x1xi32>
    %sizes = stablehlo.constant dense<[1, 2]> : tensor<2xi32>
    %a = "chlo.ragged_dot"(%x, %w, %sizes) {ragged_dot_dimension_numbers = #chlo.ragged_dot<
      lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [1], lhs_ragged_dimensions = [0],
      rhs_group_dimensions = [0]>} : (tensor<4x1xi32>, tensor<2x1x1xi32>, tensor<2xi32>) -> tensor<4x1xi32>
    %b = "chlo.ragged_dot"(%x, %x, %sizes) {ragged_dot_dimension_numbers = #chlo.ragged_dot<
      lhs_contracting_dimensions = [0], rhs_contracting_dimensions = [0], lhs_ragged_dimensions = [0]>}
      : (tensor<4x1xi32>, tensor<4x1xi32>, tensor<2xi32>) -> tensor<2x1x1xi32>
    return %a, %b : tensor<4x1xi32>, tensor<2x1x1xi32>
  })")),
            "{ {10}, {200}, {300}, {0} } { { {1} }, { {13} } }");
}

TEST(JaxExport, IsToldFromOtherFiles) {
  EXPECT_TRUE(is_jax_export(artifact("pairwise_sums.export")));
  for (const char* other : {"ops.bc", "ops.hlo", "ops.mlir"}) EXPECT_FALSE(is_jax_export(artifact(other))) << other;
  EXPECT_FALSE(is_jax_export(""));
}

// The function is in make.py. On the first of its two platforms it negates the sums.
TEST(JaxExport, TakesShapesFromArgumentsAndPicksTheCpu) {
  const std::string bytes = artifact("pairwise_sums.export");
  const auto run = [&](int64_t size) {
    return results_of(read_jax_export(bytes, {std::vector<Type>{{F32, {size}}}}), {counting(size)});
  };
  EXPECT_EQ(run(2), "{1}");
  EXPECT_EQ(run(6), "{1, 5, 9}");
  EXPECT_THAT(error_of([&] { run(5); }), HasSubstr("Division had remainder 1 when computing the value of 'n'"));
  EXPECT_THAT(error_of([&] { read_jax_export(bytes); }, ErrorCode::Unimplemented),
              HasSubstr("parameter 0 is a f32[?]"));
}

}  // namespace
}  // namespace rabbet::formats
