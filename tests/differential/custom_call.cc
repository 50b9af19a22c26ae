#include "runtime/custom_call.h"

#include <cstring>

#include "differential/program.h"
#include "differential/steps.h"

namespace rabbet::differential {
namespace {

constexpr const char* kTarget = "differential.weave";

// Of (x, y): x, with two elements in three taken from y backwards. It goes wrong if its result is y's memory, and if
// it is aliased, it relies on the result starting as x.
class Weave final : public runtime::CustomCall {
 public:
  explicit Weave(const Node& node) : type_(node.type()), is_aliased_(!node.attrs<CustomCallAttrs>().aliases.empty()) {}

  void run(void* const* buffers, const runtime::UserData* /*user_data*/) const override {
    const int64_t width = byte_width(type_.element);
    const auto element = [&](int buffer, int64_t i) { return static_cast<std::byte*>(buffers[buffer]) + i * width; };
    for (int64_t i = 0, size = type_.size(); i < size; ++i) {
      if (i % 3 != 2) {
        std::memmove(element(2, i), element(1, size - 1 - i), width);
      } else if (!is_aliased_) {
        std::memmove(element(2, i), element(0, i), width);
      }
    }
  }

 private:
  Type type_;
  bool is_aliased_;
};

}  // namespace

void add_custom_call(Scope& scope) {
  const Value x = scope.any();
  const Value y = scope.of(x.type());
  CustomCallAttrs attrs{.target = kTarget};
  if (scope.random().chance(0.7)) attrs.aliases = {{0, 0}};
  scope.keep(scope.make(Op::CustomCall, {x, y}, attrs, {x.type()}));
}

void register_custom_calls() {
  runtime::register_custom_call(kTarget, [](const Node& node) { return std::make_unique<Weave>(node); });
}

eval::Hooks interpreter_hooks() {
  return {[](const Node& node, std::span<void* const> buffers) { Weave(node).run(buffers.data(), nullptr); }};
}

}  // namespace rabbet::differential
