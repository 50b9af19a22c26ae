// Backward errors and LAPACK's conventions, for each kind of number and each flavour of matrix.

#include <gtest/gtest.h>

#include <numeric>

#include "base/text.h"
#include "codegen/unit.h"
#include "kernel/algebra/matrices.h"

namespace rabbet::kernel::matrices {
namespace {

using Sizes = std::vector<std::pair<int64_t, int64_t>>;

// They lie on both sides of a vector, a register tile and a block.
const Sizes kSmall = {{1, 1}, {2, 2}, {3, 3}, {4, 1}, {1, 5}, {5, 4}, {8, 9}, {12, 7}, {13, 13}, {7, 20}, {25, 24}};
const Sizes kLarge = {{49, 50}, {96, 1}, {97, 30}, {20, 101}, {130, 96}, {100, 200}, {194, 193}};

class Factorisations : public testing::TestWithParam<Numbers> {
 protected:
  bool has_lanes() const { return GetParam().has_lanes; }

  template <typename Check>
  void for_each_size(const Check& check, const Sizes& more = {}) {
    for (const Sizes& sizes : {kSmall, has_lanes() ? Sizes() : kLarge, more}) {
      for (const auto& [rows, columns] : sizes) {
        SCOPED_TRACE(testing::Message() << rows << " by " << columns);
        trial_.change_target();
        check(rows, columns);
      }
    }
  }

  // Calls `check(flavor, results)` with the results for each matrix.
  template <typename Check>
  static void for_each_matrix(const std::vector<Batch>& results, const Check& check) {
    for (int flavor = 0; flavor < kFlavors; ++flavor) {
      SCOPED_TRACE(testing::Message() << "flavour " << flavor);
      Batch own;
      for (const Batch& result : results) own.push_back(result[flavor]);
      check(Flavor(flavor), own);
    }
  }

