#include "formats/formulas.h"

#include <algorithm>

#include "formats/formulas/functions.h"

namespace rabbet::formats {
namespace formulas {
namespace {

// The high half of a product, by long multiplication of half-words. Only the high half of each operand is signed.
Term mulhi(Term x, Term y) {
  const int half = bit_width(x.element()) / 2;
  const Op shift = is(x.element(), kSigned) ? Op::ShiftRightArithmetic : Op::ShiftRightLogical;
  const auto high = [&](Term z) { return z.apply(shift, x.filled(half)); };
  const auto low = [&](Term z) { return z & x.filled(static_cast<double>((int64_t{1} << half) - 1)); };
  const Term first = high(x) * low(y) + (low(x) * low(y) >> half);
  const Term second = low(x) * high(y) + low(first);
  return high(x) * high(y) + high(first) + high(second);
}

// Floats of one sign are ordered by magnitude as their encodings are, so a step adds or subtracts 1 from the bits.
Term next_after(Term x, Term y) {
  const auto as = [&](Term z, ElementType element) { return z.with(z.builder().bitcast(z, element)); };
  const Term bits = as(x, unsigned_type(bit_width(x.element())));
  const Term least = as(bits.filled(1), x.element());
  const Term grows = (y.is(Comparison::Gt, x) & (x > 0)) | (y.is(Comparison::Lt, x) & (x < 0));
  // The step to zero multiplies by 0, as some formats have a NaN at the encoding of -0.
  const Term shrunk = abs(x).is(Comparison::Eq, least).select(x * 0, as(bits - 1, x.element()));
  const Term next = equals(x, 0).select(times_sign(least, y), grows.select(as(bits + 1, x.element()), shrunk));
  return (x.is(Comparison::Lt, y) | x.is(Comparison::Gt, y)).select(next, x.is(Comparison::Eq, y).select(y, x + y));
}

// The real part of a complex square is (x - y) (x + y), which is accurate where x^2 - y^2 would cancel. It is set to 0
// where |x| = |y|, as one factor may then overflow and give 0 * inf.
Term square(Term z) {
  if (!is(z.element(), kComplex)) return z * z;
  const Term x = real(z), y = imag(z);
  const Term cancels = abs(x).is(Comparison::Eq, abs(y)) & x.apply(Op::IsFinite);
  return complex(cancels.select(x.filled(0), (x - y) * (x + y)), x * y * 2);
}

Term conj(Term z) { return z.conjugate(); }
Term is_inf(Term x) { return equals(abs(x), kInfinity); }
Term is_neg_inf(Term x) { return equals(x, -kInfinity); }
Term is_pos_inf(Term x) { return equals(x, kInfinity); }

// The least precision that a formula works in. Complex operands are widened to c128, unless the precision is Own.
enum class Precision : uint8_t { Own, Single, Double };
using enum Precision;

struct Formula {
  std::string_view name;
  Families accepts;
  Precision precision;
  Term (*unary)(Term);
  Term (*binary)(Term, Term) = nullptr;
  Term (*ternary)(Term, Term, Term) = nullptr;

  bool takes(const Values& operands) const {
    const size_t arity = unary != nullptr ? 1 : binary != nullptr ? 2 : 3;
    const auto fits = [&](Value x) { return x.type() == operands.front().type() && is(x.element(), accepts); };
    return operands.size() == arity && std::ranges::all_of(operands, fits);
  }
};

constexpr Families kInexact = kFloat | kComplex;

constexpr Formula kFormulas[] = {
    {"acos", kInexact, Single, acos},
    {"acosh", kInexact, Single, acosh},
    {"asin", kInexact, Single, asin},
    {"asinh", kInexact, Single, asinh},
    {"atan", kInexact, Single, atan},
    {"atanh", kInexact, Single, atanh},
    {"bessel_i1e", kFloat, Double, bessel_i1e},
    {"betainc", kFloat, Single, nullptr, nullptr, betainc},
    {"conj", kInexact, Own, conj},
    {"cosh", kInexact, Single, cosh},
    {"digamma", kFloat, Single, digamma},
    {"erf_inv", kFloat, Single, erf_inv},
    {"erfc", kFloat, Single, erfc},
    {"exp2", kInexact, Single, exp2},
    {"igamma", kFloat, Single, nullptr, igamma},
    {"igammac", kFloat, Single, nullptr, igammac},
    {"is_inf", kFloat, Single, is_inf},
    {"is_neg_inf", kFloat, Single, is_neg_inf},
    {"is_pos_inf", kFloat, Single, is_pos_inf},
    {"lgamma", kFloat, Single, lgamma},
    {"log2", kInexact, Single, log2},
    {"mulhi", kInteger, Own, nullptr, mulhi},
    {"next_after", kFloat, Own, nullptr, next_after},
    {"polygamma", kFloat, Single, nullptr, polygamma},
    {"sinh", kInexact, Single, sinh},
    {"square", kNumber, Own, square},
    {"zeta", kFloat, Single, nullptr, zeta},
};

const Formula* find(std::string_view name) {
  const Formula* found = std::ranges::find(kFormulas, name, &Formula::name);
  return found == std::end(kFormulas) ? nullptr : found;
}

ElementType working_type(ElementType element, Precision precision) {
  if (precision == Own) return element;
  if (is(element, kComplex)) return ElementType::C128;
  return precision == Double || element == ElementType::F64 ? ElementType::F64 : ElementType::F32;
}

}  // namespace
}  // namespace formulas

bool has_formula(std::string_view name) { return formulas::find(name) != nullptr; }

std::string_view formula_for_target(std::string_view target) {
  return target == "cpu_lgamma_ffi" ? "lgamma" : target == "cpu_digamma_ffi" ? "digamma" : "";
}

std::string_view formula_for_composite(std::string_view composite, const Values& operands) {
  const std::string_view dialect = composite.substr(0, composite.find('.') + 1),
                         name = composite.substr(dialect.size());
  const formulas::Formula* formula = dialect == "chlo." || dialect == "rabbet." ? formulas::find(name) : nullptr;
  // Complex formulas work in c128, so the composite's own decomposition is faster for complex operands.
  return formula != nullptr && formula->takes(operands) && is(operands.front().element(), kFloat) ? formula->name : "";
}

Value add_formula(Builder& builder, std::string_view name, const Values& operands, const Location& where) {
  const formulas::Formula& formula = *formulas::find(name);
  if (!formula.takes(operands))
    throw invalid(where, "{}: this op is not defined on ({})", name, join(types_of(operands), ", "));
  const ElementType element = operands.front().element();
  std::vector<Term> x;
  for (const Value operand : operands)
    x.push_back(Term(builder, operand).to(formulas::working_type(element, formula.precision)));
  const Term result = x.size() == 1   ? formula.unary(x[0])
                      : x.size() == 2 ? formula.binary(x[0], x[1])
                                      : formula.ternary(x[0], x[1], x[2]);
  return result.element() == ElementType::Pred ? result : result.to(element);
}

}  // namespace rabbet::formats
