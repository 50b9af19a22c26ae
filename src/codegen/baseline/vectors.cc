// The templates that use vector registers: all arithmetic on floats, and the common kinds on vectors of integers.

#include <algorithm>

#include "codegen/baseline/assembler.h"

namespace rabbet::codegen::baseline {
namespace {

bool has_template(const Operation& operation) {
  const Opcode opcode = operation.instruction.opcode;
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
    case Opcode::AShr: return to.width() == 4;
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
        to_(a.vacant(result_, group)),
        work_(Assembler::sized(to_.getIdx(), z_.getBit() / 8)) {
    if (opcode_ == Opcode::Select) {
      select();
    } else if (opcode_ > Opcode::Select) {
      convert();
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
    const Xmm low(wide.getIdx()), high = Assembler::spare(0, low);
    if (wide.isYMM()) a_.vextractf128(high, Xbyak::Ymm(wide.getIdx()), 1);
    a_.vshufps(to_, low, wide.isYMM() ? high : low, 0b10'00'10'00);
  }

  // Makes the bits above the result's own a copy of its sign.
  void extend_sign() {
    if (result_.bits() >= 32) return;
    a_.vpslld(to_, to_, 32 - result_.bits());
    a_.vpsrad(to_, to_, 32 - result_.bits());
  }

  Xmm as_unsigned(const Xmm& x) {
    if (from_.bits() >= 32) return x;
    a_.vpand(Assembler::spare(0, x), x, a_.repeated((1 << from_.bits()) - 1, 4));
    return Assembler::spare(0, x);
  }

  void select() {
    if (is_wide_) a_.vpmovsxdq(to_, x_);
    a_.vblendvps(to_, z_, y_, is_wide_ ? to_ : x_);
  }

  void round(uint8_t direction) {
    constexpr uint8_t kQuietly = 8;
    is_wide_ ? a_.vroundpd(to_, x_, direction | kQuietly) : a_.vroundps(to_, x_, direction | kQuietly);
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
      default: a_.vmovaps(to_, z_); return is_wide_ ? a_.vfmadd231pd(to_, x_, y_) : a_.vfmadd231ps(to_, x_, y_);
    }
  }

  void compare_floats() {
    const uint8_t predicate = opcode_ == Opcode::Eq ? 0 : opcode_ == Opcode::Lt ? 1 : opcode_ == Opcode::Le ? 2 : 4;
    is_wide_ ? a_.vcmppd(work_, x_, y_, predicate) : a_.vcmpps(work_, x_, y_, predicate);
  }

  // AVX2 has only equality and a signed "greater than".
  void compare_integers() {
    Xmm x = x_, y = y_;
    if (opcode_ == Opcode::ULt || opcode_ == Opcode::ULe) {
      a_.vpxor(x = Assembler::spare(0, x_), x_, a_.repeated(sign_bit(), from_.width()));
      a_.vpxor(y = Assembler::spare(1, y_), y_, a_.repeated(sign_bit(), from_.width()));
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
      case Opcode::And: return a_.vpand(to_, x_, y_);
      case Opcode::Or: return a_.vpor(to_, x_, y_);
      case Opcode::Xor: return a_.vpxor(to_, x_, y_);
      case Opcode::Min: return a_.vpminsd(to_, x_, y_);
      case Opcode::Max: return a_.vpmaxsd(to_, x_, y_);
      case Opcode::UMin: return a_.vpminud(to_, x_, y_);
      case Opcode::UMax: return a_.vpmaxud(to_, x_, y_);
      case Opcode::AShr: return a_.vpsravd(to_, x_, y_);
      case Opcode::Add: is_wide_ ? a_.vpaddq(to_, x_, y_) : a_.vpaddd(to_, x_, y_); break;
      case Opcode::Sub: subtract(x_, y_); break;
      case Opcode::Mul: a_.vpmulld(to_, x_, y_); break;
      case Opcode::Abs: a_.vpabsd(to_, x_); break;
      case Opcode::Shl: is_wide_ ? a_.vpsllvq(to_, x_, y_) : a_.vpsllvd(to_, x_, y_); break;
      case Opcode::LShr: is_wide_ ? a_.vpsrlvq(to_, x_, y_) : a_.vpsrlvd(to_, as_unsigned(x_), y_); break;
      default: a_.vpxor(to_, to_, to_); subtract(to_, x_);
    }
    extend_sign();
  }

  void resize_float() {
    const Xmm halves(to_.getIdx());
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

bool emit_in_vectors(Assembler& a, const Operation& operation) {
  if (!has_template(operation)) return false;
  const int width = std::max(operation.result.width(), operation.operands.back().width());
  Assembler::for_each_group(operation.result.kind.lanes, width, [&](Group group) { Template(a, operation, group); });
  return true;
}

}  // namespace rabbet::codegen::baseline
