#include "formats/hlo_text.h"

#include <gmock/gmock.h>

#include <fstream>

#include "eval/evaluate.h"
#include "ir/builder.h"
#include "passes/passes.h"
#include "testing/compare.h"
#include "testing/errors.h"
#include "testing/random.h"

namespace rabbet::formats {
namespace {

using testing::difference;
using testing::error_of;
using ::testing::HasSubstr;

std::string sample() {
  std::string contents;
  std::getline(std::ifstream(RABBET_TEST_DIR "/artifacts/ops.hlo"), contents, '\0');
  return contents;
}

constexpr std::string_view kCallees = R"(
  add { a = s32[] parameter(0)  b = s32[] parameter(1)  c = add(a, b) }
  negated { a = s32[] parameter(0)  b = negate(a) }
  difference { p = (s32[], s32[]) parameter(0)  a = get-tuple-element(p), index=0  b = get-tuple-element(p), index=1
               c = subtract(a, b) }
  running { x = s32[] parameter(0)  c = s32[] parameter(1)  s = add(x, c)  r = tuple(s, s) }
  horner { x = s32[] parameter(0)  c = s32[] parameter(1)  r = tuple(c, add(x, multiply(c, s32[] constant(10)))) }
)";

GraphPtr graph_of(std::string_view body) { return read_hlo_text(text("{} main {{ {} }}", kCallees, body)).entry; }

std::vector<Literal> run(std::string_view body) { return eval::evaluate(*graph_of(body), {}); }

void expect_value(std::string_view body, std::string_view shape, std::string_view elements,
                  const testing::Tolerance& tolerance = {}) {
  EXPECT_EQ(difference(run(text("y = {} constant({})", shape, elements)), run(body), tolerance), "") << body;
}

// Returns the graph as it was read back.
GraphPtr expect_round_trip(const GraphPtr& graph) {
  const std::string printed = print_hlo_text(graph);
  const GraphPtr again = read_hlo_text(printed).entry;
  EXPECT_EQ(print_hlo_text(again), printed);
  return again;
}

TEST(HloText, PrintsAGraphWithItsTuplesPutBack) {
  EXPECT_EQ(print_hlo_text(graph_of("x = f32[3] parameter(0)  y = topk(negate(x)), k=2")), R"(HloModule main

ENTRY %main.7 {
  %parameter.1 = f32[3] parameter(0)
  %negate.2 = f32[3] negate(%parameter.1)
  %topk.3 = (f32[2], s32[2]) topk(%negate.2), k=2, largest=true
  %get-tuple-element.4 = f32[2] get-tuple-element(%topk.3), index=0
  %get-tuple-element.5 = s32[2] get-tuple-element(%topk.3), index=1
  ROOT %tuple.6 = (f32[2], s32[2]) tuple(%get-tuple-element.4, %get-tuple-element.5)
}
)");
}

TEST(HloText, ARoundTripKeepsEveryAttributeAndTheSignature) {
  const Module module = read_hlo_text(sample());
  const Module again = read_hlo_text(print_hlo_text(module));
  ASSERT_EQ(again.entry->nodes.size(), module.entry->nodes.size());
  for (const auto& node : module.entry->nodes) {
    EXPECT_TRUE(again.entry->nodes[node->id]->attributes == node->attributes) << to_string(node->op);
  }
  EXPECT_EQ(again.name, "ops");
  EXPECT_EQ(again.entry->parameters[0]->location->name, "x \"quoted\"");
  EXPECT_TRUE(again.parameter_trees == module.parameter_trees && again.result_tree == module.result_tree);
  for (const int i : {0, 1, 2}) EXPECT_EQ(again.parameters.at(i).donated, i != 1);
  EXPECT_EQ(again.parameters[0].name, "x \"quoted\"");
  EXPECT_TRUE(again.aliases == (std::vector<Alias>{{0, 0}, {18, 2}}));

  testing::Random random(1);
  std::vector<Literal> arguments;
  for (const Type& type : module.entry->parameter_types()) arguments.push_back(random_integers(random, type, 0, 2));
  const auto results = [&](const Module& of) {
    return eval::evaluate(*passes::expand_intrinsics(of.entry), arguments);
  };
  EXPECT_EQ(difference(results(module), results(again)), "");
}

TEST(HloText, ARoundTripKeepsTheBitsOfConstants) {
  testing::Random random(2);
  for (int i = 0; i < static_cast<int>(ElementType::Token); ++i) {
    for (const Dims& dims : {Dims{}, Dims{2, 0, 3}, Dims{2, 3, 200}}) {
      const Literal literal = testing::generate_literal({static_cast<ElementType>(i), dims}, [&](ElementType part) {
        const uint64_t bits = random.chance(0.2) ? testing::edge_bits(random, part) : random.bits();
        return part == ElementType::Pred ? bits & 1 : bits;
      });
      Builder builder;
      const GraphPtr again = expect_round_trip(builder.finish({builder.constant(literal)}));
      EXPECT_TRUE(again->results[0]->attrs<Literal>() == literal) << to_string(literal.type());
    }
  }
}

TEST(HloText, ARoundTripKeepsCustomCalls) {
  const GraphPtr graph = graph_of(R"(
    x = f32[2,3] parameter(0)
    y = (f32[2,3]{0,1}, s32[]) custom-call(x), custom_call_target="a\"b", api_version=API_VERSION_TYPED_FFI,
        operand_layout_constraints={f32[2,3]{0,1}}, output_to_operand_aliasing={{0}: (0, {})},
        backend_config={z = "\00\FF", a = {flag = true, big = 1.0e20 : f32, nan = 0x7FC0 : bf16}, n = 200 : ui8,
                        "odd key" = array<i64: 1, -2>, w = dense<0.5> : tensor<2xf8E4M3FN>}
    z = () custom-call(y), custom_call_target="old", custom_call_has_side_effect=true, backend_config="\001\n")");
  const CustomCallAttrs& call = graph->nodes[1]->attrs<CustomCallAttrs>();
  EXPECT_EQ(call.target, "a\"b");
  EXPECT_EQ(call.result_layouts, (std::vector<Dims>{{0, 1}, {}}));
  ASSERT_EQ(call.config.size(), 5);
  EXPECT_TRUE(call.config[1] == (ConfigEntry{"n", Literal::scalar(ElementType::U8, 200)}));
  EXPECT_TRUE(call.config[4] == (ConfigEntry{"z", std::string("\0\xFF", 2)}));
  EXPECT_EQ(graph->nodes[2]->attrs<CustomCallAttrs>().opaque, "\1\n");
  const GraphPtr again = expect_round_trip(graph);
  for (const int i : {1, 2}) EXPECT_TRUE(again->nodes[i]->attributes == graph->nodes[i]->attributes);
}

TEST(HloText, ABackEndsRoutineIsPrintedButNotRead) {
  Builder builder;
  const RoutineAttrs routine = {"sort_rows", {4, -1}, {{0, 0}}};
  const Value x = builder.parameter({ElementType::F32, {4}});
  const Node& call = builder.add({.op = Op::Routine, .operands = {x}, .types = {x.type()}, .attributes = routine});
  const std::string printed = print_hlo_text(module_of(builder.finish(call.results())));
  EXPECT_THAT(printed, HasSubstr("rabbet_routine=\"4,-1\""));
  EXPECT_THAT(error_of([&] { read_hlo_text(printed, "f"); }, ErrorCode::InvalidArgument),
              HasSubstr("cannot be read back"));
}

TEST(HloText, ARoundTripKeepsWhatHloLacks) {
  for (const std::string_view shape : {"s32[5]", "s32[5,2]"}) {
    const GraphPtr scan = graph_of(text(
        "x = {} parameter(0)  y = scan(x, s32[] constant(7)), dimensions={{0}}, is_reverse=true, to_apply=add", shape));
    EXPECT_EQ(expect_round_trip(scan)->results[0].op(), Op::Scan);
  }
}

TEST(HloText, ReadsWhatXlaDumps) {
  const Module module = read_hlo_text(
      "\xEF\xBB\xBFHloModule m, is_scheduled=true, entry_computation_layout={(f32[2]{0})->f32[2]{0}}\r\n"
      "FileNames\r\n1 \"f.py\"\r\nStackFrames\r\n1 {file_location_id=1 parent_frame_id=1}\r\n"
      "ENTRY %e (x: f32[2]) -> f32[2] {\r\n"
      "  %x = f32[2]{0:T(128)S(1)} parameter(0), sharding={devices=[1]<=[1]} /* a } */\r\n"
      "  ROOT %y = f32[2]{0} sine(/*index=0*/f32[2]{0} %x), metadata={op_name=\"jit(f)/sin\" stack_frame_id=1}\r\n"
      "  %unused = f32[2] cosine(%x), control-predecessors={%y}, backend_config={\"a\":[\"}\"]}\r\n}\r\n",
      "m.hlo");
  const Value result = module.entry->results[0];
  EXPECT_EQ(result.op(), Op::Sin);
  EXPECT_EQ(to_string(result->location), "m.hlo:8:8");
  EXPECT_EQ(result->location->name, "jit(f)/sin");
}

TEST(HloText, BitcastFollowsTheLayouts) {
  const std::string x = "x = s8[2,3]{0,1} constant({ {1, 2, 3}, {4, 5, 6} })";
  expect_value(x + " y = s8[6] bitcast(x)", "s8[6]", "{1, 4, 2, 5, 3, 6}");
  expect_value(x + " y = s8[3,1,2]{1,2,0} bitcast(x)", "s8[3,1,2]", "{ {{1, 4}}, {{2, 5}}, {{3, 6}} }");
  expect_value(x + " y = s8[3,2]{0,1} bitcast(x)", "s8[3,2]", "{ {1, 5}, {4, 3}, {2, 6} }");
  expect_value(x + " y = u16[3] bitcast(x)", "u16[3]", "{1025, 1282, 1539}");
}

TEST(HloText, AShapeThatStartsLikeAnEarlierOneIsItsOwn) {
  const std::string elements = "constant({ {1, 2, 3}, {4, 5, 6} })";
  for (const std::string_view by_columns :
       {"s8[2,3] {0,1}", "s8[2,3]/* */{0,1}", "s8[2,3]{0,1:S(1)}", "s8[2,3]{0, 1}"}) {
    const std::string both = text("r = s8[2,3] {0} c = {1} {0} s = s8[2,3] {0} d = {1} {0}", elements, by_columns);
    expect_value(both + " y = s8[6] bitcast(s)", "s8[6]", "{1, 2, 3, 4, 5, 6}");
    expect_value(both + " y = s8[6] bitcast(d)", "s8[6]", "{1, 4, 2, 5, 3, 6}");
  }
}

TEST(HloText, LinesAreCountedInsideStringsAndValues) {
  const Module module = read_hlo_text(
      "f { x = f32[] parameter(0), metadata={op_name=\"a\nb\"}, backend_config={\n}\n  y = sine(x) }", "f");
  EXPECT_EQ(to_string(module.entry->results[0]->location), "f:4:3");
}

TEST(HloText, AliasesFindTheirArraysInNestedTuples) {
  const Module module = read_hlo_text(R"(
    HloModule m, input_output_alias={ {0,2}: (1, {0,2}), {1}: (0, {}) }
    f { a = f32[] parameter(0)  p = ((s8[], (), f32[2]), s8[]) parameter(1)
        q = get-tuple-element(p), index=0  r = tuple(q, a) })");
  EXPECT_EQ(module.aliases, (std::vector<Alias>{{1, 2}, {2, 0}}));
}

TEST(HloText, BranchesKeepTheirOwnOperands) {
  const std::string operands = "a = s32[] constant(5)  p = (s32[], s32[]) constant((9, 2))";
  const std::string branches = "true_computation=negated, false_computation=difference";
  expect_value(operands + " y = conditional(pred[] constant(true), a, p), " + branches, "s32[]", "-5");
  expect_value(operands + " y = conditional(pred[] constant(false), a, p), " + branches, "s32[]", "7");
  expect_value(operands + " y = conditional(a, a, a, p), branch_computations={negated, negated, difference}", "s32[]",
               "7");
}

TEST(HloText, AnAssociativeScanNeedsNoLoop) {
  const std::string scan = R"(y = scan(s32[3] constant({1, 2, 3}), s32[] constant(4)), dimensions={0}, num_carries=1,
      to_apply=running, is_associative=)";
  EXPECT_EQ(graph_of(scan + "true")->results[0].op(), Op::Scan);
  EXPECT_EQ(graph_of(scan + "false")->results[0].op(), Op::While);
  expect_value(scan + "true", "(s32[3], s32[])", "({5, 7, 10}, 10)");
}

