// cuBLASLt. It takes Rabbet's declarations, which abi_test.cc checks, as NVIDIA's header comes only with a library of
// 400 MB.

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <map>
#include <span>
#include <stdexcept>

#include "cuda/stand_in/blas/multiply.h"

namespace api = rabbet::cuda::abi;
using api::BlasStatus;
using namespace stand_in;

struct api::Blas {};

struct api::Operation {
  Recipe recipe;
  int32_t transposes_a = 0, transposes_b = 0;
  uint32_t epilogue = 1;
};

struct api::Layout {
  Matrices matrices;
};

struct api::Preference {
  uint64_t most_workspace = 0;
  uint32_t reduction_schemes = 7;
  std::map<PreferenceAttribute, uint32_t> alignments;
};

namespace {

struct Method {
  uint64_t workspace_bytes;
  uint32_t alignment;  // That it needs of each array.
  int64_t splits;
  double relative_time;
};

// In the order in which they are suggested, which is not that of their speed. The fastest reassociates its sums.
constexpr std::array<Method, 4> kMethods = {
    {{64 << 10, 16, 1, 10}, {0, 1, 1, 15}, {1 << 20, 16, 1, 6}, {4 << 20, 16, 4, 3}}};

struct Refusal {
  BlasStatus status;
};

void require(bool holds, const std::string& rule) {
  if (holds) return;
  report_misuse("cuBLASLt: " + rule);
  throw Refusal{BlasStatus::InvalidValue};
}

BlasStatus serve(const char* function, const std::function<void()>& body) {
  if (note(function)) return BlasStatus::NotSupported;
  try {
    body();
    return BlasStatus::Success;
  } catch (const Refusal& refusal) {
    return refusal.status;
  }
}

template <typename T>
T value_of(const void* bytes, size_t size) {
  require(bytes != nullptr && size == sizeof(T), "an attribute must have its own size");
  return *static_cast<const T*>(bytes);
}

struct Problem {
  Problem(const api::Operation& operation, const api::Layout& lhs, const api::Layout& rhs, const api::Layout& result)
      : a(lhs.matrices), b(rhs.matrices), d(result.matrices), recipe(operation.recipe) {
    a.is_transposed = operation.transposes_a != 0;
    b.is_transposed = operation.transposes_b != 0;
    require(a.height() == d.rows && b.width() == d.columns && a.width() == b.height(), "the sizes must agree");
    require(a.batch == d.batch && b.batch == d.batch, "the batches must agree");
    require((operation.epilogue == api::kBiasEpilogue) == (recipe.bias != 0),
            "a bias needs its epilogue and its address");
    if (!has_types() || (recipe.bias != 0 && d.type != DataType::F32)) throw Refusal{BlasStatus::NotSupported};
  }

  // By the tables in the manual's section on cublasLtMatmul.
  bool has_types() const {
    using enum DataType;
    const DataType sum = recipe.sum;
    if (recipe.uses_tf32 && a.type != F32 && a.type != C64) return false;
    if (bytes_of(a.type) > 1)
      return a.type == b.type && sum == (bytes_of(a.type) == 2 ? F32 : a.type) && (d.type == a.type || d.type == sum);
    if (!a.is_transposed || b.is_transposed) return false;
    if (a.type == S8)
      return b.type == S8 && sum == S32 && d.type == S32 && (a.leading | b.leading | d.rows | a.rows) % 4 == 0;
    const char* capability = std::getenv("STAND_IN_CAPABILITY");
    return capability != nullptr && std::stoi(capability) >= 89 && bytes_of(b.type) == 1 && b.type != S8 &&
           (a.type != F8E5M2 || b.type != F8E5M2) && sum == F32 && bytes_of(d.type) > 1 && strides_are_multiples_of(16);
  }

  bool strides_are_multiples_of(uint32_t alignment) const {
    return std::ranges::all_of(std::array{a, b, d}, [&](const Matrices& x) {
      return (x.leading | x.stride) * bytes_of(x.type) % alignment == 0;
    });
  }

