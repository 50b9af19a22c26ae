// Eigh and Svd of small matrices, one in each lane. Householder reflectors reduce a matrix to a real tridiagonal or
// bidiagonal one, rotations.h finds the vectors of that, and the reflectors transform them back. Rows here are the
// operand's columns: see reflectors.h.

#include <cmath>
#include <optional>

#include "kernel/lower/algebra/algorithm.h"
#include "kernel/lower/algebra/copy.h"
#include "kernel/lower/algebra/reflectors.h"
#include "kernel/lower/algebra/rotations.h"

namespace rabbet::kernel::algebra {
namespace {

// Scales a matrix by a power of two so that its largest entry is near 1, and undoes that when it saves the results.
class Normalized {
 public:
  // A matrix that is not finite becomes zero, as iterating on it might not end.
  Normalized(Group& group, const Matrix& a) : group_(group), fails_(group.no_lanes()) {
    const Limits limits(group.format.scalar);
    Val largest = group.real(0);
    group.loop(0, a.rows * a.columns, {largest, fails_}, [&](Val k) {
      const Number x = a.entry(0, k);
      for (const Val part : {x.re, x.im}) {
        if (!part) continue;
        fails_ = fails_ | ~(abs(part) <= limits.largest);
        largest = max(abs(part), largest);
      }
    });
    const Scalar bits = group.format.index_kind().scalar;
    const Val clamped = min(max(largest, limits.least_normal), limits.largest / 4);
    unit_ = bitcast(bitcast(clamped, bits) & bitcast(group.real(INFINITY), bits), group.format.scalar);
    change_all(a, [&](Number x) { return select(fails_, group.entry(0), x * (1 / unit_)); });
  }

  void save_values(const TwoDiagonals& t, const Matrix& values, Val fails) {
    fails_ = fails_ | fails;
    group_.loop(0, t.n, [&](Val i) { values.set(0, i, select(fails_, group_.real(NAN), t.diagonal[i] * unit_)); });
    copy(group_, group_.operand(values.format, 1, 1, t.n), values);
  }

  void save_vectors(const Matrix& result, const Matrix& vectors) const {
    group_.when_any(fails_, {},
                    [&] { change_all(vectors, [&](Number x) { return select(fails_, group_.not_a_number(), x); }); });
    copy(group_, result, vectors);
  }

 private:
  void change_all(const Matrix& a, FunctionRef<Number(Number)> change) const {
    const Matrix dense = a.transposed(!a.has_contiguous_rows());
    dense.change_chunks(group_.range(0, 1), group_.range(0, a.rows * a.columns), change);
  }

  Group& group_;
  Val unit_, fails_;
};

// Fills `rows` with `corner` at its top left, and the identity elsewhere.
void embed(Group& group, const Matrix& rows, const Matrix& corner) {
  if (rows.rows * rows.columns > corner.rows * corner.rows)
    set_to_identity(group, rows, group.range(0, rows.rows), rows.columns);
  group.loop(0, corner.rows, [&](Val i) {
    group.loop(0, corner.rows, [&](Val j) { rows.set(i, j, group.from_real(corner.entry(i, j).re)); });
  });
}

void conjugate_all(const Matrix& a, Range rows, Range columns) {
  if (a.format.parts == 2) a.change_chunks(rows, columns, [](Number x) { return conjugate(x); });
}

// The view of `a` without its first column. Unlike one from Matrix::from, every function may use it.
Matrix without_first_column(Matrix a) {
  a.start += a.across;
  return a;
}

class Eigh final : public Algorithm {
 public:
  explicit Eigh(Group& group)
      : group_(group),
        n_(group.parameters.rows),
        a_(group.take_rows(n_, n_)),
        w_(group.take_rows(1, n_)),
        values_(group.take_rows(group.format.real(), 1, n_)),
        t_(group, n_, group.parameters.vectors != 0 ? 1 : 0),
        q_(group, without_first_column(a_.transposed()), n_ - 1, n_) {}

