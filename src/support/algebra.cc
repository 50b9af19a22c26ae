#include "support/algebra.h"

#include "support/fft.h"

namespace rabbet::support {
namespace {

// Bounds on the arrays that the routines take from algebra/group.h.
struct Sizes {
  int64_t entry;
  bool has_lanes, is_f32;

  int64_t vector(int64_t count) const { return count * entry + kScratchAlignment; }
  int64_t plain(int64_t rows, int64_t columns) const { return vector(rows * columns) + rows * 2 * kMostVectorBytes; }
  // A register tile may read up to three rows or columns beyond the last.
  int64_t panels(int64_t rows, int64_t columns) const {
    return has_lanes ? vector((rows + 3) * (columns + 3)) : plain(rows + 3, columns) + (rows + 3) * kMostVectorBytes;
  }
  int64_t columns(int64_t count, int64_t length) const {
    return has_lanes ? panels(count, length) : plain(count, length);
  }
  // Each reflector has a tau, and a row of a Gram matrix.
  int64_t reflectors(int64_t count, int64_t length) const {
    return plain(1, count) + vector(4 * count) + columns(count, length);
  }
};

int64_t bytes_of(Algebra routine, const Sizes& sizes, const AlgebraParameters& p) {
  const int64_t m = p.rows, n = p.columns, shorter = m < n ? m : n, longer = m + n - shorter;
  switch (routine) {
    case Algebra::Cholesky: return sizes.panels(n, n) + sizes.vector(2 * n);
    case Algebra::TriangularSolve:
      if (solves_in_place(p, sizes.has_lanes, sizes.is_f32)) return 0;
      return sizes.panels(m, m) + sizes.vector(2 * m) +
             p.matrix_workers * sizes.panels(m, n < kColumnsPerJob ? n : kColumnsPerJob);
    case Algebra::Lu: return sizes.panels(m, n) + sizes.vector(2 * shorter);
    case Algebra::Qr: return sizes.reflectors(n, m) + sizes.vector(shorter * (sizes.has_lanes ? 4 : kMostLanes));
    case Algebra::HouseholderProduct: return sizes.reflectors(p.reflectors, m) + sizes.columns(n, m);
    case Algebra::TridiagonalSolve:
      return sizes.vector(6 * m) + (sizes.has_lanes ? 3 * sizes.plain(1, m) + sizes.plain(m, n) : 0);
    case Algebra::Eigh:
    case Algebra::Svd:
      return sizes.plain(shorter, longer) + 4 * sizes.plain(shorter, shorter) + 8 * sizes.plain(1, longer) +
             sizes.plain(p.full != 0 ? longer : shorter, longer);
  }
  return 0;
}

}  // namespace

int64_t scratch_per_worker(Algebra routine, Numbers numbers, const AlgebraParameters& parameters) {
  constexpr int64_t kEntryBytes[] = {
      4, 8, 8, 16, kMostVectorBytes, kMostVectorBytes, 2 * kMostVectorBytes, 2 * kMostVectorBytes};
  const Sizes sizes = {kEntryBytes[static_cast<int>(numbers)], numbers >= Numbers::F32Lanes,
                       static_cast<int>(numbers) % 2 == 0};
  return (bytes_of(routine, sizes, parameters) + kScratchAlignment - 1) / kScratchAlignment * kScratchAlignment;
}

}  // namespace rabbet::support
