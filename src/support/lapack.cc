#include "support/lapack.h"

#include <cstring>
#include <utility>

#include "support/processor.h"

namespace rabbet::support {
namespace {

template <size_t... kIndices>
void call_with(LapackRoutine routine, const intptr_t* words, std::index_sequence<kIndices...> /*indices*/) {
  reinterpret_cast<void (*)(decltype(+words[kIndices])...)>(routine)(words[kIndices]...);
}

template <typename Real>
bool are_finite(const LapackCall& call, const Real* matrix) {
  const auto [part, rows, columns, unused] = call.extras;
  for (int64_t column = 0; column < columns; ++column) {
    const int64_t first = part == 'L' ? column : 0, end = part == 'U' ? column + 1 : rows;
    for (int64_t i = first * call.parts; i < end * call.parts; ++i) {
      if (!__builtin_isfinite(matrix[column * rows * call.parts + i])) return false;
    }
  }
  return true;
}

template <typename Real>
void unpack_eigenvectors(int64_t n, const Real* imaginary_values, Real* vectors, Real* packed) {
  std::memcpy(packed, vectors, n * n * sizeof(Real));
  for (int64_t column = 0; column < n; ++column) {
    const Real part = imaginary_values[column];
    const bool is_first = part > 0 && column + 1 < n, is_second = part < 0 && column > 0;
    for (int64_t i = column * n; i < (column + 1) * n; ++i) {
      vectors[2 * i] = packed[is_second ? i - n : i];
      vectors[2 * i + 1] = is_first ? packed[i + n] : is_second ? -packed[i] : 0;
    }
  }
}

// Initialises the results with zeros or with their operands, as a routine does not write what it was not asked to
// compute.
void start_results(const LapackCall& call, char* const* arrays) {
  for (int64_t k = call.operands; k < call.arrays; ++k) {
    if (call.starts_as[k] < 0) {
      std::memset(arrays[k], 0, call.strides[k]);
    } else if (arrays[call.starts_as[k]] != arrays[k]) {
      std::memcpy(arrays[k], arrays[call.starts_as[k]], call.strides[k]);
    }
  }
}

template <typename Real>
void call_on_matrix(LapackRoutine routine, const LapackCall& call, char* const* arrays, char* scratch) {
  using Source = LapackArgument::Source;
  const auto reals = [](char* memory) { return reinterpret_cast<Real*>(memory); };
  if (call.extras.finite_part != 0 && !are_finite(call, reals(arrays[0]))) {
    std::memset(arrays[call.arrays - 1], 0xFF, call.strides[call.arrays - 1]);
    return;
  }
  Real one[] = {1, 0};
  int32_t numbers[kMostLapackArguments];
  void* addresses[kMostLapackArguments];
  for (int64_t i = 0; i < call.argument_count; ++i) {
    const auto [source, number, offset] = call.arguments[i];
    numbers[i] = static_cast<int32_t>(number);
    switch (source) {
      case Source::Number: addresses[i] = &numbers[i]; break;
      case Source::One: addresses[i] = one; break;
      case Source::Array: addresses[i] = arrays[number] + offset; break;
      case Source::Scratch:
        addresses[i] = scratch + offset;
        if (number >= 0) std::memcpy(addresses[i], arrays[number], call.strides[number]);
    }
  }
  call_fortran(routine, addresses, call.argument_count);
  if (call.extras.unpacks_eigenvectors == 0) return;
  for (const int k : {3, 4}) unpack_eigenvectors(call.extras.rows, reals(arrays[2]), reals(arrays[k]), reals(scratch));
}

}  // namespace

bool is_finite(const LapackCall& call, const void* matrix) {
  return call.real_bytes == sizeof(float) ? are_finite(call, static_cast<const float*>(matrix))
                                          : are_finite(call, static_cast<const double*>(matrix));
}

// After its addresses, a Fortran routine takes the length of each string, which here is always 1. Passing more
// arguments than it takes does no harm.
void call_fortran(LapackRoutine routine, void* const* addresses, int64_t count) {
  intptr_t words[kMostLapackArguments];
  for (int64_t i = 0; i < kMostLapackArguments; ++i)
    words[i] = i < count ? reinterpret_cast<intptr_t>(addresses[i]) : 1;
  call_with(routine, words, std::make_index_sequence<kMostLapackArguments>());
}

void call_lapack(LapackRoutine routine, const LapackCall& call, void* const* buffers, void* scratch) {
  const auto call_on = call.real_bytes == sizeof(float) ? call_on_matrix<float> : call_on_matrix<double>;
  // The factors of a matrix with tiny entries are full of subnormals, which many processors are slow on. JAX gives
  // these calls no precision, so they may flush subnormals, as the default precision allows.
  const ScopedFloatMode mode(standard_float_mode(/*flushes_subnormals=*/true));
  char* arrays[kMostLapackArrays] = {};
  for (int64_t i = 0; i < call.matrices; ++i) {
    for (int64_t k = 0; k < call.arrays; ++k) arrays[k] = static_cast<char*>(buffers[k]) + i * call.strides[k];
    start_results(call, arrays);
    call_on(routine, call, arrays, static_cast<char*>(scratch));
  }
}

}  // namespace rabbet::support
