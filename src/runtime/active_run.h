#pragma once

#include <pthread.h>

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "base/function_ref.h"

namespace rabbet::runtime {

class Device;

// Runs are numbered as they are asked for. A signal handler may read this.
inline std::atomic<int64_t> last_run_id = 0;

// A reference to a run, held by whatever may yet read its results: each of the caller's arrays, and each later run that
// takes one.
using Claim = std::shared_ptr<const void>;

struct Claims {
  std::optional<Claim::weak_type> on_results;  // Nothing, if the caller does not keep track.
  std::vector<Claim> on_arguments;
};

// A run that has been asked for and is not over. Other threads can cancel it.
struct ActiveRun {
  struct Description {
    Device* device = nullptr;
    int64_t run_id = 0;
    bool is_queued = false;    // If false, the run is on the thread that asked for it.
    bool has_effects = false;  // Whether it has effects other than exchanging arrays among its devices.
    bool calls_back = false;   // Whether it calls back into the caller's own code.
    bool spans_processes = false;
  };

  explicit ActiveRun(Description description, Claims claims = {});
  ~ActiveRun();

  bool is_unclaimed() const { return claims.on_results && claims.on_results->expired(); }
  // Cancels the run, and drops its claims, as it will read nothing more. Call it only from for_each.
  void cancel();

  // Visits the active runs, newest first, so that a run comes before those whose results it claims. No run starts or
  // ends meanwhile.
  static void for_each(FunctionRef<void(ActiveRun&)> visit);
  // From now on a thread calls `watchdog` twenty times a second, while there are active runs and for a few rounds
  // after. Null ends that, and waits for a call that has begun.
  static void set_watchdog(void (*watchdog)());
  // Keeps the watchdog going for a few rounds, as a run that ended at once would. Returns false if there is no
  // watchdog.
  static bool wake_watchdog();

  const Description description;
  const pthread_t asker = pthread_self();
  Claims claims;
  std::atomic<int32_t> cancelled = 0;  // For the run to poll.
};

}  // namespace rabbet::runtime