  Matrices a, b, d;
  Recipe recipe;
};

bool is_scalar(const void* given, DataType type, double wanted) {
  if (type == DataType::S32) return *static_cast<const int32_t*>(given) == wanted;
  const bool is_double = type == DataType::F64 || type == DataType::C128;
  const std::array<float, 2> floats = {static_cast<float>(wanted)};
  const std::array<double, 2> doubles = {wanted};
  return std::memcmp(given, is_double ? static_cast<const void*>(doubles.data()) : floats.data(), bytes_of(type)) == 0;
}

// One that has a workspace is two kernels, and the second needs what the first left there.
void launch(const Problem& problem, const Method& method, uint64_t workspace, void* stream) {
  const size_t bytes = method.workspace_bytes;
  const uint64_t mark = problem.d.address;
  const auto words = [=](const Locate& locate) {
    return bytes == 0 ? std::span<uint64_t>()
                      : std::span(reinterpret_cast<uint64_t*>(locate(workspace, bytes)), bytes / 8);
  };
  const auto stage = [=](const Locate& locate) { std::ranges::fill(words(locate), mark); };
  const auto compute = [=](const Locate& locate) {
    if (std::ranges::count(words(locate), mark) != bytes / 8) throw std::runtime_error("a workspace was overwritten");
    multiply(problem.a, problem.b, problem.d, problem.recipe, method.splits, locate);
  };
  require((bytes == 0 || launch_routine(stream, 0, stage)) && launch_routine(stream, method.relative_time, compute),
          "its kernels could not be launched");
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
#pragma GCC visibility push(default)
extern "C" {

size_t cublasLtGetVersion() { return 130000; }

const char* cublasLtGetStatusString(BlasStatus status) {
  return status == BlasStatus::NotSupported ? "not supported" : "refused by the stand-in";
}

BlasStatus cublasLtCreate(api::Blas** handle) {
  static api::Blas only;
  return serve(__func__, [&] { *handle = &only; });
}

BlasStatus cublasLtMatmulDescCreate(api::Operation** operation, api::ComputeType compute, DataType scale) {
  return serve(__func__, [&] {
    const bool is_double = scale == DataType::F64 || scale == DataType::C128;
    const bool uses_tf32 = compute == api::ComputeType::F32ByTf32;
    const api::ComputeType wanted = is_double                ? api::ComputeType::F64
                                    : scale == DataType::S32 ? api::ComputeType::S32
                                                             : api::ComputeType::F32;
    require(bytes_of(scale) > 2 && (uses_tf32 ? api::ComputeType::F32 : compute) == wanted,
            "the stand-in sums only in the type of its scalars");
    *operation = new api::Operation{{.sum = scale, .uses_tf32 = uses_tf32}};
  });
}

BlasStatus cublasLtMatmulDescSetAttribute(api::Operation* operation, api::OperationAttribute attribute,
                                          const void* value, size_t size) {
  return serve(__func__, [&] {
    switch (attribute) {
      case api::OperationAttribute::TransposeA: operation->transposes_a = value_of<int32_t>(value, size); break;
      case api::OperationAttribute::TransposeB: operation->transposes_b = value_of<int32_t>(value, size); break;
      case api::OperationAttribute::Epilogue: operation->epilogue = value_of<uint32_t>(value, size); break;
      case api::OperationAttribute::Bias: operation->recipe.bias = value_of<uint64_t>(value, size);
    }
  });
}

BlasStatus cublasLtMatmulDescDestroy(api::Operation* operation) {
  return serve(__func__, [&] { delete operation; });
}

BlasStatus cublasLtMatrixLayoutCreate(api::Layout** layout, DataType type, uint64_t rows, uint64_t columns,
                                      int64_t leading) {
  return serve(__func__, [&] {
    require(rows > 0 && columns > 0 && leading >= rows, "the leading dimension must hold a column");
    *layout = new api::Layout{{type, static_cast<int64_t>(rows), static_cast<int64_t>(columns), leading}};
  });
}

BlasStatus cublasLtMatrixLayoutSetAttribute(api::Layout* layout, api::LayoutAttribute attribute, const void* value,
                                            size_t size) {
  return serve(__func__, [&] {
    if (attribute == api::LayoutAttribute::BatchCount) layout->matrices.batch = value_of<int32_t>(value, size);
    if (attribute == api::LayoutAttribute::BatchStride) layout->matrices.stride = value_of<int64_t>(value, size);
  });
}

BlasStatus cublasLtMatrixLayoutDestroy(api::Layout* layout) {
  return serve(__func__, [&] { delete layout; });
}

BlasStatus cublasLtMatmulPreferenceCreate(api::Preference** preference) {
  using enum api::PreferenceAttribute;
  return serve(__func__, [&] {
    *preference =
        new api::Preference{.alignments = {{AlignmentA, 256}, {AlignmentB, 256}, {AlignmentC, 256}, {AlignmentD, 256}}};
  });
}

BlasStatus cublasLtMatmulPreferenceSetAttribute(api::Preference* preference, api::PreferenceAttribute attribute,
                                                const void* value, size_t size) {
  using enum api::PreferenceAttribute;
  return serve(__func__, [&] {
    switch (attribute) {
      case MostWorkspace: preference->most_workspace = value_of<uint64_t>(value, size); break;
      case ReductionSchemes: preference->reduction_schemes = value_of<uint32_t>(value, size); break;
      case Implementations: value_of<uint64_t>(value, size); break;
      default: preference->alignments.at(attribute) = value_of<uint32_t>(value, size);
    }
  });
}

BlasStatus cublasLtMatmulPreferenceDestroy(api::Preference* preference) {
  return serve(__func__, [&] { delete preference; });
}

BlasStatus cublasLtMatmulAlgoGetHeuristic(api::Blas* /*handle*/, api::Operation* operation, api::Layout* a,
                                          api::Layout* b, api::Layout* /*c*/, api::Layout* d,
                                          api::Preference* preference, int most, api::Suggestion* suggestions,
                                          int* count) {
  return serve(__func__, [&] {
    require(most > 0, "at least one algorithm must be asked for");
    const Problem problem(*operation, *a, *b, *d);
    *count = 0;
    for (uint64_t i = 0; i < kMethods.size() && *count < most; ++i) {
      const Method& method = kMethods[i];
      const auto is_enough = [&](const auto& promise) { return promise.second >= method.alignment; };
      if (method.workspace_bytes > preference->most_workspace) continue;
      if (method.splits > 1 && (preference->reduction_schemes & api::kReduceInComputeType) == 0) continue;
      if (!std::ranges::all_of(preference->alignments, is_enough)) continue;
      if (problem.strides_are_multiples_of(method.alignment)) suggestions[(*count)++] = {{i}, method.workspace_bytes};
    }
  });
}

BlasStatus cublasLtMatmul(api::Blas* /*handle*/, api::Operation* operation, const void* alpha, const void* a,
                          api::Layout* a_layout, const void* b, api::Layout* b_layout, const void* beta, const void* c,
                          api::Layout* c_layout, void* d, api::Layout* d_layout, const api::Algorithm* algorithm,
                          void* workspace, size_t workspace_bytes, api::Stream* stream) {
  return serve(__func__, [&] {
    Problem problem(*operation, *a_layout, *b_layout, *d_layout);
    const DataType sum = problem.recipe.sum;
    require(is_scalar(alpha, sum, 1) && (is_scalar(beta, sum, 0) || is_scalar(beta, sum, 1)) && c_layout == d_layout,
            "the stand-in does not scale");
    require(algorithm != nullptr && algorithm->front() < kMethods.size(), "the algorithm must be one of its own");
    const Method& method = kMethods[algorithm->front()];
    note("algorithm " + std::to_string(algorithm->front()));

    const auto address_of = [](const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); };
    problem.a.address = address_of(a);
    problem.b.address = address_of(b);
    problem.d.address = address_of(d);
    if (is_scalar(beta, sum, 1)) problem.recipe.addend = address_of(c);
    require(
        (address_of(a) | address_of(b) | address_of(c) | address_of(d) | problem.recipe.bias) % method.alignment == 0,
        "an array is not aligned");
    require(workspace_bytes >= method.workspace_bytes, "the workspace is too small");
    require(address_of(workspace) % api::kWorkspaceAlignment == 0, "the workspace must be aligned to 256");
    launch(problem, method, address_of(workspace), stream);
  });
}
}
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming)
