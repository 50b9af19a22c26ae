// Eigh and Svd by Jacobi's method. The back ends use a different algorithm, so this is an independent reference.

#include "eval/matrix.h"
#include "eval/ops.h"

namespace rabbet::eval {
namespace {

// The most sweeps. Jacobi's method converges quadratically, and so needs far fewer.
constexpr int kSweeps = 60;

// A matrix that owns its entries, and starts as the identity.
struct Owned {
  Owned(int64_t rows, int64_t columns) : entries(rows * columns), matrix{entries.data(), rows, columns} {
    multiply_reflectors(matrix, {}, matrix);
  }
  Owned(const Owned&) = delete;

  std::vector<WideComplex> entries;
  Matrix matrix;
};

// The unitary J for which J* [a b; b* d] J is diagonal.
class Rotation {
 public:
  Rotation(WideReal a, WideComplex b, WideReal d) {
    const WideReal gap = (d - a) / (2 * std::abs(b)),
                   tangent = std::copysign(1.0L, gap) / (std::abs(gap) + std::hypot(gap, 1.0L));
    cosine_ = 1 / std::hypot(tangent, 1.0L);
    sine_ = tangent * cosine_ * (b / std::abs(b));
  }

  // Multiplies by J from the right, or by its conjugate.
  void apply(Matrix m, int64_t p, int64_t q, bool conjugates = false) const {
    const WideComplex sine = conjugates ? std::conj(sine_) : sine_;
    for (int64_t i = 0; i < m.rows; ++i) {
      const WideComplex x = m(i, p), y = m(i, q);
      m(i, p) = cosine_ * x - std::conj(sine) * y;
      m(i, q) = sine * x + cosine_ * y;
    }
  }

