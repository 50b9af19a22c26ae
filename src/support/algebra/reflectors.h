#pragma once

#include "support/algebra/group.h"

// Householder reflectors H = I - tau v v*, with LAPACK's signs. A matrix is held as its transpose here, so that each of
// its columns is a row of chunks, however few there are. Several reflectors meet several columns in two passes:
//
//   w = V* C                                        // a register tile of dot products
//   y[r] = tau[r] (w[r] - sum of (v[r]* v[q]) y[q], for the reflectors q that come first)
//   C -= V y

namespace rabbet::support::RABBET_LEVEL::algebra {

template <typename Piece, int Count>
struct Sums {
  Piece of[Count];

  RABBET_INLINE void add(const Sums& other) {
    RABBET_UNROLL
    for (int k = 0; k < Count; ++k) of[k] = of[k] + other.of[k];
  }
};

// Calls `step(sums, j)` at each chunk j of `range`, which starts at a chunk. A long range is halved (pairwise
// summation), to bound rounding error.
template <typename N, typename Piece, int Count, typename Step>
Sums<Piece, Count> sum_over(Range range, const Step step) {
  constexpr int64_t kLongest = 256 * N::kWidth;
  if (range.size() > kLongest) {
    const int64_t middle = range.begin + range.size() / (2 * N::kWidth) * N::kWidth;
    Sums<Piece, Count> sums = sum_over<N, Piece, Count>({range.begin, middle}, step);
    sums.add(sum_over<N, Piece, Count>({middle, range.end}, step));
    return sums;
  }
  // With few sums, each addition would wait for the previous one, so each sum gets several accumulators.
  constexpr int kWays = Count == 1 ? 4 : Count <= 4 && !N::kIsComplex ? 2 : 1;
  Sums<Piece, Count> ways[kWays] = {};
  int64_t j = range.begin;
  for (; j + (kWays - 1) * N::kWidth < range.end; j += kWays * N::kWidth) {
    RABBET_UNROLL
    for (int way = 0; way < kWays; ++way) step(ways[way].of, j + way * N::kWidth);
  }
  for (; kWays > 1 && j < range.end; j += N::kWidth) step(ways[0].of, j);
  RABBET_UNROLL
  for (int way = 1; way < kWays; ++way) ways[0].add(ways[way]);
  return ways[0];
}

// Reflector r is row r of `vectors`, with a 1 at place r. Before that it has zeros, back to head(r). Reflectors are
// applied in *bundles* of kBundle.
template <typename N>
struct Reflectors {
  using Real = typename N::Real;
  using Entry = typename N::Entry;
  using Chunk = typename N::Chunk;
  static constexpr int kBundle = kTileRows<N>;

  Rows<N> vectors;
  int64_t length;
  Entry* taus;
  Entry* grams = nullptr;  // Each bundle's Gram matrix, negated. Null if the reflectors are applied one at a time.

  static int64_t chunk_of(int64_t place) { return place / N::kWidth * N::kWidth; }
  static int64_t head(int64_t r) { return chunk_of(r / kBundle * kBundle); }

  // Replaces row r with the reflector that takes that row to a real multiple of the first unit vector. Returns that
  // multiple.
  Real make(int64_t r) const {
    const Rows<N> row = vectors.from(r, 0);
    const Range tail = {chunk_of(r + 1), length};
    Entry alpha = *row.at(0, r);
    *row.at(0, r) = Entry{};
    Real squares = sum_of_squares(row, tail), scale = all<Real>(1);
    MaskOf<Real> is_identity = {};
    constexpr auto kLimit = Limits<Real>::kSquarable;
    const auto is_risky = !(squares > 1 / (kLimit * kLimit) && squares < kLimit * kLimit && magnitude(alpha) < kLimit);
    if (any(is_risky)) {
      Real largest = {};
      for (int64_t j = r + 1; j < length; ++j) largest = max(largest, magnitude(*row.at(0, j)));
      is_identity = largest == 0 && squares == 0 && imaginary_part(alpha) == 0;
      scale = select(is_risky && !is_identity, scale_for_squares(max(largest, magnitude(alpha))), scale);
      change_chunks(row.from(0, tail.begin), 1, tail.size(), [=](Chunk x) { return x * scale; });
      alpha = alpha * scale;
      squares = sum_of_squares(row, tail);
    }
    const Real re = real_part(alpha), im = imaginary_part(alpha);
    const Real beta = -copy_sign(sqrt(fused(re, re, fused(im, im, squares))), re);
    const Entry one = from_real<Entry>(all<Real>(1)), difference = alpha + from_real<Entry>(-beta);
    taus[r] = select(is_identity, Entry{}, difference * (-1 / beta));
    const Entry reciprocal = Divisor<Entry>::of(select(is_identity, one, difference)).reciprocal;
    change_chunks(row.from(0, tail.begin), 1, tail.size(), [=](Chunk x) { return times(reciprocal, x); });
    *row.at(0, r) = one;
    return select(is_identity, re, beta / scale);
  }