TEST(HloText, AScanOfSlicesIsALoop) {
  const std::string scan = "y = scan(s32[3] constant({1, 2, 3}), s32[] constant(4)), dimensions={0}, num_carries=1";
  expect_value(scan + ", to_apply=horner", "(s32[3], s32[])", "({4, 41, 412}, 4123)");
  expect_value(scan + ", to_apply=horner, is_reverse=true", "(s32[3], s32[])", "({432, 43, 4}, 4321)");
}

TEST(HloText, FusionsAndFutures) {
  const std::string x = "x = s32[] constant(5) ";
  expect_value(x + "y = fusion(x), kind=kLoop, calls={ a = s32[] parameter(0)  b = add(a, a) }", "s32[]", "10");
  expect_value(x + "f = ((s32[]), s32[], u32[]) async-start(x), calls=negated  y = async-done(f)", "s32[]", "-5");
  expect_value(x + "y = copy-done((s32[], s32[], u32[]) copy-start(x))", "s32[]", "5");
}

TEST(HloText, ADotAlgorithmRoundsTheOperands) {
  const std::string dot =
      "x = f32[1] constant({257})  y = f32[] dot(x, x), lhs_contracting_dims={0}, rhs_contracting_dims={0}, algorithm=";
  expect_value(dot + "dot_bf16_bf16_f32", "f32[]", "65536");
  expect_value(dot + "dot_bf16_bf16_f32_x3", "f32[]", "66049");
}

