#pragma once

#include <cstdint>

#include "support/context.h"

// Describes calls of LAPACK as plain data, which an exported library can hold.

namespace rabbet::support {

using LapackRoutine = void (*)();

inline constexpr int kMostLapackArguments = 20, kMostLapackArrays = 10;

// One argument of a routine, which is passed by address.
struct LapackArgument {
  enum class Source : int64_t {
    Number,   // `number`, as an integer or a letter.
    One,      // The number 1, in the matrix's element type.
    Array,    // Buffer `number`, from `offset` bytes into the current matrix.
    Scratch,  // From `offset`. It starts as a copy of the operand `number`, if that is one.
  };

  Source source = Source::Number;
  int64_t number = 0;
  int64_t offset = 0;
};

struct LapackExtras {
  // The iterative routines may end the process, or never end, on a matrix that is not finite. This names the part of
  // the first operand to check: 'L', 'U', or 'A' for all. If that is not finite, the routine is skipped, and the last
  // result is set to a failure.
  int64_t finite_part = 0;
  int64_t rows = 0, columns = 0;
  // A real geev returns each conjugate pair of vectors as two real columns, where JAX wants complex ones. Unpacking
  // them takes a matrix's worth at the start of the scratch memory.
  int64_t unpacks_eigenvectors = 0;
};

// What is done for each matrix of a batch. Arrays are the operands, then the results.
struct LapackCall {
  int64_t matrices = 0;
  int64_t operands = 0, arrays = 0;
  int64_t real_bytes = 0, parts = 1;  // The bytes in a real number, and the real numbers in an element.
  LapackExtras extras;
  int64_t scratch_bytes = 0;
  int64_t strides[kMostLapackArrays] = {};    // In bytes.
  int64_t starts_as[kMostLapackArrays] = {};  // For each result, the operand that it starts as, or -1 for zeros.
  int64_t argument_count = 0;
  LapackArgument arguments[kMostLapackArguments] = {};
};

// Whether the part of `matrix` that `call.extras` names is finite.
bool is_finite(const LapackCall& call, const void* matrix);
void call_fortran(LapackRoutine routine, void* const* addresses, int64_t count);
// `scratch` is aligned to kScratchAlignment.
void call_lapack(LapackRoutine routine, const LapackCall& call, void* const* buffers, void* scratch);

}  // namespace rabbet::support