  void emit() override {
    copy(group_, a_, group_.operand(0, n_, n_));
    group_.loop(0, n_, [&](Val i) {
      group_.loop(0, i, [&](Val j) { a_.set(j, i, conjugate(a_.entry(i, j))); });
      drop_imaginary_part(i);
    });
    Normalized normalized(group_, a_);
    const Val shift = shift_diagonal();
    group_.loop(0, n_ - 1, [&](Val r) {
      t_.beside.set(r, q_.make(r));
      reflect_both_sides(r);
    });
    group_.loop(0, n_, [&](Val i) { t_.diagonal.set(i, a_.entry(i, i).re + shift); });
    t_.start();
    normalized.save_values(t_, values_, t_.find_eigenvalues());
    if (!t_.left) return;
    embed(group_, vectors_, t_.left);
    q_.apply(group_.range(0, n_ - 1), Order::Backward, without_first_column(vectors_), group_.range(0, n_));
    normalized.save_vectors(group_.operand(2, n_, n_).transposed(), vectors_);
  }

 private:
  void drop_imaginary_part(Val i) const {
    if (group_.format.parts == 2) a_.set(i, i, group_.from_real(a_.entry(i, i).re));
  }

  // If the diagonal's entries are all within a factor of two, this subtracts the one nearest to zero from each, and
  // returns it. That is exact, and changes no reflector. Each reflector would otherwise add an error in proportion to
  // those entries, which for a matrix near the identity are far larger than the rest.
  Val shift_diagonal() const {
    Val low = a_.entry(0, 0).re, high = low;
    group_.loop(1, n_, {low, high}, [&](Val i) {
      const Val x = a_.entry(i, i).re;
      low = min(x, low);
      high = max(x, high);
    });
    const Val shift = select(high <= low + low, low, select(low >= high + high, high, 0));
    group_.loop(0, n_, [&](Val i) { a_.set(i, i, group_.from_real(a_.entry(i, i).re - shift)); });
    return shift;
  }

  // a = H* a H beyond row and column r, where H = I - tau v v* is reflector r. With w as below, that is
  // a - v w* - w v*.
  void reflect_both_sides(Val r) const {
    const Number tau = q_.taus.entry(0, r);
    const auto v = [&](Val i) { return a_.entry(i, r); };
    Number overlap = group_.entry(0);
    group_.loop(r + 1, n_, {overlap}, [&](Val i) {
      Number sum = group_.entry(0);
      group_.loop(r + 1, n_, {sum}, [&](Val j) {
        const Number entry = a_.entry(i, j);
        sum = minus_product(sum, entry, v(j));
      });
      const Number w = times(tau, -sum);
      w_.set(0, i, w);
      overlap = minus_product(overlap, conjugate(w), v(i));
    });
    const Number half = times(tau, -overlap) * group_.real(0.5);
    group_.loop(r + 1, n_, [&](Val i) {
      const Number v_i = v(i), w_i = minus_product(w_.entry(0, i), half, v_i);
      w_.set(0, i, w_i);
      group_.loop(r + 1, i + 1, [&](Val j) {
        const Number w_j = w_.entry(0, j), once = minus_product(a_.entry(i, j), v_i, conjugate(w_j));
        const Number twice = minus_product(once, w_i, conjugate(v(j)));
        a_.set(i, j, twice);
        a_.set(j, i, conjugate(twice));
      });
      drop_imaginary_part(i);
    });
  }

  Group& group_;
  int64_t n_;
  Matrix a_, w_, values_;
  TwoDiagonals t_;
  Reflectors q_;
  Matrix vectors_ = t_.left ? group_.take_rows(n_, n_).transposed() : Matrix();
};

// Works on the operand if it is tall, and otherwise on its adjoint.
class Svd final : public Algorithm {
 public:
  Svd(Group& group, int64_t m, int64_t n)
      : group_(group),
        k_(std::min(m, n)),
        length_(std::max(m, n)),
        is_wide_(m < n),
        // From this ratio of height to width on, it is quicker to reduce the matrix to a square by a QR first.
        starts_with_qr_(length_ >= (group.format.parts == 2 ? k_ * 17 / 9 : k_ * 11 / 6)),
        is_transposed_(is_wide_ && !starts_with_qr_),
        a_(group.take_rows(m, n)),
        core_(starts_with_qr_ ? group.take_rows(k_, k_) : a_.transposed(!is_wide_)),
        values_(group.take_rows(group.format.real(), 1, k_)),
        t_(group, k_, group.parameters.vectors != 0 ? 2 : 0),
        outer_(group, a_.transposed(!is_wide_), length_, k_),
        columns_(group, core_, starts_with_qr_ ? k_ : length_, k_),
        rows_(group, without_first_column(core_.transposed()), k_ - 1, k_) {
    if (!t_.left) return;
    const bool is_full = group.parameters.full != 0;
    u_ = group.take_rows(m, is_full ? m : k_).transposed();
    v_ = group.take_rows(is_full ? n : k_, n);
  }

