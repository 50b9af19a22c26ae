#include "backends/cuda/driver/driver.h"

#include <array>

namespace rabbet::cuda {
namespace {

constexpr int kOldestDriver = 12000, kOldestCapability = 80;

std::string model_of(int device) {
  std::array<char, 256> name = {};
  driver().get_name(name.data(), name.size() - 1, device);
  return name.data();
}

int capability_of(int device) {
  int major = 0, minor = 0;
  driver().get_attribute(&major, abi::Attribute::MajorCapability, device);
  driver().get_attribute(&minor, abi::Attribute::MinorCapability, device);
  return 10 * major + minor;
}

Hardware find_hardware() {
  Hardware found;
  const Driver& calls = driver();
  int count = 0;
  try {
    calls.initialize(0);
    calls.get_version(&found.driver_version);
    calls.count_devices(&count);
  } catch (const Error& error) {
    throw unimplemented({}, "NVIDIA's driver finds no GPU to use: {}", error.message());
  }
  if (found.driver_version < kOldestDriver) {
    throw unimplemented({}, "NVIDIA's driver is for CUDA {}.{}, and Rabbet needs 12.0 or later",
                        found.driver_version / 1000, found.driver_version % 1000 / 10);
  }
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    int device = 0;
    calls.get_device(&device, ordinal);
    if (found.devices.empty()) {
      found.model = model_of(device);
      found.capability = capability_of(device);
      calls.get_attribute(&found.multiprocessors, abi::Attribute::Multiprocessors, device);
    }
    if (found.capability >= kOldestCapability && model_of(device) == found.model) found.devices.push_back(device);
  }
  if (found.devices.empty()) throw unimplemented({}, "none of the {} GPUs here is sm_80 or later", count);
  return found;
}

}  // namespace

Error abi::error_of(const char* symbol, Result result) {
  const char* meaning = nullptr;
  if (driver().get_error_string.attempt(result, &meaning) != Result::Success) meaning = "no reason given";
  const ErrorCode code = result == Result::OutOfMemory             ? ErrorCode::ResourceExhausted
                         : result == Result::Deinitialized         ? ErrorCode::Cancelled
                         : result == Result::UnsupportedPtxVersion ? ErrorCode::Unimplemented
                                                                   : ErrorCode::Internal;
  return {code, text("{} failed with CUDA error {}: {}", symbol, static_cast<int>(result), meaning)};
}

const Driver& driver() {
  static const Driver loaded;
  return loaded;
}

const Hardware& hardware() {
  static const auto* const found = new Hardware(find_hardware());
  return *found;
}

Library library_for_driver(const char* for_cuda_13, const char* for_cuda_12, std::string_view description) {
  try {
    if (hardware().driver_version >= 13000) return {for_cuda_13, description};
  } catch (const Error&) {
  }
  return {for_cuda_12, description};
}

Stream make_stream() {
  abi::Stream* stream = nullptr;
  // A blocking stream would wait for whatever the rest of the process puts on the default stream.
  driver().create_stream(&stream, abi::kNonBlockingStream);
  return Stream(stream);
}

Event make_event(unsigned flags) {
  abi::Event* event = nullptr;
  driver().create_event(&event, flags);
  return Event(event);
}

PinnedBytes allocate_pinned(int64_t bytes) {
  void* block = nullptr;
  driver().allocate_pinned(&block, bytes, 0);
  return PinnedBytes(static_cast<std::byte*>(block));
}

Kernels::Kernels(const std::string& ptx) {
  std::vector<char> log(64 << 10);
  std::array options = {abi::JitOption::ErrorLog, abi::JitOption::ErrorLogBytes};
  std::array<void*, 2> values = {log.data(), reinterpret_cast<void*>(log.size() - 1)};
  abi::Module* module = nullptr;
  try {
    driver().load_module(&module, ptx.c_str(), options.size(), options.data(), values.data());
  } catch (const Error& error) {
    throw Error(error.code(), log.front() == '\0' ? error.message() : text("{}: {}", error.message(), log.data()));
  }
  module_.reset(module);
}

abi::Function* Kernels::find(const std::string& name) const {
  abi::Function* function = nullptr;
  driver().get_function(&function, module_.get(), name.c_str());
  return function;
}

OwnedGraph capture(abi::Stream* stream, FunctionRef<void()> enqueue) {
  // The default mode would forbid allocation to every other thread of the process.
  driver().begin_capture(stream, abi::CaptureMode::ThreadLocal);
  std::exception_ptr failure;
  try {
    enqueue();
  } catch (...) {
    failure = std::current_exception();
  }
  // Even a failed capture must be ended, or the stream is unusable.
  abi::Graph* captured = nullptr;
  const abi::Result result = driver().end_capture.attempt(stream, &captured);
  OwnedGraph graph(captured);
  if (failure) std::rethrow_exception(failure);
  driver().end_capture.check(result);
  return graph;
}

}  // namespace rabbet::cuda
