#include "pjrt/precision.h"

#include "ir/builder.h"

namespace rabbet::pjrt {

GraphPtr keeping_subnormals(const GraphPtr& graph) {
  return rewrite(graph,
                 [](Builder& builder, const Node& node, const Values& operands, const auto&) -> std::optional<Values> {
                   const auto raise = [&](auto attrs) {
                     attrs.keeps_subnormals = true;
                     return builder.add({node.op, operands, node.types, std::move(attrs)}).results();
                   };
                   if (node.op == Op::Dot) return raise(node.attrs<DotAttrs>());
                   if (node.op == Op::Convolution) return raise(node.attrs<ConvolutionAttrs>());
                   return std::nullopt;
                 });
}

}  // namespace rabbet::pjrt
