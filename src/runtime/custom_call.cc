#include "runtime/custom_call.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <unordered_map>

#include "runtime/checks.h"
#include "runtime/collectives/calls.h"
#include "runtime/lapack/routines.h"
#include "runtime/lapack/screen.h"

namespace rabbet::runtime {
namespace {

class Registry {
 public:
  static Registry& shared() {
    static auto* const registry = new Registry;
    return *registry;
  }

  void set(const std::string& target, CustomCallBinder binder) {
    const std::lock_guard lock(mutex_);
    binders_[target] = std::move(binder);
    ++registrations;
  }

  // Returns a copy of the binder, as binding runs the handler's own code, which may register more.
  CustomCallBinder find(const std::string& target) {
    const std::lock_guard lock(mutex_);
    const auto found = binders_.find(target);
    return found == binders_.end() ? nullptr : found->second;
  }

  std::atomic<int64_t> registrations = 0;

 private:
  std::mutex mutex_;
  std::unordered_map<std::string, CustomCallBinder> binders_;
};

// A call that does nothing. JAX uses it to keep its operands from dead code elimination.
class Sink final : public CustomCall {
 public:
  void run(void* const* /*buffers*/, const UserData* /*user_data*/) const override {}
};

}  // namespace

void* UserData::find(int64_t type_id) const {
  for (const auto& [id, datum] : entries_) {
    if (id == type_id) return datum;
  }
  return nullptr;
}

std::optional<double> number_option(const Node& node, std::string_view name) {
  for (const ConfigEntry& entry : node.attrs<CustomCallAttrs>().config) {
    const auto* number = std::get_if<Literal>(&entry.value);
    if (entry.name == name && number != nullptr && number->type().size() == 1) return number->real(0);
  }
  return std::nullopt;
}

// Once OpenBLAS shares a matrix among threads, its LU puts half a megabyte on the stack at each level of a recursion.
// Arrays so large take far longer than starting a thread, should the caller's stack be too small.
int64_t foreign_stack_bytes(const Node& node) {
  constexpr int64_t kLargeArrayBytes = 16 << 10;
  const auto is_large = [](Value operand) { return operand.type().bytes() >= kLargeArrayBytes; };
  return std::ranges::any_of(node.operands, is_large) ? 6 << 20 : 256 << 10;
}

bool is_sink(const Node& node) {
  return node.op == Op::CustomCall && node.attrs<CustomCallAttrs>().target == "dce_sink" && node.types.empty();
}

void require_typed_ffi(const Node& node) {
  const auto& attrs = node.attrs<CustomCallAttrs>();
  if (attrs.typed_ffi) return;
  throw unimplemented(node.location, "custom_call: \"{}\" uses a calling convention older than XLA's typed FFI",
                      attrs.target);
}

std::unique_ptr<CustomCall> bind_custom_call(const Node& node) {
  if (is_check(node)) return bind_check(node);
  if (std::unique_ptr<CustomCall> collective = bind_collective(node)) return collective;
  if (is_sink(node)) return std::make_unique<Sink>();
  const auto& attrs = node.attrs<CustomCallAttrs>();
  if (const CustomCallBinder binder = Registry::shared().find(attrs.target)) return lapack::screen(node, binder(node));
  require_typed_ffi(node);
  if (std::unique_ptr<CustomCall> routine = lapack::bind_routine(node)) return routine;
  throw unimplemented(node.location, "custom_call: no handler is registered for \"{}\"", attrs.target);
}

void register_custom_call(const std::string& target, CustomCallBinder binder) {
  Registry::shared().set(target, std::move(binder));
}

int64_t count_registrations() { return Registry::shared().registrations; }

}  // namespace rabbet::runtime
