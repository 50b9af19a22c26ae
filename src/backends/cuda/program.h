#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "ir/graph.h"

// What code generation hands to the run time: PTX, and the steps that run it. It is plain data, so that it can be
// archived, and knows nothing of the driver.

namespace rabbet::cuda {

// Kernels rely on every area and every span starting at a multiple of this.
inline constexpr int64_t kAlignment = 16;

// Some bytes of device memory. Spans of one area may overlap, and two steps depend on each other exactly when one
// writes bytes that the other reads or writes.
struct Span {
  int64_t area = 0;  // The parameters, the results, the constants and last the workspace, numbered in that order.
  int64_t offset = 0;
  int64_t bytes = 0;

  auto operator<=>(const Span&) const = default;
};

struct Launch {
  std::string kernel;  // An entry of Program::ptx. Its shared memory is static.
  std::array<int64_t, 3> grid = {1, 1, 1}, block = {1, 1, 1};
  std::vector<Span> arguments;  // Each is passed as one pointer.
  // The most that a thread takes in a step, or in one iteration of a loop. Only for display.
  int64_t elements_per_thread = 1;
};

struct Copy {
  Span from, to;
};

// A batch of row-major matrices within an array.
struct Matrices {
  Span span;
  ElementType element = ElementType::F32;
  bool is_transposed = false;       // Whether the rows in memory are the columns of the product's operand.
  int64_t leading = 0, stride = 0;  // The elements from one row in memory to the next, and from one matrix to the next.
};

// What is added to a product before it is stored.
enum class Epilogue : uint8_t {
  None,
  Bias,    // A vector, to each row.
  Addend,  // An array like the result.
};

// result[b, m, n] = sum over k of lhs[b, m, k] * rhs[b, k, n], for cuBLASLt. The result is dense.
struct Product {
  Matrices lhs, rhs, result;
  int64_t batch = 1, m = 1, n = 1, k = 1;
  // K is split into this many equal parts, each taken by a call that adds to the result of the previous one.
  int64_t calls = 1;
  bool allows_tf32 = false;
  Epilogue epilogue = Epilogue::None;  // Only with one call.
  Span added;

  // Chosen after code generation, with the library's help.
  struct Method {
    std::array<uint64_t, 8> algorithm = {};
    Span scratch;
  } method;
};

// A batch of complex Fourier transforms over the last axes of a dense array, for cuFFT. It does not scale them.
struct Transform {
  Span operand, result;
  ElementType element = ElementType::C64;
  bool is_inverse = false;
  int64_t batch = 1;
  Dims lengths;
  Span scratch;  // Chosen after code generation.
};

// A batch of dense column-major matrices, which cuSOLVER factorises in place. The library may wait for the card as it
// works, so this cannot be a node of a graph. A Cholesky reads the lower triangle. An Eigh reads the upper, as some
// releases of the library fail now and then on the lower one of c64.
struct Factorisation {
  Op op = Op::Cholesky;  // Or Lu, Qr, Eigh or Svd. The matrices of an Svd have at least as many rows as columns.
  ElementType element = ElementType::F32;
  int64_t batch = 1, rows = 1, columns = 1;
  bool vectors = false, full = false;  // As in SpectrumAttrs.
  // The matrices, their s32 `info`, and then an Lu's s64 pivots, a Qr's taus, an Eigh's values, or an Svd's values and
  // its two matrices of vectors.
  std::vector<Span> arrays;
  Span scratch;  // Chosen after code generation.

  // Whether an Svd takes the whole batch at once, by Jacobi's method. That gives square U and V, where the other method
  // gives the adjoint of V.
  bool is_by_jacobi() const { return op == Op::Svd && rows <= 32; }
};

// A custom call, which runs on copies in host memory. Host calls keep their order.
struct HostCall {
  GraphPtr holder;            // Its last node is the call.
  std::vector<Span> buffers;  // The operands, then the results.
};

struct Step;
using Steps = std::vector<Step>;

struct Loop {
  // The condition leaves a byte, 0 or 1, in `goes_on`. It is empty if the body and the steps before the loop write that
  // byte instead.
  Steps condition;
  Span goes_on;
  Steps body;
};

struct Branch {
  Span index;  // An s32, or a single byte, that names one of the branches.
  std::vector<Steps> branches;
};

struct Step {
  std::variant<Launch, Copy, Product, Transform, Factorisation, HostCall, Loop, Branch> action;
  std::vector<Span> reads, writes;  // These include the spans of the steps within it.
  std::string name;                 // Only for display.
  Location location;
};

struct Program {
  std::string name;
  std::string ptx;
  Steps steps;  // In an order in which they can run.
  std::vector<Literal> constants;
  int64_t workspace_bytes = 0;
};

}  // namespace rabbet::cuda