TEST(HloText, FormulasAgreeWithTheMathLibrary) {
  const std::pair<std::string_view, double (*)(double)> functions[] = {
      {"acos", std::acos},   {"acosh", std::acosh}, {"asin", std::asin}, {"asinh", std::asinh},
      {"atanh", std::atanh}, {"cosh", std::cosh},   {"sinh", std::sinh}};
  for (const auto& [name, function] : functions) {
    for (const ElementType element : {ElementType::BF16, ElementType::F32, ElementType::F64}) {
      const GraphPtr graph = graph_of(text("x = {}[] parameter(0)  y = {}(x)", element, name));
      for (const double size : {0.0, 1e-30, 1e-4, 0.3, 0.9999, 1.0, 1.0001, 5.0, 40.0, 89.0, 710.0, 1e30, 1e300}) {
        for (const Literal& x : {Literal::scalar(element, size), Literal::scalar(element, -size)}) {
          const Literal y = eval::evaluate(*graph, {&x, 1})[0];
          EXPECT_EQ(difference(Literal::scalar(element, function(x.real(0))), y, {.ulps = 3}), "")
              << name << " of " << x.real(0);
        }
      }
    }
  }
}

TEST(HloText, MulhiIsTheHighHalfOfTheProduct) {
  testing::Random random(3);
  for (const ElementType element : {ElementType::S4, ElementType::U8, ElementType::S64, ElementType::U64}) {
    const Type type = {element, {200}};
    const std::vector<Literal> x = {random_literal(random, type), random_literal(random, type)};
    Literal expected(type);
    const auto wide = [&](int operand, int64_t i) -> unsigned __int128 {
      return is(element, kSigned) ? __int128{x[operand].integer(i)} : __int128{x[operand].bits(i)};
    };
    for (int64_t i = 0; i < type.size(); ++i) expected.set_bits(i, wide(0, i) * wide(1, i) >> bit_width(element));
    const GraphPtr graph = graph_of(text("y = mulhi({0} parameter(0), {0} parameter(1))", type));
    EXPECT_EQ(difference(expected, eval::evaluate(*graph, x)[0]), "");
  }
}

