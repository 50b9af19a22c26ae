#pragma once

#include <span>
#include <vector>

#include "eval/evaluate.h"

// The ops on whole arrays, by the file that defines them. Nodes are verified and have a result that is not empty.

namespace rabbet::eval {

using Literals = std::vector<Literal>;
using Operands = std::span<const Literal>;

// elementwise.cc
Literal elementwise(const Node& node, Operands operands);
Literal convert(const Literal& x, ElementType element);
Literal iota(const Type& type, int64_t axis);
Literal bitcast_resize(const Literal& x, const Type& type);
Literal map(const Node& node, Operands operands, const Hooks& hooks);

// movement.cc
Literal clone(const Literal& x);
Literal broadcast(const Literal& x, const Dims& dims, const Dims& axes);
Literal transpose(const Literal& x, const Dims& permutation);
Literal reverse(const Literal& x, const Dims& axes);
Literal slice(const Literal& x, const Dims& starts, const Dims& steps, const Dims& sizes);
Literal pad(const Literal& x, const Literal& padding, const PadAttrs& attrs);
// Applies the padding and base dilation of `window`, which covers the axes from `first_axis` on.
Literal pad_for_window(const Literal& x, const Literal& padding, const Window& window, int64_t first_axis = 0);
Literal concatenate(Operands parts, const Type& type, int64_t axis);
Literal update_slice(const Literal& x, const Literal& update, const Dims& starts);

// indexing.cc
Literal dynamic_slice(const Literal& x, Operands starts, const Dims& sizes);
Literal dynamic_update_slice(const Literal& x, const Literal& update, Operands starts);
Literal gather(const Node& node, const Literal& x, const Literal& indices);
Literals scatter(const Node& node, Operands operands, const Hooks& hooks);

// reduction.cc
Literals reduce(const Node& node, Operands operands, const Hooks& hooks);
Literals reduce_window(const Node& node, Operands operands, const Hooks& hooks);
Literals scan(const Node& node, Operands operands, const Hooks& hooks);
Literal select_and_scatter(const Node& node, Operands operands, const Hooks& hooks);

// sort.cc
Literals sort(const Node& node, Operands operands, const Hooks& hooks);
Literals top_k(const Node& node, const Literal& x);

// products.cc
Literal dot(const Node& node, const Literal& lhs, const Literal& rhs);
Literal convolution(const Node& node, const Literal& lhs, const Literal& rhs);

// fft.cc
Literal fft(const Node& node, const Literal& x);

// linear_algebra.cc
Literal cholesky(const Node& node, const Literal& a);
Literal triangular_solve(const Node& node, const Literal& a, const Literal& b);
Literals lu(const Node& node, const Literal& operand);
Literals qr(const Node& node, const Literal& a);
Literal householder_product(const Node& node, Operands operands);
Literals tridiagonal_solve(const Node& node, Operands operands);

// spectrum.cc
Literals eigh(const Node& node, const Literal& a);
Literals svd(const Node& node, const Literal& a);

// batch_norm.cc
Literal batch_norm_inference(const Node& node, Operands operands);
Literals batch_norm_training(const Node& node, Operands operands);
Literals batch_norm_grad(const Node& node, Operands operands);

}  // namespace rabbet::eval
