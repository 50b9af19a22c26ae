#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ir/graph.h"

namespace rabbet::runtime {

class Launch;

// What the caller of one run attached for its custom calls, such as JAX's table of host callbacks.
class UserData {
 public:
  void add(int64_t type_id, void* datum) { entries_.emplace_back(type_id, datum); }
  // Null if there is none.
  void* find(int64_t type_id) const;

  // The client fills these in.
  int64_t run_id = 0;
  int32_t device_id = 0;
  int64_t rank = 0, replicas = 1, partitions = 1;
  Launch* launch = nullptr;  // If the program has collectives.

 private:
  std::vector<std::pair<int64_t, void*>> entries_;
};

// One CustomCall node bound to its handler. Several threads may run it at once.
class CustomCall {
 public:
  virtual ~CustomCall() = default;
  // `buffers` lists the operands, then the results. Throws the handler's error.
  virtual void run(void* const* buffers, const UserData* user_data) const = 0;
};

// `node` is laid out, and need not outlive the result. Throws Unimplemented, at its location, for an unknown target.
std::unique_ptr<CustomCall> bind_custom_call(const Node& node);

// Whether `node` is a call that does nothing but keep its operands from being optimised away.
bool is_sink(const Node& node);

// Throws Unimplemented unless `node` follows the convention of XLA's typed FFI.
void require_typed_ffi(const Node& node);

// How much stack to have ready for code that is not Rabbet's, when it is called for `node`.
int64_t foreign_stack_bytes(const Node& node);

// The number called `name` in the configuration of `node`, if there is one.
std::optional<double> number_option(const Node& node, std::string_view name);

using CustomCallBinder = std::function<std::unique_ptr<CustomCall>(const Node& node)>;

// Says, for the whole process, how calls of `target` are bound from now on.
void register_custom_call(const std::string& target, CustomCallBinder binder);
// Counts the calls of register_custom_call. When it has changed, a custom call may bind to a different handler.
int64_t count_registrations();

}  // namespace rabbet::runtime