  void emit() override {
    copy(group_, a_, group_.operand(0, a_.rows, a_.columns));
    Normalized normalized(group_, a_);
    if (is_wide_) conjugate_all(a_, group_.range(0, a_.rows), group_.range(0, a_.columns));
    if (starts_with_qr_) reduce_to_square();
    bidiagonalize();
    t_.start();
    if (is_transposed_) make_upper();
    normalized.save_values(t_, values_, t_.find_singular_values());
    if (!t_.left) return;
    find_vectors(u_, /*is_left=*/true);
    normalized.save_vectors(group_.operand(2, u_.columns, u_.rows).transposed(), u_);
    find_vectors(v_, /*is_left=*/false);
    conjugate_all(v_, group_.range(0, v_.rows), group_.range(0, v_.columns));
    normalized.save_vectors(group_.operand(3, v_.rows, v_.columns), v_);
  }

 private:
  // Factors the tall matrix by QR, and writes R to the core, or for a wide operand the adjoint of R.
  void reduce_to_square() const {
    group_.loop(0, k_, [&](Val r) {
      const Number beta = group_.from_real(outer_.make(r));
      outer_.apply_one(r, outer_.vectors, group_.range(r + 1, k_));
      group_.loop(0, k_, [&](Val i) {
        const Number entry = select(i < r, outer_.vectors.entry(r, i), select(eq(i, r), beta, group_.entry(0)));
        core_.transposed(is_wide_).set(r, i, conjugate(entry, is_wide_));
      });
    });
  }

  // To reflect rows from the right is to reflect their conjugates from the left.
  void bidiagonalize() const {
    group_.loop(0, k_, [&](Val r) {
      t_.diagonal.set(r, columns_.make(r));
      group_.when(r + 1 < k_, [&] {
        const Range places = group_.range(r, k_ - 1), below = group_.range(r + 1, columns_.length);
        columns_.apply_one(r, core_, group_.range(r + 1, k_));
        conjugate_all(rows_.vectors, group_.range(r, columns_.length), places);
        t_.beside.set(r, rows_.make(r));
        rows_.apply_one(r, rows_.vectors, below);
        conjugate_all(rows_.vectors, below, places);
      });
    });
  }

  // Rotates a lower bidiagonal matrix into an upper one. A wide operand's is lower, being the transpose of its
  // adjoint's.
  void make_upper() const {
    group_.loop(0, k_ - 1, [&](Val i) {
      const Val own = t_.diagonal[i], lower = t_.diagonal[i + 1];
      const Rotation rotation = Rotation::of(own, t_.beside[i]);
      t_.diagonal.set(i, rotation.length);
      t_.beside.set(i, rotation.sine * lower);
      t_.diagonal.set(i + 1, rotation.cosine * lower);
      t_.rotate(t_.left, i, ~group_.no_lanes(), rotation);
    });
  }

  void find_vectors(const Matrix& rows, bool is_left) const {
    const Range all = group_.range(0, k_);
    embed(group_, rows, is_left ? t_.left : t_.right);
    if (is_left != is_transposed_) {
      columns_.apply(all, Order::Backward, rows, group_.range(0, std::min(rows.rows, columns_.length)));
    } else {
      rows_.apply(group_.range(0, k_ - 1), Order::Backward, without_first_column(rows), all);
    }
    if (starts_with_qr_ && is_left != is_wide_) outer_.apply(all, Order::Backward, rows, group_.range(0, rows.rows));
  }

  Group& group_;
  int64_t k_, length_;
  bool is_wide_, starts_with_qr_, is_transposed_;
  Matrix a_, core_, values_;
  TwoDiagonals t_;
  // The reflectors of the first QR, if there is one, and those that bidiagonalise the columns and the rows.
  Reflectors outer_, columns_, rows_;
  Matrix u_, v_;  // With a vector in each row.
};

}  // namespace

std::unique_ptr<Algorithm> eigh(Group& group) { return std::make_unique<Eigh>(group); }

std::unique_ptr<Algorithm> svd(Group& group) {
  return std::make_unique<Svd>(group, group.parameters.rows, group.parameters.columns);
}

}  // namespace rabbet::kernel::algebra
