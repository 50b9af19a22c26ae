#include "backends/cuda/graphs/recordings.h"

#include <algorithm>

#include "backends/cuda/steps.h"

namespace rabbet::cuda {
namespace {

constexpr size_t kMostRecordings = 64;

}  // namespace

Recordings::Key Recordings::key_of(const Step& call, const Addresses& addresses) {
  Key key;
  for (const Span& span : spans_of(call)) key.push_back(span.bytes > 0 ? addresses[span] : 0);
  return key;
}

bool Recordings::has(const Step& call, const Addresses& addresses) const {
  const auto known = recordings_.find(&call);
  return known != recordings_.end() && std::ranges::count(known->second, key_of(call, addresses), &Recording::key) > 0;
}

abi::Graph* Recordings::get(const Step& call, const Addresses& addresses, abi::Stream* idle) {
  std::list<Recording>& list = recordings_[&call];
  Key key = key_of(call, addresses);
  if (const auto found = std::ranges::find(list, key, &Recording::key); found != list.end()) {
    list.splice(list.begin(), list, found);
  } else {
    list.push_front({std::move(key), capture(idle, [&] { resident_.call_library(call, addresses, idle); })});
    if (list.size() > kMostRecordings) list.pop_back();
  }
  return list.front().graph.get();
}

}  // namespace rabbet::cuda
