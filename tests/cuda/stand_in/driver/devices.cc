// Cards and their contexts.

#include <cstdio>

#include "cuda/stand_in/driver/state.h"

using namespace stand_in;

namespace {

std::vector<CUctx_st>* cards = nullptr;
thread_local std::vector<CUcontext> context_stack;

std::vector<CUctx_st>& initialized_cards() {
  require(cards != nullptr, "cuInit must come first", CUDA_ERROR_NOT_INITIALIZED);
  return *cards;
}

CUctx_st& card(CUdevice device) {
  require(device >= 0 && device < std::ssize(initialized_cards()), "no such device", CUDA_ERROR_INVALID_DEVICE);
  return (*cards)[device];
}

}  // namespace

CUcontext stand_in::current_context() {
  require(!context_stack.empty(), "no context is current", CUDA_ERROR_INVALID_CONTEXT);
  if (context_stack.back()->has_faulted) throw Failure{CUDA_ERROR_LAUNCH_FAILED};
  return context_stack.back();
}

CUresult cuInit(unsigned flags) {
  return serve(__func__, [&] {
    require(flags == 0, "the flags must be 0");
    const int64_t count = setting("STAND_IN_CARDS", 1);
    if (count == 0) throw Failure{CUDA_ERROR_NO_DEVICE};
    if (cards == nullptr) cards = new std::vector<CUctx_st>(count);
  });
}

CUresult cuDriverGetVersion(int* version) {
  return serve(__func__, [&] { *version = static_cast<int>(driver_version()); });
}

CUresult cuGetErrorString(CUresult error, const char** meaning) {
  switch (error) {
    case CUDA_ERROR_OUT_OF_MEMORY: *meaning = "out of memory"; break;
    case CUDA_ERROR_NO_DEVICE: *meaning = "there is no device"; break;
    case CUDA_ERROR_NOT_SUPPORTED: *meaning = "not supported"; break;
    case CUDA_ERROR_LAUNCH_FAILED: *meaning = "a kernel faulted"; break;
    default: *meaning = "refused by the stand-in";
  }
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int* count) {
  return serve(__func__, [&] { *count = static_cast<int>(initialized_cards().size()); });
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return serve(__func__, [&] { *device = static_cast<int>(&card(ordinal) - cards->data()); });
}

CUresult cuDeviceGetName(char* name, int length, CUdevice device) {
  return serve(__func__, [&] {
    card(device);
    std::snprintf(name, length, "Stand-in");
  });
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  return serve(__func__, [&] {
    card(device);
    if (attribute == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT) {
      *value = 128;
      return;
    }
    const bool is_major = attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR;
    require(is_major || attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
            "the stand-in has no such attribute");
    const auto capability = static_cast<int>(setting("STAND_IN_CAPABILITY", 80));
    *value = is_major ? capability / 10 : capability % 10;
  });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  return serve(__func__, [&] { *context = &card(device); });
}

CUresult cuCtxPushCurrent(CUcontext context) {
  return serve(__func__, [&] {
    require(context != nullptr, "the context is null");
    context_stack.push_back(context);
  });
}

CUresult cuCtxPopCurrent(CUcontext* context) {
  return serve(__func__, [&] {
    require(!context_stack.empty(), "no context is current", CUDA_ERROR_INVALID_CONTEXT);
    if (context != nullptr) *context = context_stack.back();
    context_stack.pop_back();
  });
}
