#include "runtime/buffer.h"

#include <utility>

namespace rabbet::runtime {

Storage::Storage(Allocator& allocator, int64_t bytes)
    : data_(allocator.allocate(bytes)), bytes_(bytes), allocator_(&allocator) {}

Storage::Storage(const void* data, std::function<void()> give_back)
    : data_(static_cast<std::byte*>(const_cast<void*>(data))), give_back_(std::move(give_back)) {}

Storage::~Storage() {
  if (allocator_ != nullptr) allocator_->release(data_, bytes_);
  if (give_back_) give_back_();
}

}  // namespace rabbet::runtime
