#include "backends/cuda/prepare/rules.h"

namespace rabbet::cuda::rules {

// An index that is out of range picks the last branch. As unsigned, every such index is above the last, so a minimum
// clamps it.
Values branch(Builder& builder, const Node& node) {
  Values operands = node.operands;
  Value& index = operands.front();
  index = builder.bitcast(builder.convert(index, ElementType::S32), ElementType::U32);
  index = builder.binary(Op::Minimum, index, builder.splat(index.type(), static_cast<double>(node.regions.size() - 1)));
  index = builder.bitcast(index, ElementType::S32);
  return builder.add({.op = Op::Case, .operands = std::move(operands), .regions = node.regions}).results();
}

}  // namespace rabbet::cuda::rules
