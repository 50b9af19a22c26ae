#pragma once

#include "backends/cuda/blas/blas.h"
#include "backends/cuda/program.h"

namespace rabbet::cuda {

// A Product in cuBLASLt's terms. Its functions must be called under an Access (driver/context.h).
class Matmul {
 public:
  struct Arrays {
    abi::Address lhs, rhs, result, added, scratch;
  };

  // Throws Unimplemented for element types that the library lacks.
  Matmul(Gpu& gpu, const Product& product);

  // From one to `most` algorithms, with the likeliest to be fastest first. Throws Unimplemented if there is none.
  std::vector<abi::Suggestion> suggest(int most) const;
  // `arrays.scratch` has room for `scratch_bytes`, which is scratch_for() the algorithm's workspace.
  void enqueue(const abi::Algorithm& algorithm, const Arrays& arrays, int64_t scratch_bytes, abi::Stream* stream) const;

 private:
  template <typename Object, auto kDestroy>
  using Descriptor = std::unique_ptr<Object, Destroyer<blas, kDestroy>>;
  using Layout = Descriptor<abi::Layout, &Blas::destroy_layout>;

  using Operation = Descriptor<abi::Operation, &Blas::destroy_operation>;

  Layout make_layout(const Matrices& matrices, int64_t rows, int64_t columns) const;
  Operation make_operation(abi::Address bias) const;

  const Product& product_;
  abi::Blas* handle_;
  Layout lhs_, rhs_, result_;
};

// Throws Unimplemented for a type that the libraries lack.
abi::DataType data_type_of(ElementType element);

// How many bytes, at any address, hold an aligned workspace.
int64_t scratch_for(const abi::Suggestion& suggestion);

// A description of all that decides which algorithms suit `product`.
std::string signature_of(const Product& product);

}  // namespace rabbet::cuda
