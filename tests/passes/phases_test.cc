#include <gtest/gtest.h>

#include "eval/evaluate.h"
#include "ir/module.h"
#include "passes/decompose.h"
#include "testing/compare.h"
#include "testing/random.h"

namespace rabbet::passes {
namespace {

// `dims` are the batch or the kernel's inputs, the spatial axes and the features. This says where each goes.
Dims shuffled(testing::Random& random, const Dims& dims, int64_t& first, Dims& spatial, int64_t& last) {
  const Dims places = random.permutation(std::ssize(dims));
  first = places.front();
  spatial.assign(places.begin() + 1, places.end() - 1);
  last = places.back();
  return pick(dims, inverse_permutation(places));
}

// Whole numbers, which add up exactly in any order, and in some arrays one that is infinite.
Literal operand(testing::Random& random, const Type& type) {
  Literal literal = testing::random_integers(random, type, -3, 3);
  if (is(type.element, kFloat) && random.chance(0.4))
    reinterpret_cast<float*>(literal.data())[random.between(0, type.size() - 1)] = INFINITY;
  return literal;
}

TEST(Phases, GiveWhatTheDilatedConvolutionGives) {
  for (uint64_t seed = 0; seed < 600; ++seed) {
    testing::Random random(seed);
    ConvolutionAttrs attrs;
    (random.chance(0.5) ? attrs.feature_groups : attrs.batch_groups) = random.between(1, 2);
    Dims input = {2 * attrs.batch_groups}, kernel = {2}, output = {2};
    for (int64_t axes = random.between(1, 2); axes > 0; --axes) {
      WindowAxis axis = {.size = random.between(1, 5),
                         .pad_low = random.between(-2, 5),
                         .base_dilation = random.between(1, 4),
                         .reversed = random.chance(0.3)};
      input.push_back(random.between(1, 5));
      kernel.push_back(axis.size);
      output.push_back(random.between(1, 9));
      axis.pad_high = output.back() + axis.size - 2 - axis.pad_low - (input.back() - 1) * axis.base_dilation;
      attrs.window.push_back(axis);
    }
    input.push_back(2 * attrs.feature_groups);
    kernel.push_back(4);
    output.push_back(4);
    const ElementType element = random.one_of({ElementType::F32, ElementType::F32, ElementType::S32});
    const Type input_type = {element,
                             shuffled(random, input, attrs.input_batch, attrs.input_spatial, attrs.input_feature)};
    const Type kernel_type = {element,
                              shuffled(random, kernel, attrs.kernel_input, attrs.kernel_spatial, attrs.kernel_output)};
    const Type type = {element,
                       shuffled(random, output, attrs.output_batch, attrs.output_spatial, attrs.output_feature)};

    Builder builder;
    const Values operands = {builder.parameter(input_type), builder.parameter(kernel_type)};
    const Node& node = builder.add({.op = Op::Convolution, .operands = operands, .types = {type}, .attributes = attrs});
    const GraphPtr both = builder.finish({node.result(), convolve_in_phases(builder, node)});
    verify(*both);
    const std::vector<Literal> arguments = {operand(random, input_type), operand(random, kernel_type)};
    const std::vector<Literal> results = eval::evaluate(*both, arguments);
    ASSERT_EQ(testing::difference(results[0], results[1]), "") << "seed " << seed;
  }
}

}  // namespace
}  // namespace rabbet::passes
