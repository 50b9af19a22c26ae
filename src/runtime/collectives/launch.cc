#include "runtime/collectives/launch.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "runtime/work_queue.h"

namespace rabbet::runtime {
namespace {

constexpr std::chrono::microseconds kSpinTime(200);
// A sum is done in blocks of this size, so that each is still in the cache when it is copied to the other members.
constexpr int64_t kBlockBytes = 16 << 10;

using Parts = std::span<const Exchange* const>;

void add_up_from(Parts parts, int64_t offset, std::byte* to, int64_t bytes) {
  thread_local std::vector<const std::byte*> terms;
  terms.clear();
  for (const Exchange* part : parts) terms.push_back(part->from + offset);
  add_up(to, terms, bytes, parts.front()->element);
}

// Each member adds up its share, and writes that to all.
void all_reduce(const Exchange& own, Parts parts) {
  const int64_t share = round_up(ceil_divide(own.bytes, own.size()), kBlockBytes);
  const int64_t end = std::min(own.bytes, (own.place + 1) * share);
  for (int64_t offset = own.place * share; offset < end; offset += kBlockBytes) {
    const int64_t bytes = std::min(kBlockBytes, end - offset);
    add_up_from(parts, offset, own.to + offset, bytes);
    for (const Exchange* part : parts) {
      if (part != &own) std::copy_n(own.to + offset, bytes, part->to + offset);
    }
  }
}

// While all the members wait, each may use the others' arrays.
void do_share(const Exchange& own, Parts parts) {
  const int64_t share = own.bytes / own.size();
  switch (own.op) {
    case Op::AllReduce: return all_reduce(own, parts);
    case Op::ReduceScatter: return add_up_from(parts, own.place * share, own.to, share);
    case Op::AllGather:
      for (const Exchange* part : parts) std::copy_n(part->from, own.bytes, own.to + part->place * own.bytes);
      return;
    case Op::AllToAll:
      for (const Exchange* part : parts)
        std::copy_n(part->from + own.place * share, share, own.to + part->place * share);
      return;
    default:
      const int64_t source = own.op == Op::CollectiveBroadcast ? 0 : own.source;
      if (source >= 0) std::copy_n(parts[source]->from, own.bytes, own.to);
  }
}

}  // namespace

Launch::Launch(const Participants& participants)
    : participants_(participants), present_(std::ranges::count(participants.is_local, true)) {}

bool Launch::is_local(const Dims& ranks) const {
  bool all = true;
  for (const int64_t rank : ranks) {
    if (rank < 0 || rank >= std::ssize(participants_.ids)) throw invalid({}, "the program has no device {}", rank);
    all = all && participants_.is_local[rank];
  }
  return all;
}

void Launch::perform(const Exchange& exchange) {
  if (!is_local(exchange.members))
    return participants_.network->perform(exchange, pick(participants_.ids, exchange.members));
  if (exchange.op == Op::Send) return send(exchange);
  exchange.op == Op::Receive ? receive(exchange) : meet(exchange);
}

// Arrives at the group's barrier, and spins briefly. Returns the count of arrivals at which all members are there.
int64_t Launch::arrive(Rendezvous& rendezvous) {
  const int64_t size = std::ssize(rendezvous.parts), ticket = ++rendezvous.arrivals, all = round_up(ticket, size);
  if (ticket == all && sleepers_ > 0) {
    const std::lock_guard lock(mutex_);
    changed_.notify_all();
  }
  spin_until([&] { return rendezvous.arrivals >= all; }, kSpinTime);
  return all;
}

void Launch::meet(const Exchange& exchange) {
  std::unique_lock lock(mutex_);
  if (failure_) throw *failure_;
  Rendezvous& rendezvous = rendezvous_[exchange.members];
  rendezvous.parts.resize(exchange.members.size());
  rendezvous.parts[exchange.place] = &exchange;
  lock.unlock();

  const int64_t start = arrive(rendezvous);
  if (!wait(lock, [&] { return rendezvous.arrivals >= start; }, /*may_fail=*/true)) {
    // After a failure, a device may leave only if it withdraws before the last member arrives. Otherwise the others
    // would read its arrays.
    for (int64_t seen = rendezvous.arrivals; seen < start;) {
      if (rendezvous.arrivals.compare_exchange_weak(seen, seen - 1)) throw *failure_;
    }
  }
  const bool agrees = std::ranges::all_of(rendezvous.parts, [&](const Exchange* part) {
    return part->op == exchange.op && part->element == exchange.element && part->bytes == exchange.bytes;
  });
  if (agrees) do_share(exchange, rendezvous.parts);
  const int64_t end = arrive(rendezvous);
  wait(lock, [&] { return rendezvous.arrivals >= end; }, /*may_fail=*/false);
  if (!agrees) throw Error(ErrorCode::FailedPrecondition, "the devices of a group have come to different collectives");
}

void Launch::send(const Exchange& exchange) {
  const Dims& ranks = exchange.members;
  if (!ranks.empty() && exchange.target < 0) return;
  std::vector<std::byte> letter(exchange.from, exchange.from + exchange.bytes);
  const std::lock_guard lock(mutex_);
  mail_[{exchange.channel, ranks.empty() ? -1 : ranks[exchange.place], ranks.empty() ? -1 : ranks[exchange.target]}]
      .push_back(std::move(letter));
  changed_.notify_all();
}

void Launch::receive(const Exchange& exchange) {
  const Dims& ranks = exchange.members;
  if (!ranks.empty() && exchange.source < 0) return;
  std::unique_lock lock(mutex_);
  auto& box = mail_[{exchange.channel, ranks.empty() ? -1 : ranks[exchange.source],
                     ranks.empty() ? -1 : ranks[exchange.place]}];
  if (!wait(lock, [&] { return !box.empty(); }, /*may_fail=*/true)) throw *failure_;
  const std::vector<std::byte> letter = std::move(box.front());
  box.pop_front();
  if (std::ssize(letter) != exchange.bytes)
    throw invalid({}, "it expects {} bytes, but {} were sent", exchange.bytes, letter.size());
  std::ranges::copy(letter, exchange.to);
}

// Waits until `is_over`, or until a failure if `may_fail`. Returns whether it is over, and leaves `lock` as it was.
bool Launch::wait(std::unique_lock<std::mutex>& lock, Condition is_over, bool may_fail) {
  if (is_over()) return true;
  const bool was_locked = lock.owns_lock();
  if (!was_locked) lock.lock();
  ++sleepers_;
  awaited_.push_back(&is_over);
  detect_deadlock();
  changed_.wait(lock, [&] { return is_over() || (may_fail && failure_); });
  std::erase(awaited_, &is_over);
  --sleepers_;
  if (!was_locked) lock.unlock();
  return is_over();
}

void Launch::detect_deadlock() {
  if (failure_ || present_ == 0 || std::ssize(awaited_) < present_) return;
  if (std::ranges::any_of(awaited_, [](const Condition* is_over) { return (*is_over)(); })) return;
  failure_ =
      Error(ErrorCode::FailedPrecondition, "deadlock: it waits for a device that has finished, or waits elsewhere");
  changed_.notify_all();
}

std::optional<Error> Launch::leave(int64_t rank, std::optional<Error> failure) {
  try {
    if (participants_.network != nullptr) participants_.network->finish(participants_.ids[rank], failure.has_value());
  } catch (...) {
    if (!failure) failure = current_error();
  }
  const std::lock_guard lock(mutex_);
  if (failure && !failure_) failure_ = failure;
  --present_;
  detect_deadlock();
  changed_.notify_all();
  return failure;
}

}  // namespace rabbet::runtime
