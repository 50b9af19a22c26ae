#include "client/memory_cache.h"

#include <map>
#include <mutex>

namespace rabbet::client {

struct MemoryCache::Slots {
  std::mutex mutex;
  std::map<Digest, std::weak_ptr<Slot>> by_key;
};

struct MemoryCache::Slot {
  ~Slot() {
    const std::lock_guard lock(slots->mutex);
    const auto found = slots->by_key.find(key);
    if (found != slots->by_key.end() && found->second.expired()) slots->by_key.erase(found);
  }

  std::shared_ptr<Slots> slots;
  Digest key;
  std::mutex compiling;
  ExecutablePtr executable;
};

MemoryCache::MemoryCache() : slots_(std::make_shared<Slots>()) {}

std::shared_ptr<MemoryCache::Slot> MemoryCache::slot_for(const Digest& key) const {
  auto fresh = std::make_shared<Slot>(slots_, key);
  const std::lock_guard lock(slots_->mutex);
  std::weak_ptr<Slot>& known = slots_->by_key[key];
  if (std::shared_ptr<Slot> slot = known.lock()) return slot;
  known = fresh;
  return fresh;
}

ExecutablePtr MemoryCache::find_or(const Digest& key, bool lasts, FunctionRef<ExecutablePtr()> compile) const {
  const std::shared_ptr<Slot> slot = slot_for(key);
  const std::lock_guard lock(slot->compiling);
  if (!slot->executable) slot->executable = compile();
  if (!lasts || slot->executable->compiled().code->is_provisional()) return slot->executable;
  return {slot, slot->executable.get()};
}

}  // namespace rabbet::client
