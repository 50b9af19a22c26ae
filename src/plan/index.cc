#include "plan/index.h"

#include <algorithm>
#include <numeric>

#include "base/arithmetic.h"
#include "base/hash.h"
#include "base/text.h"

namespace rabbet::plan {
namespace {

// a * b + c, modulo 2^64.
int64_t wrapping_multiply_add(uint64_t a, uint64_t b, uint64_t c = 0) { return static_cast<int64_t>(a * b + c); }
int64_t wrapping_add(int64_t a, int64_t b) { return wrapping_multiply_add(a, 1, b); }

Range checked_range(__int128 low, __int128 high) {
  if (low <= kAnyRange.low || high >= kAnyRange.high) return kAnyRange;
  return {static_cast<int64_t>(low), static_cast<int64_t>(high)};
}

Range scaled(Range range, __int128 factor) {
  return factor >= 0 ? checked_range(range.low * factor, range.high * factor)
                     : checked_range(range.high * factor, range.low * factor);
}

Range sum(Range a, Range b) { return checked_range(__int128{a.low} + b.low, __int128{a.high} + b.high); }

Range intersection(Range a, Range b) { return {std::max(a.low, b.low), std::min(a.high, b.high)}; }

// Whether the terms of `x` add up to its value in true integers, and not just modulo 2^64.
bool is_exact(const Index& x) {
  __int128 largest = x.constant() < 0 ? -__int128{x.constant()} : x.constant();
  for (const auto& [atom, coefficient] : x.terms()) {
    const Range term = scaled(atom->range, coefficient);
    largest += std::max(-__int128{term.low}, __int128{term.high});
  }
  // The margin leaves room to add a multiple of a divisor.
  return largest < kAnyRange.high / 2;
}

Range range_of(const Dims& pattern) {
  const auto [low, high] = std::minmax_element(pattern.begin(), pattern.end());
  return {*low, *high};
}

void add_pattern(Dims& pattern, const Term& term) {
  pattern.resize(term.atom->pattern.size());
  for (size_t lane = 0; lane < pattern.size(); ++lane) {
    pattern[lane] = wrapping_multiply_add(term.coefficient, term.atom->pattern[lane], pattern[lane]);
  }
}

// x = multiple * unit + rest, where the constant of the rest is in [0, unit).
struct Division {
  Index multiple;
  Index rest;
};

Division divide_terms(const Index& x, int64_t unit) {
  std::vector<Term> multiple, rest;
  for (const Term& term : x.terms()) {
    if (term.coefficient % unit == 0) {
      multiple.push_back({term.atom, term.coefficient / unit});
    } else {
      rest.push_back(term);
    }
  }
  const int64_t whole = floor_divide(x.constant(), unit);
  return {{std::move(multiple), whole}, {std::move(rest), x.constant() - whole * unit}};
}

std::optional<int64_t> constant_quotient(Range range, int64_t divisor) {
  const int64_t low = floor_divide(range.low, divisor);
  return low == floor_divide(range.high, divisor) ? std::optional(low) : std::nullopt;
}

// The constant for each lane, if that is all there is to `x`.
std::optional<Dims> lane_constants(const Index& x) {
  Dims pattern;
  for (const Term& term : x.terms()) {
    if (term.atom->kind != Atom::Kind::Lanes) return std::nullopt;
    add_pattern(pattern, term);
  }
  for (int64_t& lane : pattern) lane = wrapping_add(lane, x.constant());
  return pattern;
}

}  // namespace

Index::Index(std::vector<Term> terms, int64_t constant)
    : terms_(std::move(terms)), constant_(constant), range_{constant, constant} {
  const auto is_pattern = [](const Term& term) { return term.atom->kind == Atom::Kind::Lanes; };
  // Patterns often cancel in part, so several are summed lane by lane.
  const bool sum_patterns = std::count_if(terms_.begin(), terms_.end(), is_pattern) > 1;
  Dims pattern;
  for (const Term& term : terms_) {
    if (sum_patterns && is_pattern(term)) {
      add_pattern(pattern, term);
    } else {
      range_ = sum(range_, scaled(term.atom->range, term.coefficient));
    }
  }
  if (sum_patterns) range_ = sum(range_, range_of(pattern));
}

int Index::lanes() const {
  int lanes = 1;
  for (const Term& term : terms_) lanes = std::max(lanes, term.atom->lanes);
  return lanes;
}

Variables Index::variables() const {
  Variables variables = 0;
  for (const Term& term : terms_) variables |= term.atom->variables;
  return variables;
}

bool Index::is_linear() const {
  return std::all_of(terms_.begin(), terms_.end(), [](Term term) { return term.atom->kind == Atom::Kind::Variable; });
}

int64_t Index::complexity() const {
  int64_t complexity = 0;
  for (const Term& term : terms_) complexity += term.atom->complexity;
  return complexity;
}

int64_t Index::stride(int64_t variable) const {
  for (const Term& term : terms_) {
    if (term.atom->kind == Atom::Kind::Variable && term.atom->number == variable)
      return std::clamp<int64_t>(term.coefficient, -INT32_MAX, INT32_MAX);
  }
  return 0;
}

Index Index::within(Range range) const {
  Index narrowed = *this;
  narrowed.range_ = intersection(range_, range);
  return narrowed;
}

Index Index::operator+(const Index& other) const {
  if (is_constant() && other.is_constant()) return wrapping_add(constant_, other.constant_);
  const Range bound = sum(range_, other.range_);
  if (is_constant() || other.is_constant()) {
    Index shifted = is_constant() ? other : *this;
    shifted.constant_ = wrapping_add(constant_, other.constant_);
    shifted.range_ = bound;
    return shifted;
  }
  std::vector<Term> terms;
  terms.reserve(terms_.size() + other.terms_.size());
  auto a = terms_.begin();
  for (const Term& b : other.terms_) {
    while (a != terms_.end() && a->atom->id < b.atom->id) terms.push_back(*a++);
    const int64_t coefficient =
        wrapping_add(b.coefficient, a != terms_.end() && a->atom == b.atom ? (a++)->coefficient : 0);
    if (coefficient != 0) terms.push_back({b.atom, coefficient});
  }
  terms.insert(terms.end(), a, terms_.end());
  Index total(std::move(terms), wrapping_add(constant_, other.constant_));
  total.range_ = intersection(total.range_, bound);
  return total;
}

Index Index::operator*(int64_t factor) const {
  if (factor == 0) return 0;
  if (is_constant()) return wrapping_multiply_add(constant_, factor);
  Index product = *this;
  for (Term& term : product.terms_) term.coefficient = wrapping_multiply_add(term.coefficient, factor);
  std::erase_if(product.terms_, [](const Term& term) { return term.coefficient == 0; });
  product.constant_ = wrapping_multiply_add(constant_, factor);
  product.range_ = scaled(range_, factor);
  return product;
}

uint64_t hash_of(const Index& index) {
  uint64_t hash = hash_combine(1, index.constant());
  for (const Term& term : index.terms()) hash = hash_combine(hash_combine(hash, term.atom->id), term.coefficient);
  return hash;
}

uint64_t hash_of(const Point& point) {
  uint64_t hash = point.size();
  for (const Index& index : point) hash = hash_combine(hash, hash_of(index));
  return hash;
}

Variables variables_of(const Point& point) {
  Variables variables = 0;
  for (const Index& index : point) variables |= index.variables();
  return variables;
}

LaneSplit split_by_lanes(const Index& index) {
  if (index.lanes() == 1) return {.uniform = index};
  std::vector<Term> uniform, varying;
  Dims pattern;
  for (const Term& term : index.terms()) {
    if (term.atom->kind == Atom::Kind::Lanes) {
      add_pattern(pattern, term);
    } else {
      (term.atom->lanes == 1 ? uniform : varying).push_back(term);
    }
  }
  if (!pattern.empty() && range_of(pattern) == Range{}) pattern.clear();
  return {{std::move(uniform), index.constant()}, std::move(pattern), {std::move(varying), 0}};
}

Index IndexSpace::intern(Atom atom) {
  if (atom.range.low == atom.range.high) return atom.range.low;
  uint64_t hash = hash_combine(hash_combine(hash_of(atom.of), atom.number), atom.range.high);
  for (const int64_t lane : atom.pattern) hash = hash_combine(hash, lane);
  for (auto [it, end] = by_hash_.equal_range(hash); it != end; ++it) {
    const Atom& known = *it->second;
    if (known.kind == atom.kind && known.number == atom.number && known.range == atom.range && known.of == atom.of &&
        known.pattern == atom.pattern && known.lanes == atom.lanes && known.variables == atom.variables) {
      return {{{&known, 1}}, 0};
    }
  }
  if (atom.kind == Atom::Kind::Quotient || atom.kind == Atom::Kind::Clamp) atom.complexity = atom.of.complexity() + 1;
  atom.id = static_cast<int>(atoms_.size());
  const Atom* made = &atoms_.emplace_back(std::move(atom));
  by_hash_.emplace(hash, made);
  return {{{made, 1}}, 0};
}

Index IndexSpace::variable(int64_t number, int64_t extent) {
  return intern({.number = number, .range = {0, extent - 1}, .variables = variable_bit(number)});
}

Index IndexSpace::unknown(int64_t name, Range range, int lanes, Variables variables) {
  return intern({.kind = Atom::Kind::Unknown, .number = name, .range = range, .lanes = lanes, .variables = variables});
}

Index IndexSpace::lanes(Dims pattern) {
  const int64_t first = pattern.front();
  for (int64_t& lane : pattern) lane -= first;
  const Range range = range_of(pattern);
  const int count = static_cast<int>(pattern.size());
  return intern({.kind = Atom::Kind::Lanes, .pattern = std::move(pattern), .range = range, .lanes = count}) + first;
}

Index IndexSpace::lane_numbers(int count) { return count == 1 ? 0 : lanes(all_axes(count)); }

Index IndexSpace::quotient(const Index& x, int64_t divisor) {
  if (divisor == 1) return x;
  if (const auto constant = constant_quotient(x.range(), divisor)) return *constant;
  if (!is_exact(x)) return quotient_atom(x, divisor);
  const auto [multiple, rest] = divide_terms(x, divisor);
  return (multiple + quotient_of_rest(rest, divisor))
      .within({floor_divide(x.range().low, divisor), floor_divide(x.range().high, divisor)});
}

Index IndexSpace::quotient_of_rest(const Index& rest, int64_t divisor) {
  if (const auto constant = constant_quotient(rest.range(), divisor)) return *constant;
  if (auto pattern = lane_constants(rest)) {
    for (int64_t& lane : *pattern) lane = floor_divide(lane, divisor);
    return lanes(std::move(*pattern));
  }
  // (16 * i + lane) / 64 is i / 4: small terms that never carry into the large ones drop out.
  for (const Term& term : rest.terms()) {
    const int64_t unit = std::gcd(term.coefficient, divisor);
    if (unit == 1) continue;
    const auto [multiple, small] = divide_terms(rest, unit);
    if (const auto carry = constant_quotient(small.range(), unit)) return quotient(multiple + *carry, divisor / unit);
  }
  // (x / a + y) / b is (x + a * y) / (a * b).
  for (const Term& term : rest.terms()) {
    if (term.atom->kind != Atom::Kind::Quotient || term.coefficient != 1) continue;
    const int64_t inner = term.atom->number;
    const Index merged = term.atom->of + (rest - Index({term}, 0)) * inner;
    if (merged.range() != kAnyRange && is_exact(merged) && inner < kAnyRange.high / 2 / divisor) {
      return quotient(merged, inner * divisor);
    }
  }
  return quotient_atom(rest, divisor);
}

// A Quotient atom is an unsigned division, so a multiple of the divisor is first added to make `x` non-negative. An
// index has no known range only where masked-off lanes stray far outside their array, and their values do not matter.
Index IndexSpace::quotient_atom(const Index& x, int64_t divisor) {
  const int64_t lift = x.range().low < 0 && x.range() != kAnyRange ? ceil_divide(-x.range().low, divisor) : 0;
  const Index of = x + Index(lift) * divisor;
  const Range range = of.range() == kAnyRange ? Range{0, static_cast<int64_t>(UINT64_MAX / divisor)}
                                              : Range{of.range().low / divisor, of.range().high / divisor};
  return intern({.kind = Atom::Kind::Quotient,
                 .number = divisor,
                 .of = of,
                 .range = range,
                 .lanes = of.lanes(),
                 .variables = of.variables()}) -
         lift;
}

Index IndexSpace::clamp(const Index& x, int64_t high) {
  if (x.range().is_below(high + 1)) return x;
  const auto held = [&](int64_t value) { return std::clamp<int64_t>(value, 0, high); };
  if (x.is_constant()) return held(x.constant());
  if (auto pattern = lane_constants(x)) {
    for (int64_t& lane : *pattern) lane = held(lane);
    return lanes(std::move(*pattern));
  }
  return intern({.kind = Atom::Kind::Clamp,
                 .number = high,
                 .of = x,
                 .range = {held(x.range().low), held(x.range().high)},
                 .lanes = x.lanes(),
                 .variables = x.variables()});
}

Index IndexSpace::substitute(const Index& x, FunctionRef<std::optional<Index>(const Atom&)> replace) {
  const auto image = [&](const Atom& atom) {
    if (auto replacement = replace(atom)) return *std::move(replacement);
    if (atom.kind == Atom::Kind::Quotient) return quotient(substitute(atom.of, replace), atom.number);
    if (atom.kind == Atom::Kind::Clamp) return clamp(substitute(atom.of, replace), atom.number);
    return intern(atom);
  };
  Index total = x.constant();
  for (const Term& term : x.terms()) total = total + image(*term.atom) * term.coefficient;
  // Terms that wrap give no range, but the range of `x` holds for any values of its atoms, so it still applies.
  return is_exact(total) ? total : total.within(x.range());
}

Index IndexSpace::lane_of(const Index& x, int lane) {
  if (x.lanes() == 1) return x;
  return substitute(x,
                    [&](const Atom& atom) -> std::optional<Index> {
                      if (atom.kind == Atom::Kind::Lanes) return atom.pattern[lane];
                      if (atom.lanes == 1) return Index({{&atom, 1}}, 0);
                      return std::nullopt;
                    })
      .within(x.range());
}

Index flatten(const Point& point, std::span<const int64_t> dims) {
  Index offset;
  int64_t stride = 1;
  for (size_t axis = dims.size(); axis-- > 0; stride *= dims[axis]) offset = offset + point[axis] * stride;
  return offset;
}

Point unflatten(IndexSpace& space, const Index& offset, std::span<const int64_t> dims) {
  Point point(dims.size());
  const auto first = std::find_if(dims.begin(), dims.end(), [](int64_t size) { return size != 1; }) - dims.begin();
  Index inner = offset;
  int64_t stride = 1;
  for (int64_t axis = std::ssize(dims) - 1; axis > first; --axis) {
    if (dims[axis] == 1) continue;
    stride *= dims[axis];
    Index outer = space.quotient(offset, stride);
    point[axis] = (inner - outer * dims[axis]).within({0, dims[axis] - 1});
    inner = std::move(outer);
  }
  if (first < std::ssize(dims)) point[first] = std::move(inner);
  return point;
}

std::string to_string(const Index& index, char letter) {
  const auto name = [&](const Atom& atom) {
    switch (atom.kind) {
      case Atom::Kind::Variable: return text("{}{}", letter, atom.number);
      case Atom::Kind::Unknown: return text("u{}", atom.id);
      case Atom::Kind::Lanes: return text("<{}>", join(atom.pattern));
      case Atom::Kind::Quotient: return text("({})/{}", to_string(atom.of, letter), atom.number);
      default: return text("clamp({},{})", to_string(atom.of, letter), atom.number);
    }
  };
  std::vector<std::string> parts;
  for (const auto& [atom, coefficient] : index.terms()) {
    parts.push_back(coefficient == 1 ? name(*atom) : text("{}*{}", coefficient, name(*atom)));
  }
  if (parts.empty() || index.constant() != 0) parts.push_back(text("{}", index.constant()));
  return join(parts, " + ");
}

}  // namespace rabbet::plan
