#include "ir/op.h"

#include "ir/infer/rules.h"

namespace rabbet {
namespace {

constexpr Families kBits = kPred | kInteger;
constexpr Families kInexact = kFloat | kComplex;
constexpr Families kAnything = kAnyElement | kToken;

constexpr Traits kSymmetric = kElementwise | kCommutative;
constexpr Traits kMath = kElementwise | kApproximate | kCostly;
constexpr Traits kAlgebra = kApproximate | kCostly;

constexpr OpInfo kOps[] = {
    {Op::Parameter, "", "parameter", 0, kAnything, 0, infer::parameter},
    {Op::Constant, "constant", "constant", 0, kAnything, 0, infer::constant},
    {Op::Iota, "iota", "iota", 0, kAnyElement, 0, infer::iota},

    {Op::Abs, "abs", "abs", 1, kSigned | kInexact, kElementwise, infer::real_part},
    {Op::Cbrt, "cbrt", "cbrt", 1, kInexact, kMath, infer::same_as_operands},
    {Op::Ceil, "ceil", "ceil", 1, kFloat, kElementwise, infer::same_as_operands},
    {Op::Clz, "count_leading_zeros", "count-leading-zeros", 1, kInteger, kElementwise, infer::same_as_operands},
    {Op::Cos, "cosine", "cosine", 1, kInexact, kMath, infer::same_as_operands},
    {Op::Erf, "", "erf", 1, kFloat, kMath, infer::same_as_operands},
    {Op::Exp, "exponential", "exponential", 1, kInexact, kMath, infer::same_as_operands},
    {Op::Expm1, "exponential_minus_one", "exponential-minus-one", 1, kInexact, kMath, infer::same_as_operands},
    {Op::Floor, "floor", "floor", 1, kFloat, kElementwise, infer::same_as_operands},
    {Op::Imag, "imag", "imag", 1, kInexact, kElementwise, infer::real_part},
    {Op::IsFinite, "is_finite", "is-finite", 1, kFloat, kElementwise, infer::is_finite},
    {Op::Log, "log", "log", 1, kInexact, kMath, infer::same_as_operands},
    {Op::Log1p, "log_plus_one", "log-plus-one", 1, kInexact, kMath, infer::same_as_operands},
    {Op::Logistic, "logistic", "logistic", 1, kInexact, kMath, infer::same_as_operands},
    {Op::Negate, "negate", "negate", 1, kNumber, kElementwise, infer::same_as_operands},
    {Op::Not, "not", "not", 1, kBits, kElementwise, infer::same_as_operands},
    {Op::Popcnt, "popcnt", "popcnt", 1, kInteger, kElementwise, infer::same_as_operands},
    {Op::Real, "real", "real", 1, kInexact, kElementwise, infer::real_part},
    {Op::RoundAway, "round_nearest_afz", "round-nearest-afz", 1, kFloat, kElementwise, infer::same_as_operands},
    {Op::RoundEven, "round_nearest_even", "round-nearest-even", 1, kFloat, kElementwise, infer::same_as_operands},
    {Op::Rsqrt, "rsqrt", "rsqrt", 1, kInexact, kMath, infer::same_as_operands},
    {Op::Sign, "sign", "sign", 1, kSigned | kInexact, kElementwise, infer::same_as_operands},
    {Op::Sin, "sine", "sine", 1, kInexact, kMath, infer::same_as_operands},
    {Op::Sqrt, "sqrt", "sqrt", 1, kInexact, kElementwise | kCostly, infer::same_as_operands},
    {Op::Tan, "tan", "tan", 1, kInexact, kMath, infer::same_as_operands},
    {Op::Tanh, "tanh", "tanh", 1, kInexact, kMath, infer::same_as_operands},
    {Op::Add, "add", "add", 2, kAnyElement, kSymmetric, infer::same_as_operands},
    {Op::And, "and", "and", 2, kBits, kSymmetric, infer::same_as_operands},
    {Op::Atan2, "atan2", "atan2", 2, kInexact, kMath, infer::same_as_operands},
    {Op::Complex, "complex", "complex", 2, kFloat, kElementwise, infer::complex},
    {Op::Divide, "divide", "divide", 2, kNumber, kElementwise | kCostly, infer::same_as_operands},
    {Op::Maximum, "maximum", "maximum", 2, kAnyElement, kSymmetric, infer::same_as_operands},
    {Op::Minimum, "minimum", "minimum", 2, kAnyElement, kSymmetric, infer::same_as_operands},
    {Op::Multiply, "multiply", "multiply", 2, kAnyElement, kSymmetric, infer::same_as_operands},
    {Op::Or, "or", "or", 2, kBits, kSymmetric, infer::same_as_operands},
    {Op::Power, "power", "power", 2, kNumber, kMath, infer::same_as_operands},
    {Op::Remainder, "remainder", "remainder", 2, kInteger | kFloat, kElementwise | kCostly, infer::same_as_operands},
    {Op::ShiftLeft, "shift_left", "shift-left", 2, kInteger, kElementwise, infer::same_as_operands},
    {Op::ShiftRightArithmetic, "shift_right_arithmetic", "shift-right-arithmetic", 2, kInteger, kElementwise,
     infer::same_as_operands},
    {Op::ShiftRightLogical, "shift_right_logical", "shift-right-logical", 2, kInteger, kElementwise,
     infer::same_as_operands},
    {Op::Subtract, "subtract", "subtract", 2, kNumber, kElementwise, infer::same_as_operands},
    {Op::Xor, "xor", "xor", 2, kBits, kSymmetric, infer::same_as_operands},
    {Op::Compare, "compare", "compare", 2, kAnyElement, kElementwise, infer::compare},
    {Op::Select, "select", "select", 3, kAnyElement, kElementwise, infer::select},
    {Op::Clamp, "clamp", "clamp", 3, kAnyElement, kElementwise, infer::same_as_operands},
    {Op::Fma, "fma", "fma", 3, kFloat, kElementwise, infer::same_as_operands},
    {Op::Convert, "convert", "convert", 1, kAnyElement, kElementwise, infer::convert},
    {Op::Bitcast, "bitcast_convert", "bitcast-convert", 1, kAnyElement, kElementwise, infer::bitcast},
    {Op::ReducePrecision, "reduce_precision", "reduce-precision", 1, kFloat, kElementwise, infer::reduce_precision},

    {Op::BitcastResize, "bitcast_convert", "bitcast-convert", 1, kAnyElement, 0, infer::bitcast_resize},
    {Op::Broadcast, "broadcast_in_dim", "broadcast", 1, kAnyElement, kRearranges, infer::broadcast},
    {Op::Reshape, "reshape", "reshape", 1, kAnyElement, kRearranges, infer::reshape},
    {Op::Transpose, "transpose", "transpose", 1, kAnyElement, kRearranges, infer::transpose},
    {Op::Reverse, "reverse", "reverse", 1, kAnyElement, kRearranges, infer::reverse},
    {Op::Slice, "slice", "slice", 1, kAnyElement, kRearranges, infer::slice},
    {Op::Patches, "", "patches", 1, kAnyElement, kRearranges | kInternal, infer::patches},
    {Op::Pad, "pad", "pad", 2, kAnyElement, kRearranges, infer::pad},
    {Op::Concatenate, "concatenate", "concatenate", kVariadic, kAnyElement, kRearranges, infer::concatenate},
    {Op::DynamicSlice, "dynamic_slice", "dynamic-slice", kVariadic, kAnyElement, 0, infer::dynamic_slice},
    {Op::DynamicUpdateSlice, "dynamic_update_slice", "dynamic-update-slice", kVariadic, kAnyElement, 0,
     infer::dynamic_update_slice},
    {Op::Gather, "gather", "gather", 2, kAnyElement, 0, infer::gather},
    {Op::Scatter, "scatter", "scatter", kVariadic, kAnyElement, 0, infer::scatter, 1},

    {Op::Reduce, "reduce", "reduce", kVariadic, kAnyElement, 0, infer::reduce, 1},
    {Op::ReduceWindow, "reduce_window", "reduce-window", kVariadic, kAnyElement, 0, infer::reduce_window, 1},
    {Op::SelectAndScatter, "select_and_scatter", "select-and-scatter", 3, kAnyElement, 0, infer::select_and_scatter, 2},
    {Op::Scan, "", "scan", 2, kAnyElement, 0, infer::scan, 1},
    {Op::SegmentReduce, "", "segment-reduce", 3, kAnyElement, kInternal, infer::segment_reduce, 1},
    {Op::Sort, "sort", "sort", kVariadic, kAnyElement, 0, infer::sort, 1},
    {Op::TopK, "", "topk", 1, kBits | kFloat, 0, infer::top_k},
    {Op::Map, "map", "map", kVariadic, kAnyElement, 0, infer::map, 1},

    {Op::Dot, "dot_general", "dot", 2, kAnyElement, kApproximate | kCostly, infer::dot},
    {Op::Convolution, "convolution", "convolution", 2, kAnyElement, kApproximate | kCostly, infer::convolution},
    {Op::Gemm, "", "gemm", 2, kNumber, kApproximate | kCostly | kInternal, infer::gemm},
    {Op::Fft, "fft", "fft", 1, kInexact, kApproximate | kCostly, infer::fft},
    {Op::BatchNormInference, "batch_norm_inference", "batch-norm-inference", 5, kFloat, kApproximate | kCostly,
     infer::batch_norm_inference},
    {Op::BatchNormTraining, "batch_norm_training", "batch-norm-training", 3, kFloat, kApproximate | kCostly,
     infer::batch_norm_training},
    {Op::BatchNormGrad, "batch_norm_grad", "batch-norm-grad", 5, kFloat, kApproximate | kCostly,
     infer::batch_norm_grad},
    {Op::Rng, "rng", "rng", 2, kBits | kFloat, kCostly, infer::rng},
    {Op::RngBitGenerator, "rng_bit_generator", "rng-bit-generator", 1, kInteger, kCostly, infer::rng_bit_generator},

    {Op::Cholesky, "cholesky", "cholesky", 1, kInexact, kAlgebra, infer::cholesky},
    {Op::TriangularSolve, "triangular_solve", "triangular-solve", 2, kInexact, kAlgebra, infer::triangular_solve},
    {Op::Lu, "", "lu", 1, kInexact, kAlgebra, infer::lu},
    {Op::Qr, "", "qr", 1, kInexact, kAlgebra, infer::qr},
    {Op::HouseholderProduct, "", "householder-product", kVariadic, kInexact, kAlgebra, infer::householder_product},
    {Op::TridiagonalSolve, "", "tridiagonal-solve", 4, kInexact, kAlgebra, infer::tridiagonal_solve},
    {Op::Eigh, "", "eigh", 1, kInexact, kAlgebra, infer::eigh},
    {Op::Svd, "", "svd", 1, kInexact, kAlgebra, infer::svd},

    {Op::While, "while", "while", kVariadic, kAnything, 0, infer::while_loop, 2},
    {Op::Case, "case", "conditional", kVariadic, kAnything, 0, infer::branch, kVariadic},
    {Op::Call, "", "call", kVariadic, kAnything, 0, infer::call, 1},
    {Op::ForAll, "", "for-all", kVariadic, kAnyElement, kInternal, infer::for_all, 1},
    {Op::CustomCall, "custom_call", "custom-call", kVariadic, kAnything, 0, infer::custom_call},
    {Op::Routine, "", "routine", kVariadic, kAnything, kInternal, infer::routine},
    {Op::Barrier, "optimization_barrier", "opt-barrier", kVariadic, kAnything, 0, infer::barrier},
    {Op::AfterAll, "after_all", "after-all", kVariadic, kToken, 0, infer::after_all},

    {Op::AllGather, "all_gather", "all-gather", 1, kAnyElement, kCollective, infer::resizing_collective},
    {Op::AllReduce, "all_reduce", "all-reduce", 1, kAnyElement, kCollective, infer::collective, 1},
    {Op::AllToAll, "all_to_all", "all-to-all", 1, kAnyElement, kCollective, infer::collective},
    {Op::ReduceScatter, "reduce_scatter", "reduce-scatter", 1, kAnyElement, kCollective, infer::resizing_collective, 1},
    {Op::CollectiveBroadcast, "collective_broadcast", "collective-broadcast", 1, kAnyElement, kCollective,
     infer::collective},
    {Op::CollectivePermute, "collective_permute", "collective-permute", 1, kAnyElement, kCollective, infer::collective},
    {Op::Send, "send", "send", 1, kAnyElement, kCollective, infer::send},
    {Op::Receive, "recv", "recv", 0, kAnyElement, kCollective, infer::receive},
    {Op::ReplicaId, "replica_id", "replica-id", 0, kAnything, kCollective, infer::device_id},
    {Op::PartitionId, "partition_id", "partition-id", 0, kAnything, kCollective, infer::device_id},

    {Op::Constrain, "", "Sharding", 1, kAnyElement, kAnnotation, infer::constrain},
    {Op::ToLocal, "", "SPMDFullToShardShape", 1, kAnyElement, kAnnotation, infer::to_local},
    {Op::ToGlobal, "", "SPMDShardToFullShape", 1, kAnyElement, kAnnotation, infer::to_global},
};

constexpr bool lists_each_op_once_in_order() {
  int next = 0;
  for (const OpInfo& row : kOps) {
    if (static_cast<int>(row.op) != next++) return false;
  }
  return next == kOpCount;
}
static_assert(lists_each_op_once_in_order());

std::optional<Op> op_named(std::string_view OpInfo::* column, std::string_view name) {
  if (name.empty()) return std::nullopt;
  for (const OpInfo& row : kOps) {
    if (row.*column == name) return row.op;
  }
  return std::nullopt;
}

}  // namespace

const OpInfo& info(Op op) { return kOps[static_cast<int>(op)]; }

std::span<const OpInfo> all_ops() { return kOps; }

std::string to_string(Op op) { return std::string(info(op).stablehlo.empty() ? info(op).hlo : info(op).stablehlo); }

std::optional<Op> op_from_stablehlo(std::string_view name) { return op_named(&OpInfo::stablehlo, name); }

std::optional<Op> op_from_hlo(std::string_view name) { return op_named(&OpInfo::hlo, name); }

}  // namespace rabbet
