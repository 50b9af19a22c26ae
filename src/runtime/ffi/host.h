#pragma once

#include <array>
#include <cstdint>
#include <memory>

#include "runtime/custom_call.h"
#include "runtime/event.h"
#include "runtime/ffi/abi.h"

// The services that FFI handlers call on.

namespace rabbet::runtime::ffi {

// An object that a handler left for its later stages.
struct State {
  int64_t type_id = 0;
  std::shared_ptr<void> object;
};

// One call of a handler.
struct Context {
  const UserData* user_data = nullptr;
  // By stage. That of Instantiate belongs to the call site, and the others to this call.
  std::array<State*, kStageCount> states = {};
};

struct Future {
  // Shared, as the caller may delete the future while the handler's thread is still finishing it.
  EventPtr done = std::make_shared<Event>();
};

const Api& host_api();

// Says how to delete a state of this type.
void register_state_type(int64_t type_id, void (*deleter)(void* object));

}  // namespace rabbet::runtime::ffi
