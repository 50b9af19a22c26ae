#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ir/type.h"

namespace rabbet {

struct Node;

// Ops mean what the StableHLO specification says, with its operand order. Comments give a node's attributes (see
// attributes.h) and where Rabbet differs. "Of (a, b)" lists the operands. "Typed" ops cannot infer their result, so
// their node declares it.
// clang-format off
enum class Op : uint8_t {
  Parameter,  // ParameterAttrs; typed.
  Constant,   // Literal.
  Iota,       // AxisAttrs; typed.

  // Elementwise. All operands have the result's dimensions: readers broadcast the scalars of select and clamp.
  Abs, Cbrt, Ceil, Clz, Cos, Erf, Exp, Expm1, Floor, Imag, IsFinite, Log, Log1p, Logistic, Negate, Not, Popcnt, Real,
  RoundAway, RoundEven, Rsqrt, Sign, Sin, Sqrt, Tan, Tanh,
  Add, And, Atan2, Complex, Divide, Maximum, Minimum, Multiply, Or, Power, Remainder, ShiftLeft, ShiftRightArithmetic,
  ShiftRightLogical, Subtract, Xor,
  Compare,          // CompareAttrs.
  Select, Clamp,
  Fma,              // Rounds once, but a narrow float is rounded to f32 first.
  Convert,          // Typed.
  Bitcast,          // Typed: bitcast_convert between elements of one width.
  ReducePrecision,  // PrecisionAttrs.

  BitcastResize,  // Typed: bitcast_convert that adds or drops a last axis.
  Broadcast,      // AxesAttrs, as broadcast_in_dim; typed.
  Reshape,        // Typed.
  Transpose,      // AxesAttrs.
  Reverse,        // AxesAttrs.
  Slice,          // SliceAttrs.
  Patches,        // Window, without padding. Sliding windows: an axis for each place, and then one for each offset.
  Pad,            // PadAttrs.
  Concatenate,    // AxisAttrs.
  DynamicSlice,   // Typed.
  DynamicUpdateSlice,
  Gather,         // GatherAttrs.
  Scatter,        // ScatterAttrs; one region. Updates apply in row-major order.

  // The regions of these take scalars of the operands' element types: readers convert operands that are promoted.
  Reduce,            // AxesAttrs, ascending; one region.
  ReduceWindow,      // Window; one region.
  SelectAndScatter,  // Window; regions select and scatter.
  Scan,              // ScanAttrs; one region. Of (operand, init): the running reduction, each element included.
  SegmentReduce,     // One region. Of (terms, initial, offsets): row r combines its initial value with the rows of
                     // terms from offsets[r] up to offsets[r + 1], as in a CSR matrix. Offsets are s32, and ascend.
  Sort,              // SortAttrs; one region. Always stable.
  TopK,              // TopKAttrs. The values and s32 indices along the last axis, in total order; ties by index.
  Map,               // One region.

  Dot,              // DotAttrs; typed.
  Convolution,      // ConvolutionAttrs; typed.
  Gemm,             // GemmAttrs; typed. A product of packed operands: see plan/gemm.h.
  Fft,              // FftAttrs.
  BatchNormInference, BatchNormTraining, BatchNormGrad,  // BatchNormAttrs.
  Rng,              // RngAttrs; typed. Of (a, b).
  RngBitGenerator,  // RngBitsAttrs; typed.

  // These work on matrices, which are the last two axes, with LAPACK's conventions. `info` is an s32 for each matrix:
  // the position, from 1, of the first pivot that is zero, or else 0.
  Cholesky,            // CholeskyAttrs.
  TriangularSolve,     // TriangularSolveAttrs.
  Lu,                  // As getrf: the packed factors, s32 pivots from 0, the s32 row that each came from, and info.
  Qr,                  // As geqrf: R above the packed reflectors, and their taus.
  HouseholderProduct,  // As orgqr: of (reflectors, taus), Q's first columns. Or as ormqr: see infer/matrices.cc.
  TridiagonalSolve,    // As gtsv: of (lower, main and upper diagonals, b), x and info. With a zero pivot, x is NaN.
  Eigh,                // SpectrumAttrs. From the lower triangle: ascending eigenvalues, and their vectors as columns.
  Svd,                 // SpectrumAttrs. Descending singular values, U, and the adjoint of V.

