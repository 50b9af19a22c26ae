#include "backends/cuda/driver/queue.h"

#include <cstring>

namespace rabbet::cuda {

Lane::Lane(Context& context) {
  const Access access(context);
  stream = make_stream();
  earlier_work = make_event();
  word = allocate_pinned(sizeof(uint32_t));
}

Queue::~Queue() {
  clean_up([&] { wait(); });
}

abi::Stream* Queue::stream(Access::Kind kind) {
  if (access_) return lane_->stream.get();
  access_.emplace(context_, kind);
  if (kind == Access::Kind::Sole) return lane_->stream.get();
  for (abi::Stream* other : {context_.background(), context_.started_runs()}) {
    driver().record_event(lane_->earlier_work.get(), other);
    driver().queue_behind_event(lane_->stream.get(), lane_->earlier_work.get(), 0);
  }
  return lane_->stream.get();
}

void Queue::wait() {
  if (!access_) return;
  const abi::Result result = driver().wait_for_stream.attempt(lane_->stream.get());
  access_.reset();
  driver().wait_for_stream.check(result);
}

Event Queue::leave() {
  abi::Stream* own = stream();
  Event end = make_event();
  driver().record_event(end.get(), own);
  driver().queue_behind_event(context_.started_runs(), end.get(), 0);
  access_.reset();
  return end;
}

uint32_t Queue::read(abi::Address address, int64_t bytes) {
  driver().download(lane_->word.get(), address, bytes, stream());
  wait();
  uint32_t value = 0;
  std::memcpy(&value, lane_->word.get(), bytes);
  return value;
}

}  // namespace rabbet::cuda
