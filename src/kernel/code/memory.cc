#include <algorithm>
#include <array>
#include <numeric>

#include "base/error.h"
#include "kernel/code/builder_state.h"
#include "kernel/code/operators.h"

namespace rabbet::kernel {
namespace {

constexpr Kind kPointer = {Scalar::Ptr};

// An I64 as a constant plus multiples of other values. All of it wraps.
class LinearSum {
 public:
  struct Term {
    Val value;
    uint64_t factor = 0;
  };

  explicit LinearSum(Val x) { add(x, 1); }

  uint64_t constant() const { return constant_; }
  std::span<Term> terms() { return {terms_.data(), count_}; }

 private:
  static constexpr int kMaxTerms = 12;

  void add(Val x, uint64_t factor) {
    const Opcode opcode = x->opcode;
    if (opcode == Opcode::Constant) {
      constant_ += factor * x->immediate;
    } else if ((opcode == Opcode::Add || opcode == Opcode::Sub) && splits_ < kMaxTerms - 1) {
      ++splits_;
      add(operand(x, 0), factor);
      add(operand(x, 1), opcode == Opcode::Add ? factor : -factor);
    } else if (opcode == Opcode::Mul && operand(x, 1).is_constant()) {
      add(operand(x, 0), factor * operand(x, 1)->immediate);
    } else {
      size_t i = 0;
      while (i < count_ && terms_[i].value != x) ++i;
      count_ = std::max(count_, i + 1);
      terms_[i] = {x, terms_[i].factor + factor};
    }
  }

