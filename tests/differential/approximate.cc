#include <algorithm>
#include <limits>

#include "differential/program.h"
#include "differential/steps.h"

// The ops whose results are only approximated, on operands for which they are well conditioned, and their bounds.

namespace rabbet::differential {
namespace {

// Neither zero nor on an axis of the complex plane, where branch cuts lie, and centred near zero.
Value off_the_axes(Scope& scope, const Type& type) {
  if (!is(type.element, kComplex)) return scope.binary(Op::Subtract, scope.small(type), scope.splat(type, 1.25));
  const Type part = type.with(real_type(type.element));
  const Value real = off_the_axes(scope, part);
  return scope.binary(Op::Complex, real, off_the_axes(scope, part));
}

ElementType pick_real(Scope& scope) { return scope.random().one_of({ElementType::F32, ElementType::F64}); }

// Square matrices whose diagonals outweigh all the rest, even if they are taken as ones.
Value dominant_matrices(Scope& scope, ElementType element, const Dims& batch, int64_t n) {
  const Type type{element, concatenated(batch, Dims{n, n})};
  const Value rows = scope.iota(type.with(ElementType::S32), type.rank() - 2);
  const Value columns = scope.iota(type.with(ElementType::S32), type.rank() - 1);
  const Value rest = scope.binary(Op::Multiply, off_the_axes(scope, type), scope.splat(type, 0.25 / (n + 1.0)));
  return scope.select(scope.compare(Comparison::Eq, rows, columns), scope.splat(type, 2), rest);
}

// One of Rabbet's own ops, on the dominant matrices `square` or their first rows or columns.
void add_factorisation(Scope& scope, Value square) {
  using enum Op;
  Random& random = scope.random();
  const Dims batch(square.dims().begin(), square.dims().end() - 2);
  const int64_t n = square.dims().back(), fewer = random.between(0, n), rows = std::ssize(batch);
  const auto each = [&](const Dims& dims) {
    return off_the_axes(scope, {square.element(), concatenated(batch, dims)});
  };
  const auto small = [&](const Dims& dims) {
    const Value x = each(dims);
    return scope.binary(Multiply, x, scope.splat(x.type(), 0.0625));
  };
  const Value part = scope.slice_axis(square, rows + random.between(0, 1), 0, random.chance(0.5) ? n : fewer);
  Node node = {.op = random.one_of({Lu, Qr, HouseholderProduct, TridiagonalSolve, Eigh, Svd}), .operands = {part}};
  if (node.op == Lu && part.dims()[rows] == n) node.operands = {scope.reverse(part, {rows})};
  if (node.op == HouseholderProduct)
    node.operands = {scope.slice_axis(square, rows + 1, 0, fewer), small({random.between(0, fewer)})};
  if (node.op == HouseholderProduct && random.chance(0.5)) {
    node.operands.push_back(each({n, scope.pick_length(20)}));
    node.attributes = AxisAttrs{random.between(0, 1)};
  }
  if (node.op == TridiagonalSolve) {
    const Value diagonal = small({n});
    node.operands = {small({n}), scope.binary(Add, diagonal, scope.splat(diagonal.type(), 1)), small({n}),
                     each({n, fewer})};
  }
  if (node.op == Eigh) node.operands = {square};
  if (node.op == Eigh || node.op == Svd) node.attributes = SpectrumAttrs{random.chance(0.5), random.chance(0.5)};
  // Vectors are not unique, and only the values are compared.
  const size_t kept = node.op == Eigh || node.op == Svd ? 1 : 4;
  const Values results = scope.add(std::move(node)).results();
  for (size_t i = 0; i < std::min(kept, results.size()); ++i) scope.keep_as_result(results[i]);
}

}  // namespace

testing::Tolerance tolerance_of(Value value) {
  const ElementType element = real_type(value.element());
  if (!is(element, kFloat)) return {};
  const double epsilon = std::ldexp(1.0, -info(element).format.mantissa_bits);
  const testing::Tolerance either_zero = {.absolute = std::numeric_limits<double>::denorm_min()};
  const bool on_complex = !value->operands.empty() && is(value->operand(0).element(), kComplex);
  const Op op = value.op();
  switch (op) {
    case Op::Dot:
    case Op::Convolution: return on_complex ? either_zero : testing::Tolerance{};
    case Op::Reduce: return value->types.size() > 1 ? either_zero : testing::Tolerance{};
    case Op::Fft:
    case Op::Cholesky:
    case Op::TriangularSolve:
    case Op::Lu:
    case Op::Qr:
    case Op::HouseholderProduct:
    case Op::TridiagonalSolve:
    case Op::Eigh:
    case Op::Svd: return {.of_largest = 32 * epsilon};
    case Op::BatchNormInference:
    case Op::BatchNormTraining:
    case Op::BatchNormGrad: return {.absolute = 1024 * epsilon, .of_largest = 64 * epsilon};
    default: break;
  }
  const bool is_approximate = has(op, kElementwise) && has(op, kApproximate);
  if (on_complex && (is_approximate || op == Op::Abs || op == Op::Divide || op == Op::Sign || op == Op::Sqrt)) {
    return {.relative = 16 * epsilon};
  }
  return {.ulps = !is_approximate ? 0U : is_narrow_float(element) ? 1U : 3U};
}

void add_math_function(Scope& scope) {
  using enum Op;
  Random& random = scope.random();
  Value x = scope.any(kFloat | kComplex);
  if (bit_width(x.element()) < 16) x = scope.convert(x, ElementType::F32);
  const Type type = x.type();
  const bool is_complex = is(type.element, kComplex);
  const Op op =
      is_complex
          ? random.one_of(
                {Abs, Cos, Divide, Exp, Expm1, Log, Log1p, Logistic, Power, Rsqrt, Sign, Sin, Sqrt, Tan, Tanh})
          : random.one_of({Atan2, Cbrt, Cos, Erf, Exp, Expm1, Log, Log1p, Logistic, Power, Rsqrt, Sin, Tan, Tanh});
  Values operands = {is_complex ? off_the_axes(scope, type) : x};
  if (info(op).arity == 2) operands.push_back(is_complex ? off_the_axes(scope, type) : scope.of(type));
  scope.keep_as_result(scope.make(op, operands, {}));
}

void add_fft(Scope& scope) {
  using enum FftKind;
  Random& random = scope.random();
  Type type{complex_type(pick_real(scope)), scope.pick_dims(random.between(1, 4), scope.profile().size_limit / 4 + 8)};
  if (type.size() == 0) return;
  const int64_t axes = std::min<int64_t>(type.rank(), random.one_of({1, 1, 1, 2, 3}));
  const FftAttrs attrs{random.one_of({Forward, Inverse, RealForward, RealInverse}),
                       Dims(type.dims.end() - axes, type.dims.end())};
  if (attrs.kind == RealForward) type.element = real_type(type.element);
  if (attrs.kind == RealInverse) type.dims.back() = type.dims.back() / 2 + 1;
  scope.keep_as_result(scope.make(Op::Fft, {off_the_axes(scope, type)}, attrs));
}

void add_linear_algebra(Scope& scope) {
  using enum Transposition;
  Random& random = scope.random();
  const ElementType element = random.chance(0.7) ? pick_real(scope) : complex_type(pick_real(scope));
  const int64_t n = scope.pick_length(std::clamp<int64_t>(scope.room(16), 4, 70));
  const Dims batch = scope.pick_dims(random.one_of({0, 0, 1, 2}), std::min<int64_t>(scope.room(n * n), 20));
  const Value a = dominant_matrices(scope, element, batch, n);
  if (random.chance(0.3)) return add_factorisation(scope, a);
  if (random.chance(0.4)) {
    return scope.keep_as_result(scope.make(Op::Cholesky, {a}, CholeskyAttrs{random.chance(0.5), random.chance(0.5)}));
  }

  const TriangularSolveAttrs attrs{random.chance(0.5), random.chance(0.5), random.chance(0.3),
                                   random.one_of({None, Transpose, Adjoint})};
  const int64_t others = scope.pick_length(20);
  const Type b{element, concatenated(batch, attrs.left_side ? Dims{n, others} : Dims{others, n})};
  scope.keep_as_result(scope.make(Op::TriangularSolve, {a, off_the_axes(scope, b)}, attrs));
}

void add_batch_norm(Scope& scope) {
  Random& random = scope.random();
  const Type type{pick_real(scope), scope.pick_dims(random.between(1, 3), 100)};
  if (type.size() == 0) return;
  const BatchNormAttrs attrs{0.5F, random.between(0, type.rank() - 1)};
  const auto feature = [&] { return scope.small({type.element, {type.dims[attrs.feature_axis]}}); };
  Node node{.op = random.one_of({Op::BatchNormInference, Op::BatchNormTraining, Op::BatchNormGrad}),
            .operands = {off_the_axes(scope, type), feature(), feature()},
            .attributes = attrs};
  if (node.op != Op::BatchNormTraining) node.operands.push_back(feature());
  if (node.op == Op::BatchNormInference) node.operands.push_back(feature());
  if (node.op == Op::BatchNormGrad) node.operands.push_back(off_the_axes(scope, type));
  for (const Value result : scope.add(std::move(node)).results()) scope.keep_as_result(result);
}

}  // namespace rabbet::differential
