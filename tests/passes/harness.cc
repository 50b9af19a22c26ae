#include "passes/harness.h"

#include <gtest/gtest.h>

#include "eval/evaluate.h"
#include "formats/hlo_text.h"
#include "testing/random.h"

namespace rabbet::passes {
namespace {

constexpr std::string_view kRegions = R"(
  add_f32 { a = f32[] parameter(0)  b = f32[] parameter(1)  c = add(a, b) }
  add_s32 { a = s32[] parameter(0)  b = s32[] parameter(1)  c = add(a, b) }
  add_bf16 { a = bf16[] parameter(0)  b = bf16[] parameter(1)  c = add(a, b) }
  max_f32 { a = f32[] parameter(0)  b = f32[] parameter(1)  c = maximum(a, b) }
  assign_f32 { a = f32[] parameter(0)  b = f32[] parameter(1) }
)";

struct Declaration {
  std::string_view type, name;
};

std::vector<Declaration> declarations_in(std::string_view list) {
  std::vector<Declaration> found;
  while (!list.empty()) {
    const std::string_view item = list.substr(0, list.find(", "));
    found.push_back({item.substr(0, item.find(' ')), item.substr(item.find(' ') + 1)});
    list.remove_prefix(std::min(list.size(), item.size() + 2));
  }
  return found;
}

bool is_same(const GraphPtr& a, const GraphPtr& b);

bool is_same(Value a, Value b) {
  const auto are_same = [](const auto& x, const auto& y) { return is_same(x, y); };
  if (a.op() != b.op() || a.index != b.index || a->types != b->types || a->attributes != b->attributes) return false;
  if (!std::ranges::equal(a->regions, b->regions, are_same)) return false;
  if (std::ranges::equal(a->operands, b->operands, are_same)) return true;
  return has(a.op(), kCommutative) && is_same(a->operand(0), b->operand(1)) && is_same(a->operand(1), b->operand(0));
}

bool is_same(const GraphPtr& a, const GraphPtr& b) {
  return a->parameter_types() == b->parameter_types() && a->nodes.size() == b->nodes.size() &&
         std::ranges::equal(a->results, b->results, [](Value x, Value y) { return is_same(x, y); });
}

void collect(const Graph& graph, Op op, std::vector<const Node*>& found) {
  for (const auto& node : graph.nodes) {
    if (node->op == op) found.push_back(node.get());
    for (const GraphPtr& inner : node->regions) collect(*inner, op, found);
  }
}

void compare_runs(const GraphPtr& before, const GraphPtr& after, int runs, Caller caller,
                  Literal (*draw)(testing::Random&, const Type&)) {
  const ::testing::ScopedTrace trace(caller.file_name(), static_cast<int>(caller.line()), "");
  verify(*after);
  ASSERT_EQ(before->parameter_types(), after->parameter_types());
  testing::Random random(caller.line());
  for (int run = 0; run < runs; ++run) {
    std::vector<Literal> arguments;
    for (const Type& type : before->parameter_types()) arguments.push_back(draw(random, type));
    ASSERT_EQ(testing::difference(eval::evaluate(*before, arguments), eval::evaluate(*after, arguments)), "")
        << formats::print_hlo_text(after);
  }
}

}  // namespace

std::string region(std::string_view parameters, std::string_view instructions) {
  std::string lines;
  int number = 0;
  for (const auto& [type, name] : declarations_in(parameters)) {
    lines += text("{} = {} parameter({})\n", name, type, number++);
  }
  return text("{{ {} {} }}", lines, instructions);
}

std::string tuple_region(std::string_view members, std::string_view instructions) {
  std::string lines;
  std::vector<std::string_view> types;
  for (const auto& [type, name] : declarations_in(members)) {
    lines += text("{} = get-tuple-element(members), index={}\n", name, types.size());
    types.push_back(type);
  }
  return text("{{ members = ({}) parameter(0)\n {} {} }}", join(types, ", "), lines, instructions);
}

std::string loop(std::string_view state, std::string_view initial, std::string_view condition, std::string_view body) {
  return text("while(tuple({})), condition={}, body={}\n", initial, tuple_region(state, condition),
              tuple_region(state, body));
}

std::string below(int64_t limit) { return text("goes_on = compare(i, s32[] constant({})), direction=LT", limit); }

GraphPtr program(std::string_view parameters, std::string_view instructions) {
  return formats::read_hlo_text(text("{} ENTRY main {}", kRegions, region(parameters, instructions))).entry;
}

int count(const Graph& graph, Op op) {
  std::vector<const Node*> found;
  collect(graph, op, found);
  return static_cast<int>(found.size());
}

const Node& find(const Graph& graph, Op op) {
  std::vector<const Node*> found;
  collect(graph, op, found);
  if (found.empty()) throw bug("there is no {}", op);
  return *found.front();
}

void expect_same_meaning(const GraphPtr& before, const GraphPtr& after, Caller caller) {
  compare_runs(before, after, count(*before, Op::While) > 0 ? 10 : 200, caller,
               [](testing::Random& random, const Type& type) {
                 return testing::random_literal(random, type, random.one_of({0.0, 0.5}));
               });
}

void expect_same_sums(const GraphPtr& before, const GraphPtr& after, Caller caller) {
  compare_runs(before, after, 3, caller,
               [](testing::Random& random, const Type& type) { return testing::random_integers(random, type, 1, 4); });
}

void expect_rewrite(Pass pass, std::string_view parameters, std::string_view before, std::string_view after,
                    Caller caller) {
  const ::testing::ScopedTrace trace(caller.file_name(), static_cast<int>(caller.line()), "");
  try {
    const GraphPtr input = program(parameters, before);
    const GraphPtr output = pass(input);
    EXPECT_TRUE(is_same(output, program(parameters, after))) << formats::print_hlo_text(output);
    expect_same_meaning(input, output, caller);
  } catch (const Error& error) {
    ADD_FAILURE() << error.what();
  }
}

}  // namespace rabbet::passes