  Trial trial_{GetParam(), 18};
};

Matrix triangle(const Matrix& a, int64_t rows, int64_t columns, bool lower, bool unit = false) {
  return Matrix::of(rows, columns, [&](int64_t i, int64_t j) {
    return i == j && unit ? 1 : i == j || (i > j) == lower ? a(i, j) : 0;
  });
}

// With NaNs in the other triangle, which nothing may read.
Matrix only_triangle(const Matrix& a, bool lower) {
  return Matrix::of(a.rows, a.columns,
                    [&](int64_t i, int64_t j) { return i == j || (i > j) == lower ? a(i, j) : NAN; });
}

Matrix diagonal_matrix(const Matrix& values, int64_t rows, int64_t columns) {
  return Matrix::of(rows, columns, [&](int64_t i, int64_t j) { return i == j ? values(0, i) : 0; });
}

int64_t integer(const Matrix& a, int64_t j = 0) { return static_cast<int64_t>(a(0, j).real()); }

TEST_P(Factorisations, Cholesky) {
  for_each_size([&](int64_t n, int64_t) {
    Parameters p = {.rows = n, .columns = n, .lower = trial_.coin(), .keeps_zeros = trial_.coin()};
    p.symmetrizes = !trial_.is_complex() && trial_.coin();
    Batch whole, operand;
    for (int flavor = 0; flavor < kFlavors; ++flavor) {
      const Matrix root = trial_.shaped(Flavor(flavor), 3, n);
      Matrix a = root.adjoint() * root;
      const long double jitter = flavor == kIllConditioned ? 16 * trial_.epsilon() * a.norm() : 1;
      for (int64_t i = 0; i < n; ++i) a(i, i) = a(i, i).real() + (a(i, i) != Wide() ? jitter : 0);
      whole.push_back(trial_.scaled(Flavor(flavor), a));
      // What is to be symmetrised has all its weight on one side.
      const Matrix& rounded = whole.back();
      operand.push_back(
          p.symmetrizes == 0 ? only_triangle(rounded, p.lower) : Matrix::of(n, n, [&](int64_t i, int64_t j) {
            return rounded(i, j) * (i == j ? 1.0L : (i < j) == ((i + j) % 2 == 0) ? 2 : 0);
          }));
    }
    for_each_matrix(trial_.run(Op::Cholesky, p, {operand}, {{n, n}}, 0), [&](Flavor flavor, const Batch& results) {
      const Matrix lower = p.lower != 0 ? results[0] : results[0].adjoint();
      const bool fails = flavor == kSingular || flavor == kZero || flavor >= kWithNan;
      for (int64_t k = 0; k < n * n; ++k) {
        const Wide x = lower.entries[k];
        const bool is_outside = k / n < k % n;
        ASSERT_EQ(std::isnan(x.real()), fails && !(is_outside && p.keeps_zeros != 0));
        if (!std::isnan(x.real()) && is_outside) ASSERT_EQ(x, Wide());
        if (!fails && k / n == k % n) ASSERT_TRUE(x.real() > 0 && x.imag() == 0);
      }
      if (!fails) trial_.expect_product({lower, lower.adjoint()}, whole[flavor], whole[flavor].norm(), 8);
    });
  });
}

TEST_P(Factorisations, CholeskyFailsOnAZeroPivotOfEitherSign) {
  for (const int64_t n : {1, 10}) {
    for (const long double zero : {0.0L, -0.0L}) {
      const Matrix a = Matrix::of(n, n, [&](int64_t i, int64_t j) { return i != j ? 0 : i + 1 < n ? 1 : zero; });
      EXPECT_TRUE(trial_.run(Op::Cholesky, {.rows = n, .columns = n}, {{a}}, {{n, n}})[0][0].is_all_nan());
    }
  }
}

TEST_P(Factorisations, TriangularSolve) {
  const auto check = [&](int64_t n, int64_t columns) {
    const Parameters p = {.rows = n,
                          .columns = columns,
                          .lower = trial_.coin(),
                          .transposes_a = trial_.coin(),
                          .transposes_b = trial_.coin(),
                          .transposes_x = trial_.coin(),
                          .conjugates_a = trial_.coin(),
                          .unit_diagonal = trial_.coin() && trial_.coin()};
    Batch a, b, stored_a, stored_b;
    for (int flavor = 0; flavor < kFlavors; ++flavor) {
      // A random triangle's condition grows exponentially, and would soon overflow.
      Matrix full = trial_.shaped(Flavor(flavor), n, n);
      for (int64_t i = 0; i < n; ++i)
        full(i, i) *= (flavor == kIllConditioned ? 0.1L : 1) * n / (std::abs(full(i, i)) + 1e-30L);
      for (Wide& x : full.entries) x /= n;
      const Flavor scale = p.unit_diagonal != 0 && flavor == kHuge ? kPlain : Flavor(flavor);
      full = trial_.scaled(scale, full);
      a.push_back(triangle(full, n, n, p.lower, p.unit_diagonal));
      b.push_back(trial_.scaled(scale, trial_.random(n, columns)));
      stored_a.push_back(only_triangle(full, p.lower).transposed(p.transposes_a).conjugated(p.conjugates_a));
      stored_b.push_back(b.back().transposed(p.transposes_b));
    }
    const Shape shape = p.transposes_x != 0 ? Shape{columns, n} : Shape{n, columns};
    const int overwritten = p.transposes_b == p.transposes_x ? 1 : -1;
    for_each_matrix(trial_.run(Op::TriangularSolve, p, {stored_a, stored_b}, {shape}, overwritten),
                    [&](Flavor flavor, const Batch& results) {
                      const Matrix x = results[0].transposed(p.transposes_x);
                      if (flavor >= kWithNan || (p.unit_diagonal == 0 && (flavor == kSingular || flavor == kZero))) {
                        EXPECT_FALSE(std::isfinite(x.norm()));
                      } else {
                        trial_.expect_product({a[flavor], x}, b[flavor], a[flavor].norm() * x.norm(), 4 + n / 8);
                      }
                    });
  };
  for_each_size(check, {{11, 1}, {11, 1}, {18, 1}, {18, 1}, {37, 1}, {37, 1}, {6, 53}});
}

// The imaginary part of this pivot's reciprocal is subnormal, yet far above the rounding of the real part.
TEST_P(Factorisations, DivisionByAHugePivotKeepsItsDigits) {
  const Matrix a = trial_.scaled(
      kHuge, Matrix::of(1, 1, [&](int64_t, int64_t) { return Wide{1, trial_.is_complex() ? 1e-4L : 0}; }));
  for (size_t target = 0; target < Trial::targets(); ++target) {
    trial_.change_target();
    const Matrix x = trial_.run(Op::TriangularSolve, {.rows = 1, .columns = 1}, {{a}, {a}}, {{1, 1}})[0][0];
    EXPECT_LE(std::abs(x(0, 0) - 1.0L), 4 * trial_.epsilon());
  }
}

TEST_P(Factorisations, Lu) {
  const auto check = [&](int64_t m, int64_t n) {
    const int64_t k = std::min(m, n);
    const Batch a = trial_.batch(m, n);
    const std::vector<Shape> shapes = {
        {m, n}, {1, k, Shape::kInteger}, {1, m, Shape::kInteger}, {1, 1, Shape::kInteger}};
    for_each_matrix(
        trial_.run(Op::Lu, {.rows = m, .columns = n}, {a}, shapes, 0), [&](Flavor flavor, const Batch& results) {
          std::vector<int64_t> sources(m);
          std::iota(sources.begin(), sources.end(), 0);
          int64_t first_zero = 0;
          for (int64_t j = 0; j < k; ++j) {
            const int64_t pivot = integer(results[1], j);
            ASSERT_TRUE(pivot >= j && pivot < m);
            std::swap(sources[j], sources[pivot]);
            if (first_zero == 0 && results[0](j, j) == Wide()) first_zero = j + 1;
          }
          for (int64_t i = 0; i < m; ++i) ASSERT_EQ(integer(results[2], i), sources[i]);
          EXPECT_EQ(integer(results[3]), first_zero);
          if (flavor == kSingular || flavor == kZero) EXPECT_EQ(first_zero, flavor == kZero ? 1 : k / 2 + 1);
          if (flavor >= kWithNan) return;
          const Matrix lower = triangle(results[0], m, k, true, true), upper = triangle(results[0], k, n, false);
          const long double largest = (trial_.is_complex() ? 2 : 1) * (1 + 8 * trial_.epsilon());
          for (const Wide x : lower.entries) ASSERT_LE(std::norm(x), largest);
          const Matrix permuted = Matrix::of(m, n, [&](int64_t i, int64_t j) { return a[flavor](sources[i], j); });
          trial_.expect_product({lower, upper}, permuted, permuted.norm(), 4 + k / 4);
        });
  };
  // Threads share the rows of these.
  for_each_size(check, has_lanes() ? Sizes() : Sizes{{1541, 101}, {12'301, 19}});
}

TEST_P(Factorisations, QrAndItsProduct) {
  const auto check = [&](int64_t m, int64_t n) {
    const int64_t k = std::min(m, n), kept = std::min(k + (trial_.coin() ? 5 : 0), m);
    const bool packs = !has_lanes() && k >= 48 && trial_.coin();
    const Batch a = trial_.batch(m, n);
    const auto factors = trial_.run(Op::Qr, {.rows = m, .columns = n, .kept_rows = m, .packs_reflectors = packs}, {a},
                                    {{m, n}, {1, k}}, 0);
    const auto top =
        trial_.run(Op::Qr, {.rows = m, .columns = n, .kept_rows = k, .packs_reflectors = packs}, {a}, {{k, n}, {1, k}});
    EXPECT_EQ(top[0][kPlain].entries, Matrix::of(k, n, factors[0][kPlain]).entries);
    Batch reflectors, whole_r;
    for (const Matrix& packed : factors[0]) {
      whole_r.push_back(triangle(packed, m, n, false));
      reflectors.push_back(Matrix::of(m, kept, [&](int64_t i, int64_t j) { return j < k ? packed(i, j) : NAN; }));
    }
    Parameters p = {.rows = m, .columns = kept, .reflectors = k, .packed_columns = kept, .packs_reflectors = packs};
    const auto products = trial_.run(Op::HouseholderProduct, p, {reflectors, factors[1]}, {{m, kept}}, 0);
    p = {.rows = m,
         .columns = n,
         .reflectors = k,
         .packed_columns = n,
         .has_multiplicand = 1,
         .by_adjoint = trial_.coin(),
         .packs_reflectors = packs};
    const auto multiplied =
        trial_.run(Op::HouseholderProduct, p, {factors[0], factors[1], p.by_adjoint != 0 ? a : whole_r}, {{m, n}}, 2);
    for_each_matrix(products, [&](Flavor flavor, const Batch& q) {
      const Matrix r = triangle(factors[0][flavor], kept, n, false);
      ASSERT_EQ(std::isfinite(r.norm()), flavor < kWithNan);
      if (flavor >= kWithNan) return;
      for (int64_t i = 0; i < k; ++i) ASSERT_EQ(r(i, i).imag(), 0);
      if (m > 1) EXPECT_LE(r(0, 0).real() * a[flavor](0, 0).real(), 0);
      if (flavor == kZero) EXPECT_EQ(factors[1][flavor].norm(), 0);
      trial_.expect_orthonormal_columns(q[0]);
      trial_.expect_product({q[0], r}, a[flavor], a[flavor].norm(), 16);
      // Q* takes `a` to R, and Q takes that back.
      trial_.expect_product({multiplied[0][flavor]}, (p.by_adjoint != 0 ? whole_r : a)[flavor], a[flavor].norm(), 16);
    });
  };
  for_each_size(check, has_lanes() ? Sizes{{300, 2}} : Sizes{{4500, 2}, {32'311, 6}});
}

TEST_P(Factorisations, TridiagonalSolve) {
  for_each_size([&](int64_t n, int64_t columns) {
    const Batch full = trial_.batch(n, n);
    Batch b, diagonals[3];
    for (int flavor = 0; flavor < kFlavors; ++flavor) {
      // The solution for a huge matrix and a plain right side is partly subnormal.
      const bool is_scaled = flavor == kTiny || flavor == kSubnormal || (flavor == kHuge && trial_.flushes());
      b.push_back(trial_.scaled(is_scaled ? Flavor(flavor) : kPlain, trial_.random(n, columns)));
      for (const int offset : {-1, 0, 1}) {
        diagonals[offset + 1].push_back(Matrix::of(1, n, [&](int64_t, int64_t i) {
          return i + offset < 0 || i + offset >= n ? NAN : full[flavor](i, i + offset);
        }));
      }
    }
    const auto solved =
        trial_.run(Op::TridiagonalSolve, {.rows = n, .columns = columns}, {diagonals[0], diagonals[1], diagonals[2], b},
                   {{n, columns}, {1, 1, Shape::kInteger}}, 3);
    for_each_matrix(solved, [&](Flavor flavor, const Batch& results) {
      EXPECT_EQ(integer(results[1]), flavor == kZero ? 1 : flavor == kSingular ? n / 2 + 1 : 0);
      if (flavor == kWithInfinity) return;
      ASSERT_EQ(results[0].is_all_nan(), flavor == kZero || flavor == kSingular || flavor == kWithNan);
      if (results[0].is_all_nan()) return;
      const Matrix a =
          Matrix::of(n, n, [&](int64_t i, int64_t j) { return std::abs(i - j) <= 1 ? full[flavor](i, j) : 0; });
      trial_.expect_product({a, results[0]}, b[flavor],
                            (a.norm() + 0x1p-126L * (flavor == kSubnormal)) * results[0].norm(), 4);
    });
  });
}

class Spectra : public Factorisations {
 protected:
  // `results` starts with the values, which must be in order and have the bits that come without vectors.
  static void check_values(Flavor flavor, const Batch& results, const Matrix& alone, int direction) {
    for (const Matrix& result : results) ASSERT_EQ(result.is_all_nan(), flavor >= kWithNan);
    if (flavor >= kWithNan) return;
    EXPECT_EQ(results[0].entries, alone.entries);
    for (int64_t i = 1; i < alone.columns; ++i) EXPECT_GE(direction * (alone(0, i) - alone(0, i - 1)).real(), 0);
  }
};

TEST_P(Spectra, Eigh) {
  for_each_size([&](int64_t n, int64_t) {
    Batch whole, operand;
    for (const Matrix& a : trial_.batch(n, n)) {
      whole.push_back(Matrix::of(n, n, [&](int64_t i, int64_t j) {
        return i > j ? a(i, j) : i < j ? std::conj(a(j, i)) : a(i, i).real();
      }));
      operand.push_back(only_triangle(a, true));
    }
    const Shape values = {1, n, Shape::kReal};
    const auto alone = trial_.run(Op::Eigh, {.rows = n, .columns = n}, {operand}, {values});
    const auto both = trial_.run(Op::Eigh, {.rows = n, .columns = n, .vectors = 1}, {operand}, {values, {n, n}});
    for_each_matrix(both, [&](Flavor flavor, const Batch& results) {
      check_values(flavor, results, alone[0][flavor], 1);
      if (flavor >= kWithNan) return;
      const Matrix& v = results[1];
      trial_.expect_orthonormal_columns(v);
      trial_.expect_product({v, diagonal_matrix(results[0], n, n), v.adjoint()}, whole[flavor], whole[flavor].norm(),
                            16);
    });
  });
}

TEST_P(Spectra, Svd) {
  const auto check = [&](int64_t m, int64_t n) {
    const Batch a = trial_.batch(m, n);
    const bool full = trial_.coin();
    const int64_t k = std::min(m, n), left = full ? m : k, right = full ? n : k;
    const Shape values = {1, k, Shape::kReal};
    const auto alone = trial_.run(Op::Svd, {.rows = m, .columns = n}, {a}, {values});
    const auto both = trial_.run(Op::Svd, {.rows = m, .columns = n, .vectors = 1, .full = full}, {a},
                                 {values, {m, left}, {right, n}});
    for_each_matrix(both, [&](Flavor flavor, const Batch& results) {
      check_values(flavor, results, alone[0][flavor], -1);
      if (flavor >= kWithNan) return;
      EXPECT_GE(results[0](0, k - 1).real(), 0);
      trial_.expect_orthonormal_columns(results[1]);
      trial_.expect_orthonormal_columns(results[2].adjoint());
      // As in LAPACK, couplings of up to 50 roundings count as zero.
      trial_.expect_product({results[1], diagonal_matrix(results[0], left, right), results[2]}, a[flavor],
                            a[flavor].norm(), 64);
    });
  };
  for_each_size(check, {{40, 3}, {3, 40}, {9, 5}, {5, 9}, {3, 2}, {2, 3}});
}

std::string name_of(const testing::TestParamInfo<Numbers>& info) { return text("{}", info.param.element); }

auto each_element(bool has_lanes) {
  using enum ElementType;
  return testing::Values(Numbers{F32, has_lanes}, Numbers{F64, has_lanes}, Numbers{C64, has_lanes},
                         Numbers{C128, has_lanes});
}

INSTANTIATE_TEST_SUITE_P(Single, Factorisations, each_element(false), name_of);
INSTANTIATE_TEST_SUITE_P(Lanes, Factorisations, each_element(true), name_of);
INSTANTIATE_TEST_SUITE_P(Lanes, Spectra, each_element(true), name_of);

TEST(GeneratedAlgebra, CodeDoesNotGrowWithTheMatrix) {
  const auto size_of = [](Op op, int64_t n, bool has_lanes) {
    Program program;
    algebra::generate({.op = static_cast<int64_t>(op),
                       .element = static_cast<int64_t>(ElementType::F32),
                       .has_lanes = has_lanes,
                       .batch = 8,
                       .rows = n,
                       .columns = n,
                       .kept_rows = n,
                       .reflectors = n,
                       .packed_columns = n,
                       .packs_reflectors = !has_lanes,
                       .vectors = 1},
                      {}, program);
    int64_t size = 0;
    for (const auto& function : program.functions) size += codegen::size_of(*function);
    return size;
  };
  // The sizes leave the same ragged edges.
  for (const Op op : {Op::Cholesky, Op::TriangularSolve, Op::Lu, Op::Qr, Op::HouseholderProduct, Op::TridiagonalSolve})
    EXPECT_LE(size_of(op, 20 * 96 + 37, false), size_of(op, 4 * 96 + 37, false) * 1.05) << text("{}", op);
  for (const Op op : {Op::Cholesky, Op::Lu, Op::Eigh, Op::Svd})
    EXPECT_LE(size_of(op, 61, true), size_of(op, 13, true) * 1.05) << text("{}", op);
}

}  // namespace
}  // namespace rabbet::kernel::matrices
