#pragma once

#include "support/algebra/iterations.h"
#include "support/algebra/reflectors.h"

// Eigh and Svd of small matrices, one in each lane. Householder reflectors reduce a matrix to a real tridiagonal or
// bidiagonal one, iterations.h finds the vectors of that, and the reflectors transform them back. Rows here are the
// operand's columns: see reflectors.h.

namespace rabbet::support::RABBET_LEVEL::algebra {

// Scales a matrix by a power of two so that its largest entry is near 1, and undoes that when it saves the results.
template <typename N>
class Normalized {
  using Real = typename N::Real;
  using Entry = typename N::Entry;
  using Reals = Lanes<typename N::Scalar, false>;
  using L = Limits<Real>;

 public:
  // A matrix that is not finite becomes zero, as iterating on it might not end.
  Normalized(Entry* entries, int64_t count) {
    Real largest = {};
    for (int64_t k = 0; k < count; ++k) {
      const Real re = abs(real_part(entries[k])), im = abs(imaginary_part(entries[k]));
      fails_ |= !(re <= L::kLargest && im <= L::kLargest);
      largest = max(largest, max(re, im));
    }
    const auto exponent_bits = MaskOf<Real>(all<Real>(std::numeric_limits<typename N::Scalar>::infinity()));
    unit_ =
        Real(MaskOf<Real>(min(max(largest, all<Real>(L::kLeastNormal)), all<Real>(L::kLargest / 4))) & exponent_bits);
    const Real scale = 1 / unit_;
    for (int64_t k = 0; k < count; ++k) entries[k] = select(fails_, Entry{}, entries[k] * scale);
  }

  void save_values(const Group<N>& group, const TwoDiagonals<typename N::Scalar>& t, MaskOf<Real> fails) {
    fails_ |= fails;
    for (int64_t i = 0; i < t.n; ++i) t.diagonal[i] = select(fails_, all<Real>(L::kNan), t.diagonal[i] * unit_);
    copy<Copy::Out>(Rows<Reals>{t.diagonal, t.n}, group.template array<typename N::Scalar>(1, 1, t.n));
  }

  // `vectors` must be dense.
  void save_vectors(Rows<N> vectors, const Array<typename N::Stored>& result) const {
    for (int64_t k = 0; any(fails_) && k < result.rows * result.columns; ++k) {
      vectors.data[k] = select(fails_, not_a_number<Entry>(), vectors.data[k]);
    }
    copy<Copy::Out>(vectors, result);
  }

