#pragma once

#include <deque>
#include <optional>
#include <unordered_map>

#include "backends/cuda/blas/matmul.h"
#include "backends/cuda/fft/fft.h"
#include "runtime/backend.h"
#include "runtime/buffer.h"

namespace rabbet::cuda {

// Where the areas of one run begin.
struct Addresses {
  abi::Address operator[](const Span& span) const { return areas[span.area] + span.offset; }
  bool operator==(const Addresses&) const = default;

  std::vector<abi::Address> areas;
};

// A kernel with its arguments, as the driver takes it.
class KernelCall {
 public:
  KernelCall(abi::Function* function, const Launch& shape, std::vector<uint64_t> arguments);
  KernelCall(const KernelCall&) = delete;
  KernelCall& operator=(const KernelCall&) = delete;

  const abi::KernelParams* params() const { return &params_; }
  void enqueue(abi::Stream* stream) const;

 private:
  std::vector<uint64_t> arguments_;
  std::vector<void*> pointers_;
  abi::KernelParams params_ = {};
};

// A program's code and constants on one card. Several threads may use it at once.
class Resident {
 public:
  Resident(Gpu& gpu, const Program& program);
  ~Resident();

  Gpu& gpu() const { return gpu_; }
  const Program& program() const { return program_; }

  // The constants go to the card when this is first called, so that compiling takes none of its memory.
  Addresses addresses_of(const runtime::Invocation& invocation);

  // These need an Access.
  KernelCall call_of(const Launch& launch, const Addresses& addresses) const;
  void call_library(const Step& call, const Addresses& addresses, abi::Stream* stream) const;

 private:
  Gpu& gpu_;
  const Program& program_;
  std::optional<Kernels> kernels_;
  std::unordered_map<const Launch*, abi::Function*> functions_;
  std::unordered_map<const Product*, Matmul> matmuls_;
  std::unordered_map<const Transform*, FftPlan> fft_plans_;
  std::mutex constants_mutex_;
  std::deque<runtime::Storage> constants_;
};

}  // namespace rabbet::cuda
