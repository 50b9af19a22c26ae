#include "runtime/backlog.h"

#include <algorithm>
#include <utility>

namespace rabbet::runtime {
namespace {

// One task running and one waiting keep the device busy. More are let in only while they are cheap to hold.
constexpr int64_t kAlwaysAdmitted = 2;
constexpr int64_t kMostTasks = 64;
constexpr int64_t kMostBytes = int64_t{64} << 20;

bool intersect(const std::vector<const void*>& some, const std::vector<const void*>& sorted) {
  return std::ranges::any_of(some, [&](const void* one) { return std::ranges::binary_search(sorted, one); });
}

}  // namespace

void Backlog::submit(Task task) {
  Entries entry;  // Before the lock, as a task that is destroyed takes other locks.
  entry.push_back({std::move(task)});
  const int64_t bytes = entry.front().bytes;
  std::unique_lock lock(mutex_);
  changed_.wait(lock,
                [&] { return tasks_ < kAlwaysAdmitted || (tasks_ < kMostTasks && bytes_ + bytes <= kMostBytes); });
  entry.front().number = ++submitted_;
  waiting_.splice(waiting_.end(), entry);
  try {
    started_.empty() ? start_next() : start_tasks();
  } catch (...) {
    entry.splice(entry.end(), waiting_, std::prev(waiting_.end()));
    throw;
  }
  ++tasks_;
  bytes_ += bytes;
}

void Backlog::let_pass(int64_t run_id) {
  const std::lock_guard lock(mutex_);
  for (Entries* entries : {&started_, &waiting_}) {
    for (Entry& entry : *entries) {
      if (entry.is_interrupted || entry.run_id > run_id) continue;
      stop_counting(entry);
      entry.is_interrupted = true;
      ++interrupted_;
    }
  }
  for (Entry& entry : started_) entry.may_be_passed |= entry.is_interrupted;
  start_tasks();
  changed_.notify_all();
}

bool Backlog::is_empty() {
  const std::lock_guard lock(mutex_);
  return started_.empty();
}

void Backlog::wait_until_empty() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return started_.empty(); });
}

// Whether `later` must wait for `earlier`: if they conflict on an array, or if both have large workspaces and were
// queued to run in turn, as those might not fit in memory together. The arrays of `later` must be sorted.
bool Backlog::must_follow(const Entry& later, const Entry& earlier) {
  return intersect(earlier.writes, later.reads) || intersect(earlier.writes, later.writes) ||
         intersect(earlier.reads, later.writes) ||
         (later.is_interrupted && std::min(later.workspace_bytes, earlier.workspace_bytes) > kMostBytes);
}

// Starts waiting tasks for as long as the last one that started may be passed. No earlier one can hold up the queue.
void Backlog::start_tasks() {
  try {
    while (!waiting_.empty() && (started_.empty() || started_.back().may_be_passed)) start_next();
  } catch (const std::exception&) {
    // The system has no thread to spare, so the rest start as lanes come free.
  }
}

void Backlog::start_next() {
  const auto entry = waiting_.begin();
  entry->follows.clear();
  if (!started_.empty()) {
    std::ranges::sort(entry->reads);
    std::ranges::sort(entry->writes);
  }
  for (const Entry& earlier : started_) {
    if (must_follow(*entry, earlier)) entry->follows.push_back(earlier.number);
  }
  // An interrupted task still holds up the queue at first, unless it would only wait, or new work is queued behind it.
  entry->may_be_passed |= entry->is_interrupted && (!entry->follows.empty() || !waiting_.back().is_interrupted);
  const auto free = std::ranges::find(lanes_, false, &Lane::is_taken);
  Lane& lane = free != lanes_.end() ? *free : lanes_.emplace_back();
  lane.thread.push([this, entry, &lane] { perform(entry, lane); });
  lane.is_taken = true;
  started_.splice(started_.end(), waiting_, entry);
}

void Backlog::perform(Entries::iterator entry, Lane& lane) {
  const auto is_followed = [&](const Entry& other) { return std::ranges::binary_search(entry->follows, other.number); };
  Entries finished;
  std::unique_lock lock(mutex_, std::defer_lock);
  if (!entry->follows.empty()) {
    lock.lock();
    changed_.wait(lock, [&] { return std::ranges::none_of(started_, is_followed); });
    lock.unlock();
  }
  entry->work();
  lock.lock();
  entry->is_interrupted ? void(--interrupted_) : stop_counting(*entry);
  finished.splice(finished.end(), started_, entry);
  lane.is_taken = false;
  start_tasks();
  lock.unlock();
  changed_.notify_all();
}

void Backlog::stop_counting(const Entry& entry) {
  --tasks_;
  bytes_ -= entry.bytes;
}

}  // namespace rabbet::runtime