std::string refusal(std::string_view line, ErrorCode code = ErrorCode::InvalidArgument) {
  return error_of([&] { read_hlo_text(text("f {{ x = f32[2] parameter(0)\n{}\n}}", line), "f"); }, code);
}

TEST(HloText, ErrorsSayWhereAndWhat) {
  const std::pair<std::string_view, std::string_view> cases[] = {
      {"y = add(x, z)", "f:2:12: no instruction before this is named 'z'"},
      {"y = add(x x)", "f:2:11: expected ',' or ')', got \"x\""},
      {"y = plus(x, x)", "f:2:1: no op is named 'plus'"},
      {"x = negate(x)", "f:2:1: 'x' is already defined"},
      {"y = f33[2] negate(x)", "f:2:5: expected an element type, got \"f33\""},
      {"y = f32[3] copy(x)", "f:2:1: copy: the result must be f32[2], but is declared as f32[3]"},
      {"y = f32[2]{1} copy(x)", "f:2:11: the layout {1} must name each axis of f32[2] once"},
      {"y = reverse(x)", "f:2:1: reverse: the attribute 'dimensions' is missing"},
      {"y = reverse(x), dimension={0}", "f:2:17: no attribute is named 'dimension'"},
      {"y = reshape(x)", "f:2:1: reshape: the result's shape cannot be inferred, so it must be written"},
      {"y = compare(x, x), direction=lt", "f:2:1: compare: direction must be one of EQ, NE, GE, GT, LE, LT, got lt"},
      {"y = compare(x, x), direction=LT, type=TOTAL",
       "f:2:1: compare: type must be one of TOTALORDER, FLOAT, SIGNED, UNSIGNED, got TOTAL"},
      {"y = negate(tuple(x))", "f:2:1: negate: operands must be arrays, got (f32[2])"},
      {"y = get-tuple-element(x), index=0", "f:2:1: get-tuple-element: f32[2] has no member 0"},
      {"y = call(x), to_apply=f", "f:2:23: no computation before this is named 'f'"},
      {"y = f32[] parameter(2)", "f:2:1: the 2 parameters of 'f' must be numbered from 0, each once; got 2"},
      {"y = s8[] constant(128)", "f:2:19: expected a value that s8 can hold, got \"128\""},
      {"y = f16[] constant(1e5)", "f:2:20: expected a value that f16 can hold, got \"1e5\""},
      {"y = s8[3] constant({1, 2})", "f:2:20: axis 0 of s8[3] has 3 elements, got 2"},
      {"y = s8[1] constant({1, 2})", "f:2:20: axis 0 of s8[1] has 1 elements, got more"},
      {"y = s8[9] constant({...})",
       "f:2:20: the elements of this s8[9] were left out; dump it again with XLA_FLAGS=--xla_dump_large_constants, or "
       "run it with --use_fake_data"},
      {"y = s8[99999999999] constant({1})", "f:2:30: the text is too short for the elements of s8[99999999999]"},
      {"/* y", "f:2:1: this comment never ends"},
  };
  for (const auto& [line, message] : cases) EXPECT_EQ(refusal(line), message);
}

