#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <set>

#include "runtime/collectives/launch.h"

namespace rabbet::pjrt {

// Groups the runs of a program with collectives when the caller starts each device by a separate call, as PyTorch does.
// Among the calls for one set of devices, the nth call for each device belongs to the nth launch.
class OpenLaunches {
 public:
  OpenLaunches() = default;
  ~OpenLaunches() { abandon(); }
  OpenLaunches(const OpenLaunches&) = delete;
  OpenLaunches& operator=(const OpenLaunches&) = delete;

  // The caller must see to it that `rank` leaves the launch.
  std::shared_ptr<runtime::Launch> join(const runtime::Participants& participants, int64_t rank);
  // Fails the runs that wait for a device that has not been started.
  void abandon();

 private:
  struct Open {
    explicit Open(runtime::Participants given) : participants(std::move(given)) {}

    const runtime::Participants participants;
    runtime::Launch launch{participants};
    std::set<int64_t> missing;  // The local ranks that have not joined yet.
  };

  std::mutex mutex_;
  std::list<std::shared_ptr<Open>> open_;  // The oldest first.
};

}  // namespace rabbet::pjrt
