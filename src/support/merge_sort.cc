// A bottom-up merge sort. Threads first sort blocks, and then each merges one block's worth of the output at each
// level. A binary search along the "merge path" tells which parts of the two runs that takes.

#include "support/merge_sort.h"

#include "support/team.h"

namespace rabbet::support {
namespace {

class MergeSort {
 public:
  MergeSort(Comparator before, void* closure) : before_(before), closure_(closure) {}

  // Two sorted runs.
  struct Runs {
    int64_t size() const { return left_end - left + right_end - right; }

    const int64_t *left, *left_end, *right, *right_end;
  };

  // The runs of `run` indices that `place` is merged from, in a row of `length`.
  static Runs runs_around(const int64_t* row, int64_t length, int64_t run, int64_t place) {
    const auto at = [&](int64_t offset) { return row + (offset < length ? offset : length); };
    const int64_t start = place - place % (2 * run);
    return {at(start), at(start + run), at(start + run), at(start + 2 * run)};
  }

  // Takes from the left run unless the right one is strictly before it. The loops are bounded by position alone,
  // whatever the comparator says.
  void merge(Runs runs, int64_t* out) const {
    auto [left, left_end, right, right_end] = runs;
    const bool long_and_in_order = left_end - left >= 8 && right != right_end && !is_before(*right, left_end[-1]);
    while (!long_and_in_order && left != left_end && right != right_end) {
      const bool takes_right = is_before(*right, *left);
      *out++ = takes_right ? *right : *left;
      right += takes_right ? 1 : 0;
      left += takes_right ? 0 : 1;
    }
    while (left != left_end) *out++ = *left++;
    while (right != right_end) *out++ = *right++;
  }

  // The parts of `runs` that make the `block` outputs from `offset`. They are found by repeated halving, which keeps
  // the parts of different blocks disjoint even if the comparator is not a valid order.
  Runs part_of(Runs runs, int64_t span, int64_t offset, int64_t block) const {
    for (int64_t half = span / 2; half >= block; half /= 2) {
      if (half >= runs.size()) continue;
      int64_t low = half - (runs.right_end - runs.right), high = runs.left_end - runs.left;
      low = low > 0 ? low : 0;
      high = high < half ? high : half;
      while (low < high) {
        const int64_t middle = (low + high) / 2;
        is_before(runs.right[half - middle - 1], runs.left[middle]) ? high = middle : low = middle + 1;
      }
      const int64_t *left = runs.left + low, *right = runs.right + (half - low);
      runs =
          offset < half ? Runs{runs.left, left, runs.right, right} : Runs{left, runs.left_end, right, runs.right_end};
      offset %= half;
    }
    return runs;
  }

 private:
  bool is_before(int64_t i, int64_t j) const { return before_(closure_, i, j) != 0; }

  Comparator before_;
  void* closure_;
};

}  // namespace
}  // namespace rabbet::support

void rabbet_sort_indices(rabbet::support::Context* context, rabbet::support::Comparator before, void* closure,
                         const rabbet::support::IndexRows* rows, int64_t* order, int64_t* spare) {
  using namespace rabbet::support;
  constexpr int64_t kBlock = 2048;
  const MergeSort sort(before, closure);
  const int64_t length = rows->length;
  int levels = 0;
  while (int64_t{1} << levels < length) ++levels;
  const int64_t block = rows->is_pure != 0 && length > kBlock ? kBlock : int64_t{1} << levels;
  const int64_t blocks = (length + block - 1) / block;
  // Each level moves the indices to the other array, and the last leaves them in `order`.
  const auto row_at = [&](int level, int64_t row) {
    return ((levels - level) % 2 == 0 ? order : spare) + row * length;
  };
  const Team team(context, rows->is_pure != 0 ? rows->count * length / kBlock : 1);

  team.share(rows->count * blocks, [&](int64_t /*member*/, int64_t job) {
    const int64_t row = job / blocks, begin = job % blocks * block,
                  end = begin + block < length ? begin + block : length;
    for (int64_t i = begin; i < end; ++i) row_at(0, row)[i] = rows->first + row * length + i;
    for (int level = 0; int64_t{1} << level < block; ++level) {
      for (int64_t place = begin; place < end; place += int64_t{2} << level)
        sort.merge(MergeSort::runs_around(row_at(level, row), length, int64_t{1} << level, place),
                   row_at(level + 1, row) + place);
    }
  });
  for (int level = __builtin_ctzll(block); level < levels; ++level) {
    const int64_t run = int64_t{1} << level;
    team.share(rows->count * blocks, [&](int64_t /*member*/, int64_t job) {
      const int64_t row = job / blocks, place = job % blocks * block;
      const MergeSort::Runs runs = MergeSort::runs_around(row_at(level, row), length, run, place);
      sort.merge(sort.part_of(runs, 2 * run, place % (2 * run), block), row_at(level + 1, row) + place);
    });
  }
}
