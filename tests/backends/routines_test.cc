#include "backends/cpu/routines.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <random>

#include "base/thread_pool.h"
#include "eval/evaluate.h"
#include "ir/builder.h"
#include "ir/module.h"
#include "support/context.h"

namespace rabbet::cpu {
namespace {

using enum ElementType;
using enum Comparison;
using Literals = std::vector<Literal>;

void run_routine(const Node& node, std::span<void* const> buffers) {
  const auto parallel_for = [](support::Context*, support::Task task, void* closure, int64_t count, int64_t most) {
    ThreadPool::shared().run({}, most, task, closure, count);
  };
  support::Context context{.parallel_for = parallel_for, .threads = ThreadPool::shared().threads()};
  const auto& attrs = node.attrs<RoutineAttrs>();
  const auto routine = reinterpret_cast<support::Routine>(support::find_symbol(attrs.symbol.c_str()));
  routine(attrs.parameters.data(), buffers.data(), &context);
}

Literals run(const GraphPtr& graph, const Literals& arguments) {
  verify(*graph);
  return eval::evaluate(*graph, arguments, {.custom_call = run_routine});
}

const Node* find(const Graph& graph, Op op) {
  for (const auto& node : graph.nodes) {
    if (node->op == op) return node.get();
    for (const GraphPtr& region : node->regions) {
      if (const Node* found = find(*region, op)) return found;
    }
  }
  return nullptr;
}

GraphPtr graph_of(const std::vector<Type>& types, const std::function<Values(Builder&, Values)>& body) {
  Builder builder;
  Values parameters;
  for (const Type& type : types) parameters.push_back(builder.parameter(type));
  return builder.finish(body(builder, parameters));
}

// Half are random bits. The others repeat a few patterns, among them both zeros and NaNs of both signs.
Literals awkward_arguments(const Graph& graph) {
  std::mt19937_64 random(graph.nodes.size());
  Literals arguments;
  for (const Type& type : graph.parameter_types()) {
    const uint64_t sign = uint64_t{1} << (bit_width(real_type(type.element)) - 1), all = sign | (sign - 1);
    const uint64_t patterns[] = {0, sign, all, sign - 1, all - 1, 1};
    Literal& literal = arguments.emplace_back(type);
    for (int64_t i = 0; i < type.size(); ++i) {
      for (int part = 0; part < (is(type.element, kComplex) ? 2 : 1); ++part) {
        literal.set_bits(i, random() % 2 == 0 ? random() & all : patterns[random() % std::size(patterns)], part);
      }
    }
  }
  return arguments;
}

GraphPtr expect_same_bits(const GraphPtr& graph) {
  GraphPtr rewritten = call_routines(graph, 3);
  const Literals arguments = awkward_arguments(*graph);
  EXPECT_TRUE(run(rewritten, arguments) == run(graph, arguments));
  return rewritten;
}

// Builds a comparison of a sort's parameters: p[0] with p[1], p[2] with p[3], and so on.
using Order = std::function<Value(Builder& b, const Values& p)>;

Values sort(Builder& builder, const Values& operands, int64_t axis, const Order& order) {
  std::vector<Type> scalars;
  for (const Value operand : operands) scalars.insert(scalars.end(), 2, Type{operand.element()});
  const GraphPtr comparator = graph_of(scalars, [&](Builder& b, const Values& p) { return Values{order(b, p)}; });
  return builder.add({.op = Op::Sort, .operands = operands, .attributes = SortAttrs{axis}, .regions = {comparator}})
      .results();
}

GraphPtr sort_graph(const std::vector<ElementType>& elements, const Dims& dims, int64_t axis, const Order& order) {
  std::vector<Type> types;
  for (const ElementType element : elements) types.push_back({element, dims});
  return graph_of(types, [&](Builder& b, const Values& operands) { return sort(b, operands, axis, order); });
}

void expect_recognised(const GraphPtr& graph) { EXPECT_EQ(find(*expect_same_bits(graph), Op::Sort), nullptr); }

Value canonical(Builder& b, Value x) {
  if (!is(x.element(), kFloat)) return x;
  const Value zero = b.splat(x.type(), 0), nan = b.splat(x.type(), NAN);
  return b.select(b.compare(Ne, x, x), nan, b.select(b.compare(Eq, x, zero), zero, x));
}

// The comparator that JAX makes for the first `keys` operands.
Order like_jax(size_t keys) {
  return [keys](Builder& b, const Values& p) {
    Values parts[2];
    for (size_t i = 0; i < 2 * keys; ++i) {
      const Values split =
          is(p[i].element(), kComplex) ? Values{b.unary(Op::Real, p[i]), b.unary(Op::Imag, p[i])} : Values{p[i]};
      for (const Value part : split) parts[i % 2].push_back(canonical(b, part));
    }
    Value rest;
    for (size_t i = parts[0].size(); i-- > 0;) {
      const Value x = parts[0][i], y = parts[1][i];
      const bool total = is(x.element(), kFloat);
      const Value less = b.compare(Lt, x, y, total);
      rest = rest ? b.binary(Op::Or, less, b.binary(Op::And, b.compare(Eq, x, y, total), rest)) : less;
    }
    return rest;
  };
}

std::vector<ElementType> elements_of(Families families) {
  std::vector<ElementType> elements;
  for (int i = 0; i < kElementTypeCount; ++i) {
    if (is(static_cast<ElementType>(i), families)) elements.push_back(static_cast<ElementType>(i));
  }
  return elements;
}

TEST(CallRoutines, KeepsAGraphThatNeedsNone) {
  const GraphPtr graph =
      graph_of({{F32, {4}}}, [](Builder& b, const Values& p) { return Values{b.reduce(Op::Add, p[0], {0})}; });
  EXPECT_EQ(call_routines(graph, 2), graph);
}

TEST(CallRoutines, SortsEveryElementType) {
  for (const ElementType element : elements_of(kAnyElement)) {
    SCOPED_TRACE(to_string(element));
    expect_recognised(sort_graph({element}, {2, 70}, 1, like_jax(1)));
    expect_recognised(sort_graph({S8, element, F64}, {40}, 0, like_jax(2)));
    expect_recognised(sort_graph({F64, element}, {40}, 0, like_jax(2)));
    if (is(element, kComplex)) continue;
    expect_recognised(sort_graph({element}, {50}, 0, [&](Builder& b, const Values& p) {
      return b.compare(Gt, p[0], p[1], is(element, kFloat));
    }));
  }
}

TEST(CallRoutines, SortsAlongAnyAxisAndReturnsPositions) {
  for (const ElementType index : {S8, S32, S64}) {
    for (const int64_t axis : {0, 1, 2, 3}) {
      expect_recognised(graph_of({{F32, {5, 1, 20, 3}}}, [&](Builder& b, const Values& p) {
        const Type type = p[0].type().with(index);
        const Values sorted = sort(b, {p[0], b.iota(type, axis), b.iota(type, 2)}, axis, like_jax(1));
        return Values{sorted[1], sorted[2]};
      }));
    }
  }
}

TEST(CallRoutines, SortsLongRowsInsideRegions) {
  const GraphPtr branch = sort_graph({U32, S32}, {17000}, 0, like_jax(1));
  expect_recognised(graph_of(branch->parameter_types(), [&](Builder& b, const Values& p) {
    return b.add({.op = Op::Call, .operands = p, .regions = {branch}}).results();
  }));
}

TEST(CallRoutines, RecognisesOtherSpellingsOfAnOrder) {
  const Order orders[] = {
      [](Builder& b, const Values& p) { return b.compare(Lt, p[1], p[0]); },
      [](Builder& b, const Values& p) { return b.unary(Op::Not, b.compare(Ge, p[2], p[3])); },
      [](Builder& b, const Values& p) {
        return b.compare(Lt, b.binary(Op::Xor, p[0], p[2]), b.binary(Op::Xor, p[1], p[3]));
      },
      [](Builder& b, const Values& p) {
        return b.select(b.compare(Ne, p[0], p[1]), b.compare(Gt, p[0], p[1]), b.compare(Lt, p[2], p[3]));
      },
      [](Builder& b, const Values& p) { return b.compare(Gt, b.convert(p[0], F32), b.convert(p[1], F32)); },
      [](Builder& b, const Values& /*p*/) { return b.splat(Type{Pred}, 0); },
      // Floats that are compared plainly, once the NaNs have been set apart.
      [](Builder& b, const Values& p) {
        const Value left = b.compare(Ne, p[4], p[4]), right = b.compare(Ne, p[5], p[5]);
        return b.select(b.compare(Eq, left, right), b.compare(Lt, p[4], p[5]), b.compare(Lt, left, right));
      },
  };
  for (const Order& order : orders) expect_recognised(sort_graph({S8, S8, F16}, {100}, 0, order));
}

TEST(CallRoutines, LeavesOtherSortsAlongTheLastAxis) {
  const Order orders[] = {
      [](Builder& b, const Values& p) { return b.compare(Le, p[0], p[1]); },
      [](Builder& b, const Values& p) { return b.compare(Lt, p[0], p[3]); },
      [](Builder& b, const Values& p) { return b.compare(Lt, p[0], b.unary(Op::Abs, p[1])); },
      [](Builder& b, const Values& p) {
        return b.binary(Op::Or, b.compare(Lt, p[0], p[1]), b.compare(Lt, p[2], p[3]));
      },
      [](Builder& b, const Values& p) {
        return b.compare(Lt, b.binary(Op::Subtract, p[0], p[1]), b.splat(Type{S8}, 0));
      },
      [](Builder& b, const Values& p) {
        return b.select(b.compare(Eq, p[4], p[5]), b.compare(Lt, p[0], p[1]), b.compare(Lt, p[4], p[5]));
      },
  };
  for (const Order& order : orders) {
    const GraphPtr rewritten = expect_same_bits(sort_graph({S8, S8, F16}, {9, 2, 3}, 0, order));
    const Node* left = find(*rewritten, Op::Sort);
    ASSERT_NE(left, nullptr);
    EXPECT_EQ(left->attrs<SortAttrs>().axis, 2);
  }
}

TEST(CallRoutines, TakesTheTopOfEveryElementType) {
  for (const ElementType element : elements_of(kPred | kInteger | kFloat)) {
    for (const TopKAttrs attrs : {TopKAttrs{0}, {3, true}, {3, false}, {90, true}}) {
      SCOPED_TRACE(to_string(element));
      const GraphPtr rewritten = expect_same_bits(graph_of({{element, {2, 90}}}, [&](Builder& b, const Values& p) {
        return b.add({.op = Op::TopK, .operands = p, .attributes = attrs}).results();
      }));
      EXPECT_EQ(find(*rewritten, Op::TopK), nullptr);
    }
  }
}

Literal noise(const Type& type) {
  std::mt19937 random(type.size());
  std::normal_distribution<double> normal;
  Literal literal(type);
  for (int64_t i = 0; i < type.size(); ++i) {
    for (int part = 0; part < (is(type.element, kComplex) ? 2 : 1); ++part) {
      literal.set_bits(i, encode_float(real_type(type.element), normal(random)), part);
    }
  }
  return literal;
}

// The root mean square of the difference, in roundings.
double relative_error(const Literal& actual, const Literal& expected) {
  const Type& type = expected.type();
  double error = 0, size = std::numeric_limits<double>::min();
  for (int64_t i = 0; i < type.size(); ++i) {
    for (int part = 0; part < (is(type.element, kComplex) ? 2 : 1); ++part) {
      error += std::pow(actual.real(i, part) - expected.real(i, part), 2);
      size += std::pow(expected.real(i, part), 2);
    }
  }
  return std::ldexp(std::sqrt(error / size), info(type.element).format.mantissa_bits);
}

// `dims` are those of the signal, not of its spectrum.
void check_fft(FftKind kind, ElementType real, Dims dims, int axes) {
  const FftAttrs attrs{kind, Dims(dims.end() - axes, dims.end())};
  if (kind == FftKind::RealInverse && dims.back() > 0) dims.back() = dims.back() / 2 + 1;
  const Type type{kind == FftKind::RealForward ? real : complex_type(real), dims};
  SCOPED_TRACE(to_string(type) + ", kind " + std::to_string(static_cast<int>(kind)));
  const GraphPtr graph = graph_of({type}, [&](Builder& b, const Values& p) {
    return b.add({.op = Op::Fft, .operands = p, .attributes = attrs}).results();
  });
  const Literals arguments = {noise(type)};
  const GraphPtr rewritten = call_routines(graph, 3);
  EXPECT_EQ(find(*rewritten, Op::Fft), nullptr);
  const Literal actual = run(rewritten, arguments)[0], expected = run(graph, arguments)[0];
  ASSERT_EQ(actual.type(), expected.type());
  EXPECT_LE(relative_error(actual, expected), 5);
  EXPECT_TRUE(run(call_routines(graph, 1), arguments)[0] == actual);
}

TEST(CallRoutines, TransformsEveryKindOfLength) {
  // Empty and tiny; in one pass; in two; with large primes; and with narrow or many axes.
  const std::pair<Dims, int> shapes[] = {
      {{2, 0}, 1},    {{0, 4}, 2},    {{3, 1}, 1},        {{2}, 1},           {{7}, 1},       {{40, 48}, 1},
      {{20, 45}, 1},  {{1024}, 1},    {{2, 1125}, 1},     {{8400}, 1},        {{131}, 1},     {{3, 526}, 1},
      {{131, 20}, 2}, {{1500, 3}, 2}, {{2, 6, 1, 10}, 3}, {{3, 12, 5, 9}, 3}, {{270, 256}, 2}};
  for (const auto& [dims, axes] : shapes) {
    for (const FftKind kind : {FftKind::Forward, FftKind::Inverse, FftKind::RealForward, FftKind::RealInverse}) {
      for (const ElementType real : {F32, F64}) check_fft(kind, real, dims, axes);
    }
  }
}

}  // namespace
}  // namespace rabbet::cpu
