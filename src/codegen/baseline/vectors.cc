// The templates that use vector registers: all arithmetic on floats, and the common kinds on vectors of integers.

#include <algorithm>

#include "codegen/baseline/assembler.h"
#include "plan/multiply_units.h"

namespace rabbet::codegen::baseline {
namespace {

using plan::DotInstruction;

bool has_template(const Operation& operation, bool has_avx512) {
  const Opcode opcode = operation.instruction.opcode;
  if (opcode == Opcode::DotAccumulate) return true;
  if (opcode < Opcode::Add || opcode > Opcode::FloatToUnsigned) return false;
  const Value &to = operation.result, &from = operation.operands.back();
  switch (opcode) {
    case Opcode::SignedToFloat: return from.bits() <= 32;
    case Opcode::UnsignedToFloat: return from.bits() < 32;
    case Opcode::FloatToSigned: return to.bits() <= 32;
    case Opcode::FloatToUnsigned: return to.bits() < 32;
    default: break;
  }
  if (is_float(from.kind.scalar)) return true;
  switch (to.kind.lanes == 1 ? Opcode::Div : opcode) {
    case Opcode::Div:
    case Opcode::Rem:
    case Opcode::UDiv:
    case Opcode::URem:
    case Opcode::Clz:
    case Opcode::Popcnt: return false;
    case Opcode::Mul:
    case Opcode::Abs:
    case Opcode::Min:
    case Opcode::Max:
    case Opcode::UMin:
    case Opcode::UMax:
    case Opcode::AShr: return to.width() == 4 || has_avx512;
    default: return true;
  }
}

// Emits an operation for one group of lanes.
class Template {
 public:
  Template(Assembler& a, const Operation& operation, Group group)
      : a_(a),
        opcode_(operation.instruction.opcode),
        result_(operation.result),
        from_(operation.operands.back()),
        is_wide_(from_.width() == 8),
        x_(a.read(operation.operands.front(), group)),
        y_(operation.operands.size() > 1 ? a.read(operation.operands[1], group) : x_),
        z_(operation.operands.size() > 2 ? a.read(operation.operands[2], group) : y_),
        to_(result_.shares_slot(operation.operands.front()) ? x_
            : result_.shares_slot(from_)                    ? z_
                                                            : a.vacant(result_, group)),
        work_(Assembler::sized(to_.getIdx(), z_.getBit() / 8)) {
    if (opcode_ == Opcode::DotAccumulate) {
      accumulate(static_cast<DotInstruction>(operation.instruction.immediate));
    } else if (opcode_ == Opcode::Select) {
      select();
    } else if (opcode_ > Opcode::Select) {
      convert();
    } else if (is_comparison(opcode_) && a.has_avx512) {
      compare_into_opmask();
      a.vpmovm2d(to_, a.k1);
    } else if (is_comparison(opcode_)) {
      is_float(from_.kind.scalar) ? compare_floats() : compare_integers();
      if (is_wide_) narrow(work_);
    } else {
      is_float(from_.kind.scalar) ? on_floats() : on_integers();
    }
    a.write(result_, group, to_);
  }

 private:
  int64_t sign_bit() const { return is_wide_ ? INT64_MIN : INT32_MIN; }
  Xbyak::Address all_ones() const { return a_.repeated(-1, 8); }

