#include "replay/feeds.h"

#include "formats/hlo_text.h"
#include "passes/rewriting.h"
#include "replay/fake_data.h"

namespace rabbet::replay {
namespace {

bool calls(const Node& node, std::string_view target) {
  return node.op == Op::CustomCall && node.attrs<CustomCallAttrs>().target == target;
}

bool is_feed(const Node& node) { return calls(node, formats::kInfeedTarget) || calls(node, formats::kOutfeedTarget); }

// `types` are those of the data, and then of a token.
void check_transfer(const Node& node, std::string_view name, const Feed& feed, std::vector<Type> types) {
  if (types.empty() || types.back().element != ElementType::Token) {
    throw invalid(node.location, "{}: a token must follow the data", name);
  }
  types.pop_back();
  if (feed.shape && types != *feed.shape) {
    throw invalid(node.location, "{}: it transfers ({}), but the fake shape is ({})", name, join(types, ", "),
                  join(*feed.shape, ", "));
  }
  if (!feed.shape && !feed.is_derived) {
    throw invalid(node.location, "{0}: it would wait for ever; give --fake_{0}_shape or --generate_fake_{0}", name);
  }
}

}  // namespace

// Barriers stand for the transfers, so that the compiler cannot see through them.
GraphPtr connect_feeds(const GraphPtr& graph, const Feed& infeed, const Feed& outfeed, uint64_t seed) {
  return passes::expand_where(graph, &is_feed, [&](Builder& builder, const Node& node) -> Values {
    if (calls(node, formats::kOutfeedTarget)) {
      check_transfer(node, "outfeed", outfeed, types_of(node.operands));
      if (node.types != std::vector{node.operands.back().type()})
        throw invalid(node.location, "outfeed: the result must be a token");
      return {builder.add({.op = Op::Barrier, .operands = node.operands}).results().back()};
    }
    check_transfer(node, "infeed", infeed, node.types);
    if (types_of(node.operands) != std::vector{node.types.back()})
      throw invalid(node.location, "infeed: the operand must be a token");
    Values data;
    for (size_t i = 0; i + 1 < node.types.size(); ++i)
      data.push_back(builder.constant(fake_array(node.types[i], seed + i)));
    data.push_back(node.operand(0));
    return builder.add({.op = Op::Barrier, .operands = data}).results();
  });
}

}  // namespace rabbet::replay
