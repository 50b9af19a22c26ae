#pragma once

#include <cstdint>

#include "support/context.h"

// The steps of which Fourier transforms are composed. Complex numbers are pairs, the real part first. Direction is in
// the tables alone: an inverse transform is a forward one that reads its input at the negated indices.

namespace rabbet::support {

// What a pass reads and writes, for transforms of `length` points n.
enum class FftLayout : int64_t {
  Rows,           // complex[outer, n] to the same, or in place.
  Columns,        // complex[outer, n, inner] to the same, or in place.
  ColumnsToRows,  // complex[outer, n, inner] to [outer, inner, n], with point k of column j times root(j k).
  FromEvenReals,  // real[outer, 2 n] to complex[outer, n + 1].
  ToEvenReals,    // The reverse of FromEvenReals.
  FromOddReals,   // real[outer, n] to complex[outer, n / 2 + 1].
  ToOddReals,     // The reverse of FromOddReals.
};

// Radices are 2, 4, 8, and odd numbers up to this.
inline constexpr int64_t kLargestRadix = 127;
// No vector has more lanes or bytes.
inline constexpr int64_t kMostLanes = 16, kMostVectorBytes = 64;

// rabbet_fft_pass: many transforms, one in each lane of a vector. The radix of each stage follows, first to last.
// Buffers: the input, then
//  - s32[n + 1]: where each point goes before the first stage, which is its index with the digits reversed; then n;
//  - complex[root_count]: the powers of exp(-2 pi i / root_count);
//  - for ColumnsToRows only, the two tables of a long transform, with a row of near roots for each k;
// then the output, and scratch.
struct FftPassParameters {
  FftLayout layout = FftLayout::Rows;
  int64_t real_bytes = 4;
  int64_t outer = 1, length = 1, inner = 1;
  int64_t root_count = 1;  // 2 n for even reals, or else n.
  int64_t divisor = 1;     // Every output is divided by this.
  int64_t fine_bits = 0;
  int64_t workers = 1;
  int64_t stages = 0;
};

// A long transform has too many roots of unity to list, so root(m) is a product. Its two tables are
//  - near roots, real[rows, 2, kMostLanes]: the real and then the imaginary parts of root(row * lane);
//  - far roots, in f64: root(m) for each m below 2^fine_bits, and then for each multiple of that.

// rabbet_fft_untangle: from the transform of 2 n reals taken as n complex numbers, complex[rows, n], to their true
// spectrum, complex[rows, n + 1]; or, if `inverse`, back. n is above kMostLanes, and root(1) is exp(-2 pi i / 2 n).
// Buffers: the input, near roots with rows 0 and 1, far roots; the output.
struct FftUntangleParameters {
  int64_t real_bytes = 4;
  int64_t rows = 1, length = 1;
  int64_t inverse = 0;
  int64_t fine_bits = 0;
  int64_t workers = 1;
};

constexpr int64_t scratch_per_worker(const FftPassParameters& pass) { return (pass.length + 1) * 2 * kMostVectorBytes; }

constexpr int64_t scratch_bytes(const FftPassParameters& pass) {
  return pass.workers * scratch_per_worker(pass) + kScratchAlignment;
}

}  // namespace rabbet::support

extern "C" {
void rabbet_fft_pass(const int64_t* parameters, void* const* buffers, rabbet::support::Context* context);
void rabbet_fft_untangle(const int64_t* parameters, void* const* buffers, rabbet::support::Context* context);
}
