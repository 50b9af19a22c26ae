#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <tuple>

#include "base/function_ref.h"
#include "runtime/collectives/network.h"

namespace rabbet::runtime {

// The devices of one program.
struct Participants {
  Dims ids;                    // By rank.
  std::vector<bool> is_local;  // By rank: whether it is this process's.
  Network* network = nullptr;  // Null if all the devices are local.
};

// What this process's devices share during one run of a program with collectives. Each device has a thread of its own,
// as they wait for each other. None waits for ever: a failure reaches all of them, and a deadlock counts as a failure.
class Launch {
 public:
  // `participants` must outlive it.
  explicit Launch(const Participants& participants);

  void perform(const Exchange& exchange);
  // Each local device calls this once, whether it ran or not. It gives the error that the device should report.
  std::optional<Error> leave(int64_t rank, std::optional<Error> failure);

 private:
  // One group's barrier. Its count of arrivals only grows, so each rendezvous is over at the next multiple of the
  // group's size.
  struct Rendezvous {
    std::atomic<int64_t> arrivals = 0;
    std::vector<const Exchange*> parts;
  };
  using Condition = FunctionRef<bool()>;

  bool is_local(const Dims& ranks) const;
  void meet(const Exchange& exchange);
  int64_t arrive(Rendezvous& rendezvous);
  void send(const Exchange& exchange);
  void receive(const Exchange& exchange);
  bool wait(std::unique_lock<std::mutex>& lock, Condition is_over, bool may_fail);
  void detect_deadlock();

  const Participants& participants_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<Dims, Rendezvous> rendezvous_;
  std::map<std::tuple<int64_t, int64_t, int64_t>, std::deque<std::vector<std::byte>>>
      mail_;                      // By channel, source and target.
  std::optional<Error> failure_;  // The first failure of any device.
  int64_t present_;               // The devices that have yet to leave.
  std::vector<const Condition*> awaited_;
  std::atomic<int64_t> sleepers_ = 0;
};

}  // namespace rabbet::runtime
