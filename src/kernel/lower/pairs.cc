#include "kernel/lower/pairs.h"

#include <map>
#include <optional>
#include <set>

#include "kernel/lower/lanes.h"
#include "kernel/scalar/floats.h"

namespace rabbet::kernel {
namespace {

// The most pairs to try rebuilding. It bounds both the work that may be thrown away and the depth of recursion.
constexpr size_t kMostPairs = 200;

Val operand(Val x, int i) { return {&x.builder(), x->operands[i]}; }
bool is_uniform(Val x) { return x.lanes() == 1 || x.is_constant() || x->opcode == Opcode::Splat; }
bool is_sum(Val x) { return x->opcode == Opcode::Add || x->opcode == Opcode::Sub; }

// Whether `x` and `y` are shuffled out of the same load, as the parts of a loaded complex number are.
bool are_loaded_together(Val x, Val y) {
  const auto is_load = [](const Instruction* source) { return source->opcode == Opcode::Load; };
  return x->opcode == Opcode::Shuffle && y->opcode == Opcode::Shuffle && x->operands == y->operands &&
         is_load(x->operands[0]) && is_load(x->operands[1]);
}

// How likely it is that two values are the parts of one number. Only speed depends on it.
int likeness(Val x, Val y) {
  const auto unnegated = [](Val z) { return z->opcode == Opcode::Neg ? operand(z, 0) : z; };
  x = unnegated(x);
  y = unnegated(y);
  if (x == y || are_loaded_together(x, y) || (is_uniform(x) && is_uniform(y))) return 2;
  return x->opcode == y->opcode || (is_sum(x) && is_sum(y)) ? 1 : 0;
}

bool is_product_of(Val x, Val a, Val b) {
  const auto has = [&](Val first, Val second) { return operand(x, 0) == first && operand(x, 1) == second; };
  return x->opcode == Opcode::Mul && (has(a, b) || has(b, a));
}

// The factors a and b, if z is (a.re b.re - a.im b.im, a.re b.im + a.im b.re).
std::optional<std::pair<Element, Element>> factors_of(Element z) {
  if (z.real->opcode != Opcode::Sub || z.imag->opcode != Opcode::Add) return std::nullopt;
  const Val reals = operand(z.real, 0), imags = operand(z.real, 1);
  if (reals->opcode != Opcode::Mul || imags->opcode != Opcode::Mul) return std::nullopt;
  for (const int i : {0, 1}) {
    const Element a = {operand(reals, 0), operand(imags, i)}, b = {operand(reals, 1), operand(imags, 1 - i)};
    for (const int j : {0, 1}) {
      if (is_product_of(operand(z.imag, j), a.real, b.imag) && is_product_of(operand(z.imag, 1 - j), a.imag, b.real))
        return is_uniform(a.real) ? std::pair(b, a) : std::pair(a, b);
    }
  }
  return std::nullopt;
}

class Pairer {
 public:
  Pairer(Builder& builder, int lanes) : builder_(builder), lanes_(lanes) {}

  Val pairs(Val x, Val y) {
    if (const auto found = built_.find({x->id, y->id}); found != built_.end()) return found->second;
    if (const auto found = built_.find({y->id, x->id}); found != built_.end()) return picked(found->second, 1, 0);
    const Val result = build(x, y);
    return built_[{x->id, y->id}] = result;
  }

  // Interleaving two values costs as much as pulling one load apart.
  bool saves_shuffles() const { return interleaved_ <= loads_.size() && visited_ <= kMostPairs; }

 private:
  Val build(Val x, Val y) {
    if (is_uniform(x) && is_uniform(y)) return alternating(builder_.extract(x, 0), builder_.extract(y, 0));
    if (are_loaded_together(x, y)) {
      loads_.insert(x->operands[0]);
      return interleaved(x, y);
    }
    if (x != y && ++visited_ <= kMostPairs) {
      if (const Val rebuilt = rebuild(x, y)) return rebuilt;
    }
    ++interleaved_;
    return interleaved(x, y);
  }