TEST(HloText, GroupsOfDevicesInEachForm) {
  const auto groups_of = [](std::string_view written) {
    const std::string source =
        text("e {{ y = f32[2] collective-broadcast(f32[2] parameter(0)), replica_groups={} }}", written);
    return read_hlo_text(source).entry->results[0]->attrs<CollectiveAttrs>().groups;
  };
  const std::vector<Dims> expected = {{0, 2}, {1, 3}};
  for (const char* written : {"{{0,2},{1,3}}", "[2,2]<=[2,2]T(1,0)", "mesh['a'=2,'b'=2] {'a'}",
                              "mesh['a'=4] {'a':(1)2}", "mesh['a'=2,'b'=2], device_ids=(0,2,1,3) {'b'}"}) {
    EXPECT_EQ(groups_of(written), expected) << written;
  }
  for (const char* written :
       {"{{0,0}}", "[2,3]<=[4]", "[1,4]<=[2,2]T(0,0)", "[1,1]<=[9999999999]", "mesh['a'=2] {'a','a'}"}) {
    EXPECT_THROW(groups_of(written), Error) << written;
  }
}

TEST(HloText, OnlyACallerThatAsksGetsAResultOfDynamicSize) {
  const auto line = "n = s32[] parameter(1)  y = f32[<=2] set-dimension-size(x, n), dimensions={0}";
  EXPECT_THAT(refusal(line, ErrorCode::Unimplemented),
              HasSubstr("the size of result 0 along axis 0 depends on the data"));
}

