#pragma once

#include <memory>

#include "client/executable.h"

namespace rabbet::client {

// Lets equal requests share one compilation. It keeps no executable alive.
class MemoryCache {
 public:
  MemoryCache();

  // Calls `compile`, unless another thread is doing so for the same key. If `lasts`, later requests get the result too,
  // for as long as anyone holds it. Failures are not cached: the next waiting thread compiles for itself.
  ExecutablePtr find_or(const Digest& key, bool lasts, FunctionRef<ExecutablePtr()> compile) const;

 private:
  struct Slot;
  struct Slots;
  std::shared_ptr<Slot> slot_for(const Digest& key) const;

  std::shared_ptr<Slots> slots_;
};

}  // namespace rabbet::client
