#include "differential/steps.h"

namespace rabbet::differential {
namespace {

bool is_exact(Op op, ElementType element) {
  if (!is(element, info(op).accepts)) return false;
  if (is(element, kComplex)) return op == Op::Add || op == Op::Subtract || op == Op::Multiply || op == Op::Negate;
  return !is(element, kFloat) || !has(op, kApproximate);
}

Op pick_exact(Random& random, ElementType element, std::initializer_list<Op> ops) {
  for (;;) {
    if (const Op op = random.one_of(ops); is_exact(op, element)) return op;
  }
}

Value pick_comparison(Scope& scope, Value x) {
  using enum Comparison;
  Random& random = scope.random();
  const Value y = scope.of(x.type());
  if (is(x.element(), kComplex)) return scope.compare(random.one_of({Eq, Ne}), x, y);
  const Comparison direction = random.one_of({Eq, Ne, Ge, Gt, Le, Lt, Ge, Gt, Le, Lt});
  if (!is(x.element(), kFloat) || random.chance(0.8)) return scope.compare(direction, x, y);
  return scope.compare(direction, scope.settle_nans(x), scope.settle_nans(y), /*total_order=*/true);
}

// A chain of ops on `known` values, to which it adds its own.
Value piece_of(Scope& scope, Values& known, int depth) {
  Random& random = scope.random();
  const size_t shared = known.size();
  Value x = random.one_of(known);
  if (depth > 0 && random.chance(0.7)) {
    const Value predicate = pick_comparison(scope, x), first = piece_of(scope, known, depth - 1);
    x = scope.select(predicate, first, piece_of(scope, known, depth - 1));
  }
  for (int64_t links = random.between(0, 24); links > 0; --links) {
    x = combine(scope, x, random.one_of(known));
    if (random.chance(0.05)) x = scope.reverse(x, scope.pick_axes(x.type().rank(), 0.7));
    if (random.chance(0.1)) known.push_back(x);
  }
  if (random.chance(0.7)) known.resize(shared);
  return x;
}

}  // namespace

Value combine(Scope& scope, Value x, Value y) {
  using enum Op;
  Random& random = scope.random();
  const Op op = random.chance(0.6) ? pick_exact(random, x.element(), {Add, Add, Subtract, Multiply, Xor})
                                   : pick_exact(random, x.element(),
                                                {Add, And, Divide, Maximum, Minimum, Or, Power, Remainder, ShiftLeft,
                                                 ShiftRightArithmetic, ShiftRightLogical});
  return random.chance(0.5) ? scope.binary(op, x, y) : scope.binary(op, y, x);
}

void add_unary(Scope& scope) {
  using enum Op;
  const Value x = scope.any();
  const Op op = pick_exact(scope.random(), x.element(),
                           {Abs, Ceil, Clz, Floor, IsFinite, Negate, Not, Popcnt, RoundAway, RoundEven, Sign, Sqrt});
  // Half the roots would be NaNs.
  scope.keep(scope.unary(op, op == Sqrt && scope.random().chance(0.8) ? scope.unary(Abs, x) : x));
}

void add_binary(Scope& scope) {
  const Value x = scope.any();
  if (is(x.element(), kFloat) && scope.random().chance(0.1)) {
    return scope.keep(scope.make(Op::Fma, {x, scope.of(x.type()), scope.of(x.type())}, {}));
  }
  scope.keep(combine(scope, x, scope.of(x.type())));
}

void add_selection(Scope& scope) {
  Random& random = scope.random();
  const Value x = scope.any();
  if (random.chance(0.2)) return scope.keep(pick_comparison(scope, x));
  if (random.chance(0.2) && !is(x.element(), kComplex)) {
    return scope.keep(scope.make(Op::Clamp, {scope.of(x.type()), x, scope.of(x.type())}, {}));
  }
  const Value tested = random.chance(0.2) ? scope.of({x.element(), {}}) : x;
  const Value predicate = pick_comparison(scope, tested);
  scope.keep(scope.select(tested == x ? predicate : scope.broadcast(predicate, x.dims()), x, scope.of(x.type())));
}

void add_piecewise(Scope& scope) {
  Random& random = scope.random();
  const Value x = scope.array();
  Values known = {x, scope.of(x.type()), scope.of(x.type())};
  const Type index = x.type().with(ElementType::S32);
  const Value first = piece_of(scope, known, 1), second = piece_of(scope, known, 1);
  const Value is_early = scope.compare(Comparison::Lt, scope.iota(index, random.between(0, index.rank() - 1)),
                                       scope.splat(index, random.one_of({0, 1, 5, 20})));
  const Value chosen = scope.select(random.chance(0.7) ? is_early : pick_comparison(scope, x), first, second);
  // A reduction of costly terms to one result has them made by another stage.
  if (random.chance(0.3) && is(x.element(), kInteger | kFloat))
    scope.keep(scope.reduce(Op::Maximum, chosen, all_axes(index.rank())));
  scope.keep(chosen);
  if (random.chance(0.3)) scope.keep(known.back());
}

void add_conversion(Scope& scope) {
  Random& random = scope.random();
  const Value x = scope.any();
  if (is(x.element(), kFloat) && bit_width(x.element()) >= 16 && random.chance(0.25)) {
    const PrecisionAttrs attrs{static_cast<int>(random.between(2, 11)), static_cast<int>(random.between(1, 24))};
    return scope.keep(scope.make(Op::ReducePrecision, {x}, attrs));
  }
  scope.keep(scope.cast(x, scope.pick_element()));
}

void add_bitcast(Scope& scope) {
  const Value x = scope.any(kInteger | kFloat);
  const ElementType element = scope.pick_element(kInteger | kFloat);
  const int from = bit_width(x.element());
  const int to = bit_width(element);
  const bool splits = from % to == 0;
  const bool joins = to % from == 0 && x.type().rank() > 0 && x.dims().back() == to / from;
  if (splits || joins) scope.keep(scope.bitcast(scope.settle_nans(x), element));
  if (splits && from != to && is(element, kInteger)) {
    scope.keep(scope.bitcast(scope.of({element, concatenated(x.dims(), Dims{from / to})}), x.element()));
  }
}

void add_complex(Scope& scope) {
  Random& random = scope.random();
  const Value x = scope.any();
  if (is(x.element(), kComplex)) return scope.keep(scope.unary(random.one_of({Op::Real, Op::Imag}), x));
  const Value real = scope.cast(x, random.one_of({ElementType::F32, ElementType::F64}));
  scope.keep(scope.binary(Op::Complex, real, scope.of(real.type())));
}

void add_complex_arithmetic(Scope& scope) {
  using enum Op;
  Random& random = scope.random();
  const Type type = scope.array().type().with(random.one_of({ElementType::C64, ElementType::C128}));
  const auto operand = [&](ElementType element) {
    return random.chance(0.3) ? scope.broadcast(scope.of({element, {}}), type.dims) : scope.of(type.with(element));
  };
  Value z = scope.of(type);
  for (int64_t links = random.between(1, 6); links > 0; --links) {
    const Value real = scope.unary(Real, z), imag = scope.unary(Imag, z);
    const int64_t kind = random.between(0, 9);
    if (kind < 6) {
      z = combine(scope, z, random.chance(0.2) ? z : operand(type.element));
    } else if (kind < 7) {
      z = random.chance(0.7) ? scope.binary(Complex, real, scope.unary(Negate, imag))
                             : scope.binary(Complex, imag, real);
    } else if (kind < 9) {
      const Value scale = operand(real.element());
      const Op op = random.one_of({Multiply, Divide, Add, Subtract});
      const Value first = scope.binary(op, real, scale);
      z = scope.binary(Complex, first, scope.binary(random.chance(0.7) ? op : Subtract, imag, scale));
    } else {
      const Value predicate = operand(ElementType::Pred);
      z = scope.select(predicate, z, operand(type.element));
    }
  }
  scope.keep(z);
}

void add_map(Scope& scope) {
  const Value x = scope.any();
  const Type scalar{x.element(), {}};
  Scope body(scope, {scalar, scalar});
  const Value combined = combine(body, body.parameters()[0], body.parameters()[1]);
  const GraphPtr region = body.finish({combine(body, combined, body.of(scalar))});
  scope.keep(scope.add({.op = Op::Map, .operands = {x, scope.of(x.type())}, .regions = {region}}));
}

}  // namespace rabbet::differential