  Val rebuild(Val x, Val y) {
    const bool negates_x = x->opcode == Opcode::Neg, negates_y = y->opcode == Opcode::Neg;
    if (negates_x || negates_y)
      return negated(pairs(negates_x ? operand(x, 0) : x, negates_y ? operand(y, 0) : y), negates_x, negates_y);
    if (const auto factors = factors_of({x, y})) {
      const Val a = pairs(factors->first.real, factors->first.imag);
      const Val b = pairs(factors->second.real, factors->second.imag);
      return a * picked(b, 0, 0) + picked(a, 1, 0) * negated(picked(b, 1, 1), true, false);
    }
    if (x->opcode == Opcode::Select && y->opcode == Opcode::Select && operand(x, 0) == operand(y, 0) &&
        is_uniform(operand(x, 0))) {
      const Val on_true = pairs(operand(x, 1), operand(y, 1));
      return select(builder_.extract(operand(x, 0), 0), on_true, pairs(operand(x, 2), operand(y, 2)));
    }
    const bool scales = x->opcode == y->opcode && (x->opcode == Opcode::Mul || x->opcode == Opcode::Div);
    return scales || (is_sum(x) && is_sum(y)) ? rebuild_binary(x, y) : Val();
  }

  Val rebuild_binary(Val x, Val y) {
    Val x0 = operand(x, 0), x1 = operand(x, 1), y0 = operand(y, 0), y1 = operand(y, 1);
    const auto commutes = [](Val z) { return z->opcode == Opcode::Add || z->opcode == Opcode::Mul; };
    if (likeness(x0, y1) + likeness(x1, y0) > likeness(x0, y0) + likeness(x1, y1)) {
      if (commutes(y)) {
        std::swap(y0, y1);
      } else if (commutes(x)) {
        std::swap(x0, x1);
      }
    }
    const Val left = pairs(x0, y0), right = pairs(x1, y1);
    if (x->opcode == y->opcode) return apply(x->opcode, left, right);
    return left + negated(right, x->opcode == Opcode::Sub, y->opcode == Opcode::Sub);
  }

  Val alternating(Val even, Val odd) const {
    Vals lanes;
    for (int i = 0; i < lanes_; ++i) lanes.insert(lanes.end(), {even, odd});
    return builder_.pack(lanes);
  }

  Val interleaved(Val x, Val y) const {
    std::vector<int> pattern = lane_run(0, 2 * lanes_);
    for (int& lane : pattern) lane = lane % 2 * lanes_ + lane / 2;
    return builder_.shuffle(builder_.splat(x, lanes_), builder_.splat(y, lanes_), std::move(pattern));
  }

  // Replaces each pair by its members `first` and `second`: (1, 0) swaps the parts, and (0, 0) repeats the real one.
  Val picked(Val pairs, int first, int second) const {
    std::vector<int> pattern = lane_run(0, 2 * lanes_);
    for (int& lane : pattern) lane = lane / 2 * 2 + (lane % 2 == 0 ? first : second);
    return builder_.shuffle(pairs, {}, std::move(pattern));
  }

  Val negated(Val pairs, bool first, bool second) const {
    const FloatLayout layout = layout_of(pairs);
    const auto sign = [&](bool is_set) { return builder_.integer(layout.integer, is_set ? layout.sign_mask() : 0); };
    return from_bits(to_bits(pairs) ^ alternating(sign(first), sign(second)));
  }

  Builder& builder_;
  int lanes_;
  std::map<std::pair<int, int>, Val> built_;
  std::set<const Instruction*> loads_;
  size_t visited_ = 0, interleaved_ = 0;
};

}  // namespace

Val as_pairs(Element z, int lanes) {
  Pairer pairer(z.real.builder(), lanes);
  const Val pairs = pairer.pairs(z.real, z.imag);
  return pairer.saves_shuffles() ? pairs : Val();
}

}  // namespace rabbet::kernel
