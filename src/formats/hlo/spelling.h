#pragma once

#include <string_view>

#include "ir/op.h"

// The keywords and keys that the HLO printer and readers must agree on.

namespace rabbet::formats::hlo {

// Each list is in the order of the IR's corresponding enumeration.
inline constexpr std::string_view kComparisons[] = {"EQ", "NE", "GE", "GT", "LE", "LT"};
inline constexpr std::string_view kFftKinds[] = {"FFT", "IFFT", "RFFT", "IRFFT"};
inline constexpr std::string_view kTranspositions[] = {"NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"};
inline constexpr std::string_view kRngAlgorithms[] = {"rng_default", "rng_three_fry", "rng_philox"};
inline constexpr std::string_view kDistributions[] = {"rng_uniform", "rng_normal"};

inline constexpr std::string_view kTypedFfi = "API_VERSION_TYPED_FFI";

// Properties for which HLO has no attribute go in an instruction's frontend_attributes, under these keys.
inline constexpr std::string_view kPairsKey = "_xla_send_recv_source_target_pairs";
inline constexpr std::string_view kLaidOutKey = "rabbet_laid_out";
inline constexpr std::string_view kRoutineKey = "rabbet_routine";  // The parameters of an Op::Routine.
inline constexpr std::string_view kKeepsZerosKey = "rabbet_keeps_zeros";
inline constexpr std::string_view kVectorsKey = "rabbet_vectors", kFullKey = "rabbet_full";
inline constexpr std::string_view kAdjointKey = "rabbet_adjoint";  // A HouseholderProduct applies the adjoint.

// XLA has to be able to parse what Rabbet prints, so the ops that it lacks are printed as custom calls. Their
// targets are the ops' names after this prefix.
inline constexpr std::string_view kOwnOpPrefix = "rabbet.";
inline bool is_printed_as_call(Op op) { return op == Op::Fma || (is_linear_algebra(op) && info(op).stablehlo.empty()); }

// HLO's attribute names for the members of IndexingAxes, which differ between gather and scatter.
struct IndexingNames {
  std::string_view window, collapsed, operand_batching, indices_batching, indexed;
};
inline constexpr IndexingNames kGatherNames = {"offset_dims", "collapsed_slice_dims", "operand_batching_dims",
                                               "start_indices_batching_dims", "start_index_map"};
inline constexpr IndexingNames kScatterNames = {"update_window_dims", "inserted_window_dims", "input_batching_dims",
                                                "scatter_indices_batching_dims", "scatter_dims_to_operand_dims"};

}  // namespace rabbet::formats::hlo
