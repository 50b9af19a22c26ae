#include "backends/cuda/graphs/dependencies.h"

#include <algorithm>
#include <map>
#include <utility>

#include "backends/cuda/steps.h"

namespace rabbet::cuda {
namespace {

constexpr int64_t kNobody = -1;

// Tracks the last writer of each byte of each area, and its readers since.
class AccessHistory {
 public:
  void read(const Span& span, int64_t step, Dims& after) {
    for (auto entry = split_at(span.area, span.offset), end = end_of(span); entry != end; ++entry) {
      after.push_back(entry->second.writer);
      entry->second.readers.push_back(step);
    }
  }

  void write(const Span& span, int64_t step, Dims& after) {
    const auto first = split_at(span.area, span.offset), end = end_of(span);
    if (first == end) return;
    for (auto entry = first; entry != end; ++entry) {
      // Any readers already follow the writer, so the writer is needed only if there are none.
      if (entry->second.readers.empty()) after.push_back(entry->second.writer);
      std::ranges::copy(entry->second.readers, std::back_inserter(after));
    }
    first->second = {.writer = step};
    entries_.erase(std::next(first), end);
  }

 private:
  struct Entry {
    int64_t writer = kNobody;
    Dims readers;  // Since the writer.
  };
  // By area and offset. Each entry covers the bytes up to the next.
  using Entries = std::map<std::pair<int64_t, int64_t>, Entry>;

  Entries::iterator split_at(int64_t area, int64_t offset) {
    const auto around = std::prev(entries_.upper_bound({area, offset}));
    return entries_.try_emplace({area, offset}, around->second).first;
  }
  Entries::iterator end_of(const Span& span) { return split_at(span.area, span.offset + span.bytes); }

  Entries entries_ = {{{0, 0}, {}}};
};

}  // namespace

std::vector<Dims> dependencies_of(std::span<const Step* const> steps) {
  std::vector<Dims> dependencies(steps.size());
  AccessHistory history;
  int64_t last_host_call = kNobody;
  for (int64_t i = 0; i < std::ssize(steps); ++i) {
    Dims& after = dependencies[i];
    for (const Span& span : steps[i]->reads) history.read(span, i, after);
    for (const Span& span : steps[i]->writes) history.write(span, i, after);
    if (has<HostCall>(*steps[i])) after.push_back(std::exchange(last_host_call, i));
    std::erase_if(after, [&](int64_t other) { return other == kNobody || other == i; });
    std::ranges::sort(after);
    after.erase(std::unique(after.begin(), after.end()), after.end());
  }
  return dependencies;
}

}  // namespace rabbet::cuda
