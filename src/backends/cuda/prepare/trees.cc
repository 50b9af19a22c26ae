#include "backends/cuda/prepare/trees.h"

#include "base/arithmetic.h"
#include "ir/term.h"
#include "passes/decompose.h"
#include "passes/rewriting.h"

namespace rabbet::cuda::rules {
namespace {

constexpr int64_t kGroup = 8;

int64_t count_terms(const Values& arrays) { return arrays.front().dims()[1]; }

Values each(Values arrays, FunctionRef<Value(Value)> change) {
  for (Value& array : arrays) array = change(array);
  return arrays;
}

// The term at `place` in each whole group.
Values column(Builder& builder, const Values& terms, int64_t place) {
  return each(terms, [&](Value x) {
    const int64_t end = x.dims()[1] / kGroup * kGroup;
    return builder.slice(x, {0, place, 0}, passes::replaced(x.dims(), 1, end), {1, kGroup, 1});
  });
}

// The total of each whole group. The totals are stored, or else the levels would fuse into the work of one thread
// again.
Values totals_of_groups(Builder& builder, const Values& terms, Combine combine) {
  Values totals = column(builder, terms, 0);
  for (int64_t place = 1; place < kGroup; ++place) totals = combine(totals, column(builder, terms, place));
  return builder.add({.op = Op::Barrier, .operands = totals}).results();
}

// One step of a scan: combines `earlier` with `terms`, except in the first `distance` places of each run of `run`,
// which keep their term.
Values with_earlier(Builder& builder, const Values& earlier, const Values& terms, int64_t run, int64_t distance,
                    Combine combine) {
  Values combined = combine(earlier, terms);
  for (size_t i = 0; i < terms.size(); ++i) {
    const Term place(builder, builder.iota(terms[i].type().with(ElementType::S64), 1));
    const Term within = place.apply(Op::Remainder, place.filled(static_cast<double>(run)));
    combined[i] = builder.select(within < static_cast<double>(distance), terms[i], combined[i]);
  }
  return combined;
}

Values shifted(Builder& builder, const Values& terms, int64_t distance) {
  return each(terms, [&](Value x) {
    return builder.pad(x, builder.splat(Type{x.element(), {}}, 0), {{0, distance, 0}, {0, -distance, 0}, Dims(3)});
  });
}

}  // namespace

Values combine_by(Builder& builder, const Graph& region, const Values& earlier, const Values& later) {
  Values arguments = earlier;
  arguments.insert(arguments.end(), later.begin(), later.end());
  return builder.splice(*passes::vectorized(region, earlier.front().dims()), arguments);
}

Values shortened(Builder& builder, Values terms, int64_t most, Combine combine) {
  while (count_terms(terms) > std::max(most, kGroup)) {
    const int64_t count = count_terms(terms), whole = count / kGroup * kGroup;
    const Values totals = totals_of_groups(builder, terms, combine);
    for (size_t i = 0; i < terms.size(); ++i) {
      terms[i] = whole == count ? totals[i]
                                : builder.concatenate({totals[i], builder.slice_axis(terms[i], 1, whole, count)}, 1);
    }
  }
  return terms;
}

// Each group is scanned by doubling, and then takes in the scanned total of the groups before it.
Values scanned(Builder& builder, const Values& terms, Combine combine) {
  const int64_t count = count_terms(terms);
  Values running = terms;
  for (int64_t distance = 1; distance < std::min(count, kGroup); distance *= 2)
    running = with_earlier(builder, shifted(builder, running, distance), running, kGroup, distance, combine);
  if (count <= kGroup) return running;

  const Values totals = scanned(builder, totals_of_groups(builder, terms, combine), combine);
  const Values before = each(builder.add({.op = Op::Barrier, .operands = totals}).results(), [&](Value x) {
    const Dims& dims = x.dims();
    const Value repeated = builder.reshape(builder.broadcast(x, {dims[0], dims[1], kGroup, dims[2]}, {0, 1, 3}),
                                           passes::replaced(dims, 1, dims[1] * kGroup));
    return builder.pad(repeated, builder.splat(Type{x.element(), {}}, 0),
                       {{0, kGroup, 0}, {0, count % kGroup - kGroup, 0}, Dims(3)});
  });
  return with_earlier(builder, before, running, count, kGroup, combine);
}

}  // namespace rabbet::cuda::rules
