#pragma once

#include <optional>

#include "backends/cuda/driver/context.h"
#include "backends/cuda/driver/spares.h"

namespace rabbet::cuda {

// The driver's objects that one thread needs to give a card work.
struct Lane {
  explicit Lane(Context& context);

  Stream stream;
  Event earlier_work;
  PinnedBytes word;
};

// One thread's work on a card. It holds an Access from when it is given work until it has waited for that.
class Queue {
 public:
  Queue(Context& context, Spares<Lane>& lanes) : context_(context), lane_(lanes.borrow(context)) {}
  // Waits for the work, as the caller is about to free the memory that it uses.
  ~Queue();

  // The stream for new work, which follows all transfers and runs that were started before the queue was last idle.
  abi::Stream* stream(Access::Kind kind = Access::Kind::Shared);
  void wait();
  // Lets the work go on without waiting for it, ahead of any that a queue is given later. The event marks its end.
  Event leave();
  // Waits, and gives what the work left in an integer of up to four bytes.
  uint32_t read(abi::Address address, int64_t bytes);

 private:
  Context& context_;
  Spares<Lane>::Loan lane_;
  std::optional<Access> access_;
};

}  // namespace rabbet::cuda
