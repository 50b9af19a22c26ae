// cuFFT. It takes Rabbet's declarations, which abi_test.cc checks, and transforms by the definition.

#include <algorithm>
#include <complex>
#include <map>
#include <mutex>
#include <numbers>
#include <numeric>
#include <utility>
#include <vector>

#include "backends/cuda/fft/abi.h"
#include "cuda/stand_in/driver/libraries.h"

namespace api = rabbet::cuda::abi;
using api::FftStatus;
using namespace stand_in;

namespace {

// Wider than any operand, as a sum by the definition rounds more than an FFT.
using Point = std::complex<long double>;

struct Plan {
  bool allocates = true;
  std::vector<long long> lengths;
  api::FftType type = {};
  size_t points = 0, work_bytes = 0;
  void* work_area = nullptr;
  api::Stream* stream = nullptr;
};

std::mutex mutex;
auto& plans = *new std::map<api::FftPlan, Plan>;

// `body` gives the rule that is broken, or null.
FftStatus serve(const char* function, api::FftPlan handle, const std::function<const char*(Plan&)>& body) {
  if (note(function)) return FftStatus::NotSupported;
  const std::lock_guard lock(mutex);
  const char* rule = plans.contains(handle) ? body(plans[handle]) : "the plan must exist";
  if (rule == nullptr) return FftStatus::Success;
  report_misuse(std::string("cuFFT: ") + rule);
  return FftStatus::InvalidSize;
}

void transform_axis(std::vector<Point>& points, size_t length, size_t stride, int direction) {
  std::vector<Point> roots(length), line(length);
  for (size_t i = 0; i < length; ++i)
    roots[i] = std::polar(1.0L, direction * 2 * std::numbers::pi_v<long double> * i / length);
  for (size_t number = 0; number < points.size() / length; ++number) {
    Point* const first = points.data() + number / stride * stride * length + number % stride;
    for (size_t i = 0; i < length; ++i) line[i] = std::exchange(first[i * stride], 0);
    for (size_t i = 0; i < length; ++i) {
      for (size_t j = 0; j < length; ++j) first[i * stride] += line[j] * roots[i * j % length];
    }
  }
}

template <typename Complex>
FftStatus execute(const char* function, api::FftPlan handle, api::FftType type, void* from, void* to, int direction) {
  return serve(function, handle, [&](const Plan& plan) -> const char* {
    if (plan.type != type) return "the plan must be for this type";
    if (plan.allocates || plan.work_area == nullptr) return "the stand-in needs to be given a work area";
    const auto compute = [=](const Locate& locate) {
      const auto array_at = [&](void* address) {
        return reinterpret_cast<Complex*>(locate(reinterpret_cast<uintptr_t>(address), plan.points * sizeof(Complex)));
      };
      std::fill_n(locate(reinterpret_cast<uintptr_t>(plan.work_area), plan.work_bytes), plan.work_bytes,
                  std::byte{0xFF});
      std::vector<Point> points(array_at(from), array_at(from) + plan.points);
      size_t stride = 1;
      for (auto length = plan.lengths.rbegin(); length != plan.lengths.rend(); stride *= *length++)
        transform_axis(points, *length, stride, direction);
      std::ranges::transform(points, array_at(to), [](Point point) { return Complex(point); });
    };
    return launch_routine(plan.stream, 1, compute) ? nullptr : "its kernel could not be launched";
  });
}

FftStatus change(const char* function, api::FftPlan handle, const std::function<void(Plan&)>& body) {
  return serve(function, handle, [&](Plan& plan) {
    body(plan);
    return nullptr;
  });
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
#pragma GCC visibility push(default)
extern "C" {

FftStatus cufftGetVersion(int* version) {
  *version = 12000;
  return FftStatus::Success;
}

FftStatus cufftCreate(api::FftPlan* handle) {
  static api::FftPlan last = 0;
  const std::lock_guard lock(mutex);
  plans[*handle = ++last] = {};
  return FftStatus::Success;
}

FftStatus cufftDestroy(api::FftPlan handle) {
  return change(__func__, handle, [&](Plan&) { plans.erase(handle); });
}

FftStatus cufftSetAutoAllocation(api::FftPlan handle, int allocates) {
  return change(__func__, handle, [&](Plan& plan) { plan.allocates = allocates != 0; });
}

FftStatus cufftSetWorkArea(api::FftPlan handle, void* area) {
  return change(__func__, handle, [&](Plan& plan) { plan.work_area = area; });
}

FftStatus cufftSetStream(api::FftPlan handle, api::Stream* stream) {
  return change(__func__, handle, [&](Plan& plan) { plan.stream = stream; });
}

FftStatus cufftMakePlanMany64(api::FftPlan handle, int rank, long long* lengths, const long long* input_layout,
                              long long, long long, const long long* output_layout, long long, long long,
                              api::FftType type, long long batch, size_t* work_bytes) {
  return serve(__func__, handle, [&](Plan& plan) -> const char* {
    if (rank < 1 || rank > 3 || batch < 1) return "a plan has one to three axes, and a batch";
    if (input_layout != nullptr || output_layout != nullptr) return "the stand-in has only dense arrays";
    plan.lengths.assign(lengths, lengths + rank);
    plan.type = type;
    plan.points = std::reduce(lengths, lengths + rank, batch, std::multiplies());
    *work_bytes = plan.work_bytes = plan.points * (type == api::FftType::C64 ? 8 : 16);
    return nullptr;
  });
}

FftStatus cufftExecC2C(api::FftPlan handle, api::Complex64* from, api::Complex64* to, int direction) {
  return execute<std::complex<float>>(__func__, handle, api::FftType::C64, from, to, direction);
}

FftStatus cufftExecZ2Z(api::FftPlan handle, api::Complex128* from, api::Complex128* to, int direction) {
  return execute<std::complex<double>>(__func__, handle, api::FftType::C128, from, to, direction);
}
}
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming)