  void find_gram(int64_t first) const {
    const auto products = minus_dots<kBundle, kBundle>(first, vectors.from(first, 0));
    std::memcpy(grams + first * kBundle, products.of, sizeof(products));
  }

  // Multiplies the `rows` of `c` by the product Q of the reflectors `which`, or by Q*. Every whole bundle in `which`
  // must have its Gram matrix.
  void apply(Range which, bool is_adjoint, Rows<N> c, Range rows) const {
    const int64_t bundles = grams != nullptr ? which.size() / kBundle : 0,
                  steps = which.size() - bundles * (kBundle - 1);
    for (int64_t turn = 0; turn < steps; ++turn) {
      const int64_t step = is_adjoint ? turn : steps - 1 - turn;
      const int64_t first = which.begin + step + min(step, bundles) * (kBundle - 1);
      for (int64_t i = rows.begin; i < rows.end; i += N::kTileChunks) {
        with_constant<N::kTileChunks>(rows.end - i, [&]<int Columns>() {
          step < bundles ? reflect<kBundle, Columns>(first, is_adjoint, c.from(i, 0))
                         : reflect<1, Columns>(first, is_adjoint, c.from(i, 0));
        });
      }
    }
  }

 private:
  static Real sum_of_squares(Rows<N> row, Range range) {
    const auto sums = sum_over<N, Chunk, 1>(range, [=](Chunk* sum, int64_t j) {
      const auto x = read<Chunk>(row.at(0, j));
      *sum = minus_product(*sum, conjugate(x), x);
    });
    return -real_part(total<N>(sums.of[0]));
  }

  // The negated dot products -v[first + r]* c[k], at index r * Columns + k.
  template <int Count, int Columns>
  RABBET_INLINE Sums<Entry, Count * Columns> minus_dots(int64_t first, Rows<N> c) const {
    const Rows<N> v = vectors.from(first, 0);
    const auto sums = sum_over<N, Chunk, Count * Columns>({chunk_of(first), length}, [=](Chunk* sum, int64_t j) {
      RABBET_UNROLL
      for (int k = 0; k < Count * Columns; ++k) {
        sum[k] = minus_product(sum[k], conjugate(read<Chunk>(v.at(k / Columns, j))), read<Chunk>(c.at(k % Columns, j)));
      }
    });
    Sums<Entry, Count * Columns> dots;
    RABBET_UNROLL
    for (int k = 0; k < Count * Columns; ++k) dots.of[k] = total<N>(sums.of[k]);
    return dots;
  }

  template <int Count, int Columns>
  [[gnu::noinline]] void reflect(int64_t first, bool is_adjoint, const Rows<N> c) const {
    auto y = minus_dots<Count, Columns>(first, c);
    for (int turn = 0; turn < Count; ++turn) {
      const int r = is_adjoint ? turn : Count - 1 - turn;
      const Entry tau = is_adjoint ? conjugate(taus[first + r]) : taus[first + r];
      RABBET_UNROLL
      for (int k = 0; k < Columns; ++k) {
        Entry sum = y.of[r * Columns + k];
        for (int q = is_adjoint ? 0 : r + 1; q < (is_adjoint ? r : Count); ++q) {
          sum = minus_product(sum, grams[(first + r) * kBundle + q], y.of[q * Columns + k]);
        }
        y.of[r * Columns + k] = times(tau, -sum);
      }
    }
    const Rows<N> v = vectors.from(first, 0);
    const auto weights = y;
    for (int64_t j = chunk_of(first), end = length; j < end; j += N::kWidth) {
      Chunk x[Columns];
      RABBET_UNROLL
      for (int k = 0; k < Columns; ++k) x[k] = read<Chunk>(c.at(k, j));
      RABBET_UNROLL
      for (int k = 0; k < Count * Columns; ++k) {
        x[k % Columns] = minus_product(x[k % Columns], weights.of[k], read<Chunk>(v.at(k / Columns, j)));
      }
      RABBET_UNROLL
      for (int k = 0; k < Columns; ++k) store(c.at(k, j), x[k]);
    }
  }
};

}  // namespace rabbet::support::RABBET_LEVEL::algebra
