#pragma once

#include <cstdint>

#include "support/context.h"

// Calls of LAPACK as plain words, which an exported library can hold.

namespace rabbet::support {

using LapackRoutine = void (*)();

inline constexpr int kMostLapackArguments = 20, kMostLapackArrays = 10;

// What a routine is given the address of.
struct LapackArgument {
  enum class Source : int64_t {
    Number,   // `number`, as an integer or a letter.
    One,      // Of the matrix's element type.
    Array,    // Buffer `number`, from `offset` bytes into the current matrix.
    Scratch,  // From `offset`. It starts as a copy of the operand `number`, if that is one.
  };

  Source source = Source::Number;
  int64_t number = 0;
  int64_t offset = 0;
};

struct LapackExtras {
  // The iterative routines may end the process, or never end, on a matrix that is not finite. So if this part of the
  // first operand, 'L', 'U' or 'A' for all, is not, then the last result is set to a failure instead.
  int64_t finite_part = 0;
  int64_t rows = 0, columns = 0;
  // A real geev gives two columns for the parts of each conjugate pair of vectors, where JAX wants complex ones. This
  // takes a matrix's worth at the start of the scratch memory.
  int64_t unpacks_eigenvectors = 0;
};

// What is done for each matrix of a batch. Arrays are the operands, then the results.
struct LapackCall {
  int64_t matrices = 0;
  int64_t operands = 0, arrays = 0;
  int64_t real_bytes = 0, parts = 1;  // Of an element.
  LapackExtras extras;
  int64_t scratch_bytes = 0;
  int64_t strides[kMostLapackArrays] = {};    // In bytes.
  int64_t starts_as[kMostLapackArrays] = {};  // For a result, an operand, or -1 for zeros.
  int64_t argument_count = 0;
  LapackArgument arguments[kMostLapackArguments] = {};
};

// Whether the part of `matrix` that `call.extras` names is finite.
bool is_finite(const LapackCall& call, const void* matrix);
void call_fortran(LapackRoutine routine, void* const* addresses, int64_t count);
// `scratch` is aligned to kScratchAlignment.
void call_lapack(LapackRoutine routine, const LapackCall& call, void* const* buffers, void* scratch);

}  // namespace rabbet::support
