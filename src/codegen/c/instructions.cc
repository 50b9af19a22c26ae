#include "codegen/c/instructions.h"

#include <algorithm>
#include <bit>

#include "base/error.h"

namespace rabbet::codegen::c {
namespace {

using enum Opcode;
using kernel::Instruction;

constexpr uint64_t kOnes = ~uint64_t{0};

// The number of set lanes in `mask`, if it is a constant whose set lanes all come first. Otherwise 0.
int prefix_length(const Instruction& mask) {
  const auto is = [](int64_t bit) {
    return [bit](const Instruction* lane) { return lane->opcode == Constant && lane->immediate == bit; };
  };
  const auto end = std::ranges::find_if_not(mask.operands, is(1));
  return mask.opcode == Pack && std::all_of(end, mask.operands.end(), is(0))
             ? static_cast<int>(end - mask.operands.begin())
             : 0;
}

class InstructionPrinter {
 public:
  InstructionPrinter(const Instruction& instruction, Expressions operands, Helpers& helpers)
      : instruction_(instruction),
        opcode_(instruction.opcode),
        kind_(passed_kind(instruction.kind, helpers)),
        x_(std::move(operands)),
        helpers_(helpers) {}

  Expression run() {
    if (opcode_ >= Add && opcode_ <= Select) return arithmetic();
    if (opcode_ >= Bitcast && opcode_ <= FloatToUnsigned) return conversion();
    const bool is_of_truths = instruction_.kind.scalar == Scalar::I1;
    switch (opcode_) {
      case Constant: return helpers_.constant(kind_, is_of_truths ? -instruction_.immediate : instruction_.immediate);
      case Opaque: return x_[0];
      case Splat: return helpers_.splat(as_lane(x_[0]), kind_.lanes);
      case Pack:
        for (Expression& lane : x_) lane = as_lane(lane);
        x_.resize(kind_.lanes, helpers_.constant({kind_.scalar}, 0));
        return helpers_.pack(x_);
      case Extract: {
        const Expression lane = helpers_.lane(x_[0], static_cast<int>(instruction_.immediate));
        return is_of_truths ? is_not_zero(lane) : lane;
      }
      case Shuffle: return shuffle();
      case LookUp: return look_up();
      case Any: return helpers_.any(filled(0));
      case Offset: return {text("({} + (ptr){})", x_[0].text, x_[1].text), kind_};
      case Prefetch: return {text("PREFETCH({})", bare(address())), kind_};
      case Load:
      case Store: return contiguous_access();
      case Gather: return helpers_.gather(kind_, {instruction_.kind.lanes, x_[0], x_[2], optional_operand(3)});
      case Scatter: return helpers_.scatter(x_[1], {lanes_of(1), x_[0], x_[2], optional_operand(3)});
      default: throw bug("C has no spelling for {}", opcode_);
    }
  }

 private:
  int lanes_of(size_t operand) const { return instruction_.operands[operand]->kind.lanes; }
  Expression address() const { return displaced(x_[0], instruction_.immediate); }
  std::optional<Expression> optional_operand(size_t i) const {
    return i < x_.size() ? std::optional(x_[i]) : std::nullopt;
  }
  Expression is_not_zero(const Expression& x) { return helpers_.apply(Ne, {x, helpers_.constant(x.kind, 0)}); }

  Expression select(const Expression& condition, const Expression& a, const Expression& b) {
    return helpers_.apply(Select, {resized(condition, mask_for(a.kind), helpers_), a, resized(b, a.kind, helpers_)});
  }

  Expression as_lane(const Expression& x) {
    if (x.kind.scalar != Scalar::I1) return x;
    return select(x, helpers_.constant({kind_.scalar}, kOnes), helpers_.constant({kind_.scalar}, 0));
  }

  // An operand with its padding lanes replaced by lane 0, so that they cannot divide by zero or affect an Any.
  Expression filled(size_t operand) {
    const Expression& x = x_[operand];
    if (x.kind.lanes == lanes_of(operand)) return x;
    std::vector<int> pattern(x.kind.lanes);
    for (int i = 0; i < lanes_of(operand); ++i) pattern[i] = i;
    return helpers_.shuffle(x, x, pattern);
  }

  Expression arithmetic() {
    if (opcode_ == Select) return select(x_[0], x_[1], x_[2]);
    if (instruction_.operands[0]->kind.scalar == Scalar::I1) return logic();
    if (opcode_ == Fma && instruction_.immediate == kernel::kInProduct) return helpers_.multiply_add(x_);
    const bool divides = opcode_ == Div || opcode_ == Rem || opcode_ == UDiv || opcode_ == URem;
    return helpers_.apply(opcode_, divides && !is_float(kind_.scalar) ? Expressions{filled(0), filled(1)} : x_);
  }

