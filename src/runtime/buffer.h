#pragma once

#include <atomic>
#include <cstddef>
#include <forward_list>
#include <functional>
#include <memory>
#include <mutex>

#include "ir/type.h"
#include "runtime/allocator.h"
#include "runtime/event.h"

namespace rabbet::runtime {

// The bytes of one array.
class Storage {
 public:
  // Uninitialised. `memory` is the one in which the allocator's blocks lie, or null for the host's.
  Storage(Allocator& allocator, int64_t bytes, RemoteMemory* memory = nullptr);
  // Someone else's memory, which is never written. `give_back` runs when nothing needs it any more.
  Storage(const void* data, std::function<void()> give_back, RemoteMemory* memory = nullptr);
  ~Storage();
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;

  std::byte* data() const { return data_; }
  bool is_borrowed() const { return allocator_ == nullptr; }
  RemoteMemory* memory() const { return memory_; }

  // The address of its first `bytes` in another memory. The copy is kept, so that weights move only once.
  std::byte* data_in(RemoteMemory* memory, int64_t bytes) const;
  // Drops the copies in other memories, and any packed copies. Call it before the array is overwritten.
  void forget_copies() const;

  // Between these two calls, outside code has the address and may write through it, as a DLPack consumer does.
  void expose() const;
  void conceal() const { --exposures_; }
  // From now on, tells the PackCache when the array changes or is freed. Returns false if it could change unnoticed.
  bool watch() const;

 private:
  void forget_packs() const;

  std::byte* data_;
  int64_t bytes_ = 0;
  Allocator* allocator_ = nullptr;
  RemoteMemory* memory_ = nullptr;
  std::function<void()> give_back_;
  mutable std::atomic<int> exposures_ = 0;
  mutable std::atomic<bool> is_watched_ = false;
  mutable std::mutex mutex_;
  mutable std::forward_list<Storage> copies_;
};

// An array on a device, dense and row-major.
struct Buffer {
  std::shared_ptr<const Type> type;
  std::shared_ptr<const Storage> storage;
  EventPtr written;

  std::byte* data() const { return storage->data(); }
};

// The contents stay as they are while anyone holds one of these. Work that is queued on a device holds a copy of the
// Buffer instead, as the queue's order protects it.
using BufferPtr = std::shared_ptr<const Buffer>;

}  // namespace rabbet::runtime
