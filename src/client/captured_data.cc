#include "client/captured_data.h"

#include <unordered_set>

#include "ir/archive.h"
#include "passes/pipeline.h"

// The arrays that a function captures are constants of its program, and can reach the compiled code in many forms:
//
//   table = f32[1000] constant(...)
//   row = f32[8] slice(table)         // folds to a new constant,
//   y = multiply(x, row)              // which then becomes eight immediates in machine code or PTX
//
// Those values could not be found in the compiled code, so the input graph is examined instead. A constant that is too
// large to fold stays whole, and a cache entry only refers to it. The compiler may copy any other constant, so a
// program with more of those than a formula would need is assumed to hold user data.

namespace rabbet::client {
namespace {

// Scalars are counted apart from arrays, as every program has them: a few special functions bring a hundred.
constexpr size_t kMostScalars = 256;

// Collects the distinct constant values that the compiler could copy into the code.
class Exposure {
 public:
  void add(const Node& node) {
    if (node.op == Op::Constant) add(node.attrs<Literal>());
    if (node.op != Op::CustomCall) return;
    add(node.attrs<CustomCallAttrs>().opaque);
    add(node.attrs<CustomCallAttrs>().config);
  }

  bool is_large() const { return array_bytes_ >= kLargeLiteralBytes || scalars_.size() > kMostScalars; }

 private:
  void add(const Literal& literal) {
    if (literal.is_splat()) {
      scalars_.insert(literal.bytes().substr(0, byte_width(literal.type().element)));
    } else if (literal.type().size() <= passes::kMaxFoldedOperand) {
      add(literal.bytes());
    }
  }

  void add(const Config& config) {
    for (const ConfigEntry& entry : config) std::visit([&](const auto& value) { add(value); }, entry.value);
  }

  void add(std::string_view bytes) {
    if (arrays_.insert(bytes).second) array_bytes_ += std::ssize(bytes);
  }

  std::unordered_set<std::string_view> scalars_, arrays_;
  int64_t array_bytes_ = 0;
};

}  // namespace

bool may_leak_data(const Graph& graph) {
  Exposure exposure;
  for_each_node(graph, [&](const Node& node) { exposure.add(node); });
  return exposure.is_large();
}

}  // namespace rabbet::client
