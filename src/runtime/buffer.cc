#include "runtime/buffer.h"

#include <utility>

#include "runtime/pack_cache.h"
#include "runtime/transfer.h"

namespace rabbet::runtime {

Storage::Storage(Allocator& allocator, int64_t bytes, RemoteMemory* memory)
    : data_(allocator.allocate(bytes)), bytes_(bytes), allocator_(&allocator), memory_(memory) {}

Storage::Storage(const void* data, std::function<void()> give_back, RemoteMemory* memory)
    : data_(static_cast<std::byte*>(const_cast<void*>(data))), memory_(memory), give_back_(std::move(give_back)) {}

Storage::~Storage() {
  forget_packs();
  if (allocator_ != nullptr) allocator_->release(data_, bytes_);
  if (give_back_) give_back_();
}

std::byte* Storage::data_in(RemoteMemory* memory, int64_t bytes) const {
  if (memory == memory_) return data_;
  const std::lock_guard lock(mutex_);
  for (const Storage& copy : copies_) {
    if (copy.memory_ == memory) return copy.data_;
  }
  std::forward_list<Storage> fresh;
  fresh.emplace_front(memory != nullptr ? *memory : static_cast<Allocator&>(PoolAllocator::shared()), bytes, memory);
  copy_bytes({fresh.front().data_, memory}, {data_, memory_}, bytes);
  copies_.splice_after(copies_.before_begin(), fresh);
  return copies_.front().data_;
}

void Storage::expose() const {
  ++exposures_;
  forget_packs();
}

bool Storage::watch() const {
  is_watched_ = true;
  return !is_borrowed() && exposures_ == 0;
}

void Storage::forget_packs() const {
  if (is_watched_) PackCache::shared().forget(this);
}

void Storage::forget_copies() const {
  forget_packs();
  const std::lock_guard lock(mutex_);
  copies_.clear();
}

}  // namespace rabbet::runtime