 private:
  Real unit_;
  MaskOf<Real> fails_ = {};
};

// Allocates scratch laid out as `result` is, with `corner` at its top left and the identity elsewhere.
template <typename N, typename Reals>
Rows<N> embed(Group<N>& group, const Array<typename N::Stored>& result, Rows<Reals> corner, int64_t n) {
  const Rows<N> rows = result.across == 1 ? group.take_rows(result.rows, result.columns)
                                          : group.take_rows(result.columns, result.rows).transposed();
  set_to_identity(rows, {0, result.rows}, result.columns);
  for (int64_t i = 0; i < n; ++i) {
    for (int64_t j = 0; j < n; ++j) *rows.at(i, j) = from_real<typename N::Entry>(*corner.at(i, j));
  }
  return rows;
}

// a = H* a H, for the Hermitian `a` of `n` rows and H = I - tau v v*. With w as below, that is a - v w* - w v*.
template <typename N>
void reflect_both_sides(Rows<N> a, int64_t n, Rows<N> v, typename N::Entry tau, typename N::Entry* w) {
  using Entry = typename N::Entry;
  Entry overlap = {};
  for (int64_t i = 0; i < n; ++i) {
    Entry sum = {};
    for (int64_t j = 0; j < n; ++j) sum = minus_product(sum, *a.at(i, j), *v.at(0, j));
    w[i] = times(tau, -sum);
    overlap = minus_product(overlap, conjugate(w[i]), *v.at(0, i));
  }
  const Entry half = times(tau, -overlap) * all<typename N::Real>(0.5);
  for (int64_t i = 0; i < n; ++i) w[i] = minus_product(w[i], half, *v.at(0, i));
  for (int64_t i = 0; i < n; ++i) {
    for (int64_t j = 0; j <= i; ++j) {
      const Entry entry = minus_product(*a.at(i, j), *v.at(0, i), conjugate(w[j]));
      *a.at(i, j) = minus_product(entry, w[i], conjugate(*v.at(0, j)));
      *a.at(j, i) = conjugate(*a.at(i, j));
    }
    *a.at(i, i) = from_real<Entry>(real_part(*a.at(i, i)));
  }
}

// If the diagonal's entries are all within a factor of two, this subtracts the one nearest to zero from each, and
// returns it. That is exact, and changes no reflector. Each reflector would otherwise add an error in proportion to
// those entries, which for a matrix near the identity are far larger than the rest.
template <typename N>
typename N::Real shift_diagonal(Rows<N> a, int64_t n) {
  using Real = typename N::Real;
  Real low = real_part(*a.at(0, 0)), high = low;
  for (int64_t i = 1; i < n; ++i) {
    low = min(low, real_part(*a.at(i, i)));
    high = max(high, real_part(*a.at(i, i)));
  }
  const Real shift = select(high <= low + low, low, select(low >= high + high, high, Real{}));
  for (int64_t i = 0; i < n; ++i) *a.at(i, i) = from_real<typename N::Entry>(real_part(*a.at(i, i)) - shift);
  return shift;
}

template <typename N>
void decompose_hermitian(Group<N>& group) {
  using Entry = typename N::Entry;
  const int64_t n = group.parameters.rows;
  const Rows<N> a = group.take_rows(n, n);
  copy<Copy::In>(a, group.array(0, n, n));
  for (int64_t i = 0; i < n; ++i) {
    for (int64_t j = 0; j < i; ++j) *a.at(j, i) = conjugate(*a.at(i, j));
    *a.at(i, i) = from_real<Entry>(real_part(*a.at(i, i)));
  }
  Normalized<N> normalized(a.data, n * n);
  const typename N::Real shift = shift_diagonal(a, n);

  const auto t = TwoDiagonals<typename N::Scalar>::take(group, n, group.parameters.vectors != 0 ? 1 : 0);
  const Reflectors<N> q = {a.transposed().from(0, 1), n - 1, group.template take<Entry>(n)};
  Entry* const spare = group.template take<Entry>(n);
  for (int64_t i = 0; i + 1 < n; ++i) {
    t.beside[i] = q.make(i);
    reflect_both_sides(a.from(i + 1, i + 1), n - 1 - i, q.vectors.from(i, i), q.taus[i], spare);
  }
  for (int64_t i = 0; i < n; ++i) t.diagonal[i] = real_part(*a.at(i, i)) + shift;

  normalized.save_values(group, t, find_eigenvalues(t));
  if (group.parameters.vectors == 0) return;
  const auto result = group.array(2, n, n).transposed();
  const Rows<N> vectors = embed(group, result, t.left, n);
  q.apply({0, n - 1}, /*is_adjoint=*/false, vectors.from(0, 1), {0, n});
  normalized.save_vectors(vectors, result);
}

// Works on the operand if it is tall, and otherwise on its adjoint.
template <typename N>
class Svd {
  using Real = typename N::Real;
  using Entry = typename N::Entry;

 public:
  static void run(Group<N>& group) {
    const int64_t m = group.parameters.rows, n = group.parameters.columns;
    const Rows<N> a = group.take_rows(m, n);
    copy<Copy::In>(a, group.array(0, m, n));
    Normalized<N> normalized(a.data, m * n);
    if (m < n) conjugate_all(a, m, n);
    Svd work(group, m < n ? a : a.transposed());
    normalized.save_values(group, work.t_, find_singular_values(work.t_));
    if (group.parameters.vectors == 0) return;

    const bool is_full = group.parameters.full != 0;
    const auto u = group.array(2, m, is_full ? m : min(m, n)).transposed(),
               v = group.array(3, is_full ? n : min(m, n), n);
    normalized.save_vectors(work.vectors(group, u, /*is_left=*/true), u);
    const Rows<N> right = work.vectors(group, v, /*is_left=*/false);
    conjugate_all(right, v.rows, v.columns);
    normalized.save_vectors(right, v);
  }

