#pragma once

#include "support/algebra/copy.h"

// How a routine gets its matrices, its scratch and its threads. A job's result never depends on which thread runs it.

namespace rabbet::support::RABBET_LEVEL::algebra {

// Large factorisations take this many columns at a time, and sum each block's products apart, to bound rounding error.
// Two panels of this height fit a first-level cache.
inline constexpr int64_t kBlock = 96;

class Workers {
 public:
  explicit Workers(Team team) : team_(team) {}

  int64_t size() const { return team_.size; }
  bool is_cancelled() const { return *team_.context->cancelled != 0; }

  // As Team::share. Once the run is cancelled, jobs are skipped.
  template <typename Work>
  void share(int64_t jobs, const Work& work) const {
    share(jobs, &work,
          [](const void* closure, int64_t member, int64_t job) { (*static_cast<const Work*>(closure))(member, job); });
  }

  // Calls `work(member, piece)` on pieces of `range` that are `length` long, starting with the first.
  template <typename Work>
  void split(Range range, int64_t length, const Work& work) const {
    if (range.size() <= length) return range.size() > 0 ? work(0, range) : void();
    share((range.size() + length - 1) / length,
          [&](int64_t member, int64_t job) { work(member, range.piece(range.begin + job * length, length)); });
  }

 private:
  [[gnu::noinline]] void share(int64_t jobs, const void* closure, void (*work)(const void*, int64_t, int64_t)) const {
    team_.share(jobs, [&](int64_t member, int64_t job) {
      if (!is_cancelled()) work(closure, member, job);
    });
  }

  Team team_;
};

// The matrices that are worked on at once: one, or one for each lane.
template <typename N>
struct Group {
  using Entry = typename N::Entry;

  const AlgebraParameters& parameters;
  void* const* buffers;
  int64_t first, count;
  Scratch scratch;
  Workers workers;

  template <typename T = typename N::Stored>
  Array<T> array(int64_t buffer, int64_t rows, int64_t columns) const {
    return {
        static_cast<T*>(buffers[buffer]) + first * rows * columns, rows, columns, columns, 1, count, rows * columns};
  }
  // An array that is stored as its transpose if `transposes`.
  Array<typename N::Stored> array(int64_t buffer, int64_t rows, int64_t columns, bool transposes) const {
    return transposes ? array(buffer, columns, rows).transposed() : array(buffer, rows, columns);
  }

  // These allocate scratch. scratch_per_worker (algebra.cc) must allow for all that a routine takes.
  template <typename T>
  T* take(int64_t size) {
    return reinterpret_cast<T*>(scratch.take<char>((size * sizeof(T) + kScratchAlignment - 1) & -kScratchAlignment));
  }
  template <typename Of = N>
  Rows<Of> take_rows(int64_t rows, int64_t columns) {
    // With an odd number of cache lines to a row, a column spreads over all the cache's sets.
    constexpr int64_t kLine = kHasLanes<N> ? 1 : 64 / sizeof(Entry);
    const int64_t down = kHasLanes<N> ? columns : ((columns + kLine - 1) / kLine | 1) * kLine;
    return {take<typename Of::Entry>(rows * down), down};
  }
  // Scratch for a copy of `source`. With lanes it is laid out as `source` is, which makes the copy quick.
  Panels<N> take_panels(const Array<typename N::Stored>& source) {
    const int64_t rows = source.rows, columns = source.columns;
    if constexpr (kHasLanes<N>) {
      Entry* const data = take<Entry>((rows + kTileRows<N>)*(columns + kTileRows<N>));
      return source.across == 1 ? Rows<N>{data, columns, 1} : Rows<N>{data, 1, rows};
    } else {
      const int64_t panel_step = (rows + kTileRows<N> - 1) * kTileColumns<N>;
      return {take<Entry>((columns + kTileColumns<N> - 1) / kTileColumns<N> * panel_step), panel_step};
    }
  }

  // Writes an s32 for each matrix.
  void write_info(int64_t buffer, typename N::Index info) const {
    for (int64_t lane = 0; lane < count; ++lane)
      static_cast<int32_t*>(buffers[buffer])[first + lane] = lane_of(info, lane);
  }
};

// The routine that calls `Work` on each group of the batch.
template <typename N, void (*Work)(Group<N>&)>
void routine(const int64_t* words, void* const* buffers, Context* context) {
  AlgebraParameters p;
  std::memcpy(static_cast<void*>(&p), words, sizeof(p));
  const ScopedFloatMode mode(p.flushes_subnormals != 0 ? standard_float_mode(/*flushes_subnormals=*/true)
                                                       : float_mode());
  const int64_t groups = (p.batch + N::kMatrices - 1) / N::kMatrices;
  const Team team = {context, p.batch_workers};
  Workers(team).share(groups, [&](int64_t member, int64_t job) {
    const int64_t first = job * N::kMatrices;
    Group<N> group = {p,
                      buffers,
                      first,
                      min<int64_t>(p.batch - first, N::kMatrices),
                      Scratch(buffers[p.scratch_buffer], member, p.scratch_per_worker),
                      Workers(team.within(groups, p.matrix_workers))};
    Work(group);
  });
}

// A right-looking factorisation of the first `pivots` columns, with lookahead. `factor(block)` finishes a block of
// columns, and `apply(block, columns)` brings later ones up to date with it. The first job factors the next block while
// the other threads go on updating.
template <typename Factor, typename Apply>
void factor_in_blocks(const Workers& workers, int64_t pivots, int64_t columns, int64_t block_width, int64_t job_width,
                      const Factor& factor, const Apply& apply) {
  const Range all = {0, columns};
  factor(all.piece(0, block_width));
  for (int64_t k = 0; k < pivots && k + block_width < columns && !workers.is_cancelled(); k += block_width) {
    const Range block = {k, min(k + block_width, pivots)}, next = all.piece(k + block_width, block_width);
    workers.share(1 + (columns - next.end + job_width - 1) / job_width, [&](int64_t /*member*/, int64_t job) {
      apply(block, job == 0 ? next : all.piece(next.end + (job - 1) * job_width, job_width));
      if (job == 0 && next.begin < pivots) factor(next);
    });
  }
}

}  // namespace rabbet::support::RABBET_LEVEL::algebra
