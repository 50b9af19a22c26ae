// The instructions that multiply narrow integers and add the products to 32-bit lanes.

#include <llvm/IR/IntrinsicsAArch64.h>
#include <llvm/IR/IntrinsicsX86.h>

#include "codegen/emitter.h"

namespace rabbet::codegen {
namespace {

using plan::DotInstruction;
namespace intrinsic = llvm::Intrinsic;

// What `machine` has for `instruction` on this many lanes, or not_intrinsic.
intrinsic::ID intrinsic_for(const Machine& machine, DotInstruction instruction, int lanes) {
  if (instruction == DotInstruction::QuadsOfS8 && lanes == 4 && machine.has("dotprod"))
    return intrinsic::aarch64_neon_sdot;
  if (instruction == DotInstruction::QuadsOfS8ByU8) {
    if (lanes == 16 && machine.has("avx512vnni")) return intrinsic::x86_avx512_vpdpbusd_512;
    if (lanes == 8 && (machine.has("avxvnni") || machine.has("avx512vnni"))) return intrinsic::x86_avx512_vpdpbusd_256;
  }
  if (instruction == DotInstruction::PairsOfS16 && machine.is_x86()) {
    if (lanes == 16 && machine.has("avx512bw")) return intrinsic::x86_avx512_pmaddw_d_512;
    if (lanes == 8 && machine.has("avx2")) return intrinsic::x86_avx2_pmadd_wd;
    if (lanes == 4) return intrinsic::x86_sse2_pmadd_wd;
  }
  return intrinsic::not_intrinsic;
}

}  // namespace

llvm::Value* Emitter::dot_accumulate(DotInstruction instruction, Value* sum, Value* a, Value* b) {
  llvm::Type* type = sum->getType();
  const int lanes = lanes_of(type), bits = instruction == DotInstruction::PairsOfS16 ? 16 : 8;
  const auto narrow = [&](Value* x) {
    return CreateBitCast(x, llvm::FixedVectorType::get(getIntNTy(bits), lanes * 32 / bits));
  };
  const intrinsic::ID id = intrinsic_for(machine_, instruction, lanes);
  if (id != intrinsic::not_intrinsic) {
    if (instruction == DotInstruction::PairsOfS16)
      return CreateAdd(sum, CreateIntrinsic(type, id, {narrow(a), narrow(b)}));
    if (instruction == DotInstruction::QuadsOfS8) return CreateIntrinsic(type, id, {sum, narrow(a), narrow(b)});
    return CreateIntrinsic(type, id, {sum, b, a});  // The unsigned operand comes first.
  }
  // Tests run the plans of one machine on another, which spells the instruction out.
  for (int low = 0; low < 32; low += bits) {
    Value* left = CreateAShr(CreateShl(a, 32 - bits - low), 32 - bits);
    Value* right = CreateShl(b, 32 - bits - low);
    right = instruction == DotInstruction::QuadsOfS8ByU8 ? CreateLShr(right, 32 - bits) : CreateAShr(right, 32 - bits);
    sum = CreateAdd(sum, CreateMul(left, right));
  }
  return sum;
}

}  // namespace rabbet::codegen
