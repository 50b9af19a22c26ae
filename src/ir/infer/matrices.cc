#include <algorithm>

#include "ir/infer/checks.h"

namespace rabbet::infer {
namespace {

// An operand whose last two axes are rows and columns.
struct Matrices {
  Matrices(const Node& node, size_t operand) : type(node.operand(operand).type()) {
    require(type.rank() >= 2, node, "", "matrices must have at least 2 axes, got {}", type);
    require(!is_narrow_float(type.element), node, "", "matrices must be of f32, f64 or complex numbers, got {}", type);
    rows = type.dims[type.rank() - 2];
    columns = type.dims.back();
    diagonal = std::min(rows, columns);
  }

  // An array of `dims` for each matrix.
  Type each(const Dims& dims) const {
    return {type.element, concatenated(Dims(type.dims.begin(), type.dims.end() - 2), dims)};
  }
  Type integers(const Dims& dims) const { return each(dims).with(ElementType::S32); }
  Type spectrum() const { return each({diagonal}).with(real_type(type.element)); }

  Type type;
  int64_t rows, columns, diagonal;
};

}  // namespace

Types cholesky(const Node& node) {
  const Type& a = node.operand(0).type();
  require(a.rank() >= 2, node, "C2", "the operand must have at least 2 axes, got {}", a);
  require(a.dims.back() == a.dims[a.rank() - 2], node, "C3", "matrices must be square, got {}", a);
  return one(a);
}

Types triangular_solve(const Node& node) {
  const Type& a = node.operand(0).type();
  const Type& b = node.operand(1).type();
  require_same_element(node, "C1", a, b);
  require(a.rank() >= 2 && a.rank() == b.rank(), node, "C2",
          "operands must have one rank, of at least 2, got {} and {}", a, b);
  Type wanted = b;
  const int64_t order = b.dims[b.rank() - (node.attrs<TriangularSolveAttrs>().left_side ? 2 : 1)];
  wanted.dims[b.rank() - 2] = wanted.dims[b.rank() - 1] = order;
  require(a == wanted, node, "C3", "solving for {} needs the matrices {}, got {}", b, wanted, a);
  return one(b);
}

Types lu(const Node& node) {
  const Matrices a(node, 0);
  return {a.type, a.integers({a.diagonal}), a.integers({a.rows}), a.integers({})};
}

Types qr(const Node& node) {
  const Matrices a(node, 0);
  return {a.type, a.each({a.diagonal})};
}

// With a third operand c, the result is the whole Q times c. The node's AxisAttrs say which axis of Q is contracted: 1
// gives Q c, and 0 gives Q* c.
Types householder_product(const Node& node) {
  const bool has_multiplicand = node.operands.size() > 2;
  require_count(node, "", "operands", node.operands.size(), has_multiplicand ? 3 : 2);
  const Matrices a(node, 0);
  const Type& taus = node.operand(1).type();
  require(taus.rank() > 0 && taus == a.each({taus.dims.back()}) && taus.dims.back() <= a.diagonal, node, "",
          "{} may have at most a tau for each entry of its diagonal, got {}", a.type, taus);
  if (!has_multiplicand) {
    require(a.rows >= a.columns, node, "", "matrices may not be wider than tall, got {}", a.type);
    return one(a.type);
  }
  const Matrices c(node, 2);
  require_axis(node, "", "the contracted axis", node.attrs<AxisAttrs>().axis, 2);
  require_type(node, "", "the multiplicand", c.type, a.each({a.rows, c.columns}));
  return one(c.type);
}

Types tridiagonal_solve(const Node& node) {
  const Matrices b(node, 3);
  for (size_t i = 0; i < 3; ++i) require_type(node, "", "each diagonal", node.operand(i).type(), b.each({b.rows}));
  return {b.type, b.integers({})};
}

Types eigh(const Node& node) {
  const Matrices a(node, 0);
  require(a.rows == a.columns, node, "", "matrices must be square, got {}", a.type);
  if (!node.attrs<SpectrumAttrs>().vectors) return one(a.spectrum());
  return {a.spectrum(), a.type};
}

Types svd(const Node& node) {
  const Matrices a(node, 0);
  const auto [vectors, full] = node.attrs<SpectrumAttrs>();
  if (!vectors) return one(a.spectrum());
  return {a.spectrum(), a.each({a.rows, full ? a.rows : a.diagonal}),
          a.each({full ? a.columns : a.diagonal, a.columns})};
}

}  // namespace rabbet::infer
