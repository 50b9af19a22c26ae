#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "ir/literal.h"
#include "ir/sharding.h"
#include "ir/type.h"

// The static parameters of ops. op.h says which op has which.

namespace rabbet {

struct ParameterAttrs {
  int64_t number = 0;
  bool operator==(const ParameterAttrs&) const = default;
};

struct AxisAttrs {
  int64_t axis = 0;
  bool operator==(const AxisAttrs&) const = default;
};

struct AxesAttrs {
  Dims axes;
  bool operator==(const AxesAttrs&) const = default;
};

enum class Comparison : uint8_t { Eq, Ne, Ge, Gt, Le, Lt };

struct CompareAttrs {
  Comparison direction = Comparison::Eq;
  bool total_order = false;  // Whether floats compare as -NaN < -inf < -0 < +0 < inf < NaN.
  bool operator==(const CompareAttrs&) const = default;
};

struct PrecisionAttrs {
  int exponent_bits = 0;
  int mantissa_bits = 0;
  bool operator==(const PrecisionAttrs&) const = default;
};

struct SliceAttrs {
  Dims starts, limits, strides;
  bool operator==(const SliceAttrs&) const = default;
};

struct PadAttrs {
  Dims low, high, interior;
  bool operator==(const PadAttrs&) const = default;
};

// How gather's result, or scatter's updates, relate to the operand and the indices.
struct IndexingAxes {
  Dims window;            // offset_dims, update_window_dims
  Dims collapsed;         // collapsed_slice_dims, inserted_window_dims
  Dims operand_batching;  // operand_batching_dims, input_batching_dims
  Dims indices_batching;  // start_indices_batching_dims, scatter_indices_batching_dims
  Dims indexed;           // start_index_map, scatter_dims_to_operand_dims
  int64_t index_vector = 0;
  bool operator==(const IndexingAxes&) const = default;
};

struct GatherAttrs {
  IndexingAxes axes;
  Dims slice_sizes;
  bool sorted = false;
  bool operator==(const GatherAttrs&) const = default;
};

struct ScatterAttrs {
  IndexingAxes axes;
  bool sorted = false;
  bool unique = false;
  bool operator==(const ScatterAttrs&) const = default;
};

struct WindowAxis {
  int64_t size = 1;
  int64_t stride = 1;
  int64_t pad_low = 0;
  int64_t pad_high = 0;
  int64_t base_dilation = 1;
  int64_t window_dilation = 1;
  bool reversed = false;
  bool operator==(const WindowAxis&) const = default;
};
using Window = std::vector<WindowAxis>;

struct ScanAttrs {
  int64_t axis = 0;
  bool reverse = false;
  bool operator==(const ScanAttrs&) const = default;
};

struct SortAttrs {
  int64_t axis = 0;
  bool operator==(const SortAttrs&) const = default;
};

struct TopKAttrs {
  int64_t k = 0;
  bool largest = true;
  bool operator==(const TopKAttrs&) const = default;
};

// A product's operands are converted to its result's element type, or to f32 if that is a narrow float, and summed in
// that type, which satisfies every StableHLO `precision`. Readers express an `algorithm` as conversions around the
// product. At the default precision, and at no other, a product may take subnormal operands and partial sums as zero.
struct DotAttrs {
  Dims lhs_batch, rhs_batch, lhs_contracting, rhs_contracting;
  bool keeps_subnormals = false;
  // If 3, 6 or 9, f32 operands may be split into bf16 parts, and only this many of the largest products of parts be
  // added.
  int64_t bf16_passes = 0;
  bool allows_tf32 = false;  // Whether a GPU may round f32 operands to TF32, as the precision `high` says.
  bool operator==(const DotAttrs&) const = default;
};

struct GemmAttrs {
  int64_t instruction = 0;  // The multiply unit that the operands are packed for, as a plan::DotInstruction.
  bool keeps_subnormals = false;
  bool operator==(const GemmAttrs&) const = default;
};

struct ConvolutionAttrs {
  Window window;  // One for each spatial axis.
  int64_t input_batch = 0, input_feature = 0;
  Dims input_spatial;
  int64_t kernel_input = 0, kernel_output = 0;
  Dims kernel_spatial;
  int64_t output_batch = 0, output_feature = 0;
  Dims output_spatial;
  int64_t feature_groups = 1, batch_groups = 1;
  bool keeps_subnormals = false, allows_tf32 = false;  // As in DotAttrs.
  bool operator==(const ConvolutionAttrs&) const = default;
};

enum class FftKind : uint8_t { Forward, Inverse, RealForward, RealInverse };

struct FftAttrs {
  FftKind kind = FftKind::Forward;
  Dims lengths;
  bool operator==(const FftAttrs&) const = default;
};

// The other triangle of the result is zero, and a matrix that is not positive definite gives NaNs.
struct CholeskyAttrs {
  bool lower = true;
  bool keeps_zeros = false;  // Whether those NaNs fill only the factor's triangle.
  bool operator==(const CholeskyAttrs&) const = default;
};

enum class Transposition : uint8_t { None, Transpose, Adjoint };

struct TriangularSolveAttrs {
  bool left_side = true;
  bool lower = true;
  bool unit_diagonal = false;
  Transposition transposition = Transposition::None;
  bool operator==(const TriangularSolveAttrs&) const = default;
};

// For Eigh and Svd. A matrix that is not finite gives NaNs. The sign or phase of each vector is unspecified.
struct SpectrumAttrs {
  bool vectors = true;  // If false, the values are the only result.
  bool full = false;    // For Svd, whether U and V are square.
  bool operator==(const SpectrumAttrs&) const = default;
};

struct BatchNormAttrs {
  float epsilon = 0;
  int64_t feature_axis = 0;
  bool operator==(const BatchNormAttrs&) const = default;
};

struct RngAttrs {
  bool normal = false;  // If false, the distribution is uniform.
  bool operator==(const RngAttrs&) const = default;
};

enum class RngAlgorithm : uint8_t { Default, ThreeFry, Philox };

struct RngBitsAttrs {
  RngAlgorithm algorithm = RngAlgorithm::Default;
  bool operator==(const RngBitsAttrs&) const = default;
};

// A value in a custom call's configuration: a scalar or vector, a string, or a dictionary sorted by name.
struct ConfigEntry;
using Config = std::vector<ConfigEntry>;
struct ConfigEntry {
  std::string name;
  std::variant<Literal, std::string, Config> value;
  bool operator==(const ConfigEntry& other) const;
};

struct Alias {
  int64_t result = 0;
  int64_t operand = 0;
  bool operator==(const Alias&) const = default;
};

struct CustomCallAttrs {
  std::string target;
  bool typed_ffi = true;  // If false, the call uses one of XLA's older conventions, configured by `opaque`.
  Config config;
  std::string opaque;
  bool has_side_effect = false;
  // Each array's axes from minor to major, as the handler wants them in memory; empty if all are row-major.
  std::vector<Dims> operand_layouts, result_layouts;
  // Whether operands and results are already transposed into those layouts: see passes::make_layouts_explicit.
  bool laid_out = false;
  // Results that start as an operand's contents.
  std::vector<Alias> aliases;
  // The one partition that makes the call and shares its results with the others, or -1 if each makes it.
  int64_t partition = -1;
  bool operator==(const CustomCallAttrs&) const = default;
};

// A call of `symbol`, which only the back end that made the node can resolve. Its working memory, if any, is one more
// result, which nothing reads.
struct RoutineAttrs {
  std::string symbol;
  Dims parameters;
  std::vector<Alias> aliases;
  bool operator==(const RoutineAttrs&) const = default;
};

// What the ids in a collective's groups stand for.
enum class GroupMode : uint8_t {
  Replicas,       // The groups recur in each partition.
  Partitions,     // The groups recur in each replica.
  WholeReplicas,  // A group has all the partitions of its replicas.
  Ranks,
};

struct CollectiveAttrs {
  GroupMode mode = GroupMode::Ranks;
  // If there are no groups, all devices are in one. If there are no pairs, what is sent on a channel goes to whoever
  // receives on it.
  std::vector<Dims> groups;
  int64_t axis = 0;
  int64_t channel = 0;  // Only for Send and Receive.
  bool operator==(const CollectiveAttrs&) const = default;
};

using Attributes =
    std::variant<std::monostate, ParameterAttrs, Literal, AxisAttrs, AxesAttrs, CompareAttrs, PrecisionAttrs,
                 SliceAttrs, PadAttrs, GatherAttrs, ScatterAttrs, Window, ScanAttrs, SortAttrs, TopKAttrs, DotAttrs,
                 ConvolutionAttrs, FftAttrs, CholeskyAttrs, TriangularSolveAttrs, BatchNormAttrs, RngAttrs,
                 RngBitsAttrs, CustomCallAttrs, RoutineAttrs, CollectiveAttrs, Sharding, GemmAttrs, SpectrumAttrs>;

}  // namespace rabbet
