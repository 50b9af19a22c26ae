#include "backends/interpreter/backend.h"

#include <algorithm>
#include <unordered_map>

#include "base/stack.h"
#include "eval/evaluate.h"
#include "passes/collectives.h"
#include "passes/passes.h"

namespace rabbet::interpreter {
namespace {

class Executable final : public runtime::Executable {
 public:
  explicit Executable(const Module& module)
      : entry_(passes::call_collectives(module.entry, module.grid)), aliases_(module.aliases) {
    for_each_node(*entry_, [&](const Node& node) {
      if (node.op == Op::CustomCall) calls_[&node] = runtime::bind_custom_call(node);
      if (node.op == Op::Constant) footprint_.constant_bytes += node.type().bytes();
    });
  }

  runtime::Footprint footprint() const override { return footprint_; }
  bool is_short() const override { return false; }

  void run(const runtime::Invocation& invocation) const override {
    const auto call = [&](const Node& node, std::span<void* const> buffers) {
      calls_.at(&node)->run(buffers.data(), invocation.user_data);
    };
    std::vector<Literal> results;
    // The evaluator recurses into regions, so it needs as deep a stack as the compiler.
    with_compiler_stack(
        [&] { results = eval::evaluate(*entry_, arguments_of(invocation), {call, invocation.cancelled}); });
    void* const* destination = invocation.buffers.data() + entry_->parameters.size();
    for (const Literal& result : results) {
      std::copy_n(result.data(), result.type().bytes(), static_cast<std::byte*>(*destination++));
    }
  }

 private:
  // A result may share an argument's bytes, so the arguments that results overwrite are copied. The rest are borrowed.
  std::vector<Literal> arguments_of(const runtime::Invocation& invocation) const {
    std::vector<Literal> arguments;
    for (const Value parameter : entry_->parameters) {
      arguments.push_back(Literal::borrowing(parameter.type(), invocation.buffers[arguments.size()]));
    }
    for (const Alias& alias : aliases_) {
      Literal& donated = arguments[alias.operand];
      donated = Literal::of<std::byte>(donated.type(), {donated.data(), static_cast<size_t>(donated.type().bytes())});
    }
    return arguments;
  }

  GraphPtr entry_;
  std::vector<Alias> aliases_;
  std::unordered_map<const Node*, std::unique_ptr<runtime::CustomCall>> calls_;
  runtime::Footprint footprint_;
};

class Backend final : public runtime::Backend {
 public:
  std::string_view name() const override { return "interpreter"; }

  Module optimize(const Module& module, const runtime::CompileOptions& /*options*/) const override {
    Module optimized = module;
    optimized.entry = passes::lower_windows(passes::make_layouts_explicit(passes::expand_intrinsics(module.entry)));
    return optimized;
  }

  std::unique_ptr<runtime::Executable> generate(const Module& optimized,
                                                const runtime::CompileOptions& options) const override {
    if (options.profiles) throw unimplemented({}, "the interpreter has no kernels to profile");
    return std::make_unique<Executable>(optimized);
  }
};

}  // namespace

std::unique_ptr<runtime::Backend> make_backend() { return std::make_unique<Backend>(); }

}  // namespace rabbet::interpreter
