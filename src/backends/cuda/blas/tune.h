#pragma once

#include <map>

#include "backends/cuda/blas/abi.h"
#include "backends/cuda/program.h"
#include "runtime/backend.h"

namespace rabbet::cuda {

// Chooses among cuBLASLt's algorithms: its first suggestion, or with autotuning the fastest that gives the same bits.
class Tuner {
 public:
  explicit Tuner(const runtime::CompileOptions& options) : options_(options) {}

  // Throws Unimplemented if the library has no algorithm for `product`.
  const abi::Suggestion& choice_for(const Product& product);
  // False if there was no memory to time some product.
  bool is_complete() const { return is_complete_; }

 private:
  abi::Suggestion recall_or_choose(const Product& product, const std::string& signature);

  const runtime::CompileOptions& options_;
  std::map<std::string, abi::Suggestion> choices_;
  bool is_complete_ = true;
};

}  // namespace rabbet::cuda
