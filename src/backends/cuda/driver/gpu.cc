#include "backends/cuda/driver/gpu.h"

namespace rabbet::cuda {
namespace {

int64_t memory_of(int device) {
  size_t bytes = 0;
  driver().get_total_memory(&bytes, device);
  return static_cast<int64_t>(bytes);
}

}  // namespace

Gpu& Gpu::of_device(int ordinal) {
  static auto* const cards = new PerCard<Gpu>;
  const std::vector<int>& devices = hardware().devices;
  const int device = devices[ordinal % devices.size()];
  return cards->of(device, device);
}

Gpu::Gpu(int device) : device_(device), context_(device), pool_(context_, memory_of(device)), transfers_(context_) {}

runtime::EventPtr Gpu::watch(Event end) {
  auto done = std::make_shared<runtime::Event>();
  watcher_.push([this, done, mark = end.release()] {
    std::optional<Error> failure;
    try {
      const Access access(context_);
      driver().wait_for_event(Event(mark).get());
    } catch (...) {
      failure = current_error();
    }
    done->finish(std::move(failure));
  });
  return done;
}

void Gpu::upload(std::byte* to, const std::byte* from, int64_t bytes) {
  if (bytes > 0) transfers_.upload(address_of(to), from, bytes);
}

void Gpu::download(std::byte* to, const std::byte* from, int64_t bytes) {
  if (bytes > 0) transfers_.download(to, address_of(from), bytes);
}

void Gpu::copy(std::byte* to, const std::byte* from, int64_t bytes) {
  if (bytes == 0) return;
  const Access access(context_);
  driver().copy(address_of(to), address_of(from), bytes, context_.background());
}

void Gpu::synchronize() {
  const Access access(context_);
  driver().wait_for_stream(nullptr);
  driver().wait_for_stream(context_.background());
}

}  // namespace rabbet::cuda
