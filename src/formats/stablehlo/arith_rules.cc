// Imports MLIR's arith dialect, on scalars and on tensors. Its integers are signless: each op says how it interprets
// them.

#include <algorithm>

#include "formats/stablehlo/rules.h"
#include "ir/term.h"

namespace rabbet::formats::stablehlo {
namespace {

enum class Reading : uint8_t { Float, Signed, Unsigned };

// Operand `i`, converted to the signedness that the op needs. An i1 is widened to a byte, where a signed true is -1.
Term read_operand(const Site& site, size_t i, Reading reading) {
  const Term x(site.builder, site.operand(i));
  if (!is(x.element(), reading == Reading::Float ? kFloat : kPred | kInteger)) {
    throw site.invalid("operand {} cannot be a {}", i, x.type());
  }
  const int bits = bit_width(x.element());
  if (x.element() == ElementType::Pred)
    return reading == Reading::Signed ? -x.to(ElementType::S8) : x.to(ElementType::U8);
  return reading == Reading::Float ? x : x.to(reading == Reading::Signed ? signed_type(bits) : unsigned_type(bits));
}

// Converts `x` to the op's result type. Integers are truncated to their low bits, even for an i1 result.
Values as_result(const Site& site, Term x) {
  if (mlir::find(site.source.attributes, "roundingmode") != nullptr && site.integer("roundingmode") != 0) {
    throw site.unimplemented("no support for rounding other than to the nearest even");
  }
  if (site.result_element() != ElementType::Pred) return {x.to(site.result_element())};
  const Term byte = x.to(ElementType::S8);
  return {(byte & byte.filled(1)).to(ElementType::Pred)};
}

template <Op op, Reading reading>
Values import_binary(Site& site) {
  return as_result(site, read_operand(site, 0, reading).apply(op, read_operand(site, 1, reading)));
}

template <Reading reading>
Values import_cast(Site& site) {
  const Term x = read_operand(site, 0, reading);
  // Signless integers are imported as signed, so fptoui must convert to the unsigned type first.
  if (site.name() != "arith.fptoui" || !is(site.result_element(), kInteger)) return as_result(site, x);
  return as_result(site, x.to(unsigned_type(bit_width(site.result_element()))));
}

// An inexact quotient is rounded up if `direction` is 1, and down if it is -1.
template <int direction, Reading reading>
Values import_rounded_division(Site& site) {
  const Term x = read_operand(site, 0, reading), y = read_operand(site, 1, reading), rest = x.apply(Op::Remainder, y);
  const Term is_positive = (rest < 0).is(Comparison::Eq, y < 0);
  const Term moves = rest.is(Comparison::Ne, 0) & (direction > 0 ? is_positive : is_positive.apply(Op::Not));
  return as_result(site, x / y + moves.to(x.element()) * direction);
}

Values import_negate(Site& site) { return as_result(site, -read_operand(site, 0, Reading::Float)); }

Values import_bitcast(Site& site) { return {site.builder.bitcast(site.operand(0), site.result_element())}; }

Values import_select(Site& site) {
  const Term condition(site.builder, site.operand(0));
  const Term on_true = condition.with(site.operand(1)), on_false = condition.with(site.operand(2));
  return {(condition.dims().empty() ? condition.broadcast(on_true.dims()) : condition).select(on_true, on_false)};
}

// The pretty form names the predicate, while the generic form and bytecode give its index in `words`.
std::string_view predicate_of(const Site& site, std::string_view words) {
  const std::vector<std::string_view> known = split(words, ' ');
  const std::string_view word = site.string("predicate", "");
  const int64_t number = word.empty() ? site.integer("predicate") : std::ranges::find(known, word) - known.begin();
  if (number < 0 || number >= std::ssize(known))
    throw site.invalid("the predicate must be one of {}", join(known, ", "));
  return known[number];
}

// The last two letters of `predicate` give the direction, such as "lt" in "slt".
Term compare(Term x, Term y, std::string_view predicate) {
  constexpr std::string_view kDirections = "eq ne ge gt le lt";
  return x.is(static_cast<Comparison>(kDirections.find(predicate.substr(predicate.size() - 2)) / 3), y);
}

Values import_compare_integers(Site& site) {
  const std::string_view predicate = predicate_of(site, "eq ne slt sle sgt sge ult ule ugt uge");
  const Reading reading = predicate.starts_with('u') ? Reading::Unsigned : Reading::Signed;
  return {compare(read_operand(site, 0, reading), read_operand(site, 1, reading), predicate)};
}

// If an operand is NaN, an ordered predicate ("o...") is false and an unordered one ("u...") is true.
Values import_compare_floats(Site& site) {
  const std::string_view predicate =
      predicate_of(site, "false oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno true");
  const Term x = read_operand(site, 0, Reading::Float), y = read_operand(site, 1, Reading::Float);
  const Term has_nan = x.is(Comparison::Ne, x) | y.is(Comparison::Ne, y);
  if (predicate == "false" || predicate == "true") return {has_nan.filled(predicate == "true")};
  if (predicate == "ord" || predicate == "uno") return {predicate == "uno" ? has_nan : has_nan.apply(Op::Not)};
  return {has_nan.select(has_nan.filled(predicate.starts_with('u')), compare(x, y, predicate))};
}

using enum Reading;
constexpr NamedRule kRules[] = {
    {"arith.addf", import_binary<Op::Add, Float>},
    {"arith.addi", import_binary<Op::Add, Signed>},
    {"arith.andi", import_binary<Op::And, Signed>},
    {"arith.bitcast", import_bitcast},
    {"arith.ceildivsi", import_rounded_division<1, Signed>},
    {"arith.ceildivui", import_rounded_division<1, Unsigned>},
    {"arith.cmpf", import_compare_floats},
    {"arith.cmpi", import_compare_integers},
    {"arith.constant", import_constant},
    {"arith.divf", import_binary<Op::Divide, Float>},
    {"arith.divsi", import_binary<Op::Divide, Signed>},
    {"arith.divui", import_binary<Op::Divide, Unsigned>},
    {"arith.extf", import_cast<Float>},
    {"arith.extsi", import_cast<Signed>},
    {"arith.extui", import_cast<Unsigned>},
    {"arith.floordivsi", import_rounded_division<-1, Signed>},
    {"arith.fptosi", import_cast<Float>},
    {"arith.fptoui", import_cast<Float>},
    {"arith.index_cast", import_cast<Signed>},
    {"arith.index_castui", import_cast<Unsigned>},
    {"arith.maximumf", import_binary<Op::Maximum, Float>},
    {"arith.maxsi", import_binary<Op::Maximum, Signed>},
    {"arith.maxui", import_binary<Op::Maximum, Unsigned>},
    {"arith.minimumf", import_binary<Op::Minimum, Float>},
    {"arith.minsi", import_binary<Op::Minimum, Signed>},
    {"arith.minui", import_binary<Op::Minimum, Unsigned>},
    {"arith.mulf", import_binary<Op::Multiply, Float>},
    {"arith.muli", import_binary<Op::Multiply, Signed>},
    {"arith.negf", import_negate},
    {"arith.ori", import_binary<Op::Or, Signed>},
    {"arith.remf", import_binary<Op::Remainder, Float>},
    {"arith.remsi", import_binary<Op::Remainder, Signed>},
    {"arith.remui", import_binary<Op::Remainder, Unsigned>},
    {"arith.select", import_select},
    {"arith.shli", import_binary<Op::ShiftLeft, Unsigned>},
    {"arith.shrsi", import_binary<Op::ShiftRightArithmetic, Signed>},
    {"arith.shrui", import_binary<Op::ShiftRightLogical, Unsigned>},
    {"arith.sitofp", import_cast<Signed>},
    {"arith.subf", import_binary<Op::Subtract, Float>},
    {"arith.subi", import_binary<Op::Subtract, Signed>},
    {"arith.truncf", import_cast<Float>},
    {"arith.trunci", import_cast<Signed>},
    {"arith.uitofp", import_cast<Unsigned>},
    {"arith.xori", import_binary<Op::Xor, Signed>},
    {"tensor.bitcast", import_bitcast},
};

}  // namespace

std::span<const NamedRule> arith_rules() { return kRules; }

}  // namespace rabbet::formats::stablehlo