  While,       // Regions condition and body.
  Case,        // Takes (s32 or pred index, arguments...). Every branch takes all arguments; false picks the first.
  Call,        // One region.
  ForAll,      // Typed; one region, of (s32 i, operands...), whose results are stacked for each i. Where an operand has
               // one more axis than its parameter, it is *mapped*: the region gets its element i.
  CustomCall,  // CustomCallAttrs; typed.
  Routine,     // RoutineAttrs; typed. A back end's call of a library's function, or of code that it generates.
  Barrier,
  AfterAll,

  // Between devices, with CollectiveAttrs. Each has one array, and none takes a token: effects keep their order.
  AllGather,      // Typed.
  AllReduce,      // One region.
  AllToAll,       // It splits and joins along the same axis.
  ReduceScatter,  // Typed; one region.
  CollectiveBroadcast, CollectivePermute,
  Send,           // No result. It does not wait for the receiver.
  Receive,        // Typed.
  ReplicaId, PartitionId,  // No attributes.

  // For the partitioner, which removes them. Each has a Sharding.
  Constrain,  // The operand, with a request for how it is sharded.
  ToLocal,    // This device's piece: from here on, devices may hold different values.
  ToGlobal,   // The whole of which the operand is this device's piece.
};
// clang-format on
inline constexpr int kOpCount = static_cast<int>(Op::ToGlobal) + 1;

using Traits = uint8_t;
inline constexpr Traits kElementwise = 1;
inline constexpr Traits kCommutative = 2;
// On floats the result is only approximated, so back ends may differ in its last bits and it is never constant-folded.
inline constexpr Traits kApproximate = 4;
// Takes many times as long as an addition.
inline constexpr Traits kCostly = 8;
// Each element of the result is a copy of an operand's element, at a place that no value affects.
inline constexpr Traits kRearranges = 16;
// Depends on the device that runs it, or on others. That counts as an effect.
inline constexpr Traits kCollective = 32;
inline constexpr Traits kAnnotation = 64;
// Only back ends create the op, while they lower a graph.
inline constexpr Traits kInternal = 128;

inline constexpr int kVariadic = -1;

// Everything that readers, printer, verifier and fusion need to know of an op.
struct OpInfo {
  Op op;
  std::string_view stablehlo;  // Without the dialect; empty if StableHLO has no such op.
  std::string_view hlo;        // Rabbet's own name if HLO has no such op.
  int arity;
  Families accepts;  // The element types allowed for the operand that holds the data.
  Traits traits;
  // Checks the specification's constraints and returns the result types.
  std::vector<Type> (*infer)(const Node&);
  int regions = 0;
};

const OpInfo& info(Op op);
std::span<const OpInfo> all_ops();
inline bool has(Op op, Traits traits) { return (info(op).traits & traits) != 0; }
// For a collective op: whether its groups are pairs of a source and a target, and whether it has an axis.
inline bool lists_pairs(Op op) { return op == Op::CollectivePermute || op == Op::Send || op == Op::Receive; }
inline bool splits_an_axis(Op op) { return op == Op::AllGather || op == Op::AllToAll || op == Op::ReduceScatter; }
inline bool is_linear_algebra(Op op) { return op >= Op::Cholesky && op <= Op::Svd; }
// The name for messages: StableHLO's if it has one.
std::string to_string(Op op);
// Where two rows share a name, these give the first.
std::optional<Op> op_from_stablehlo(std::string_view name);
std::optional<Op> op_from_hlo(std::string_view name);

}  // namespace rabbet
