#pragma once

#include <complex>
#include <random>
#include <vector>

#include "kernel/lower/algebra/algebra.h"

// Matrices in a type with more digits and a wider range than the routines have, and a way to run the routines on them.

namespace rabbet::kernel::matrices {

using algebra::Parameters;
using Wide = std::complex<long double>;

struct Matrix {
  Matrix(int64_t rows, int64_t columns) : rows(rows), columns(columns), entries(rows * columns) {}

  Wide& operator()(int64_t i, int64_t j) { return entries[i * columns + j]; }
  Wide operator()(int64_t i, int64_t j) const { return entries[i * columns + j]; }

  template <typename Entry>
  static Matrix of(int64_t rows, int64_t columns, const Entry& entry) {
    Matrix matrix(rows, columns);
    for (int64_t k = 0; k < rows * columns; ++k) matrix.entries[k] = entry(k / columns, k % columns);
    return matrix;
  }
  Matrix transposed(bool condition = true) const;
  Matrix conjugated(bool condition = true) const;
  Matrix adjoint() const { return transposed().conjugated(); }
  Matrix operator*(const Matrix& other) const;
  Matrix operator-(const Matrix& other) const;
  // Frobenius's.
  long double norm() const;
  bool is_all_nan() const;

  int64_t rows, columns;
  std::vector<Wide> entries;
};
using Batch = std::vector<Matrix>;

// A batch has one matrix of each, in this order.
enum Flavor : uint8_t { kPlain, kIllConditioned, kSingular, kZero, kTiny, kSubnormal, kHuge, kWithNan, kWithInfinity };
inline constexpr int kFlavors = kWithInfinity + 1;

// Of one result, for each matrix.
struct Shape {
  enum Element : uint8_t { kEntry, kReal, kInteger };

  int64_t rows, columns;
  Element element = kEntry;
};

struct Numbers {
  ElementType element;
  bool has_lanes;
};

class Trial {
 public:
  Trial(Numbers numbers, uint64_t seed) : numbers_(numbers), random_(seed) {}

  bool is_complex() const { return is(numbers_.element, kComplex); }
  bool is_f32() const { return real_type(numbers_.element) == ElementType::F32; }
  bool coin() { return random_() % 2 == 0; }
  long double epsilon() const { return is_f32() ? 0x1p-23L : 0x1p-52L; }

  Matrix random(int64_t rows, int64_t columns);
  // With a plain matrix's pattern, it is ill-conditioned or singular if `flavor` says so.
  Matrix shaped(Flavor flavor, int64_t rows, int64_t columns);
  // `matrix` with the flavour's scale or its stray entry on the diagonal, rounded to the numbers of this trial.
  Matrix scaled(Flavor flavor, Matrix matrix) const;
  Batch batch(int64_t rows, int64_t columns);

  // Moves on to another kind of target, which has other vectors and register tiles.
  void change_target() { ++changes_; }
  static size_t targets();
  // Whether the routines take subnormals as zero on this target.
  bool flushes() const { return target().has_slow_subnormals; }
  // Generates the routine and returns its results. It expects the same bits from one thread and from several, from each
  // tier, from the batch in reverse, and with the first result written over operand `overwritten`.
  std::vector<Batch> run(Op op, Parameters parameters, const std::vector<Batch>& operands,
                         const std::vector<Shape>& results, int overwritten = -1) const;

  // Expects the product of `factors` to be `a`, but for `roundings` relative to `size`, and as many underflows.
  void expect_product(const std::vector<Matrix>& factors, const Matrix& a, long double size, int64_t roundings);
  void expect_orthonormal_columns(const Matrix& q);

 private:
  const plan::Target& target() const;

  Numbers numbers_;
  std::mt19937_64 random_;
  size_t changes_ = random_();
};

}  // namespace rabbet::kernel::matrices
