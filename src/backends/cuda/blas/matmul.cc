// cuBLASLt's matrices are column-major, so it sees the transpose of each array. It is therefore asked for rhs times
// lhs: its A is the product's rhs, and its B the lhs.

#include "backends/cuda/blas/matmul.h"

#include <limits>
#include <numeric>

#include "base/arithmetic.h"

namespace rabbet::cuda {
namespace {

// What NVIDIA recommends for sm_90.
constexpr uint64_t kMostWorkspace = uint64_t{32} << 20;

abi::ComputeType compute_type_of(const Product& product) {
  switch (real_type(sum_type(product.result.element))) {
    case ElementType::S32: return abi::ComputeType::S32;
    case ElementType::F64: return abi::ComputeType::F64;
    default: return product.allows_tf32 ? abi::ComputeType::F32ByTf32 : abi::ComputeType::F32;
  }
}

// The bytes from one call's terms of an operand to the next call's.
int64_t step_between_calls(const Product& product, const Matrices& operand) {
  const bool has_terms_in_rows = operand.is_transposed == (&operand == &product.rhs);
  return product.k / product.calls * (has_terms_in_rows ? 1 : operand.leading) * byte_width(operand.element);
}

// The alignment, in bytes, that holds for every one of these matrices that the library is given.
uint32_t alignment_of(const Product& product, const Matrices& matrices) {
  const bool moves = product.calls > 1 && &matrices != &product.result;
  const int64_t step = moves ? step_between_calls(product, matrices) : 0;
  const int64_t stride = product.batch > 1 ? matrices.stride * byte_width(matrices.element) : 0;
  const int64_t added = &matrices == &product.result ? product.added.offset : 0;
  return std::gcd(runtime::kAlignment, matrices.span.offset | step | stride | added);
}

// The library checks the size of each value, so its type matters.
template <typename Value>
void set(const auto& setter, const auto& descriptor, auto attribute, Value value) {
  setter(descriptor.get(), attribute, &value, sizeof value);
}

}  // namespace

abi::DataType data_type_of(ElementType element) {
  switch (element) {
    case ElementType::S8: return abi::DataType::S8;
    case ElementType::S32: return abi::DataType::S32;
    case ElementType::F8E4M3FN: return abi::DataType::F8E4M3FN;
    case ElementType::F8E5M2: return abi::DataType::F8E5M2;
    case ElementType::F16: return abi::DataType::F16;
    case ElementType::BF16: return abi::DataType::BF16;
    case ElementType::F32: return abi::DataType::F32;
    case ElementType::F64: return abi::DataType::F64;
    case ElementType::C64: return abi::DataType::C64;
    case ElementType::C128: return abi::DataType::C128;
    default: throw unimplemented({}, "cuBLASLt does not multiply {}", element);
  }
}

Matmul::Matmul(Gpu& gpu, const Product& product)
    : product_(product),
      handle_(blas_handle(gpu)),
      lhs_(make_layout(product.lhs, product.m, product.k / product.calls)),
      rhs_(make_layout(product.rhs, product.k / product.calls, product.n)),
      result_(make_layout(product.result, product.m, product.n)) {}

// The address of the bias is part of the descriptor, so each call makes its own.
Matmul::Operation Matmul::make_operation(abi::Address bias) const {
  using Attribute = abi::OperationAttribute;
  abi::Operation* created = nullptr;
  blas().create_operation(&created, compute_type_of(product_), data_type_of(sum_type(product_.result.element)));
  Operation operation(created);
  set<int32_t>(blas().set_operation, operation, Attribute::TransposeA, product_.rhs.is_transposed);
  set<int32_t>(blas().set_operation, operation, Attribute::TransposeB, product_.lhs.is_transposed);
  if (product_.epilogue != Epilogue::Bias) return operation;
  set<uint32_t>(blas().set_operation, operation, Attribute::Epilogue, abi::kBiasEpilogue);
  set<const void*>(blas().set_operation, operation, Attribute::Bias, block_at(bias));
  return operation;
}

Matmul::Layout Matmul::make_layout(const Matrices& matrices, int64_t rows, int64_t columns) const {
  if (product_.batch > std::numeric_limits<int32_t>::max()) {
    throw unimplemented({}, "cuBLASLt does not take a batch of {}", product_.batch);
  }
  if (matrices.is_transposed) std::swap(rows, columns);
  abi::Layout* created = nullptr;
  blas().create_layout(&created, data_type_of(matrices.element), columns, rows, matrices.leading);
  Layout layout(created);
  if (product_.batch == 1) return layout;
  set<int32_t>(blas().set_layout, layout, abi::LayoutAttribute::BatchCount, product_.batch);
  set<int64_t>(blas().set_layout, layout, abi::LayoutAttribute::BatchStride, matrices.stride);
  return layout;
}

std::vector<abi::Suggestion> Matmul::suggest(int most) const {
  using enum abi::PreferenceAttribute;
  abi::Preference* created = nullptr;
  blas().create_preference(&created);
  const Descriptor<abi::Preference, &Blas::destroy_preference> preference(created);
  const auto prefer = [&](abi::PreferenceAttribute attribute, auto value) {
    set(blas().set_preference, preference, attribute, value);
  };
  prefer(MostWorkspace, kMostWorkspace);
  // The other schemes round partial sums to the result's type.
  prefer(ReductionSchemes, abi::kReduceInComputeType);
  if (!product_.allows_tf32) prefer(Implementations, ~abi::kTf32Inputs);
  prefer(AlignmentA, alignment_of(product_, product_.rhs));
  prefer(AlignmentB, alignment_of(product_, product_.lhs));
  prefer(AlignmentC, alignment_of(product_, product_.result));
  prefer(AlignmentD, alignment_of(product_, product_.result));

  std::vector<abi::Suggestion> suggestions(most);
  int count = 0;
  // The library looks at the address of a bias only to see how it is aligned.
  const Operation operation = make_operation(runtime::kAlignment + product_.added.offset);
  blas().suggest(handle_, operation.get(), rhs_.get(), lhs_.get(), result_.get(), result_.get(), preference.get(), most,
                 suggestions.data(), &count);
  suggestions.resize(count);
  std::erase_if(suggestions, [](const abi::Suggestion& one) { return one.status != abi::BlasStatus::Success; });
  if (suggestions.empty()) throw unimplemented({}, "cuBLASLt has no algorithm for {}", signature_of(product_));
  return suggestions;
}

void Matmul::enqueue(const abi::Algorithm& algorithm, const Arrays& arrays, int64_t scratch_bytes,
                     abi::Stream* stream) const {
  const Literal zero = Literal::scalar(sum_type(product_.result.element), 0),
                one = Literal::scalar(sum_type(product_.result.element), 1);
  const bool has_workspace = scratch_bytes > 0;
  std::byte* workspace = has_workspace ? block_at(round_up(arrays.scratch, abi::kWorkspaceAlignment)) : nullptr;
  const Operation operation = make_operation(arrays.added);
  const bool has_addend = product_.epilogue == Epilogue::Addend;
  for (int64_t call = 0; call < product_.calls; ++call) {
    blas().multiply(handle_, operation.get(), one.data(),
                    block_at(arrays.rhs + call * step_between_calls(product_, product_.rhs)), rhs_.get(),
                    block_at(arrays.lhs + call * step_between_calls(product_, product_.lhs)), lhs_.get(),
                    (call > 0 || has_addend ? one : zero).data(), block_at(has_addend ? arrays.added : arrays.result),
                    result_.get(), block_at(arrays.result), result_.get(), &algorithm, workspace,
                    has_workspace ? scratch_bytes - abi::kWorkspaceAlignment : 0, stream);
  }
}

int64_t scratch_for(const abi::Suggestion& suggestion) {
  const auto bytes = static_cast<int64_t>(suggestion.workspace_bytes);
  return bytes == 0 ? 0 : bytes + abi::kWorkspaceAlignment;
}

std::string signature_of(const Product& product) {
  const auto describe = [&](const Matrices& it) {
    return text("{}{} with strides {} and {}, aligned to {}", it.element, it.is_transposed ? " transposed" : "",
                it.leading, it.stride, alignment_of(product, it));
  };
  return text("{} of {} x {} x {} in {} calls{}, with epilogue {}: {}; {}; {}", product.batch, product.m, product.k,
              product.n, product.calls, product.allows_tf32 ? " in TF32" : "", static_cast<int>(product.epilogue),
              describe(product.lhs), describe(product.rhs), describe(product.result));
}

}  // namespace rabbet::cuda