TEST(HloText, WhatRabbetLacksIsUnimplemented) {
  for (const std::string_view line : {"y = f32[?] copy(x)", "y = f32[2]{0:T(8)} bitcast(x)"}) {
    EXPECT_THAT(refusal(line, ErrorCode::Unimplemented), HasSubstr("no support for")) << line;
  }
}

TEST(HloText, DeepNestingIsRefused) {
  for (const std::string_view opening : {"(", "negate(", "call(), to_apply={ z = "}) {
    std::string line = "y = ";
    for (int i = 0; i < 100000; ++i) line += opening;
    EXPECT_THAT(refusal(line), HasSubstr("may nest at most"));
  }
  std::string doublings = "t0 = tuple(x)";
  for (int i = 0; i < 60; ++i) doublings += text(" t{0} = tuple(t{1}, t{1})", i + 1, i);
  EXPECT_THAT(refusal(doublings), HasSubstr("hold at most"));
}

TEST(HloText, DamagedTextIsReadOrRefused) {
  constexpr std::string_view kScraps[] = {"",   "0",  "1",    "2",       "-1",  "9223372036854775807",
                                          ",",  "(",  ")",    "{",       "}",   "{}",
                                          "\"", "x",  "pair", "nothing", "add", "token",
                                          "0,", "/*", "\xFF"};
  const std::string sound = sample();
  testing::Random random(4);
  int refused = 0;
  for (int i = 0; i < 2000; ++i) {
    std::string damaged = sound;
    damaged.replace(random.between(0, std::ssize(sound) - 1), random.between(0, 3), random.one_of(kScraps));
    if (random.chance(0.1)) damaged.resize(random.between(0, std::ssize(damaged)));
    try {
      expect_round_trip(read_hlo_text(damaged).entry);
    } catch (const Error& error) {
      EXPECT_NE(error.code(), ErrorCode::Internal) << error.what();
      ++refused;
    }
  }
  EXPECT_GT(refused, 1000);
}

TEST(HloText, OneDnnsLayerNormReadsItsEpsilon) {
  // The variance is 1, and these are the bits of 3.
  expect_value(R"(
    x = f32[1,2] constant({{4, 6}})
    scale = f32[2] constant({2, 4})
    shift = f32[2] constant({10, 20})
    r = f32[1,2] custom-call(x, scale, shift), custom_call_target="__onednn$layernorm",
        backend_config={"onednn_layer_norm_config":{"rescale":"SCALE_AND_SHIFT","epsilon_typecast":1077936128}})",
               "f32[1,2]", "{{9, 22}}");
}

}  // namespace
}  // namespace rabbet::formats
