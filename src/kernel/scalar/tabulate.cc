#include "kernel/scalar/tabulate.h"

#include <map>
#include <utility>

namespace rabbet::kernel {
namespace {

constexpr int kEntries = 16, kLeastOps = 3, kMostOps = 48;

Val operand(Val x, size_t i) { return i < x->operands.size() ? Val(&x.builder(), x->operands[i]) : Val(); }

// Whether each lane of `x` is determined by its low four bits: from 0 to 15, or from -8 to 7 after an arithmetic shift.
bool is_nibble(Val x) {
  if (x.scalar() != Scalar::I32 || x->operands.size() != 2) return false;
  const std::optional<int64_t> constant = operand(x, 1).as_integer();
  const Val source = operand(x, 0);
  const bool is_of_byte = source->opcode == Opcode::ZeroExtend && operand(source, 0).scalar() == Scalar::I8;
  switch (x->opcode) {
    case Opcode::And: return constant == kEntries - 1;
    case Opcode::LShr: return constant == (is_of_byte ? 4 : 28);
    case Opcode::AShr: return constant == 28;
    default: return false;
  }
}

class Tabulator {
 public:
  Val run(Val x) {
    const Val table = for_all_values(x);
    if (!table || !nibble_ || std::ssize(made_) <= kLeastOps) return x;
    // A lookup ignores the higher bits.
    return x.builder().look_up(table, nibble_->opcode == Opcode::And ? operand(nibble_, 0) : nibble_);
  }

 private:
  // The table of `x` for all 16 values of the nibble. Null if `x` depends on anything else that differs between lanes.
  Val for_all_values(Val x) {
    if (x.is_constant() || x->opcode == Opcode::Splat) return x;
    if (const auto found = made_.find(x->id); found != made_.end()) return found->second;
    if (++visited_ > kMostOps) return {};
    Builder& builder = x.builder();
    if (is_nibble(x)) {
      if (std::exchange(nibble_, x)) return {};
      Vals values;
      for (int i = 0; i < kEntries; ++i)
        values.push_back(
            builder.integer(Scalar::I32, x->opcode == Opcode::AShr && i >= kEntries / 2 ? i - kEntries : i));
      return made_[x->id] = builder.pack(values);
    }
    if (x->opcode < Opcode::Add || x->opcode > Opcode::FloatToUnsigned) return {};
    Val inputs[3];
    for (size_t i = 0; i < x->operands.size(); ++i) {
      inputs[i] = for_all_values(operand(x, i));
      if (!inputs[i]) return {};
    }
    return made_[x->id] = x->opcode >= Opcode::Bitcast ? builder.cast(x->opcode, inputs[0], x.scalar())
                                                       : builder.apply(x->opcode, inputs[0], inputs[1], inputs[2]);
  }

  Val nibble_;
  std::map<int, Val> made_;
  int visited_ = 0;
};

}  // namespace

Val tabulated(Val x) { return x.kind() == Kind{Scalar::F32, kEntries} ? Tabulator().run(x) : x; }

}  // namespace rabbet::kernel