  // Arithmetic on I1 as bitwise logic. As a signed number, an I1 is 0 or -1.
  Expression logic() {
    const Expression a = x_.front(), b = resized(x_.back(), a.kind, helpers_);
    const auto inverse = [&](const Expression& x) {
      return helpers_.apply(Xor, {x, helpers_.constant(x.kind, kOnes)});
    };
    // clang-format off
    switch (opcode_) {
      case Xor: case Add: case Sub: case Ne: return helpers_.apply(Xor, {a, b});
      case And: case Mul: case UMin: case Max: return helpers_.apply(And, {a, b});
      case Or: case UMax: case Min: return helpers_.apply(Or, {a, b});
      case Eq: return helpers_.apply(Xor, {inverse(a), b});
      case ULt: return helpers_.apply(And, {inverse(a), b});
      case ULe: return helpers_.apply(Or, {inverse(a), b});
      case Lt: return helpers_.apply(And, {a, inverse(b)});
      case Le: return helpers_.apply(Or, {a, inverse(b)});
      case Rem: case URem: return helpers_.constant(a.kind, 0);
      case Clz: return inverse(a);
      default: return a;
    }
    // clang-format on
  }

  Expression conversion() {
    if (instruction_.operands[0]->kind.scalar == Scalar::I1) {
      const bool is_signed = opcode_ == SignExtend || opcode_ == SignedToFloat;
      if (!is_float(kind_.scalar))
        return select(x_[0], helpers_.constant(kind_, is_signed ? kOnes : 1), helpers_.constant(kind_, 0));
      const Kind whole = {Scalar::I32, kind_.lanes};
      const Expression number =
          select(x_[0], helpers_.constant(whole, is_signed ? kOnes : 1), helpers_.constant(whole, 0));
      return helpers_.convert(SignedToFloat, number, kind_.scalar);
    }
    if (instruction_.kind.scalar != Scalar::I1) return helpers_.convert(opcode_, x_[0], kind_.scalar);
    const Expression number = opcode_ == Truncate ? x_[0] : helpers_.convert(opcode_, x_[0], Scalar::I32);
    return is_not_zero(helpers_.apply(And, {number, helpers_.constant(number.kind, 1)}));
  }

  Expression shuffle() {
    std::vector<int> pattern = instruction_.pattern;
    for (int& lane : pattern) lane += lane >= lanes_of(0) ? x_[0].kind.lanes - lanes_of(0) : 0;
    pattern.resize(kind_.lanes, -1);
    return helpers_.shuffle(x_[0], resized(x_[1], x_[0].kind, helpers_), pattern);
  }

  // A tree of selects, one level for each bit of the index.
  Expression look_up() {
    Expressions choices;
    for (int i = 0; i < lanes_of(0); ++i) choices.push_back(helpers_.splat(helpers_.lane(x_[0], i), kind_.lanes));
    for (uint64_t bit = 1; choices.size() > 1; bit *= 2) {
      const Expression is_set = is_not_zero(helpers_.apply(And, {x_[1], helpers_.constant(x_[1].kind, bit)}));
      for (size_t i = 0; 2 * i < choices.size(); ++i) choices[i] = select(is_set, choices[2 * i + 1], choices[2 * i]);
      choices.resize(choices.size() / 2);
    }
    return choices[0];
  }

  Expression contiguous_access() {
    const int lanes = opcode_ == Load ? instruction_.kind.lanes : lanes_of(1);
    const auto plain = [&](int count) {
      return opcode_ == Load ? helpers_.load(kind_, count, address()) : helpers_.store(x_[1], count, address());
    };
    if (x_.size() < 3) return plain(lanes);
    const Instruction& mask = *instruction_.operands[2];
    if (const int count = prefix_length(mask)) return plain(count);
    if (lanes == 1 || mask.opcode == Splat) {
      const std::string condition = (lanes == 1 ? x_[2] : helpers_.lane(x_[2], 0)).text, access = plain(lanes).text;
      if (opcode_ == Store) return {text("if ({}) {}", condition, access), kind_};
      return {text("({} ? {} : {})", condition, access, helpers_.constant(kind_, 0).text), kind_};
    }
    const Helpers::Lanes each = {lanes, address(), std::nullopt, x_[2]};
    return opcode_ == Load ? helpers_.gather(kind_, each) : helpers_.scatter(x_[1], each);
  }

  const Instruction& instruction_;
  Opcode opcode_;
  Kind kind_;
  Expressions x_;
  Helpers& helpers_;
};

}  // namespace

Kind passed_kind(Kind kind, const Helpers& helpers) {
  kind.lanes = static_cast<int>(std::bit_ceil<unsigned>(kind.lanes));
  if (kind.scalar == Scalar::I1 && kind.lanes > 1)
    kind.scalar = kernel::integer_scalar(std::clamp(helpers.vector_bytes() * 8 / kind.lanes, 8, 64));
  return kind;
}

Expression resized(const Expression& x, Kind kind, Helpers& helpers) {
  return helpers.convert(kind.scalar < x.kind.scalar ? Truncate : SignExtend, x, kind.scalar);
}

Expression spell(const Instruction& instruction, const Expressions& operands, Helpers& helpers) {
  return InstructionPrinter(instruction, operands, helpers).run();
}

}  // namespace rabbet::codegen::c
