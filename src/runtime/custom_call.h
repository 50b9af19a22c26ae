#pragma once

#include <memory>

#include "ir/graph.h"

namespace rabbet::runtime {

// What the caller of one run attached for its custom calls, such as JAX's table of host callbacks.
class UserData;

// One CustomCall node bound to its handler. Several threads may run it at once.
class CustomCall {
 public:
  virtual ~CustomCall() = default;
  // `buffers` lists the operands, then the results. Throws the handler's error.
  virtual void run(void* const* buffers, const UserData* user_data) const = 0;
};

// `node` is laid out, and need not outlive the result. Throws Unimplemented, at its location, for an unknown target.
std::unique_ptr<CustomCall> bind_custom_call(const Node& node);

}  // namespace rabbet::runtime