 private:
  Svd(Group<N>& group, Rows<N> tall)
      : is_wide_(group.parameters.rows < group.parameters.columns),
        k_(min(group.parameters.rows, group.parameters.columns)),
        t_(TwoDiagonals<typename N::Scalar>::take(group, k_, group.parameters.vectors != 0 ? 2 : 0)) {
    const int64_t length = max(group.parameters.rows, group.parameters.columns);
    const auto reflectors = [&](Rows<N> vectors, int64_t of) {
      return Reflectors<N>{vectors, of, group.template take<Entry>(k_)};
    };
    // From this ratio of height to width on, it is quicker to reduce the matrix to a square by a QR first.
    const bool starts_with_qr = length >= (N::kIsComplex ? k_ * 17 / 9 : k_ * 11 / 6);
    const Rows<N> core = starts_with_qr ? group.take_rows(k_, k_) : tall;
    if (starts_with_qr) {
      outer_ = reflectors(tall, length);
      reduce_to_square(core);
    }
    columns_ = reflectors(core, starts_with_qr ? k_ : length);
    rows_ = reflectors(core.transposed().from(0, 1), k_ - 1);
    bidiagonalize();
    is_transposed_ = is_wide_ && !starts_with_qr;
    if (is_transposed_) make_upper();
  }

  // Factors the tall matrix by QR, and writes R to `square`, or for a wide operand the adjoint of R.
  void reduce_to_square(Rows<N> square) const {
    for (int64_t r = 0; r < k_; ++r) {
      const Entry beta = from_real<Entry>(outer_.make(r));
      outer_.apply({r, r + 1}, /*is_adjoint=*/true, outer_.vectors, {r + 1, k_});
      for (int64_t i = 0; i < k_; ++i) {
        const Entry entry = i < r ? *outer_.vectors.at(r, i) : i == r ? beta : Entry{};
        *(is_wide_ ? square.at(i, r) : square.at(r, i)) = is_wide_ ? conjugate(entry) : entry;
      }
    }
  }

  // To reflect rows from the right is to reflect their conjugates from the left.
  void bidiagonalize() const {
    for (int64_t r = 0; r < k_; ++r) {
      t_.diagonal[r] = columns_.make(r);
      if (r + 1 == k_) break;
      columns_.apply({r, r + 1}, /*is_adjoint=*/true, columns_.vectors, {r + 1, k_});
      conjugate_all(rows_.vectors.from(r, r), columns_.length - r, k_ - 1 - r);
      t_.beside[r] = rows_.make(r);
      rows_.apply({r, r + 1}, /*is_adjoint=*/true, rows_.vectors, {r + 1, columns_.length});
      conjugate_all(rows_.vectors.from(r + 1, r), columns_.length - r - 1, k_ - 1 - r);
    }
  }

  // Rotates a lower bidiagonal matrix into an upper one. A wide operand's is lower, being the transpose of its
  // adjoint's.
  void make_upper() const {
    for (int64_t i = 0; i + 1 < k_; ++i) {
      const auto rotation = Rotation<Real>::of(t_.diagonal[i], t_.beside[i]);
      t_.diagonal[i] = rotation.length;
      t_.beside[i] = rotation.sine * t_.diagonal[i + 1];
      t_.diagonal[i + 1] *= rotation.cosine;
      t_.rotate(t_.left, i, ~MaskOf<Real>{}, rotation);
    }
  }

  Rows<N> vectors(Group<N>& group, const Array<typename N::Stored>& result, bool is_left) const {
    const Rows<N> rows = embed(group, result, is_left ? t_.left : t_.right, k_);
    if (is_left != is_transposed_) {
      columns_.apply({0, k_}, /*is_adjoint=*/false, rows, {0, min(result.rows, columns_.length)});
    } else {
      rows_.apply({0, k_ - 1}, /*is_adjoint=*/false, rows.from(0, 1), {0, k_});
    }
    if (outer_.taus != nullptr && is_left != is_wide_)
      outer_.apply({0, k_}, /*is_adjoint=*/false, rows, {0, result.rows});
    return rows;
  }

  bool is_wide_, is_transposed_ = false;
  int64_t k_;
  TwoDiagonals<typename N::Scalar> t_;
  // The reflectors of the first QR, if there is one, and those that bidiagonalise the columns and the rows.
  Reflectors<N> outer_ = {}, columns_ = {}, rows_ = {};
};

template <typename N>
inline constexpr Routine eigh = routine<N, decompose_hermitian<N>>;
template <typename N>
inline constexpr Routine svd = routine<N, Svd<N>::run>;

}  // namespace rabbet::support::RABBET_LEVEL::algebra