  std::array<Term, kMaxTerms> terms_;
  size_t count_ = 0;
  int splits_ = 0;
  uint64_t constant_ = 0;
};

// Sums the terms. Their common factor is applied last, where an addressing mode can absorb it.
Val total_of(std::span<const LinearSum::Term> terms) {
  if (terms.size() == 1) return terms[0].value * terms[0].factor;
  uint64_t common = 0;
  for (const auto& term : terms) common = std::gcd(common, std::min(term.factor, -term.factor));
  const auto divisor = static_cast<int64_t>(common == 0 || common >> 63 ? 1 : common);
  Val total = like(terms[0].value, 0);
  for (const auto& term : terms) total = total + term.value * (static_cast<int64_t>(term.factor) / divisor);
  return total * divisor;
}

// Moves a constant offset from `pointer` into `displacement`.
void take_displacement(Val& pointer, int64_t& displacement) {
  if (pointer.kind() != kPointer) throw bug("an address must be a pointer, not {}", pointer.kind());
  if (pointer->opcode != Opcode::Offset || !operand(pointer, 1).is_constant()) return;
  displacement = static_cast<int64_t>(static_cast<uint64_t>(displacement) + operand(pointer, 1)->immediate);
  pointer = operand(pointer, 0);
}

// Whether `pointer` is the start of some memory, so that a load from it is safe to speculate.
bool is_base_address(Val pointer) {
  while (pointer->opcode == Opcode::Load) pointer = operand(pointer, 0);
  return pointer->opcode == Opcode::Stack || pointer->opcode == Opcode::Data ||
         (pointer->opcode == Opcode::Parameter && pointer->parent->depth == 0);
}

bool is_all_clear(Val mask) { return mask && mask.as_integer() == 0; }

// Checks an access, and gives its mask with the access's lanes, or null if all are set.
Val fit_mask(Val mask, Kind access) {
  if (access.scalar == Scalar::I1 || access.scalar == Scalar::Void) throw bug("memory cannot hold {}", access);
  if (!mask) return {};
  if (mask.scalar() != Scalar::I1) throw bug("a mask must be i1, not {}", mask.kind());
  return mask.as_integer() == 1 ? Val() : mask.builder().splat(mask, access.lanes);
}

Val element_address(Val pointer, Val element, Scalar scalar) {
  Builder& builder = pointer.builder();
  return builder.offset(pointer, builder.resize(element, Scalar::I64, true) * (bit_width(scalar) / 8));
}

}  // namespace

// Reassociates an address into a chain of offsets, one for each loop level with the outermost first, and then a
// constant. Each offset can then be hoisted out of the loops that it does not vary in.
Val Builder::offset(Val pointer, Val bytes) {
  if (bytes.kind() != Kind{Scalar::I64}) throw bug("an offset must be i64, not {}", bytes.kind());
  LinearSum sum(bytes);
  auto displacement = static_cast<int64_t>(sum.constant());
  take_displacement(pointer, displacement);

  const auto step = [&](Val base, Val distance) {
    return distance.as_integer() == 0 ? base : state_->share({Opcode::Offset, kPointer, {base, distance}});
  };
  const auto level = [&](const LinearSum::Term& term) { return state_->level_of(term.value); };
  std::span<LinearSum::Term> terms = sum.terms();
  std::sort(terms.begin(), terms.end(), [&](const auto& a, const auto& b) {
    return std::pair(level(a), a.value->id) < std::pair(level(b), b.value->id);
  });
  if (!terms.empty() && pointer->opcode == Opcode::Offset &&
      state_->level_of(operand(pointer, 1)) > level(terms.back())) {
    // What `pointer` adds varies faster than `bytes` does, so it is added last.
    pointer = step(offset(operand(pointer, 0), bytes - sum.constant()), operand(pointer, 1));
    terms = {};
  }
  while (!terms.empty()) {
    const int reach = std::max(level(terms[0]), state_->level_of(pointer));
    size_t count = 1;
    while (count < terms.size() && level(terms[count]) <= reach) ++count;
    pointer = step(pointer, total_of(terms.first(count)));
    terms = terms.subspan(count);
  }
  return displacement == 0 ? pointer : step(pointer, index(displacement));
}

Val Builder::stack(int64_t bytes) {
  return state_->append({Opcode::Stack, kPointer, {}, bytes}, state_->function->blocks[0]);
}

Val Builder::data(std::string bytes) {
  return state_->share({Opcode::Data, kPointer, {}, program().add_data(std::move(bytes))}, Motion::ToEntry);
}

Val Builder::function_address(int function) {
  return state_->share({Opcode::FunctionAddress, kPointer, {}, function}, Motion::ToEntry);
}

Val Builder::epoch() { return state_->append({Opcode::Epoch, {}}); }

Val Builder::load(Kind kind, Val pointer, int64_t displacement, Val epoch, Val mask) {
  if (is_all_clear(mask)) return state_->constant(kind, 0);
  mask = fit_mask(mask, kind);
  take_displacement(pointer, displacement);
  return state_->share({Opcode::Load, kind, {pointer, epoch ? epoch : state_->first_epoch, mask}, displacement},
                       !mask && is_base_address(pointer) ? Motion::Free : Motion::MayTrap);
}

Val Builder::gather(Scalar scalar, Val pointer, Val elements, Val epoch, Val mask) {
  const Kind kind = {scalar, std::max(elements.lanes(), mask ? mask.lanes() : 1)};
  if (is_all_clear(mask)) return state_->constant(kind, 0);
  if (is_uniform(elements) && (!mask || is_uniform(mask))) {
    const Val address = element_address(pointer, extract(elements, 0), scalar);
    return splat(load({scalar}, address, 0, epoch, mask ? extract(mask, 0) : mask), kind.lanes);
  }
  return state_->share(
      {Opcode::Gather,
       kind,
       {pointer, epoch ? epoch : state_->first_epoch, splat(elements, kind.lanes), fit_mask(mask, kind)}},
      Motion::MayTrap);
}

void Builder::store(Val value, Val pointer, int64_t displacement, Val mask) {
  if (is_all_clear(mask)) return;
  if (mask && mask.lanes() > 1) value = splat(value, mask.lanes());
  take_displacement(pointer, displacement);
  state_->effect({Opcode::Store, {}, {pointer, value, fit_mask(mask, value.kind())}, displacement});
}

void Builder::scatter(Val value, Val pointer, Val elements, Val mask) {
  if (is_all_clear(mask)) return;
  const Kind kind = {value.scalar(), std::max({value.lanes(), elements.lanes(), mask ? mask.lanes() : 1})};
  if (kind.lanes == 1) {
    store(value, element_address(pointer, elements, kind.scalar), 0, mask);
    return;
  }
  state_->effect(
      {Opcode::Scatter, {}, {pointer, splat(value, kind.lanes), splat(elements, kind.lanes), fit_mask(mask, kind)}});
}

Val Builder::poll(Val pointer) { return state_->effect({Opcode::Poll, {Scalar::I32}, {pointer}}); }

void Builder::prefetch(Val pointer, int64_t displacement) {
  take_displacement(pointer, displacement);
  state_->effect({Opcode::Prefetch, {}, {pointer}, displacement});
}

void Builder::on_tiles(Opcode opcode, const std::vector<int>& tiles, const Vals& operands, int64_t immediate) {
  Recipe recipe(opcode, {}, operands, immediate);
  recipe.pattern = tiles;
  state_->effect(recipe);
}

}  // namespace rabbet::kernel