 private:
  WideReal cosine_;
  WideComplex sine_;
};

// Calls `rotate(p, q)` on each pair of columns, until none of those calls changes anything.
void sweep(int64_t n, FunctionRef<bool(int64_t p, int64_t q)> rotate) {
  bool changed = true;
  for (int turn = 0; changed && turn < kSweeps; ++turn) {
    changed = false;
    for (int64_t q = 0; q < n; ++q) {
      for (int64_t p = 0; p < q; ++p) changed |= rotate(p, q);
    }
  }
}

bool is_negligible(WideComplex coupling, WideReal a, WideReal d) {
  return std::abs(coupling) <= 0x1p-60L * std::sqrt(std::abs(a * d)) + 0x1p-4000L;
}

bool is_finite(Matrix a) {
  return std::all_of(a.values, a.values + a.rows * a.columns,
                     [](WideComplex x) { return std::isfinite(std::norm(x)); });
}

// The indices that sort `keys` in ascending order.
Dims order_of(const std::vector<WideReal>& keys) {
  Dims order = all_axes(std::ssize(keys));
  std::ranges::sort(order, {}, [&](int64_t place) { return std::pair(keys[place], place); });
  return order;
}

void pick_columns(Matrix from, const Dims& order, Matrix to) {
  for (int64_t i = 0; i < to.rows; ++i) {
    for (int64_t j = 0; j < std::ssize(order); ++j) to(i, j) = from(i, order[j]);
  }
}

// These two return false if `a` is not finite.
bool decompose_hermitian(Matrix a, Matrix values, Matrix vectors) {
  for (int64_t i = 0; i < a.rows; ++i) {
    for (int64_t j = 0; j <= i; ++j) a(j, i) = i == j ? a(i, i).real() : std::conj(a(i, j));
  }
  if (!is_finite(a)) return false;
  const Owned product(a.rows, a.rows);
  sweep(a.rows, [&](int64_t p, int64_t q) {
    if (is_negligible(a(p, q), a(p, p).real(), a(q, q).real())) return false;
    const Rotation rotation(a(p, p).real(), a(p, q), a(q, q).real());
    rotation.apply(a, p, q);
    rotation.apply(a.transposed_if(true), p, q, /*conjugates=*/true);
    rotation.apply(product.matrix, p, q);
    a(p, q) = a(q, p) = 0;
    return true;
  });
  std::vector<WideReal> diagonal;
  for (int64_t i = 0; i < a.rows; ++i) diagonal.push_back(a(i, i).real());
  const Dims order = order_of(diagonal);
  for (int64_t i = 0; i < a.rows; ++i) values(0, i) = diagonal[order[i]];
  pick_columns(product.matrix, order, vectors);
  return true;
}

// Rotations make the columns of the tall `a` orthogonal. Their QR then gives U, even where some are zero.
bool decompose_tall(Matrix a, Matrix values, Matrix u, Matrix v_adjoint) {
  if (!is_finite(a)) return false;
  const Owned product(a.columns, a.columns), sorted(a.rows, a.columns);
  const auto dot = [&](int64_t p, int64_t q) {
    WideComplex sum = 0;
    for (int64_t i = 0; i < a.rows; ++i) sum += std::conj(a(i, p)) * a(i, q);
    return sum;
  };
  sweep(a.columns, [&](int64_t p, int64_t q) {
    if (is_negligible(dot(p, q), dot(p, p).real(), dot(q, q).real())) return false;
    const Rotation rotation(dot(p, p).real(), dot(p, q), dot(q, q).real());
    rotation.apply(a, p, q);
    rotation.apply(product.matrix, p, q);
    return true;
  });
  std::vector<WideReal> keys;
  for (int64_t j = 0; j < a.columns; ++j) keys.push_back(-column_norm(a, j));
  const Dims order = order_of(keys);
  pick_columns(a, order, sorted.matrix);
  multiply_reflectors(sorted.matrix, factor_qr(sorted.matrix), u);
  for (int64_t j = 0; j < a.columns; ++j) {
    values(0, j) = -keys[order[j]];
    const WideReal sign = std::copysign(1.0L, sorted.matrix(j, j).real());
    for (int64_t i = 0; i < a.columns; ++i) v_adjoint(j, i) = sign * std::conj(product.matrix(i, order[j]));
  }
  return true;
}

}  // namespace

Literals eigh(const Node& node, const Literal& a) {
  Matrices matrices(a), values(node.type(), 1), vectors(a.type());
  for (int64_t i = 0; i < matrices.count(); ++i) {
    if (decompose_hermitian(matrices[i], values[i], vectors[i])) continue;
    for (const Matrix& result : {values[i], vectors[i]}) fill_with_nan(result);
  }
  Literals results = {values.literal(), vectors.literal()};
  results.resize(node.types.size());
  return results;
}

// The transpose of a wide matrix is tall, and its factors are the transposes of the other's.
Literals svd(const Node& node, const Literal& a) {
  const bool has_vectors = node.attrs<SpectrumAttrs>().vectors;
  Matrices matrices(a), values(node.type(), 1);
  const int64_t m = a.type().dims.end()[-2], n = a.type().dims.back(), k = std::min(m, n);
  const int64_t count = product(Dims(a.type().dims.begin(), a.type().dims.end() - 2));
  Matrices u(has_vectors ? node.types[1] : Type{a.type().element, {count, m, k}});
  Matrices v(has_vectors ? node.types[2] : Type{a.type().element, {count, k, n}});
  for (int64_t i = 0; i < count; ++i) {
    const Matrix tall = matrices[i].transposed_if(m < n);
    const Matrix left = (m < n ? v : u)[i].transposed_if(m < n), right = (m < n ? u : v)[i].transposed_if(m < n);
    if (decompose_tall(tall, values[i], left, right)) continue;
    for (const Matrix& result : {values[i], left, right}) fill_with_nan(result);
  }
  Literals results = {values.literal(), u.literal(), v.literal()};
  results.resize(node.types.size());
  return results;
}

}  // namespace rabbet::eval
