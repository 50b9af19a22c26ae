#pragma once

#include "support/algebra/reflectors.h"

// QR, and the product of its reflectors. Rows here are the operand's columns: see reflectors.h.

namespace rabbet::support::RABBET_LEVEL::algebra {

// A block of reflectors stays in the second-level cache while it is applied to a job's columns, which stay in the
// first. Both numbers are multiples of any Reflectors::kBundle.
inline constexpr int64_t kReflectorsPerBlock = 24, kReflectedPerJob = 12;

template <typename N>
Rows<N> take_columns(Group<N>& group, const Array<typename N::Stored>& a) {
  if constexpr (kHasLanes<N>) {
    return group.take_panels(a.transposed());
  } else {
    return group.take_rows(a.columns, a.rows);
  }
}

template <Copy Way, typename N>
void copy_columns(const Group<N>& group, Rows<N> columns, const Array<typename N::Stored>& a) {
  group.workers.split({0, a.columns}, kHasLanes<N> ? a.columns : kColumnsPerJob,
                      [&](int64_t, Range which) { copy<Way>(columns, a.transposed(), which, {0, a.rows}); });
}

// Copies `a` to scratch, with room for the taus and Gram matrices of `count` reflectors.
template <typename N>
Reflectors<N> load_reflectors(Group<N>& group, const Array<typename N::Stored>& a, int64_t count) {
  using Entry = typename N::Entry;
  const Reflectors<N> reflectors = {take_columns(group, a), a.rows, group.take_rows(1, count).data,
                                    group.template take<Entry>(count * Reflectors<N>::kBundle)};
  copy_columns<Copy::In>(group, reflectors.vectors, a);
  return reflectors;
}

template <typename N>
void factor_qr(Group<N>& group) {
  using Entry = typename N::Entry;
  constexpr int kBundle = Reflectors<N>::kBundle, kLongestHead = N::kWidth > 4 ? N::kWidth : 4;
  const AlgebraParameters& p = group.parameters;
  const int64_t n = p.columns, count = min(p.rows, n);
  const Reflectors<N> q = load_reflectors(group, group.array(0, p.rows, n), count);
  // Saves the entries of R that a reflector's leading zeros and its 1 overwrite.
  const Rows<N> heads = {group.template take<Entry>(count * kLongestHead), kLongestHead};

  const auto factor = [&](Range block) {
    for (int64_t first = block.begin; first < min(block.end, count) && !group.workers.is_cancelled();
         first += kBundle) {
      const Range bundle = Range{0, count}.piece(first, kBundle);
      for (int64_t r = first; r < bundle.end; ++r) {
        for (int64_t j = q.head(r); j < r; ++j)
          *heads.at(r, j - q.head(r)) = exchange(*q.vectors.at(r, j), typename N::Entry{});
        *heads.at(r, r - q.head(r)) = from_real<Entry>(q.make(r));
        q.apply({r, r + 1}, /*is_adjoint=*/true, q.vectors, {r + 1, bundle.end});
      }
      if (bundle.size() == kBundle && bundle.end < n) q.find_gram(first);
      q.apply(bundle, /*is_adjoint=*/true, q.vectors, {bundle.end, block.end});
    }
  };
  factor_in_blocks(group.workers, count, n, kReflectorsPerBlock, kReflectedPerJob, factor,
                   [&](Range done, Range columns) { q.apply(done, /*is_adjoint=*/true, q.vectors, columns); });

  for (int64_t r = 0; r < count; ++r) {
    for (int64_t j = q.head(r); j <= r; ++j) *q.vectors.at(r, j) = *heads.at(r, j - q.head(r));
  }
  copy_columns<Copy::Out>(group, q.vectors, group.array(1, p.kept_rows, n));
  copy<Copy::Out>(Rows<N>{q.taus, count}, group.array(2, 1, count));
}

// The reflectors of a HouseholderProduct.
template <typename N>
Reflectors<N> unpack_reflectors(Group<N>& group) {
  constexpr int kBundle = Reflectors<N>::kBundle;
  const AlgebraParameters& p = group.parameters;
  const auto packed = group.array(0, p.rows, p.packed_columns).part({0, p.rows}, {0, p.reflectors});
  Reflectors<N> q = load_reflectors(group, packed, p.reflectors);
  // For fewer columns, Gram matrices would cost more than they save.
  if (p.columns < kBundle) q.grams = nullptr;
  copy<Copy::In>(Rows<N>{q.taus, p.reflectors}, group.array(1, 1, p.reflectors));
  for (int64_t r = 0; r < p.reflectors; ++r) {
    for (int64_t j = q.head(r); j < r; ++j) *q.vectors.at(r, j) = typename N::Entry{};
    *q.vectors.at(r, r) = from_real<typename N::Entry>(all<typename N::Real>(1));
    if (q.grams != nullptr && r % kBundle == kBundle - 1) q.find_gram(r + 1 - kBundle);
  }
  return q;
}

template <typename N>
void multiply_reflectors(Group<N>& group) {
  constexpr int kBundle = Reflectors<N>::kBundle;
  const AlgebraParameters& p = group.parameters;
  const int64_t m = p.rows, n = p.columns;
  const Range all = {0, p.reflectors};
  const Reflectors<N> q = unpack_reflectors(group);
  const auto result = group.array(p.has_multiplicand != 0 ? 3 : 2, m, n);
  const Rows<N> product = take_columns(group, result);
  if (p.has_multiplicand != 0) copy_columns<Copy::In>(group, product, group.array(2, m, n, p.transposes_b));
  // A column of the identity is unchanged by the reflectors after its own. Late columns take longest, so they go first.
  const int64_t jobs = (n + kReflectedPerJob - 1) / kReflectedPerJob;
  group.workers.share(jobs, [&](int64_t, int64_t job) {
    const Range columns = Range{0, n}.piece((jobs - 1 - job) * kReflectedPerJob, kReflectedPerJob);
    if (p.has_multiplicand != 0) return q.apply(all, /*is_adjoint=*/p.by_adjoint != 0, product, columns);
    set_to_identity(product, columns, m);
    for (int64_t first = (min(columns.end, all.end) - 1) / kBundle * kBundle; first >= 0; first -= kBundle) {
      q.apply(all.piece(first, kBundle), /*is_adjoint=*/false, product, {max(first, columns.begin), columns.end});
    }
  });
  copy_columns<Copy::Out>(group, product, result);
}

template <typename N>
inline constexpr Routine qr = routine<N, factor_qr<N>>;
template <typename N>
inline constexpr Routine householder_product = routine<N, multiply_reflectors<N>>;

}  // namespace rabbet::support::RABBET_LEVEL::algebra
