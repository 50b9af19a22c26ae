#include "plan/arena.h"

#include <algorithm>
#include <utility>

#include "base/arithmetic.h"

namespace rabbet::plan {
namespace {

constexpr int64_t kLine = 64, kPage = 4096;
// Far more than any machine has, and far from overflow.
constexpr int64_t kMostBytes = int64_t{1} << 60;

// Arrays that start a whole number of pages apart would fight for the same sets of the cache.
int64_t room_for(int64_t bytes) {
  return round_up(std::min(bytes, kMostBytes), kLine) + (bytes >= kPage ? 5 * kLine : 0);
}

}  // namespace

BufferId Arena::argument(int64_t bytes) {
  program_.buffers.push_back({.bytes = bytes, .argument = arguments_++});
  return static_cast<BufferId>(program_.buffers.size()) - 1;
}

BufferId Arena::constant(const Literal& literal) {
  const auto [known, is_new] = constants_.try_emplace(literal.data());
  if (is_new || bytes_of(known->second) != literal.type().bytes()) {
    known->second = argument(literal.type().bytes());
    program_.constants.push_back(literal);
  }
  return known->second;
}

BufferId Arena::temporary(int64_t bytes) {
  program_.buffers.push_back({.bytes = bytes, .depth = depth_});
  return static_cast<BufferId>(program_.buffers.size()) - 1;
}

BufferId Arena::element(BufferId stack, int64_t bytes) {
  const BufferId buffer = temporary(bytes);
  program_.buffers[buffer].stack = stack;
  return buffer;
}

int64_t Arena::with_own_workspace(FunctionRef<void()> plan) {
  std::vector<Gap> outer_gaps = std::exchange(gaps_, {});
  const int64_t outer_bytes = std::exchange(program_.workspace_bytes, 0);
  ++depth_;
  plan();
  --depth_;
  gaps_ = std::move(outer_gaps);
  return std::exchange(program_.workspace_bytes, outer_bytes);
}

void Arena::open(BufferId buffer) {
  const int64_t bytes = room_for(bytes_of(buffer));
  auto best = gaps_.end();
  for (auto gap = gaps_.begin(); gap != gaps_.end(); ++gap) {
    if (gap->bytes >= bytes && (best == gaps_.end() || gap->bytes < best->bytes)) best = gap;
  }
  if (best == gaps_.end()) {
    int64_t& end = program_.workspace_bytes;
    if (gaps_.empty() || gaps_.back().offset + gaps_.back().bytes != end) gaps_.push_back({end, 0});
    best = gaps_.end() - 1;
    best->bytes = bytes;
    end = best->offset + bytes;
    if (end > 4 * kMostBytes)
      throw Error(ErrorCode::ResourceExhausted, "the program's arrays exceed any address space");
  }
  program_.buffers[buffer].offset = best->offset;
  *best = {best->offset + bytes, best->bytes - bytes};
  if (best->bytes == 0) gaps_.erase(best);
}

void Arena::close(BufferId buffer) {
  const Gap freed = {program_.buffers[buffer].offset, room_for(bytes_of(buffer))};
  auto gap = gaps_.insert(std::ranges::lower_bound(gaps_, freed.offset, {}, &Gap::offset), freed);
  const auto join_next = [&](auto first) {
    if (first + 1 == gaps_.end() || first->offset + first->bytes != first[1].offset) return;
    first->bytes += first[1].bytes;
    gaps_.erase(first + 1);
  };
  join_next(gap);
  if (gap != gaps_.begin()) join_next(gap - 1);
}

}  // namespace rabbet::plan