  // Narrows lanes of 8 bytes to their low halves, in the result's register.
  void narrow(const Xmm& wide) {
    if (a_.has_avx512) return a_.vpmovqd(to_, wide);
    const Xmm low(wide.getIdx()), high = wide.isYMM() ? a_.spare(low) : low;
    if (wide.isYMM()) a_.vextractf128(high, Xbyak::Ymm(wide.getIdx()), 1);
    a_.vshufps(to_, low, high, 0b10'00'10'00);
  }

  // Makes the bits above the result's own a copy of its sign.
  void extend_sign() {
    if (result_.bits() >= 32) return;
    a_.vpslld(to_, to_, 32 - result_.bits());
    a_.vpsrad(to_, to_, 32 - result_.bits());
  }

  Xmm as_unsigned(const Xmm& x) {
    if (from_.bits() >= 32) return x;
    const Xmm masked = a_.spare(x);
    a_.vandps(masked, x, a_.repeated((1 << from_.bits()) - 1, 4));
    return masked;
  }

  // For an instruction that adds to its destination.
  void start_from(const Xmm& sum) {
    if (to_ != sum) a_.vmovaps(to_, sum);
  }

  void accumulate(DotInstruction instruction) {
    if (instruction == DotInstruction::PairsOfS16) {
      const Xmm products = a_.spare(to_);
      a_.vpmaddwd(products, y_, z_);
      return a_.vpaddd(to_, x_, products);
    }
    start_from(x_);
    if (instruction == DotInstruction::PairsOfBf16) return a_.vdpbf16ps(to_, y_, z_);
    // The unsigned operand is first.
    a_.vpdpbusd(to_, z_, y_, a_.machine.has("avx512vnni") ? Xbyak::EvexEncoding : Xbyak::VexEncoding);
  }

  void select() {
    if (a_.has_avx512) {
      a_.vpmovd2m(a_.k1, x_);
      return is_wide_ ? a_.vblendmpd(to_ | a_.k1, z_, y_) : a_.vblendmps(to_ | a_.k1, z_, y_);
    }
    if (is_wide_) a_.vpmovsxdq(to_, x_);
    a_.vblendvps(to_, z_, y_, is_wide_ ? to_ : x_);
  }

  void round(uint8_t direction) {
    constexpr uint8_t kQuietly = 8;
    direction |= kQuietly;
    if (a_.has_avx512) return is_wide_ ? a_.vrndscalepd(to_, x_, direction) : a_.vrndscaleps(to_, x_, direction);
    is_wide_ ? a_.vroundpd(to_, x_, direction) : a_.vroundps(to_, x_, direction);
  }

  void on_floats() {
    switch (opcode_) {
      case Opcode::Add: return is_wide_ ? a_.vaddpd(to_, x_, y_) : a_.vaddps(to_, x_, y_);
      case Opcode::Sub: return is_wide_ ? a_.vsubpd(to_, x_, y_) : a_.vsubps(to_, x_, y_);
      case Opcode::Mul: return is_wide_ ? a_.vmulpd(to_, x_, y_) : a_.vmulps(to_, x_, y_);
      case Opcode::Div: return is_wide_ ? a_.vdivpd(to_, x_, y_) : a_.vdivps(to_, x_, y_);
      case Opcode::Min: return is_wide_ ? a_.vminpd(to_, x_, y_) : a_.vminps(to_, x_, y_);
      case Opcode::Max: return is_wide_ ? a_.vmaxpd(to_, x_, y_) : a_.vmaxps(to_, x_, y_);
      case Opcode::Sqrt: return is_wide_ ? a_.vsqrtpd(to_, x_) : a_.vsqrtps(to_, x_);
      case Opcode::Neg: return a_.vxorps(to_, x_, a_.repeated(sign_bit(), from_.width()));
      case Opcode::Abs: return a_.vandps(to_, x_, a_.repeated(~sign_bit(), from_.width()));
      case Opcode::RoundEven: return round(0);
      case Opcode::Floor: return round(1);
      case Opcode::Ceil: return round(2);
      case Opcode::Trunc: return round(3);
      default: start_from(z_); return is_wide_ ? a_.vfmadd231pd(to_, x_, y_) : a_.vfmadd231ps(to_, x_, y_);
    }
  }

  // The processor's number for the comparison, which is the same for floats and integers.
  uint8_t predicate() const {
    if (opcode_ == Opcode::Eq || opcode_ == Opcode::Ne) return opcode_ == Opcode::Eq ? 0 : 4;
    return opcode_ == Opcode::Lt || opcode_ == Opcode::ULt ? 1 : 2;
  }

  void compare_into_opmask() {
    const Xbyak::Opmask& k = a_.k1;
    if (is_float(from_.kind.scalar)) {
      is_wide_ ? a_.vcmppd(k, x_, y_, predicate()) : a_.vcmpps(k, x_, y_, predicate());
    } else if (opcode_ == Opcode::ULt || opcode_ == Opcode::ULe) {
      is_wide_ ? a_.vpcmpuq(k, x_, y_, predicate()) : a_.vpcmpud(k, x_, y_, predicate());
    } else {
      is_wide_ ? a_.vpcmpq(k, x_, y_, predicate()) : a_.vpcmpd(k, x_, y_, predicate());
    }
  }

  void compare_floats() { is_wide_ ? a_.vcmppd(work_, x_, y_, predicate()) : a_.vcmpps(work_, x_, y_, predicate()); }

  // AVX2 has only equality and a signed "greater than".
  void compare_integers() {
    Xmm x = x_, y = y_;
    if (opcode_ == Opcode::ULt || opcode_ == Opcode::ULe) {
      a_.vpxor(x = a_.spare(x_), x_, a_.repeated(sign_bit(), from_.width()));
      a_.vpxor(y = a_.spare(y_), y_, a_.repeated(sign_bit(), from_.width()));
    }
    const bool is_less = opcode_ == Opcode::Lt || opcode_ == Opcode::ULt;
    if (is_less) std::swap(x, y);
    if (opcode_ == Opcode::Eq || opcode_ == Opcode::Ne) {
      is_wide_ ? a_.vpcmpeqq(work_, x, y) : a_.vpcmpeqd(work_, x, y);
    } else {
      is_wide_ ? a_.vpcmpgtq(work_, x, y) : a_.vpcmpgtd(work_, x, y);
    }
    if (!is_less && opcode_ != Opcode::Eq) a_.vpxor(work_, work_, all_ones());
  }

  void subtract(const Xmm& x, const Xmm& y) { is_wide_ ? a_.vpsubq(to_, x, y) : a_.vpsubd(to_, x, y); }

  // Narrow lanes are sign-extended, which preserves their unsigned order too, so UMin and UMax need no masking.
  void on_integers() {
    switch (opcode_) {
      case Opcode::And: return a_.vandps(to_, x_, y_);
      case Opcode::Or: return a_.vorps(to_, x_, y_);
      case Opcode::Xor: return a_.vxorps(to_, x_, y_);
      case Opcode::Min: return is_wide_ ? a_.vpminsq(to_, x_, y_) : a_.vpminsd(to_, x_, y_);
      case Opcode::Max: return is_wide_ ? a_.vpmaxsq(to_, x_, y_) : a_.vpmaxsd(to_, x_, y_);
      case Opcode::UMin: return is_wide_ ? a_.vpminuq(to_, x_, y_) : a_.vpminud(to_, x_, y_);
      case Opcode::UMax: return is_wide_ ? a_.vpmaxuq(to_, x_, y_) : a_.vpmaxud(to_, x_, y_);
      case Opcode::AShr: return is_wide_ ? a_.vpsravq(to_, x_, y_) : a_.vpsravd(to_, x_, y_);
      case Opcode::Add: is_wide_ ? a_.vpaddq(to_, x_, y_) : a_.vpaddd(to_, x_, y_); break;
      case Opcode::Sub: subtract(x_, y_); break;
      case Opcode::Mul: is_wide_ ? a_.vpmullq(to_, x_, y_) : a_.vpmulld(to_, x_, y_); break;
      case Opcode::Abs: is_wide_ ? a_.vpabsq(to_, x_) : a_.vpabsd(to_, x_); break;
      case Opcode::Shl: is_wide_ ? a_.vpsllvq(to_, x_, y_) : a_.vpsllvd(to_, x_, y_); break;
      case Opcode::LShr: is_wide_ ? a_.vpsrlvq(to_, x_, y_) : a_.vpsrlvd(to_, as_unsigned(x_), y_); break;
      default: a_.vxorps(to_, to_, to_); subtract(to_, x_);
    }
    extend_sign();
  }

  void resize_float() {
    const Xmm halves = Assembler::sized(to_.getIdx(), to_.getBit() / 16);
    if (result_.kind.scalar == Scalar::F16) {
      a_.vcvtps2ph(halves, x_, /*to the nearest*/ 0);
      a_.vpmovsxwd(to_, halves);
    } else if (from_.kind.scalar == Scalar::F16) {
      a_.pack_halves(halves, x_);
      a_.vcvtph2ps(to_, halves);
    } else {
      is_wide_ ? a_.vcvtpd2ps(to_, x_) : a_.vcvtps2pd(to_, x_);
    }
  }

  void convert() {
    const bool widens = result_.width() == 8;
    switch (opcode_) {
      case Opcode::FloatResize: return resize_float();
      case Opcode::SignExtend: return widens ? a_.vpmovsxdq(to_, x_) : a_.vmovaps(to_, x_);
      case Opcode::ZeroExtend: return widens ? a_.vpmovzxdq(to_, as_unsigned(x_)) : a_.vmovaps(to_, as_unsigned(x_));
      case Opcode::SignedToFloat:
      case Opcode::UnsignedToFloat: {
        const Xmm x = opcode_ == Opcode::SignedToFloat ? x_ : as_unsigned(x_);
        return widens ? a_.vcvtdq2pd(to_, x) : a_.vcvtdq2ps(to_, x);
      }
      case Opcode::Truncate: is_wide_ ? narrow(x_) : a_.vmovaps(to_, x_); break;
      default: is_wide_ ? a_.vcvttpd2dq(to_, x_) : a_.vcvttps2dq(to_, x_);
    }
    extend_sign();
  }

  Assembler& a_;
  const Opcode opcode_;
  const Value &result_, &from_;
  const bool is_wide_;   // Whether the last operand's lanes have 8 bytes.
  const Xmm x_, y_, z_;  // The operands. If there are fewer than three, the last is repeated.
  const Xmm to_, work_;  // The result's register, and the same at the size of the last operand's.
};

}  // namespace

// LLVM emulates a bf16 instruction of any other length, which may round differently.
bool has_dot_template(const Instruction& instruction, const Machine& machine) {
  const bool is_long = instruction.kind.lanes == 16 && uses_avx512(machine);
  switch (static_cast<DotInstruction>(instruction.immediate)) {
    case DotInstruction::PairsOfS16: return true;
    case DotInstruction::PairsOfBf16: return is_long && machine.has("avx512bf16");
    case DotInstruction::QuadsOfS8ByU8:
      return machine.has("avx512vnni") || (machine.has("avxvnni") && !uses_avx512(machine));
    default: return false;
  }
}

bool emit_in_vectors(Assembler& a, const Operation& operation) {
  if (!has_template(operation, a.has_avx512)) return false;
  const int width = std::max(operation.result.width(), operation.operands.back().width());
  a.for_each_group(operation.result.kind.lanes, width, [&](Group group) { Template(a, operation, group); });
  return true;
}

}  // namespace rabbet::codegen::baseline
