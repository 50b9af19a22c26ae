#include "passes/expand/factorisations.h"

#include "passes/algebra/matrices.h"

namespace rabbet::passes {
namespace {

// XLA factorises narrow floats too, which Rabbet does in f32.
Values add_op(Builder& builder, Op op, Values operands, SharedAttributes attributes = {}) {
  const ElementType element = operands.empty() ? ElementType::F32 : operands.front().element();
  for (Value& x : operands) {
    if (is_narrow_float(x.element())) x = builder.convert(x, ElementType::F32);
  }
  Values results =
      builder.add({.op = op, .operands = std::move(operands), .attributes = std::move(attributes)}).results();
  for (Value& x : results) {
    if (is_narrow_float(element) && is(x.element(), kFloat)) x = builder.convert(x, element);
  }
  return results;
}

}  // namespace

Values expand_qr_call(Builder& builder, const Node& call) { return add_op(builder, Op::Qr, call.operands); }

Values expand_householder_call(Builder& builder, const Node& call) {
  if (call.operands.size() != 2) throw invalid(call.location, "a product of reflectors needs them and their taus");
  return add_op(builder, Op::HouseholderProduct, call.operands);
}

// Unlike LAPACK's getrf, XLA's call does not return `info`.
Values expand_lu_call(Builder& builder, const Node& call) {
  Values results = add_op(builder, Op::Lu, call.operands);
  results.pop_back();
  return results;
}

// The configuration is "lower,sorted,sweeps,tolerance". Sorted and converged values meet any of the last three.
Values expand_eigh_call(Builder& builder, const Node& call) {
  const std::string& options = call.attrs<CustomCallAttrs>().opaque;
  if (call.operands.size() != 1 || call.operand(0).type().rank() < 2 ||
      !(options.starts_with("0,") || options.starts_with("1,"))) {
    throw invalid(call.location, "Eigh: needs matrices, and a configuration such as \"1,1,15,1e-5\"");
  }
  const Term a(builder, call.operand(0));
  const Values results = add_op(builder, Op::Eigh, {options.starts_with('1') ? a : adjoint(a)}, SpectrumAttrs());
  return {results[1], results[0]};
}

}  // namespace rabbet::passes
