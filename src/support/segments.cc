#include "support/segments.h"

#include "support/team.h"

namespace rabbet::support {
namespace {

constexpr int64_t kIdsInJob = 16384;

// Where the first id that is at least `row` is.
int64_t lower_bound(const int32_t* ids, int64_t count, int64_t row) {
  int64_t first = 0;
  while (count > 0) {
    const int64_t half = count / 2;
    const bool is_before = ids[first + half] < row;
    first += is_before ? half + 1 : 0;
    count = is_before ? count - half - 1 : half;
  }
  return first;
}

// Finds where each row starts in the sorted `ids`. Each id overwrites its row's offset, from the last to the first,
// which needs no branch. A final pass fills in the empty rows.
void find_offsets(const int32_t* ids, int64_t count, int64_t first_row, int64_t end_row, int32_t* offsets) {
  const int64_t begin = lower_bound(ids, count, first_row), end = lower_bound(ids, count, end_row);
  auto next = static_cast<int32_t>(end);
  for (int64_t row = first_row; row < end_row; ++row) offsets[row] = next;
  _Pragma("GCC unroll 8") for (int64_t i = end - 1; i >= begin; --i) offsets[ids[i]] = static_cast<int32_t>(i);
  for (int64_t row = end_row - 1; row >= first_row; --row)
    offsets[row] = next = offsets[row] < next ? offsets[row] : next;
}

}  // namespace
}  // namespace rabbet::support

using rabbet::support::Context;
using rabbet::support::Segments;
using rabbet::support::Team;

void rabbet_bucket(const int64_t* parameters, void* const* buffers, Context* context) {
  const Segments shape = {parameters[0], parameters[1], parameters[2]};
  const auto* ids = static_cast<const int32_t*>(buffers[0]);
  auto *offsets = static_cast<int32_t*>(buffers[1]), *order = static_cast<int32_t*>(buffers[2]);
  auto* counters = static_cast<int32_t*>(buffers[3]);
  // Ids that are out of range are counted in one extra row.
  const auto for_each_id = [&](const auto& visit) {
    Team{context, shape.parts}.share(shape.parts, [&](int64_t /*member*/, int64_t part) {
      int32_t* const own = counters + part * (shape.rows + 1);
      const auto stray = static_cast<uint32_t>(shape.rows);
      for (int64_t i = shape.count * part / shape.parts, end = shape.count * (part + 1) / shape.parts; i < end; ++i) {
        const auto row = static_cast<uint32_t>(ids[i]);
        visit(i, own[row < stray ? row : stray]);
      }
    });
  };
  __builtin_memset(counters, 0, shape.parts * (shape.rows + 1) * sizeof(int32_t));
  for_each_id([](int64_t /*i*/, int32_t& counter) { ++counter; });
  int32_t total = 0;
  for (int64_t row = 0; row <= shape.rows; ++row) {
    offsets[row] = total;
    for (int64_t part = 0; part < shape.parts; ++part) {
      int32_t& counter = counters[part * (shape.rows + 1) + row];
      const int32_t count = counter;
      counter = total;
      total += count;
    }
  }
  for_each_id([order](int64_t i, int32_t& counter) { order[counter++] = static_cast<int32_t>(i); });
}

void rabbet_find_segments(const int64_t* parameters, void* const* buffers, Context* context) {
  using namespace rabbet::support;
  const Segments shape = {parameters[0], parameters[1]};
  const int64_t jobs = 1 + shape.count / kIdsInJob, offsets = shape.rows + 1;
  const auto* ids = static_cast<const int32_t*>(buffers[0]);
  auto* result = static_cast<int32_t*>(buffers[1]);
  Team{context, kMostThreads}.share(jobs, [&](int64_t /*member*/, int64_t job) {
    find_offsets(ids, shape.count, offsets * job / jobs, offsets * (job + 1) / jobs, result);
  });
}
