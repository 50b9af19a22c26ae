#include <cmath>

#include "base/function_ref.h"
#include "eval/elements.h"
#include "eval/ops.h"

// The specification's formulas, in doubles, with each result rounded once.

namespace rabbet::eval {
namespace {

using Formula = FunctionRef<double(int64_t i, int64_t feature)>;

// The shape of a node's first operand, with sums and maps by feature.
class Features {
 public:
  explicit Features(const Node& node)
      : type_(node.operand(0).type()),
        axis_(node.attrs<BatchNormAttrs>().feature_axis),
        stride_(strides_of(type_.dims)[axis_]),
        epsilon_(node.attrs<BatchNormAttrs>().epsilon) {}

  double elements_each() const { return product(pick(type_.dims, other_axes(type_.rank(), Dims{axis_}))); }
  double deviation(double variance) const { return std::sqrt(variance + epsilon_); }

  std::vector<double> sums(Formula term, double divisor = 1) const {
    std::vector<double> sums(type_.dims[axis_]);
    for (int64_t i = 0, size = type_.size(); i < size; ++i) sums[feature_of(i)] += term(i, feature_of(i));
    for (double& sum : sums) sum /= divisor;
    return sums;
  }

  Literal for_each_element(Formula formula) const {
    Elements result(type_);
    for (int64_t i = 0, size = type_.size(); i < size; ++i) {
      result.set(i, {encode(type_.element, formula(i, feature_of(i)))});
    }
    return result.literal();
  }

  Literal for_each_feature(const std::vector<double>& values) const {
    return convert(Literal::of<double>({ElementType::F64, {type_.dims[axis_]}}, values), type_.element);
  }

 private:
  int64_t feature_of(int64_t i) const { return i / stride_ % type_.dims[axis_]; }

  Type type_;
  int64_t axis_, stride_;
  double epsilon_;
};

// `operands` starts with the array, its scale and its offset.
Literal normalize(const Features& features, Operands operands, const Literal& mean, const Literal& variance) {
  return features.for_each_element([&](int64_t i, int64_t f) {
    const double normalized = (operands[0].real(i) - mean.real(f)) / features.deviation(variance.real(f));
    return operands[1].real(f) * normalized + operands[2].real(f);
  });
}

}  // namespace

Literal batch_norm_inference(const Node& node, Operands operands) {
  return normalize(Features(node), operands, operands[3], operands[4]);
}

Literals batch_norm_training(const Node& node, Operands operands) {
  const Features features(node);
  const Literal& x = operands[0];
  const double count = features.elements_each();
  const std::vector<double> means = features.sums([&](int64_t i, int64_t) { return x.real(i); }, count);
  const std::vector<double> variances =
      features.sums([&](int64_t i, int64_t f) { return std::pow(x.real(i) - means[f], 2); }, count);
  const Literal mean = features.for_each_feature(means);
  const Literal variance = features.for_each_feature(variances);
  return {normalize(features, operands, mean, variance), mean, variance};
}

Literals batch_norm_grad(const Node& node, Operands operands) {
  const Features features(node);
  const Literal& scale = operands[1];
  const Literal& gradient = operands[4];
  const auto deviation = [&](int64_t f) { return features.deviation(operands[3].real(f)); };
  const auto normalized = [&](int64_t i, int64_t f) {
    return (operands[0].real(i) - operands[2].real(f)) / deviation(f);
  };

  const std::vector<double> of_offset = features.sums([&](int64_t i, int64_t) { return gradient.real(i); });
  const std::vector<double> of_scale =
      features.sums([&](int64_t i, int64_t f) { return gradient.real(i) * normalized(i, f); });
  const double count = features.elements_each();
  const Literal of_operand = features.for_each_element([&](int64_t i, int64_t f) {
    return scale.real(f) / deviation(f) * (gradient.real(i) - (of_offset[f] + normalized(i, f) * of_scale[f]) / count);
  });
  return {of_operand, features.for_each_feature(of_scale), features.for_each_feature(of_offset)};
}

}  // namespace rabbet::eval
