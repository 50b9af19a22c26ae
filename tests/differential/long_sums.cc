// The other random programs sum small whole numbers, which no order rounds. These sum numbers that do round, and hold
// the result to the bounds in docs/accuracy.md. All terms are positive, so a result is the sum of their magnitudes.

#include <cmath>
#include <functional>

#include "differential/program.h"
#include "differential/steps.h"
#include "ir/reducer.h"
#include "ir/term.h"

namespace rabbet::differential {
namespace {

constexpr double kSumBound = 1e-5, kProductBound = 1e-4;
constexpr int64_t kHugeSize = 5'000'000, kModestSize = 200'000;

// Builds the op under test, in the element type of its operands.
using Operation = std::function<Values(Builder& builder, const Values& operands)>;

struct Sum {
  std::vector<Dims> operands;
  Operation build;
  double bound = kSumBound;
};

// Equal terms round the same way each time, and small ones are lost beside a large total.
Literal positive_terms(Random& random, const Type& type) {
  const int64_t kind = random.between(0, 3);
  const double level = random.uniform(0.1, 2);
  int64_t count = 0;
  return testing::generate_literal(type, [&](ElementType element) {
    const double values[] = {level, level * random.uniform(1, 1.001), random.uniform(0, level),
                             count++ < 16 ? level : level * std::ldexp(1.0, -info(element).format.mantissa_bits - 2)};
    return encode_float(element, values[kind]);
  });
}

GraphPtr log_add_exp(ElementType element) {
  Builder builder;
  const Term a(builder, builder.parameter({element, {}})), b(builder, builder.parameter({element, {}}));
  return builder.finish({a.apply(Op::Maximum, b) + (-(a - b).apply(Op::Abs)).apply(Op::Exp).apply(Op::Log1p)});
}

// (total, last term), which is associative but does not commute.
GraphPtr total_and_last(ElementType element) {
  Builder builder;
  Values x;
  for (int i = 0; i < 4; ++i) x.push_back(builder.parameter({element, {}}));
  return builder.finish({builder.binary(Op::Add, x[0], x[2]), x[3]});
}

// The initial value is not the identity, so that it shows if it is taken twice.
Operation reduction(Random& random, Op op, const SharedAttributes& attributes) {
  const int64_t kind = random.between(0, op == Op::Scan ? 3 : 4);
  return [=](Builder& builder, const Values& operands) {
    const Value x = operands.front(), initial = builder.splat(Type{x.element(), {}}, 1);
    if (kind == 4)
      return builder.add({op, {x, x, initial, initial}, {}, attributes, {total_and_last(x.element())}}).results();
    const GraphPtr region = kind == 3 ? log_add_exp(x.element()) : combining_region(Op::Add, x.element());
    return builder.add({op, {x, initial}, {}, attributes, {region}}).results();
  };
}

// Adds the rows of an array to two of `rows` in turn.
Operation scatter_add(int64_t rows) {
  return [=](Builder& builder, const Values& operands) {
    const Value x = operands.front();
    const Term row(builder, builder.iota({ElementType::S32, {x.dims()[0]}}, 0));
    const ScatterAttrs attrs = {{.window = {1}, .collapsed = {0}, .indexed = {0}, .index_vector = 1}};
    const Value zeros = builder.splat(Type{x.element(), {rows, x.dims()[1]}}, 0);
    return builder
        .add({Op::Scatter, {zeros, row & row.filled(1), x}, {}, attrs, {combining_region(Op::Add, x.element())}})
        .results();
  };
}

// `length` is that of each sum, and `room` says about how many of them there may be.
Sum pick_sum(Random& random, int64_t length, int64_t room) {
  const int64_t others = std::min<int64_t>(random.one_of({1, 2, 3, 4, 8, 16, 19, 64}), room),
                axis = random.between(0, 1);
  const Dims dims = axis == 0 ? Dims{length, others} : Dims{others, length};
  const int64_t rows = random.between(2, static_cast<int64_t>(std::sqrt(length))), columns = length / rows;
  switch (random.between(0, 6)) {
    case 0: return {{dims}, reduction(random, Op::Reduce, AxesAttrs{{axis}})};
    case 1:
      return {{axis == 0 ? Dims{rows, others, columns} : Dims{columns, others, rows}},
              reduction(random, Op::Reduce, AxesAttrs{{0, 2}})};
    case 2: return {{dims}, reduction(random, Op::Scan, ScanAttrs{axis, random.chance(0.3)})};
    case 3: {
      Window window(2);
      window[axis] = {.size = length - random.between(0, 3), .stride = 3};
      return {{dims}, reduction(random, Op::ReduceWindow, window)};
    }
    case 4: {
      const int64_t width = length > kModestSize ? random.between(1, 2) : others, other_axis = random.between(0, 1);
      const auto multiply = [=](Builder& builder, const Values& x) {
        return Values{builder.dot(x[0], x[1], {.lhs_contracting = {axis}, .rhs_contracting = {other_axis}})};
      };
      return {{dims, other_axis == 0 ? Dims{length, width} : Dims{width, length}}, multiply, kProductBound};
    }
    case 5: {
      const ConvolutionAttrs attrs = {.window = {{.size = columns}},
                                      .input_feature = 2,
                                      .input_spatial = {1},
                                      .kernel_input = 1,
                                      .kernel_output = 2,
                                      .kernel_spatial = {0},
                                      .output_feature = 2,
                                      .output_spatial = {1}};
      const auto convolve = [=](Builder& builder, const Values& x) {
        return builder.add({Op::Convolution, x, {{x[0].element(), {1, 2, others}}}, attrs}).results();
      };
      return {{{1, columns + 1, rows}, {columns, rows, others}}, convolve, kProductBound};
    }
    default: return {{{length, others}}, scatter_add(random.chance(0.5) ? 2 : length + 1)};
  }
}

// From arguments of `element` to results of it, by way of `working`.
GraphPtr graph_of(const Sum& sum, ElementType element, ElementType working) {
  Builder builder("main");
  Values operands;
  for (const Dims& dims : sum.operands)
    operands.push_back(builder.convert(builder.parameter({element, dims}), working));
  Values results = sum.build(builder, operands);
  for (Value& result : results) result = builder.convert(result, element);
  return builder.finish(results);
}

}  // namespace

Program generate_long_sum(uint64_t seed, bool is_huge) {
  using enum ElementType;
  Random random(seed);
  const auto length = is_huge ? random.between(1'000'000, 1'250'000) : std::lround(std::exp(random.uniform(4, 11.5)));
  const Sum sum = pick_sum(random, length, (is_huge ? kHugeSize : kModestSize) / length);
  // The interpreter sums f64 with more digits still.
  const ElementType element = random.chance(0.25) ? F64 : F32;
  Program program = {
      .module = module_of(graph_of(sum, element, element)),
      .reference = graph_of(sum, element, F64),
      .bound = std::ldexp(sum.bound, info(F32).format.mantissa_bits - info(element).format.mantissa_bits)};
  for (const Dims& dims : sum.operands) program.arguments.push_back(positive_terms(random, {element, dims}));
  return program;
}

}  // namespace rabbet::differential
