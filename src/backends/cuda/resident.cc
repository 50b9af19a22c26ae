#include "backends/cuda/resident.h"

#include <algorithm>

#include "backends/cuda/steps.h"
#include "base/trace.h"

namespace rabbet::cuda {

KernelCall::KernelCall(abi::Function* function, const Launch& shape, std::vector<uint64_t> arguments)
    : arguments_(std::move(arguments)) {
  pointers_.reserve(arguments_.size());
  for (uint64_t& argument : arguments_) pointers_.push_back(&argument);
  params_.function = function;
  params_.arguments = pointers_.data();
  std::ranges::copy(shape.grid, params_.grid);
  std::ranges::copy(shape.block, params_.block);
}

void KernelCall::enqueue(abi::Stream* stream) const {
  const auto& [x, y, z] = params_.grid;
  const auto& [i, j, k] = params_.block;
  driver().launch_kernel(params_.function, x, y, z, i, j, k, params_.shared_bytes, stream, params_.arguments, nullptr);
}

Resident::Resident(Gpu& gpu, const Program& program) : gpu_(gpu), program_(program) {
  const rabbet::Span span("compile", "load");
  const Access access(gpu.context());
  std::optional<Kernels> kernels;
  if (has<Launch>(program.steps)) kernels.emplace(program.ptx);
  for_each<Launch>(program.steps, [&](const Launch& launch) { functions_[&launch] = kernels->find(launch.kernel); });
  for_each<Product>(program.steps, [&](const Product& product) { matmuls_.try_emplace(&product, gpu, product); });
  std::unordered_map<const Transform*, FftPlan> plans;
  for_each<Transform>(program.steps, [&](const Transform& transform) { plans.try_emplace(&transform, transform); });
  // These become members only now, as a failure above must destroy them while the Access is held.
  fft_plans_ = std::move(plans);
  kernels_ = std::move(kernels);
}

Resident::~Resident() {
  clean_up([&] {
    const Access access(gpu_.context());
    kernels_.reset();
    fft_plans_.clear();
  });
}

Addresses Resident::addresses_of(const runtime::Invocation& invocation) {
  const std::vector<Literal>& constants = program_.constants;
  Addresses addresses;
  addresses.areas.reserve(invocation.buffers.size() + constants.size() + 1);
  for (const void* buffer : invocation.buffers) addresses.areas.push_back(address_of(buffer));

  const std::lock_guard lock(constants_mutex_);
  for (const Literal& constant : std::span(constants).subspan(constants_.size())) {
    const int64_t bytes = constant.type().bytes();
    std::byte* block = constants_.emplace_back(gpu_, bytes).data();
    try {
      gpu_.upload(block, constant.data(), bytes);
    } catch (...) {
      constants_.pop_back();
      throw;
    }
  }
  for (const runtime::Storage& constant : constants_) addresses.areas.push_back(address_of(constant.data()));
  addresses.areas.push_back(address_of(invocation.workspace));
  return addresses;
}

KernelCall Resident::call_of(const Launch& launch, const Addresses& addresses) const {
  std::vector<uint64_t> arguments;
  arguments.reserve(launch.arguments.size());
  for (const Span& span : launch.arguments) arguments.push_back(addresses[span]);
  return {functions_.at(&launch), launch, std::move(arguments)};
}

void Resident::call_library(const Step& call, const Addresses& addresses, abi::Stream* stream) const {
  if (const auto* it = std::get_if<Transform>(&call.action))
    return fft_plans_.at(it).enqueue(addresses[it->operand], addresses[it->result], addresses[it->scratch], stream);
  const auto& product = std::get<Product>(call.action);
  const auto& [algorithm, scratch] = product.method;
  const Matmul::Arrays arrays = {addresses[product.lhs.span], addresses[product.rhs.span],
                                 addresses[product.result.span], addresses[product.added], addresses[scratch]};
  matmuls_.at(&product).enqueue(algorithm, arrays, scratch.bytes, stream);
}

}  // namespace rabbet::cuda
