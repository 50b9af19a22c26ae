#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "runtime/collectives/exchange.h"
#include "runtime/collectives/wire.h"

namespace rabbet::runtime {

// Shared by all the processes of a job. Any thread may use it.
class KeyValueStore {
 public:
  virtual ~KeyValueStore() = default;
  virtual void put(const std::string& key, std::string_view value) = 0;
  // Waits for the key.
  virtual std::string get(const std::string& key, std::chrono::milliseconds timeout) = 0;
};

// Collectives among the devices of several processes, over Gloo. A group connects when it is first needed.
class Network {
 public:
  struct Settings {
    // The limit on any one wait for another process, which may be saving a checkpoint. The default is XLA's. A peer
    // that has died is noticed at once.
    std::chrono::milliseconds timeout = std::chrono::minutes(30);
    std::string interface;  // A network interface's name, or an address of this host. Empty for the host's name.
  };

  Network(std::shared_ptr<KeyValueStore> store, Settings settings);

  // `ids` are those of the members. Sums have the same bits as within one process.
  void perform(const Exchange& exchange, const Dims& ids);
  // Ends a device's run. If the run failed, its peers may be at any point of theirs, so its connections are closed for
  // good.
  void finish(int64_t id, bool has_failed);

 private:
  struct Member {
    std::map<Dims, std::unique_ptr<wire::Link>> links;  // By the ids of the group.
    bool has_failed = false;
  };

  Member& member(int64_t id);
  wire::Link& link_for(const Dims& ids, int64_t place);
  void check(wire::Failure failure) const;
  void reduce_scatter(wire::Link& link, const Exchange& exchange) const;
  void all_reduce(wire::Link& link, const Exchange& exchange) const;

  const std::shared_ptr<KeyValueStore> store_;
  const Settings settings_;
  std::mutex mutex_;
  std::map<int64_t, Member> members_;  // Each is used by its device's thread alone.
};

}  // namespace rabbet::runtime
