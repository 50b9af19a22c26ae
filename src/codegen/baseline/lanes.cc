// The templates that use the general registers, one lane at a time: scalar integers, and what has no vector
// template. They work in 64 bits, and all but those for indices leave their result in rax.

#include <bit>
#include <utility>

#include "codegen/baseline/assembler.h"

namespace rabbet::codegen::baseline {
namespace {

using namespace Xbyak::util;

bool takes_unsigned(Opcode opcode) {
  return opcode == Opcode::UDiv || opcode == Opcode::URem || opcode == Opcode::LShr || opcode == Opcode::Clz ||
         opcode == Opcode::Popcnt || opcode == Opcode::ZeroExtend || opcode == Opcode::UnsignedToFloat;
}

void compare(Assembler& a, Opcode opcode) {
  a.cmp(rax, rcx);
  switch (opcode) {
    case Opcode::Eq: return a.sete(al);
    case Opcode::Ne: return a.setne(al);
    case Opcode::Lt: return a.setl(al);
    case Opcode::Le: return a.setle(al);
    case Opcode::ULt: return a.setb(al);
    case Opcode::ULe: return a.setbe(al);
    case Opcode::Min: return a.cmovg(rax, rcx);
    case Opcode::Max: return a.cmovl(rax, rcx);
    case Opcode::UMin: return a.cmova(rax, rcx);
    default: return a.cmovb(rax, rcx);
  }
}

void divide(Assembler& a, Opcode opcode) {
  if (opcode == Opcode::Div || opcode == Opcode::Rem) {
    a.cqo();
    a.idiv(rcx);
  } else {
    a.xor_(edx, edx);
    a.div(rcx);
  }
  if (opcode == Opcode::Rem || opcode == Opcode::URem) a.mov(rax, rdx);
}

void to_float(Assembler& a, bool is_wide, bool may_pass_63_bits) {
  const Xmm x = a.spare(xmm0);
  const auto convert = [&] { is_wide ? a.vcvtsi2sd(x, x, rax) : a.vcvtsi2ss(x, x, rax); };
  a.vxorps(x, x, x);
  convert();
  if (may_pass_63_bits) {
    // Half of the number is converted and doubled. Its lowest bit is kept, so that it rounds the same way.
    Xbyak::Label done;
    a.test(rax, rax);
    a.jns(done);
    a.mov(ecx, eax);
    a.and_(ecx, 1);
    a.shr(rax, 1);
    a.or_(rax, rcx);
    convert();
    is_wide ? a.vaddsd(x, x, x) : a.vaddss(x, x, x);
    a.L(done);
  }
  a.vmovq(rax, x);
}

void from_float(Assembler& a, bool is_wide, bool may_pass_63_bits) {
  const Xmm x = a.spare(xmm0);
  const auto convert = [&](const Reg64& to) { is_wide ? a.vcvttsd2si(to, x) : a.vcvttss2si(to, x); };
  a.vmovq(x, rax);
  convert(rax);
  if (!may_pass_63_bits) return;
  // From 2^63 on, the conversion gives just bit 63. The other bits come from converting x - 2^63.
  is_wide ? a.vsubsd(x, x, a.repeated(std::bit_cast<int64_t>(0x1p63), 8))
          : a.vsubss(x, x, a.repeated(std::bit_cast<int32_t>(0x1p63F), 4));
  convert(rcx);
  a.cqo();
  a.and_(rcx, rdx);
  a.or_(rax, rcx);
}

// The operands are in rax, rcx and rdx.
void compute(Assembler& a, Opcode opcode, const Value& result, const Value& from) {
  switch (opcode) {
    case Opcode::Add:
    case Opcode::Offset: return a.add(rax, rcx);
    case Opcode::Sub: return a.sub(rax, rcx);
    case Opcode::Mul: return a.imul(rax, rcx);
    case Opcode::And: return a.and_(rax, rcx);
    case Opcode::Or: return a.or_(rax, rcx);
    case Opcode::Xor: return a.xor_(rax, rcx);
    case Opcode::Shl: return a.shlx(rax, rax, rcx);
    case Opcode::LShr: return a.shrx(rax, rax, rcx);
    case Opcode::AShr: return a.sarx(rax, rax, rcx);
    case Opcode::Neg: return a.neg(rax);
    case Opcode::Popcnt: return a.popcnt(rax, rax);
    case Opcode::Div:
    case Opcode::Rem:
    case Opcode::UDiv:
    case Opcode::URem: return divide(a, opcode);
    case Opcode::Abs:
      a.mov(rcx, rax);
      a.neg(rax);
      return a.cmovs(rax, rcx);
    case Opcode::Clz: a.lzcnt(rax, rax); return a.sub(rax, 64 - from.bits());
    case Opcode::Select:
      a.test(eax, eax);
      a.mov(rax, rcx);
      return a.cmovz(rax, rdx);
    case Opcode::Truncate:
    case Opcode::SignExtend:
    case Opcode::ZeroExtend: return;
    case Opcode::SignedToFloat:
    case Opcode::UnsignedToFloat:
      return to_float(a, result.bits() == 64, opcode == Opcode::UnsignedToFloat && from.bits() == 64);
    case Opcode::FloatToSigned:
    case Opcode::FloatToUnsigned:
      return from_float(a, from.bits() == 64, opcode == Opcode::FloatToUnsigned && result.bits() == 64);
    default: return compare(a, opcode);
  }
}

// Most scalar work is on addresses and counters, so that gets single instructions.
bool emit_index_arithmetic(Assembler& a, const Operation& operation) {
  const auto& [instruction, result, operands] = operation;
  const bool adds = instruction.opcode == Opcode::Add || instruction.opcode == Opcode::Offset;
  if (!result.is_word() || result.width() != 8 || (!adds && instruction.opcode != Opcode::Mul)) return false;
  const int64_t constant = operands[1].constant;
  const bool has_immediate = operands[1].is_constant && std::in_range<int32_t>(constant);
  if (!adds && !has_immediate) return false;
  const Reg64 x = a.lane_of(operands[0], 0, rax);
  const Xbyak::RegExp sum = has_immediate ? x + static_cast<size_t>(constant) : x + a.lane_of(operands[1], 0, rcx);
  a.write_word(result,
               [&](const Reg64& to) { adds ? a.lea(to, ptr[sum]) : a.imul(to, x, static_cast<int>(constant)); });
  return true;
}

}  // namespace

bool emit_in_lanes(Assembler& a, const Operation& operation) {
  const Opcode opcode = operation.instruction.opcode;
  if (opcode != Opcode::Offset && (opcode < Opcode::Add || opcode > Opcode::FloatToUnsigned)) return false;
  if (emit_index_arithmetic(a, operation)) return true;
  const Reg64 registers[] = {rax, rcx, rdx};
  for (int lane = 0; lane < operation.result.kind.lanes; ++lane) {
    a.unlock();
    for (size_t i = 0; i < operation.operands.size(); ++i) {
      takes_unsigned(opcode) ? a.read_unsigned_lane(registers[i], operation.operands[i], lane)
                             : a.read_lane(registers[i], operation.operands[i], lane);
    }
    compute(a, opcode, operation.result, operation.operands.back());
    a.write_lane(operation.result, lane, rax);
  }
  return true;
}

}  // namespace rabbet::codegen::baseline
