#pragma once

#include <vector>

#include "ir/graph.h"

// The type rules that the op table names. Each may assume the arity, region count and element family of its row, and
// that the types of operands and declared results are valid.

namespace rabbet::infer {

using Types = std::vector<Type>;

// Checks `node` against its row of the op table and against the types it declares, and returns its result types.
Types result_types(const Node& node);

// elementwise.cc
Types same_as_operands(const Node& node);
Types real_part(const Node& node);
Types is_finite(const Node& node);
Types complex(const Node& node);
Types compare(const Node& node);
Types select(const Node& node);
Types convert(const Node& node);
Types bitcast(const Node& node);
Types bitcast_resize(const Node& node);
Types reduce_precision(const Node& node);

// sources.cc
Types parameter(const Node& node);
Types constant(const Node& node);
Types iota(const Node& node);
Types rng(const Node& node);
Types rng_bit_generator(const Node& node);

// movement.cc
Types broadcast(const Node& node);
Types reshape(const Node& node);
Types transpose(const Node& node);
Types reverse(const Node& node);
Types slice(const Node& node);
Types pad(const Node& node);
Types concatenate(const Node& node);
Types dynamic_slice(const Node& node);
Types dynamic_update_slice(const Node& node);

// indexing.cc
Types gather(const Node& node);
Types scatter(const Node& node);

// reductions.cc
Types reduce(const Node& node);
Types reduce_window(const Node& node);
Types patches(const Node& node);
Types select_and_scatter(const Node& node);
Types scan(const Node& node);
Types segment_reduce(const Node& node);
Types sort(const Node& node);
Types top_k(const Node& node);
Types map(const Node& node);

// algebra.cc
Types dot(const Node& node);
Types convolution(const Node& node);
Types gemm(const Node& node);
Types fft(const Node& node);
Types batch_norm_inference(const Node& node);
Types batch_norm_training(const Node& node);
Types batch_norm_grad(const Node& node);

// matrices.cc
Types cholesky(const Node& node);
Types triangular_solve(const Node& node);
Types lu(const Node& node);
Types qr(const Node& node);
Types householder_product(const Node& node);
Types tridiagonal_solve(const Node& node);
Types eigh(const Node& node);
Types svd(const Node& node);

// control.cc
Types while_loop(const Node& node);
Types branch(const Node& node);
Types call(const Node& node);
Types for_all(const Node& node);
Types custom_call(const Node& node);
Types routine(const Node& node);
Types barrier(const Node& node);
Types after_all(const Node& node);

// devices.cc
Types collective(const Node& node);
Types resizing_collective(const Node& node);
Types send(const Node& node);
Types receive(const Node& node);
Types device_id(const Node& node);
Types constrain(const Node& node);
Types to_local(const Node& node);
Types to_global(const Node& node);

}  // namespace rabbet::infer
