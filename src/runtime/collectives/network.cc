#include "runtime/collectives/network.h"

#include <dlfcn.h>

#include <algorithm>

#include "base/digest.h"
#include "base/function_ref.h"
#include "runtime/buffer.h"

namespace rabbet::runtime {
namespace {

constexpr std::string_view kLibrary = "librabbet_gloo.so";
// Up to here, one round in which each member sends all that it has is quicker than two that send less.
constexpr int64_t kMostGathered = 256 << 10;
// A long all-reduce sends this much at a time, so that the sums are still in the cache for the gather that follows.
constexpr int64_t kRoundBytes = 4 << 20;
// The message tag of a permute. It is above any channel, which has 31 bits.
constexpr uint32_t kPermuteTag = 1U << 31;

// Loads Rabbet's Gloo library, which lies beside this one and is the only part that needs Gloo.
wire::Connect load_gloo() {
  Dl_info own = {};
  const std::string_view own_path = dladdr(reinterpret_cast<void*>(&load_gloo), &own) != 0 ? own.dli_fname : "";
  void* library = dlopen(text("{}{}", own_path.substr(0, own_path.rfind('/') + 1), kLibrary).c_str(), RTLD_NOW);
  void* connect = library != nullptr ? dlsym(library, wire::kConnect) : nullptr;
  if (connect != nullptr) return reinterpret_cast<wire::Connect>(connect);
  throw Error(ErrorCode::Unavailable,
              text("collectives between processes need Gloo (libgloo-dev when Rabbet is built, and libgloo0 after): {}",
                   dlerror()));
}

// One group's keys in the key-value store.
class Directory final : public wire::Directory {
 public:
  Directory(KeyValueStore& store, const Dims& ids, std::chrono::milliseconds timeout)
      : store_(store), prefix_(text("rabbet/groups/{}/", digest_of(join(ids)))), timeout_(timeout) {}

  wire::Failure put(const char* key, const char* bytes, size_t size) override {
    return attempt([&] { store_.put(prefix_ + key, {bytes, size}); });
  }

  wire::Failure get(const char* key, const char** bytes, size_t* size) override {
    return attempt([&] {
      answer_ = store_.get(prefix_ + key, timeout_);
      *bytes = answer_.data();
      *size = answer_.size();
    });
  }

 private:
  wire::Failure attempt(FunctionRef<void()> work) {
    try {
      work();
      return nullptr;
    } catch (...) {
      return (answer_ = current_error().message()).c_str();
    }
  }

  KeyValueStore& store_;
  const std::string prefix_;
  const std::chrono::milliseconds timeout_;
  std::string answer_;
};

void add_up_parts(std::byte* to, const std::byte* parts, int64_t bytes, const Exchange& exchange) {
  std::vector<const std::byte*> terms;
  for (int64_t place = 0; place < exchange.size(); ++place) terms.push_back(parts + place * bytes);
  add_up(to, terms, bytes, exchange.element);
}

}  // namespace

Network::Network(std::shared_ptr<KeyValueStore> store, Settings settings)
    : store_(std::move(store)), settings_(std::move(settings)) {}

void Network::check(wire::Failure failure) const {
  if (failure == nullptr) return;
  throw Error(ErrorCode::Unavailable,
              text("another process has failed, or has not come within {} s (RABBET_TIMEOUT): {}",
                   std::chrono::duration<double>(settings_.timeout).count(), failure));
}

Network::Member& Network::member(int64_t id) {
  const std::lock_guard lock(mutex_);
  return members_[id];
}

wire::Link& Network::link_for(const Dims& ids, int64_t place) {
  Member& own = member(ids[place]);
  if (own.has_failed)
    throw Error(ErrorCode::Unavailable, "an earlier run across processes failed, so the job must be started again");
  if (const auto found = own.links.find(ids); found != own.links.end()) return *found->second;
  static const wire::Connect connect = load_gloo();
  Directory directory(*store_, ids, settings_.timeout);
  wire::Link* link = nullptr;
  check(connect(&directory, static_cast<int>(place), static_cast<int>(ids.size()), settings_.interface.c_str(),
                settings_.timeout.count(), &link));
  return *(own.links[ids] = std::unique_ptr<wire::Link>(link));
}

void Network::reduce_scatter(wire::Link& link, const Exchange& exchange) const {
  const Storage parts(PoolAllocator::shared(), exchange.bytes);
  const int64_t share = exchange.bytes / exchange.size();
  check(link.exchange(exchange.from, parts.data(), share));
  add_up_parts(exchange.to, parts.data(), share, exchange);
}

void Network::all_reduce(wire::Link& link, const Exchange& exchange) const {
  const int64_t size = exchange.size();
  int64_t done = 0;
  while ((exchange.bytes - done) * size > kMostGathered) {
    const int64_t share =
        std::min(exchange.bytes - done, std::max(kRoundBytes, size * kAlignment)) / size / kAlignment * kAlignment;
    if (share == 0) break;
    // The terms of this member's share arrive where the sums of all will go.
    std::byte* const round = exchange.to + done;
    check(link.exchange(exchange.from + done, round, share));
    add_up_parts(round + exchange.place * share, round, share, exchange);
    check(link.gather(round, share));
    done += share * size;
  }
  const int64_t rest = exchange.bytes - done;
  if (rest == 0) return;
  const Storage parts(PoolAllocator::shared(), rest * size);
  std::copy_n(exchange.from + done, rest, parts.data() + exchange.place * rest);
  check(link.gather(parts.data(), rest));
  add_up_parts(exchange.to + done, parts.data(), rest, exchange);
}

void Network::perform(const Exchange& exchange, const Dims& ids) {
  wire::Link& link = link_for(ids, exchange.place);
  const auto& [op, element, from, to, bytes, members, place, source, target, channel] = exchange;
  switch (op) {
    case Op::AllReduce: return all_reduce(link, exchange);
    case Op::ReduceScatter: return reduce_scatter(link, exchange);
    case Op::AllToAll: return check(link.exchange(from, to, bytes / exchange.size()));
    case Op::AllGather: std::copy_n(from, bytes, to + place * bytes); return check(link.gather(to, bytes));
    case Op::CollectiveBroadcast: std::copy_n(from, bytes, to); return check(link.broadcast(to, bytes));
    default:
      const uint32_t tag = op == Op::CollectivePermute ? kPermuteTag : channel % kPermuteTag;
      if (op != Op::Receive && target >= 0) check(link.send(static_cast<int>(target), tag, from, bytes));
      if (op != Op::Send && source >= 0) check(link.receive(static_cast<int>(source), tag, to, bytes));
      if (op == Op::CollectivePermute) check(link.flush());
  }
}

void Network::finish(int64_t id, bool has_failed) {
  Member& own = member(id);
  wire::Failure failure = nullptr;
  for (const auto& [ids, link] : own.links) {
    if (!has_failed && failure == nullptr) failure = link->flush();
  }
  if (!has_failed && failure == nullptr) return;
  own = {.has_failed = true};
  check(failure);
}

}  // namespace rabbet::runtime
